// Package snapshot is what a watcher has read from one connection, and the rules by which a reference finds its
// answer in that. A snapshot never changes, and reading it has no side effects.
package snapshot

import (
	"cmp"
	"crypto/sha256"
	"time"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Tick is a point on a logical clock, which tells whether a read began after a request. 0 is before all others.
type Tick uint64

// Moment is a Tick with its time.
type Moment struct {
	Tick Tick
	Time time.Time
}

// Kind is what an entry holds.
type Kind uint8

// The kinds of entries.
const (
	KindVaults Kind = iota
	KindList
	KindItem
	KindFile
	// KindAbsence says how sure it is that a list lacks what a reference looks for.
	KindAbsence
	// KindVaultAbsence is the same for the vault list.
	KindVaultAbsence
)

// Key names an entry. The zero value is that of the vault list.
type Key struct {
	Kind Kind
	// Vault and ID are those of a vault and an item, except where they name what is absent. Part is a file with its item's version, or tags.
	Vault, ID, Part string
}

// Entry is the last good result of one recurring read, with the failure of any later attempt.
type Entry struct {
	Key
	// Read is when the last good read began.
	Read    Tick
	Failure *failure.Error
	// Refused is set where Failure is the quota's, and holds the namespaces that it applies to.
	Refused sets.Set[string]

	Vaults *onepassword.Vaults
	List   *List
	// Item is the newest version that was read, and Older the one that Connect serves in its place, if any.
	Item, Older *onepassword.Item
	Content     *Content
	// Final means that an absence has lasted for too long to come from a replica that lags.
	Final bool
}

// List is a vault's item list.
type List struct {
	Index *onepassword.Index
	// Only is what was kept of a large list. It is nil for a whole one.
	Only *onepassword.Needs
	// Known is when the newest item of all earlier lists was created.
	Known time.Time
}

// Content is that of a file. A large one may have only its Sum.
type Content struct {
	Bytes []byte
	Sum   [sha256.Size]byte
}

// Snapshot is a set of entries.
type Snapshot struct{ entries *btree.BTreeG[*Entry] }

var noEntry = &Entry{}

func (s *Snapshot) get(key Key) *Entry {
	e, _ := s.entries.Get(&Entry{Key: key})
	return cmp.Or(e, noEntry)
}

// Vaults returns the vault list, or nil.
func (s *Snapshot) Vaults() *onepassword.Vaults { return s.get(Key{}).Vaults }

// Draft is the next snapshot. Only one goroutine may use it at a time.
type Draft struct{ Snapshot }

// NewDraft returns a draft with no entries.
func NewDraft() *Draft {
	return &Draft{Snapshot{btree.NewG(8, func(a, b *Entry) bool {
		switch {
		case a.ID != b.ID:
			return a.ID < b.ID
		case a.Kind != b.Kind:
			return a.Kind < b.Kind
		case a.Vault != b.Vault:
			return a.Vault < b.Vault
		}
		return a.Part < b.Part
	})}}
}

// Put adds or replaces an entry, which must not change once it is published.
func (d *Draft) Put(e *Entry) { d.entries.ReplaceOrInsert(e) }

// Delete removes an entry.
func (d *Draft) Delete(e *Entry) { d.entries.Delete(e) }

// Publish returns the draft as it is now. Its cost does not depend on the number of entries.
func (d *Draft) Publish() *Snapshot { return &Snapshot{d.entries.Clone()} }
