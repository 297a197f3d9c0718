package change_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/secretplan"
)

// step is something that happens in a trial, the time that passes after it, and the verdict by then.
type step struct {
	act  func(s *scene, first, other app)
	wait time.Duration
	want string
}

func pods(old, updated, available int32) func(*scene, app, app) {
	return func(_ *scene, first, _ app) { first.report(old, updated, available) }
}

func scaledTo(replicas, available int32) func(*scene, app, app) {
	return func(_ *scene, first, _ app) { first.scale(replicas).report(0, replicas, available) }
}

func nothing(*scene, app, app) {}

func newImage(_ *scene, first, _ app) {
	first.Template.Spec.Containers = []corev1.Container{{Image: "broken"}}
	first.edited().report(2, 1, 2)
}

func markRemoved(_ *scene, first, _ app) {
	delete(first.Template.Annotations, opv1.AnnotationRollout)
	first.edited().report(0, 2, 2)
}

func overQuota(_ *scene, first, _ app) {
	first.asDeployment().Status.Conditions = []appsv1.DeploymentCondition{
		{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue},
	}
}

func othersPods(available int32) func(*scene, app, app) {
	return func(_ *scene, _, other app) { other.report(0, other.Replicas(), available) }
}

// expectVerdicts takes a first workload through some steps. Only a pass may let the edit reach the other one.
func expectVerdicts(t *testing.T, first app, steps []step) {
	other := deployment("other", 20)
	s := newScene(t, other, first.canary())
	s.wait(0)
	for i, step := range steps {
		step.act(s, first, other)
		s.wait(step.wait)
		s.Expect(s.verdict("first")).To(Equal(step.want), "step %d", i+1)
		reached := []string{"first"}
		if step.want == "pass" {
			reached = append(reached, "other")
		}
		s.Expect(s.written).To(Equal(reached), "step %d", i+1)
		s.Expect(s.restarted).To(Equal(reached), "step %d", i+1)
	}
}

const (
	almostSoak, almostTimeout = soak - time.Second, timeout - time.Second

	noneOfTwo = "0 of 2 new pods became available in 5m"
	reverted  = "halt: its restart was reverted, so its pods may have the old data"
)

func TestARightEditPasses(t *testing.T) {
	for name, c := range map[string]struct {
		first app
		steps []step
	}{
		"once the soak is over": {deployment("first", 2), []step{
			{pods(0, 2, 2), almostSoak, "soaking"}, {nothing, time.Second, "pass"},
		}},
		"only once no old pod is left": {deployment("first", 2), []step{
			{pods(1, 2, 3), 2 * soak, "starting"}, {pods(0, 2, 2), soak, "pass"},
		}},
		"after a whole new soak when a pod is evicted": {deployment("first", 2), []step{
			{pods(0, 2, 2), almostSoak, "soaking"}, {pods(0, 2, 1), almostTimeout, "starting"},
			{pods(0, 2, 2), almostSoak, "soaking"}, {nothing, time.Second, "pass"},
		}},
		"after a whole new soak when the operator restarts": {deployment("first", 2), []step{
			{pods(0, 2, 2), almostSoak, "soaking"},
			{func(s *scene, _, _ app) { s.WatchedSince = s.Now }, almostSoak, "soaking"}, {nothing, time.Second, "pass"},
		}},
		"with 9 of 10 pods before and after": {deployment("first", 10).report(0, 10, 9), []step{
			{pods(0, 10, 8), 2 * soak, "starting"}, {pods(0, 10, 9), soak, "pass"},
		}},
		"with fewer pods, if it wants no more": {deployment("first", 10), []step{{scaledTo(3, 3), soak, "pass"}}},
		"when a node joins during the soak of a DaemonSet": {daemonSet("first", 3), []step{
			{pods(0, 3, 3), almostSoak, "soaking"}, {scaledTo(4, 3), time.Second, "pass"},
		}},
		"with steady progress for longer than the timeout": {statefulSet("first", 4), []step{
			{pods(3, 1, 3), almostTimeout, "starting"}, {pods(2, 2, 3), almostTimeout, "starting"},
			{pods(1, 3, 3), almostTimeout, "starting"}, {pods(0, 4, 3), almostTimeout, "starting"},
			{pods(0, 4, 4), soak, "pass"},
		}},
		"while an autoscaler acts more often than the soak": {deployment("first", 2), []step{
			{pods(0, 2, 2), soak / 5, "soaking"},
			{func(_ *scene, first, _ app) { first.scale(4) }, soak / 5, "soaking"},
			{pods(0, 4, 2), soak / 5, "soaking"}, {scaledTo(3, 3), soak / 5, "soaking"}, {scaledTo(5, 3), soak / 5, "pass"},
		}},
		"when a broken image is repaired": {deployment("first", 2), []step{
			{newImage, time.Hour, "halt: " + noneOfTwo + ", but its pod template has changed for another cause too"},
			{pods(0, 2, 2), almostSoak, "soaking"}, {nothing, time.Second, "pass"},
		}},
	} {
		t.Run(name, func(t *testing.T) { expectVerdicts(t, c.first, c.steps) })
	}
}

