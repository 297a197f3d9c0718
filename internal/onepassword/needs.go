package onepassword

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// LargeVault is the number of items above which a list keeps only the items that some Needs ask for.
const LargeVault = 2000

// Needs is what will be looked up in a vault's item list.
type Needs struct {
	// keys holds the looseKey of each title or ID that is looked up, and ids the IDs of further items.
	keys, ids  sets.Set[string]
	selections []Selection
}

// NewNeeds returns Needs for some titles or IDs.
func NewNeeds(names ...string) *Needs {
	n := &Needs{keys: sets.New[string](), ids: sets.New[string]()}
	n.Add(names...)
	return n
}

// Add adds titles or IDs.
func (n *Needs) Add(names ...string) {
	for _, name := range names {
		n.keys.Insert(looseKey(name))
	}
}

// AddID adds an ID.
func (n *Needs) AddID(id string) { n.ids.Insert(id) }

// Lookups returns the Needs without what AddID has added.
func (n *Needs) Lookups() *Needs { return &Needs{keys: n.keys, selections: n.selections} }

// HasName reports whether a title or ID was added.
func (n *Needs) HasName(name string) bool { return n.keys.Has(looseKey(name)) }

// HasSelection reports whether a selection with the same tags was added.
func (n *Needs) HasSelection(selection Selection) bool {
	return slices.ContainsFunc(n.selections, func(s Selection) bool { return slices.Equal(s.Tags, selection.Tags) })
}

// AddSelection adds the items with some tags.
func (n *Needs) AddSelection(selection Selection) { n.selections = append(n.selections, selection) }

// Has reports whether a lookup could find an item.
func (n *Needs) Has(item Summary) bool {
	return n.ids.Has(item.ID) || n.keys.Has(item.ID) || n.keys.Has(looseKey(item.Title)) ||
		slices.ContainsFunc(n.selections, func(s Selection) bool { return s.Matches(item.Tags) })
}
