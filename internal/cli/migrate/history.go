package migrate

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// The functions in this file read from Git what a migration has removed.

// revision is a file as a commit has left it, or as it was before.
type revision struct {
	commit, file string
	before       bool
}

func (r *Repository) git(ctx context.Context, input string, args ...string) ([]byte, error) {
	//nolint:gosec // No shell reads them.
	command := exec.CommandContext(ctx, "git", append([]string{"--literal-pathspecs"}, args...)...)
	var complaint bytes.Buffer
	command.Dir, command.Stdin, command.Stderr = r.Root, strings.NewReader(input), &complaint
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("the way back takes the old manifests from Git's history, and git %s has failed (%w): %s",
			args[0], err, strings.TrimSpace(complaint.String()))
	}
	return output, nil
}

// removals returns each file before each commit that may have taken an object of External Secrets from it, the newest first.
func (r *Repository) removals(ctx context.Context) (found []revision, _ error) {
	output, err := r.git(ctx, "", "log", "-z", "--format=/%H", "--name-only", "--no-renames", "--no-show-signature",
		"--diff-filter=DM", "-G"+convert.Group+"/v")
	var commit string
	for field := range strings.SplitSeq(string(output), "\x00") {
		field = strings.TrimPrefix(field, "\n")
		if hash, isCommit := strings.CutPrefix(field, "/"); isCommit {
			commit = hash
		} else if file := filepath.Join(r.Root, field); field != "" && r.InScope(file) {
			found = append(found, revision{commit, file, true})
		}
	}
	return found, err
}

// read returns some revisions in their order. One that does not exist is empty.
func (r *Repository) read(ctx context.Context, revisions []revision) ([]*manifests.File, error) {
	if len(revisions) == 0 {
		return nil, nil
	}
	var requests strings.Builder
	for _, wanted := range revisions {
		// The file is below the root.
		path, _ := filepath.Rel(r.Root, wanted.file)
		commit := wanted.commit
		if wanted.before {
			commit += "^"
		}
		fmt.Fprintf(&requests, "%s:%s\n", commit, strings.ReplaceAll(filepath.ToSlash(path), "\n", " "))
	}
	output, err := r.git(ctx, requests.String(), "cat-file", "--batch=%(objectsize)")
	answers, files := bufio.NewReader(bytes.NewReader(output)), make([]*manifests.File, len(revisions))
	for i := 0; i < len(revisions) && err == nil; i++ {
		var header string
		var content []byte
		header, err = answers.ReadString('\n')
		if size, sizeErr := strconv.Atoi(strings.TrimSpace(header)); sizeErr == nil {
			content = make([]byte, size+len("\n"))
			_, err = io.ReadFull(answers, content)
			content = content[:size]
		}
		files[i] = manifests.Parse(revisions[i].file, string(content))
	}
	return files, err
}
