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
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

func revisionOf(item *opv1.OnePasswordItem) secretplan.Revision {
	return secretplan.ParseRevision(item.Status.Revision)
}

// usesChangedKeys reports whether a workload uses a key of an item's last change.
func usesChangedKeys(w workload.Workload, item *opv1.OnePasswordItem) bool {
	return w.UseOf(item.SecretName()).Takes(item.Status.ChangedKeys.All())
}

// workloads returns those of the namespace, or none where they cannot be read.
func (c *Chain) workloads(ctx context.Context) []workload.Workload {
	all, err := c.Cluster.Workloads(ctx, c.Namespace)
	c.unchecked("workloads", err)
	return all
}

// addWorkload adds the chain of each Secret that a workload uses.
func (c *Chain) addWorkload(ctx context.Context, object client.Object) {
	all := c.workloads(ctx)
	w, _ := workload.Of(object)
	if at := slices.IndexFunc(all, func(other workload.Workload) bool { return other.GetUID() == w.GetUID() }); at >= 0 {
		w = all[at]
	}
	c.addInputs(ctx, w, func(item *opv1.OnePasswordItem) { c.addRollout(ctx, w, item) })
}

// addPod adds the same for one pod, and for its workload what that does next.
func (c *Chain) addPod(ctx context.Context, pod *corev1.Pod) {
	owner, hasOwner := ownerOf(c.workloads(ctx), pod)
	w, name := workload.OfPod(pod), "Pod/"+pod.Name
	c.addInputs(ctx, w, func(item *opv1.OnePasswordItem) {
		secret, revision := item.SecretName(), revisionOf(item)
		switch {
		case revision.Count == 0:
		case revision.Count == 1 || !startedBefore(pod, revision.Time):
			c.add(verdictOK, name, "it has the present data of Secret %q", secret)
		case hasOwner && slices.Contains(owner.Secrets(), secret):
			c.add(verdictNote, name, "it has run since before Secret %q changed", secret)
			c.addRollout(ctx, owner, item)
		case c.distrust(ctx, item) != "":
			c.add(verdictNote, name, "it has run since before Secret %q changed; %s", secret, c.distrust(ctx, item))
		case usesChangedKeys(w, item) && !item.Status.Restored:
			c.add(verdictBroken, name, "it has run since before Secret %q changed at %s, so its variables are older; create it again", secret, revision.Time.Format(time.RFC3339))
		default:
			c.add(verdictNote, name, "it has run since before Secret %q last changed, which did not affect it%s", secret, earlierChanges(revision))
		}
	})
}

// addInputs adds the Secrets that a workload's pods use or pull with, and the pods that fail. after follows each of the
// former's items.
func (c *Chain) addInputs(ctx context.Context, w workload.Workload, after func(*opv1.OnePasswordItem)) {
	var items []opv1.OnePasswordItem
	for _, secret := range w.Secrets() {
		required, _ := w.Requires(secret)
		writers := c.addSecretWithWriters(ctx, secret, map[bool]Verdict{true: verdictBroken, false: verdictNote}[required])
		c.addKeys(ctx, w, secret)
		for i := range writers {
			after(&writers[i])
		}
		items = append(items, writers...)
	}
	pull, err := c.Cluster.pullSecrets(ctx, w)
	c.unchecked("pull Secrets of "+w.Key(), err)
	for _, secret := range pull {
		c.addSecretWithWriters(ctx, secret, verdictBroken)
	}
	if len(w.Secrets())+len(pull) == 0 {
		c.add(verdictNote, w.Key(), "it uses no Secret")
	}
	c.addPods(ctx, w, items)
}

// addUsers adds each workload that uses a Secret.
func (c *Chain) addUsers(ctx context.Context, secret string, writers []opv1.OnePasswordItem) {
	for _, w := range c.workloads(ctx) {
		if !w.DependsOn(secret) {
			// A ServiceAccount that cannot be read names none.
			if pull, _ := c.Cluster.pullSecrets(ctx, w); slices.Contains(pull, secret) {
				c.add(verdictNote, w.Key(), "it pulls its images with Secret %q", secret)
				c.addPods(ctx, w, nil)
			}
			continue
		}
		c.addKeys(ctx, w, secret)
		for i := range writers {
			c.addRollout(ctx, w, &writers[i])
		}
		if c.addPods(ctx, w, writers); len(writers) == 0 {
			c.add(verdictNote, w.Key(), "it uses Secret %q", secret)
		}
	}
}

