package render

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/sandbox"
)

// maxRenameWork bounds the time that a Secret's rename rules take. A rule costs its compiled size for each
// character of each name.
const maxRenameWork = 5_000_000

// naming makes keys of labels, for one entry of from.
type naming struct {
	rules  []renameRule
	prefix string
}

type renameRule struct {
	match sandbox.Pattern
	to    string
}

var groupReference = regexp.MustCompile(`\$\$|\$(\w+)|\$\{(\w+)\}`)

func newNaming(rules []opv1.RenameRule, prefix string) (naming, error) {
	n := naming{prefix: prefix}
	for i, rule := range rules {
		checked, err := newRenameRule(rule)
		if err != nil {
			return n, failure.At(fmt.Sprintf("rename[%d]", i), err)
		}
		n.rules = append(n.rules, checked)
	}
	return n, nil
}

func newRenameRule(rule opv1.RenameRule) (renameRule, error) {
	match, err := sandbox.CompilePattern(rule.Match)
	if errors.Is(err, sandbox.ErrPatternComplex) {
		return renameRule{}, invalid("match %v", err)
	} else if err != nil || rule.Match == "" {
		return renameRule{}, invalid("match %v; write one such as ^S3_(.*)", sandbox.ErrPatternSyntax)
	}
	// Go would put nothing in the place of a group that does not exist.
	for _, reference := range groupReference.FindAllStringSubmatch(rule.To, -1) {
		name := reference[1] + reference[2]
		if number, err := strconv.Atoi(name); name != "" && match.SubexpIndex(name) < 0 && (err != nil || number > match.NumSubexp()) {
			return renameRule{}, invalid("match has no group %s; add one in brackets, and write ${1} before a letter, digit or '_'", reference[0])
		}
	}
	return renameRule{match: match, to: rule.To}, nil
}

var notKeyCharacter = regexp.MustCompile(`[^-._a-zA-Z0-9]`)

// FlatKey returns the key that from gives a name.
func FlatKey(name string) string { return notKeyCharacter.ReplaceAllString(name, "_") }

// keyFor returns the key for a label of the item with a title, which may be too long, or "" if a rule has dropped it. It adds to the work done so far.
func (n naming) keyFor(title, label string, work *int) (string, error) {
	name := label
	for _, rule := range n.rules {
		if name == "" || utf8.RuneCountInString(name) > validation.DNS1123SubdomainMaxLength {
			break
		}
		if *work += rule.match.Size * len(name); *work > maxRenameWork {
			return "", invalid("the rename rules take too long for this many fields; use fewer or simpler ones")
		}
		name = rule.match.ReplaceAllString(name, rule.to)
		*work += len(name)
	}
	if name == "" {
		return "", nil
	}
	return FlatKey(strings.ReplaceAll(n.prefix, opv1.TitleVariable, title) + name), nil
}
