package source

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/glob"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Selects reports whether a selection has a namespace.
func Selects(s opv1.NamespaceSelection, namespace string) bool {
	return glob.List(s.Namespaces).Match(namespace) && !glob.List(s.Except).Match(namespace)
}

// Serves reports whether a SecretsCluster in the operator's namespace is shared with another namespace.
func Serves(cluster *opv1.SecretsCluster, operatorNamespace, namespace string) bool {
	share := cluster.Spec.ShareWith
	if cluster.Namespace != operatorNamespace || namespace == operatorNamespace || share == nil {
		return false
	}
	selects := func(rule opv1.AccessRule) bool { return Selects(rule.NamespaceSelection, namespace) }
	return getsEverything(cluster, namespace) || slices.ContainsFunc(share.Rules, selects)
}

func getsEverything(cluster *opv1.SecretsCluster, namespace string) bool {
	granted, _ := splitNamespaces(cluster)
	return glob.List(granted).Match(namespace)
}

var everything = []string{"*"}

// RuleForEverything returns the rule that gives namespaces all that a SecretsCluster allows.
func RuleForEverything(namespaces []string) opv1.AccessRule {
	return opv1.AccessRule{
		NamespaceSelection: opv1.NamespaceSelection{Namespaces: namespaces},
		Vaults:             everything, WritableVaults: everything, Environments: everything,
	}
}

// GrantOf returns what a rule grants. place is where the SecretsCluster has it.
func GrantOf(rule opv1.AccessRule, place string) onepassword.Grant {
	return onepassword.Grant{
		Rule: place, Vaults: rule.Vaults, WritableVaults: rule.WritableVaults, Items: rule.Items,
		Environments: rule.Environments,
	}
}

// AccessOf returns what a namespace may use of a SecretsCluster, which is nil for the shared Connect.
func AccessOf(cluster *opv1.SecretsCluster, namespace string) *onepassword.Access {
	if cluster == nil {
		return nil
	}
	access := &onepassword.Access{Namespace: namespace}
	slips := emptiedIn(cluster)
	switch {
	case slips.vaults:
	case cluster.Namespace == namespace:
		return nil
	case cluster.Spec.ShareWith == nil:
	case !getsEverything(cluster, namespace):
		for i, rule := range rulesOf(cluster) {
			if Selects(rule.NamespaceSelection, namespace) && slips.inRules[i] == "" {
				access.Grants = append(access.Grants, GrantOf(rule, ruleName(i)))
			}
		}
	case len(cluster.Spec.Vaults) == 0:
		return nil
	default:
		// Unlike the SecretsCluster's own namespace, this one is not told which other vaults exist.
		access.Grants = []onepassword.Grant{GrantOf(RuleForEverything(nil), "shareWith.namespaces")}
	}
	return access
}

// WhoGetsEverything describes the namespaces that may read all that a shared SecretsCluster allows.
func WhoGetsEverything(cluster *opv1.SecretsCluster) (who []string) {
	slips := emptiedIn(cluster)
	if slips.vaults {
		return nil
	}
	if granted, _ := splitNamespaces(cluster); len(granted) > 0 {
		who = append(who, failure.Names(granted)+" by shareWith.namespaces")
	}
	for i, rule := range rulesOf(cluster) {
		if !readsEverything(rule, Vaults(cluster)) || slips.inRules[i] != "" {
			continue
		}
		namespaces := failure.Names(rule.Namespaces)
		if len(rule.Except) > 0 {
			namespaces += " except " + failure.Names(rule.Except)
		}
		who = append(who, namespaces+" by "+ruleName(i))
	}
	return who
}

// readsEverything reports whether a rule has all items of all the vaults within a limit, which may be empty.
func readsEverything(rule opv1.AccessRule, limit []string) bool {
	if len(limit) == 0 {
		limit = everything
	}
	leftOut := func(vault string) bool { return !onepassword.AllowList(rule.Vaults).Mentions(vault) }
	allItems := len(rule.Items) == 0 || slices.Contains(rule.Items, "*")
	return allItems && len(rule.Namespaces) > 0 && !slices.ContainsFunc(limit, leftOut)
}

func ruleName(i int) string { return fmt.Sprintf("shareWith.rules[%d]", i) }

// CheckWrite fails unless a namespace may write to the item with a title.
func CheckWrite(
	cluster *opv1.SecretsCluster, namespace string, vaults *onepassword.Vaults, vault onepassword.Vault, title string,
) error {
	access := AccessOf(cluster, namespace)
	writable := func(v onepassword.Vault) bool { return vaults.Lists(WritableVaults(cluster), v.ID) }
	titles := access.Allowed(onepassword.Write, vaults, vault)
	if titles.Has(title) && writable(vault) {
		return nil
	}
	if titles.Any() && writable(vault) {
		return failure.New(opv1.ReasonVaultNotAllowed, "namespace %q may not write to item %q of vault %q, only to %s; "+
			"use such a title, or ask the operator's administrator for a rule", namespace, title, vault.Name, titles)
	}
	usable := vaults.Names(func(v onepassword.Vault) bool {
		mayRead := access.Allowed(onepassword.Read, vaults, v).Any()
		return mayRead && writable(v) && access.Allowed(onepassword.Write, vaults, v).Any()
	})
	if !titles.Any() {
		return failure.New(opv1.ReasonVaultNotAllowed, "namespace %q may not write to vault %q; use another, or ask the "+
			"operator's administrator for a rule with writableVaults. The vaults that it may write to: %s",
			namespace, vault.Name, usable)
	}
	through := Source{Cluster: cluster.Name, Shared: cluster.Namespace != namespace}
	return failure.New(opv1.ReasonVaultNotAllowed, "vault %q is not among the writableVaults of %s; add it there, or "+
		"use another. The vaults that this namespace may write to: %s", vault.Name, through.Title(), usable)
}

