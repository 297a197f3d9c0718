package push

import (
	"cmp"
	"context"
	"hash/crc32"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/pushplan"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// This file keeps the time for rotations.

// awaitRotation follows a decision that writes nothing, and has the push run again when that may change.
func (r *run) awaitRotation(decision pushplan.Decision) {
	r.status.Rotations = decision.Rotations
	if !decision.Held && !decision.Defers {
		pushplan.NoteRequest(r.push, r.status)
	}
	wake := func(after time.Duration) { r.requeueAfter = min(cmp.Or(r.requeueAfter, after), after) }
	for _, rotation := range decision.Rotations {
		// The status has the time without its fraction of a second.
		if rotation.NextTime != nil && time.Until(rotation.NextTime.Time) > -time.Second {
			wake(max(time.Until(rotation.NextTime.Time), time.Second/4))
		}
	}
	if decision.Defers {
		r.deferredAt = cmp.Or(r.deferredAt, time.Now())
		wake(max(r.patience()-time.Since(r.deferredAt), time.Second))
	}
	if decision.Held {
		// The OnePasswordItems are in the cache, so this makes no request.
		wake(r.Grace)
	}
}

// patience is how long a push leaves a rotation to another cluster: enough for that one's write to show, and more by an amount
// of its own, so that two which wait do not then write at once.
func (r *run) patience() time.Duration {
	const steps = 256
	return 2*r.Writer.Wait + 3*r.Writer.Wait*time.Duration(crc32.ChecksumIEEE([]byte(r.push.UID))%steps)/steps
}

func (r *run) takesOver() bool {
	return !r.deferredAt.IsZero() && time.Since(r.deferredAt) >= r.patience()
}

// restarting returns a workload that was restarted for an item's present data and still has older pods, or "".
func (r *run) restarting(ctx context.Context, reader *opv1.OnePasswordItem) (string, error) {
	users, err := r.Consumers.Recent(ctx, reader.Namespace, reader.SecretName())
	for _, w := range users {
		if w.RolledSince(secretplan.ParseRevision(reader.Status.Revision).Time) && w.IsReplacingPods() {
			return workload.Key(w.Ref()), nil
		}
	}
	return "", err
}
