package watcher

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secretscluster/operator/internal/connect"
)

// Large files are kept only while there is room for them. Any other is downloaded when a user needs it, and dropped
// once that has had it. Only a few users do so at a time, since downloads are faster than the writes of Secrets.

const (
	largeFile = 64 << 10
	// maxLargeFiles is for all Watchers together, and maxLargeFilesEach for one namespace.
	maxLargeFiles, maxLargeFilesEach = 32 << 20, 8 << 20
)

// downloaders returns how many users of one namespace may be waiting for large files.
func (w *Watcher) downloaders() int { return max(connect.Concurrency/len(w.downloads), 1) }

// keepLarge counts a change in the size of the large files that are kept, and reports whether there is room for it.
func (m *memory) keepLarge(change charge) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.allLargeFiles+change.bytes > maxLargeFiles || m.largeFiles[change.namespace]+change.bytes > maxLargeFilesEach {
		return false
	}
	m.allLargeFiles += change.bytes
	if m.largeFiles[change.namespace] += change.bytes; m.largeFiles[change.namespace] == 0 {
		delete(m.largeFiles, change.namespace)
	}
	return true
}

// downloads is the users of one namespace that need large files.
type downloads struct {
	admitted sets.Set[User]
	waiting  []User
}

// admit reports whether a user may have a large file downloaded. If not, it is woken when it may. While reads fail,
// nobody waits, so that all learn of the failure.
func (w *Watcher) admit(key User) bool {
	d := w.downloads[key.Namespace]
	if d == nil {
		d = &downloads{admitted: sets.New[User]()}
		w.downloads[key.Namespace] = d
	}
	if d.admitted.Has(key) || d.admitted.Len() < w.downloaders() || !w.readWorkers.lastSucceeded {
		d.admitted.Insert(key)
		return true
	}
	if !slices.Contains(d.waiting, key) {
		d.waiting = append(d.waiting, key)
	}
	return false
}

func (w *Watcher) isAdmitted(key User) bool {
	d := w.downloads[key.Namespace]
	return d != nil && d.admitted.Has(key)
}

// dismiss notes that a user no longer waits for a large file, and gives the next one its place.
func (w *Watcher) dismiss(key User, files []*file) {
	d := w.downloads[key.Namespace]
	if d == nil {
		return
	}
	d.admitted.Delete(key)
	d.waiting = slices.DeleteFunc(d.waiting, func(other User) bool { return other == key })
	for _, f := range files {
		f.trim(w)
	}
	for len(d.waiting) > 0 && (d.admitted.Len() < w.downloaders() || !w.readWorkers.lastSucceeded) {
		d.admitted.Insert(d.waiting[0])
		w.wakeEach(d.waiting[:1], PriorityChange)
		d.waiting = d.waiting[1:]
	}
	if d.admitted.Len() == 0 {
		delete(w.downloads, key.Namespace)
	}
}

// trim drops the content of a large file, unless a user is about to need it or there is room to keep it. One that was
// listed as small stays, since the quota has counted it.
func (f *file) trim(w *Watcher) {
	if min(len(f.content), f.Size) <= largeFile || f.kept.bytes > 0 || w.ctx.Err() != nil || f.entry.files[f.ID] != f {
		return
	}
	for key := range f.users {
		if room := (charge{key.Namespace, len(f.content)}); w.memory.keepLarge(room) {
			f.kept = room
			w.largeFiles[room.namespace] += room.bytes
			return
		}
	}
	if !slices.ContainsFunc(f.users.UnsortedList(), w.isAdmitted) {
		f.content = nil
	}
}

// reassign takes a file off a namespace that no longer uses it.
func (f *file) reassign(w *Watcher) {
	if w.reassign(f); f.kept.bytes > 0 && !f.usedIn(f.kept.namespace) {
		f.unkeep(w)
		f.trim(w)
	}
}

// unkeep gives back a file's room among the large ones.
func (f *file) unkeep(w *Watcher) {
	if w.ctx.Err() == nil {
		w.memory.keepLarge(charge{f.kept.namespace, -f.kept.bytes})
		w.largeFiles[f.kept.namespace] -= f.kept.bytes
		f.kept = charge{}
	}
}
