package watcher

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/snapshot"
)

// itemReader reads an item once for all the paths that lead to it.
type itemReader struct {
	// path is what a failure names.
	path   onepassword.ItemRef
	list   *listReader
	listed onepassword.Summary
	// updatedAt is what the list said when the item was read.
	updatedAt, nextRead time.Time
	// filesAfter is when the item's files have to be read again, as they may change without its version.
	filesAfter snapshot.Tick
}

func (r *itemReader) note(w *Watcher, t *task, x *want, need snapshot.Need) bool {
	listed, held, terms := need.Listed, t.Item, &x.user.terms
	if listed.ID == "" {
		return false
	}
	list, l := w.listOf(t)
	changed := listed.Version != r.listed.Version || !listed.UpdatedAt.Equal(r.listed.UpdatedAt)
	if r.path, r.list, r.listed = x.Path, l, listed; changed {
		t.hurryIfOlder()
	}
	switch {
	case t.Refused != nil:
		t.outdated = t.outdated || changed
	case held == nil, listed.Version > held.Version, terms.Behind(t.Key, held.Version), time.Now().After(r.nextRead):
		t.outdated = true
	case r.listedOlder(t):
		// Either a replica lags, or Connect has gone back for good. Reading the item tells which.
		t.required = max(t.required, list.Read)
	case listed.UpdatedAt.After(r.updatedAt):
		t.outdated = true
	case listed.Version == 0 && list.Read > l.changedAt:
		// The list cannot say whether the change was to this item.
		t.required = max(t.required, l.changedAt)
	}
	l.listNextTick = l.listNextTick || r.listedOlder(t) || terms.Behind(t.Key, listed.Version)
	return true
}

func (r *itemReader) listedOlder(t *task) bool {
	return t.Item != nil && r.listed.Version > 0 && r.listed.Version < t.Item.Version
}

func (r *itemReader) explain(err error) *failure.Error { return connect.ExplainItem(r.path, err) }

func (r *itemReader) request(w *Watcher, t *task) func(context.Context) reply {
	vault, listed := r.list.Vault, r.listed
	return func(ctx context.Context) reply {
		item, err := w.client.Item(ctx, vault, listed)
		if err != nil {
			return reply{err: err}
		}
		return reply{size: max(item.Size()-includedSize, 0), store: func(next *snapshot.Entry, began snapshot.Tick) *failure.Error {
			// Users tell a change by the pointer.
			for _, held := range []*onepassword.Item{t.Older, t.Item} {
				if reflect.DeepEqual(item, held) {
					item = held
				}
			}
			if f := r.check(t, item, listed); f != nil {
				if f.OlderVersion {
					if next.Older, next.Read = item, began; t.Item == nil || t.Item.Version < item.Version {
						next.Item = item
					}
				}
				return f
			}
			if onlyListLagged := listed.Version > 0 && listed.Version < item.Version && t.refreshedAt.IsZero(); !onlyListLagged {
				r.filesAfter = began
			}
			r.updatedAt, r.nextRead = listed.UpdatedAt, nextDue(w.timing.Reread, t.Item == nil)
			next.Item, next.Older = item, nil
			return nil
		}}
	}
}

// check returns a failure for a reply that is less than what is known.
func (r *itemReader) check(t *task, item *onepassword.Item, listed onepassword.Summary) *failure.Error {
	var known int64
	if t.Item != nil && (!t.confirmed() || !t.Failure.OlderVersion) {
		known = t.Item.Version
	}
	for x := range t.wants.all {
		if x.user.terms.Behind(t.Key, item.Version) {
			known = max(known, x.user.terms.Expects(t.Key))
		}
	}
	switch {
	case item.Version < known:
		return onepassword.OlderVersion(item, known)
	case t.Item == nil || item.Version != t.Item.Version:
	case item.Version < listed.Version:
		return r.explain(&connect.Error{Cause: fmt.Sprintf("it lists version %d but serves version %d", listed.Version, item.Version)})
	case len(item.Fields) == 0 && len(t.Item.Fields) > 0:
		return r.explain(&connect.Error{Cause: "the reply lacks the item's fields"})
	}
	return nil
}
