package kube

import "time"

const (
	// immediateRepairs is how many repairs in a row are made at once. Each later one waits twice as long as the
	// one before, from firstRepairDelay up to maxRepairDelay.
	immediateRepairs = 10
	firstRepairDelay = time.Second
	maxRepairDelay   = time.Minute
)

// Repairs slows down the repairs of an object that another writer keeps changing.
type Repairs struct {
	// InARow counts the repairs that were each undone within the quiet period.
	InARow int
	last   time.Time
	// undone means that the last repair was undone within the quiet period.
	undone bool
}

// Wait notes that the object needs a repair, and returns how long that has to wait.
func (r *Repairs) Wait(now time.Time, quiet time.Duration) time.Duration {
	r.Settle(now, quiet)
	r.undone = true
	if r.InARow < immediateRepairs {
		return 0
	}
	delay := min(firstRepairDelay<<min(r.InARow-immediateRepairs, 10), maxRepairDelay)
	return max(r.last.Add(delay).Sub(now), 0)
}

// Repaired notes a repair.
func (r *Repairs) Repaired(now time.Time) { *r = Repairs{InARow: r.InARow + 1, last: now} }

// Rewritten notes a write for another cause, which repairs the object too and so starts the quiet period again.
func (r *Repairs) Rewritten(now time.Time) { r.last = now }

// Intact notes that the object needs no repair.
func (r *Repairs) Intact() { r.undone = false }

// Settle ends a series of repairs if the last one has held for the quiet period. Otherwise it returns the time
// until then.
func (r *Repairs) Settle(now time.Time, quiet time.Duration) time.Duration {
	left := r.last.Add(quiet).Sub(now)
	if left <= 0 && !r.undone {
		*r = Repairs{}
	}
	return max(left, 0)
}

// Contested reports whether repairs are being slowed down.
func (r *Repairs) Contested() bool {
	return r.InARow > immediateRepairs || (r.InARow == immediateRepairs && r.undone)
}
