package controllers_test

import (
	"fmt"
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
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	optIn  = opv1.AnnotationAutoRestart + `: "true"`
	optOut = opv1.AnnotationAutoRestart + `: "false"`
	usesDB = "containers: [{name: app, image: app, envFrom: [{secretRef: {name: db}}]}]"
	plain  = "containers: [{name: app, image: app}]"
)

// app is a workload. Each change of its pod template moves its generation on by one.
type app struct{ *unstructured.Unstructured }

// newApp returns a workload, given its annotations and its pod's spec in YAML's flow style.
func (n *tenant) newApp(kind, name, annotations, pod string) app {
	GinkgoHelper()
	version, spec := "apps/v1", fmt.Sprintf(
		"selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[1]s}, annotations: {theirs: x}}, spec: {%s}}", name, pod)
	if kind == "CronJob" {
		version, spec = "batch/v1", fmt.Sprintf("schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, %s}}}}", pod)
	}
	return app{n.parse(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, annotations: {%s}}, spec: {%s}}", version, kind, name, annotations, spec))}
}

func (n *tenant) app(kind, name, annotations, pod string) app {
	GinkgoHelper()
	a := n.newApp(kind, name, annotations, pod)
	create(a.Unstructured)
	return a
}

// appCreatedAfterTheChange creates a Deployment whose creation time, which is in whole seconds, is after the last
// change of the Secret "db".
func (n *tenant) appCreatedAfterTheChange(name string) app {
	GinkgoHelper()
	changed := secretplan.ParseRevision(get[corev1.Secret](n, "db").Annotations[opv1.AnnotationRevision]).Time
	Eventually(func() (time.Time, error) {
		probe := n.newApp("Deployment", name, optIn, usesDB)
		err := k8s.Create(ctx, probe.Unstructured, client.DryRunAll)
		return probe.GetCreationTimestamp().Time, err
	}).Should(BeTemporally(">", changed))
	return n.app("Deployment", name, optIn, usesDB)
}

func (a app) rollouts() int64 {
	GinkgoHelper()
	live := a.DeepCopy()
	Expect(k8s.Get(ctx, client.ObjectKeyFromObject(a), live)).To(Succeed())
	return live.GetGeneration() - 1
}

// settle waits until the running operator has checked every item's Secret, and each status has caught up with
// the spec, 1Password and the Secret, and has no rollout left to do.
func (n *tenant) settle() {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var items opv1.OnePasswordItemList
		g.Expect(k8s.List(ctx, &items, client.InNamespace(n.ns))).To(Succeed())
		for _, item := range items.Items {
			g.Expect(n.requested(w.audit, item.SecretName())).To(BeTrue())
			g.Expect(item.Status.ObservedGeneration).To(Equal(item.Generation))
			for _, v := range item.Status.Items {
				g.Expect(n.Has(v.VaultID, v.ItemID)).To(BeTrue(), "the status still names an item that was deleted")
				g.Expect(v.Version).To(BeEquivalentTo(n.Version(v.VaultID, v.ItemID)))
			}
			g.Expect(item.Status.Revision).To(Equal(get[corev1.Secret](n, item.SecretName()).Annotations[opv1.AnnotationRevision]))
			g.Expect(item.Status.PendingRollouts).To(BeEmpty())
		}
	}).Should(Succeed())
}

func (n *tenant) expectRollouts(want map[app]int64) {
	GinkgoHelper()
	n.settle()
	for a, count := range want {
		Expect(a.rollouts()).To(Equal(count), "rollouts of %s %s", a.GetKind(), a.GetName())
	}
}

