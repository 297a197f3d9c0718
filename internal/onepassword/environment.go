package onepassword

import (
	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// Environments is the ID and the name of the vault as whose items a gateway serves 1Password Environments. Each has its ID for
// a title, its variables for fields, and no version. No list of vaults covers it: only a rule's environments do.
const Environments = "environments00000000000000"

// Environment returns the path of the Environment with an ID.
func Environment(id string) ItemRef { return ItemRef{Vault: Environments, Item: id} }

// IsEnvironment reports whether the path is that of an Environment.
func (i ItemRef) IsEnvironment() bool { return i.Vault == Environments }

// Reference returns the path as users write it.
func (i ItemRef) Reference() string {
	if i.IsEnvironment() {
		return "Environment " + i.Item
	}
	return Scheme + i.Vault + "/" + i.Item
}

// Explain rewords a failure to find the path, where that is an Environment's.
func (i ItemRef) Explain(err error) error {
	f := failure.From(err)
	if f == nil || !i.IsEnvironment() {
		return err
	}
	var reworded *failure.Error
	switch f.Reason {
	case opv1.ReasonVaultNotFound, opv1.ReasonItemNotFound:
		reworded = failure.New(opv1.ReasonItemNotFound, "Environment %q is not among the SecretsCluster's serviceAccount.environments, or 1Password "+
			"does not show it to the service account; list it there, and check the ID and the service account's access", i.Item)
	case opv1.ReasonVaultNotAllowed:
		reworded = RefuseEnvironment(i.Item)
	default:
		return err
	}
	reworded.Tentative = f.Tentative
	return reworded
}

// RefuseEnvironment is the failure for an Environment that no rule gives a namespace.
func RefuseEnvironment(id string) *failure.Error {
	return failure.New(opv1.ReasonVaultNotAllowed, "the namespace may not read Environment %q; check the ID, "+
		"or ask the operator's administrator for a rule with environments", id)
}
