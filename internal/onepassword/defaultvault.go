package onepassword

import (
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// DefaultVault is what $(VAULT) stands for. It is empty where nothing sets it.
type DefaultVault string

// ErrNoDefaultVault is the failure of an object that needs one.
var ErrNoDefaultVault = failure.New(opv1.ReasonVaultNotFound, "%s stands for no vault; set spec.defaultVault on the "+
	"SecretsCluster or on this object", opv1.VaultVariable)

// UsesDefaultVault reports whether the name of a vault has the variable.
func UsesDefaultVault(vault string) bool { return strings.Contains(vault, opv1.VaultVariable) }

// In returns the name of a vault with the variable replaced. Without a default, that stays, and so matches no vault.
func (d DefaultVault) In(vault string) string {
	if d == "" {
		return vault
	}
	return strings.ReplaceAll(vault, opv1.VaultVariable, string(d))
}

// InAll does so for a list.
func (d DefaultVault) InAll(vaults []string) []string {
	if d == "" {
		return vaults
	}
	var replaced []string
	for _, vault := range vaults {
		replaced = append(replaced, d.In(vault))
	}
	return replaced
}

// InPath does so for a path, and fails if that has the variable and there is no default.
func (d DefaultVault) InPath(path ItemRef) (ItemRef, error) {
	if d == "" && UsesDefaultVault(path.Vault) {
		return path, ErrNoDefaultVault
	}
	path.Vault = d.In(path.Vault)
	return path, nil
}
