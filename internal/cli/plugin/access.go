package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/glob"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/source"
)

// right is one thing that a namespace may do through a source.
type right struct {
	Namespace string `json:"namespace"`
	Source    string `json:"source"`
	// Access is read or write.
	Access string   `json:"access"`
	Vaults []string `json:"vaults"`
	Items  []string `json:"items"`
	// Environments is set in place of Vaults and Items.
	Environments []string `json:"environments,omitempty"`
	Rule         string   `json:"rule"`
	// Within is the SecretsCluster's own list, which limits Vaults.
	Within []string `json:"within,omitempty"`
	// Uncertain means that an ID or the namespace's own token decides whether it covers the path that was asked about.
	Uncertain bool `json:"uncertain,omitempty"`
	ownToken  bool
}

var anything = []string{"*"}

func (p *plugin) access() *cobra.Command {
	command := &cobra.Command{
		Use: "access [op://VAULT[/ITEM]]", Args: cobra.MaximumNArgs(1),
		Short: "Show which vaults and items a namespace may read and write, or who may use one of them",
		Long: "Show which vaults and items a namespace may read and write, and by which rule. With a vault or an item, show who\n" +
			"may use that, in all namespaces unless you pass -n. Each token's own access limits all of it.",
		Example: "  kubectl onepassword access -n team-a\n  kubectl onepassword access -A\n" +
			"  kubectl onepassword access op://Common/registry-pull",
	}
	scope := p.scope(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return p.showAccess(command.Context(), scope(), nil)
		}
		path, err := parseVaultOrItem(args[0])
		if err != nil {
			return err
		}
		if *p.kube.Namespace == "" {
			return p.showAccess(command.Context(), metav1.NamespaceAll, &path)
		}
		return p.showAccess(command.Context(), scope(), &path)
	}
	return command
}

// showAccess prints the rights of a namespace or of all. With a path, it prints only those that cover it.
func (p *plugin) showAccess(ctx context.Context, namespace string, path *onepassword.ItemRef) error {
	cluster, err := p.cluster()
	if err != nil {
		return err
	}
	all, err := cluster.sourcesByNamespace(ctx, namespace)
	if err != nil {
		return err
	}
	var rights []right
	warned := map[string]bool{}
	for _, available := range all {
		rights = append(rights, rightsOf(available)...)
		for _, object := range available.Objects {
			for _, slip := range source.Slips(object) {
				warning := fmt.Sprintf("SecretsCluster %q in %s: %s", object.Name, object.Namespace, slip)
				if !warned[warning] {
					p.say("warning: %s", warning)
				}
				warned[warning] = true
			}
		}
	}
	if path != nil {
		rights = covering(rights, *path)
	}
	err = p.printRights(rights, namespace == metav1.NamespaceAll)
	if namespace != metav1.NamespaceAll && all[0].SharingOff {
		return cmp.Or(err, fmt.Errorf("shared SecretsClusters are left out, as you may not list those in the operator's "+
			"namespace %q; ask its administrator to run this, or name it with --operator-namespace",
			cluster.OperatorFor(namespace).Namespace))
	}
	switch {
	case namespace == metav1.NamespaceAll:
		p.say("This covers the %d watched namespaces that exist. A new one gets the rules that match its name.", len(all))
	case len(rights) == 0 && path == nil:
		p.say("Namespace %q may read and write nothing.", namespace)
	case len(rights) == 0:
		p.say("Namespace %q may neither read nor write that.", namespace)
	}
	return err
}

// sourcesByNamespace returns the sources of one namespace, or of each that is watched.
func (c *liveCluster) sourcesByNamespace(ctx context.Context, namespace string) (all []kube.Sources, _ error) {
	if namespace != metav1.NamespaceAll {
		available, err := c.Sources(ctx, namespace)
		return []kube.Sources{available}, err
	}
	var namespaces corev1.NamespaceList
	var clusters opv1.SecretsClusterList
	if err := cmp.Or(c.List(ctx, &namespaces), c.List(ctx, &clusters)); err != nil {
		return nil, fmt.Errorf("%w; to look at one namespace, pass -n", err)
	}
	for _, each := range namespaces.Items {
		if operator := c.OperatorFor(each.Name); operator.Watches(each.Name) {
			all = append(all, kube.SourcesAmong(&operator.Settings, each.Name, clusters.Items))
		}
	}
	return all, nil
}