func TestASecondEditIsUndoneOnlyIfTheFirstNeverWorked(t *testing.T) {
	for replaced, want := range []string{
		"undo: " + noneOfTwo, "halt: " + noneOfTwo + ", but an undo would also take back the edit before, which has worked",
	} {
		first := deployment("first", 2)
		s := newScene(t, first)
		s.wait(0)
		first.report(2-int32(replaced), 1+int32(replaced), 2)
		s.wait(time.Second)
		again := readerFor("team", first, "password").Item.Status.PendingChange
		again.Items = versions(3)
		s.status("first").PendingChange, s.status("first").Conditions[0].Reason = again, opv1.ReasonChangePending
		s.wait(2 * timeout)
		s.Expect(s.restarted).To(Equal([]string{"first", "first"}))
		s.Expect(s.verdict("first")).To(Equal(want))
	}
}

func TestTheWorkloadThatSecretsWereWrittenForGoesFirst(t *testing.T) {
	s := newScene(t, deployment("better", 1), statefulSet("failed", 3))
	s.status("failed").Previous = &opv1.PreviousData{UndoneFor: "StatefulSet/failed"}
	s.wait(0)
	s.Expect(s.written).To(Equal([]string{"failed"}))
	s.Expect(s.restarted).To(Equal([]string{"failed"}))
}

func TestOnlyAFailureWithNoOtherCauseIsUndone(t *testing.T) {
	for name, steps := range map[string][]step{
		"no new pod becomes available": {
			{pods(2, 1, 2), almostTimeout, "starting"}, {nothing, time.Second, "undo: " + noneOfTwo},
		},
		"it is only scaled meanwhile": {
			{func(_ *scene, first, _ app) { first.scale(3).report(3, 1, 3) }, timeout,
				"undo: 0 of 3 new pods became available in 5m"},
		},
		"all new pods fail during the soak": {
			{pods(0, 2, 2), almostSoak, "soaking"}, {pods(0, 2, 0), almostTimeout, "starting"},
			{nothing, time.Second, "undo: " + noneOfTwo},
		},
		"one pod stays away after an eviction": {
			{pods(0, 2, 2), almostSoak, "soaking"},
			{pods(0, 2, 1), timeout, "halt: 1 of 2 new pods became available in 5m, but those work with the new data"},
		},
		"a pod that comes and goes is no progress": {
			{pods(1, 2, 2), time.Minute, "starting"}, {pods(1, 2, 1), time.Minute, "starting"},
			{pods(1, 2, 2), 3 * time.Minute, "halt: 1 of 2 new pods became available in 5m, but those work with the new data"},
		},
		"it has the condition ReplicaFailure": {
			{overQuota, timeout, "halt: " + noneOfTwo + ", but it has the condition ReplicaFailure"},
		},
		"a workload with the old data has become worse": {
			{othersPods(19), timeout, "halt: " + noneOfTwo +
				", but the workloads with the old data now lack 1 pods too, so that may be revoked"},
		},
		"its controller has not seen it": {
			{func(_ *scene, first, _ app) { first.edited() }, timeout,
				"halt: " + noneOfTwo + ", but its controller has not replaced any"},
		},
		"its mark is removed while it fails":  {{pods(2, 1, 2), time.Minute, "starting"}, {markRemoved, time.Hour, reverted}},
		"its mark is removed during the soak": {{pods(0, 2, 2), almostSoak, "soaking"}, {markRemoved, time.Hour, reverted}},
		"the item says Halt": {
			{func(s *scene, _, _ app) { s.Readers[1].Policy.Undoes = false }, time.Hour, "halt: " + noneOfTwo},
		},
		"no previous data was kept": {
			{func(s *scene, _, _ app) { s.status("first").Previous = nil }, time.Hour, "halt: " + noneOfTwo},
		},
		"it is deleted before it is healthy": {
			{func(s *scene, _, _ app) { s.Readers[1].Users = nil }, time.Hour, "halt: it was removed before it became healthy"},
		},
		"it is scaled to zero after a halt": {
			{markRemoved, 0, reverted}, {scaledTo(0, 0), time.Hour, reverted},
		},
	} {
		t.Run(name, func(t *testing.T) { expectVerdicts(t, deployment("first", 2), steps) })
	}
}

