package snapshot

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Ref is a reference to an item, to the items with some tags, or to a file.
type Ref struct {
	// Path has only its vault for a selection.
	Path      onepassword.ItemRef
	Selection *onepassword.Selection
	File      *FileRef
	// Followed means that the reader has had the file, and only needs to know whether it changes.
	Followed bool
}

// FileRef is a file of one version of an item.
type FileRef struct {
	Item *onepassword.Item
	onepassword.File
}

// Same reports whether two references are to the same thing.
func (r Ref) Same(other Ref) bool {
	return r.Path == other.Path && ptr.Equal(r.File, other.File) && (r.Selection == nil) == (other.Selection == nil) &&
		(r.Selection == nil || slices.Equal(r.Selection.Tags, other.Selection.Tags))
}

// Answer is what a snapshot gives for a reference.
type Answer struct {
	// Pending means that the snapshot lacks something. It goes with nothing else.
	Pending bool
	// Failure is why there is no value. Stale is the outage during which a value is the last good copy.
	Failure, Stale *failure.Error

	Item *onepassword.Item
	// IDs are those of the items that may belong to a selection.
	IDs     []string
	Content *Content

	warnings [2]string
	place    Location
	// unlisted means that Failure is for an item which place lacks.
	unlisted bool
}

// Location is where a path leads.
type Location struct {
	Vault onepassword.Vault
	// Vaults is the list that Vault is from.
	Vaults *onepassword.Vaults
	// Index is the vault's item list. Of a large vault, it has only the items that are looked up.
	Index *onepassword.Index
}

// Gist is what is kept of an answer to tell, with ==, whether a later one differs.
type Gist struct {
	Item *onepassword.Item
	rest uint64
}

var seed = maphash.MakeSeed()

// Gist returns the answer's gist.
func (a Answer) Gist() Gist {
	return Gist{a.Item, maphash.Comparable(seed, struct {
		pending        bool
		failure, stale failure.Error
		ids            string
		warnings       [2]string
		sum            [32]byte
	}{a.Pending, ptr.Deref(a.Failure, failure.Error{}), ptr.Deref(a.Stale, failure.Error{}), strings.Join(a.IDs, " "), a.warnings, ptr.Deref(a.Content, Content{}).Sum})}
}

// Need is an entry that an answer depends on.
type Need struct {
	Key
	// Vault and Listed are what the lists say of a vault and an item. Listed is empty for an item that is only to be kept.
	Vault  onepassword.Vault
	Listed onepassword.Summary
	// Next means that all before it is recent enough, so that a refresh has got this far.
	Next bool
	// Uncovered means that a list was cut down before the reference was known.
	Uncovered bool
}

// lookup follows one reference from the vault list to the item list to the item. It goes on after it has stopped, so
// that the entries further on are kept.
type lookup struct {
	*Snapshot
	*Terms
	need func(Need)
	// after is the terms' until there is an outage, in which the last good copy serves even a refresh.
	after Tick
	// titles are the items of the reference's vault that may be read.
	titles onepassword.Titles
	// stopped means that there is no value, because of failure or else because something is pending.
	stopped                   bool
	failure, stale, tentative *failure.Error
}

// Find answers a reference, and names each entry that the answer depends on before it reads that entry.
func (s *Snapshot) Find(ref Ref, terms *Terms, need func(Need)) Answer {
	l := lookup{Snapshot: s, Terms: terms, need: need, after: terms.After.Tick}
	if ref.Followed {
		l.after = 0
	}
	vaults := s.get(Key{})
	if l.check(vaults, vaults.Failure); l.stopped {
		need(Need{Next: true})
	}
	var a Answer
	if ref.File != nil {
		a = l.file(ref)
	} else if vaults.Vaults != nil {
		a = l.inVault(vaults.Vaults, ref)
	}
	if l.stopped {
		return Answer{Pending: l.failure == nil, Failure: l.failure, place: a.place, unlisted: a.unlisted && l.stale == nil}
	}
	a.Stale = l.stale
	return a
}

