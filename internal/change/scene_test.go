package change_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// This file carries out the plans of change.Decide, in place of the reconcilers.

const soak, timeout = change.DefaultSoak, change.DefaultTimeout

// app is a healthy workload at first. It uses the Secret of its own name.
type app struct{ workload.Workload }

func newApp(object client.Object, name string, replicas int32) app {
	w, _ := workload.Of(object)
	w.SetName(name)
	w.SetUID(types.UID(name))
	source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}
	w.Template.Spec.Volumes = []corev1.Volume{{VolumeSource: source}}
	return app{w}.scale(replicas).report(0, replicas, replicas)
}

func deployment(name string, replicas int32) app { return newApp(&appsv1.Deployment{}, name, replicas) }

func statefulSet(name string, replicas int32) app {
	return newApp(&appsv1.StatefulSet{}, name, replicas)
}

func daemonSet(name string, nodes int32) app { return newApp(&appsv1.DaemonSet{}, name, nodes) }

func argoRollout(name string, replicas int32, phase string) app {
	return newApp(&workload.Rollout{Status: workload.RolloutStatus{Phase: phase}}, name, replicas)
}

func (a app) asDeployment() *appsv1.Deployment { return a.Object.(*appsv1.Deployment) }

func (a app) recreating() app {
	a.asDeployment().Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return a
}

func (a app) paused() app {
	a.asDeployment().Spec.Paused = true
	return a
}

func (a app) canary() app {
	a.SetAnnotations(map[string]string{opv1.AnnotationCanary: "true"})
	return a
}

// taking limits it to one key.
func (a app) taking(key string) app {
	a.Template.Spec.Volumes[0].Secret.Items = []corev1.KeyToPath{{Key: key}}
	return a
}

func (a app) edited() app {
	a.SetGeneration(a.GetGeneration() + 1)
	return a
}

func (a app) scale(replicas int32) app {
	switch o := a.Object.(type) {
	case *appsv1.Deployment:
		o.Spec.Replicas = &replicas
	case *appsv1.StatefulSet:
		o.Spec.Replicas = &replicas
	case *workload.Rollout:
		o.Spec.Replicas = &replicas
	case *appsv1.DaemonSet:
		// A new node does not change the spec.
		o.Status.DesiredNumberScheduled = replicas
		return a
	}
	return a.edited()
}

// report writes the status, as the workload's controller would. available counts both old and updated pods.
func (a app) report(old, updated, available int32) app {
	switch o := a.Object.(type) {
	case *appsv1.Deployment:
		o.Status.ObservedGeneration, o.Status.Replicas = o.Generation, old+updated
		o.Status.UpdatedReplicas, o.Status.AvailableReplicas = updated, available
	case *appsv1.StatefulSet:
		o.Status.ObservedGeneration, o.Status.Replicas = o.Generation, old+updated
		o.Status.UpdatedReplicas, o.Status.AvailableReplicas = updated, available
	case *appsv1.DaemonSet:
		o.Status.ObservedGeneration, o.Status.CurrentNumberScheduled = o.Generation, old+updated
		o.Status.UpdatedNumberScheduled, o.Status.NumberAvailable = updated, available
	case *workload.Rollout:
		o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.AvailableReplicas = old+updated, updated, available
	}
	return a
}

func versions(version int64) []opv1.ItemVersion {
	return []opv1.ItemVersion{{VaultID: "prod", ItemID: "db", Version: version}}
}

// readerFor returns a Staged reader for one workload, with an edit of some fields due.
func readerFor(namespace string, a app, fields ...string) change.Reader {
	a.SetNamespace(namespace)
	pending := &opv1.PendingChange{Items: versions(2), Since: change.Stamp(monday), DueAt: change.Stamp(monday)}
	for _, field := range fields {
		pending.Fields = append(pending.Fields, opv1.ChangedField{Key: field, ItemID: "db", Field: field})
	}
	item := &opv1.OnePasswordItem{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: a.GetName(), UID: "item-" + a.GetUID()},
		Spec:       opv1.OnePasswordItemSpec{Changes: &opv1.Changes{Strategy: opv1.StrategyStaged}},
		Status: opv1.OnePasswordItemStatus{
			SecretName: a.GetName(), Items: versions(1), PendingChange: pending,
			Revision:   secretplan.Revision{Count: 1, Time: monday.Add(-time.Hour)}.String(),
			Conditions: []opv1.ItemCondition{{Type: opv1.ConditionReady, Reason: opv1.ReasonChangePending}},
		},
	}
	return change.Reader{
		Item: item, Policy: change.PolicyOf(item, nil), TriesFirst: strings.HasPrefix(namespace, "staging"),
		Users: []change.User{{Workload: a.Workload, Rolls: true}},
	}
}

