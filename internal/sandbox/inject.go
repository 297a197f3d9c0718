package sandbox

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/secretscluster/operator/internal/onepassword"
)

// injection is the start of an action in the syntax of `op inject`, which may go on as a pipeline.
var injection = regexp.MustCompile(`^\{\{(?:-\s)?\s*(op://[^\n|}]*?)(?:\s+-\}\}|\s*(?:\}\}|\|))`)

// variableInReference is such a start with ${NAME} in it, whose brace would end the reference.
var variableInReference = regexp.MustCompile(`^\{\{-?\s*op://[^\n|}]*\$\{`)

// replaceInjections turns each {{ op://… }} into a call that Go can parse. The call is as long as the
// reference, so that positions stay true.
func (t *Template) replaceInjections(text string) (string, error) {
	if t.set.actions += strings.Count(text, "{{"); t.set.actions > MaxActions {
		return "", refuse("the item's templates have more than %d actions; split the item", MaxActions)
	}
	out := []byte(text)
	for at, variables := 0, 0; ; {
		plain, _, more := strings.Cut(text[at:], "{{")
		t.BareReference = t.BareReference || strings.Contains(plain, onepassword.Scheme)
		if !more {
			return string(out), nil
		}
		at += len(plain)

		if variableInReference.MatchString(text[at:]) {
			return "", refuseAt(positionIn(text, at), "variables are not expanded in a reference; write the name out")
		}
		if m := injection.FindStringSubmatchIndex(text[at:]); m != nil {
			from, to := at+m[2], at+m[3]
			ref, err := onepassword.ParseReference(text[from:to])
			if err != nil {
				return "", refuseAt(positionIn(text, from), "%v", err)
			}
			copy(out[from:to], fmt.Sprintf("%s %d", hookReference, len(t.References))+strings.Repeat(" ", to-from))
			t.References = append(t.References, ref)
		}
		length, assignments := scanAction(out[at:])
		// The parser and the executor both find a variable by a linear search.
		if variables += assignments; variables > MaxVariables {
			return "", refuseAt(positionIn(text, at), "variables are set in more than %d places", MaxVariables)
		}
		at += length
	}
}

// scanAction returns the length of the action that text starts with, and how often it sets variables.
// One that is not closed runs to the end, and the parser says what is wrong with it.
func scanAction(text []byte) (length, assignments int) {
	at := len("{{")
	if inner := bytes.TrimLeft(text[at:], "- \t\r\n"); bytes.HasPrefix(inner, []byte("/*")) {
		_, after, _ := bytes.Cut(inner[len("/*"):], []byte("*/"))
		at = len(text) - len(after)
	}
	for quote := byte(0); at < len(text); at++ {
		switch c := text[at]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0 && quote != '`' && c == '\\':
			at++
		case quote != 0:
		case c == '"', c == '\'', c == '`':
			quote = c
		case c == '=':
			assignments++
		case bytes.HasPrefix(text[at:], []byte("}}")):
			return at + len("}}"), assignments
		}
	}
	return len(text), assignments
}

func positionIn(text string, offset int) string {
	before := text[:offset]
	return fmt.Sprintf("line %d, column %d", 1+strings.Count(before, "\n"), offset-strings.LastIndex(before, "\n"))
}
