package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/glob"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/source"
)

// right is one thing that a namespace may do through a source.
type right struct {
	Source string `json:"source"`
	// Access is read or write.
	Access string   `json:"access"`
	Vaults []string `json:"vaults"`
	Items  []string `json:"items"`
	// Environments is set in place of Vaults and Items.
	Environments []string `json:"environments,omitempty"`
	Rule         string   `json:"rule"`
	// Within is the SecretsCluster's own list, which limits Vaults.
	Within []string `json:"within,omitempty"`
}

var anything = []string{"*"}

func (p *plugin) access() *cobra.Command {
	return &cobra.Command{
		Use: "access", Short: "Show which vaults and items a namespace may read and write, and by which rule", Args: cobra.NoArgs,
		Long:    "Show which vaults and items a namespace may read and write, and by which rule. The token's own access limits all of it.",
		Example: "  kubectl onepassword access -n team-a",
		RunE: func(command *cobra.Command, _ []string) error {
			cluster, err := p.cluster()
			if err != nil {
				return err
			}
			namespace := p.namespace()
			available, err := cluster.Sources(command.Context(), namespace)
			if err != nil {
				return err
			}
			var rights []right
			for _, from := range slices.SortedFunc(maps.Keys(available.Objects), func(a, b source.Source) int { return strings.Compare(a.String(), b.String()) }) {
				rights = append(rights, rightsThrough(from, available.Objects[from], namespace)...)
			}
			if available.SharedExists && available.SharedAllowed && len(available.Objects) == 0 {
				rights = append(rights, right{Source: "the operator's token", Access: "read", Vaults: anything, Items: anything, Rule: "--shared-connect-namespaces"})
			}
			err = printRows(p, rights, "SOURCE ACCESS VAULTS ITEMS RULE WITHIN", func(r right) []string {
				if len(r.Environments) > 0 {
					r.Vaults, r.Items = []string{"(Environments)"}, r.Environments
				}
				return []string{r.Source, r.Access, strings.Join(r.Vaults, ", "), strings.Join(r.Items, ", "), r.Rule, strings.Join(r.Within, ", ")}
			})
			if available.SharingOff {
				return cmp.Or(err, fmt.Errorf("shared SecretsClusters are left out, as you may not list those in the operator's namespace %q; "+
					"ask its administrator to run this, or name it with --operator-namespace", cluster.OperatorFor(namespace).Namespace))
			}
			if len(rights) == 0 {
				p.say("Namespace %q may read and write nothing.", namespace)
			}
			return err
		},
	}
}

func rightsThrough(from source.Source, cluster *opv1.SecretsCluster, namespace string) (rights []right) {
	access := source.AccessOf(cluster, namespace)
	if access == nil {
		rule := map[bool]string{false: "its own namespace", true: "shareWith.namespaces"}[from.Shared]
		access = &onepassword.Access{Grants: []onepassword.Grant{{Rule: rule, Vaults: anything, WritableVaults: anything, Environments: anything}}}
	}
	expand := func(entries []string) (expanded []string) {
		for _, entry := range entries {
			expanded = append(expanded, access.Expand(entry))
		}
		return expanded
	}
	for _, grant := range access.Grants {
		r := right{Source: from.String(), Items: anything, Rule: grant.Rule}
		if len(grant.Items) > 0 {
			r.Items = expand(grant.Items)
		}
		if r.Access, r.Vaults, r.Within = "read", expand(grant.Vaults), cluster.Spec.Vaults; len(r.Vaults) > 0 {
			rights = append(rights, r)
		}
		if r.Access, r.Vaults, r.Within = "write", expand(grant.WritableVaults), cluster.Spec.WritableVaults; len(r.Vaults) > 0 && len(r.Within) > 0 {
			rights = append(rights, r)
		}
		if ids := slices.DeleteFunc(source.Environments(cluster), func(id string) bool { return !glob.List(grant.Environments).Match(id) }); len(ids) > 0 {
			rights = append(rights, right{Source: r.Source, Access: "read", Environments: ids, Rule: grant.Rule})
		}
	}
	return rights
}
