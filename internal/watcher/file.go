package watcher

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/snapshot"
)

// Large files are kept only while there is room for them. Any other is downloaded when a user needs it, and dropped
// once that has had it. Only a few users do so at a time, since downloads are faster than the writes of Secrets.
const (
	largeFile = 64 << 10
	// maxLargeFiles is for all Watchers together, and maxLargeFilesEach for one namespace.
	maxLargeFiles, maxLargeFilesEach = 32 << 20, 8 << 20
)

// fileReader reads a file of one version of an item.
type fileReader struct {
	*snapshot.FileRef
	// kept is the room that it takes among the large files.
	kept charge
}

func (r *fileReader) note(w *Watcher, t *task, x *want, _ snapshot.Need) bool {
	r.FileRef = x.File
	r.trim(w, t)
	if t.Content == nil || t.Content.Bytes == nil {
		if !x.Followed && r.Size > largeFile && t.Failure == nil && !w.admit(x.user) {
			return false
		}
		t.outdated = t.outdated || (!x.Followed && t.Refused == nil)
	}
	if t.Content != nil {
		item := w.tasks[snapshot.Key{Kind: snapshot.KindItem, Vault: t.Vault, ID: t.ID}]
		t.required = max(t.required, item.reader.(*itemReader).filesAfter)
	}
	return true
}

func (r *fileReader) explain(err error) *failure.Error {
	return connect.ExplainFile(r.Item, r.File, err)
}

func (r *fileReader) request(w *Watcher, _ *task) func(context.Context) reply {
	file := r.FileRef
	return func(ctx context.Context) reply {
		bytes, err := w.client.File(ctx, file.Item, file.File)
		if bytes == nil {
			bytes = []byte{}
		}
		content := &snapshot.Content{Bytes: bytes, Sum: sha256.Sum256(bytes)}
		rep := reply{err: err, store: func(next *snapshot.Entry, _ snapshot.Tick) *failure.Error {
			w.largeFiles.set(&r.kept, charge{})
			next.Content = content
			return nil
		}}
		if !isLarge(file, content) {
			rep.size = len(bytes)
		}
		return rep
	}
}

// isLarge is false for a file that was listed as small, which the quota counts.
func isLarge(file *snapshot.FileRef, content *snapshot.Content) bool {
	return content != nil && min(len(content.Bytes), file.Size) > largeFile
}

// trim drops the content of a large file, unless there is room to keep it or a user is about to need it.
func (r *fileReader) trim(w *Watcher, t *task) {
	if r.kept.bytes > 0 || !isLarge(r.FileRef, t.Content) {
		return
	}
	needed := false
	for x := range t.wants.all {
		if room := (charge{x.user.key.Namespace, len(t.Content.Bytes)}); w.largeFiles.hasRoom(room) {
			w.largeFiles.set(&r.kept, room)
			return
		}
		needed = needed || !x.Followed
	}
	if !needed {
		w.edit(t).Content = &snapshot.Content{Sum: t.Content.Sum}
	}
}

// admit reports whether it is a user's turn to have large files downloaded. While reads fail, nobody waits, so that
// all learn of the failure.
func (w *Watcher) admit(u *user) bool {
	line := w.downloads[u.key.Namespace]
	at := slices.Index(line, u)
	if at < 0 {
		at, w.downloads[u.key.Namespace] = len(line), append(line, u)
	}
	return at < w.downloaders() || !w.readWorkers.lastSucceeded
}

func (w *Watcher) downloaders() int { return max(connect.Concurrency/max(len(w.downloads), 1), 1) }

// dismiss notes that a user no longer waits for a large file, and gives the next one its turn.
func (w *Watcher) dismiss(u *user) {
	line := w.downloads[u.key.Namespace]
	at := slices.Index(line, u)
	if at < 0 {
		return
	}
	line = slices.Delete(line, at, at+1)
	if w.downloads[u.key.Namespace] = line; len(line) == 0 {
		delete(w.downloads, u.key.Namespace)
	}
	if w.readWorkers.lastSucceeded {
		line = line[:min(len(line), w.downloaders())]
	}
	for _, next := range line {
		w.outdated.Insert(next.wants...)
	}
}
