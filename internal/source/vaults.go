package source

import (
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

// DefaultVault returns that of an object in a namespace. own is the object's, and the SecretsCluster may be nil.
func DefaultVault(own string, cluster *opv1.SecretsCluster, namespace string) onepassword.DefaultVault {
	if own == "" && cluster != nil {
		own = cluster.Spec.DefaultVault
	}
	return onepassword.DefaultVault(strings.ReplaceAll(own, opv1.NamespaceVariable, namespace))
}

// Vaults returns a SecretsCluster's spec.vaults, with its default vault filled in.
func Vaults(cluster *opv1.SecretsCluster) []string {
	return ownDefault(cluster).InAll(cluster.Spec.Vaults)
}

// WritableVaults does so for spec.writableVaults.
func WritableVaults(cluster *opv1.SecretsCluster) []string {
	return ownDefault(cluster).InAll(cluster.Spec.WritableVaults)
}

// ownDefault has the SecretsCluster's own namespace. A glob in its place would open each namespace's vault to all others.
func ownDefault(cluster *opv1.SecretsCluster) onepassword.DefaultVault {
	return DefaultVault("", cluster, cluster.Namespace)
}

// withVault takes only the SecretsCluster's own default, since a tenant's must not change what is allowed.
func withVault(cluster *opv1.SecretsCluster, entries []string) []string {
	return onepassword.DefaultVault(cluster.Spec.DefaultVault).InAll(entries)
}

// rulesOf returns a shared SecretsCluster's rules, with its default vault filled in.
func rulesOf(cluster *opv1.SecretsCluster) []opv1.AccessRule {
	if cluster.Spec.DefaultVault == "" {
		return cluster.Spec.ShareWith.Rules
	}
	var rules []opv1.AccessRule
	for _, rule := range cluster.Spec.ShareWith.Rules {
		rule.Vaults, rule.WritableVaults = withVault(cluster, rule.Vaults), withVault(cluster, rule.WritableVaults)
		rules = append(rules, rule)
	}
	return rules
}
