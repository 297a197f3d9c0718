package snapshot

import (
	"cmp"
	"crypto/sha256"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Reading is one pass of a reader over a snapshot, and a render.Source. What the snapshot lacks is
// failure.ErrPending. The watcher fetches it once it is given the Reading.
type Reading struct {
	snapshot *Snapshot
	Terms    Terms
	// Asked holds each reference once.
	Asked []Asked

	// Warnings are about names that several vaults or items have.
	Warnings []string
	// Stale is set where a value is the last good copy, because Connect is unavailable.
	Stale *failure.Error
	// Lacking holds those of Written that a selection's list shows in a newer version, without the tags.
	Lacking []opv1.ItemVersion
}

// Asked is a reference with its answer.
type Asked struct {
	Ref
	Answer
}

// Read starts a Reading.
func (s *Snapshot) Read(terms Terms) *Reading { return &Reading{snapshot: s, Terms: terms} }

func (r *Reading) find(ref Ref) Answer { return r.snapshot.Find(ref, &r.Terms, func(Need) {}) }

func (r *Reading) ask(ref Ref) (Answer, error) {
	at := slices.IndexFunc(r.Asked, func(asked Asked) bool { return asked.Same(ref) })
	if at < 0 {
		at, r.Asked = len(r.Asked), append(r.Asked, Asked{ref, r.find(ref)})
	}
	a := r.Asked[at].Answer
	switch {
	case a.Pending:
		return a, failure.ErrPending
	case a.unlisted:
		// Only now is the nearest title looked for, which is slow in a large vault.
		f := a.place.Index.NotFound(ref.Path)
		f.Tentative = a.Failure.Tentative
		return a, f
	case a.Failure != nil:
		return a, a.Failure
	}
	r.Stale = cmp.Or(r.Stale, a.Stale)
	for _, warning := range a.warnings {
		if warning != "" && !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
	return a, nil
}

// Pending reports whether the snapshot lacked anything.
func (r *Reading) Pending() bool {
	return slices.ContainsFunc(r.Asked, func(asked Asked) bool { return asked.Pending })
}

// Item returns the item at a path.
func (r *Reading) Item(path onepassword.ItemRef) (*onepassword.Item, error) {
	a, err := r.ask(Ref{Path: path})
	return a.Item, err
}

// Locate returns the vault of a path, whether or not its item exists. Unlike Item, it fails in an outage.
func (r *Reading) Locate(path onepassword.ItemRef) (Location, error) {
	a, err := r.ask(Ref{Path: path})
	switch {
	case a.Stale != nil:
		err = a.Stale
	case failure.Has(err, opv1.ReasonItemNotFound):
		err = nil
	}
	return a.place, err
}

// Tagged returns the items that may belong to a selection.
func (r *Reading) Tagged(selection onepassword.Selection) (items []*onepassword.Item, _ error) {
	a, err := r.ask(Ref{Path: onepassword.ItemRef{Vault: selection.Vault}, Selection: &selection})
	if err != nil {
		return nil, err
	}
	for _, written := range r.Terms.Written {
		if listed, _ := a.place.Index.Get(written.ItemID); listed.Version > written.Version && !slices.Contains(a.IDs, written.ItemID) {
			r.Lacking = append(r.Lacking, opv1.ItemVersion{VaultID: written.VaultID, ItemID: written.ItemID, Version: listed.Version})
		}
	}
	var errs []error
	for _, id := range a.IDs {
		item, err := r.Item(onepassword.ItemRef{Vault: selection.Vault, Item: id})
		switch _, listed := a.place.Index.Get(id); {
		case err == nil && r.Terms.wasUntagged(id, item.Version):
		case err == nil:
			items = append(items, item)
		case listed || !failure.Has(err, opv1.ReasonItemNotFound):
			errs = append(errs, err)
		case failure.From(err).Tentative:
			// It is not yet known whether it is gone.
			errs = append(errs, failure.ErrPending)
		}
	}
	return items, failure.Join(errs...)
}

// File returns the content of a file of an item that the snapshot holds.
func (r *Reading) File(item *onepassword.Item, file onepassword.File) ([]byte, error) {
	ref := Ref{File: &FileRef{item, file}}
	if r.Stale != nil && r.find(ref).Content == nil {
		// What Connect serves now may be of another version.
		return nil, r.Stale
	}
	a, err := r.ask(ref)
	if err == nil && a.Content == nil {
		err = failure.New(opv1.ReasonConnectUnavailable, "item %q changed while its files were read; try again", item.Title)
	}
	if err != nil {
		return nil, err
	}
	return a.Content.Bytes, nil
}

// FileSum is a file with the sum of the content that a Reading has given for it.
type FileSum struct {
	file *FileRef
	sum  [sha256.Size]byte
}

// Files returns the files that the Reading has given.
func (r *Reading) Files() (files []FileSum) {
	for _, asked := range r.Asked {
		if asked.Content != nil {
			files = append(files, FileSum{asked.File, asked.Content.Sum})
		}
	}
	return files
}

// Follow asks for the files of an earlier Reading without their content, which a large file may no longer have. It
// reports false, and does nothing, if one of them has changed or fails.
func (r *Reading) Follow(files []FileSum) bool {
	asked := r.Asked
	for _, earlier := range files {
		ref := Ref{File: earlier.file, Followed: true}
		a := r.find(ref)
		if a.Content == nil || a.Content.Sum != earlier.sum || (a.Stale != nil && r.Stale == nil) {
			return false
		}
		asked = append(asked, Asked{ref, a})
	}
	r.Asked = asked
	return true
}
