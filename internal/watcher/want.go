package watcher

import (
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/snapshot"
)

// user is what a User asked for in its last reading.
type user struct {
	key    User
	terms  snapshot.Terms
	wants  []*want
	charge charge
	// news is how urgently it is to be woken, or 0. unseen means that an answer has changed since its last reading.
	news   Priority
	unseen bool
	// hadAll means that one of its readings had all its values.
	hadAll bool
}

// want is one of a user's references.
type want struct {
	snapshot.Ref
	user *user
	// since is when it was first asked for, and polls is how many had been made by then.
	since snapshot.Tick
	polls int
	// gist is that of the last answer that the user has read or is to be woken for.
	gist            snapshot.Gist
	pending, failed bool
	// tasks are those that the answer depends on.
	tasks []*task
}

// Want replaces a user's references with those of a reading. The Watcher fetches what they lack, and wakes the user
// whenever an answer differs from the reading's. It fails if the user's namespace has no room for them.
func (w *Watcher) Want(key User, reading *snapshot.Reading) (err error) {
	w.change(func() {
		u := w.users[key]
		if u == nil {
			u = &user{key: key}
			w.users[key] = u
		}
		u.terms, u.news, u.unseen = reading.Terms, 0, false
		u.hadAll = u.hadAll || !slices.ContainsFunc(reading.Asked, func(a snapshot.Asked) bool { return a.Pending || a.Failure != nil })
		var asked []snapshot.Asked
		asked, err = w.afford(u, reading.Asked)
		w.replaceWants(u, asked, reading.Pending() && err == nil)
	})
	return err
}

// Forget releases all that a user has asked for.
func (w *Watcher) Forget(key User) {
	w.change(func() {
		if u := w.users[key]; u != nil {
			w.replaceWants(u, nil, false)
			w.memory.set(&u.charge, charge{})
			delete(w.users, key)
		}
	})
}

// replaceWants takes in a reading's references. incomplete means that the user will read again for what it lacks.
func (w *Watcher) replaceWants(u *user, asked []snapshot.Asked, incomplete bool) {
	former, next := u.wants, make([]*want, 0, len(asked))
	for _, a := range asked {
		x := &want{user: u}
		if at := slices.IndexFunc(former, func(x *want) bool { return x.Same(a.Ref) }); at >= 0 {
			x = former[at]
			former = slices.Delete(former, at, at+1)
		} else {
			x.since, x.polls = Now().Tick, w.poll.reads
		}
		x.Ref, x.gist, next = a.Ref, a.Gist(), append(next, x)
		if x.File != nil && !x.Followed && !incomplete {
			// Where following the file gives another answer, the user would be woken for that for ever.
			x.Followed = true
			x.Followed = w.draft.Find(x.Ref, &u.terms, func(snapshot.Need) {}).Gist() == x.gist
		}
		w.evaluate(x)
	}
	stoppedShort := incomplete || slices.ContainsFunc(asked, func(a snapshot.Asked) bool { return a.Failure != nil && a.Failure.Tentative })
	for _, x := range former {
		if stoppedShort && x.outlastsAShortReading() {
			x.Followed, next = x.File != nil, append(next, x)
			w.evaluate(x)
		} else {
			w.dependOn(x, nil)
			w.outdated.Delete(x)
		}
	}
	if u.wants = next; !incomplete {
		w.dismiss(u)
	}
}

// outlastsAShortReading reports whether a want is one that only another answer leads to: a file, or an item of a
// selection. A reading that has not got that far must not lose the last copy.
func (x *want) outlastsAShortReading() bool {
	if x.File != nil {
		return len(x.tasks) > 0
	}
	return slices.ContainsFunc(x.user.terms.Written, func(written opv1.ItemVersion) bool { return x.Selection == nil && written.ItemID == x.Path.Item })
}

// evaluate answers a want from the draft, has what it lacks read, and notes any news for its user. It depends only on
// the present state, so it may run at any time and any number of times.
func (w *Watcher) evaluate(x *want) {
	u, needed := x.user, make([]*task, 0, 4)
	a := w.draft.Find(x.Ref, &u.terms, func(need snapshot.Need) { needed = append(needed, w.use(x, need)) })
	w.dependOn(x, needed)
	x.pending, x.failed = a.Pending, a.Failure != nil
	if gist := a.Gist(); !a.Pending && gist != x.gist {
		news := PriorityFirstRead
		if x.failed || a.Stale != nil {
			news = PriorityFailure
		} else if u.hadAll || x.File != nil {
			news = PriorityChange
		}
		x.gist, u.news, u.unseen = gist, max(u.news, news), true
	}
	if u.news > 0 {
		w.informed.Insert(u)
	}
}

// use makes a want depend on an entry, and queues the entry's read if that is due.
func (w *Watcher) use(x *want, need snapshot.Need) *task {
	t := w.tasks[need.Key]
	if t == nil {
		t = &task{Entry: &snapshot.Entry{Key: need.Key}, reader: w.newReader(need)}
		w.tasks[need.Key] = t
	}
	t.wants.add(x)
	switch {
	case t == w.poll:
		if need.Next && t.refreshFor(x.user.terms.After) {
			w.PollNow()
		}
	case t.reader == nil:
		w.noteAbsence(t, x)
	case t.note(w, t, x, need):
		if need.Next {
			t.refreshFor(x.user.terms.After)
		}
		w.schedule(t, x.user.key.Namespace)
	}
	return t
}

// dependOn takes a want off all other tasks, and drops those that nothing else needs.
func (w *Watcher) dependOn(x *want, needed []*task) {
	former := x.tasks
	if !slices.Equal(former, needed) {
		x.tasks = slices.Clone(needed)
	}
	for _, t := range former {
		if slices.Contains(needed, t) || !t.wants.has(x) {
			continue
		}
		t.wants.remove(x)
		if w.reassign(t); t.wants.empty() && t != w.poll {
			delete(w.tasks, t.Key)
			delete(w.lists, t)
			w.draft.Delete(t.Entry)
			w.edited = true
		}
	}
}

// wakeInformed wakes the users that have news. Values wait until a user has all of them.
func (w *Watcher) wakeInformed() {
	for u := range w.informed {
		if !slices.ContainsFunc(u.wants, func(x *want) bool { return x.pending }) || slices.ContainsFunc(u.wants, func(x *want) bool { return x.failed }) {
			w.wake(u.key, u.news)
			u.news = 0
		}
	}
	w.informed = emptied(w.informed)
}

// Seen reports whether a user's last reading is as good as one of the present snapshot, and no read is under way that
// may change that. If not, queued means that the user only waits for its turn, on a connection that answers.
func (w *Watcher) Seen(key User) (seen, queued bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := w.users[key]
	if u == nil {
		return true, false
	}
	waits := slices.ContainsFunc(u.wants, func(x *want) bool {
		return x.pending || slices.ContainsFunc(x.tasks, func(t *task) bool { return t.busy || t.postponed() })
	})
	return !waits && !u.unseen, (u.unseen && u.news == 0) || (waits && !w.paused() && w.readWorkers.lastSucceeded)
}