var _ = Describe("Rollouts", func() {
	DescribeTable("that are queued wait", func(suspend func(bool), reason string) {
		web := t.app("Deployment", "web", optIn, usesDB)
		t.external("main", t.Account, "")
		w.startWith(only(requests(http.MethodPatch, "/deployments/web"), internalError))
		t.syncDB()
		t.rotate(two)
		Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.PendingRollouts", HaveLen(1)))
		w.stop()
		suspend(true)
		w.start()
		t.expectReason("db", reason, "suspended")
		Consistently(web.rollouts, 2*time.Second).Should(BeZero())
		suspend(false)
		t.expectRollouts(map[app]int64{web: 1})
	},
		Entry("while the item is suspended", func(on bool) { editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = on }) }, opv1.ReasonSynced),
		Entry("while its SecretsCluster is", func(on bool) { edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Suspend = on }) }, opv1.ReasonSourceNotReady),
	)

	It("roll every kind once a change, however it uses the Secret, and patch one annotation (op#158, op#112)", func() {
		want := map[app]int64{
			t.app("StatefulSet", "set", optIn, usesDB):  2,
			t.app("DaemonSet", "daemon", optIn, usesDB): 2,
			t.app("CronJob", "cron", optIn, usesDB):     0,
			t.app("Deployment", "env", optIn, "containers: [{name: a, image: a, env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: password}}}]}]"): 2,
			t.app("Deployment", "init", optIn, plain+", initContainers: [{name: i, image: i, envFrom: [{secretRef: {name: db}}]}]"):                        2,
			t.app("Deployment", "volume", optIn, plain+", volumes: [{name: v, secret: {secretName: db}}]"):                                                 2,
			t.app("Deployment", "projected", optIn, plain+", volumes: [{name: v, projected: {sources: [{secret: {name: db}}]}}]"):                          2,
			t.app("Deployment", "named", opv1.AnnotationAutoRestart+": tRuE, "+opv1.AnnotationItemName+": DB", plain):                                      2,
			t.app("Deployment", "unrelated", optIn, plain):                                                                                                 0,
			t.app("Deployment", "not-asked", "", usesDB):                                                                                                   0,
		}
		before := get[appsv1.Deployment](t, "env")
		w.startShared()
		t.syncDB()
		t.rotate(two)
		t.settle()
		t.rotate(three)
		t.expectRollouts(want)

		after := get[appsv1.Deployment](t, "env")
		Expect(after.Spec.Template.Annotations).To(HaveKeyWithValue(opv1.AnnotationRollout, "db="+get[opv1.OnePasswordItem](t, "db").Status.Revision))
		delete(after.Spec.Template.Annotations, opv1.AnnotationRollout)
		Expect(after.Spec).To(Equal(before.Spec))
		Expect(after.Annotations).To(Equal(before.Annotations))
		t.expectEvent(`Normal RolledOut StatefulSet/set: .*"db"`)
		Expect(w.metric("rollouts_total")).To(HaveKeyWithValue("DaemonSet,success", 2.0))
	})

	Context("of a Deployment that has opted in", func() {
		var web app
		BeforeEach(func() {
			web = t.app("Deployment", "web", optIn, usesDB)
			w.startShared()
			t.syncDB()
		})

		It("do not happen where the data does not change", func() {
			t.expectRollouts(map[app]int64{web: 0})
			t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = []string{"metadata-only"} })
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Template = &opv1.SecretTemplate{Annotations: data{"a": "b"}} })
			t.store("db", "password", "by hand")
			t.expectPassword(one)
			remove(get[corev1.Secret](t, "db"))
			t.expectRollouts(map[app]int64{web: 0})

			for _, whileDown := range []func(){
				func() {}, func() { t.store("db", "password", "by hand") }, func() { remove(get[corev1.Secret](t, "db")) },
			} {
				w.stop()
				whileDown()
				w.start()
				t.expectPassword(one)
				t.expectRollouts(map[app]int64{web: 0})
			}
		})

		It("happen once for a change while the operator was down, also where the Secret was deleted", func() {
			w.stop()
			t.Set("Prod", "db", "password", two)
			w.start()
			t.expectPassword(two)
			t.expectRollouts(map[app]int64{web: 1})
			w.stop()
			remove(get[corev1.Secret](t, "db"))
			t.Set("Prod", "db", "password", three)
			w.start()
			t.expectPassword(three)
			t.expectRollouts(map[app]int64{web: 2})
		})

		DescribeTable("happen once, and not for a later workload, when the operator dies", func(lost func(r *http.Request, patched bool) bool, rolledBefore int64) {
			w.intercept(only(func(r *http.Request) bool { return r.Method != http.MethodGet && lost(r, web.rollouts() > 0) }, cutOff))
			t.rotate(two)
			Eventually(w.log.String).Should(ContainSubstring("cut off by the test"))
			w.stop()
			Expect(web.rollouts()).To(Equal(rolledBefore))
			later := t.appCreatedAfterTheChange("later")
			w.start()
			t.expectRollouts(map[app]int64{web: 1, later: 0})
		},
			Entry("after writing the Secret", func(r *http.Request, _ bool) bool { return strings.HasSuffix(r.URL.Path, "/status") }, int64(0)),
			Entry("after writing the status", func(r *http.Request, _ bool) bool { return strings.Contains(r.URL.Path, "/deployments/") }, int64(0)),
			Entry("after patching the workload", func(r *http.Request, patched bool) bool { return patched && strings.HasSuffix(r.URL.Path, "/status") }, int64(1)),
		)

		It("do not bring back an annotation that was stripped, until the next change", func() {
			t.rotate(two)
			t.settle()
			later := t.app("Deployment", "later", optIn, usesDB)
			t.expectRollouts(map[app]int64{web: 1, later: 0})
			edit(t, "web", func(d *appsv1.Deployment) { delete(d.Spec.Template.Annotations, opv1.AnnotationRollout) })
			w.start()
			t.expectRollouts(map[app]int64{web: 2, later: 0})
			t.rotate(three)
			t.expectRollouts(map[app]int64{web: 3, later: 1})
		})

		It("do not happen again where the annotation is stripped before the status has caught up", func() {
			w.intercept(only(func(r *http.Request) bool { return requests(http.MethodPut, "/status")(r) && web.rollouts() > 0 }, cutOff))
			t.rotate(two)
			Eventually(web.rollouts).Should(BeEquivalentTo(1))
			edit(t, "web", func(d *appsv1.Deployment) { delete(d.Spec.Template.Annotations, opv1.AnnotationRollout) })
			editDB(func(i *opv1.OnePasswordItem) { i.Labels = data{"touched": "yes"} })
			Consistently(web.rollouts).Should(BeEquivalentTo(2))
			w.intercept(nil)
			t.expectRollouts(map[app]int64{web: 2})
		})

		It("are retried and reported where the patch is refused", onEnvtest, func() {
			allow := t.refuse("deployments", "object.metadata.name in ['web', 'probe']", "'change freeze'", dryRun(t.newApp("Deployment", "probe", "", plain).Unstructured))
			other := t.app("Deployment", "other", optIn, usesDB)
			w.start()
			t.rotate(two)
			t.expectEvent("Warning RolloutFailed Deployment/web: .*change freeze")
			t.expectEvent("Warning RolloutFailed OnePasswordItem/db")
			Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.PendingRollouts", ConsistOf(HaveField("Name", "web"))))
			Eventually(w.metric).WithArguments("rollouts_total").Should(HaveKeyWithValue("Deployment,failure", BeNumerically(">", 2)))
			allow()
			t.expectRollouts(map[app]int64{web: 1, other: 1})
		})

		It("end when a workload that cannot be patched opts out, and while the item is suspended too", func() {
			w.intercept(only(requests(http.MethodPatch, "/deployments/web"), cutOff))
			t.rotate(two)
			t.expectEvent("Warning RolloutFailed Deployment/web")
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
			edit(t, "web", func(d *appsv1.Deployment) { d.Annotations[opv1.AnnotationAutoRestart] = "false" })
			Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.PendingRollouts", BeEmpty()))
			Expect(get[appsv1.Deployment](t, "web").Spec.Template.Annotations).NotTo(HaveKey(opv1.AnnotationRollout))
		})

		It("skip a pending workload of a kind that this release does not know", func() {
			Expect(plane.Kubectl("", "patch", "-n", t.ns, "opi", "db", "--subresource=status", "--type=merge", "-p",
				fmt.Sprintf(`{"status":{"pendingRollouts":[{"kind":"Rollout","name":"web","uid":%q}]}}`, web.GetUID()))).Error().NotTo(HaveOccurred())
			t.expectRollouts(map[app]int64{web: 0})
		})

		It("leave the status to the item's reconciler, so that no write of it conflicts", func() {
			want := map[app]int64{web: 1}
			for i := range 20 {
				want[t.app("Deployment", fmt.Sprint("web-", i), optIn, usesDB)] = 1
			}
			w.start()
			t.rotate(two)
			t.expectRollouts(want)
			Expect(w.audit.Requests(func(r testbed.Request) bool { return r.Response.Code == http.StatusConflict })).To(BeEmpty())
		})

		It("happen once where the reply to the Secret's write is lost", func() {
			var lost atomic.Bool
			w.intercept(only(func(r *http.Request) bool { return requests(http.MethodPut, "/secrets/db")(r) && !lost.Swap(true) }, loseReply))
			writes := writesDuring(func() {
				t.rotate(two)
				t.expectRollouts(map[app]int64{web: 1})
			})
			Expect(lost.Load()).To(BeTrue())
			Expect(slices.DeleteFunc(writes, func(write string) bool { return write != "update secrets db" })).To(HaveLen(1))
			Expect(get[opv1.OnePasswordItem](t, "db").Status.Revision).To(HavePrefix("2@"))
		})

		It("happen where the new value was first put in by hand", func() {
			w.stop()
			t.Set("Prod", "db", "password", two)
			t.store("db", "password", two)
			w.start()
			Eventually(web.rollouts).Should(BeEquivalentTo(1))
			t.expectRollouts(map[app]int64{web: 1})
		})

		It("happen where the item returns to a retained Secret that is out of date", func() {
			editDB(func(i *opv1.OnePasswordItem) {
				i.Spec.SecretName, i.Spec.DeletionPolicy = "aside", opv1.DeletionPolicyRetain
			})
			get[corev1.Secret](t, "aside")
			t.Set("Prod", "db", "password", two)
			Eventually(t.data).WithArguments("aside").Should(HaveKeyWithValue("password", two))
			t.expectRollouts(map[app]int64{web: 0})
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName = "" })
			t.expectPassword(two)
			t.expectRollouts(map[app]int64{web: 1})
		})

		It("do not happen for a new token", func() {
			t.Token = standin.NewToken(time.Time{})
			w.connect.Grant(t.Token, t.Account)
			digest := get[opv1.OnePasswordItem](t, "db").Status.DataDigest
			w.startShared()
			Eventually(now[opv1.OnePasswordItem](t, "db")).ShouldNot(HaveField("Status.DataDigest", digest))
			t.expectRollouts(map[app]int64{web: 0})
		})

		It("happen once where the item is touched before the next poll (op#121)", func() {
			t.Set("Prod", "db", "password", two)
			editDB(func(i *opv1.OnePasswordItem) {
				i.Labels = data{"touched": "yes"}
				annotate(i, opv1.AnnotationRefresh, "1")
			})
			t.expectPassword(two)
			t.expectRollouts(map[app]int64{web: 1})
		})

		It("happen once where replies alternate between two versions (op#181)", func() {
			t.rotate(two)
			t.settle()
			t.FreezeReplica()
			t.Break(standin.Fault{How: standin.Lag, Every: 2})
			t.rotate(three)
			Consistently(t.data, 2*time.Second).WithArguments("db").Should(HaveKeyWithValue("password", three))
			t.expectRollouts(map[app]int64{web: 2})
			t.expectReason("db", opv1.ReasonSynced)
		})
	})

	It("happen once for several Secrets that change in one poll, even if one is slow to arrive", func() {
		t.Add("Files", standin.Item{Title: "cert", Files: []standin.File{{Name: "pem", Content: []byte(one)}}})
		web := t.app("Deployment", "web", optIn, usesDB+", volumes: [{name: v, secret: {secretName: cert}}]")
		w.startShared()
		t.syncDB()
		t.item("cert", "itemPath: op://Files/cert")
		t.expectReason("cert", opv1.ReasonSynced)

		t.Break(standin.Fault{How: standin.Hang, Only: []standin.Operation{standin.GetFile}})
		t.Edit("Files", "cert", func(i *standin.Item) { i.Files[0].Content = []byte(two) })
		t.rotate(two)
		Consistently(web.rollouts, 1500*time.Millisecond).Should(BeZero())
		t.Heal()
		Eventually(t.data).WithArguments("cert").Should(Equal(data{"pem": two}))
		t.expectRollouts(map[app]int64{web: 1})
	})

	Context("by the first setting that is set", func() {
		var silent, yes, no, set, setYes app
		BeforeEach(func() {
			silent, yes, no = t.app("Deployment", "silent", "", usesDB), t.app("Deployment", "in", optIn, usesDB), t.app("Deployment", "out", optOut, usesDB)
			set, setYes = t.app("StatefulSet", "silent", "", usesDB), t.app("StatefulSet", "in", optIn, usesDB)
		})
		expectOnly := func(rolled ...app) {
			GinkgoHelper()
			want := map[app]int64{silent: 0, yes: 0, no: 0, set: 0, setYes: 0}
			for _, a := range rolled {
				want[a] = 1
			}
			t.rotate(two)
			t.expectRollouts(want)
		}
		withItemSetting := func(value string) {
			w.startShared()
			t.syncDB()
			editDB(func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationAutoRestart, value) })
			t.refreshDB("after the annotation")
		}
		annotateNamespace := func() {
			Expect(plane.Kubectl("", "annotate", "namespace", t.ns, opv1.AnnotationAutoRestart+"=1")).Error().NotTo(HaveOccurred())
		}

		It("takes the item's yes for Deployments only", func() {
			withItemSetting("T")
			expectOnly(silent, yes, no, setYes)
		})

		It("takes an unreadable value for no, with a Warning", func() {
			withItemSetting("always")
			t.expectEvent(`Warning .*OnePasswordItem/db: .*"always"`)
			expectOnly()
		})

		It("warns of an unreadable value on the workload", func() {
			w.settings.AutoRestart = true
			odd := t.app("Deployment", "odd", opv1.AnnotationAutoRestart+": sure", usesDB)
			withItemSetting("")
			expectOnly(silent, yes, setYes)
			Expect(odd.rollouts()).To(BeZero())
			t.expectEvent(`Warning InvalidAutoRestart Deployment/odd: .*"sure"`)
		})

		It("takes the SecretsCluster's yes for every kind", func() {
			w.start()
			t.external("main", t.Account, "autoRestart: true")
			t.syncDB()
			expectOnly(silent, yes, set, setYes)
		})

		It("takes the SecretsCluster's no over AUTO_RESTART", func() {
			w.settings.AutoRestart = true
			w.start()
			t.external("main", t.Account, "autoRestart: false")
			t.syncDB()
			expectOnly(yes, setYes)
		})

		It("goes on without the Namespace's, and says so once", onEnvtest, func() {
			annotateNamespace()
			withItemSetting("")
			expectOnly(yes, setYes)
			t.rotate(three)
			t.settle()
			Expect(strings.Count(w.log.String(), "namespace-auto-restart")).To(Equal(1))
		})

		It("takes the Namespace's yes for Deployments, given the component", onEnvtest, func() {
			const component = "config/components/namespace-auto-restart/rbac.yaml"
			Expect(plane.Kubectl("", "apply", "-f", component)).Error().NotTo(HaveOccurred())
			DeferCleanup(func() { Expect(plane.Kubectl("", "delete", "-f", component)).Error().NotTo(HaveOccurred()) })
			annotateNamespace()
			withItemSetting("")
			expectOnly(silent, yes, setYes)
		})
	})
})
