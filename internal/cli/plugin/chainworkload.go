package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"

	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// addWorkload adds the chain of each Secret that a workload uses.
func (c *Chain) addWorkload(ctx context.Context, object client.Object) {
	all, err := c.Cluster.Workloads(ctx, c.Namespace)
	w, _ := workload.Of(object)
	if at := slices.IndexFunc(all, func(other workload.Workload) bool { return other.GetUID() == w.GetUID() }); !c.unchecked("workloads", err) && at >= 0 {
		w = all[at]
	}
	for _, secret := range w.Secrets() {
		for _, item := range c.addSecretWithWriters(ctx, secret) {
			c.addRollout(ctx, w, &item)
		}
	}
	if len(w.Secrets()) == 0 {
		c.add(verdictNote, workload.Key(w.Ref()), "it uses no Secret")
	}
}

// addUsers adds each workload that uses a Secret.
func (c *Chain) addUsers(ctx context.Context, secret string, writers []opv1.OnePasswordItem) {
	all, err := c.Cluster.Workloads(ctx, c.Namespace)
	c.unchecked("workloads", err)
	for _, w := range slices.DeleteFunc(all, func(w workload.Workload) bool { return !slices.Contains(w.Secrets(), secret) }) {
		for i := range writers {
			c.addRollout(ctx, w, &writers[i])
		}
		if len(writers) == 0 {
			c.add(verdictNote, workload.Key(w.Ref()), "it uses Secret %q", secret)
		}
	}
}

// addRollout says whether a workload's pods have the present data of an item's Secret, and if not, why.
func (c *Chain) addRollout(ctx context.Context, w workload.Workload, item *opv1.OnePasswordItem) {
	name, secret, revision := workload.Key(w.Ref()), item.SecretName(), secretplan.ParseRevision(item.Status.Revision)
	operator := c.Cluster.OperatorFor(c.Namespace)
	decision, err := c.Cluster.RestartPolicy(c.Namespace).For(ctx, item, &item.Status)(w)
	if c.unchecked("the settings that roll "+name, err) {
		return
	}
	if operator.Deployment == nil && !decision.Roll {
		c.add(verdictNote, "operator", "its Deployment cannot be seen, so AUTO_RESTART is taken to be off")
	}
	next := "it rolls on the next change"
	if !decision.Roll {
		next = "it does not roll, as " + failure.WithNotes(decision.Why, decision.Warning)
	}
	changed := fmt.Sprintf("Secret %q changed at %s", secret, revision.Time.Format(time.RFC3339))
	switch {
	case w.Kind.Restart == workload.NoRestart, w.TemplateFor != "" && !decision.Roll:
		c.add(verdictOK, name, "%s", decision.Why)
	case c.addStaged(w, item):
	case w.Awaits(&item.Status):
		c.add(verdictBroken, name, "%s, and the rollout is still pending; if that lasts, look at its RolloutFailed Events, and for a staged change of its other Secrets", changed)
	case revision.Count <= 1 || !c.hasOlderPods(ctx, w, revision.Time):
		c.add(verdictOK, name, "it has the present data of Secret %q; %s", secret, next)
	case w.RolledSince(revision.Time):
		c.add(verdictBroken, name, "%s and it was rolled, but older pods still run; %s", changed,
			"they are replaced "+cmp.Or(decision.Why, "as its rollout goes on, so check its progress"))
	case !w.UseOf(secret).Takes(item.Status.ChangedKeys.All()):
		c.add(map[bool]Verdict{true: verdictOK, false: verdictNote}[decision.Roll], name, "%s, but in no key that it uses; %s", changed, next)
	case decision.Roll && item.Status.Restored:
		c.add(verdictOK, name, "%s back to the data that its pods have; %s", changed, next)
	case decision.Roll:
		c.add(verdictBroken, name, "%s, before it opted in, so its pods' variables are older; restart it once", changed)
	default:
		c.add(verdictBroken, name, "%s, so its pods' variables are older. Restart it once; %s", changed, next)
	}
}

// hasOlderPods goes by the pods where they can be seen, and otherwise by the workload.
func (c *Chain) hasOlderPods(ctx context.Context, w workload.Workload, change time.Time) bool {
	var pods corev1.PodList
	if selector, err := metav1.LabelSelectorAsSelector(w.Selector()); err == nil && w.Selector() != nil {
		_ = c.Cluster.List(ctx, &pods, client.InNamespace(c.Namespace), client.MatchingLabelsSelector{Selector: selector})
	}
	// Objects are dated in whole seconds.
	older := func(object metav1.Object) bool { return object.GetCreationTimestamp().Add(time.Second).Before(change) }
	if len(pods.Items) == 0 {
		return w.GetCreationTimestamp().Time.Before(change) && !w.RolledSince(change)
	}
	return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return older(&pod) && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning
	})
}

// RestartPolicy reads the settings for restarts as the operator of a namespace does.
func (c *liveCluster) RestartPolicy(namespace string) *kube.RestartPolicy {
	operator := c.OperatorFor(namespace)
	return &kube.RestartPolicy{Cached: c, Live: asOperator{c, operator}, Default: operator.AutoRestart, Namespace: operator.Namespace}
}

// asOperator reads a Namespace only if the operator may too, since its annotation counts only then.
type asOperator struct {
	*liveCluster
	operator *liveOperator
}

func (a asOperator) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if d := a.operator.Deployment; d != nil {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + d.Namespace + ":" + d.Spec.Template.Spec.ServiceAccountName,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "namespaces", Name: key.Name},
		}}
		if a.Create(ctx, review) == nil && !review.Status.Allowed {
			return nil
		}
	}
	return a.liveCluster.Get(ctx, key, object, options...)
}
