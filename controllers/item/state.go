package item

import (
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/watcher"
)

// state is what is kept about an item between two runs. Losing it changes no decision, only when it is made.
type state struct {
	uid  types.UID
	memo itemplan.Memo
	// watchers are those that wake the item, with its own first.
	watchers []*watcher.Watcher

	superseded kube.Superseded
	echoes     echoes
	// Most items have no timers between two runs.
	*timers

	// What other goroutines read.
	reason, change kube.Reason
	expiry         atomic.Pointer[render.Expiry]
	// countedBy is the ID of the watcher that the quota has counted the item in.
	countedBy atomic.Uint64
	// lastRun is nil during a reconcile.
	lastRun atomic.Pointer[lastRun]
}

// timers are what an item waits for.
type timers struct {
	grace       kube.Grace
	refresh     refresh
	contention  *contention
	replacement *failedReplacement
	trial       *tokenTrial
	reminder    *kube.Reminder
}

func (s *state) dropUnusedTimers() {
	if *s.timers == (timers{}) {
		s.timers = nil
	}
}

// follow makes the item a user of these watchers, and of no other.
func (s *state) follow(key client.ObjectKey, watchers []*watcher.Watcher) {
	for _, w := range s.watchers {
		if !slices.Contains(watchers, w) {
			w.Forget(key)
		}
	}
	s.watchers = watchers
}

// watcher returns that of the item's source, or nil.
func (s *state) watcher() *watcher.Watcher {
	if len(s.watchers) == 0 {
		return nil
	}
	return s.watchers[0]
}

// refresh turns the values of the refresh annotation into the moment after which a snapshot must have been read.
type refresh struct {
	after snapshot.Moment
	// taken is the last value that was taken in, and underWay means that its reads have not ended.
	taken    string
	underWay bool
}

// take takes in each value only once, and only after the last one's reads have ended. Otherwise an annotation that
// keeps changing would keep every read from being used.
func (r *refresh) take(item *opv1.OnePasswordItem) {
	if r.underWay || !r.hasNewer(item) {
		return
	}
	r.taken, r.underWay = item.Annotations[opv1.AnnotationRefresh], secretplan.IsRefreshing(item)
	if r.underWay {
		r.after = watcher.Now()
	}
}

func (r *refresh) hasNewer(item *opv1.OnePasswordItem) bool {
	return item.Annotations[opv1.AnnotationRefresh] != r.taken
}
