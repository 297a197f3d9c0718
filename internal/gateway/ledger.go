package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/secretscluster/operator/internal/gateway/wire"
)

const day = 24 * time.Hour

// ledger is what outlives a restart.
type ledger struct {
	// Minutes counts the requests by the Unix time at which they stop counting.
	Minutes map[int64]int `json:"minutes"`
	// Pause is the last failure of the whole account, until a call succeeds.
	Pause *problem `json:"pause,omitempty"`

	// path is empty for a ledger in memory.
	path string
}

func openLedger(path string) (*ledger, error) {
	l := &ledger{Minutes: map[int64]int{}, path: path}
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
	now := time.Now().Unix()
	for expiry, count := range l.Minutes {
		if expiry <= now {
			delete(l.Minutes, expiry)
		} else {
			total += count
		}
	}
	return total
}

// spend counts a request before it is made, and reports whether it may be.
func (l *ledger) spend(limit int) bool {
	if l.used() >= limit {
		return false
	}
	l.Minutes[time.Now().Truncate(time.Minute).Add(day+time.Minute).Unix()]++
	return l.save() == nil
}

// downTo returns when no more than so many requests count.
func (l *ledger) downTo(most int) time.Time {
	at, used := time.Now(), l.used()
	for _, expiry := range slices.Sorted(maps.Keys(l.Minutes)) {
		if used > most {
			at, used = time.Unix(expiry, 0), used-l.Minutes[expiry]
		}
	}
	return at
}

// pace returns the time between polls that cost so many requests each. A day of them takes at most 70% of the budget,
// and once that is low, at most half of what is left.
func pace(wanted time.Duration, cost int, budget wire.Budget) time.Duration {
	share := budget.Limit * 7 / 10
	if budget.Low() {
		share = budget.Left() / 2
	}
	return max(wanted, min(day*time.Duration(cost)/time.Duration(max(share, 1)), day))
}
