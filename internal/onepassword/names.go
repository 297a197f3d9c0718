package onepassword

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
)

// Normalize removes the differences between names that people cannot see: white space at the ends, the kind and
// amount of it between words, invisible characters, and how accents are encoded.
func Normalize(name string) string {
	// Most names are plain, and every poll looks each one up again.
	plain := !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' })
	if plain && strings.TrimSpace(name) == name && !strings.Contains(name, "  ") {
		return name
	}
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	return norm.NFC.String(strings.Join(strings.Fields(visible), " "))
}

// looseKey is equal for all the names that match at some Precision.
func looseKey(name string) string { return strings.ToLower(strings.ToUpper(Normalize(name))) }

// Name is a title or label, ready to be compared.
type Name struct{ text, normalized string }

// NewName prepares a title or label.
func NewName(text string) Name { return Name{text: text, normalized: Normalize(text)} }

func (n Name) String() string { return n.text }

// Precision is how closely two names match.
type Precision struct{ normalized, anyCase bool }

// Precisions are tried in turn, and the first at which anything matches decides.
var Precisions = []Precision{{}, {anyCase: true}, {normalized: true}, {normalized: true, anyCase: true}}

// Looseness returns the position of the first of the Precisions at which two names match, or -1.
func Looseness(a, b string) int32 {
	x, y := NewName(a), NewName(b)
	return int32(slices.IndexFunc(Precisions, func(p Precision) bool { return p.Match(x, y) })) //nolint:gosec // There are four.
}

// Match reports whether two names are equal at this precision. An empty name matches nothing.
func (p Precision) Match(a, b Name) bool {
	x, y := a.text, b.text
	if p.normalized {
		x, y = a.normalized, b.normalized
	}
	return x != "" && (x == y || (p.anyCase && strings.EqualFold(x, y)))
}

// bestMatches returns the candidates whose name matches at the first of the precisions at which any does.
func bestMatches[T any](candidates []T, nameOf func(T) string, name string, precisions []Precision) []T {
	wanted := NewName(name)
	for _, precision := range precisions {
		matches := slices.DeleteFunc(slices.Clone(candidates), func(c T) bool { return !precision.Match(NewName(nameOf(c)), wanted) })
		if len(matches) > 0 {
			return matches
		}
	}
	return nil
}

// maxSuggested is the length of the longest name that a suggestion is looked for.
const maxSuggested = 100

// suggestion returns the part of a message that offers the nearest of some names, or "" if none is near. The
// names are given under their looseKey.
func suggestion(name string, names iter.Seq2[string, string]) string {
	wanted := looseKey(name)
	if len(wanted) > maxSuggested {
		return ""
	}
	nearest, distance := "", min(len(wanted)/3, 4)
	for key, candidate := range names {
		if max(len(key)-len(wanted), len(wanted)-len(key)) > distance {
			continue
		}
		if d := levenshtein.ComputeDistance(key, wanted); d < distance || (d == distance && (nearest == "" || candidate < nearest)) {
			nearest, distance = candidate, d
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", nearest)
}
