package onepassword

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/secretscluster/operator/internal/glob"

	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// AllowList holds the names, IDs and glob patterns of the vaults that may be read. An empty one allows all.
type AllowList []string

// Mentions reports whether an entry matches a name, whether or not such a vault exists.
func (l AllowList) Mentions(name string) bool {
	return slices.ContainsFunc(l, func(entry string) bool { return glob.List{looseKey(entry)}.Match(looseKey(name)) })
}

// Vaults finds the vaults of a vault list by name or ID.
type Vaults struct {
	all []Vault
	// byKey holds the vaults under the looseKey of their name, and of their ID.
	byKey   map[string][]Vault
	allow   AllowList
	allowed sets.Set[string]
}

// NewVaults indexes a vault list. An entry of the allow-list allows only the vaults that match it best, so that
// "Prod" does not also allow "Prod " where both exist.
func NewVaults(list []Vault, allow AllowList) *Vaults {
	x := &Vaults{all: list, byKey: make(map[string][]Vault, 2*len(list)), allow: allow, allowed: sets.New[string]()}
	for _, v := range list {
		for _, key := range slices.Compact([]string{looseKey(v.Name), looseKey(v.ID)}) {
			x.byKey[key] = append(x.byKey[key], v)
		}
	}
	for _, v := range list {
		if v.ID != Environments && (len(allow) == 0 || x.lists(allow, v)) {
			x.allowed.Insert(v.ID)
		}
	}
	return x
}

// covers reports whether an entry of a list stands for a vault. A glob matches only names, and is none if a vault has that
// very name.
func (x *Vaults) covers(entry string, vault Vault, alsoByID bool) bool {
	// Each poll asks this of every entry and vault.
	if !strings.ContainsAny(entry, "*?") && !slices.Contains(x.byKey[looseKey(entry)], vault) {
		return false
	}
	byName, byID := x.matches(entry)
	if len(byName)+len(byID) == 0 {
		return AllowList{entry}.Mentions(vault.Name)
	}
	isIt := func(v Vault) bool { return v.ID == vault.ID }
	return slices.ContainsFunc(byName, isIt) || (alsoByID && slices.ContainsFunc(byID, isIt))
}

func (x *Vaults) lists(list []string, vault Vault) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return x.covers(entry, vault, true) })
}

// matches returns the vaults with this name, in any case, and those with this ID. Only if there are neither
// does it ignore what Normalize removes.
func (x *Vaults) matches(name string) (byName, byID []Vault) {
	return matchesAmong(x.byKey[looseKey(name)], name)
}

func matchesAmong(candidates []Vault, name string) (byName, byID []Vault) {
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
	return slices.ContainsFunc(x.byKey[looseKey(id)], func(v Vault) bool { return v.ID == id && x.lists(list, v) })
}

// Names lists the names of some of the vaults, for a message.
func (x *Vaults) Names(wanted func(Vault) bool) string {
	var names []string
	for _, vault := range x.all {
		if vault.ID != Environments && wanted(vault) {
			names = append(names, vault.Name)
		}
	}
	slices.Sort(names)
	return failure.Names(slices.Compact(names))
}

// Allowed counts the vaults that may be read.
func (x *Vaults) Allowed() int { return x.allowed.Len() }

// Find tries the name and then the ID. The oldest match that may be read wins, with a warning if there were several.
func (x *Vaults) Find(name string, access *Access) (vault Vault, warning string, err *failure.Error) {
	forbidden := func(v Vault) bool { return !access.Allowed(Read, x, v).Any() }
	candidates := x.byKey[looseKey(name)]
	if len(candidates) == 1 && name != "" && (candidates[0].ID == name || strings.EqualFold(candidates[0].Name, name)) && !forbidden(candidates[0]) {
		return candidates[0], "", nil
	}
	if access != nil {
		// Another's vault must not even keep a name from matching.
		candidates = slices.DeleteFunc(slices.Clone(candidates), forbidden)
	}
	byName, byID := matchesAmong(candidates, name)
	exists := len(byName)+len(byID) > 0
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
	nearest := suggestion(name, func(yield func(key, name string) bool) {
		for _, v := range x.all {
			if !forbidden(v) && !yield(looseKey(v.Name), v.Name) {
				return
			}
		}
	})
	if access != nil && (!access.ByName(Read, name).Any() || (len(x.allow) > 0 && !x.allow.Mentions(name))) {
		return Vault{}, "", access.refuseVault(name, nearest, x.Names(func(v Vault) bool { return !forbidden(v) }))
	}
	return Vault{}, "", failure.New(opv1.ReasonVaultNotFound,
		"the token sees no vault %q%s; check the name, and give the Connect server and the token access to it", name, nearest)
}

// SameNames reports whether every name finds the same vault in both lists.
func (v *Vaults) SameNames(other *Vaults) bool {
	return slices.EqualFunc(v.All(), other.All(), func(a, b Vault) bool { return a.ID == b.ID && a.Name == b.Name })
}
