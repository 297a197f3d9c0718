package watcher

import (
	"maps"
	"slices"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// user is what one user read in its last session.
type user struct {
	subs  []*subscription
	files []*file
	// woken means that there is a change that no session has seen.
	woken bool
	// refreshes means that it has asked for a refresh at some time.
	refreshes bool
	// awaitsFile means that its session lacked a file that is about to be read.
	awaitsFile bool
	charge     charge
}

// Refresh says whether a session may use what the Watcher already holds.
type Refresh int

// The kinds of refresh.
const (
	NoRefresh Refresh = iota
	// RefreshAll reads everything again from Connect.
	RefreshAll
	// RefreshAcceptOlder also accepts an item that Connect keeps serving in an older version than before.
	RefreshAcceptOlder
)

// Session is one user's reading from a Watcher. It never blocks on the network: what is not there yet is
// failure.ErrPending, and the user is woken when it arrives, and whenever it changes later.
type Session struct {
	w        *Watcher
	key      User
	refresh  Refresh
	last     user
	expected *expectation
	// overQuota means that the namespace had no room for one of the paths.
	overQuota bool

	// Written is the item versions that the user last wrote. A selection keeps those until they are surely gone,
	// and the quota prefers a user that has any.
	Written []opv1.ItemVersion
	// Untagged is the versions in which items have lost their tags. A selection leaves out any that is older.
	Untagged []opv1.ItemVersion
	// Lacking is set to those of Written that a selection's list shows in a newer version, without the tags.
	Lacking []opv1.ItemVersion

	read []readItem
	// Warnings are about names that several vaults or items have.
	Warnings []string
	// Stale is set where an item came from memory because Connect is unavailable.
	Stale *failure.Error
}

type readItem struct {
	item *onepassword.Item
	sub  *subscription
}

// Begin starts a session, which must be ended.
func (w *Watcher) Begin(key User, refresh Refresh) *Session {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &Session{w: w, key: key, refresh: refresh}
	if last := w.users[key]; last != nil {
		s.last = *last
	}
	w.users[key] = &user{refreshes: s.last.refreshes || refresh != NoRefresh, charge: s.last.charge}
	return s
}

// Expect names the items that the user's paths led to when it last wrote, at some time. A new Watcher has not
// seen those, and without them could not tell that a list which lacks one may come from a replica that lags.
func (s *Session) Expect(versions []opv1.ItemVersion, at time.Time) {
	s.expected = &expectation{versions: versions, at: at}
}

// Item returns the item at a path. A session sees one version of each item, by whichever paths.
func (s *Session) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	return s.item(ref)
}

func (s *Session) item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	sub := s.subscribe(target{ref: ref}, nil)
	r := sub.result
	switch {
	case r.pending():
		return nil, failure.ErrPending
	case r.item == nil:
		return nil, &r.failure
	}
	s.note(r)
	for _, earlier := range s.read {
		if earlier.item.ID == r.item.ID && earlier.item.VaultID == r.item.VaultID {
			return earlier.item, nil
		}
	}
	s.read = append(s.read, readItem{item: r.item, sub: sub})
	return r.item, nil
}

// note takes over the warnings of a result that is used, and the outage that it comes with.
func (s *Session) note(r result) {
	if isOutage(&r.failure) && s.Stale == nil {
		s.Stale = &r.failure
	}
	for _, warning := range []string{r.vaultWarning, r.itemWarning} {
		if warning != "" && !slices.Contains(s.Warnings, warning) {
			s.Warnings = append(s.Warnings, warning)
		}
	}
}

func (s *Session) subscribe(to target, tagged *onepassword.Selection) *subscription {
	w, u := s.w, s.w.users[s.key]
	if !s.payForPath(u) {
		return &subscription{result: result{failure: *w.memory.exceeded(userCharge(s.key, len(u.subs)+1))}}
	}
	common := w.subs[to]
	if u.refreshes {
		to.refresher = s.key
	}
	sub, known := w.subs[to]
	if !known {
		sub = w.newSubscription(to, tagged, s.expected, common)
	}
	if tagged != nil && s.refresh == RefreshAcceptOlder {
		clear(sub.selection.newest)
	}
	sub.synced = sub.synced || s.synced()
	joins := !slices.Contains(sub.namespaces, s.key.Namespace)
	if joins {
		sub.namespaces = append(sub.namespaces, s.key.Namespace)
	}
	if s.refresh == RefreshAcceptOlder && sub.entry != nil {
		sub.entry.acceptOlder()
	}
	if s.refresh != NoRefresh {
		if sub.vault != nil {
			clear(sub.vault.archived)
		}
		sub.requested, sub.refreshed, sub.refreshedAt = w.nextSequence(), true, time.Now()
		w.poll.refreshedAt = sub.refreshedAt
		w.PollNow()
	}
	if joins || s.refresh != NoRefresh {
		w.update(sub)
		w.announceHealth()
	}
	if !slices.Contains(s.last.subs, sub) && !slices.Contains(u.subs, sub) {
		sub.users = append(sub.users, s.key)
	}
	u.subs = append(u.subs, sub)
	return sub
}

