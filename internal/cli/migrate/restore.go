package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
)

// restorer puts the objects of External Secrets back beside their successors, as they were when they were removed.
type restorer struct {
	*planner
	differs Differs
	// former are those from the history that have successors, and removedBy the commit of each.
	former    []*task
	removedBy map[*task]string
}

func (r *restorer) restoreAll(ctx context.Context) error {
	paired := map[*manifests.Document]bool{}
	for _, t := range r.all {
		for _, successor := range t.successors {
			paired[successor.Document] = true
		}
	}
	isAlone := func(o manifests.Object) bool {
		return o.Group() == opv1.GroupVersion.Group && r.InScope(o.Document.File.Name) && !paired[o.Document]
	}
	if slices.ContainsFunc(r.objects, isAlone) {
		if err := r.findFormer(ctx, paired); err != nil {
			return err
		}
	}
	var then []revision
	for _, t := range r.former {
		then = append(then, revision{commit: r.removedBy[t], file: t.successors[0].Document.File.Name})
	}
	files, err := r.read(ctx, then)
	if err == nil {
		err = r.readItemSecrets(ctx)
	}
	if err != nil {
		return err
	}
	for i, t := range r.former {
		r.restore(t, files[i])
		r.report(t.Object, t.step, t.why...)
	}
	for _, object := range r.objects {
		if isAlone(object) {
			r.report(object, Stays, "Git's history has nothing of External Secrets that it has replaced in this directory; "+
				"write that beside it, or fetch the whole history")
		}
	}
	return nil
}

// findFormer pairs the newest version of each removed object with its successors.
func (r *restorer) findFormer(ctx context.Context, paired map[*manifests.Document]bool) error {
	removals, err := r.removals(ctx)
	if err != nil {
		return err
	}
	files, err := r.read(ctx, removals)
	if err != nil {
		return err
	}
	var all []*task
	r.removedBy = map[*task]string{}
	for i, file := range files {
		objects, _ := manifests.Objects([]*manifests.File{file}, convert.Group)
		for _, object := range objects {
			if object.Group() == convert.Group && !object.Document.IsList {
				all = append(all, newTask(object))
				r.removedBy[all[len(all)-1]] = removals[i].commit
			}
		}
	}
	r.findSuccessors(all)
	for _, t := range all {
		if len(t.successors) > 0 && !paired[t.successors[0].Document] && r.InScope(t.successors[0].Document.File.Name) {
			r.former = append(r.former, t)
			for _, successor := range t.successors {
				paired[successor.Document] = true
			}
		}
	}
	return nil
}

func (r *restorer) readItemSecrets(ctx context.Context) error {
	keys := map[*Cluster][]client.ObjectKey{}
	for _, t := range slices.Concat(r.former, r.tasks) {
		for _, successor := range t.successors {
			for _, live := range r.liveItemsOf(successor) {
				keys[live.cluster] = append(keys[live.cluster], secretOf(live))
			}
		}
	}
	return fetchSecrets(ctx, keys)
}

// restore takes the first step back. then is the successors' file as it was when the object was removed.
func (r *restorer) restore(t *task, then *manifests.File) {
	first := t.successors[0]
	live, patch := r.liveOf(first), r.layout.PatchedBy(first)
	var waits causes
	for _, object := range slices.Concat(live, r.liveItemsOf(first)) {
		if first.Kind != opv1.KindSecretsCluster {
			waits.note(object.trouble)
		}
	}
	switch {
	case len(live) == 0:
		t.set(Elsewhere, "the cluster does not have its %s; add its cluster with --contexts", first.Kind)
	case slices.ContainsFunc(t.successors, func(o manifests.Object) bool { return hasChanged(o, then) }):
		t.set(Stays, "%s has changed since, so the old manifest would give other data; put a new one beside it",
			first.Document.File.Name)
	case patch != "" && !convert.IsStore(t.Kind) && !t.clusterScoped():
		t.set(Stays, "%s patches its %s, so the old manifest may give other data; put a new one beside it", patch, first.Kind)
	case r.hasOtherVault(first):
		t.set(Stays, "%s now stands for a vault that its store does not read; put a new manifest beside it", opv1.VaultVariable)
	case r.refuse(t), t.waits(append(waits, r.prunable(first)...)), r.wouldOverwrite(t):
	default:
		r.putBack(t)
	}
}