// addRollout says whether a workload's pods have the present data of an item's Secret, and if not, why.
func (c *Chain) addRollout(ctx context.Context, w workload.Workload, item *opv1.OnePasswordItem) {
	name, secret, revision := w.Key(), item.SecretName(), revisionOf(item)
	if item.Status.SecretName == "" && item.Status.Ready().Status != metav1.ConditionTrue {
		// The item's link says why it has never synced.
		return
	}
	restarts := c.Cluster.RestartPolicy(c.Namespace)
	decision, err := restarts.For(ctx, item, &item.Status)(w)
	if c.unchecked("the settings that roll "+name, err) {
		return
	}
	if c.Cluster.OperatorFor(c.Namespace).Deployment == nil && !decision.Roll {
		c.add(verdictNote, "operator", "its Deployment cannot be seen, so AUTO_RESTART is taken to be off")
	}
	decision = c.unlessIgnored(ctx, decision, secret)
	policy, _, _ := restarts.Changes(ctx, item, &item.Status)
	next := nextRestart(decision, policy.Staged)
	changed := fmt.Sprintf("Secret %q changed at %s", secret, revision.Time.Format(time.RFC3339))
	switch {
	case w.Kind.Restart == workload.NoRestart, w.TemplateFor != "" && !decision.Roll:
		c.add(verdictOK, name, "%s", decision.Why)
	case c.addStaged(w, item):
	case w.Awaits(&item.Status):
		c.add(verdictBroken, name, "%s, and the rollout is still pending; if that lasts, look at its RolloutFailed Events, and for a staged change of its other Secrets", changed)
	case revision.Count <= 1 || !c.hasOlderPods(ctx, w, revision.Time):
		c.add(verdictOK, name, "it has the present data of Secret %q; %s", secret, next)
	case !item.Status.Restored && c.wasRolledBack(ctx, w, item):
		c.add(verdictBroken, name, "%s, and the restart for that was rolled back by %s. Its pods have the earlier data, "+
			"but any new pod gets the Secret's, so do not restart it; %s", changed, w.LastEditor(), wayBack(item))
	case w.RolledSince(revision.Time):
		c.add(verdictBroken, name, "%s and it was rolled, but older pods still run; they are replaced %s", changed,
			cmp.Or(decision.Why, "as its rollout goes on, so check its progress"))
	case c.distrust(ctx, item) != "":
		c.add(verdictNote, name, "%s, and its pods' variables are older; %s", changed, c.distrust(ctx, item))
	case decision.ByReloader && !decision.Roll:
		c.add(verdictBroken, name, "%s, and Reloader has not restarted it; check that Reloader runs", changed)
	default:
		c.addUnrolled(w, item, decision.Roll, changed, next)
	}
}

// unlessIgnored leaves a restart to Reloader only if the Secret does not tell that to ignore it.
func (c *Chain) unlessIgnored(ctx context.Context, d workload.Decision, name string) workload.Decision {
	if !d.ByReloader || d.Roll {
		return d
	}
	secret := cache.SecretMetadata()
	// The Secret's own link says if it cannot be read.
	_ = c.Cluster.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: name}, secret)
	if secret.Annotations[workload.AnnotationReloaderIgnore] == "true" {
		d.ByReloader, d.Why = false, d.Why+", and Reloader is told to ignore the Secret"
	}
	return d
}

// nextRestart says who restarts a workload on the next change.
func nextRestart(d workload.Decision, staged bool) string {
	switch {
	case d.Roll && d.ByReloader && staged:
		return "it rolls on the next change, which the operator does in place of Reloader"
	case d.Roll && d.ByReloader:
		return "both the operator and Reloader restart it on the next change, so remove one of their annotations"
	case d.Roll:
		return "it rolls on the next change"
	case d.ByReloader:
		return "Reloader restarts it on the next change; with spec.changes.strategy: Staged, the operator does that instead"
	}
	return "it does not roll, as " + failure.WithNotes(d.Why, d.Warning)
}

// addUnrolled is for a workload whose pods are older than the last change, and that was not rolled for it.
func (c *Chain) addUnrolled(w workload.Workload, item *opv1.OnePasswordItem, rolls bool, changed, next string) {
	name, revision := w.Key(), revisionOf(item)
	switch uses := usesChangedKeys(w, item); {
	case !uses && rolls:
		c.add(verdictOK, name, "%s, but in no key that it uses; %s", changed, next)
	case !uses:
		c.add(verdictNote, name, "%s, but in no key that it uses%s; %s", changed, earlierChanges(revision), next)
	case rolls && item.Status.Restored:
		c.add(verdictOK, name, "%s back to the data that its pods have; %s", changed, next)
	case rolls:
		c.add(verdictBroken, name, "%s, before it opted in, so its pods' variables are older; restart it once", changed)
	default:
		c.add(verdictBroken, name, "%s, so its pods' variables are older. Restart it once; %s", changed, next)
	}
}

// earlierChanges qualifies what is said of the last change, which is the only one whose keys are known.
func earlierChanges(revision secretplan.Revision) string {
	if revision.Count <= 2 {
		return ""
	}
	return ". It may still lack an earlier change, so restart it if in doubt"
}

// RestartPolicy reads the settings for restarts as the operator of a namespace does.
func (c *liveCluster) RestartPolicy(namespace string) *workloads.RestartPolicy {
	operator := c.OperatorFor(namespace)
	return &workloads.RestartPolicy{Cached: c, Live: asOperator{c, operator}, Default: operator.AutoRestart, Namespace: operator.Namespace}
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