func (p *plugin) printRights(rights []right, withNamespace bool) error {
	header := "SOURCE ACCESS VAULTS ITEMS RULE WITHIN"
	if withNamespace {
		header = "NAMESPACE " + header
	}
	return printRows(p, rights, header, func(r right) (cells []string) {
		if len(r.Environments) > 0 {
			r.Vaults, r.Items = []string{"(Environments)"}, r.Environments
		}
		if r.Uncertain {
			r.Access += " (perhaps)"
		}
		if withNamespace {
			cells = append(cells, r.Namespace)
		}
		return append(cells, r.Source, r.Access, strings.Join(r.Vaults, ", "), strings.Join(r.Items, ", "), r.Rule,
			strings.Join(r.Within, ", "))
	})
}

func rightsOf(available kube.Sources) (rights []right) {
	byName := func(a, b source.Source) int { return strings.Compare(a.String(), b.String()) }
	for _, from := range slices.SortedFunc(maps.Keys(available.Objects), byName) {
		rights = append(rights, rightsThrough(from, available.Objects[from], available.Namespace)...)
	}
	if available.SharedExists && available.SharedAllowed && len(available.Objects) == 0 {
		rights = append(rights, right{
			Namespace: available.Namespace, Source: "the operator's token", Access: "read", Vaults: anything, Items: anything,
			Rule: "--shared-connect-namespaces",
		})
	}
	return rights
}

func rightsThrough(from source.Source, cluster *opv1.SecretsCluster, namespace string) (rights []right) {
	access := source.AccessOf(cluster, namespace)
	if access == nil {
		place := "its own namespace"
		if from.Shared {
			place = "shareWith.namespaces"
		}
		access = &onepassword.Access{Grants: []onepassword.Grant{source.GrantOf(source.RuleForEverything(nil), place)}}
	}
	expand := func(entries []string) (expanded []string) {
		for _, entry := range entries {
			expanded = append(expanded, access.Expand(entry))
		}
		return expanded
	}
	for _, grant := range access.Grants {
		base := right{Namespace: namespace, Source: from.String(), Access: "read", Rule: grant.Rule, ownToken: !from.Shared}
		read := base
		read.Vaults, read.Items, read.Within = expand(grant.Vaults), anything, source.Vaults(cluster)
		if len(grant.Items) > 0 {
			read.Items = expand(grant.Items)
		}
		if len(read.Vaults) > 0 {
			rights = append(rights, read)
		}
		write := read
		write.Access, write.Vaults, write.Within = "write", expand(grant.WritableVaults), source.WritableVaults(cluster)
		if len(write.Vaults) > 0 && len(write.Within) > 0 {
			rights = append(rights, write)
		}
		leftOut := func(id string) bool { return !glob.List(grant.Environments).Match(id) }
		base.Environments = slices.DeleteFunc(source.Environments(cluster), leftOut)
		if len(base.Environments) > 0 {
			rights = append(rights, base)
		}
	}
	return rights
}

// covering returns the rights that cover a vault or an item, or that may, since only a connection can tell what an ID
// stands for. A push must read too, so a right to write counts only beside one to read.
func covering(rights []right, path onepassword.ItemRef) (found []right) {
	for _, r := range rights {
		covers := len(r.Environments) == 0
		check := func(entries []string, name string, byID bool) {
			if len(entries) > 0 && name != "" && !onepassword.AllowList(entries).Mentions(name) {
				r.Uncertain = true
				covers = covers && (byID || onepassword.IsID(name))
			}
		}
		check(r.Vaults, path.Vault, slices.ContainsFunc(r.Vaults, onepassword.IsID))
		check(r.Within, path.Vault, slices.ContainsFunc(r.Within, onepassword.IsID))
		check(r.Items, path.Item, false)
		if r.ownToken && len(r.Within) == 0 {
			r.Uncertain = true
		}
		if covers {
			found = append(found, r)
		}
	}
	readers := map[[2]string]bool{}
	for _, r := range found {
		if r.Access == "read" {
			readers[[2]string{r.Namespace, r.Source}] = true
		}
	}
	return slices.DeleteFunc(found, func(r right) bool { return !readers[[2]string{r.Namespace, r.Source}] })
}
