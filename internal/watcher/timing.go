package watcher

import (
	"math/rand/v2"
	"time"
)

// Timing holds the periods of a Watcher. Only tests use others than DefaultTiming.
type Timing struct {
	// FirstRetry is the first delay after a failure. It doubles up to MaxRetry.
	FirstRetry, MaxRetry time.Duration
	// Blip is how long failures may go on without counting as an outage.
	Blip time.Duration
	// Outage is the time within which an outage shows, counted from its start.
	Outage time.Duration
	// Relist and Reread back up the two version counters: how often each vault in use is listed, and each
	// item read in full.
	Relist, Reread time.Duration

	// overdue is how long after its first attempt a read counts as failed for good, however few attempts
	// have ended by then.
	overdue time.Duration
}

// DefaultTiming is what the operator runs with.
var DefaultTiming = Timing{
	FirstRetry: 500 * time.Millisecond,
	MaxRetry:   30 * time.Second,
	Blip:       15 * time.Second,
	Outage:     time.Minute,
	Relist:     time.Minute,
	Reread:     6 * time.Hour,
}

// at fits the periods to a refresh interval, which takes the place of any that is shorter.
func (t Timing) at(interval time.Duration) Timing {
	t.MaxRetry = max(t.MaxRetry, interval)
	// These two are only looked at on a tick, so they are due half a tick early rather than a whole one late.
	t.Relist = max(t.Relist, interval) - interval/2
	t.Reread = max(t.Reread, interval) - interval/2

	// An outage may begin right after a tick, and its status has to be written too.
	margin := t.Outage / 12
	t.overdue = 7 * margin
	if interval < t.Outage {
		t.overdue = min(t.overdue, max(t.Outage-margin-interval, margin))
	}
	return t
}

// spacing is the least time between reads that users, rather than ticks, ask for.
func (t Timing) spacing() time.Duration { return t.FirstRetry / 2 }

// jitter returns a time between half of d and d.
func jitter(d time.Duration) time.Duration {
	return d - rand.N(d/2+1) //nolint:gosec // It only spreads load.
}

// absence counts the lists in a row from which something was missing. A replica that lags leaves things
// out, so one list proves nothing.
type absence struct {
	lists int
	since time.Time
}

const listsToBeGone = 3

func (a *absence) note() {
	if a.lists++; a.lists == 1 {
		a.since = time.Now()
	}
}

// final also asks for time to have passed, so that polls ahead of their tick do not hurry it.
func (a *absence) final(interval time.Duration) bool {
	return a.lists >= listsToBeGone && time.Since(a.since) >= interval*3/2
}
