package controllers_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func withoutEvents(writes []string) []string {
	return slices.DeleteFunc(writes, func(write string) bool { return strings.Contains(write, " events ") })
}

var _ = Describe("Faults", func() {
	Context("of Connect", func() {
		BeforeEach(func() {
			w.start()
			t.external("main", t.Account, "")
			t.syncDB()
			t.expectCluster(opv1.ReasonConnected)
		})

		DescribeTable("show as one status write each, lose nothing and recover", func(begin func(), end func()) {
			Expect(withoutEvents(writesDuring(func() {
				begin()
				t.Set("Prod", "db", "password", two)
				t.expectCluster(opv1.ReasonConnectUnavailable)
				t.expectReason("db", opv1.ReasonConnectUnavailable)
				Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
			}))).To(ConsistOf("update secretsclusters/status main", "update onepassworditems/status db"))
			Expect(w.metric("connection_up")).To(Equal(map[string]float64{t.ns + "/main": 0}))

			By("putting back a deleted Secret meanwhile")
			remove(get[corev1.Secret](t, "db"))
			t.expectPassword(one)
			end()
			t.expectPassword(two)
			t.expectCluster(opv1.ReasonConnected)
			t.expectReason("db", opv1.ReasonSynced)
			Expect(w.connect.Strays()).To(BeZero())
		}, append(outages(standin.Hang, standin.Drop, standin.FirstSync, standin.HTML, standin.CutOff, standin.Nulls, standin.Redirect, standin.Endless),
			Entry("refused connections", onEnvtest, func() { w.connect.Close() }, func() { Expect(w.connect.Listen()).To(Succeed()) })))

		It("lose nothing where only the item or a list comes back wrong", func() {
			// No counter moves when a wrong list is corrected.
			w.timing.Relist = time.Second
			w.start()
			t.awaitChecked()
			for _, c := range []struct {
				how    standin.Misbehaviour
				op     standin.Operation
				reason string
			}{
				{standin.Empty, standin.ListVaults, opv1.ReasonVaultNotFound}, {standin.Empty, standin.ListItems, opv1.ReasonItemNotFound},
				{standin.Empty, standin.GetItem, opv1.ReasonConnectUnavailable}, {standin.Nulls, standin.GetItem, opv1.ReasonConnectUnavailable},
			} {
				before, next := t.data("db"), marker+standin.NewID()
				t.Break(standin.Fault{How: c.how, Only: []standin.Operation{c.op}})
				t.polls(1)
				t.Set("Prod", "db", "password", next)
				t.expectReason("db", c.reason)
				Expect(t.data("db")).To(Equal(before))
				t.Heal()
				t.expectPassword(next)
				t.expectReason("db", opv1.ReasonSynced)
			}
		})

		It("change no status when they are brief, even across a restart (connect#82)", func() {
			faults := []standin.Fault{
				{How: standin.Status, Status: http.StatusForbidden}, {How: standin.Status, Status: http.StatusRequestTimeout},
				{How: standin.Status, Status: http.StatusInternalServerError}, {How: standin.Status, Status: http.StatusNotFound}, {How: standin.Empty},
			}
			w.stop()
			Expect(writesDuring(func() {
				for _, fault := range faults {
					for _, op := range []standin.Operation{standin.ListVaults, standin.ListItems, standin.GetItem} {
						fault.Times, fault.Only = 1, []standin.Operation{op}
						t.Break(fault)
						w.start()
						Eventually(t.Broken).Should(BeFalse())
						t.polls(3)
						w.stop()
					}
				}
				w.start()
				t.polls(2)
				for _, fault := range faults {
					fault.Times = 1
					t.Break(fault)
					Eventually(t.Broken).Should(BeFalse())
					t.polls(3)
				}
			})).To(BeEmpty())
		})
	})

	It("of many tenants at once, from the start, hold up no other (op#125)", func() {
		// More than the controller has workers, each hanging for longer than the spec runs.
		broken := w.newTenant()
		broken.Break(standin.Fault{How: standin.Hang})
		for i := range 24 {
			broken.external(fmt.Sprint("c", i), broken.Account, "")
			broken.item(fmt.Sprint("i", i), fmt.Sprintf("itemPath: %s, secretsClusterRef: {name: c%d}", dbPath, i))
		}
		t.external("main", t.Account, "")
		w.start()
		t.syncDB()
		Eventually(func() int { return broken.Requests().Total() }).Should(Equal(24))
		t.rotate(two)
		Expect(broken.Requests().Total()).To(Equal(24), "the rotation came before any of their requests had ended")
		broken.Heal()
		Eventually(w.metric).WithArguments("items").Should(Equal(map[string]float64{"true,Synced": 25}))
	})

	Context("of the API server", func() {
		BeforeEach(func() { w.startShared() })

		It("are named where a quota refuses the Secret, and recover", onEnvtest, func() {
			quota := t.parse(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {secrets: "0"}}}`)
			create(quota)
			Eventually(dryRun(testbed.NewSecret(t.ns, "probe"))).Should(MatchError(ContainSubstring("exceeded quota")))
			t.item("db", "itemPath: "+dbPath)
			t.expectReason("db", opv1.ReasonInvalidSecret, "exceeded quota: none")
			remove(quota)
			t.expectReason("db", opv1.ReasonSynced)
		})

		It("do not repeat a policy's message, which may quote the data", onEnvtest, func() {
			t.syncDB()
			allow := t.refuse("secrets", "true", "'refused ' + string(object.data.password)", dryRun(testbed.NewSecret(t.ns, "probe", "password", "x")))
			t.Set("Prod", "db", "password", two)
			t.expectReason("db", opv1.ReasonInvalidSecret, "ValidatingAdmissionPolicy '"+t.ns+"'")
			t.expectPassword(one)
			allow()
			t.expectPassword(two)
		})
	})

	It("leave nothing behind when a namespace is deleted with everything in it", onEnvtest, func() {
		doomed := w.newTenant()
		w.start()
		doomed.managed("")
		doomed.syncDB()
		t.external("main", t.Account, "")
		t.syncDB()
		remove(testbed.NewNamespace(doomed.ns))
		Eventually(gone[corev1.Namespace](&tenant{}, doomed.ns), time.Minute).Should(BeTrue())
		Eventually(w.metric).WithArguments("connection_up").Should(Equal(map[string]float64{t.ns + "/main": 1}))
		Eventually(w.metric).WithArguments("items").Should(Equal(map[string]float64{"true,Synced": 1}))
		t.rotate(two)
		Expect(w.log.String()).NotTo(ContainSubstring(`"level":"error"`))
	})

	It("leave no goroutine, connection or series when SecretsClusters come and go", onEnvtest, func() {
		// A cache is ready after its list, and opens its watch later. Those goroutines belong to the baseline.
		var mu sync.Mutex
		watched := map[string]bool{}
		w.startWith(only(func(r *http.Request) bool { return r.URL.Query().Has("limit") || r.URL.Query().Has("watch") },
			func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				response, err := next.RoundTrip(r)
				mu.Lock()
				defer mu.Unlock()
				watched[r.URL.Path] = watched[r.URL.Path] || r.URL.Query().Has("watch")
				return response, err
			}))
		t.item("warm-up", "itemPath: "+dbPath)
		t.expectReason("warm-up", opv1.ReasonSourceNotFound)
		Eventually(func() map[string]bool {
			mu.Lock()
			defer mu.Unlock()
			return maps.Clone(watched)
		}).Should(HaveEach(true))
		remove(get[opv1.OnePasswordItem](t, "warm-up"))
		before := goleak.IgnoreCurrent()
		hanging := w.connect.NewAccount()
		hanging.Break(standin.Fault{How: standin.Hang})
		for i := range 10 {
			t.external(fmt.Sprint("c", i), []*standin.Account{t.Account, hanging}[i%2], "")
			t.item(fmt.Sprint("i", i), fmt.Sprintf("itemPath: %s, secretsClusterRef: {name: c%d}", dbPath, i))
		}
		Eventually(w.metric).WithArguments("items").Should(HaveKeyWithValue("true,Synced", 5.0))
		Eventually(w.connect.Connections).Should(BeNumerically(">=", 10))

		Expect(plane.Kubectl("", "delete", "opsc,opi", "--all", "-n", t.ns)).Error().NotTo(HaveOccurred())
		Eventually(w.connect.Connections).Should(BeZero())
		Eventually(func() error {
			return goleak.Find(before, goleak.IgnoreAnyFunction("github.com/onsi/ginkgo/v2/internal.(*Suite).runNode"))
		}).Should(Succeed())
		Eventually(w.metric).WithArguments("items").Should(Equal(map[string]float64{"true,Synced": 0}))
		for _, name := range []string{"connection_up", "connection_last_poll_timestamp_seconds", "connection_refresh_interval_seconds"} {
			Expect(w.metric(name)).To(BeEmpty())
		}
	})
})

func outages(all ...standin.Misbehaviour) []TableEntry {
	entries := make([]TableEntry, len(all))
	for i, how := range all {
		entries[i] = Entry(string(how), func() {
			t.Break(standin.Fault{How: how})
			// A poll that was already under way could still bring the change.
			t.polls(1)
		}, func() { t.Heal() })
	}
	return entries
}
