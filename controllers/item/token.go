package item

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/onepassword"
)

// tokenTrial is a read with a token that the item is about to write.
type tokenTrial struct {
	token   credentials.Token
	running atomic.Bool
	result  atomic.Pointer[trialResult]
}

type trialResult struct {
	vaults []onepassword.Vault
	err    error
	at     time.Time
}

// changedToken reports whether a write changes the token of a SecretsCluster, which may be nil, and under which key.
func (j *job) changedToken(cluster *opv1.SecretsCluster, next *corev1.Secret) (key string, changed bool) {
	if cluster == nil || cluster.Namespace != next.Namespace {
		return "", false
	}
	input, current := infra.TokenInput(cluster), j.store.observed
	key = input.Keys[0]
	return key, input.Secret == next.Name && (current == nil || !bytes.Equal(current.Data[key], next.Data[key]))
}

// checkToken keeps an item from locking the operator out. If it writes the token of the SecretsCluster that it reads
// through, a wrong one could not be corrected from 1Password, so the new token must first see the item's vaults.
func (j *job) checkToken(cluster *opv1.SecretsCluster, next *corev1.Secret, reads []*onepassword.Item) error {
	key, changed := j.changedToken(cluster, next)
	if !changed {
		return nil
	}
	refuse := func(cause string) *failure.Error {
		return failure.New(opv1.ReasonInvalidSecret, "the Secret holds the token of SecretsCluster %q, through which this item reads, and is left as it is, "+
			"because the new value of its key %q %s; store a working token in 1Password", cluster.Name, key, cause)
	}
	parse := credentials.ParseToken
	if cluster.Spec.ServiceAccount != nil {
		parse = credentials.ParseServiceAccount
	}
	token, err := parse(next.Data[key])
	if err != nil {
		return refuse(err.Error())
	}
	switch result := j.try(token); {
	case result == nil:
		return failure.ErrPending
	case result.err != nil:
		// Connect may only have to learn of a token that is new.
		return refuse("does not work (" + result.err.Error() + ")").WithRetry()
	case slices.ContainsFunc(reads, func(item *onepassword.Item) bool {
		return !slices.ContainsFunc(result.vaults, func(v onepassword.Vault) bool { return v.ID == item.VaultID || v.ID == item.ID })
	}):
		return refuse("does not see the vault or Environment that it comes from").WithRetry()
	}
	return nil
}

// try returns the last result for a token, if there is one, and tries it in the background unless that is recent.
func (j *job) try(token credentials.Token) *trialResult {
	if j.state.trial == nil || j.state.trial.token != token {
		j.state.trial = &tokenTrial{token: token}
	}
	trial, wake, request := j.state.trial, j.Wake, reconcile.Request{NamespacedName: j.key}
	result := trial.result.Load()
	if (result == nil || time.Since(result.at) >= j.Grace) && !trial.running.Swap(true) {
		j.state.watcher.Go(func(ctx context.Context, client *connect.Client) {
			if vaults, err := client.TryToken(ctx, token); ctx.Err() == nil {
				trial.result.Store(&trialResult{vaults, err, time.Now()})
			}
			trial.running.Store(false)
			wake(request)
		})
	}
	return result
}
