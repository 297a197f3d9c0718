package controllers_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("A former leader", func() {
	var web app
	BeforeEach(func() {
		web = t.app("Deployment", "web", optIn, usesDB)
		w.share(t.Account)
	})

	It("writes nothing once its lease may have expired", func() {
		first := w.launchCandidate()
		t.syncDB()
		t.expectEvent("Normal Created")
		// Only its renewals fail, so it goes on working until leader election gives up, as it does after a pause.
		var expired atomic.Bool
		renewals := make(chan struct{})
		w.intercept(only(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/leases/") },
			func(*http.Request, http.RoundTripper) (*http.Response, error) {
				expired.Store(true)
				<-renewals
				return nil, errCutOff
			}))
		defer close(renewals)
		Eventually(expired.Load).Should(BeTrue())
		Eventually(func() time.Time {
			lease := get[coordinationv1.Lease](&tenant{ns: testbed.OperatorNamespace}, settings.LeaseName)
			return lease.Spec.RenewTime.Add(time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second)
		}).Should(Satisfy(func(expiry time.Time) bool { return time.Until(expiry) < 0 }), "the lease expires")

		Expect(writesDuring(func() {
			reads := t.Requests()[standin.GetItem]
			t.Set("Prod", "db", "password", two)
			Eventually(func() int { return t.Requests()[standin.GetItem] }).Should(BeNumerically(">", reads))
			Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
		})).To(BeEmpty())
		Expect(first.exited).NotTo(BeClosed())
	})

	DescribeTable("does not take a Secret that is ahead of it for a hand edit", func(statusToo bool) {
		// Without leases nothing stops it from writing, as if it had won the lease back.
		w.start()
		t.syncDB()
		behind := w.replica
		behind.pause()
		if !statusToo {
			w.intercept(only(requests(http.MethodPut, "/status"), cutOff))
		}
		ahead := w.launch(manager.Options{})
		t.rotate(two)
		if statusToo {
			t.expectRollouts(map[app]int64{web: 1})
		}
		ahead.stop()
		w.intercept(nil)

		audit := plane.Audit()
		behind.apiServer.thaw()
		Eventually(t.requested).WithArguments(audit, "db").Should(BeTrue())
		Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", two))
		behind.resume()
		t.expectRollouts(map[app]int64{web: 1})
		t.expectReason("db", opv1.ReasonSynced)
	}, Entry("where the other wrote the status too", true), Entry("where the other wrote only the Secret", false))
})
