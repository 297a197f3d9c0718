package watcher

import (
	"slices"

	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// user is what one user read in its last session.
type user struct {
	subs  []*subscription
	files []*file
	// woken means that there is news which no session has seen.
	woken bool
}

// Session is one user's reading from a Watcher. It never blocks on the network: what is not there yet is
// failure.ErrPending, and the user is woken when it arrives, and whenever it changes later.
type Session struct {
	w     *Watcher
	key   User
	force bool
	last  user

	read []readItem
	// Warnings tell of names that several vaults or items have.
	Warnings []string
	// Stale is set where an item came from memory because Connect is unavailable.
	Stale *failure.Error
}

type readItem struct {
	item *onepassword.Item
	sub  *subscription
}

// Begin starts a session, which must be ended. With force, all that it reads is read anew from Connect.
func (w *Watcher) Begin(key User, force bool) *Session {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &Session{w: w, key: key, force: force}
	if last := w.users[key]; last != nil {
		s.last = *last
	}
	w.users[key] = &user{}
	return s
}

// Item returns the item at a path. A session sees one version of each item, by whichever paths.
func (s *Session) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	sub := s.subscribe(ref)
	a := sub.answer
	switch {
	case a.pending():
		return nil, failure.ErrPending
	case a.item == nil:
		return nil, &a.failure
	case a.failure.Reason != "" && s.Stale == nil:
		s.Stale = &a.failure
	}
	for _, warning := range []string{a.vaultWarning, a.itemWarning} {
		if warning != "" && !slices.Contains(s.Warnings, warning) {
			s.Warnings = append(s.Warnings, warning)
		}
	}
	for _, earlier := range s.read {
		if earlier.item.ID == a.item.ID && earlier.item.VaultID == a.item.VaultID {
			return earlier.item, nil
		}
	}
	s.read = append(s.read, readItem{item: a.item, sub: sub})
	return a.item, nil
}

func (s *Session) subscribe(ref onepassword.ItemRef) *subscription {
	w := s.w
	sub, known := w.subs[ref]
	if !known {
		sub = &subscription{ref: ref, users: set[User]{}, createdAt: w.now(), createdPolls: w.polls}
		w.subs[ref] = sub
	}
	if s.force {
		sub.forcedAt = w.now()
		w.PollNow()
	}
	if !known || s.force {
		w.advance(sub)
	}
	sub.users[s.key] = struct{}{}
	u := w.users[s.key]
	u.subs = append(u.subs, sub)
	return sub
}

// File returns the content of a file of an item that this session has read.
func (s *Session) File(item *onepassword.Item, meta onepassword.File) ([]byte, error) {
	w := s.w
	w.mu.Lock()
	defer w.mu.Unlock()
	sub := s.read[slices.IndexFunc(s.read, func(r readItem) bool { return r.item == item })].sub
	e := sub.entry
	if e == nil || e.item != item {
		return nil, failure.ErrPending
	}
	f := e.files[meta.ID]
	if f == nil {
		f = &file{File: meta, entry: e, users: set[User]{}}
		if e.files == nil {
			e.files = map[string]*file{}
		}
		e.files[meta.ID] = f
		w.readFiles(sub, e)
	}
	if u := w.users[s.key]; !slices.Contains(u.files, f) {
		f.users[s.key] = struct{}{}
		u.files = append(u.files, f)
	}

	switch {
	case f.readAt != 0:
		return f.content, nil
	case s.Stale != nil:
		return nil, s.Stale
	case f.failure != nil:
		return nil, f.failure
	}
	return nil, failure.ErrPending
}

// End lets go of whatever the user's last session read and this one did not.
func (s *Session) End() {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	s.w.release(s.key, s.last, *s.w.users[s.key])
}

// Forget lets go of all that a user has read.
func (w *Watcher) Forget(key User) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if u := w.users[key]; u != nil {
		w.release(key, *u, user{})
		delete(w.users, key)
	}
}

func (w *Watcher) release(key User, had, keeps user) {
	for _, f := range had.files {
		if slices.Contains(keeps.files, f) {
			continue
		}
		if delete(f.users, key); len(f.users) == 0 && f.entry.files[f.ID] == f {
			delete(f.entry.files, f.ID)
		}
	}
	for _, sub := range had.subs {
		if slices.Contains(keeps.subs, sub) {
			continue
		}
		if delete(sub.users, key); len(sub.users) == 0 && w.subs[sub.ref] == sub {
			w.leaveVault(sub)
			delete(w.subs, sub.ref)
		}
	}
}

// Quiet reports whether a user has seen all its news, and no read is under way that may bring more.
func (w *Watcher) Quiet(key User) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := w.users[key]
	return u == nil || (!u.woken && !slices.ContainsFunc(u.subs, (*subscription).busy))
}
