package kube

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

// CheckClaim checks a claim against the other items of its namespace. One that cannot be read fails the check, and does
// not count as absent.
func CheckClaim(ctx context.Context, from client.Reader, claim secretplan.Claim) error {
	var findErr error
	claim.Find = func(name string) *opv1.OnePasswordItem {
		other := &opv1.OnePasswordItem{}
		err := from.Get(ctx, client.ObjectKey{Namespace: claim.Item.Namespace, Name: name}, other)
		if findErr = cmp.Or(findErr, client.IgnoreNotFound(err)); err != nil {
			return nil
		}
		return other
	}
	conflict := claim.Check()
	return cmp.Or(findErr, conflict)
}
