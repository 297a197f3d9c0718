package onepassword

import (
	"slices"
	"strings"
	"unique"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// MaxSelected is how many items one Selection may have.
const MaxSelected = 100

// Selection is the items of a vault that have all of some tags.
type Selection struct {
	Vault string
	Tags  []string
}

// TagSet is an item's tags, ready to be compared. Items with equal tags share its memory. The zero value has none.
type TagSet struct {
	// keys holds each tag's looseKey between line breaks, which no such key contains.
	keys unique.Handle[string]
}

// NewTagSet prepares some tags.
func NewTagSet(tags []string) TagSet {
	if len(tags) == 0 {
		return TagSet{}
	}
	var keys strings.Builder
	for _, tag := range tags {
		keys.WriteString("\n" + looseKey(tag))
	}
	return TagSet{keys: unique.Make(keys.String() + "\n")}
}

// Has reports whether the set has a tag. Tags are compared as loosely as titles are.
func (t TagSet) Has(tag string) bool {
	return t != TagSet{} && strings.Contains(t.keys.Value(), "\n"+looseKey(tag)+"\n")
}

// Matches reports whether an item with these tags is selected.
func (s Selection) Matches(tags TagSet) bool {
	return tags != TagSet{} && !slices.ContainsFunc(s.Tags, func(wanted string) bool { return !tags.Has(wanted) })
}

// NotFound is the failure for a selection that has no item.
func (s Selection) NotFound() *failure.Error {
	return failure.New(opv1.ReasonItemNotFound,
		"no item in vault %q has all of the tags %s; check the tags, or add them to an item in 1Password", s.Vault, failure.Names(s.Tags))
}

// Select returns the items that the list shows with a selection's tags, ordered by ID.
func (x *Index) Select(s Selection) ([]Summary, *failure.Error) {
	var selected []Summary
	for _, summary := range x.summaries {
		if !s.Matches(summary.Tags) || !x.shows(summary) {
			continue
		}
		selected = append(selected, summary)
		if len(selected) > MaxSelected {
			return nil, failure.New(opv1.ReasonInvalidSecret, "more than %d items in vault %q have the tags %s; add a tag that fewer have",
				MaxSelected, s.Vault, failure.Names(s.Tags))
		}
	}
	return selected, nil
}
