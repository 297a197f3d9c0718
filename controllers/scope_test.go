package controllers_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

var _ = Describe("An operator with Roles only", onEnvtest, func() {
	bind := func(n *tenant, rules []rbacv1.PolicyRule, name string) {
		GinkgoHelper()
		create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: n.ns, Name: name}, Rules: rules}, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: n.ns, Name: name}, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: t.ns, Name: "operator"}},
		})
	}
	BeforeEach(func() {
		create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: t.ns, Name: "operator"}})
		var err error
		w.config, err = plane.As(t.ns, "operator")
		Expect(err).NotTo(HaveOccurred())
		w.scoped = true
		bind(t, shippedRole().Rules, "all")
	})

	It("deploys, syncs, rotates and rolls in its namespace (chart#66)", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		w.start()
		t.managed("")
		t.syncDB()
		t.rotate(two)
		t.expectRollouts(map[app]int64{web: 1})
	})

	It("shares a SecretsCluster once it has rights in its own namespace, and syncs without them", func() {
		home := w.newHome()
		home.external("main", accountWith(two), sharedWith(t.ns))
		w.startShared()
		t.syncDB()
		t.item("other", "secretsClusterRef: {name: main, shared: true}, itemPath: "+dbPath)
		t.expectReason("other", opv1.ReasonSourceNotFound, "let it watch its own namespace")
		bind(home, shippedRole().Rules, "all")
		Eventually(t.data).WithArguments("other").Should(Equal(data{"password": two}))
	})

	It("shows in a gauge that its rights were revoked, and resumes when they are back", func() {
		w.startShared()
		t.syncDB()
		Expect(w.metric("namespace_watched")).To(Equal(map[string]float64{t.ns: 1}))
		remove(get[rbacv1.Role](t, "all"), get[rbacv1.RoleBinding](t, "all"))
		Eventually(func() string {
			// kubectl exits with 1 where the answer is no.
			answer, _ := plane.Kubectl("", "auth", "can-i", "update", "secrets", "-n", t.ns, "--as=system:serviceaccount:"+t.ns+":operator")
			return answer
		}).Should(HavePrefix("no"))
		t.Set("Prod", "db", "password", two)
		Eventually(w.metric).WithArguments("namespace_watched").Should(Equal(map[string]float64{t.ns: 0}))
		Expect(t.data("db")).To(HaveKeyWithValue("password", one))

		bind(t, shippedRole().Rules, "all")
		t.expectPassword(two)
		Expect(w.metric("namespace_watched")).To(Equal(map[string]float64{t.ns: 1}))
	})

	It("is not held up by a namespace without rights, and acts there only once it sees all of it", func() {
		late := w.newTenant()
		w.settings.WatchNamespaces = append(w.settings.WatchNamespaces, "does-not-exist")
		late.Set("Prod", "db", "password", three)
		late.external("main", late.Account, "")
		late.item("db", "itemPath: "+dbPath)
		var allButClusters, clusters []rbacv1.PolicyRule
		for _, rule := range shippedRole().Rules {
			if slices.Contains(rule.Resources, "secretsclusters") {
				clusters = append(clusters, rule)
			} else {
				allButClusters = append(allButClusters, rule)
			}
		}
		bind(late, allButClusters, "most")
		w.startShared()
		t.syncDB()
		// Not seeing the SecretsCluster must not pass for there being none, which would mean the shared Connect.
		Consistently(late.data).WithArguments("db").Should(BeNil())

		bind(late, clusters, "rest")
		late.expectReason("db", opv1.ReasonSynced)
		late.expectPassword(three)
	})
})

var _ = Describe("An operator that watches all namespaces", onEnvtest, func() {
	It("serves a namespace that is created later, and keeps tenants apart", func() {
		w.start()
		t.managed("")
		t.syncDB()
		late := w.newTenant()
		late.Set("Prod", "db", "password", three)
		web := late.app("Deployment", "web", optIn, usesDB)
		late.external("main", late.Account, "")
		late.syncDB()
		late.expectPassword(three)
		late.rotate(two)
		late.expectRollouts(map[app]int64{web: 1})
		Expect(t.data("db")).To(HaveKeyWithValue("password", one))
		Expect(w.metric("namespace_watched")).To(Equal(map[string]float64{"*": 1}))
	})
})

var _ = Describe("An operator that watches many namespaces", func() {
	It("opens a few at a time, so that its lease is not held up, and waits for none that hangs", func() {
		for range 30 {
			w.newTenant()
		}
		w.scoped = true
		var running, most atomic.Int32
		w.startWith(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			hangs := slices.ContainsFunc(w.tenants[1:7], func(n *tenant) bool { return strings.Contains(r.URL.Path, "/"+n.ns+"/") })
			if hangs {
				<-r.Context().Done()
			} else if r.URL.Query().Has("limit") && strings.HasSuffix(r.URL.Path, "/secrets") {
				if now := running.Add(1); now > most.Load() {
					most.Store(now)
				}
				defer running.Add(-1)
				// It is the time that the API server takes.
				time.Sleep(10 * time.Millisecond)
			}
			return next.RoundTrip(r)
		})
		for _, n := range w.tenants[7:] {
			Eventually(w.metric).WithArguments("namespace_watched").Should(HaveKeyWithValue(n.ns, 1.0))
		}
		Expect(most.Load()).To(And(BeNumerically(">", 0), BeNumerically("<=", 4)))
	})
})
