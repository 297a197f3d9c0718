package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/preview"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
)

// use is one object that depends on a vault or an item.
type use struct {
	Namespace string `json:"namespace"`
	// Object is the item, the push or a Secret that no item writes any more, as KIND/NAME.
	Object string `json:"object"`
	Secret string `json:"secret,omitempty"`
	// Workloads is all that refers to the Secret.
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
		search := p.newUsage(wanted)
		found, err := search.find(command.Context(), cluster, scope())
		if err != nil {
			return err
		}
		if len(found) == 0 {
			if err := search.checkExists(command.Context()); err != nil {
				return err
			}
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
	// known holds what wanted is in each source, or the zero value where that source has no such thing.
	known map[*preview.Source]resolved
	// offline is why a source could not be asked, and absent what one has said of a name that it does not know.
	offline, absent error
}

// resolved is a vault or an item by its IDs.
type resolved struct {
	onepassword.ItemRef
	tags onepassword.TagSet
}

func (p *plugin) newUsage(wanted onepassword.ItemRef) *usage {
	return &usage{plugin: p, wanted: wanted, known: map[*preview.Source]resolved{}}
}

func (u *usage) find(ctx context.Context, cluster *liveCluster, namespace string) ([]use, error) {
	var items opv1.OnePasswordItemList
	users, workloadsErr := cluster.Consumers(ctx, namespace, u.leftOut)
	pushes, pushesErr := cluster.Pushes(ctx, client.InNamespace(namespace))
	if err := cmp.Or(cluster.List(ctx, &items, client.InNamespace(namespace)), workloadsErr, pushesErr); err != nil {
		return nil, err
	}
	var found []use
	written := sets.New[client.ObjectKey]()
	for i := range items.Items {
		item := &items.Items[i]
		secret := client.ObjectKey{Namespace: item.Namespace, Name: item.SecretName()}
		written.Insert(secret)
		if uses, uncertain := u.usedBy(ctx, item); uses {
			found = append(found, use{item.Namespace, "onepassworditem/" + item.Name, secret.Name, users[secret], uncertain})
		}
	}
	secrets := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	if err := cluster.List(ctx, secrets, client.InNamespace(namespace)); err != nil {
		u.leftOut("retained Secrets", err)
	}
	for _, secret := range secrets.Items {
		if key := client.ObjectKeyFromObject(&secret); !written.Has(key) {
			if uses, uncertain := u.heldBy(ctx, &corev1.Secret{ObjectMeta: secret.ObjectMeta}); uses {
				found = append(found, use{key.Namespace, "secret/" + key.Name, key.Name, users[key], uncertain})
			}
		}
	}
	for _, push := range pushes {
		// A push is asked about as the item that would read what it writes.
		reader := &opv1.OnePasswordItem{ObjectMeta: push.ObjectMeta, Spec: opv1.OnePasswordItemSpec{
			ItemPath: push.Spec.ItemPath, DefaultVault: push.Spec.DefaultVault, SecretsClusterRef: push.Spec.SecretsClusterRef,
		}}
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

// heldBy reports whether a Secret records data from the wanted vault or item. It is asked about as an item that reads the same.
func (u *usage) heldBy(ctx context.Context, secret *corev1.Secret) (uses, uncertain bool) {
	for _, record := range secretplan.RecordsOf(secret) {
		reader := &opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace}}
		if from := record.Source; from.Cluster != "" {
			reader.Spec.SecretsClusterRef = &opv1.SecretsClusterRef{Name: from.Cluster, Shared: from.Shared}
		}
		for _, version := range record.Versions {
			reader.Spec.ItemPath = onepassword.ItemRef{Vault: version.VaultID, Item: version.ItemID}.String()
			if uses, uncertain := u.usedBy(ctx, reader); uses {
				return true, uncertain
			}
		}
	}
	return false, false
}

// checkExists fails if every source that can be asked says that there is no such vault or item.
func (u *usage) checkExists(ctx context.Context) error {
	if _, err := u.resolve(ctx, &opv1.OnePasswordItem{}); err != nil && len(u.known) == 0 {
		u.say("warning: the name could not be checked, and may be mistyped: %v", err)
	}
	for _, ids := range u.known {
		if ids.Vault != "" {
			return nil
		}
	}
	return u.absent
}

func covers(wanted, path onepassword.ItemRef) bool {
	wanted, path = wanted.Key(), path.Key()
	return wanted.Vault != "" && wanted.Vault == path.Vault && (wanted.Item == "" || wanted.Item == path.Item)
}

func sameVault(wanted, vault string) bool {
	return covers(onepassword.ItemRef{Vault: wanted}, onepassword.ItemRef{Vault: vault})
}

// usedBy compares the names in an item's spec, and then the IDs in its status.
func (u *usage) usedBy(ctx context.Context, item *opv1.OnePasswordItem) (uses, uncertain bool) {
	var paths []onepassword.ItemRef
	var selections []onepassword.Selection
	// Each caller has opened it.
	cluster, _ := u.cluster()
	if plan, err := cluster.planOf(ctx, item); err == nil {
		paths, selections = plan.Paths(), plan.Selections()
	} else if path, err := onepassword.ParseItem(item.Spec.ItemPath); err == nil {
		paths = append(paths, path)
	}
	for _, selection := range selections {
		paths = append(paths, onepassword.ItemRef{Vault: selection.Vault})
	}
	named := slices.Clone(paths)
	for _, version := range item.Status.Items {
		paths = append(paths, onepassword.ItemRef{Vault: version.VaultID, Item: version.ItemID})
	}
	if slices.ContainsFunc(paths, func(path onepassword.ItemRef) bool { return covers(u.wanted, path) }) {
		return true, false
	}
	hasTitle := func(path onepassword.ItemRef) bool { return path.Key().Item == u.wanted.Key().Item }
	ids, err := u.resolve(ctx, item)
	if err != nil {
		u.offline = cmp.Or(u.offline, err)
		uncertain = slices.ContainsFunc(named, func(path onepassword.ItemRef) bool {
			vault := onepassword.IsID(path.Vault) || sameVault(u.wanted.Vault, path.Vault)
			return vault && (u.wanted.Item == "" || path.Item == "" || onepassword.IsID(path.Item) || hasTitle(path))
		})
		return uncertain, uncertain
	}
	// A path may mix names and IDs, and an item that has never synced has no record of what its tags select.
	inVault := func(vault string) bool { return sameVault(ids.Vault, vault) || sameVault(u.wanted.Vault, vault) }
	byPath := slices.ContainsFunc(paths, func(path onepassword.ItemRef) bool {
		return inVault(path.Vault) && (ids.Item == "" || path.Item == ids.Item || hasTitle(path))
	})
	byTags := slices.ContainsFunc(selections, func(s onepassword.Selection) bool { return inVault(s.Vault) && s.Matches(ids.tags) })
	return ids.Vault != "" && (byPath || byTags), false
}

// madeLastChange reports whether the latest edit of the wanted 1Password item has replaced an item's previous data.
func (u *usage) madeLastChange(ctx context.Context, item *opv1.OnePasswordItem) bool {
	id, latest := u.idIn(ctx, item), item.Status.Items
	if pending := item.Status.PendingChange; pending != nil && item.Status.Staged == nil {
		latest = pending.Items
	}
	return slices.ContainsFunc(item.Status.Previous.Edits, func(edit opv1.ItemVersion) bool {
		return edit.ItemID == id && slices.Contains(latest, edit)
	})
}

// isPending reports whether an item holds an edit of the wanted 1Password item back.
func (u *usage) isPending(ctx context.Context, item *opv1.OnePasswordItem) bool {
	id := u.idIn(ctx, item)
	return slices.ContainsFunc(item.Status.PendingChange.Fields, func(f opv1.ChangedField) bool { return f.ItemID == id })
}

// idIn returns the ID that the wanted 1Password item has for an item.
func (u *usage) idIn(ctx context.Context, item *opv1.OnePasswordItem) (id string) {
	for _, path := range item.Status.Paths {
		if ref, err := onepassword.ParseItem(path.Path); err == nil && covers(u.wanted, ref) {
			id = path.ItemID
		}
	}
	if onepassword.IsID(u.wanted.Item) {
		id = cmp.Or(id, u.wanted.Item)
	} else if id == "" {
		// Without a connection nothing is known, and nothing is undone.
		ids, _ := u.resolve(ctx, item)
		id = ids.Item
	}
	return id
}

func (u *usage) resolve(ctx context.Context, item *opv1.OnePasswordItem) (resolved, error) {
	from, err := u.sourceOf(ctx, item)
	if ids, known := u.known[from]; known || err != nil {
		return ids, err
	}
	vault, err := from.Vault(u.wanted.Vault)
	ids := resolved{ItemRef: onepassword.ItemRef{Vault: vault.ID}}
	if err == nil && u.wanted.Item != "" {
		var found *onepassword.Item
		if found, err = from.Item(u.wanted); err == nil {
			ids.Item, ids.tags = found.ID, onepassword.NewTagSet(found.Tags)
		}
	}
	if f := failure.From(err); f != nil && slices.Contains([]string{opv1.ReasonVaultNotFound, opv1.ReasonVaultNotAllowed, opv1.ReasonItemNotFound}, f.Reason) {
		ids, err, u.absent = resolved{}, nil, cmp.Or(u.absent, err)
	}
	if err == nil {
		u.known[from] = ids
	}
	return ids, err
}
