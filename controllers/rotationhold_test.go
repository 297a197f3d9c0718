package controllers_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	onRequest = "generate: {generated: {previousField: old}, cookie: {}}"
	usesKey   = "containers: [{name: app, image: app, envFrom: [{secretRef: {name: key}}]}]"
	holdsKey  = opv1.FieldRotationPrefix + "generated:holds"
)

func mountsKey(mount string) string {
	return "containers: [{name: app, image: app, volumeMounts: [{name: v, mountPath: /v, " + mount + "}]}], " +
		"volumes: [{name: v, secret: {secretName: key}}]"
}

func takesOfKey(key string) string {
	return "containers: [{name: app, image: app, env: [{name: K, valueFrom: {secretKeyRef: {name: key, key: " + key + "}}}]}]"
}

// rotateOnce requests a rotation, and waits until the tenant's Secret has it.
func (n *tenant) rotateOnce(request string) {
	GinkgoHelper()
	before := n.data("key")["generated"]
	n.requestRotation(request)
	Eventually(n.data).WithArguments("key").Should(HaveKeyWithValue("old", before))
	Eventually(n.data).WithArguments("key").ShouldNot(HaveKeyWithValue("generated", before))
	n.expectPush("key", opv1.ReasonSynced)
}

// awaitNextSecond lets the clock pass the second in which something has happened, as Kubernetes dates no finer.
func awaitNextSecond() {
	GinkgoHelper()
	Eventually(time.Now).Should(BeTemporally(">", time.Now().Add(time.Second)))
}

func (a app) patch(text string) {
	GinkgoHelper()
	Expect(k8s.Patch(ctx, a.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(text)))).To(Succeed())
}

// release gives the workload a new template, as another tool and the workload's controller would.
func (a app) release() {
	GinkgoHelper()
	a.patch(`{"spec":{"template":{"metadata":{"annotations":{"theirs":"y"}}}}}`)
	labels := map[string]string{"app": a.GetName()}
	meta := metav1.ObjectMeta{
		Namespace: a.GetNamespace(), Name: a.GetName() + "-2", Labels: labels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(a, a.GroupVersionKind())},
	}
	if deployment, is := a.live().Object.(*appsv1.Deployment); is {
		set := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: deployment.Spec.Selector, Template: deployment.Spec.Template}}
		create(set)
		set.Status.Replicas = 1
		Expect(k8s.Status().Update(ctx, set)).To(Succeed())
	} else {
		revision := &appsv1.ControllerRevision{ObjectMeta: meta, Revision: 2}
		revision.Data.Raw = []byte("{}")
		create(revision)
	}
	a.setHealth(true)
}