// stop ends the answer with a failure, or with none as pending. An outage explains more than anything after it.
func (l *lookup) stop(f *failure.Error) {
	if !l.stopped {
		l.stopped, l.failure = true, cmp.Or(l.stale, f, l.tentative)
	}
}

// IsOutage reports whether a failure says nothing about the item, whose last good copy is then still used.
func IsOutage(f *failure.Error) bool {
	return f.Reason == opv1.ReasonConnectUnavailable || f.Reason == opv1.ReasonRateLimited
}

// check takes in an entry's age and failure.
func (l *lookup) check(e *Entry, f *failure.Error) {
	switch {
	case f == nil:
	case e.Refused != nil && !e.Refused.Has(l.Namespace):
		l.stop(nil)
	case f.Tentative:
		l.tentative = cmp.Or(l.tentative, f)
	case IsOutage(f):
		l.stale, l.after = cmp.Or(l.stale, f), 0
	default:
		// What is revoked or deleted is not served from memory.
		l.stop(f)
	}
	if e.Read <= l.after {
		l.stop(nil)
	}
}

func (l *lookup) use(need Need) *Entry {
	need.Next = !l.stopped
	l.need(need)
	return l.get(need.Key)
}

// notFound stops with a failure that is tentative for as long as the absence is.
func (l *lookup) notFound(absence *Entry, f *failure.Error) {
	if f.Tentative = !absence.Final; absence.Read == 0 {
		f = nil
	}
	l.stop(f)
}

func (l *lookup) inVault(vaults *onepassword.Vaults, ref Ref) (a Answer) {
	vault, warning, f := vaults.Find(ref.Path.Vault, l.Access)
	if f != nil {
		l.need(Need{})
		if f.Reason == opv1.ReasonVaultNotFound {
			l.notFound(l.use(Need{Key: Key{Kind: KindVaultAbsence, Vault: ref.Path.Vault, ID: ref.Path.Item}}), f)
		}
		l.stop(f)
		return a
	}
	l.titles = l.Access.Allowed(onepassword.Read, vaults, vault)
	if name := ref.Path.Item; name != "" && !l.titles.Has(name) && !onepassword.IsID(onepassword.Normalize(name)) {
		l.need(Need{})
		l.stop(l.Access.Refusal(ref.Path, l.titles))
		return a
	}
	key := Key{Kind: KindList, Vault: vault.ID}
	e := l.use(Need{Key: key, Vault: vault})
	list := e.List
	if list != nil && !l.titles.All() {
		list = &List{Index: list.Index.Only(l.titles), Only: list.Only, Known: list.Known}
	}
	switch l.check(e, e.Failure); {
	case list == nil:
		return a
	case !list.covers(ref):
		l.need(Need{Key: key, Vault: vault, Uncovered: true})
		l.stop(nil)
		return a
	case ref.Selection != nil:
		a = l.tagged(vault, list.Index, *ref.Selection)
	default:
		a = l.path(vault, list, ref.Path)
	}
	a.warnings[0], a.place = warning, Location{vault, vaults, list.Index}
	return a
}

// mayHave reports whether each version of an item that an entry holds has a title that may be read. The list can be older.
func (l *lookup) mayHave(e *Entry) bool {
	return (e.Item == nil || l.titles.Has(e.Item.Title)) && (e.Older == nil || l.titles.Has(e.Older.Title))
}

func (list *List) covers(ref Ref) bool {
	if list.Only == nil {
		return true
	}
	if ref.Selection != nil {
		return list.Only.HasSelection(*ref.Selection)
	}
	_, byID := list.Index.Get(ref.Path.Item)
	return byID || list.Only.HasName(ref.Path.Item)
}

