package gateway

import (
	"context"
	"maps"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"
	"golang.org/x/time/rate"

	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

const (
	// blips is how many calls in a row may fail to reach 1Password before clients are told.
	blips = 2
	// forcedSpacing is the least time between two forced lists, which lets many refreshes share the second.
	forcedSpacing = 10 * time.Second
	// unused is how long an item that no client asks for is kept. Operators ask for theirs at least once a day.
	unused = 2 * day
)

// vault is what the gateway knows of one vault.
type vault struct {
	overview       sdk.VaultOverview
	contentVersion int
	// batchSize is how many of its items one call can read.
	batchSize int

	// items is the list of its active items by ID. It is current unless outdated is set.
	items              map[string]sdk.ItemOverview
	outdated           bool
	listedAt, forcedAt time.Time
	listFailure        *problem

	entries map[string]*entry
	// wanted holds the items that are waiting for a batch, and says of each whether a client forces it.
	wanted map[string]bool
	// writeFailures are by the item's ID, or its title if it is new.
	writeFailures map[string]*problem
}

func newVault(batchSize int) *vault {
	return &vault{batchSize: batchSize, entries: map[string]*entry{}, wanted: map[string]bool{}, writeFailures: map[string]*problem{}}
}

// changed makes clients list a vault again.
func (g *Gateway) changed(v *vault) {
	g.counter++
	v.contentVersion = g.counter
}

// mayRefresh returns why a client may not force a call now, or nil.
func (g *Gateway) mayRefresh() *problem {
	if budget := g.account.budget(); budget.Low() {
		return g.account.withLeft(wire.BudgetLow, budget.Reserve())
	}
	return withinShare(g.refreshes)
}

// withinShare returns nil if a limiter allows one more call.
func withinShare(share *rate.Limiter) *problem {
	if missing := 1 - share.Tokens(); missing > 0 {
		wait := time.Duration(missing / float64(share.Limit()) * float64(time.Second))
		return &problem{Kind: wire.BudgetLow, Until: time.Now().Add(wait).Truncate(time.Minute).Add(time.Minute)}
	}
	return nil
}

// forces reports whether a client wants a newer read than the last, and may have it.
func (g *Gateway) forces(notBefore, last time.Time) bool {
	return last.Before(notBefore) && g.mayRefresh() == nil
}

// ifDue takes the turn and runs update, but only if that is due or forced, and still is by then. due is called with the
// lock held. forcedAt is when update was last forced.
func (g *Gateway) ifDue(ctx context.Context, forcedAt *time.Time, due func() (due, forced bool), update func() *problem) *problem {
	var isDue, forced bool
	g.locked(func() { isDue, forced = due() })
	if !isDue && !forced {
		return nil
	}
	if !isDue {
		var next time.Time
		g.locked(func() { next = forcedAt.Add(min(forcedSpacing, g.options.PollInterval)) })
		time.Sleep(time.Until(next))
	}
	return g.account.inTurn(ctx, func() *problem {
		g.locked(func() { isDue, forced = due() })
		if !isDue && !forced {
			return nil
		}
		if !isDue {
			g.refreshes.Reserve()
			g.locked(func() { *forcedAt = time.Now() })
		}
		return update()
	})
}

// ensureVaults polls 1Password if that is due, and fails unless the vault list can be trusted.
func (g *Gateway) ensureVaults(ctx context.Context, notBefore time.Time) *problem {
	waitFailure := g.ifDue(ctx, &g.forcedAt, func() (bool, bool) {
		failed := g.account.failure()
		due := g.vaults == nil || failed != nil || time.Since(g.polledAt) >= g.account.budget().Interval
		return due && !failed.holds(), g.forces(notBefore, g.polledAt) && !failed.holds()
	}, g.poll)
	g.mu.Lock()
	defer g.mu.Unlock()
	switch failed := g.account.failure(); {
	case failed == nil:
		return waitFailure
	case g.vaults == nil, failed.Kind != wire.Unreachable, failed.Strikes > blips:
		return failed
	}
	return nil
}

func (g *Gateway) poll() *problem {
	var listed []sdk.VaultOverview
	began := time.Now()
	if failed := g.account.call(listVaults, func(ctx context.Context, client *sdk.Client) (err error) {
		listed, err = client.Vaults().List(ctx, sdk.VaultListParams{DecryptDetails: new(true)})
		return err
	}); failed != nil {
		return failed
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	known := g.vaults
	g.vaults, g.polledAt = map[string]*vault{}, began
	for _, now := range listed {
		v := known[now.ID]
		if v == nil {
			v = newVault(batchSize)
		}
		if last := v.overview; last.ID == "" || last.ContentVersion != now.ContentVersion || last.ActiveItemCount != now.ActiveItemCount {
			v.outdated = true
			g.changed(v)
		}
		v.overview, g.vaults[now.ID] = now, v
		maps.DeleteFunc(v.entries, func(_ string, e *entry) bool { return time.Since(e.usedAt) > unused })
	}
	g.pollEnvironments(known[onepassword.Environments])
	return nil
}

// ensureList returns a vault whose item list is current.
func (g *Gateway) ensureList(ctx context.Context, id string, notBefore time.Time) (*vault, *problem) {
	var v *vault
	var polled bool
	g.locked(func() { v, polled = g.vaults[id], g.vaults != nil })
	if !polled {
		// After a restart, a client may begin with any request.
		if failed := g.ensureVaults(ctx, time.Time{}); failed != nil {
			return nil, failed
		}
		g.locked(func() { v = g.vaults[id] })
	}
	if v == nil {
		return nil, &problem{Kind: wire.Forbidden}
	}
	if id == onepassword.Environments {
		return v, nil
	}
	failed := g.ifDue(ctx, &v.forcedAt, func() (bool, bool) {
		forced := g.forces(notBefore, v.listedAt)
		if forced {
			clear(v.writeFailures)
		}
		return v.outdated && !v.listFailure.holds(), forced
	}, func() *problem { return g.list(id, v) })
	g.mu.Lock()
	defer g.mu.Unlock()
	if failed == nil && v.outdated && v.listFailure.holds() {
		failed = v.listFailure
	}
	return v, failed
}

// list reads a vault's item list, and drops each item that has changed. It needs the turn.
func (g *Gateway) list(id string, v *vault) *problem {
	if paused := g.account.failure(); paused.holds() {
		return paused
	}
	var listed []sdk.ItemOverview
	failed := g.account.call("list items", func(ctx context.Context, client *sdk.Client) (err error) {
		listed, err = client.Items().List(ctx, id)
		return err
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	v.listedAt = time.Now()
	if failed != nil {
		v.outdated, v.listFailure = true, remembered(v.listFailure, failed)
		return failed
	}
	before := v.items
	v.items, v.outdated, v.listFailure = map[string]sdk.ItemOverview{}, false, nil
	for _, overview := range listed {
		if overview.State != sdk.ItemStateArchived {
			v.items[overview.ID] = overview
		}
	}
	same := func(a, b sdk.ItemOverview) bool { return a.ID == b.ID && a.UpdatedAt.Equal(b.UpdatedAt) }
	maps.DeleteFunc(v.entries, func(id string, _ *entry) bool { return !same(before[id], v.items[id]) })
	if before != nil && !maps.EqualFunc(before, v.items, same) {
		g.changed(v)
	}
	return nil
}
