package sandbox

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/secretscluster/operator/internal/opref"
)

var (
	// injection is the start of an action in the syntax of `op inject`, which may go on as a pipeline.
	injection = regexp.MustCompile(`^\{\{(?:-\s)?\s*(op://[^\n|}]*?)(?:\s+-\}\}|\s*(?:\}\}|\|))`)
	// action is any other, with the strings and comments in which "}}" and "{{" mean nothing.
	action = regexp.MustCompile(`^(?s)\{\{(?:/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`" + "|[^\"'`])*?" + `\}\}`)
)

// replaceInjections turns each {{ op://… }} into a call that Go can parse. The call is as long as the
// reference, so that positions stay true.
func (t *Template) replaceInjections(text string) (string, error) {
	if t.set.actions += strings.Count(text, "{{"); t.set.actions > MaxActions {
		return "", templateError("", fmt.Sprintf("the item's templates have more than %d actions; split the item", MaxActions))
	}
	out := []byte(text)
	for at := 0; ; {
		plain, _, more := strings.Cut(text[at:], "{{")
		t.BareReference = t.BareReference || strings.Contains(plain, opref.Scheme)
		if !more {
			return string(out), nil
		}
		at += len(plain)

		if m := injection.FindStringSubmatchIndex(text[at:]); m != nil {
			from, to := at+m[2], at+m[3]
			ref, err := opref.ParseReference(text[from:to])
			if err != nil {
				return "", templateError(positionIn(text, from), err.Error())
			}
			copy(out[from:to], fmt.Sprintf("%s %d", hookReference, len(t.References))+strings.Repeat(" ", to-from))
			t.References = append(t.References, ref)
		}
		length := len(action.Find(out[at:]))
		if length == 0 {
			// The parser says what is wrong with it.
			return string(out), nil
		}
		at += length
	}
}

func positionIn(text string, offset int) string {
	before := text[:offset]
	return fmt.Sprintf("line %d, column %d", 1+strings.Count(before, "\n"), offset-strings.LastIndex(before, "\n"))
}
