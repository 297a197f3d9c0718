package onepassword

import (
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/glob"
)

// Access is what one namespace may use of a shared SecretsCluster. nil allows all that the SecretsCluster does.
type Access struct {
	Namespace string
	// Grants are the rules that match the namespace.
	Grants []Grant
}

// Grant is one rule. Its entries are as they were written.
type Grant struct {
	// Rule is where in the SecretsCluster it comes from.
	Rule string
	// Items holds globs of titles. Without any, all items are granted.
	Vaults, WritableVaults, Items []string
	// Environments holds IDs, or *.
	Environments []string
}

// Right is what is done with an item.
type Right int

// The rights.
const (
	Read Right = iota
	Write
)

// Entries returns the vaults for which the grant gives a right.
func (g Grant) Entries(right Right) []string {
	if right == Write {
		return g.WritableVaults
	}
	return g.Vaults
}

// Expand returns an entry with the namespace's name in it.
func (a *Access) Expand(entry string) string {
	return strings.ReplaceAll(entry, opv1.NamespaceVariable, a.Namespace)
}

// Titles is the items of one vault that a namespace may use. The zero value has none.
type Titles struct {
	all   bool
	globs glob.List
}

// Any reports whether the vault may be used at all.
func (t Titles) Any() bool { return t.all || len(t.globs) > 0 }

// All reports whether no item is left out.
func (t Titles) All() bool { return t.all }

// Has reports whether an item with this title is among them. Titles are compared as loosely as in a lookup.
func (t Titles) Has(title string) bool { return t.all || t.globs.Match(looseKey(title)) }

// String lists the patterns, for a message.
func (t Titles) String() string { return failure.Names(t.globs) }

// Allowed is the one decision on access: it returns the items of a vault that the namespace has a right to. Every lookup, list,
// suggestion and write goes through it. A write also needs the SecretsCluster's writableVaults.
func (a *Access) Allowed(right Right, vaults *Vaults, vault Vault) Titles {
	if vault.ID == Environments {
		return a.environments(right)
	} else if !vaults.allowed.Has(vault.ID) {
		return Titles{}
	}
	return a.granted(right, func(entry string) bool {
		// A tenant may be free to name a namespace like the ID of another's vault.
		return vaults.covers(a.Expand(entry), vault, !strings.Contains(entry, opv1.NamespaceVariable))
	})
}

// ByName is Allowed for a vault of which only the name is known. It leaves out the SecretsCluster's own lists.
func (a *Access) ByName(right Right, vault string) Titles {
	if vault == Environments {
		return a.environments(right)
	}
	return a.granted(right, func(entry string) bool { return AllowList{a.Expand(entry)}.Mentions(vault) })
}

func (a *Access) environments(right Right) (t Titles) {
	if right == Write || a == nil {
		return Titles{all: right == Read}
	}
	for _, grant := range a.Grants {
		t.globs = append(t.globs, grant.Environments...)
	}
	return t
}

func (a *Access) granted(right Right, covers func(entry string) bool) Titles {
	t := Titles{all: a == nil}
	for i := 0; !t.all && i < len(a.Grants); i++ {
		if grant := a.Grants[i]; slices.ContainsFunc(grant.Entries(right), covers) {
			t.all = len(grant.Items) == 0 || slices.Contains(grant.Items, "*")
			for _, title := range grant.Items {
				t.globs = append(t.globs, looseKey(a.Expand(title)))
			}
		}
	}
	return t
}

// Refusal is the failure for an item that is not among the titles which the namespace may read. It depends on nothing
// but the path and the rules, so that it does not tell what exists.
func (a *Access) Refusal(path ItemRef, titles Titles) *failure.Error {
	return failure.New(opv1.ReasonVaultNotAllowed, "namespace %q may read only the items %s of vault %q, and %q is none "+
		"of them; check the title, or ask the operator's administrator for a rule", a.Namespace, titles, path.Vault, path.Item)
}

// refuseVault names the vaults that may be read, since a team cannot read the rules.
func (a *Access) refuseVault(name, suggestion, readable string) *failure.Error {
	return failure.New(opv1.ReasonVaultNotAllowed, "namespace %q may read no vault %q%s; check the name, or ask the "+
		"operator's administrator for a rule. The vaults that it may read: %s", a.Namespace, name, suggestion, readable)
}
