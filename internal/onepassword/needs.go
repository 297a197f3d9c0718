package onepassword

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// LargeVault is the number of items above which a list keeps only the items that some Needs ask for.
const LargeVault = 2000

// Needs is what will be looked up in a vault's item list.
type Needs struct {
	// keys holds the looseKey of each title and ID.
	keys       sets.Set[string]
	selections []Selection
}

// NewNeeds returns Needs for some titles or IDs.
func NewNeeds(names ...string) *Needs {
	n := &Needs{keys: sets.New[string]()}
	n.Add(names...)
	return n
}

// Add adds titles or IDs.
func (n *Needs) Add(names ...string) {
	for _, name := range names {
		n.keys.Insert(looseKey(name))
	}
}

// AddSelection adds the items with some tags.
func (n *Needs) AddSelection(selection Selection) { n.selections = append(n.selections, selection) }

// Has reports whether a lookup could find an item.
func (n *Needs) Has(item Summary) bool {
	return n.keys.Has(item.ID) || n.keys.Has(looseKey(item.Title)) ||
		slices.ContainsFunc(n.selections, func(s Selection) bool { return s.Matches(item.Tags) })
}