// readOwnItem makes the edit of a reader from readerFor that of another 1Password item.
func readOwnItem(status *opv1.OnePasswordItemStatus, id string) {
	status.Items[0].ItemID = id
	status.PendingChange.Items[0].ItemID = id
	status.PendingChange.Fields[0].ItemID = id
}

// scene is one edit with its readers. The namespaces that start with "staging" are in firstIn.
type scene struct {
	*WithT
	change.Scope
	// written, restarted and restored name the readers in the order in which that has happened to them.
	written, restarted, restored []string
}

// newScene has a new password due for some workloads of one namespace.
func newScene(t *testing.T, apps ...app) *scene {
	s := &scene{WithT: NewWithT(t), Scope: change.Scope{WatchedSince: monday.Add(-time.Hour), Now: monday}}
	for _, a := range apps {
		s.add("team", a)
	}
	return s
}

func (s *scene) add(namespace string, a app) {
	s.Readers = append(s.Readers, readerFor(namespace, a, "password"))
}

func (s *scene) status(name string) *opv1.OnePasswordItemStatus {
	at := slices.IndexFunc(s.Readers, func(r change.Reader) bool { return r.Item.Name == name })
	return &s.Readers[at].Item.Status
}

// wait plans now, and then only at the times that the plans ask for.
func (s *scene) wait(d time.Duration) {
	end := s.Now.Add(d)
	for again := s.settle(); !again.IsZero() && !again.After(end); again = s.settle() {
		s.Expect(again).To(BeTemporally(">", s.Now))
		s.Now = again
	}
	s.Now = end
}

// settle carries out plans until one has no orders. It stops at an undo, which the item reconciler shares.
func (s *scene) settle() (again time.Time) {
	for round := 0; len(s.restored) == 0; round++ {
		s.Expect(round).To(BeNumerically("<", 20), "the plans never come to rest")
		plan := change.Decide(s.Scope)
		if len(plan.Orders) == 0 {
			return plan.Again
		}
		for i := range s.Readers {
			if order, found := plan.Orders[i]; found {
				s.carryOut(&s.Readers[i], order)
			}
		}
	}
	return time.Time{}
}

func (s *scene) carryOut(r *change.Reader, order change.Order) {
	status := &r.Item.Status
	order.ApplyTo(status)
	if order.Restore {
		s.restored = append(s.restored, r.Item.Name)
	}
	if order.Write {
		s.write(r, order)
	}
	for i, u := range r.Users {
		if u.Awaits(status) {
			u.MarkRolled([]*opv1.OnePasswordItemStatus{status}, s.Now)
			app{u.Workload}.edited().report(u.Replicas(), 0, u.Pods().Available)
			r.Users[i].Restarted, s.restarted = true, append(s.restarted, u.GetName())
		}
	}
	status.PendingRollouts, status.Conditions[0].Reason = nil, change.StateOf(status).Reason()
}

func (s *scene) write(r *change.Reader, order change.Order) {
	status, before := &r.Item.Status, r.Item.Status.DeepCopy()
	c := change.Change{Secret: status.SecretName, Before: before, Fields: before.PendingChange.Fields, For: order.WaitsFor}
	c.Rolled = func(w workload.Workload) bool { return w.HasRolledFor(before) }
	for _, f := range c.Fields {
		c.Keys = append(c.Keys, f.Key)
	}
	var users []workload.Workload
	for _, u := range r.Users {
		if u.Rolls {
			users = append(users, u.Workload)
		}
	}
	status.Items, status.PendingChange = before.PendingChange.Items, nil
	status.Revision = secretplan.Revision{Count: secretplan.ParseRevision(before.Revision).Count + 1, Time: s.Now}.String()
	c.Begin(status, !order.Proven, users)
	status.Previous, s.written = c.Previous(status, "previous"), append(s.written, r.Item.Name)
}

// verdict sums up the trial of a reader's workload.
func (s *scene) verdict(name string) string {
	switch status := s.status(name); {
	case slices.Contains(s.restored, name):
		return fmt.Sprintf("undo: %s", status.Staged.Cause)
	case status.Staged.IsHalted():
		return fmt.Sprintf("halt: %s", status.Staged.Cause)
	case len(status.Proven) > 0:
		return "pass"
	case status.Staged == nil || status.Staged.First.Name == "":
		return "none"
	case status.Staged.HealthySince.IsZero():
		return "starting"
	}
	return "soaking"
}
