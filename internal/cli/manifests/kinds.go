package manifests

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// mayBeOurs reports whether an object is of the operator's API, or looks like a misspelling of it, which must not pass for
// someone else's.
func (o Object) mayBeOurs() bool {
	group, _, _ := strings.Cut(strings.ToLower(o.APIVersion), "/")
	near := func(kind string) bool {
		return levenshtein.ComputeDistance(strings.ToLower(o.Kind), strings.ToLower(kind)) <= 2
	}
	return levenshtein.ComputeDistance(group, opv1.GroupVersion.Group) <= 3 ||
		slices.ContainsFunc([]string{opv1.KindOnePasswordItem, opv1.KindOnePasswordPush, opv1.KindSecretsCluster}, near)
}