// IdleEntries describes each entry of a SecretsCluster's rules that gives no namespace a vault.
func IdleEntries(cluster *opv1.SecretsCluster, vaults *onepassword.Vaults) (idle []string) {
	if cluster.Spec.ShareWith == nil {
		return nil
	}
	for i, rule := range rulesOf(cluster) {
		names := func(entry string, limit []string) bool {
			return slices.ContainsFunc(vaults.All(), func(vault onepassword.Vault) bool {
				// A glob of namespaces stands for all that it matches.
				return slices.ContainsFunc(rule.Namespaces, func(namespace string) bool {
					access := onepassword.Access{Namespace: namespace, Grants: []onepassword.Grant{{Vaults: []string{entry}}}}
					return access.Allowed(onepassword.Read, vaults, vault).Any() && vaults.Lists(limit, vault.ID)
				})
			})
		}
		if entries := idleAmong(rule.Vaults, func(entry string) bool { return names(entry, everything) }); len(entries) > 0 {
			idle = append(idle, fmt.Sprintf("%s.vaults has %s, which is no vault that the token sees and spec.vaults allows", ruleName(i), failure.Names(entries)))
		}
		isWritable := func(entry string) bool { return names(entry, WritableVaults(cluster)) }
		if entries := idleAmong(rule.WritableVaults, isWritable); len(entries) > 0 {
			idle = append(idle, fmt.Sprintf("%s.writableVaults has %s, which is no vault that the token sees and spec.writableVaults allows", ruleName(i), failure.Names(entries)))
		}
		if entries := idleAmong(rule.Environments, func(entry string) bool {
			return slices.ContainsFunc(Environments(cluster), glob.List{entry}.Match)
		}); len(entries) > 0 {
			idle = append(idle, fmt.Sprintf("%s.environments has %s, which is not among serviceAccount.environments", ruleName(i), failure.Names(entries)))
		}
	}
	return idle
}

// idleAmong returns the entries that match nothing. "*" cannot be mistyped, and stands for whatever there is.
func idleAmong(entries []string, matches func(entry string) bool) []string {
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return entry == "*" || matches(entry) })
}

// Environments returns the IDs of the Environments that a SecretsCluster serves.
func Environments(cluster *opv1.SecretsCluster) (ids []string) {
	for _, id := range ptr.Deref(cluster.Spec.ServiceAccount, opv1.ServiceAccountSpec{}).Environments {
		ids = append(ids, string(id))
	}
	return ids
}

func checkEnvironment(cluster *opv1.SecretsCluster, namespace, id string) error {
	if !slices.Contains(Environments(cluster), id) {
		return failure.New(opv1.ReasonItemNotFound, "Environment %q is not among the serviceAccount.environments of SecretsCluster %q; add it there", id, cluster.Name)
	} else if !AccessOf(cluster, namespace).ByName(onepassword.Read, onepassword.Environments).Has(id) {
		return onepassword.RefuseEnvironment(id)
	}
	return nil
}

// CheckNames fails where names alone show that a namespace has no right to a path. Its item is empty for a selection. What
// involves an ID passes, since only a connection can tell.
func CheckNames(cluster *opv1.SecretsCluster, namespace string, right onepassword.Right, path onepassword.ItemRef) error {
	if path.IsEnvironment() && right == onepassword.Read {
		return checkEnvironment(cluster, namespace, path.Item)
	}
	access, limit, field := AccessOf(cluster, namespace), Vaults(cluster), "vaults"
	if right == onepassword.Write {
		limit, field = WritableVaults(cluster), "writableVaults"
	}
	byID := func(entries []string) bool {
		return (len(entries) > 0 && onepassword.IsID(path.Vault)) || slices.ContainsFunc(entries, onepassword.IsID)
	}
	if (len(limit) > 0 || right == onepassword.Write) && !byID(limit) && !onepassword.AllowList(limit).Mentions(path.Vault) {
		return failure.New(opv1.ReasonVaultNotAllowed, "vault %q is not among the %s of SecretsCluster %q; add it there, or use another vault", path.Vault, field, cluster.Name)
	}
	titles := access.ByName(right, path.Vault)
	if titles.Has(path.Item) || (titles.Any() && (path.Item == "" || onepassword.IsID(path.Item))) ||
		slices.ContainsFunc(access.Grants, func(g onepassword.Grant) bool { return byID(g.Entries(right)) }) {
		return nil
	}
	return failure.New(opv1.ReasonVaultNotAllowed, "no rule of SecretsCluster %q has %s among the %s of namespace %q; add one, or correct the path",
		cluster.Name, strings.TrimSuffix(fmt.Sprintf("%q", onepassword.Scheme+path.Vault+"/"+path.Item), "/"), field, namespace)
}
