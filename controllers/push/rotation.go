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
		wake(min(max(r.patience()-r.deferredFor(), time.Second), r.Writer.Wait/2))
	}
	if !decision.Again.IsZero() {
		wake(max(time.Until(decision.Again), time.Second/4))
	}
	// No event announces that pods have been replaced.
	if decision.Held {
		wake(r.Grace)
	} else if decision.Holding {
		wake(r.Writer.Wait)
	}
}

// patience is how long a push leaves a rotation to another cluster: enough for that one's write to show, and more by an amount
// of its own, so that two which wait do not then write at once.
func (r *run) patience() time.Duration {
	const steps = 256
	return 2*r.Writer.Wait + 3*r.Writer.Wait*time.Duration(crc32.ChecksumIEEE([]byte(r.push.UID))%steps)/steps
}

func (r *run) deferredFor() time.Duration {
	if r.deferredAt.IsZero() {
		return 0
	}
	return time.Since(r.deferredAt)
}
