package watcher

import (
	"math/rand/v2"
	"time"
)

// Timing holds the periods of a Watcher. Only tests use others than DefaultTiming.
type Timing struct {
	// FirstRetry is the first delay after a failure. It doubles up to MaxRetry.
	FirstRetry, MaxRetry time.Duration
	// Grace is how long failures may go on without counting as an outage.
	Grace time.Duration
	// Outage is the time within which an outage shows, counted from its start.
	Outage time.Duration
	// Relist and Reread back up the two version counters: how often each vault in use is listed, and each
	// item read in full.
	Relist, Reread time.Duration
	// Upstream is how often the server is asked about its link to 1Password.
	Upstream time.Duration
	// WriteWait is how long a write may take to show in reads.
	WriteWait time.Duration
	// SourceWait is how long a new CreateOnce item waits before it uses a shared source that it does not name.
	SourceWait time.Duration

	// overdue is how long after its first attempt a failure is confirmed, however few attempts have ended.
	overdue time.Duration
}

// DefaultTiming is what the operator runs with.
var DefaultTiming = Timing{
	FirstRetry: 500 * time.Millisecond,
	MaxRetry:   30 * time.Second,
	Grace:      15 * time.Second,
	Outage:     time.Minute,
	Relist:     time.Minute,
	Reread:     6 * time.Hour,
	Upstream:   time.Minute,
	WriteWait:  time.Minute,
	SourceWait: 10 * time.Second,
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

// lag is how long Connect may serve an older version of an item. It is a little less than Grace, so that the
// report comes within Relist and Grace even where no counter shows the step back.
func (t Timing) lag() time.Duration { return t.Grace - 2*t.FirstRetry }

// spacing is the least time between reads that users, rather than ticks, ask for.
func (t Timing) spacing() time.Duration { return t.FirstRetry / 2 }

// jitter returns a time between half of d and d.
func jitter(d time.Duration) time.Duration {
	return d - rand.N(d/2+1) //nolint:gosec // It only spreads load.
}

// nextDue returns when a recurring read is next due. A random first time spreads all the later ones.
func nextDue(period time.Duration, first bool) time.Time {
	if first {
		period = jitter(period)
	}
	return time.Now().Add(period)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