func TestABrokenImageInTheSameCommitHalts(t *testing.T) {
	web := deployment("web", 2)
	s := newScene(t, web)
	newImage(s, web, app{})
	s.wait(time.Hour)
	s.Expect(s.verdict("web")).To(HavePrefix("halt: " + noneOfTwo))
	web.report(0, 2, 2)
	s.wait(soak)
	s.Expect(s.verdict("web")).To(Equal("pass"))
}

func TestWhichWorkloadGoesFirst(t *testing.T) {
	for name, apps := range map[string][]app{
		"the smallest":                     {deployment("a", 3), deployment("best", 2), deployment("c", 3)},
		"a rolling one before Recreate":    {deployment("a", 1).recreating(), deployment("best", 2)},
		"a Deployment before other kinds":  {statefulSet("a", 1), daemonSet("aa", 1), deployment("best", 9)},
		"a Deployment before a Rollout":    {argoRollout("a", 1, ""), deployment("best", 9)},
		"a canary of any kind":             {deployment("a", 1), statefulSet("best", 9).canary()},
		"no canary that is paused":         {deployment("a", 1).paused().canary(), deployment("best", 9)},
		"no canary without replicas":       {deployment("a", 0).canary(), deployment("best", 9)},
		"no canary that is unhealthy":      {deployment("a", 2).report(0, 2, 0).canary(), deployment("best", 9)},
		"no canary that takes another key": {deployment("a", 1).taking("username").canary(), deployment("best", 9)},
		"no Argo Rollout that is paused":   {argoRollout("a", 2, "Paused").canary(), statefulSet("best", 9)},
		"no aborted Argo Rollout":          {argoRollout("a", 2, "Degraded").report(2, 0, 2), deployment("best", 9)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, apps...)
			s.wait(time.Minute)
			s.Expect(s.written).To(ConsistOf("best"))
			s.Expect(s.restarted).To(ConsistOf("best"))
			s.Expect(s.status("a").PendingChange.WaitsFor).To(HaveSuffix("/best"))
		})
	}
}

func TestAnotherWorkloadGoesFirst(t *testing.T) {
	for name, act := range map[string]func(app){
		"for one that is scaled to zero": func(a app) { a.scale(0).report(0, 0, 0) },
		"for one that is paused":         func(a app) { a.paused().edited() },
	} {
		t.Run(name, func(t *testing.T) {
			a := deployment("a", 1)
			s := newScene(t, a, deployment("b", 2), deployment("c", 3))
			s.wait(time.Minute)
			act(a)
			s.wait(almostTimeout)
			s.Expect(s.restarted).To(Equal([]string{"a", "b"}))
			s.Expect(s.verdict("b")).To(Equal("starting"))
			s.Expect(s.status("c").PendingChange.WaitsFor).To(Equal("Deployment/b"))
		})
	}
}

func TestAnEditGoesOnWithoutAWorkloadToTryIt(t *testing.T) {
	only := deployment("only", 1)
	s := newScene(t, only, deployment("idle", 0), deployment("not-opted-in", 1))
	s.Readers[2].Users[0].Rolls = false
	s.wait(time.Minute)
	s.Expect(s.written).To(ConsistOf("only"))
	only.scale(0).report(0, 0, 0)
	s.wait(0)
	s.Expect(s.written).To(ConsistOf("only", "idle", "not-opted-in"))
	s.Expect(s.Readers).To(HaveEach(HaveField("Item.Status.Staged", BeNil())))
}

func TestAWaitingWorkloadThatFailsRestartsOnceTheFirstIsHealthy(t *testing.T) {
	first, failing := deployment("first", 1), deployment("failing", 2)
	s := newScene(t, first, failing, deployment("healthy", 2))
	s.wait(0)
	failing.report(0, 2, 0)
	s.wait(time.Minute)
	s.Expect(s.restarted).To(ConsistOf("first"))
	first.report(0, 1, 1)
	s.wait(0)
	s.Expect(s.verdict("first")).To(Equal("soaking"))
	s.Expect(s.restarted).To(ConsistOf("first", "failing"))
	s.Expect(s.written).To(ConsistOf("first", "failing"))
}

func TestAFieldThatTheFirstWorkloadDoesNotGetIsTriedNext(t *testing.T) {
	s, user, password := newScene(t), deployment("user", 1), deployment("password", 2)
	s.Readers = []change.Reader{
		readerFor("team", user, "username"), readerFor("team", password, "password"),
		readerFor("team", deployment("both", 3), "password", "username"),
	}
	s.wait(0)
	user.report(0, 1, 1)
	s.wait(2 * soak)
	s.Expect(s.restarted).To(Equal([]string{"user", "password"}))
	password.report(0, 2, 2)
	s.wait(soak)
	s.Expect(s.restarted).To(Equal([]string{"user", "password", "both"}))
	s.Expect(s.status("both").Staged).To(BeNil())
}

