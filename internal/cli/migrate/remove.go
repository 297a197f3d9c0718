package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/secretplan"
)

// The functions in this file decide whether an object can be pruned without a loss, and remove it.

// waitsFor returns all that keeps an object from being removed.
func (p *planner) waitsFor(t *task) (waits causes) {
	if convert.IsStore(t.Kind) {
		waits = p.successorTrouble(t)
	} else {
		waits = p.secretTrouble(t)
	}
	if len(t.instances) == 0 {
		waits = p.withoutInstances(t)
	}
	waits.note(p.otherClusters(t.Object)...)
	if len(waits) == 0 && convert.IsStore(t.Kind) {
		waits.note(p.useInFiles(t))
	}
	return waits
}

// troubleOf returns why a live object's successor with some key does not count as Ready, or "".
func (p *planner) troubleOf(t *task, live *oldObject, kind string, key client.ObjectKey) string {
	if successor := live.cluster.find(kind, key); successor != nil {
		return successor.trouble
	}
	return fmt.Sprintf("%s does not exist yet, since %s", live.cluster.describe(kind, key), p.notApplied(live.object, t.places))
}

// secretTrouble has a cause for each place where an ExternalSecret or a PushSecret cannot go yet.
func (p *planner) secretTrouble(t *task) (waits causes) {
	for _, live := range t.externalSecrets() {
		waits.note(cmp.Or(p.troubleOf(t, live, opv1.KindOnePasswordItem, live.ObjectKey), p.checkSecret(live)))
	}
	for _, live := range t.instances {
		for _, successor := range t.successors {
			if successor.Kind == opv1.KindOnePasswordPush {
				key := client.ObjectKey{Namespace: live.Namespace, Name: live.Name + strings.TrimPrefix(successor.Name, t.Name)}
				waits.note(p.troubleOf(t, live, successor.Kind, key))
			}
		}
	}
	if len(waits) > 0 {
		// The policy follows the same commit.
		return waits
	}
	for _, live := range slices.Concat(t.instances, t.externalSecrets()) {
		if policy := live.spec.losingPolicy(); policy != "" {
			waits.add("%s still has deletionPolicy: %s", live, policy)
		}
	}
	return waits
}

// withoutInstances judges an object that is no longer in the clusters by the successors that are.
func (p *planner) withoutInstances(t *task) (waits causes) {
	found := false
	for _, successor := range t.successors {
		for _, live := range p.liveOf(successor) {
			found = true
			waits.note(live.trouble)
		}
	}
	if !found || t.elsewhere {
		return causes{"the cluster has neither it nor its successor; add its cluster with --contexts"}
	}
	return waits
}

// checkSecret returns "" if a live ExternalSecret's Secret is its item's, and outlives it.
func (p *planner) checkSecret(old *oldObject) string {
	c, key := old.cluster, old.secret()
	live, secret, subject := c.find(opv1.KindOnePasswordItem, old.ObjectKey), c.secrets[key], c.describe("Secret", key)
	if live == nil {
		return ""
	}
	if written := live.Object.(*opv1.OnePasswordItem).SecretName(); written != key.Name {
		return fmt.Sprintf("its item writes Secret %q, and not %s; set spec.secretName", written, subject)
	}
	outlives := func(o metav1.OwnerReference) bool { return o.Kind != convert.KindExternalSecret }
	switch {
	case secret == nil:
		return subject + " does not exist"
	case len(secret.OwnerReferences) > 0 && !slices.ContainsFunc(secret.OwnerReferences, outlives):
		return subject + " has no other owner yet, and would be deleted with it; its item needs spec.adopt"
	}
	// The operator removes the keys that it knows.
	label := p.prunableBy(secret)
	if label != "" && hasOwner(secret, "Secret") && !secretplan.IsTrackingKey(label) {
		return fmt.Sprintf("Argo CD would prune %s once it has no owner; give the ExternalSecret a target.template, so that "+
			"its labels are not copied, and remove the Secret's label %s", subject, label)
	}
	return ""
}

func hasOwner(secret metav1.Object, kind string) bool {
	return slices.ContainsFunc(secret.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.Kind == kind })
}

func decode[T opv1.OnePasswordItem | opv1.OnePasswordPush | opv1.SecretsCluster](object manifests.Object) *T {
	decoded := new(T)
	// A field that holds a variable may have another type, and the others are read all the same.
	_ = json.Unmarshal(object.JSON, decoded)
	return decoded
}

// clusterRefOf is for items and pushes, which name their SecretsCluster alike.
func clusterRefOf(text []byte) *opv1.SecretsClusterRef {
	return decode[opv1.OnePasswordPush](manifests.Object{JSON: text}).Spec.SecretsClusterRef
}

func (p *planner) remove(t *task) {
	t.step = Removed
	p.edits.remove(t.Document)
	if convert.IsStore(t.Kind) {
		return
	}
	for _, successor := range t.successors {
		item := decode[opv1.OnePasswordItem](successor)
		if successor.Kind == opv1.KindOnePasswordItem && item.Spec.Adopt && !p.needsAdopt(t, item) {
			p.edits.edit(successor.Document, func(e *editor) { e.delete("spec", "adopt") })
		}
		if recipes := item.Annotations[convert.AnnotationGenerate]; recipes != "" {
			p.edits.edit(successor.Document, func(e *editor) { generateInstead(e, recipes, len(item.Annotations)) })
		}
	}
}

// generateInstead turns a push that has saved a Secret's values into one that generates them where they are missing.
func generateInstead(e *editor, recipes string, annotations int) {
	e.delete("spec", "secretName")
	e.delete("spec", "data")
	e.delete("metadata", "annotations", convert.AnnotationGenerate)
	if annotations == 1 {
		e.delete("metadata", "annotations")
	}
	e.put([]string{"spec", "generate"}, []byte(recipes))
}

// needsAdopt reports whether an item still needs adopt once it has its Secret. One that merges has its permission from that. A
// store's token and Connect's credentials are made by hand before the operator can read, as when a cluster is rebuilt.
func (p *planner) needsAdopt(t *task, item *opv1.OnePasswordItem) bool {
	return item.WritePolicy() == opv1.WritePolicyMerge || p.tokens[item.SecretName()] || isCredentials(t)
}

func isCredentials(t *task) bool {
	return slices.ContainsFunc(t.externalSecrets(), func(live *oldObject) bool {
		secret := live.cluster.secrets[live.secret()]
		return secret != nil && slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), func(value []byte) bool {
			_, err := credentials.ParseFile(value)
			return err == nil
		})
	})
}
