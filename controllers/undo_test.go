package controllers_test

import (
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func previousSecrets() []corev1.Secret {
	GinkgoHelper()
	var list corev1.SecretList
	Expect(k8s.List(ctx, &list, client.InNamespace(t.ns))).To(Succeed())
	return slices.DeleteFunc(list.Items, func(s corev1.Secret) bool { return s.Type != opv1.SecretTypePreviousData })
}

func undoDB(value string) {
	GinkgoHelper()
	editDB(func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationUndo, value) })
	Eventually(dbStatus).Should(HaveField("LastUndo", value))
}

// newToken starts an operator with another token for the same account.
func newToken() {
	GinkgoHelper()
	t.Token = standin.NewToken(time.Time{})
	w.connect.Grant(t.Token, t.Account)
	w.startShared()
}

// requestsIn returns the operator's requests to the API server while some time passes on the fake clock.
func requestsIn(d time.Duration) []testbed.Request {
	GinkgoHelper()
	audit := plane.Audit()
	time.Sleep(d)
	found, err := audit.Requests(func(r testbed.Request) bool { return !r.Routine() })
	Expect(err).NotTo(HaveOccurred())
	return found
}

var _ = Describe("The previous data", func() {
	It("costs one write for each change", func() {
		t.app("Deployment", "web", optIn, takes("password"))
		w.startShared()
		t.syncDB()
		secretWrites := func(label string) []string {
			return slices.DeleteFunc(writesDuring(func() {
				t.Set("Prod", "db", label, two)
				Eventually(t.data).WithArguments("db").Should(HaveKeyWithValue(label, two))
				t.settle()
			}), func(write string) bool { return !strings.Contains(write, " secrets ") })
		}
		Expect(secretWrites("username")).To(HaveLen(2))
		Expect(secretWrites("password")).To(HaveLen(2))
		Expect(previousSecrets()).To(ConsistOf(And(HaveField("Data", HaveKeyWithValue("password", []byte(one))), HaveField("OwnerReferences", HaveLen(1)))))

		By("going with the next change that keeps none, since it would undo both")
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.Changes = &opv1.Changes{KeepPrevious: &opv1.Duration{}} })
		secretWrites("other")
		Eventually(previousSecrets).Should(BeEmpty())
	})

	It("is deleted after 24 hours, also across a restart", fakeClockOnly, func() {
		t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
		t.syncDB()
		t.rotate(two)
		t.settle()
		w.stop()
		time.Sleep(24*time.Hour - 20*time.Second)
		w.start()
		Consistently(previousSecrets, 10*time.Second).Should(HaveLen(1))
		Eventually(previousSecrets).Should(BeEmpty())
		undoDB("too late")
		t.expectEvent("Warning UndoRefused OnePasswordItem/db: .*no previous data")
		Expect(t.data("db")).To(HaveKeyWithValue("password", two))
	})

	It("is not kept with keepPrevious: 0", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
		t.syncDBWith("keepPrevious: 0")
		t.rotate(two)
		t.expectRollouts(map[app]int64{web: 1})
		Expect(previousSecrets()).To(BeEmpty())
	})

	It("does not hold up a change when writing it hangs, and leaves a Secret of its name alone", func() {
		w.startShared()
		t.syncDBWith("keepPrevious: 1h")
		name := "db-previous-" + string(get[opv1.OnePasswordItem](t, "db").UID)[:8]
		w.intercept(only(creates(name), hang))
		t.rotate(two)
		t.expectEvent("Warning PreviousDataNotKept")
		w.intercept(nil)
		create(testbed.NewSecret(t.ns, name, "theirs", "x"))
		t.rotate(three)
		t.expectEvent("Warning PreviousDataNotKept .*someone else's")
		Expect(t.data(name)).To(Equal(data{"theirs": "x"}))
	})

	It("outlasts a later change that the API server refuses", func() {
		w.startShared()
		t.syncDBWith("keepPrevious: 1h")
		t.rotate(wrong)
		t.settle()
		w.intercept(only(requests(http.MethodPut, "/secrets/db"), answer(http.StatusForbidden, "Forbidden")))
		t.Set("Prod", "db", "password", two)
		t.expectReason("db", opv1.ReasonInvalidSecret)
		Eventually(previousSecrets).Should(ConsistOf(HaveField("Data", HaveKeyWithValue("password", []byte(one)))))
	})

	It("is not pushed", func() {
		t.writable("changes: {keepPrevious: 1h}")
		w.start()
		t.syncDB()
		t.rotate(two)
		Eventually(dbStatus).ShouldNot(HaveField("Previous", BeNil()))
		create(t.manifest(opv1.KindOnePasswordPush, "copy", "spec: {itemPath: op://Prod/copy, secretName: "+dbStatus().Previous.SecretName+"}"))
		Eventually(func() string { return get[opv1.OnePasswordPush](t, "copy").Status.Ready().Message }).Should(ContainSubstring("previous data"))
		Expect(t.Written()).To(BeEmpty())
	})
})

