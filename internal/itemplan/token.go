package itemplan

import (
	"bytes"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/onepassword"
)

// changedToken reports whether a write changes the token of a SecretsCluster, which may be nil, and under which key.
func changedToken(cluster *opv1.SecretsCluster, current, next *corev1.Secret) (key string, changed bool) {
	if cluster == nil || cluster.Namespace != next.Namespace {
		return "", false
	}
	input := infra.TokenInput(cluster)
	key = input.Keys[0]
	return key, input.Secret == next.Name && (current == nil || !bytes.Equal(current.Data[key], next.Data[key]))
}

// checkToken keeps an item from locking the operator out. If it writes the token of the SecretsCluster that it reads
// through, a wrong one could not be corrected from 1Password, so the new token must first see the item's vaults.
func (p *planner) checkToken(o *offer, current, next *corev1.Secret) error {
	key, changed := changedToken(o.cluster, current, next)
	if !changed {
		return nil
	}
	refuse := func(cause string) *failure.Error {
		return failure.New(opv1.ReasonInvalidSecret, "the Secret holds the token of SecretsCluster %q, through which this "+
			"item reads, and is left as it is, because the new value of its key %q %s; store a working token in 1Password",
			o.cluster.Name, key, cause)
	}
	parse := credentials.ParseToken
	if o.cluster.Spec.ServiceAccount != nil {
		parse = credentials.ParseServiceAccount
	}
	token, err := parse(next.Data[key])
	switch {
	case err != nil:
		return refuse(err.Error())
	case p.Trial == nil:
		return p.ask(Need{Token: &token, Source: o.Choice.Source})
	case errors.Is(p.Trial.Err, failure.ErrPending):
		return failure.ErrPending
	case p.Trial.Err != nil:
		// Connect may only have to learn of a token that is new.
		return refuse("does not work (" + p.Trial.Err.Error() + ")").WithRetry()
	}
	for _, item := range o.Inputs.Items {
		holdsItem := func(v onepassword.Vault) bool { return v.ID == item.VaultID || v.ID == item.ID }
		if !slices.ContainsFunc(p.Trial.Vaults, holdsItem) {
			return refuse("does not see the vault or Environment that it comes from").WithRetry()
		}
	}
	return nil
}
