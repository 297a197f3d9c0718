package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/credentials"
)

// The functions in this file decide whether an object can be pruned without a loss, and remove it.

// verdict is the zero value where nothing is in the way. One that waits without a reason waits for a commit to be applied.
type verdict struct {
	waits bool
	why   string
}

func waitsAs(format string, args ...any) verdict { return verdict{true, fmt.Sprintf(format, args...)} }

// waits reports whether a verdict keeps an object waiting, and notes why.
func (t *task) waits(v verdict) bool {
	if v.waits {
		t.step, t.message = Waiting, v.why
	}
	return v.waits
}

// judge records the verdict on one of the operator's objects.
func (c *Cluster) judge(kind string, object client.Object, suspended bool, observed int64, ready metav1.Condition) {
	key := client.ObjectKeyFromObject(object)
	subject := c.describe(kind, key)
	var v verdict
	switch {
	case suspended || object.GetDeletionTimestamp() != nil:
		v = waitsAs("%s is suspended, or is being deleted", subject)
	case observed != object.GetGeneration():
		v = waitsAs("the operator has not handled %s yet; if that lasts, check that it runs and watches the namespace", subject)
	case ready.Status != metav1.ConditionTrue:
		v = waitsAs("%s is not Ready: %s: %s", subject, ready.Reason, ready.Message)
	}
	c.readiness[kind][key] = v
}

func (c *Cluster) readinessOf(kind string, key client.ObjectKey) verdict {
	v, exists := c.readiness[kind][key]
	return cmp.Or(v, verdict{waits: !exists})
}

// waitsFor returns the first thing that keeps an object from being removed.
func (p *planner) waitsFor(t *task) verdict {
	if convert.IsStore(t.Kind) {
		return cmp.Or(p.successorReadiness(t), p.useInFiles(t))
	}
	var verdicts []verdict
	for _, live := range slices.Concat(t.instances, t.externalSecrets()) {
		if live.spec.losingPolicy() != "" {
			verdicts = append(verdicts, waitsAs("%s still has deletionPolicy: %s", live, live.spec.losingPolicy()))
		}
	}
	for _, live := range t.externalSecrets() {
		verdicts = append(verdicts, live.cluster.readinessOf(opv1.KindOnePasswordItem, live.ObjectKey), live.secretVerdict())
	}
	for _, live := range t.instances {
		for i := 0; t.Kind == convert.KindPushSecret && i < len(t.successors); i++ {
			key := live.ObjectKey
			key.Name += strings.TrimPrefix(t.successors[i].Name, t.Name)
			verdicts = append(verdicts, live.cluster.readinessOf(opv1.KindOnePasswordPush, key))
		}
	}
	if len(verdicts) == 0 {
		verdicts = p.withoutInstances(t)
	}
	verdicts = append(verdicts, p.otherCluster(t))
	// The policy follows the commit too, so it is worth a word only once the successor is there.
	if slices.Contains(verdicts, verdict{waits: true}) {
		return verdict{waits: true}
	}
	return cmp.Or(verdicts...)
}

// withoutInstances judges an object that is no longer in the clusters by the successors that are.
func (p *planner) withoutInstances(t *task) (verdicts []verdict) {
	first := t.successors[0]
	stands := func(key client.ObjectKey) bool {
		if t.clusterScoped() {
			return key.Namespace == first.Namespace && mayBe(first.Name, key.Name)
		}
		return t.mayBeNamed(key.Name) && t.mayBeIn(key.Namespace)
	}
	for _, c := range p.clusters {
		for key, v := range c.readiness[first.Kind] {
			if stands(key) {
				verdicts = append(verdicts, v)
			}
		}
	}
	if len(verdicts) == 0 || t.elsewhere {
		return []verdict{waitsAs("the cluster has neither it nor its successor; add its cluster with --contexts")}
	}
	return verdicts
}

// secretVerdict says whether a live ExternalSecret's Secret is its item's, and outlives it.
func (o *oldObject) secretVerdict() verdict {
	c, key := o.cluster, o.secret()
	written, secret, subject := c.secretNames[o.ObjectKey], c.secrets[key], c.describe("Secret", key)
	switch {
	case written == "":
		return verdict{waits: true}
	case written != key.Name:
		return waitsAs("its item writes Secret %q, and not %s; set spec.secretName", written, subject)
	case secret == nil:
		return waitsAs("%s does not exist", subject)
	case len(secret.OwnerReferences) > 0 && !slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind != convert.KindExternalSecret }):
		return waitsAs("%s has no other owner yet, and would be deleted with it; its item needs spec.adopt", subject)
	case c.argoWouldPrune(secret):
		return waitsAs("Argo CD would prune %s once it has no owner; remove its label %s", subject, argoLabel)
	}
	return verdict{}
}

// argoLabel is how Argo CD before 3.0 tracks objects. External Secrets copies it to the Secret.
const argoLabel = "app.kubernetes.io/instance"

func (c *Cluster) argoWouldPrune(secret *corev1.Secret) bool {
	return slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == secret.UID }) &&
		slices.ContainsFunc(c.appliers, func(a *applier) bool { return a.argo && a.name == secret.Labels[argoLabel] })
}

func (p *planner) remove(t *task) {
	t.step = Removed
	p.edits.remove(t.Document)
	if convert.IsStore(t.Kind) {
		return
	}
	for _, successor := range t.successors {
		var item opv1.OnePasswordItem
		if successor.Kind == opv1.KindOnePasswordItem && json.Unmarshal(successor.JSON, &item) == nil && item.Spec.Adopt && !p.needsAdopt(t, &item) {
			p.edits.edit(successor.Document, func(e *editor) { e.delete("spec", "adopt") })
		}
	}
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
