package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/secretplan"
)

// The functions in this file remove the operator's objects once those of External Secrets work again.

// Differs reports whether a live item's Secret has other data than 1Password gives now.
type Differs func(*Cluster, *opv1.OnePasswordItem) (bool, error)

// Back returns the next safe change on the way back. It changes nothing itself.
func Back(ctx context.Context, repository *Repository, clusters []*Cluster, differs Differs) (*Plan, error) {
	p, err := newPlanner(ctx, repository, clusters)
	if err != nil {
		return nil, err
	}
	for _, cluster := range clusters {
		if len(cluster.ours) > 0 && !cluster.HasExternalSecrets {
			return nil, errors.New("External Secrets is not installed in the cluster; install it first") //nolint:staticcheck // A name.
		}
	}
	p.Done = len(slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool { return len(t.successors) > 0 }))
	if err := (&restorer{planner: p, differs: differs}).restoreAll(ctx); err != nil {
		return nil, err
	}
	p.advanceAll(p.retreat)
	p.Finished = len(p.Objects) == 0 && len(p.ours) == 0 && manifests.CountErrors(p.Findings) == 0
	if p.Finished {
		p.Left = []string{
			"Add External Secrets to dependsOn again where you need that.",
			"Uninstall the operator if nothing else uses it, and delete the copies of tokens in its namespace.",
		}
	}
	return p.complete()
}

// retreat takes the next step back for an object of External Secrets that has successors beside it.
func (p *planner) retreat(t *task) {
	// An earlier run may have stopped before this.
	if p.listBeside(t.file(), t.successors[0].Document.File.Name) {
		t.step = Added
	}
	if p.letGo(t) || t.step != "" {
		t.step = cmp.Or(t.step, Prepared)
		return
	}
	checks := healthChecks{p, t, t.successors[0], t.Object}
	if t.waits(p.waitsToRetreat(t)) || checks.move() || t.waits(checks.inClusters()) {
		return
	}
	for _, successor := range t.successors {
		if !p.canEdit(successor) || p.layout.PatchedBy(successor) != "" && !t.clusterScoped() {
			t.set(Stays, "%s is in a List or is patched; remove it by hand", successor.Document.File.Name)
			return
		}
	}
	for _, successor := range t.successors {
		p.edits.remove(successor.Document)
		p.unpin(successor)
	}
	t.step = Removed
}

// letGo has an item leave its Secret without an owner, since External Secrets takes over no other. It reports whether the
// file lacked that, or has to wait with it.
func (p *planner) letGo(t *task) bool {
	object := t.successors[0]
	if object.Kind != opv1.KindOnePasswordItem || retains(decode[opv1.OnePasswordItem](object)) {
		return false
	}
	if !t.waits(p.prunable(object)) {
		p.edits.edit(object.Document, func(e *editor) {
			e.put([]string{"spec", "deletionPolicy"}, []byte(opv1.DeletionPolicyRetain))
		})
	}
	return true
}

func retains(item *opv1.OnePasswordItem) bool {
	return item.Spec.DeletionPolicy == opv1.DeletionPolicyRetain || item.WritePolicy() != opv1.WritePolicySync
}

// prunable has a cause for each Secret of an item that Argo CD would prune once the item lets go of it.
func (p *planner) prunable(object manifests.Object) (waits causes) {
	for _, live := range p.liveItemsOf(object) {
		key := secretOf(live)
		secret := live.cluster.secrets[key]
		if secret == nil || hasOwner(secret, convert.KindExternalSecret) || p.prunableBy(secret) == "" {
			continue
		}
		waits.add("Argo CD would prune %s once it has no owner; remove its label %s, and keep the item's propagate from copying that",
			live.cluster.describe("Secret", key), p.prunableBy(secret))
	}
	return waits
}

// liveItemsOf returns those of a manifest, with their copies.
func (p *planner) liveItemsOf(object manifests.Object) []*ourObject {
	if object.Kind != opv1.KindOnePasswordItem {
		return nil
	}
	found := p.liveOf(object)
	if decode[opv1.OnePasswordItem](object).Spec.CopyTo == nil {
		return found
	}
	for _, original := range slices.Clone(found) {
		for _, other := range original.cluster.all(object.Kind, original.GetName()) {
			if secretplan.IsCopy(other.Object.(*opv1.OnePasswordItem), original.GetNamespace()) {
				found = append(found, other)
			}
		}
	}
	return found
}

func secretOf(item *ourObject) client.ObjectKey {
	return client.ObjectKey{Namespace: item.GetNamespace(), Name: item.Object.(*opv1.OnePasswordItem).SecretName()}
}

// waitsToRetreat returns all that keeps an object's successors from being removed.
func (p *planner) waitsToRetreat(t *task) (waits causes) {
	first := t.successors[0]
	for _, live := range p.liveOf(first) {
		if !slices.ContainsFunc(t.instances, func(old *oldObject) bool {
			return old.cluster == live.cluster && (t.clusterScoped() || old.Namespace == live.GetNamespace()) &&
				(old.Name == live.GetName() || !manifests.HasVariable(t.Name))
		}) {
			waits.add("%s has no %s beside it yet, since %s", live, t.Kind, p.notApplied(live, t.places))
		}
	}
	if len(t.instances) == 0 && len(waits) == 0 {
		waits.add("the cluster has neither it nor its successor; add its cluster with --contexts")
	}
	for _, old := range slices.Concat(t.instances, t.externalSecrets()) {
		waits.note(old.trouble())
	}
	for _, live := range p.liveItemsOf(first) {
		secret := live.cluster.secrets[secretOf(live)]
		if secret != nil && hasOwner(secret, opv1.KindOnePasswordItem) {
			waits.add("%s still owns its Secret, since %s", live, cmp.Or(live.trouble, p.notApplied(live, t.places)))
		}
	}
	waits.note(p.otherClusters(first)...)
	if len(waits) == 0 && convert.IsStore(t.Kind) {
		waits.note(p.useOfCluster(t))
	}
	return waits
}

// useOfCluster names an object that still needs a store's SecretsCluster, or returns "".
func (p *planner) useOfCluster(t *task) string {
	name := t.successors[0].Name
	isOwn := func(objectName string) bool { return len(t.successors) > 1 && mayBe(t.successors[1].Name, objectName) }
	for _, object := range p.objects {
		if object.Kind != opv1.KindOnePasswordItem && object.Kind != opv1.KindOnePasswordPush {
			continue
		}
		ref := clusterRefOf(object.JSON)
		meets := t.mayShare(p.layout.InstancesOf(object))
		if !p.edits.removed[object.Document] && !isOwn(object.Name) && meets && (ref == nil || ref.Name == name) {
			return fmt.Sprintf("%s %s in %s still uses its SecretsCluster", object.Kind, object.Name, object.Document.File.Name)
		}
	}
	for _, served := range p.liveOf(t.successors[0]) {
		c := served.cluster
		for _, live := range slices.Concat(c.all(opv1.KindOnePasswordItem, anyName), c.all(opv1.KindOnePasswordPush, anyName)) {
			if live.source == client.ObjectKeyFromObject(served) && !isOwn(live.GetName()) {
				return live.String() + " still uses its SecretsCluster in the cluster"
			}
		}
	}
	return ""
}
