package onepassword

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// AllowList holds the names and IDs of the vaults that may be read. An empty one allows all.
type AllowList []string

// Vaults finds the vaults of a vault list by name or ID.
type Vaults struct {
	all []Vault
	// byKey holds the vaults under the looseKey of their name, and of their ID.
	byKey   map[string][]Vault
	allowed sets.Set[string]
}

// NewVaults indexes a vault list. An entry of the allow-list allows only the vaults that match it best, so that
// "Prod" does not also allow "Prod " where both exist.
func NewVaults(list []Vault, allow AllowList) *Vaults {
	x := &Vaults{all: list, byKey: make(map[string][]Vault, 2*len(list)), allowed: sets.New[string]()}
	for _, v := range list {
		for _, key := range slices.Compact([]string{looseKey(v.Name), looseKey(v.ID)}) {
			x.byKey[key] = append(x.byKey[key], v)
		}
		if len(allow) == 0 {
			x.allowed.Insert(v.ID)
		}
	}
	for _, name := range allow {
		for _, v := range slices.Concat(x.matches(name)) {
			x.allowed.Insert(v.ID)
		}
	}
	return x
}

// matches returns the vaults with this name, in any case, and those with this ID. Only if there are neither
// does it ignore what Normalize removes.
func (x *Vaults) matches(name string) (byName, byID []Vault) {
	candidates := x.byKey[looseKey(name)]
	for _, normalized := range []bool{false, true} {
		byName = bestMatches(candidates, func(v Vault) string { return v.Name }, name, []Precision{{normalized: normalized, anyCase: true}})
		byID = bestMatches(candidates, func(v Vault) string { return v.ID }, name, []Precision{{normalized: normalized}})
		if len(byName)+len(byID) > 0 {
			break
		}
	}
	return byName, byID
}

// All returns the whole list.
func (x *Vaults) All() []Vault {
	if x == nil {
		return nil
	}
	return x.all
}

// Lists reports whether a list of names and IDs has a vault, by the rules of an allow-list. An empty one has none.
func (x *Vaults) Lists(list []string, id string) bool {
	return slices.ContainsFunc(list, func(name string) bool {
		return slices.ContainsFunc(slices.Concat(x.matches(name)), func(v Vault) bool { return v.ID == id })
	})
}

// Allowed counts the vaults that may be read.
func (x *Vaults) Allowed() int { return x.allowed.Len() }

// Find tries the name and then the ID. The oldest allowed match wins, with a warning if there were several.
func (x *Vaults) Find(name string) (vault Vault, warning string, err *failure.Error) {
	if only := x.byKey[looseKey(name)]; len(only) == 1 && name != "" && (only[0].ID == name || strings.EqualFold(only[0].Name, name)) && x.allowed.Has(only[0].ID) {
		return only[0], "", nil
	}
	byName, byID := x.matches(name)
	exists := len(byName)+len(byID) > 0
	forbidden := func(v Vault) bool { return !x.allowed.Has(v.ID) }
	switch byName, byID = slices.DeleteFunc(byName, forbidden), slices.DeleteFunc(byID, forbidden); {
	case len(byName) > 0:
		vault = slices.MinFunc(byName, func(a, b Vault) int {
			return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
		})
		if len(byName) > 1 {
			warning = fmt.Sprintf("%d vaults are named %q, so the oldest (%s) is used; name one by its ID", len(byName), name, vault.ID)
		}
		return vault, warning, nil
	case len(byID) > 0:
		return byID[0], "", nil
	case exists:
		return Vault{}, "", failure.New(opv1.ReasonVaultNotAllowed,
			"vault %q is not among the SecretsCluster's spec.vaults; add it there, or use another vault", name)
	}
	return Vault{}, "", failure.New(opv1.ReasonVaultNotFound,
		"the token sees no vault %q%s; check the name, and give the Connect server and the token access to it", name, suggestion(name, x.allowedNames))
}

func (x *Vaults) allowedNames(yield func(key, name string) bool) {
	for _, v := range x.all {
		if x.allowed.Has(v.ID) && !yield(looseKey(v.Name), v.Name) {
			return
		}
	}
}

// SameNames reports whether every name finds the same vault in both lists.
func (v *Vaults) SameNames(other *Vaults) bool {
	return slices.EqualFunc(v.All(), other.All(), func(a, b Vault) bool { return a.ID == b.ID && a.Name == b.Name })
}
