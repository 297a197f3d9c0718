// Package glob matches hosts, namespaces and metadata keys against patterns in which * stands for any
// run of characters, '/' and '.' included, and ? for one character.
package glob

import (
	"path"
	"slices"
	"strings"
)

// List is a set of patterns.
type List []string

// Split reads a comma-separated list, without blanks around or between its entries.
func Split(text string) List {
	var list List
	for entry := range strings.SplitSeq(text, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			list = append(list, entry)
		}
	}
	return list
}

// Match reports whether any pattern matches all of name.
func (l List) Match(name string) bool {
	return slices.ContainsFunc(l, func(pattern string) bool { return match(pattern, name) })
}

// plain hides '/' from path.Match, and its classes and escapes, so that no pattern is malformed.
var plain = strings.NewReplacer("/", "\x00", "[", "\x01", `\`, "\x02")

func match(pattern, name string) bool {
	matched, err := path.Match(plain.Replace(pattern), plain.Replace(name))
	return err == nil && matched
}
