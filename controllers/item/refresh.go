package item

import (
	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// refreshes turns the values of the refresh annotation into the moment after which a snapshot must have been read.
type refreshes struct {
	after snapshot.Moment
	// taken is the last value that was taken in, and underWay means that its reads have not ended.
	taken    string
	underWay bool
}

// take takes in each value only once, and only after the last one's reads have ended. Otherwise an annotation that
// keeps changing would keep every read from being used.
func (r *refreshes) take(item *opv1.OnePasswordItem) snapshot.Moment {
	if !r.underWay && r.hasNewer(item) {
		if r.taken, r.underWay = item.Annotations[opv1.AnnotationRefresh], secretplan.IsRefreshing(item); r.underWay {
			r.after = watcher.Now()
		}
	}
	return r.after
}

func (r *refreshes) hasNewer(item *opv1.OnePasswordItem) bool {
	return item.Annotations[opv1.AnnotationRefresh] != r.taken
}

// terms returns those on which the item reads a snapshot.
func (j *job) terms(from source.Source) snapshot.Terms {
	terms := j.available.Terms(from)
	terms.After, terms.Written, terms.Refreshing = j.state.refresh.take(j.item), j.last.Versions, secretplan.IsRefreshing(j.item)
	if terms.AcceptOlder = terms.Refreshing && j.item.Status.OlderVersion; terms.AcceptOlder {
		j.last.Untagged = nil
	}
	if terms.Untagged = j.last.Untagged; hasResult(j.item) {
		terms.WrittenAt = j.last.Revision.Time
	}
	return terms
}