func TestWhereAnEditIsTried(t *testing.T) {
	for namespaces, want := range map[string][]string{
		"prod test":                {"prod", "test"},
		"prod staging test":        {"staging"},
		"prod staging-a staging-b": {"staging-a"},
	} {
		t.Run(namespaces, func(t *testing.T) {
			s := newScene(t)
			for namespace := range strings.FieldsSeq(namespaces) {
				s.add(namespace, deployment(namespace, 1))
				s.add(namespace, deployment(namespace+"-large", 2))
			}
			s.wait(time.Minute)
			s.Expect(s.written).To(Equal(want))
			s.Expect(s.restarted).To(Equal(want))
		})
	}
}

func TestOtherNamespacesShareTheVerdictOfFirstIn(t *testing.T) {
	const waits = `a workload in namespace "staging"`
	first := deployment("first", 2)
	s := newScene(t, deployment("a", 1).canary(), deployment("b", 1))
	s.add("staging", first)
	s.wait(0)
	s.Expect(s.status("a").PendingChange.WaitsFor).To(Equal(waits))
	overQuota(s, first, app{})
	s.wait(time.Hour)
	s.Expect(s.status("a").PendingChange.WaitsFor).To(Equal(waits + ", which has failed,"))
	s.Expect(s.written).To(ConsistOf("first"))
	first.report(0, 2, 2)
	s.wait(soak)
	s.Expect(s.restarted).To(ConsistOf("first", "a", "b"))
	s.Expect(s.Readers).To(HaveEach(HaveField("Item.Status.Staged", BeNil())))
}

func TestEachNamespaceHasATrialIfFirstInHasNoWorkload(t *testing.T) {
	s := newScene(t, deployment("a", 1), deployment("b", 2))
	s.add("staging", deployment("unused", 1))
	s.Readers[2].Users = nil
	s.wait(time.Minute)
	s.Expect(s.restarted).To(ConsistOf("a"))
	s.Expect(s.status("b").PendingChange.WaitsFor).To(Equal("Deployment/a"))
}

func TestAFailureOutsideFirstInStaysInItsNamespace(t *testing.T) {
	good, bad := deployment("good", 1), deployment("bad", 2)
	s := newScene(t, good, deployment("next", 2))
	s.add("other", bad)
	s.wait(0)
	markRemoved(s, bad, app{})
	good.report(0, 1, 1)
	s.wait(soak)
	s.Expect(s.verdict("bad")).To(Equal(reverted))
	s.Expect(s.restarted).To(ConsistOf("good", "bad", "next"))
}

func TestAnEditWaitsForAWorkloadThatRecoversFromTheUndoOfAnotherItem(t *testing.T) {
	for name, c := range map[string]struct {
		recovers bool
		wait     time.Duration
		want     string
	}{
		"it recovers, and gets a trial":    {true, 0, "starting"},
		"it stays down, and gets the edit": {false, time.Minute, "none"},
	} {
		t.Run(name, func(t *testing.T) {
			web := statefulSet("web", 1).report(0, 1, 0)
			s := newScene(t, web)
			undone := readerFor("team", web)
			undone.Item.Name, undone.Item.UID = "other", "other"
			status := &undone.Item.Status
			status.SecretName, status.PendingChange, status.Items[0].ItemID = "other", nil, "api"
			status.Revision = secretplan.Revision{Count: 3, Time: monday}.String()
			status.Undone, status.Previous = "digest", &opv1.PreviousData{UndoneFor: web.Key()}
			s.Readers = append(s.Readers, undone)

			s.wait(30 * time.Second)
			s.Expect(s.written).To(BeEmpty())
			if c.recovers {
				web.report(0, 1, 1)
			}
			s.wait(c.wait)
			s.Expect(s.restarted).To(Equal([]string{"web"}))
			s.Expect(s.verdict("web")).To(Equal(c.want))
		})
	}
}

func TestACorrectionWaitsWhileTheWorkloadThatFailedTriesAnotherEdit(t *testing.T) {
	failed := statefulSet("failed", 1)
	s := newScene(t, failed)
	readOwnItem(s.status("failed"), "api")
	s.wait(0)
	failed.report(0, 1, 0)

	corrected := readerFor("team", failed, "password")
	corrected.Item.Name, corrected.Item.UID = "corrected", "corrected"
	corrected.Item.Status.Previous = &opv1.PreviousData{UndoneFor: failed.Key()}
	corrected.Item.Status.PendingChange.DueAt = change.Stamp(monday.Add(time.Second))
	s.Readers = append(s.Readers, corrected)
	s.add("team", deployment("healthy", 1))
	s.status("healthy").PendingChange.DueAt = change.Stamp(monday.Add(time.Second))

	s.wait(timeout)
	s.Expect(s.restored).To(Equal([]string{"failed"}))
	s.Expect(s.written).To(Equal([]string{"failed"}))
}