func (l *lookup) path(vault onepassword.Vault, list *List, path onepassword.ItemRef) Answer {
	match, warning, found := list.Index.Find(path.Item)
	doubted, held := l.doubts(vault.ID, list, path.Item, match)
	if held != nil {
		if listed, ok := list.Index.Get(held.Item.ID); ok {
			// The list has a former title. Reading the item tells whether Connect has gone back for good.
			return l.item(vault, path, listed, "")
		}
	}
	if found && !doubted {
		return l.item(vault, path, match, warning)
	}

	absence := l.use(Need{Key: Key{Kind: KindAbsence, Vault: vault.ID, ID: path.Item}})
	if held != nil && !absence.Final {
		if l.use(Need{Key: held.Key}); held.Read > l.after {
			l.check(held, held.Failure)
			return Answer{Item: held.Item}
		}
		// A refresh reports what its own list found.
		absence = &Entry{Read: held.Read, Final: true}
	}
	if found && absence.Final {
		return l.item(vault, path, match, warning)
	}
	// By its ID, only a reader that has had an item is told that it is gone.
	if id := onepassword.Normalize(path.Item); !l.titles.All() && onepassword.IsID(id) && (!l.wrote(id) || list.Index.Hides(id, nil)) {
		l.notFound(absence, l.Access.Refusal(path, l.titles))
		return Answer{}
	}
	unlisted := !l.stopped && absence.Read > 0
	l.notFound(absence, onepassword.ItemNotFound(path))
	return Answer{unlisted: unlisted}
}

func (l *lookup) item(vault onepassword.Vault, path onepassword.ItemRef, listed onepassword.Summary, warning string) Answer {
	e := l.use(Need{Key: Key{Kind: KindItem, Vault: vault.ID, ID: listed.ID}, Vault: vault, Listed: listed})
	if !l.mayHave(e) {
		l.stop(l.Access.Refusal(path, l.titles).Transient())
		return Answer{}
	}
	item, f := e.Item, e.Failure
	if e.Older != nil && f != nil && !f.Tentative && !l.Behind(e.Key, e.Older.Version) {
		if item = e.Older; f.OlderVersion {
			f = nil
		}
	}
	l.check(e, f)
	return Answer{Item: item, warnings: [2]string{1: warning}}
}

// tagged returns the items that the list shows with the tags, and those which the reader had and for which the list
// is behind. Each item's own tags then say whether it belongs.
func (l *lookup) tagged(vault onepassword.Vault, index *onepassword.Index, selection onepassword.Selection) (a Answer) {
	selected, tooMany := index.Select(selection)
	if tooMany != nil {
		l.stop(tooMany)
		return a
	}
	for _, listed := range selected {
		if !l.wasUntagged(listed.ID, listed.Version) {
			a.IDs = append(a.IDs, listed.ID)
		}
	}
	for _, written := range l.Written {
		switch listed, _ := index.Get(written.ItemID); {
		case written.VaultID != vault.ID:
		case index.Hides(written.ItemID, &selection) && !l.Refreshing:
			// A rule that is withdrawn stops changes, and takes no keys away.
			l.stop(failure.New(opv1.ReasonVaultNotAllowed, "an item (%s) that was selected is no longer one that namespace %q may read, so the Secret is left as it is; "+
				"ask the operator's administrator for a rule, or refresh the item to go on without it", written.ItemID, l.Access.Namespace))
		case !index.Hides(written.ItemID, nil) && listed.Version < max(written.Version, 1):
			a.IDs = append(a.IDs, written.ItemID)
		}
	}
	slices.Sort(a.IDs)
	if a.IDs = slices.Compact(a.IDs); len(a.IDs) == 0 {
		l.notFound(l.use(Need{Key: Key{Kind: KindAbsence, Vault: vault.ID, Part: fmt.Sprintf("%q", selection.Tags)}}), selection.NotFound())
	}
	return a
}

func (l *lookup) file(ref Ref) Answer {
	item := ref.File.Item
	key := Key{Kind: KindItem, Vault: item.VaultID, ID: item.ID}
	if held := l.get(key); held.Item != item && held.Older != item {
		// Its item has changed.
		return Answer{}
	}
	l.use(Need{Key: key})
	key.Kind, key.Part = KindFile, fmt.Sprint(item.Version, " ", ref.File.ID)
	e := l.use(Need{Key: key})
	if ref.Followed && e.Content == nil && e.Failure == nil {
		return Answer{}
	}
	if l.check(e, e.Failure); !ref.Followed && (e.Content == nil || e.Content.Bytes == nil) {
		l.stop(nil)
	}
	return Answer{Content: e.Content}
}