var _ = Describe("An undo", func() {
	It("does not happen for an annotation that the item was created with", func() {
		item := testbed.NewItem(t.ns, "db", dbPath)
		annotate(item, opv1.AnnotationUndo, "from the repository")
		item.Spec.Changes = &opv1.Changes{KeepPrevious: &opv1.Duration{}}
		item.Spec.Changes.KeepPrevious.Duration.Duration = time.Hour
		create(item)
		w.startShared()
		t.expectPassword(one)
		t.rotate(two)
		Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", two))
		Expect(t.events()).NotTo(ContainElement(HavePrefix("Warning")))
	})

	Context("that was asked for", func() {
		var web, other app
		BeforeEach(func() {
			web, other = t.app("Deployment", "web", optIn, usesDB), t.app("Deployment", "other", optIn, takes("username"))
			w.startShared()
			t.syncDBWith("keepPrevious: 5s")
			t.rotate(wrong)
			t.settle()
			undoDB("1")
			t.expectReason("db", opv1.ReasonUndone)
			t.expectRollouts(map[app]int64{web: 2, other: 0})
		})
		deleteSecret := func() { remove(get[corev1.Secret](t, "db")) }

		DescribeTable("holds", func(act func()) {
			act()
			t.expectPassword(one)
			Consistently(t.data, 3*time.Second).WithArguments("db").Should(HaveKeyWithValue("password", one))
			t.Heal()
			t.expectReason("db", opv1.ReasonUndone)
			Expect(web.rollouts()).To(BeEquivalentTo(2))
		},
			Entry("through an edit of the Secret", func() { t.store("db", "password", "by hand") }),
			Entry("through its deletion", deleteSecret),
			Entry("through its deletion while the operator is down, after keepPrevious", func() { time.Sleep(10 * time.Second); w.stop(); deleteSecret(); w.start() }),
			Entry("through that in a Connect outage", func() { w.stop(); deleteSecret(); t.Break(standin.Fault{How: standin.Drop}); w.start() }),
			Entry("through a new token", newToken),
			Entry("through a new token and then a new tag", func() {
				undone := dbStatus().Undone
				newToken()
				Eventually(dbStatus).ShouldNot(HaveField("Undone", undone))
				t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = []string{"x"} })
			}),
			Entry("through the loss of the status", func() {
				w.stop()
				item := get[opv1.OnePasswordItem](t, "db")
				item.Status = opv1.OnePasswordItemStatus{}
				Expect(k8s.Status().Update(ctx, item)).To(Succeed())
				w.start()
			}),
			Entry("through a new label", func() {
				editDB(func(i *opv1.OnePasswordItem) {
					i.Spec.Template = &opv1.SecretTemplate{Labels: map[string]opv1.LabelValue{"a": "b"}}
				})
				Eventually(now[corev1.Secret](t, "db")).Should(HaveField("Labels", data{"a": "b"}))
			}),
			Entry("through a second undo", func() { undoDB("2") }),
		)

		It("does not bring the wrong value back even where all copies of the other are gone", func() {
			w.stop()
			deleteSecret()
			remove(&previousSecrets()[0])
			w.start()
			t.expectReason("db", opv1.ReasonUndone, "so was its previous data")
			Expect(t.data("db")).To(BeNil())
			t.runAdvice("db")
			t.expectPassword(wrong)
		})

		It("does not end when Git puts back an earlier refresh, and is not repeated for an earlier undo", func() {
			t.refreshDB("from Git")
			t.refreshDB("by hand")
			t.expectPassword(wrong)
			undoDB("2")
			t.refreshDB("from Git")
			Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
			t.rotate(two)
			undoDB("1")
			Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", two))
		})

		It("ends with a refresh", func() {
			t.runAdvice("db")
			t.expectPassword(wrong)
			t.expectReason("db", opv1.ReasonSynced)
			t.expectRollouts(map[app]int64{web: 3})
		})

		It("ends without a restart when 1Password has the previous value again", func() {
			t.Set("Prod", "db", "password", one)
			t.expectReason("db", opv1.ReasonSynced)
			t.expectRollouts(map[app]int64{web: 2})
			Expect(get[corev1.Secret](t, "db").Annotations).NotTo(HaveKey(opv1.AnnotationUndone))
			Eventually(previousSecrets).Should(BeEmpty())
		})

		It("ends with a new value, which can be undone in turn", func() {
			t.rotate(two)
			t.expectReason("db", opv1.ReasonSynced)
			undoDB("2")
			t.expectPassword(one)
		})
	})

	It("is refused if the previous data was emptied", func() {
		w.startShared()
		t.syncDBWith("keepPrevious: 1h")
		t.rotate(two)
		Eventually(dbStatus).ShouldNot(HaveField("Previous", BeNil()))
		edit(t, dbStatus().Previous.SecretName, func(s *corev1.Secret) { s.Data = nil })
		undoDB("1")
		t.expectEvent("Warning UndoRefused .*previous data was edited")
		Expect(t.data("db")).To(HaveKeyWithValue("password", two))
	})

	It("restarts a workload that had not even restarted for the previous data", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		w.share(t.Account)
		w.startWith(only(requests(http.MethodPatch, "/deployments/web"), internalError))
		t.syncDB()
		t.rotate(two)
		Eventually(dbStatus).Should(HaveField("PendingRollouts", HaveLen(1)))
		t.rotate(wrong)
		Eventually(dbStatus).Should(HaveField("Revision", HavePrefix("3@")))
		undoDB("1")
		w.intercept(nil)
		t.expectPassword(two)
		t.expectRollouts(map[app]int64{web: 1})
	})
})

