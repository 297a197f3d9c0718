package push

import (
	"cmp"
	"hash/crc32"
	"time"

	"github.com/secretscluster/operator/internal/pushplan"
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
