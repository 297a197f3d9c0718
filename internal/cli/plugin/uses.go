package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/preview"

	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
)

// use is one object that depends on a vault or an item.
type use struct {
	Namespace string `json:"namespace"`
	// Object is the item or the push, as KIND/NAME.
	Object    string   `json:"object"`
	Secret    string   `json:"secret,omitempty"`
	Workloads []string `json:"workloads,omitempty"`
	// Uncertain marks an item that uses the vault through tags or IDs, which could not be compared with the name.
	Uncertain bool `json:"uncertain,omitempty"`
}

func (p *plugin) uses() *cobra.Command {
	command := &cobra.Command{
		Use: "uses op://VAULT[/ITEM]", Short: "List the items, Secrets and workloads that depend on a vault or an item", Args: cobra.ExactArgs(1),
		Example: "  kubectl onepassword uses op://Prod/Postgres -A", ValidArgsFunction: cobra.NoFileCompletions,
	}
	scope := p.scope(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		wanted, err := parseVaultOrItem(args[0])
		if err != nil {
			return err
		}
		cluster, err := p.cluster()
		if err != nil {
			return err
		}
		found, err := p.newUsage(wanted).find(command.Context(), cluster, scope())
		if err != nil {
			return err
		}
		if len(found) == 0 {
			p.say("Nothing in %s uses it.", cmp.Or(scope(), "any namespace"))
		}
		return printRows(p, found, "NAMESPACE NAME SECRET WORKLOADS", func(u use) []string {
			return []string{u.Namespace, u.Object + map[bool]string{true: " (perhaps)"}[u.Uncertain], u.Secret, strings.Join(u.Workloads, ",")}
		})
	}
	return command
}

// parseVaultOrItem also takes a copied secret reference, which stands for its item.
func parseVaultOrItem(text string) (onepassword.ItemRef, error) {
	if field, err := onepassword.ParseReference(text); err == nil {
		return field.Item, nil
	}
	if item, err := onepassword.ParseItem(text); err == nil {
		return item, nil
	}
	vault, isReference := strings.CutPrefix(strings.TrimSuffix(strings.Trim(text, `"' `), "/"), onepassword.Scheme)
	if !isReference || vault == "" || strings.Contains(vault, "/") {
		return onepassword.ItemRef{}, fmt.Errorf("%q is not a vault or an item; write op://VAULT or op://VAULT/ITEM", text)
	}
	return onepassword.ItemRef{Vault: vault}, nil
}

// usage is one search. An empty item in a path stands for any.
type usage struct {
	*plugin
	wanted onepassword.ItemRef
	// ids holds what wanted is by IDs in each source, or the zero value where that source has no such thing.
	ids map[*preview.Source]onepassword.ItemRef
	// offline is why a source could not be asked.
	offline error
}

func (p *plugin) newUsage(wanted onepassword.ItemRef) *usage {
	return &usage{plugin: p, wanted: wanted, ids: map[*preview.Source]onepassword.ItemRef{}}
}

func (u *usage) find(ctx context.Context, cluster *liveCluster, namespace string) ([]use, error) {
	var items opv1.OnePasswordItemList
	workloads, workloadsErr := cluster.Workloads(ctx, namespace)
	pushes, pushesErr := cluster.Pushes(ctx, client.InNamespace(namespace))
	if err := cmp.Or(cluster.List(ctx, &items, client.InNamespace(namespace)), workloadsErr, pushesErr); err != nil {
		return nil, err
	}
	var found []use
	for i := range items.Items {
		item := &items.Items[i]
		if uses, uncertain := u.usedBy(ctx, item); uses {
			entry := use{Namespace: item.Namespace, Object: "onepassworditem/" + item.Name, Secret: item.SecretName(), Uncertain: uncertain}
			for _, w := range workloads {
				if w.GetNamespace() == item.Namespace && slices.Contains(w.Secrets(), entry.Secret) {
					entry.Workloads = append(entry.Workloads, strings.ToLower(w.Kind.Name)+"/"+w.GetName())
				}
			}
			found = append(found, entry)
		}
	}
	for _, push := range pushes {
		// A push is asked about as the item that would read what it writes.
		reader := &opv1.OnePasswordItem{ObjectMeta: push.ObjectMeta, Spec: opv1.OnePasswordItemSpec{ItemPath: push.Spec.ItemPath, SecretsClusterRef: push.Spec.SecretsClusterRef}}
		reader.Status.Items = []opv1.ItemVersion{{VaultID: push.Status.VaultID, ItemID: push.Status.ItemID}}
		if uses, uncertain := u.usedBy(ctx, reader); uses {
			found = append(found, use{Namespace: push.Namespace, Object: "onepasswordpush/" + push.Name, Secret: push.Spec.SecretName, Uncertain: uncertain})
		}
	}
	if u.offline != nil {
		u.say("warning: some were compared only by the names in their spec: %v", u.offline)
	}
	return found, nil
}

