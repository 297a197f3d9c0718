package testbed

import (
	"os"
	"regexp"
)

var shellBlock = regexp.MustCompile("(?s)( *)```sh\n(.*?)```")

// ShellBlocks returns the shell blocks of a page, without their indentation.
func ShellBlocks(page string) ([]string, error) {
	content, err := os.ReadFile(Path(page))
	var blocks []string
	for _, block := range shellBlock.FindAllStringSubmatch(string(content), -1) {
		blocks = append(blocks, regexp.MustCompile("(?m)^"+block[1]).ReplaceAllString(block[2], ""))
	}
	return blocks, err
}
