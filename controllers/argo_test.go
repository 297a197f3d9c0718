package controllers_test

import (
	"fmt"
	"time"

	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// argoRollout creates an Argo Rollout, given its annotations and its spec in YAML's flow style.
func (n *tenant) argoRollout(name, annotations, spec string) app {
	GinkgoHelper()
	a := app{n.parse(fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: %s, annotations: {%s}}, spec: {strategy: {canary: {}}, %s}}",
		name, annotations, spec))}
	create(a.Unstructured)
	return a
}

var _ = Describe("Argo Rollouts", onEnvtest, func() {
	const template = "template: {spec: {" + usesDB + "}}"
	install := func() { installCRD("argoproj.io", "v1alpha1", "Rollout") }

	It("are restarted through restartAt, also if their CRD is installed later", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		w.settings.AutoRestart = true
		t.external("main", t.Account, "autoRestart: true")
		w.start()
		t.syncDB()
		t.rotate(two)
		t.expectRollouts(map[app]int64{web: 1})

		install()
		canary, unasked := t.argoRollout("canary", optIn, template), t.argoRollout("unasked", "", template)
		t.argoRollout("broken", optIn, "template: {spec: {containers: [{resources: {limits: {cpu: lots}}}]}}")
		changed := time.Now()
		t.rotate(three)
		t.expectRollouts(map[app]int64{web: 2, canary: 1, unasked: 0})
		t.expectEvent(`Rollouts OnePasswordItem/db: .*Rolling Deployment/web. Rolling Rollout/canary \(with downtime.*\). Not rolling Rollout/unasked \(its kind does not inherit`)
		t.expectEvent("Normal RolledOut Rollout/canary: .*evicts its only pod")

		live := canary.DeepCopy()
		Expect(k8s.Get(ctx, client.ObjectKeyFromObject(live), live)).To(Succeed())
		restartAt, _, err := unstructured.NestedString(live.Object, "spec", "restartAt")
		Expect(err).NotTo(HaveOccurred())
		Expect(time.Parse(time.RFC3339, restartAt)).To(BeTemporally(">", changed))
		unstructured.RemoveNestedField(live.Object, "spec", "restartAt")
		Expect(live.Object["spec"]).To(Equal(canary.Object["spec"]), "a change of the template would start a canary")

		w.start()
		t.expectRollouts(map[app]int64{canary: 1})
	})

	It("hold up no other workload while they cannot be listed, and are restarted once they can", func() {
		install()
		web, canary := t.app("Deployment", "web", optIn, usesDB), t.argoRollout("canary", optIn, "replicas: 2, "+template)
		w.startShared()
		t.syncDB()
		w.intercept(only(requests(http.MethodGet, "/rollouts"), internalError))
		t.rotate(two)
		Eventually(web.rollouts).Should(BeEquivalentTo(1))
		t.expectReason("db", opv1.ReasonSynced, "Argo Rollouts cannot be listed")
		t.expectEvent("Warning Caution OnePasswordItem/db: Argo Rollouts cannot be listed")
		w.start()
		Eventually(canary.rollouts).Should(BeEquivalentTo(1))
		t.expectRollouts(map[app]int64{web: 1, canary: 1})
		Expect(get[opv1.OnePasswordItem](t, "db").Status.Ready().Message).NotTo(ContainSubstring("Argo"))
		Expect(t.events()).NotTo(ContainElement(ContainSubstring("downtime")))
	})

	It("follow a workloadRef, and leave alone a Deployment that only holds the template", func() {
		install()
		holder := t.newApp("Deployment", "holder", optIn, usesDB)
		Expect(unstructured.SetNestedField(holder.Object, int64(0), "spec", "replicas")).To(Succeed())
		create(holder.Unstructured)
		migrating := t.app("Deployment", "migrating", optIn, usesDB)
		ref := func(name string) string {
			return "workloadRef: {apiVersion: apps/v1, kind: Deployment, name: " + name + "}"
		}
		first, second := t.argoRollout("first", "", ref("holder")), t.argoRollout("second", "", ref("migrating"))
		optedOut, dangling := t.argoRollout("out", optOut, ref("migrating")), t.argoRollout("dangling", optIn, ref("absent"))
		w.startShared()
		t.syncDB()
		t.rotate(two)
		t.expectRollouts(map[app]int64{holder: 0, first: 1, migrating: 1, second: 1, optedOut: 0, dangling: 0})
		t.expectEvent(`Deployment/holder \(it only holds the template of Rollout/first\)`)
	})
})

var _ = Describe("The item's Event", func() {
	It("says which workloads roll for a change, and why the others do not", func() {
		t.app("Deployment", "web", optIn, usesDB)
		t.app("Deployment", "out", optOut, usesDB)
		t.app("Deployment", "unrelated", optIn, plain)
		t.app("StatefulSet", "silent", "", usesDB)
		t.app("CronJob", "nightly", optIn, usesDB)
		paused := t.newApp("Deployment", "paused", optIn, usesDB)
		Expect(unstructured.SetNestedField(paused.Object, true, "spec", "paused")).To(Succeed())
		create(paused.Unstructured)
		w.startShared()
		t.syncDB()
		t.rotate(two)
		t.settle()
		Eventually(t.events).Should(ContainElement(`Normal Rollouts OnePasswordItem/db: The data of Secret "db" changed. ` +
			"Rolling Deployment/web. Rolling Deployment/paused (once it is resumed). " +
			"Not rolling Deployment/out (auto-restart is off on the Deployment). " +
			"Not rolling StatefulSet/silent (it has not opted in; annotate it with operator.1password.io/auto-restart=true). " +
			"Not rolling CronJob/nightly (its next job reads the new data)."))
	})
})