func covers(wanted, path onepassword.ItemRef) bool {
	wanted, path = wanted.Key(), path.Key()
	return wanted.Vault != "" && wanted.Vault == path.Vault && (wanted.Item == "" || wanted.Item == path.Item)
}

// usedBy compares the names in an item's spec, and then the IDs in its status.
func (u *usage) usedBy(ctx context.Context, item *opv1.OnePasswordItem) (uses, uncertain bool) {
	var paths []onepassword.ItemRef
	if plan, err := render.NewPlan(item, false); err == nil {
		paths = plan.Paths()
		for _, selection := range plan.Selections() {
			paths = append(paths, onepassword.ItemRef{Vault: selection.Vault})
		}
	}
	named := slices.Clone(paths)
	for _, version := range item.Status.Items {
		paths = append(paths, onepassword.ItemRef{Vault: version.VaultID, Item: version.ItemID})
	}
	if slices.ContainsFunc(paths, func(path onepassword.ItemRef) bool { return covers(u.wanted, path) }) {
		return true, false
	}
	ids, err := u.idsFor(ctx, item)
	if err == nil {
		return slices.ContainsFunc(paths, func(path onepassword.ItemRef) bool { return covers(ids, path) }), false
	}
	u.offline = cmp.Or(u.offline, err)
	uncertain = slices.ContainsFunc(named, func(path onepassword.ItemRef) bool {
		vault := onepassword.IsID(path.Vault) || covers(onepassword.ItemRef{Vault: u.wanted.Vault}, path)
		return vault && (u.wanted.Item == "" || path.Item == "" || onepassword.IsID(path.Item) || path.Key().Item == u.wanted.Key().Item)
	})
	return uncertain, uncertain
}

// madeLastChange reports whether the latest edit of the wanted 1Password item has replaced an item's previous data.
func (u *usage) madeLastChange(ctx context.Context, item *opv1.OnePasswordItem) bool {
	id := ""
	for _, path := range item.Status.Paths {
		if ref, err := onepassword.ParseItem(path.Path); err == nil && covers(u.wanted, ref) {
			id = path.ItemID
		}
	}
	if onepassword.IsID(u.wanted.Item) {
		id = cmp.Or(id, u.wanted.Item)
	} else if id == "" {
		// Without a connection nothing is known, and nothing is undone.
		ids, _ := u.idsFor(ctx, item)
		id = ids.Item
	}
	latest := item.Status.Items
	if pending := item.Status.PendingChange; pending != nil {
		latest = pending.Items
	}
	return slices.ContainsFunc(item.Status.Previous.Edits, func(edit opv1.ItemVersion) bool { return edit.ItemID == id && slices.Contains(latest, edit) })
}

func (u *usage) idsFor(ctx context.Context, item *opv1.OnePasswordItem) (onepassword.ItemRef, error) {
	from, err := u.sourceOf(ctx, item)
	if ids, known := u.ids[from]; known || err != nil {
		return ids, err
	}
	vault, err := from.Vault(u.wanted.Vault)
	ids := onepassword.ItemRef{Vault: vault.ID}
	if err == nil && u.wanted.Item != "" {
		var found *onepassword.Item
		if found, err = from.Item(u.wanted); err == nil {
			ids.Item = found.ID
		}
	}
	if f := failure.From(err); f != nil && slices.Contains([]string{opv1.ReasonVaultNotFound, opv1.ReasonVaultNotAllowed, opv1.ReasonItemNotFound}, f.Reason) {
		ids, err = onepassword.ItemRef{}, nil
	}
	if err == nil {
		u.ids[from] = ids
	}
	return ids, err
}
