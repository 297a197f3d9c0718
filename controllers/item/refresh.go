package item

import (
	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/watcher"
)

// refreshes passes the values of the refresh annotation to the watcher.
type refreshes struct {
	// sent is the last value that the watcher was given, and underWay means that its reads have not ended.
	sent     string
	underWay bool
}

// refreshOf returns what the refresh annotation asks for, if it has a value that was not yet carried out.
func refreshOf(item *opv1.OnePasswordItem) watcher.Refresh {
	switch {
	case !secretplan.IsRefreshing(item):
		return watcher.NoRefresh
	case item.Status.OlderVersion:
		return watcher.RefreshAcceptOlder
	}
	return watcher.RefreshAll
}

// send passes on each value only once, and only after the last one's reads have ended. Otherwise an annotation that
// keeps changing would keep every read from being used.
func (r *refreshes) send(item *opv1.OnePasswordItem, refresh watcher.Refresh) watcher.Refresh {
	if r.underWay || !r.hasNewer(item) {
		return watcher.NoRefresh
	}
	r.sent, r.underWay = item.Annotations[opv1.AnnotationRefresh], refresh != watcher.NoRefresh
	return refresh
}

func (r *refreshes) hasNewer(item *opv1.OnePasswordItem) bool {
	return item.Annotations[opv1.AnnotationRefresh] != r.sent
}
