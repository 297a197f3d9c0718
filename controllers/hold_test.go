package controllers_test

import (
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

var _ = Describe("A change that is held back", func() {
	password := func() string { return t.data("db")["password"] }

	Context("by a delay", func() {
		var web app
		var edited time.Time
		BeforeEach(func() {
			web = t.app("Deployment", "web", optIn, usesDB)
			w.startShared()
			t.syncDBWith("delay: 20s")
			edited = time.Now()
			t.Set("Prod", "db", "password", two)
			t.expectReason("db", opv1.ReasonChangePending, "held back until")
		})
		deleteSecret := func() { remove(get[corev1.Secret](t, "db")) }

		It("makes no request until it is due", func() {
			time.Sleep(time.Second)
			Expect(requestsIn(18 * time.Second)).To(BeEmpty())
			Expect(w.metric("items")).To(HaveKeyWithValue("true,ChangePending", 1.0))
			t.expectPassword(two)
			t.expectRollouts(map[app]int64{web: 1})
			t.expectReason("db", opv1.ReasonSynced)
		})

		It("starts over with each edit, so that a typo is never written", func() {
			time.Sleep(15 * time.Second)
			t.Set("Prod", "db", "password", three)
			Consistently(password, 19*time.Second).Should(Equal(one))
			t.expectPassword(three)
			t.expectRollouts(map[app]int64{web: 1})
		})

		It("ends when the edit is taken back", func() {
			t.Set("Prod", "db", "password", one)
			t.expectReason("db", opv1.ReasonSynced)
			t.expectRollouts(map[app]int64{web: 0})
		})

		It("waits for the end of an outage, in which it may have been corrected", func() {
			t.Break(standin.Fault{How: standin.Drop})
			t.Set("Prod", "db", "password", three)
			Consistently(password, 30*time.Second).Should(Equal(one))
			t.Heal()
			t.expectPassword(three)
			t.expectRollouts(map[app]int64{web: 1})
		})

		DescribeTable("keeps its time", func(act func()) {
			time.Sleep(5 * time.Second)
			act()
			t.expectPassword(one)
			Consistently(password, time.Until(edited.Add(19*time.Second))).Should(Equal(one))
			Eventually(password, 3*time.Second).Should(Equal(two))
			t.expectRollouts(map[app]int64{web: 1})
		},
			Entry("through a restart", func() { w.start() }),
			Entry("through a new token", newToken),
			Entry("through a repair", func() { t.store("db", "password", "by hand") }),
			Entry("through a deletion of the Secret", deleteSecret),
			Entry("through a deletion while the operator is down", func() { w.stop(); deleteSecret(); w.start() }),
			Entry("through edits of a field that the Secret does not use", func() {
				t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = []string{"new"} })
			}),
			Entry("through a suspension", func() {
				editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
				t.expectReason("db", opv1.ReasonChangePending, "suspended")
				editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = false })
			}),
		)

		DescribeTable("is written at once", func(act func()) {
			act()
			Eventually(password, 3*time.Second).Should(Equal(two))
			t.expectReason("db", opv1.ReasonSynced)
			t.expectRollouts(map[app]int64{web: 1})
		},
			Entry("by the command in its message", func() { t.runAdvice("db") }),
			Entry("with a change of the keys in the spec", func() {
				editDB(func(i *opv1.OnePasswordItem) { i.Spec.Data = map[string]opv1.FieldSelector{"password": "password"} })
			}),
			Entry("when the delay is removed", func() { editDB(func(i *opv1.OnePasswordItem) { i.Spec.Changes = nil }) }),
			Entry("to a deleted Secret of which no copy exists", func() {
				w.stop()
				remove(savedCopy("current"))
				deleteSecret()
				w.start()
			}),
		)
	})

	It("is read again before it is written, however rare the polls are", func() {
		t.external("main", t.Account, "refreshInterval: 25s")
		w.start()
		t.syncDBWith("delay: 10s")
		t.Set("Prod", "db", "password", wrong)
		t.expectReason("db", opv1.ReasonChangePending)
		t.Set("Prod", "db", "password", two)
		Eventually(password).ShouldNot(Equal(one))
		Expect(password()).To(Equal(two))
	})

	It("by the SecretsCluster's window is written when that opens, unless the item has its own", func() {
		tokyo, err := time.LoadLocation("Asia/Tokyo")
		Expect(err).NotTo(HaveOccurred())
		opens := time.Now().Add(2 * time.Minute).Truncate(time.Minute).In(tokyo)
		t.external("main", t.Account, fmt.Sprintf(`refreshInterval: 2s, changes: {windows: [{schedule: "%d %d * * *", duration: 1h, timeZone: Asia/Tokyo}]}`, opens.Minute(), opens.Hour()))
		w.start()
		t.syncDB()
		t.item("any-time", "changes: {windows: []}, itemPath: "+dbPath)
		t.expectReason("any-time", opv1.ReasonSynced)
		t.Set("Prod", "db", "password", two)
		t.expectReason("db", opv1.ReasonChangePending, opens.UTC().Format(time.RFC3339))
		Eventually(t.data).WithArguments("any-time").Should(HaveKeyWithValue("password", two))
		time.Sleep(time.Until(opens) - time.Second)
		Expect(password()).To(Equal(one))
		Eventually(password, 2*time.Second).Should(Equal(two))
	})

	It("by a window that cannot be read is reported, and the Secret is still created and repaired", func() {
		t.external("main", t.Account, `changes: {windows: [{schedule: "* * * * *", duration: 1h, timeZone: Europe/Berln}]}`)
		w.start()
		t.item("db", "itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonInvalidChanges, `SecretsCluster "main"`, `"Europe/Berln" is not a time zone`)
		t.expectCluster(opv1.ReasonConnected)
		Expect(get[opv1.SecretsCluster](t, "main").Status.Conditions).To(ContainElement(HaveField("Reason", opv1.ReasonInvalidChanges)))
		t.Set("Prod", "db", "password", two)
		t.expectReason("db", opv1.ReasonInvalidChanges, "held back")
		t.store("db", "password", "by hand")
		t.expectPassword(one)
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Changes.Windows[0].TimeZone = "Europe/Berlin" })
		t.expectPassword(two)
		t.expectReason("db", opv1.ReasonSynced)
		Eventually(now[opv1.SecretsCluster](t, "main")).Should(HaveField("Status.Conditions", Not(ContainElement(HaveField("Reason", opv1.ReasonInvalidChanges)))))
	})
})

