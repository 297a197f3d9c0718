package controllers_test

import (
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

var _ = Describe("A change of secretName", func() {
	var watch *freezer
	statusWrites := requests(http.MethodPut, "/onepassworditems/db/status")
	// rename waits for the Secret, and not for the status.
	rename := func(name string) {
		GinkgoHelper()
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName = name })
		get[corev1.Secret](t, name)
	}

	BeforeEach(func() {
		w.share(t.Account)
		watch = w.startWithLag("secrets")
		t.syncDB()
	})

	DescribeTable("deletes a former Secret", func(renameTwice func()) {
		renameTwice()
		w.intercept(nil)
		t.expectReason("db", opv1.ReasonSynced)
		Expect(plane.Kubectl("", "get", "secrets", "-n", t.ns, "-o", "name")).To(Equal("secret/b\n"))
	},
		Entry("that the cache has not seen", func() {
			watch.freeze()
			rename("a")
			t.expectReason("db", opv1.ReasonSynced)
			rename("b")
		}),
		Entry("that neither the cache nor the status has seen", func() {
			watch.freeze()
			w.intercept(only(statusWrites, cutOff))
			rename("a")
			rename("b")
		}),
		Entry("that was wiped from the status", func() {
			rename("a")
			t.expectReason("db", opv1.ReasonSynced)
			t.refreshDB("once more")
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
			t.expectReason("db", opv1.ReasonSynced, "suspended")
			Expect(plane.Kubectl("", "patch", "-n", t.ns, "opi", "db", "--subresource=status", "--type=merge",
				"-p", `{"status":{"secretName":null}}`)).Error().NotTo(HaveOccurred())
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName, i.Spec.Suspend = "b", false })
		}),
		Entry("whose creation seemed to fail", func() {
			watch.freeze()
			w.intercept(only(func(r *http.Request) bool { return r.Method != http.MethodGet }, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				if requests(http.MethodPost, "/secrets")(r) {
					return loseReply(r, next)
				}
				return cutOff(r, next)
			}))
			rename("a")
			rename("b")
		}),
		Entry("that the status never named, and whose deletion failed at first", func() {
			var failed atomic.Bool
			w.intercept(only(func(r *http.Request) bool {
				return statusWrites(r) || (requests(http.MethodDelete, "/secrets/a")(r) && !failed.Swap(true))
			}, cutOff))
			rename("a")
			rename("b")
			Eventually(failed.Load).Should(BeTrue())
		}),
	)

	It("that the status and the cache have missed does not keep Retain from taking effect while the item is suspended", func() {
		watch.freeze()
		w.intercept(only(statusWrites, cutOff))
		rename("a")
		editDB(func(i *opv1.OnePasswordItem) {
			i.Spec.SecretName, i.Spec.Suspend, i.Spec.DeletionPolicy = "b", true, opv1.DeletionPolicyRetain
		})
		Eventually(now[corev1.Secret](t, "a")).Should(HaveField("OwnerReferences", BeEmpty()))
	})
})