// newSubscription starts where another for the same path has got to, if there is one.
func (w *Watcher) newSubscription(to target, tagged *onepassword.Selection, expected *expectation, from *subscription) *subscription {
	sub := &subscription{requested: w.nextSequence(), pollsAtStart: w.poll.reads, expected: expected}
	if from != nil {
		*sub = *from
	}
	sub.target, sub.users, sub.namespaces, w.subs[to] = to, nil, nil, sub
	if tagged != nil && from != nil {
		sub.selection = new(*from.selection)
		sub.selection.newest = maps.Clone(from.selection.newest)
	} else if tagged != nil {
		sub.selection = &selection{Selection: *tagged, newest: map[string]int64{}}
	}
	if sub.entry != nil {
		sub.entry.subs.Insert(sub)
	}
	if sub.vault != nil {
		sub.vault.subs.Insert(sub)
	} else {
		w.homeless.Insert(sub)
	}
	return sub
}

// End releases whatever the user's last session read and this one did not.
func (s *Session) End() {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	u := s.w.users[s.key]
	had := user{subs: s.last.subs, files: s.last.files}
	switch {
	case s.overQuota && !s.synced():
		// Half of a Secret is of no use, and would keep the room from others. A selection stays, to spare its list.
		had = user{subs: slices.Concat(had.subs, u.subs), files: slices.Concat(had.files, u.files)}
		u.subs, u.files = slices.DeleteFunc(u.subs, func(sub *subscription) bool { return sub.selection == nil }), nil
	case u.awaitsFile:
		// A template stops at the file that it lacks. Those that it did not get to keep their content or failure.
		for _, f := range had.files {
			if f.entry.files[f.ID] == f && !slices.Contains(u.files, f) {
				u.files = append(u.files, f)
			}
		}
	}
	s.w.release(s.key, had, *u)
	s.w.setCharge(&u.charge, userCharge(s.key, len(u.subs)))
	if !u.awaitsFile {
		s.w.dismiss(s.key, u.files)
	}
}

// Forget releases all that a user has read.
func (w *Watcher) Forget(key User) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if u := w.users[key]; u != nil {
		w.release(key, *u, user{})
		w.setCharge(&u.charge, charge{})
		w.dismiss(key, u.files)
		delete(w.users, key)
	}
}

func (w *Watcher) release(key User, had, keeps user) {
	for _, f := range had.files {
		if slices.Contains(keeps.files, f) {
			continue
		}
		if f.waiting.Delete(key); f.users.Delete(key).Len() == 0 {
			f.drop(w)
		} else {
			f.reassign(w)
		}
	}
	for _, sub := range had.subs {
		if slices.Contains(keeps.subs, sub) {
			continue
		}
		if sub.users = slices.DeleteFunc(sub.users, func(other User) bool { return other == key }); len(sub.users) > 0 {
			w.leaveNamespace(sub, key.Namespace)
		} else if w.subs[sub.target] == sub {
			w.leaveVault(sub)
			w.homeless.Delete(sub)
			delete(w.subs, sub.target)
			w.announceHealth()
		}
	}
}

// leaveNamespace takes a namespace off a subscription, unless that still has a user there.
func (w *Watcher) leaveNamespace(sub *subscription, namespace string) {
	for _, key := range sub.users {
		if key.Namespace == namespace {
			return
		}
	}
	if sub.namespaces = slices.DeleteFunc(sub.namespaces, func(other string) bool { return other == namespace }); sub.vault != nil {
		w.reassign(sub.vault)
	}
	if sub.entry != nil {
		w.reassign(sub.entry)
	}
}

func (w *Watcher) wakeEach(users []User, priority Priority) {
	for _, key := range users {
		w.users[key].woken = true
		w.wake(key, priority)
	}
}

// Idle reports whether a user has seen every change, and no read is under way that may bring another. If
// not, the user is sure to be woken, even if those reads change nothing.
func (w *Watcher) Idle(key User) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := w.users[key]
	if u != nil && u.busy() {
		w.awaitingIdle.Insert(key)
		return false
	}
	return u == nil || !u.woken
}

// Queued reports whether all that keeps a user from being idle is its turn: it has a change to see, or its reads are
// waiting on a connection that answers.
func (w *Watcher) Queued(key User) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := w.users[key]
	return u != nil && (u.woken || ((u.busy() || u.awaitsFile) && !w.paused() && w.readWorkers.lastSucceeded))
}

func (u *user) busy() bool { return slices.ContainsFunc(u.subs, (*subscription).busy) }

func (w *Watcher) wakeIdle() {
	for key := range w.awaitingIdle {
		if u := w.users[key]; u == nil || !u.busy() {
			w.awaitingIdle.Delete(key)
			w.wake(key, PriorityFirstRead)
		}
	}
}