// keepOldPods gives the workload the status of one whose controller has seen its template, and replaces no pod.
func (a app) keepOldPods() {
	GinkgoHelper()
	status := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"updatedReplicas":0}}`, a.live().GetGeneration())
	Expect(k8s.Status().Patch(ctx, a.DeepCopy(), client.RawPatch(types.MergePatchType, status))).To(Succeed())
}

func startSecondPlane() *testbed.ControlPlane {
	GinkgoHelper()
	start := testbed.StartInMemory
	if isOnEnvtest() {
		start = func() (*testbed.ControlPlane, error) { return testbed.Start() }
	}
	second, err := start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(second.Stop)
	if isOnEnvtest() {
		Expect(second.Install()).To(Succeed())
	}
	return second
}

var _ = Describe("A rotation", func() {
	start := func() {
		t.writable("")
		w.start()
		t.push("key", "key", onRequest)
		t.item("key", "itemPath: op://Backups/key")
		t.expectReason("key", opv1.ReasonSynced)
	}
	running := func(a app) app {
		create(a.Unstructured)
		a.setHealth(true)
		awaitNextSecond()
		return a
	}
	expectHeld := func(n *tenant, inMessage ...string) {
		GinkgoHelper()
		n.requestRotation("2")
		n.expectPush("key", opv1.ReasonRotationHeld, inMessage...)
		Consistently(n.generatedValues, 3*w.timing.Grace).Should(HaveLen(2))
	}

	DescribeTable("waits for a workload that nothing restarts", func(kind, pod string, restart func(app)) {
		start()
		web := running(t.newApp(kind, "web", "", pod))
		t.rotateOnce("1")
		expectHeld(t, kind+"/web has not restarted", "rollout restart "+strings.ToLower(kind)+"/web")
		By("not taking an opt-in for a restart")
		web.patch(`{"metadata":{"annotations":{"` + opv1.AnnotationAutoRestart + `":"true"}}}`)
		web.setHealth(true)
		w.start()
		Consistently(t.generatedValues, 3*w.timing.Grace).Should(HaveLen(2))
		restart(web)
		Eventually(t.generatedValues).Should(HaveLen(3))
	},
		Entry("until kubectl does", "StatefulSet", usesKey, func(a app) {
			a.patch(fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().Format(time.RFC3339)))
			a.setHealth(true)
		}),
		Entry("until a Deployment's next release", "Deployment", takesOfKey("generated"), app.release),
		Entry("until a DaemonSet's next release, if it mounts a subPath", "DaemonSet", mountsKey("subPath: generated"), app.release),
	)

	DescribeTable("waits for pods that a restart does not replace", func(kind, spec, advice string) {
		start()
		web := t.newApp(kind, "web", optIn, usesKey)
		for field, value := range t.parse("{kind: Spec, " + spec + "}").Object {
			if field != "kind" && field != "metadata" {
				Expect(unstructured.SetNestedField(web.Object, value, "spec", field)).To(Succeed())
			}
		}
		running(web)
		t.rotateOnce("1")
		Eventually(web.rollouts).Should(BeEquivalentTo(1))
		web.keepOldPods()
		expectHeld(t, kind+"/web, which still has older pods", advice)
		web.setHealth(true)
		Eventually(t.generatedValues).Should(HaveLen(3))
	},
		Entry("under OnDelete", "StatefulSet", "updateStrategy: {type: OnDelete}", "as you delete its pods"),
		Entry("below a partition", "StatefulSet", "updateStrategy: {rollingUpdate: {partition: 1}}", "as its rollout goes on"),
		Entry("while paused", "Deployment", "paused: true", "once it is resumed"),
	)

	It("does not wait for a mounted file, another key, a CronJob or a workload without pods, and writes no hold", func() {
		start()
		running(t.newApp("StatefulSet", "file", "", mountsKey("readOnly: true")))
		running(t.newApp("Deployment", "restarting-file", optIn, mountsKey("readOnly: true")))
		running(t.newApp("Deployment", "cookie", optIn, takesOfKey("cookie")))
		t.app("CronJob", "cron", "", usesKey)
		idle := t.app("Deployment", "idle", "", usesKey)
		idle.patch(`{"spec":{"replicas":0}}`)
		idle.setHealth(true)
		for _, request := range []string{"1", "2", "3"} {
			t.rotateOnce(request)
		}
		Expect(t.stored("key")).NotTo(HaveKey(holdsKey))
	})

	It("waits for a copy, and for no other tenant's item", func() {
		other, home := w.newTenant(), w.newHome()
		home.writable("shareWith: {namespaces: ['*']}, changes: {keepPrevious: 1h}")
		create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: t.ns, Name: "default"}})
		w.start()
		home.push("key", "key", onRequest)
		home.item("key", "itemPath: op://Backups/key, copyTo: {namespaces: ["+t.ns+"]}")
		other.item("key", "itemPath: op://Backups/key")
		for _, n := range []*tenant{home, t, other} {
			n.expectReason("key", opv1.ReasonSynced)
		}
		running(other.newApp("Deployment", "web", "", usesKey))
		edit(other, "key", func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
		home.rotateOnce("1")
		Eventually(t.data).WithArguments("key").Should(Equal(home.data("key")))
		Eventually(now[opv1.OnePasswordItem](t, "key")).Should(HaveField("Status.Previous", Not(BeNil())))
		edit(t, "key", func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationUndo, "1") })
		t.expectReason("key", opv1.ReasonUndone)
		expectHeld(home, fmt.Sprintf(`OnePasswordItem "key" in namespace %q has a change that is undone`, t.ns))
		edit(t, "key", func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationRefresh, "1") })
		Eventually(home.generatedValues).Should(HaveLen(3))
	})

	It("stays held through a typo in copyTo, until the Secret that stays is deleted", func() {
		home := w.newHome()
		home.writable("shareWith: {namespaces: ['*']}")
		create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: t.ns, Name: "default"}})
		w.start()
		home.push("key", "key", onRequest)
		home.item("key", "itemPath: op://Backups/key, copyTo: {namespaces: ["+t.ns+"]}")
		t.expectReason("key", opv1.ReasonSynced)
		running(t.newApp("Deployment", "web", "", usesKey))
		home.rotateOnce("1")
		expectHeld(home, "Deployment/web")
		copyTo := func(selection *opv1.NamespaceSelection, wantHold string) {
			GinkgoHelper()
			edit(home, "key", func(i *opv1.OnePasswordItem) { i.Spec.CopyTo = selection })
			if selection == nil || selection.Namespaces[0] != t.ns {
				Eventually(gone[opv1.OnePasswordItem](t, "key")).Should(BeTrue())
			}
			expectHeld(home, wantHold)
		}
		copyTo(&opv1.NamespaceSelection{Namespaces: []string{"taem"}}, "no longer keeps its Secrets")
		copyTo(&opv1.NamespaceSelection{Namespaces: []string{t.ns}}, "Deployment/web")
		copyTo(nil, "no longer keeps its Secrets")
		Expect(get[opv1.OnePasswordItem](home, "key").Status.Copies.Retained).To(ConsistOf(t.ns))
		remove(get[corev1.Secret](t, "key"))
		Eventually(home.generatedValues).Should(HaveLen(3))
		Eventually(now[opv1.OnePasswordItem](home, "key")).Should(HaveField("Status.Copies", BeNil()))
	})

	It("does not wait for a workload whose Secret lacks the value", func() {
		start()
		t.item("cookie", "itemPath: op://Backups/key, data: {C: cookie}")
		t.expectReason("cookie", opv1.ReasonSynced)
		running(t.newApp("Deployment", "web", "", "containers: [{name: app, image: app, envFrom: [{secretRef: {name: cookie}}]}]"))
		t.rotateOnce("1")
		t.Set("Backups", "key", "cookie", "by hand")
		Eventually(t.data).WithArguments("cookie").Should(HaveKeyWithValue("C", "by hand"))
		t.rotateOnce("2")
	})

	It("leaves a previous field that a person wrote, even with adopt", func() {
		t.writable("")
		t.Add("Backups", standin.NewItem("key", "generated", one, "old", two))
		w.start()
		t.push("key", "key", "adopt: true, "+everyMinute)
		t.expectPush("key", opv1.ReasonItemConflict, `the field "old"`, "did not write")
		Expect(t.Written()).To(BeEmpty())
		t.Set("Backups", "key", "old", "")
		t.expectPush("key", opv1.ReasonSynced)
		Expect(t.stored("key")).To(HaveKeyWithValue("old", one))
	})

	It("is held in every cluster while one holds it", func() {
		start()
		first := plane
		second := startSecondPlane()
		in := func(cluster *testbed.ControlPlane) { plane, k8s = cluster, cluster.Client }
		in(second)
		DeferCleanup(in, first)
		create(testbed.NewNamespace(t.ns))
		t.external("main", t.Account, "writableVaults: [Backups]")
		t.push("key", "key", onRequest)
		t.item("key", "itemPath: op://Backups/key")
		config, err := second.As(testbed.OperatorNamespace, testbed.OperatorName)
		Expect(err).NotTo(HaveOccurred())
		w.config = config
		w.launch(manager.Options{})
		t.expectReason("key", opv1.ReasonSynced)
		lagging := running(t.newApp("StatefulSet", "web", "", usesKey))

		By("asking only the cluster that wrote the value, while the other lags")
		in(first)
		web := running(t.newApp("StatefulSet", "web", optIn, usesKey))
		t.rotateOnce("1")
		Eventually(web.rollouts).Should(BeEquivalentTo(1))
		web.setHealth(true)
		Eventually(t.stored).WithArguments("key").Should(HaveKeyWithValue(holdsKey, ContainSubstring("=")))
		expectHeld(t, "the push of another cluster holds it")
		in(second)
		lagging.release()
		Eventually(t.generatedValues).Should(HaveLen(3))

		By("asking only the other, while the first lags")
		Eventually(t.data).WithArguments("key").Should(HaveKeyWithValue("generated", t.generatedValues()[2]))
		remove(lagging.Unstructured)
		t.requestRotation("3")
		t.expectPush("key", opv1.ReasonRotationHeld, "the push of another cluster holds it")
		Consistently(t.generatedValues, 10*w.timing.WriteWait).Should(HaveLen(3))
		in(first)
		web.setHealth(true)
		Eventually(t.generatedValues).Should(HaveLen(4))
	})
})
