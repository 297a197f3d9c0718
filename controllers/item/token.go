package item

import (
	"context"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/source"
)

// tokenTrial is a read with a token that the item is about to write.
type tokenTrial struct {
	token   credentials.Token
	running atomic.Bool
	result  atomic.Pointer[trialResult]
}

type trialResult struct {
	itemplan.TokenTrial
	at time.Time
}

// try returns the last result for a token, and tries it in the background unless that is recent.
func (r *run) try(through source.Source, token credentials.Token) *itemplan.TokenTrial {
	if r.trial == nil || r.trial.token != token {
		r.trial = &tokenTrial{token: token}
		r.trial.result.Store(&trialResult{TokenTrial: itemplan.TokenTrial{Err: failure.ErrPending}})
	}
	trial, wake, request := r.trial, r.Wake, reconcile.Request{NamespacedName: r.key}
	result := trial.result.Load()
	if time.Since(result.at) >= r.Grace && !trial.running.Swap(true) {
		r.opened[through].Go(func(ctx context.Context, client *connect.Client) {
			if vaults, err := client.TryToken(ctx, token); ctx.Err() == nil {
				trial.result.Store(&trialResult{itemplan.TokenTrial{Vaults: vaults, Err: err}, time.Now()})
			}
			trial.running.Store(false)
			wake(request)
		})
	}
	return &result.TokenTrial
}
