package watcher

import (
	"context"
	"crypto/sha256"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// file is a file that some user needs, of one version of an item. Its task reads the content.
type file struct {
	onepassword.File
	task
	entry *entry
	item  *onepassword.Item
	// content is nil before the first read, and for a large file that was dropped. sum is that of the last read.
	content []byte
	sum     [sha256.Size]byte
	// kept is the room that it takes among the large files.
	kept charge
	// waiting holds those of the users that have asked for the content in vain.
	users, waiting sets.Set[User]
	// announced is the failure that the users were last woken for.
	announced *failure.Error
}

// File returns the content of a file of an item that this session has read.
func (s *Session) File(item *onepassword.Item, meta onepassword.File) ([]byte, error) {
	w := s.w
	w.mu.Lock()
	defer w.mu.Unlock()
	sub := s.read[slices.IndexFunc(s.read, func(read readItem) bool { return read.item == item })].sub
	e := sub.entry
	if e == nil || e.item != item {
		return nil, failure.ErrPending
	}
	u, f := w.users[s.key], e.files[meta.ID]
	wanted := f == nil || (f.content == nil && !f.due())
	if wanted {
		if meta.Size > largeFile && s.Stale == nil && !w.admit(s.key) {
			u.awaitsFile = true
			return nil, failure.ErrPending
		}
		f = e.want(w, meta)
	}
	if !slices.Contains(u.files, f) {
		f.users.Insert(s.key)
		u.files = append(u.files, f)
	}
	if wanted || !sub.mayUse(&f.task) {
		sub.requireRefresh(&f.task)
		w.update(sub)
	}

	// While a file is read again, only a refresh waits for that.
	if f.content != nil && !f.confirmed() && sub.mayUse(&f.task) {
		return f.content, nil
	}
	switch f.waiting.Insert(s.key); {
	case s.Stale != nil && f.content != nil:
		return f.content, nil
	case s.Stale != nil:
		return nil, s.Stale
	case f.failure != nil && !f.reconsidered():
		return nil, f.failure
	}
	u.awaitsFile, f.announced = true, nil
	return nil, failure.ErrPending
}

// KeepFiles goes on following the files of the user's last session, without reading them. It reports false, and does
// nothing, if one of them has a failure to report or a read under way.
func (s *Session) KeepFiles() bool {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	if slices.ContainsFunc(s.last.files, func(f *file) bool { return f.due() || f.entry.files[f.ID] != f }) {
		return false
	}
	s.w.users[s.key].files = s.last.files
	return true
}

// want has a file of the entry's item read.
func (e *entry) want(w *Watcher, meta onepassword.File) *file {
	if e.files == nil {
		e.files = map[string]*file{}
	}
	if e.files[meta.ID] == nil {
		e.files[meta.ID] = &file{File: meta, entry: e, item: e.item, users: sets.New[User](), waiting: sets.New[User]()}
	}
	e.files[meta.ID].require(w.nextSequence())
	return e.files[meta.ID]
}

// drop forgets a file.
func (f *file) drop(w *Watcher) {
	if f.entry.files[f.ID] == f {
		delete(f.entry.files, f.ID)
		f.unkeep(w)
		w.setCharge(&f.charge, charge{})
		f.content = nil
	}
}

// readFiles queues the files of a subscription's item that are due.
func (w *Watcher) readFiles(s *subscription) {
	for _, f := range s.entry.files {
		if f.due() {
			if f.stuckIn(w.readWorkers, w.timing) {
				f.failure = connect.ExplainFile(f.item, f.File, connect.ErrTimeout)
			}
			f.confirmAfter(w.timing.overdue)
			f.announceFailure(w)
			w.enqueue(s, w.readWorkers, f)
		}
	}
}

func (f *file) announceFailure(w *Watcher) {
	if !f.reconsidered() && !ptr.Equal(f.failure, f.announced) {
		f.announced = f.failure
		w.wakeEach(f.users.UnsortedList(), PriorityFailure)
	}
}

func (f *file) subscribers() sets.Set[*subscription] {
	if f.entry.files[f.ID] != f {
		return nil
	}
	return f.entry.subs
}

func (f *file) usedIn(namespace string) bool {
	for key := range f.users {
		if key.Namespace == namespace {
			return true
		}
	}
	return false
}

func (f *file) request(*Watcher) request { return request{item: f.item, file: f.File} }

func (*file) fetch(ctx context.Context, client *connect.Client, req request) reply {
	content, err := client.File(ctx, req.item, req.file)
	if content == nil {
		content = []byte{}
	}
	rep := reply{content: content, sum: sha256.Sum256(content), err: err}
	if len(content) <= largeFile || req.file.Size <= largeFile {
		rep.size = len(content)
	}
	return rep
}

func (f *file) store(w *Watcher, _ request, rep reply) *failure.Error {
	if rep.err != nil {
		return connect.ExplainFile(f.item, f.File, rep.err)
	}
	if f.reads > 0 && f.sum != rep.sum {
		// The file has changed although its item's version has not. Users tell a change by the item.
		f.entry.item = new(*f.entry.item)
	}
	f.unkeep(w)
	f.content, f.sum = rep.content, rep.sum
	f.trim(w)
	return nil
}

func (f *file) notify(w *Watcher) {
	// It may be due again already, for the refresh of another user.
	if f.reads > 0 && f.failure == nil && !f.postponed() {
		f.announced = nil
		w.wakeEach(f.waiting.UnsortedList(), PriorityChange)
		f.waiting.Clear()
	}
	w.updateEach(f.entry.subs)
}
