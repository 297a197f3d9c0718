package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/secretscluster/operator/internal/gateway/wire"
)

const day = 24 * time.Hour

// ledger is what outlives a restart.
type ledger struct {
	// Minutes counts the requests of the last day, oldest first.
	Minutes []minute `json:"minutes"`
	// Pause is the last failure of the whole account, until a call succeeds.
	Pause *problem `json:"pause,omitempty"`
	// Inherited means that Minutes includes the requests of earlier pods.
	Inherited bool `json:"inherited,omitempty"`

	// path is empty for a ledger in memory.
	path string
}

type minute struct {
	End      time.Time `json:"end"`
	Requests int       `json:"requests"`
}

func openLedger(path string) (*ledger, error) {
	l := &ledger{path: path}
	text, err := os.ReadFile(path) //nolint:gosec // The directory is the process's own.
	if errors.Is(err, fs.ErrNotExist) {
		err = l.save()
	} else if err == nil {
		err = json.Unmarshal(text, l)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the count of requests in %s; make the directory writable, or delete the file: %w", path, err)
	}
	return l, nil
}

// save replaces the file at once, so that a kill leaves it whole.
func (l *ledger) save() error {
	text, err := json.Marshal(l)
	if l.path == "" || err != nil {
		return err
	}
	if err := os.WriteFile(l.path+".next", text, 0o600); err != nil {
		return err
	}
	return os.Rename(l.path+".next", l.path)
}

func (l *ledger) used() (total int) {
	for len(l.Minutes) > 0 && time.Since(l.Minutes[0].End) >= day {
		l.Minutes = l.Minutes[1:]
	}
	for _, m := range l.Minutes {
		total += m.Requests
	}
	return total
}

func (l *ledger) hours() wire.Hours {
	counts := map[int64]int{}
	for _, m := range l.Minutes {
		counts[wire.HourOf(m.End.Add(-time.Second))] += m.Requests
	}
	return wire.NewHours(counts)
}

// inherit adds the requests of earlier pods, once. Each counts as made at the end of its hour.
func (l *ledger) inherit(earlier wire.Hours) {
	if l.Inherited {
		return
	}
	latest := time.Now().Truncate(time.Minute).Add(time.Minute)
	for hour, requests := range earlier.Counts() {
		l.Minutes = append(l.Minutes, minute{End: slices.MinFunc([]time.Time{wire.EndOf(hour), latest}, time.Time.Compare), Requests: requests})
	}
	slices.SortFunc(l.Minutes, func(a, b minute) int { return a.End.Compare(b.End) })
	l.Inherited = true
	// If the file cannot be written, spend refuses the next request.
	_ = l.save()
}

var errUsedUp = errors.New("the budget is used up")

// spend counts a request before it is made, and fails if it may not be.
func (l *ledger) spend(limit int) error {
	if l.used() >= limit {
		return errUsedUp
	}
	if now := time.Now(); len(l.Minutes) == 0 || !now.Before(l.Minutes[len(l.Minutes)-1].End) {
		l.Minutes = append(l.Minutes, minute{End: now.Truncate(time.Minute).Add(time.Minute)})
	}
	last := &l.Minutes[len(l.Minutes)-1]
	last.Requests++
	if err := l.save(); err != nil {
		last.Requests--
		return fmt.Errorf("the request was not sent, as it cannot be counted: %w", err)
	}
	return nil
}

// downTo returns when no more than so many requests count.
func (l *ledger) downTo(most int) time.Time {
	at, used := time.Now(), l.used()
	for i := 0; used > most; i++ {
		at, used = l.Minutes[i].End.Add(day), used-l.Minutes[i].Requests
	}
	return at
}

// evenShare is the part of a budget that is spread evenly over the day.
func evenShare(limit int) int { return limit * 7 / 10 }

// caughtUp returns when the requests so far are no more than a fifth of the budget ahead of its even share. A poll
// waits for that, since it is polls that find the changes which cost the most.
func (l *ledger) caughtUp(limit int) (at time.Time) {
	ahead := -limit / 5
	for _, m := range slices.Backward(l.Minutes) {
		ahead += m.Requests
		if then := m.End.Add(day / time.Duration(evenShare(limit)) * time.Duration(ahead)); ahead > 0 && then.After(at) {
			at = then
		}
	}
	return at
}

// pace returns the time between polls that cost so many requests each. A day of them takes at most the even share of
// the budget, and once that is low, at most half of what is left.
func pace(wanted time.Duration, cost int, budget wire.Budget) time.Duration {
	share := evenShare(budget.Limit)
	if budget.Low() {
		share = budget.Left() / 2
	}
	return max(wanted, min(day*time.Duration(cost)/time.Duration(max(share, 1)), day))
}