var _ = Describe("A workload restarts", func() {
	It("only for the keys that it uses, and the change has one record", func() {
		const volume = plain + ", volumes: [{name: v, secret: {secretName: db, items: [{key: %s, path: p}]}}]"
		want := map[app]int64{
			t.app("Deployment", "all", optIn, usesDB):                            1,
			t.app("Deployment", "password", optIn, takes("password")):            1,
			t.app("Deployment", "added", optIn, takes("added")):                  1,
			t.app("Deployment", "file", optIn, fmt.Sprintf(volume, "password")):  1,
			t.app("Deployment", "user", optIn, takes("username")):                0,
			t.app("StatefulSet", "file", optIn, fmt.Sprintf(volume, "username")): 0,
		}
		t.Set("Prod", "db", "old", "x")
		w.startShared()
		t.syncDB()
		t.Edit("Prod", "db", func(i *standin.Item) {
			i.Fields, i.LastEditedBy = i.Fields[:2], "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
			i.Set("password", two)
			i.Set("added", three)
		})
		t.expectRollouts(want)
		t.expectEvent(`Not rolling Deployment/user, StatefulSet/file \(it uses no key that has changed\)`)
		var records []string
		Expect(t.events()).To(ContainElement(HavePrefix("Normal Updated"), &records))
		Expect(records).To(HaveLen(1))
		t.expectEvent(`Normal Updated OnePasswordItem/db: .*added "added"; changed "password"; removed "old". Item "db" is at version 3 \(was 2\), last edited by user ABCDEF`)
		Expect(w.log.String()).To(MatchRegexp(`"added":\["added"\],"changed":\["password"\],"removed":\["old"\],"edits":\[{.*"version":3,"editedBy":"ABCDEF`))
	})

	DescribeTable("when an optional Secret first appears", func(lost interceptor) {
		const optional = "containers: [{name: a, image: a, envFrom: [{secretRef: {name: db, optional: true}}]}]"
		early, required, out := t.app("Deployment", "early", optIn, optional), t.app("Deployment", "required", optIn, usesDB), t.app("Deployment", "out", optOut, optional)
		w.share(t.Account)
		w.startWith(lost)
		t.item("db", "itemPath: "+dbPath)
		t.expectPassword(one)
		time.Sleep(2 * time.Second)
		late := t.app("Deployment", "late", optIn, optional)
		w.start()
		t.expectRollouts(map[app]int64{early: 1, required: 0, out: 0, late: 0})
		remove(get[corev1.Secret](t, "db"))
		t.expectRollouts(map[app]int64{early: 1, late: 0})
	}, Entry("once", nil), Entry("even if the operator is killed right after", only(requests(http.MethodPut, "/status"), cutOff)))
})

// savedCopy returns the Secret in which the item "db" has saved data for a role.
func savedCopy(role string) *corev1.Secret {
	GinkgoHelper()
	return get[corev1.Secret](t, fmt.Sprintf("db-%s-%.8s", role, get[opv1.OnePasswordItem](t, "db").UID))
}
