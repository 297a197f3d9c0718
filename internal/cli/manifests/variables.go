package manifests

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// Variables hides the ${VARIABLES} that Flux fills in, so that a manifest can be parsed and checked with them.
// Each becomes a word that is valid as a name, a key and a template's identifier.
type Variables struct{ texts []string }

var (
	// A default may hold variables in turn, as in ${A:=${B}}.
	variable    = regexp.MustCompile(`\$\{[A-Za-z_](?:[^{}]|\$\{[^{}]*\})*\}`)
	placeholder = regexp.MustCompile(`zzvariable(\d+)zz`)
)

// Hide replaces the variables in some JSON. The same variable always gives the same word.
func (v *Variables) Hide(text []byte) []byte {
	return variable.ReplaceAllFunc(text, func(found []byte) []byte {
		var plain string
		// One that reaches from one JSON string into the next is none.
		if json.Unmarshal([]byte(`"`+string(found)+`"`), &plain) != nil {
			return found
		}
		if !slices.Contains(v.texts, plain) {
			v.texts = append(v.texts, plain)
		}
		return fmt.Appendf(nil, "zzvariable%dzz", slices.Index(v.texts, plain))
	})
}

// Show puts the variables back into plain text.
func (v *Variables) Show(text string) string { return v.show(text, func(s string) string { return s }) }

// ShowInJSON puts them back into JSON.
func (v *Variables) ShowInJSON(text []byte) []byte {
	return []byte(v.show(string(text), func(s string) string {
		quoted, _ := json.Marshal(s)
		return string(quoted[1 : len(quoted)-1])
	}))
}

func (v *Variables) show(text string, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(word string) string {
		if at, err := strconv.Atoi(placeholder.FindStringSubmatch(word)[1]); err == nil && at < len(v.texts) {
			return escape(v.texts[at])
		}
		return word
	})
}

// HasHidden reports whether some text holds a variable that Hide has replaced.
func HasHidden(text string) bool { return placeholder.MatchString(text) }

// IsHidden reports whether some text is nothing but such a variable.
func IsHidden(text string) bool { return text != "" && placeholder.FindString(text) == text }

// HasVariable reports whether some text holds one, hidden or not.
func HasVariable(text string) bool { return HasHidden(text) || variable.MatchString(text) }

// Pattern returns a glob for all that a text may be once its variables are filled in.
func Pattern(text string) string { return variable.ReplaceAllString(text, "*") }