var _ = Describe("The plugin's undo", onEnvtest, func() {
	It("takes back the latest edit of a 1Password item everywhere, and no other change", func() {
		var cli command
		web := t.app("Deployment", "web", optIn, usesDB)
		t.external("main", t.Account, "changes: {keepPrevious: 1h}")
		w.start()
		t.syncDB()
		t.item("user", "data: {name: op://Prod/db/username}")
		t.expectReason("user", opv1.ReasonSynced)
		Expect(cli.finds("undo opi/db")).To(ContainSubstring("no previous data is kept"))
		t.Set("Prod", "db", "username", "renamed")
		t.expectRollouts(map[app]int64{web: 1})
		t.rotate(wrong)
		t.expectRollouts(map[app]int64{web: 2})
		Expect(cli.passes("why opi/db")).To(MatchRegexp("note +change of Secret/db +changed \"password\". Until .*`kubectl onepassword undo opi/db -n "))

		Expect(cli.passes("undo op://prod/DB -A --dry-run")).To(And(
			MatchRegexp(`onepassworditem/db +planned +Secret "db" gets back .*"password".*restarts: Deployment/web`),
			MatchRegexp(`onepassworditem/user +skipped +its last change did not come from the latest edit`)))
		Expect(t.data("db")).To(HaveKeyWithValue("password", wrong))
		Expect(cli.passes("suspend op://Prod/db")).To(And(ContainSubstring("onepassworditem/db"), ContainSubstring("onepassworditem/user")))
		Expect(cli.finds("undo opi/db")).To(ContainSubstring("resume that first"))
		cli.passes("resume op://Prod")
		Expect(cli.passes("undo op://Prod/db -A")).To(MatchRegexp(`onepassworditem/db +undone`))
		Expect(t.data("db")).To(Equal(data{"username": "renamed", "password": one}))
		Expect(t.data("user")).To(Equal(data{"name": "renamed"}))
		t.expectReason("db", opv1.ReasonUndone)
		Expect(cli.finds("status")).To(MatchRegexp(`onepassworditem/db +Undone +.*correct the value`))
		Expect(cli.finds("why deployment/web")).To(MatchRegexp(`broken +OnePasswordItem/db +Undone`))

		Expect(cli.fails("undo op://Prod/nothing")).To(MatchError(ContainSubstring("no OnePasswordItem")))
		Expect(cli.fails("undo op://Prod")).To(MatchError(ContainSubstring("op://VAULT/ITEM")))
		cli.passes("refresh op://Prod/db")
		t.expectPassword(wrong)

		By("showing a change that is held back")
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Changes.Delay = c.Spec.Changes.KeepPrevious })
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.Changes = get[opv1.SecretsCluster](t, "main").Spec.Changes })
		t.expectCluster(opv1.ReasonConnected)
		t.expectReason("db", opv1.ReasonSynced)
		t.Set("Prod", "db", "password", three)
		t.expectReason("db", opv1.ReasonChangePending)
		Expect(cli.passes("status")).To(MatchRegexp(`onepassworditem/db +ChangePending +.*held back until`))
		Expect(cli.finds("undo opi/db")).To(ContainSubstring("has not been written"))
		Expect(cli.passes("undo op://Prod/db")).To(MatchRegexp(`onepassworditem/db +undone +the change is held back`))
		t.expectReason("db", opv1.ReasonUndone)
		t.expectPassword(wrong)
	})
})
