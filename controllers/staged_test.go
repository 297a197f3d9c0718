package controllers_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/workload"
)

// wrong starts every value with which no pod becomes available.
const wrong = marker + "-wrong"

const staged = "strategy: Staged, soak: 2s, timeout: 4s"

// playPods waits until the namespace's workloads run.
func (n *tenant) playPods(apps ...app) {
	GinkgoHelper()
	DeferCleanup(plane.PlayPods(ctx, n.ns, func(d data) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(d)), func(value string) bool { return strings.HasPrefix(value, wrong) })
	}))
	for _, a := range apps {
		Eventually(a.health).Should(Equal(workload.Healthy))
	}
	// The operator's cache has to see that too.
	n.refreshDB("with pods")
}

func (a app) live() workload.Workload {
	GinkgoHelper()
	live := workload.KindNamed(a.GetKind()).New()
	Expect(k8s.Get(ctx, client.ObjectKeyFromObject(a), live.Object)).To(Succeed())
	return live
}

func (a app) health() workload.Health { return a.live().Health() }

func (a app) setHealth(available bool) {
	GinkgoHelper()
	Expect(plane.SetHealth(ctx, a.live(), available)).To(Succeed())
}

// appWith creates a workload that has opted in and uses the Secret "db", with a field of its spec set.
func appWith[T string | bool | int64](kind, name string, value T, path ...string) app {
	GinkgoHelper()
	a := t.newApp(kind, name, optIn, usesDB)
	Expect(unstructured.SetNestedField(a.Object, value, append([]string{"spec"}, path...)...)).To(Succeed())
	create(a.Unstructured)
	return a
}

func takes(key string) string {
	return "containers: [{name: a, image: a, env: [{name: V, valueFrom: {secretKeyRef: {name: db, key: " + key + "}}}]}]"
}

// syncDBWith creates the item "db" with some spec.changes, and waits for its Secret.
func (n *tenant) syncDBWith(changes string) {
	GinkgoHelper()
	n.item("db", "itemPath: "+dbPath+", changes: {"+changes+"}")
	n.expectReason("db", opv1.ReasonSynced)
}

func dbStatus() *opv1.OnePasswordItemStatus { return &get[opv1.OnePasswordItem](t, "db").Status }

// expectFinalRollouts also waits for the end of a staged change.
func expectFinalRollouts(want map[app]int64) {
	GinkgoHelper()
	t.settle()
	Eventually(dbStatus).Should(And(HaveField("Staged", BeNil()), HaveField("PendingRollouts", BeEmpty())))
	t.expectRollouts(want)
}

