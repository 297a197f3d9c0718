package push

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/secretscluster/operator/internal/fair"
)

// This file sends the writes to 1Password in the background, so that no reconciler waits for them.
//
// It keeps two kinds of order. The writes to one vault go one at a time, since 1Password refuses parallel ones. And
// an item has one writer from before a write until that shows in reads, since a second writer would otherwise
// create the item again, or put back the copy from before the write.

// Writer orders the writes of all connections.
type Writer struct {
	// Wait is how long a write may take to show in reads, and Pause the time between two tries.
	Wait, Pause time.Duration
	// Leads reports whether this process may still write.
	Leads func() bool

	vaults fair.Turns

	mu     sync.Mutex
	claims map[writeTarget]*claim
}

// writeTarget is an item: by its ID, or by the onepassword.ItemRef.Key of its title while it does not exist.
type writeTarget struct{ VaultID, Item string }

// claim is the last use of a Target.
type claim struct {
	// holder is empty once its write has shown, in this version.
	holder  types.UID
	version int64
	// until is when the claim ends. It is zero while a job has it.
	until time.Time
}

// Reserve returns a job for an item that was read in some version, or nil if someone else's write to it may be
// missing from that version. The job must be started, or its claim ended.
func (w *Writer) Reserve(target writeTarget, holder types.UID, version int64) *writeJob {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.claims, func(_ writeTarget, c *claim) bool { return !c.until.IsZero() && time.Now().After(c.until) })
	before := w.claims[target]
	if before != nil && (before.until.IsZero() || version < before.version || (before.holder != "" && before.holder != holder)) {
		return nil
	}
	if w.claims == nil {
		w.claims = map[writeTarget]*claim{}
	}
	w.claims[target] = &claim{holder: holder}
	return &writeJob{writer: w, target: target, before: before}
}

// Shown notes that a holder's write is part of this version of the item, which others may now build on.
func (w *Writer) Shown(target writeTarget, holder types.UID, version int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c := w.claims[target]; c != nil && c.holder == holder && !c.until.IsZero() {
		c.holder, c.version = "", version
	}
}

// endClaim keeps a job's claim while its write may still show, and otherwise goes back to the one before.
func (w *Writer) endClaim(job *writeJob, mayShow bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case mayShow:
		w.claims[job.target].until = time.Now().Add(w.Wait)
	case job.before != nil:
		w.claims[job.target] = job.before
	default:
		delete(w.claims, job.target)
	}
}

// inTurn runs a function when no other runs for the vault, in the order of arrival.
func (w *Writer) inTurn(ctx context.Context, vaultID string, run func() error) error {
	end, err := w.vaults.Await(ctx, vaultID)
	if err != nil {
		return err
	}
	defer end()
	return run()
}
