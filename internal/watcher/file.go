package watcher

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// file is a file that some user needs, of one version of an item. Its task reads the content once.
type file struct {
	onepassword.File
	task
	entry   *entry
	item    *onepassword.Item
	content []byte
	users   sets.Set[User]
	// announced is the failure that the users were last woken for.
	announced *failure.Error
}

// readFiles queues the files of a subscription's item that have not arrived.
func (w *Watcher) readFiles(s *subscription) {
	for _, f := range s.entry.files {
		if f.due() {
			f.confirmAfter(w.timing.overdue)
			f.announceFailure(w)
			w.enqueue(s, w.readWorkers, f)
		}
	}
}

func (f *file) announceFailure(w *Watcher) {
	if !ptr.Equal(f.failure, f.announced) {
		f.announced = f.failure
		w.wakeEach(f.users, PriorityFailure)
	}
}

func (f *file) request() request { return request{item: f.item, file: f.File} }

func (*file) fetch(ctx context.Context, client *connect.Client, req request) reply {
	content, err := client.File(ctx, req.item, req.file)
	return reply{content: content, err: err}
}

func (f *file) store(_ *Watcher, _ request, rep reply) *failure.Error {
	if rep.err != nil {
		return connect.ExplainFile(f.item, f.File, rep.err)
	}
	f.content = rep.content
	return nil
}

func (f *file) notify(w *Watcher) {
	if !f.due() {
		w.wakeEach(f.users, PriorityChange)
	}
	w.updateEach(f.entry.subs)
}
