package plugin

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/workload"
)

// This file looks at the pods at the end of the chain.

// listFor lists the objects that a workload's selector matches.
func (c *Chain) listFor(ctx context.Context, w workload.Workload, list client.ObjectList) error {
	selector, err := metav1.LabelSelectorAsSelector(w.Selector())
	if err != nil || w.Selector() == nil {
		return err
	}
	return c.Cluster.List(ctx, list, client.InNamespace(c.Namespace), client.MatchingLabelsSelector{Selector: selector})
}

// podsOf returns those of a workload's pods that are neither on their way out nor left over, as evicted ones are.
func (c *Chain) podsOf(ctx context.Context, w workload.Workload) []corev1.Pod {
	if pod, isPod := w.Object.(*corev1.Pod); isPod {
		return []corev1.Pod{*pod}
	}
	var pods corev1.PodList
	c.unchecked("pods of "+w.Key(), c.listFor(ctx, w, &pods))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed })
}

// hasOlderPods goes by the pods where they can be seen, and otherwise by the workload.
func (c *Chain) hasOlderPods(ctx context.Context, w workload.Workload, change time.Time) bool {
	pods := c.podsOf(ctx, w)
	if len(pods) == 0 {
		return w.GetCreationTimestamp().Time.Before(change) && !w.RolledSince(change)
	}
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && startedBefore(&pod, change) })
}

// startedBefore reports whether a container has run since before some time. Objects are dated in whole seconds.
func startedBefore(pod *corev1.Pod, at time.Time) bool {
	started := pod.CreationTimestamp.Time
	if len(pod.Status.ContainerStatuses) > 0 {
		started = at
	}
	for _, container := range pod.Status.ContainerStatuses {
		if running := container.State.Running; running != nil && running.StartedAt.Time.Before(started) {
			started = running.StartedAt.Time
		}
	}
	return started.Add(time.Second).Before(at)
}

// addKeys adds a link if a workload needs keys that a Secret lacks.
func (c *Chain) addKeys(ctx context.Context, w workload.Workload, name string) {
	secret, err := c.Cluster.Secret(ctx, c.Namespace, name)
	if err != nil {
		// The Secret's own link has the error.
		return
	}
	_, needed := w.Requires(name)
	if missing := slices.DeleteFunc(needed, func(key string) bool { _, has := secret.Data[key]; return has }); len(missing) > 0 {
		c.add(verdictBroken, w.Key(), "it needs the keys %s, which Secret %q lacks, so its new pods do not start; correct the name, "+
			"or add the field in 1Password", failure.Names(missing), name)
	}
}

// addPods adds the first few pods of a workload that fail. items are those whose Secrets it uses.
func (c *Chain) addPods(ctx context.Context, w workload.Workload, items []opv1.OnePasswordItem) {
	const most = 3
	failing := slices.DeleteFunc(c.podsOf(ctx, w), func(pod corev1.Pod) bool { return isReady(&pod) || pod.Status.Phase == corev1.PodSucceeded })
	for i := range failing[:min(len(failing), most)] {
		cause, verdict := c.whyNotReady(ctx, &failing[i], "its spec", "its imagePullSecrets"), verdictBroken
		if cause == notReadyYet {
			verdict = verdictNote
		}
		var suspects []string
		for _, item := range items {
			revision := revisionOf(&item)
			if revision.Count > 1 && !item.Status.Restored && verdict == verdictBroken && !startedBefore(&failing[i], revision.Time) &&
				usesChangedKeys(w, &item) {
				suspects = append(suspects, fmt.Sprintf("it has the data that Secret %q got at %s. If that is the cause, %s",
					item.SecretName(), revision.Time.Format(time.RFC3339), wayBack(&item)))
			}
		}
		c.add(verdict, "Pod/"+failing[i].Name, "%s", failure.WithNotes(cause, suspects...))
	}
}

func wayBack(item *opv1.OnePasswordItem) string {
	if change.CanUndo(&item.Status) {
		return "run: kubectl onepassword undo -n " + item.Namespace + " opi/" + item.Name
	}
	return "correct the value in 1Password, since no previous data is kept for `kubectl onepassword undo`"
}

// wasRolledBack reports whether a workload's history has a restart for an item's revision that its pod template lacks.
func (c *Chain) wasRolledBack(ctx context.Context, w workload.Workload, item *opv1.OnePasswordItem) bool {
	if w.HasRolledFor(&item.Status) {
		return false
	}
	mark := []byte(workload.Mark(&item.Status))
	if w.Kind.Name == "Deployment" {
		var sets appsv1.ReplicaSetList
		c.unchecked("the history of "+w.Key(), c.listFor(ctx, w, &sets))
		return slices.ContainsFunc(sets.Items, func(set appsv1.ReplicaSet) bool {
			return bytes.Contains([]byte(set.Spec.Template.Annotations[opv1.AnnotationRollout]), mark)
		})
	}
	var revisions appsv1.ControllerRevisionList
	c.unchecked("the history of "+w.Key(), c.listFor(ctx, w, &revisions))
	return slices.ContainsFunc(revisions.Items, func(r appsv1.ControllerRevision) bool { return bytes.Contains(r.Data.Raw, mark) })
}

// ownerOf returns the workload whose selector matches a pod that has a controller.
func ownerOf(all []workload.Workload, pod *corev1.Pod) (workload.Workload, bool) {
	for _, w := range all {
		selector, err := metav1.LabelSelectorAsSelector(w.Selector())
		if err == nil && metav1.GetControllerOf(pod) != nil && selector.Matches(labels.Set(pod.Labels)) {
			return w, true
		}
	}
	return workload.Workload{}, false
}
