package watcher

import (
	"context"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// The functions in this file are what a writer needs of a connection.

// Location is where a path leads.
type Location struct {
	Vault onepassword.Vault
	// Vaults is the list that Vault is from.
	Vaults *onepassword.Vaults
	// Index is the vault's item list. Of a large vault, it has only the items that are looked up.
	Index *onepassword.Index
}

// Locate returns the vault of a path, whether or not its item exists. Unlike Item, it never answers from memory in an
// outage.
func (s *Session) Locate(ref onepassword.ItemRef) (Location, error) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	sub := s.subscribe(target{ref: ref}, nil)
	switch r := sub.result; {
	case r.pending():
		return Location{}, failure.ErrPending
	case r.failure.Reason != "" && r.failure.Reason != opv1.ReasonItemNotFound:
		return Location{}, &r.failure
	}
	return Location{Vault: sub.vault.Vault, Vaults: s.w.vaultList, Index: sub.vault.index}, nil
}

// Go runs a function with the connection's client, in the background. Its context ends when the Watcher stops,
// and has ended already if that is past.
func (w *Watcher) Go(use func(context.Context, *connect.Client)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		go use(w.ctx, w.client)
		return
	}
	w.running.Go(func() { use(w.ctx, w.client) })
}