var _ = Describe("A staged change", func() {
	Context("of three Deployments", func() {
		var small, b, c app
		begin := func(changes string) {
			GinkgoHelper()
			b, c = appWith("Deployment", "b", int64(2), "replicas"), appWith("Deployment", "c", int64(3), "replicas")
			small = t.app("Deployment", "small", optIn, usesDB)
			t.external("main", t.Account, "changes: {"+changes+"}")
			w.start()
			t.syncDB()
			t.playPods(small, b, c)
		}
		halt := func() {
			GinkgoHelper()
			begin(staged + ", onFailure: Halt")
			t.rotate(wrong)
			t.expectReason("db", opv1.ReasonRolloutHalted, "Deployment/small has failed", "2 other workloads")
		}

		undoesAndGoesOn := func() {
			begin(staged)
			t.Set("Prod", "db", "password", wrong)
			t.expectReason("db", opv1.ReasonUndone, "because Deployment/small failed")
			Expect(t.data("db")).To(HaveKeyWithValue("password", one))
			expectFinalRollouts(map[app]int64{small: 2, b: 0, c: 0})
			Eventually(small.health).Should(Equal(workload.Healthy))
			t.expectEvent(`Rollouts OnePasswordItem/db: .*Rolling Deployment/small \(first\). Rolling Deployment/b, Deployment/c \(once Deployment/small has`)
			t.expectEvent(`Normal Reverted OnePasswordItem/db: .*changed "password"`)
			t.expectEvent("Warning Undone")
			Expect(w.metric("changes")).To(Equal(map[string]float64{"pending": 0, "staged": 0, "halted": 0, "undone": 1}))
			Expect(w.metric("change_results_total")).To(And(HaveKeyWithValue("written", 1.0), HaveKeyWithValue("undone", 1.0)))

			t.rotate(two)
			expectFinalRollouts(map[app]int64{small: 3, b: 1, c: 1})
			t.expectReason("db", opv1.ReasonSynced, "in step")
		}
		It("undoes a wrong value after one restart, and lets a good one reach all", undoesAndGoesOn)
		It("does so with the shipped role and the real CRD", onEnvtest, undoesAndGoesOn)

		It("makes no request while it waits for the soak", func() {
			begin("strategy: Staged, soak: 20s")
			t.rotate(two)
			t.expectReason("db", opv1.ReasonSynced, "must stay healthy until")
			time.Sleep(time.Second)
			Expect(requestsIn(17 * time.Second)).To(BeEmpty())
			Expect(b.rollouts()).To(BeZero())
			expectFinalRollouts(map[app]int64{small: 1, b: 1, c: 1})
		})

		It("fails when the first workload does not stay healthy", func() {
			begin("strategy: Staged, soak: 20s, timeout: 4s")
			t.rotate(two)
			t.expectReason("db", opv1.ReasonSynced, "must stay healthy until")
			small.setHealth(false)
			t.expectReason("db", opv1.ReasonUndone, "0 of 1 new pods became available in 4s")
			expectFinalRollouts(map[app]int64{small: 2, b: 0, c: 0})
		})

		It("halts with the data in place, and goes on when the workload recovers", func() {
			halt()
			Expect(t.data("db")).To(HaveKeyWithValue("password", wrong))
			small.setHealth(true)
			expectFinalRollouts(map[app]int64{small: 1, b: 1, c: 1})
			t.expectReason("db", opv1.ReasonSynced)
		})

		DescribeTable("stays halted", func(act func()) {
			halt()
			act()
			w.start()
			Consistently(func() int64 { return b.rollouts() + c.rollouts() }, 10*time.Second).Should(BeZero())
			Expect(health(get[opv1.OnePasswordItem](t, "db"))).To(Equal("Failed Degraded"))
		},
			Entry("when the workload is deleted", func() { remove(small.Unstructured) }),
			Entry("when the SecretsCluster is deleted", func() { remove(get[opv1.SecretsCluster](t, "main")) }),
			Entry("after a refresh", func() { t.refreshDB("again") }),
		)

		It("is undone by the command in its message", func() {
			halt()
			t.runAdvice("db")
			t.expectReason("db", opv1.ReasonUndone, "was undone, so")
			expectFinalRollouts(map[app]int64{small: 2, b: 0, c: 0})
		})

		It("goes to all once the strategy is AllAtOnce", func() {
			halt()
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Changes = &opv1.Changes{Strategy: opv1.StrategyAllAtOnce} })
			expectFinalRollouts(map[app]int64{small: 1, b: 1, c: 1})
		})

		It("restarts only the first workload when the value is put back in 1Password", func() {
			halt()
			t.rotate(one)
			expectFinalRollouts(map[app]int64{small: 2, b: 0, c: 0})
			t.expectReason("db", opv1.ReasonSynced)
			Eventually(previousSecrets).Should(BeEmpty())
		})

		It("tries a second wrong value on the same workload, and then restores what was there before both", func() {
			begin(staged)
			t.rotate(wrong)
			Eventually(small.health).Should(Equal(workload.Unhealthy))
			t.rotate(wrong + "-again")
			t.expectReason("db", opv1.ReasonUndone)
			Expect(t.data("db")).To(HaveKeyWithValue("password", one))
			expectFinalRollouts(map[app]int64{small: 3, b: 0, c: 0})
		})

		It("also restarts, in an undo, the workloads that got new pods meanwhile", func() {
			halt()
			later := t.app("Deployment", "later", optIn, usesDB)
			edit(t, "b", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(5)) })
			t.runAdvice("db")
			expectFinalRollouts(map[app]int64{small: 2, later: 1, b: 2, c: 0})
		})

		It("also restarts one that has become unhealthy while it waited", func() {
			halt()
			b.setHealth(false)
			t.runAdvice("db")
			expectFinalRollouts(map[app]int64{small: 2, b: 1, c: 0})
		})

		It("is reported as halted while the first workload cannot be restarted", func() {
			begin(staged)
			w.intercept(only(requests(http.MethodPatch, "/deployments/small"), cutOff))
			t.rotate(two)
			t.expectReason("db", opv1.ReasonRolloutHalted, "has not been restarted")
			w.intercept(nil)
			expectFinalRollouts(map[app]int64{small: 1, b: 1, c: 1})
		})

		It("never goes back to data that someone put in by hand", func() {
			begin(staged)
			w.stop()
			t.store("db", "password", "by hand")
			t.Set("Prod", "db", "password", wrong)
			w.start()
			t.expectReason("db", opv1.ReasonRolloutHalted, "No previous data")
		})

		It("picks another workload when the first is deleted before its result", func() {
			begin("strategy: Staged, soak: 5s")
			t.rotate(two)
			t.expectReason("db", opv1.ReasonSynced, "must stay healthy")
			remove(small.Unstructured)
			t.expectReason("db", opv1.ReasonSynced, "Deployment/b has restarted first")
			Expect(c.rollouts()).To(BeZero())
			expectFinalRollouts(map[app]int64{b: 1, c: 1})
		})

		It("waits while the item is suspended", func() {
			begin(staged)
			t.rotate(wrong)
			Eventually(small.rollouts).Should(BeEquivalentTo(1))
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
			Consistently(t.data, 10*time.Second).WithArguments("db").Should(HaveKeyWithValue("password", wrong))
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = false })
			t.expectReason("db", opv1.ReasonUndone)
			expectFinalRollouts(map[app]int64{small: 2, b: 0, c: 0})
		})

		It("is undone by a new leader during a Connect outage", func() {
			begin(staged)
			t.rotate(wrong)
			Eventually(small.rollouts).Should(BeEquivalentTo(1))
			w.stop()
			t.Break(standin.Fault{How: standin.Drop})
			w.launchCandidate()
			t.expectPassword(one)
			Eventually(small.rollouts, time.Minute).Should(BeEquivalentTo(2))
			Expect(health(get[opv1.OnePasswordItem](t, "db"))).To(Equal("Failed Degraded"))
			t.Heal()
			t.expectReason("db", opv1.ReasonUndone)
			Expect([]int64{b.rollouts(), c.rollouts()}).To(HaveEach(BeZero()))
		})

		It("halts instead where the previous data could not be kept", func() {
			begin(staged)
			w.intercept(only(requests(http.MethodPost, "/secrets"), answer(http.StatusForbidden, "Forbidden")))
			t.rotate(wrong)
			t.expectEvent("Warning PreviousDataNotKept OnePasswordItem/db: .*cannot be undone")
			t.expectReason("db", opv1.ReasonRolloutHalted, "No previous data was kept")
			Expect(b.rollouts()).To(BeZero())
		})

		// A wrong value takes about a dozen writes, and a good one as many.
		for _, value := range []string{wrong, two} {
			for write := 1; write <= 11; write++ {
				It(fmt.Sprintf("ends the same way when the operator is killed at write %d for %s", write, value[len(marker)+1:]), func() {
					begin(staged)
					var writes atomic.Int64
					w.intercept(only(func(r *http.Request) bool {
						return r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/events") && writes.Add(1) >= int64(write)
					}, cutOff))
					t.Set("Prod", "db", "password", value)
					for began := time.Now(); writes.Load() < int64(write) && time.Since(began) < 15*time.Second; {
						time.Sleep(10 * time.Millisecond)
					}
					w.start()
					if value == wrong {
						t.expectReason("db", opv1.ReasonUndone)
						t.expectPassword(one)
						expectFinalRollouts(map[app]int64{small: 2, b: 0, c: 0})
					} else {
						t.expectPassword(two)
						Eventually(c.rollouts).Should(BeEquivalentTo(1))
						expectFinalRollouts(map[app]int64{small: 1, b: 1, c: 1})
					}
				})
			}
		}
	})

	DescribeTable("is tried on a canary of another kind", func(kind string) {
		web, canary := t.app("Deployment", "web", optIn, usesDB), t.app(kind, "canary", optIn+", "+opv1.AnnotationCanary+`: "true"`, usesDB)
		w.startShared()
		t.syncDBWith(staged)
		t.playPods(web, canary)
		t.rotate(wrong)
		t.expectReason("db", opv1.ReasonUndone, kind+"/canary")
		expectFinalRollouts(map[app]int64{canary: 2, web: 0})
		Eventually(canary.health).Should(Equal(workload.Healthy))
		t.rotate(two)
		expectFinalRollouts(map[app]int64{canary: 3, web: 1})
	}, Entry("a StatefulSet", "StatefulSet"), Entry("a DaemonSet", "DaemonSet"))

	It("is tried on an Argo Rollout", onEnvtest, func() {
		installCRD("argoproj.io", "v1alpha1", "Rollout")
		web := t.app("Deployment", "web", optIn, usesDB)
		t.argoRollout("canary", optIn+", "+opv1.AnnotationCanary+`: "true"`, "replicas: 2, template: {spec: {"+usesDB+"}}")
		restarted := func() {
			at, err := plane.Kubectl("", "get", "-n", t.ns, "rollout/canary", "-o=jsonpath={.spec.restartAt}")
			Expect(err).NotTo(HaveOccurred())
			status := fmt.Sprintf(`{"status":{"availableReplicas":2,"updatedReplicas":2,"restartedAt":%q}}`, at)
			Expect(plane.Kubectl("", "patch", "-n", t.ns, "rollout/canary", "--type=merge", "-p", status)).Error().NotTo(HaveOccurred())
		}
		restarted()
		w.startShared()
		t.syncDBWith("strategy: Staged, soak: 0")
		t.playPods(web)
		t.rotate(two)
		t.expectReason("db", opv1.ReasonSynced, "Rollout/canary has restarted first and has 5m for each pod")
		Expect(web.rollouts()).To(BeZero())
		restarted()
		expectFinalRollouts(map[app]int64{web: 1})
	})

	It("restarts an unhealthy workload at once, and has paused and OnDelete ones wait", func() {
		paused, onDelete := appWith("Deployment", "a-paused", true, "paused"), appWith("StatefulSet", "a-manual", "OnDelete", "updateStrategy", "type")
		broken, web := t.app("Deployment", "broken", optIn, usesDB), appWith("Deployment", "web", int64(9), "replicas")
		w.startShared()
		t.syncDBWith(staged)
		t.playPods(paused, onDelete, broken, web)
		broken.setHealth(false)
		t.rotate(wrong)
		t.expectReason("db", opv1.ReasonUndone, "Deployment/web")
		expectFinalRollouts(map[app]int64{web: 2, broken: 2, paused: 0, onDelete: 0})
	})

	It("has each changed key tried by a workload that uses it", func() {
		user, first, second := t.app("Deployment", "a", optIn, takes("username")), t.app("Deployment", "b", optIn, takes("password")), t.app("Deployment", "c", optIn, takes("password"))
		w.startShared()
		t.syncDBWith(staged)
		t.playPods(user, first, second)
		t.Edit("Prod", "db", func(i *standin.Item) { i.Set("username", "other"); i.Set("password", two) })
		t.expectReason("db", opv1.ReasonSynced, "Deployment/b has restarted first and must stay")
		first.setHealth(false)
		t.expectReason("db", opv1.ReasonUndone, "Deployment/b")
		expectFinalRollouts(map[app]int64{user: 2, first: 2, second: 0})
	})

	Context("of workloads with a second Secret", func() {
		var a, b app
		BeforeEach(func() {
			const both = usesDB + ", volumes: [{name: v, secret: {secretName: api}}]"
			a, b = t.app("Deployment", "a", optIn, both), t.app("Deployment", "b", optIn, both)
			w.startShared()
		})

		It("keeps them from restarting for that one while its own data is unproven", func() {
			t.Add("Prod", standin.NewItem("api", "key", one))
			t.item("api", "itemPath: op://Prod/api")
			t.syncDBWith(staged + ", onFailure: Halt")
			t.playPods(a, b)
			t.rotate(wrong)
			t.expectReason("db", opv1.ReasonRolloutHalted)
			t.Set("Prod", "api", "key", two)
			Eventually(a.rollouts).Should(BeEquivalentTo(2))
			Consistently(b.rollouts, 5*time.Second).Should(BeZero())
			t.runAdvice("db")
			expectFinalRollouts(map[app]int64{a: 3, b: 1})
			Eventually(b.health).Should(Equal(workload.Healthy))
		})

		It("restarts each once where both Secrets change together", func() {
			t.item("api", "itemPath: "+dbPath+", changes: {strategy: Staged, soak: 5s}")
			t.syncDBWith(staged)
			t.playPods(a, b)
			t.rotate(two)
			Eventually(b.rollouts).Should(BeEquivalentTo(1))
			expectFinalRollouts(map[app]int64{a: 1, b: 1})
		})
	})

	It("undoes only the item's keys under Merge", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
		t.item("db", "writePolicy: Merge, itemPath: "+dbPath+", changes: {"+staged+"}")
		t.expectReason("db", opv1.ReasonSynced)
		t.store("db", "theirs", "first")
		t.playPods(web)
		t.Edit("Prod", "db", func(i *standin.Item) { i.Set("password", wrong); i.Set("added", "x") })
		t.expectPassword(wrong)
		t.store("db", "theirs", "second")
		t.expectReason("db", opv1.ReasonUndone)
		Expect(t.data("db")).To(Equal(data{"username": "app", "password": one, "theirs": "second"}))
		Expect(t.data(dbStatus().Previous.SecretName)).NotTo(HaveKey("theirs"))
		w.stop()
		edit(t, "db", func(s *corev1.Secret) { delete(s.Data, "password") })
		w.start()
		t.expectPassword(one)
	})
})
