package gateway

import (
	"context"
	"maps"
	"slices"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

const (
	batchSize = 50
	// quiet is how long a batch waits for a further item, and longestWait how long it does so at most.
	quiet, longestWait = time.Second, 8 * time.Second
	// settle is how long after a list an item is read at the earliest. A list dates an edit in whole seconds and has no
	// version. By then, any edit within the listed second has happened, and a later one changes the date.
	settle = time.Second
)

// entry is an item that a client has asked for: its content, or why it cannot be read.
type entry struct {
	item           *sdk.Item
	failure        *problem
	readAt, usedAt time.Time
	files          map[string]*file
	// refused means that a refresh of it is waiting for its share of the budget.
	refused bool
}

// batches is the state of the goroutine that reads the wanted items.
type batches struct {
	running    bool
	lastWanted time.Time
	// streak counts the rounds that have followed each other closely, of which the last ended at endedAt.
	streak  int
	endedAt time.Time
	// stored is closed and replaced after each batch.
	stored chan struct{}
}

// item returns an item. If that has to be read first, it waits, or without wait returns nil.
func (g *Gateway) item(ctx context.Context, vaultID, id string, notBefore time.Time, wait bool) (*entry, *problem) {
	for {
		v, failed := g.ensureList(ctx, vaultID, time.Time{})
		if failed != nil {
			return nil, failed
		}
		e, stored, failed := g.lookUp(v, id, notBefore)
		if stored == nil || !wait {
			return e, failed
		}
		select {
		case <-stored:
		case <-ctx.Done():
			return nil, &problem{Kind: wire.Unreachable}
		}
	}
}

// lookUp answers from the cache, or else has the item read and returns the channel to wait on.
func (g *Gateway) lookUp(v *vault, id string, notBefore time.Time) (*entry, <-chan struct{}, *problem) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, listed := v.items[id]; !listed {
		return nil, nil, &problem{Kind: wire.NotFound}
	}
	e := v.entries[id]
	known := e != nil && (e.failure == nil || e.failure.holds())
	if known && !e.readAt.Before(notBefore) {
		e.usedAt = time.Now()
		return e, nil, e.failure
	}
	if paused := g.account.failure(); paused.holds() {
		return nil, nil, paused
	}
	if _, wanted := v.wanted[id]; !wanted {
		if refused := g.mayRefresh(); known && refused != nil {
			e.refused = true
			return nil, nil, refused
		}
		v.wanted[id], g.lastWanted = known, time.Now()
		// Clients would ask for these one by one, over some time.
		for other, o := range v.entries {
			if (known && o.refused) || (e.lastFailure() != nil && o.failure != nil && time.Until(o.failure.Until) < time.Minute) {
				v.wanted[other] = v.wanted[other] || known
			}
		}
	}
	if !g.running {
		g.running = true
		go g.readWanted()
	}
	return nil, g.stored, nil
}

// readWanted reads in rounds, each of which takes all that is wanted by then.
func (g *Gateway) readWanted() {
	for more := true; more; {
		round := map[*vault][]string{}
		time.Sleep(g.gap())
		for began, wait := time.Now(), quiet; wait > 0; {
			time.Sleep(wait)
			g.locked(func() { wait = min(time.Until(g.lastWanted.Add(quiet)), time.Until(began.Add(longestWait))) })
		}
		g.locked(func() {
			for _, v := range g.vaults {
				round[v] = slices.Sorted(maps.Keys(v.wanted))
			}
		})
		for v, ids := range round {
			for batch := range slices.Chunk(ids, v.batchSize) {
				_ = g.account.inTurn(context.Background(), func() *problem { g.readBatch(v, batch); return nil })
			}
		}
		g.locked(func() {
			more = slices.ContainsFunc(slices.Collect(maps.Values(g.vaults)), func(v *vault) bool { return len(v.wanted) > 0 })
			g.running, g.endedAt = more, time.Now()
			g.announce()
		})
	}
}

// gap returns how long the next round must wait. That doubles for as long as items keep being asked for, since each
// round costs a call for each vault however few items it has.
func (g *Gateway) gap() time.Duration {
	longest := g.account.budget().Interval
	g.mu.Lock()
	defer g.mu.Unlock()
	gap := func() time.Duration { return min(time.Second<<min(g.streak, 16), longest) }
	g.streak++
	if time.Since(g.endedAt) > max(min(gap(), longest/2), longestWait) {
		g.streak = 0
	}
	return time.Until(g.endedAt.Add(gap()))
}

func (g *Gateway) announce() {
	close(g.stored)
	g.stored = make(chan struct{})
}

// readBatch needs the turn.
func (g *Gateway) readBatch(v *vault, ids []string) {
	var vaultID string
	var settled time.Time
	g.locked(func() {
		vaultID, settled = v.overview.ID, v.listedAt.Add(settle)
		if !slices.ContainsFunc(ids, func(id string) bool { return !v.wanted[id] }) {
			g.refreshes.Reserve()
		}
	})
	time.Sleep(time.Until(settled))

	var read sdk.ItemsGetAllResponse
	began, paused := time.Now(), g.account.failure().holds()
	failed := g.account.call("get items", func(ctx context.Context, client *sdk.Client) (err error) {
		if vaultID == onepassword.Environments {
			read, err = readEnvironment(ctx, client, ids[0])
		} else {
			read, err = client.Items().GetAll(ctx, vaultID, ids)
		}
		return err
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.announce()
	for i, id := range ids {
		delete(v.wanted, id)
		e, last := &entry{readAt: began, usedAt: began, failure: failed}, v.entries[id]
		if failed == nil {
			e.item, e.failure = resultFor(read, i, id)
		}
		if e.failure != nil {
			e.failure = remembered(last.lastFailure(), e.failure)
			if e.failure == nil || paused {
				continue
			}
		}
		g.store(v, id, e)
	}
}

// store keeps an item. Its files stay for as long as its version does.
func (g *Gateway) store(v *vault, id string, e *entry) {
	switch last := v.entries[id]; {
	case last == nil || last.item == nil || e.item == nil:
	case last.item.Version != e.item.Version, e.item.Version == 0:
		// An Environment has no version, so other clients must read it again.
		g.changed(v)
	default:
		e.files = last.files
		maps.DeleteFunc(e.files, func(_ string, f *file) bool { return f.failure != nil })
	}
	v.entries[id] = e
}

func (e *entry) lastFailure() *problem {
	if e == nil {
		return nil
	}
	return e.failure
}

// resultFor finds an item by its ID. Only an error, which has no ID, is taken by its position.
func resultFor(read sdk.ItemsGetAllResponse, position int, id string) (*sdk.Item, *problem) {
	all := read.IndividualResponses
	for _, response := range all {
		if response.Content != nil && response.Content.ID == id {
			return response.Content, nil
		}
	}
	if position < len(all) && all[position].Error != nil && all[position].Error.Type == sdk.ItemsGetAllErrorTypeVariantItemNotFound {
		return nil, &problem{Kind: wire.NotFound}
	}
	return nil, &problem{Kind: wire.Failed}
}