// hasChanged reports whether an item or a push now reads or writes other values than in an earlier version of its file.
func hasChanged(object manifests.Object, then *manifests.File) bool {
	shape := func(o manifests.Object) string {
		item, push := decode[opv1.OnePasswordItem](o), decode[opv1.OnePasswordPush](o).Spec
		generated := slices.Sorted(maps.Keys(push.Generate))
		return fmt.Sprint(secretplan.SpecHash(item), item.Spec.SecretName, item.Spec.CopyTo, push.Encode, generated)
	}
	objects, _ := manifests.Objects([]*manifests.File{then}, "")
	return object.Kind != opv1.KindSecretsCluster && !slices.ContainsFunc(objects, func(o manifests.Object) bool {
		return o.Kind == object.Kind && o.Name == object.Name && shape(o) == shape(object)
	})
}

// hasOtherVault reports whether an object uses a default vault that is not among those of the old store.
func (r *restorer) hasOtherVault(object manifests.Object) bool {
	ref := clusterRefOf(object.JSON)
	if ref == nil || !onepassword.UsesDefaultVault(string(object.JSON)) {
		return false
	}
	return slices.ContainsFunc(slices.Concat(r.all, r.former), func(store *task) bool {
		if !convert.IsStore(store.Kind) || len(store.successors) == 0 || store.successors[0].Name != ref.Name {
			return false
		}
		vaults, _ := convert.SearchOf(store.spec.raw)
		vault := decode[opv1.SecretsCluster](store.successors[0]).Spec.DefaultVault
		return vault != "" && !slices.Contains(vaults, vault)
	})
}

// wouldOverwrite is for a Secret that is written only once. A new ExternalSecret writes it once more.
func (r *restorer) wouldOverwrite(t *task) bool {
	for _, live := range r.liveItemsOf(t.successors[0]) {
		item, subject := live.Object.(*opv1.OnePasswordItem), live.cluster.describe("Secret", secretOf(live))
		if item.WritePolicy() != opv1.WritePolicyCreateOnce || item.Spec.Immutable {
			continue
		}
		switch differs, err := r.differs(live.cluster, item); {
		case err != nil:
			t.set(Waiting, "%s cannot be compared with 1Password: %v", subject, err)
			return true
		case differs:
			t.set(Stays, "%s differs from 1Password, and External Secrets would overwrite it; save its values there first", subject)
			return true
		}
	}
	return false
}

func (r *restorer) putBack(t *task) {
	text := t.Document.Text
	if len(t.successors) > 1 && t.Kind == convert.KindExternalSecret {
		var err error
		if text, err = r.withoutGenerators(t); err != nil {
			t.set(Stays, "%v", err)
			return
		}
	}
	r.edits.append(t.file(), text, t.successors[0].Document.Newline())
	r.listBeside(t.file(), t.successors[0].Document.File.Name)
	r.letGo(t)
	t.step = Added
}

// withoutGenerators returns an ExternalSecret that reads the saved values, since its generators would make new ones.
func (r *restorer) withoutGenerators(t *task) (string, error) {
	push := decode[opv1.OnePasswordPush](t.successors[1])
	item, _ := onepassword.ParseItem(push.Spec.ItemPath)
	stores := slices.DeleteFunc(slices.Concat(r.all, r.former), func(store *task) bool {
		vaults, _ := convert.SearchOf(store.spec.raw)
		named := push.Spec.SecretsClusterRef != nil && push.Spec.SecretsClusterRef.Name == convert.ClusterName(store.Name)
		return !convert.IsStore(store.Kind) || !named || (item.Vault != opv1.VaultVariable && !slices.Contains(vaults, item.Vault))
	})
	if len(stores) == 0 {
		return "", fmt.Errorf("its generated values are in vault %q, which its store does not read; "+
			"put an ExternalSecret beside it that reads them from there", item.Vault)
	}
	_, sdk := convert.SearchOf(stores[0].spec.raw)
	var spec struct{ Data []json.RawMessage }
	// It has been converted, so it has this shape.
	_ = json.Unmarshal(t.spec.raw, &spec)
	for _, field := range slices.Sorted(maps.Keys(push.Spec.Generate)) {
		remote := fmt.Sprintf(`{"key": %q, "property": %q}`, item.Item, field)
		if sdk {
			remote = fmt.Sprintf(`{"key": %q}`, item.Item+"/"+field)
		}
		spec.Data = append(spec.Data, fmt.Appendf(nil, `{"secretKey": %q, "remoteRef": %s}`, field, remote))
	}
	data, err := json.Marshal(spec.Data)
	if err != nil {
		return "", err
	}
	var generators []int
	for i, entry := range t.spec.DataFrom {
		if entry.SourceRef.GeneratorRef != nil {
			generators = append(generators, i)
		}
	}
	return edit(t.Document, []func(*editor){func(e *editor) {
		e.removeAt([]string{"spec", "dataFrom"}, generators)
		e.put([]string{"spec", "secretStoreRef"}, fmt.Appendf(nil, `{"kind": %q, "name": %q}`, stores[0].Kind, stores[0].Name))
		e.put([]string{"spec", "data"}, data)
	}})
}
