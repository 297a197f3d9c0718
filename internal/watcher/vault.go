package watcher

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// vault is a vault in use. Its task reads the item list.
type vault struct {
	onepassword.Vault
	task
	// index is from the list that began at indexRead. If that is partial, it has only what was needed then.
	index     *onepassword.Index
	indexRead sequence
	partial   bool
	subs      sets.Set[*subscription]
	entries   map[string]*entry

	// archived holds the version of each item that the list shows although reading it said that it is archived.
	archived map[string]int64

	// restless means that a subscription may not be steady, so that each poll must look at them.
	restless bool
	// changedAt is when contentVersion moved, until a list has begun since.
	changedAt sequence
	// listNextTick asks for a list on the next tick, whatever contentVersion says.
	listNextTick bool
	// relistsLeft is how many more lists may be read at once if they do not show the last change.
	relistsLeft        int
	listedAt, nextList time.Time
}

func (w *Watcher) joinVault(s *subscription, listing onepassword.Vault) *vault {
	if s.vault != nil && s.vault.ID == listing.ID {
		return s.vault
	}
	w.leaveVault(s)
	v := w.vaults[listing.ID]
	if v == nil {
		v = &vault{Vault: listing, subs: sets.New[*subscription](), entries: map[string]*entry{}, archived: map[string]int64{}, listNextTick: true}
		w.vaults[v.ID] = v
	}
	v.subs.Insert(s)
	s.vault, s.joined = v, w.nextSequence()
	w.homeless.Delete(s)
	return v
}

func (w *Watcher) leaveVault(s *subscription) {
	if w.homeless.Insert(s); s.vault == nil {
		return
	}
	w.leaveEntry(s)
	if s.vault.subs.Delete(s).Len() == 0 {
		delete(w.vaults, s.vault.ID)
	}
	w.reassign(s.vault)
	s.vault, s.missing = nil, missingItem{}
}

// polled takes in the vault's entry of a new vault list, and asks for the item list if that is due.
func (v *vault) polled(w *Watcher, listing onepassword.Vault, tick bool) {
	changed := listing.ContentVersion != v.ContentVersion
	v.Vault = listing
	switch {
	case changed:
		// The item list may come from a replica that has yet to see the change, so it is read again.
		v.require(w.nextSequence())
		v.changedAt, v.listNextTick, v.relistsLeft = v.required, true, 2
	case tick && (v.listNextTick || listing.ContentVersion == 0 || time.Now().After(v.nextList)):
		v.require(w.nextSequence())
		v.listNextTick = false
	}
}

func (v *vault) subscribers() sets.Set[*subscription] { return v.subs }

func (v *vault) request(w *Watcher) request {
	return request{vault: v.Vault, needs: v.needs(), probes: v.probes(w), size: v.charge.bytes}
}

func (*vault) fetch(ctx context.Context, client *connect.Client, req request) reply {
	if unchanged(ctx, client, req.vault, req.probes) {
		return reply{size: req.size}
	}
	list, err := client.List(ctx, req.vault.ID, req.needs)
	index := onepassword.NewIndex(list.Summaries)
	return reply{index: index, partial: list.Partial, size: index.Size(), err: err}
}

func (v *vault) store(w *Watcher, req request, rep reply) *failure.Error {
	if rep.err != nil {
		return connect.ExplainSummaries(req.vault, rep.err)
	}
	if v.nextList = nextDue(w.timing.Relist, v.nextList.IsZero() || time.Now().Before(v.nextList)); rep.index == nil {
		return nil
	}
	for id, version := range v.archived {
		if summary, listed := rep.index.Get(id); listed && summary.Version == version && (version != 0 || v.changedAt == 0) {
			rep.index = rep.index.Without(id)
		} else {
			delete(v.archived, id)
		}
	}
	if v.changedAt > 0 && req.began > v.changedAt {
		v.changedAt = 0
		v.requireUnversioned(rep.index, req.began)
	}
	// Replicas that take turns could answer every poll from the one and every list from the other.
	// A partial list cannot tell, since the change may have been to an item that it lacks.
	if v.relistsLeft > 0 && !rep.partial && v.index != nil && v.index.Same(rep.index) {
		v.relistsLeft--
		v.require(w.nextSequence())
	} else {
		v.relistsLeft = 0
	}
	v.index, v.indexRead, v.partial, v.listedAt = rep.index, req.began, rep.partial, time.Now()
	return nil
}

// requireUnversioned asks for a read of each item of which the list cannot say whether it changed.
func (v *vault) requireUnversioned(index *onepassword.Index, after sequence) {
	for id, e := range v.entries {
		if summary, listed := index.Get(id); listed && summary.Version == 0 {
			e.require(after)
		}
	}
}

// hide takes an archived item out of the list, for as long as its version stays.
func (v *vault) hide(summary onepassword.Summary) {
	v.archived[summary.ID], v.index = summary.Version, v.index.Without(summary.ID)
}

func (v *vault) notify(w *Watcher) { w.updateEach(v.subs) }
