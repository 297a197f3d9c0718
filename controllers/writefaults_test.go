package controllers_test

import (
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

var _ = Describe("Secret writes that keep failing while status writes work", func() {
	DescribeTable("show as WriteFailed, and hold up no other item", func(fault interceptor) {
		w.startShared()
		t.syncDB()
		t.item("other", "itemPath: "+dbPath)
		t.expectReason("other", opv1.ReasonSynced)
		w.intercept(fault)
		t.Set("Prod", "db", "password", two)
		Eventually(t.data).WithArguments("other").Should(HaveKeyWithValue("password", two))
		t.expectReason("db", opv1.ReasonWriteFailed)
		Expect(w.metric("items")).To(HaveKeyWithValue("false,WriteFailed", 1.0))
		w.intercept(nil)
		t.expectPassword(two)
		t.expectReason("db", opv1.ReasonSynced)
	},
		Entry("with 500", only(requests(http.MethodPut, "/secrets/db"), internalError)),
		Entry("with 500 on reading it", only(requests(http.MethodGet, "/secrets/db"), internalError)),
		Entry("with no answer", only(requests(http.MethodPut, "/secrets/db"), hang)),
		Entry("with conflicts", only(requests(http.MethodPut, "/secrets/db"), answer(http.StatusConflict, metav1.StatusReasonConflict))),
	)

	It("change no status when they are brief", func() {
		w.startShared()
		t.syncDB()
		var tries atomic.Int32
		w.intercept(only(func(r *http.Request) bool { return requests(http.MethodPut, "/secrets/db")(r) && tries.Add(1) <= 2 }, internalError))
		t.rotate(two)
		t.settle()
		Expect(t.events()).NotTo(ContainElement(ContainSubstring("Warning")))
	})

	DescribeTable("on a managed server's object show as WriteFailed, while its items go on", func(fault interceptor, kind string) {
		w.start()
		t.managed("")
		t.syncDB()
		w.stop()
		t.store("op-credentials", credentialsKey, string(standin.NewCredentials()))
		w.startWith(fault)
		t.rotate(two)
		t.expectCluster(opv1.ReasonWriteFailed, kind+` "main-connect"`)
		t.rotate(three)
		w.intercept(nil)
		t.expectCluster(opv1.ReasonConnected)
	},
		Entry("with 500", only(requests(http.MethodPut, "/secrets/"+server), internalError), "Secret"),
		Entry("with 500 on reading it", only(requests(http.MethodGet, "/secrets/"+server), internalError), "Secret"),
		Entry("with no answer", only(requests(http.MethodPut, "/deployments/"+server), hang), "Deployment"),
	)

	It("on the token's Secret show on the items too", func() {
		w.start()
		t.external("main", t.Account, "")
		t.syncDB()
		w.intercept(only(requests(http.MethodGet, "/secrets/main-token"), internalError))
		t.store("main-token", "token", t.Token+"\n")
		t.expectCluster(opv1.ReasonWriteFailed, `"main-token"`)
		t.expectReason("db", opv1.ReasonSourceNotReady)
		w.intercept(nil)
		t.expectReason("db", opv1.ReasonSynced)
	})
})
