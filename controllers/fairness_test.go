package controllers_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// These specs count work, or hold it up altogether. The benchmark has the times.
var _ = Describe("A busy tenant", func() {
	var busy *tenant
	BeforeEach(func() { busy = w.newTenant() })
	// holdUp makes the busy tenant's writes of a resource hang, and returns the count of those that do.
	holdUp := func(resource string) func() int32 {
		var held atomic.Int32
		w.intercept(only(func(r *http.Request) bool {
			return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/"+busy.ns+"/"+resource)
		}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			held.Add(1)
			defer held.Add(-1)
			return hang(r, next)
		}))
		return held.Load
	}

	It("never has all the workers, so that another's items sync, roll and are repaired", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
		held := holdUp("secrets")
		Expect(load.InParallel(100, func(i int) error { return k8s.Create(ctx, testbed.NewItem(busy.ns, load.ItemName(i), dbPath)) })).To(Succeed())
		Eventually(held).Should(BeEquivalentTo(12))
		t.syncDB()
		t.rotate(two)
		Eventually(web.rollouts).Should(BeEquivalentTo(1))
		remove(get[corev1.Secret](t, "db"))
		t.expectPassword(two)
		Expect(held()).To(BeNumerically("<=", 12))
	})

	It("rolls many workloads with three requests each, and holds up no other's rollout", func() {
		const many = 40
		web := t.app("Deployment", "web", optIn, usesDB)
		Expect(load.InParallel(many, func(i int) error { return k8s.Create(ctx, load.NewDeployment(busy.ns, fmt.Sprint("web-", i), 0, "db")) })).To(Succeed())
		busy.external("main", busy.Account, "")
		w.startShared()
		busy.syncDB()
		t.syncDB()

		audit := plane.Audit()
		busy.rotate(two)
		busy.settle()
		Expect(audit.Requests(func(r testbed.Request) bool { return r.Object.Namespace == busy.ns && !r.Routine() })).
			To(WithTransform(func(made []testbed.Request) int { return len(made) }, BeNumerically("<=", 3*many+30)))

		held := holdUp("deployments")
		busy.rotate(three)
		Eventually(held).Should(BeEquivalentTo(6))
		t.rotate(two)
		Eventually(web.rollouts).Should(BeEquivalentTo(1))
	})

	It("is paced by --max-rollouts-per-minute, on its own", func() {
		w.settings.MaxRolloutsPerMinute = 1
		apps := []app{busy.app("Deployment", "a", optIn, usesDB), busy.app("Deployment", "b", optIn, usesDB), t.app("Deployment", "web", optIn, usesDB)}
		w.startShared()
		busy.syncDB()
		t.syncDB()
		t.rotate(two)
		rollouts := func() []int64 { return []int64{apps[0].rollouts() + apps[1].rollouts(), apps[2].rollouts()} }
		Eventually(rollouts).Should(HaveEach(int64(1)))
		Consistently(rollouts).Should(HaveEach(int64(1)))
		Eventually(now[opv1.OnePasswordItem](busy, "db")).Should(HaveField("Status.PendingRollouts", HaveLen(1)))
	})

	It("gets QuotaExceeded for its new items, while its others and everyone else go on", func() {
		w.settings.NamespaceQuota = 1 << 20
		large := strings.Repeat("x", 600_000)
		t.Add("Prod", standin.NewItem("first", "password", large))
		t.Add("Prod", standin.NewItem("second", "password", large))
		w.startShared()
		busy.item("first", "itemPath: op://Prod/first")
		busy.expectReason("first", opv1.ReasonSynced)
		busy.item("second", "itemPath: op://Prod/second")
		busy.expectReason("second", opv1.ReasonQuotaExceeded, "1 MiB", "--namespace-memory-quota")

		t.syncDB()
		t.Set("Prod", "first", "password", large+"longer")
		Eventually(busy.data).WithArguments("first").Should(HaveKeyWithValue("password", HaveSuffix("longer")))
		remove(get[opv1.OnePasswordItem](busy, "first"))
		busy.expectReason("second", opv1.ReasonSynced)
	})

	It("gets QuotaExceeded for a push, which writes nothing", func() {
		w.settings.NamespaceQuota = 1 << 20
		t.writable("")
		t.Add("Backups", standin.NewItem("large", "password", strings.Repeat("x", 1100_000)))
		w.start()
		t.push("large", "large", generateOne)
		t.expectPush("large", opv1.ReasonQuotaExceeded, "--namespace-memory-quota")
		Expect(t.Written()).To(BeEmpty())
	})

	It("that keeps refreshing an item still gets its changes, and so do its other users", func() {
		w.startShared()
		busy.syncDB()
		t.syncDB()
		w.connect.SetLatency(quick.MaxRetry)
		t.Set("Prod", "db", "password", two)
		last := ""
		Eventually(func() []string {
			last = standin.NewID()
			edit(busy, "db", func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationRefresh, last) })
			return []string{busy.data("db")["password"], t.data("db")["password"]}
		}).Should(HaveEach(two))
		Eventually(now[opv1.OnePasswordItem](busy, "db")).Should(HaveField("Status.LastRefresh", last))
	})
})

var _ = Describe("More large files than are kept", func() {
	const files = 20
	content := []byte(strings.Repeat("x", 900_000))
	downloads := func() int { return t.Requests()[standin.GetFile] }
	add := func(name string) {
		t.Add("Prod", standin.Item{Title: name, Files: []standin.File{{Name: "file", Content: content}}})
		t.item(name, "itemPath: op://Prod/"+name)
	}

	BeforeEach(func() {
		for i := range files {
			add(load.ItemName(i))
		}
		w.startShared()
		for i := range files {
			t.expectReason(load.ItemName(i), opv1.ReasonSynced)
		}
		t.polls(3)
	})

	It("are each downloaded once, and again for a repair", func() {
		// A reconcile that comes before the cache has seen the new Secret needs the file again.
		first := downloads()
		Expect(first).To(BeNumerically("<=", files+files/2))
		for i := range files {
			remove(testbed.NewSecret(t.ns, load.ItemName(i)))
		}
		for i := range files {
			Eventually(func() int { return len(t.data(load.ItemName(i))["file"]) }).Should(Equal(len(content)))
		}
		Expect(downloads() - first).To(BeNumerically("~", files*3/4, files/3))
	})

	It("do not hide a write that keeps failing, or speed up its retries", func() {
		first := downloads()
		w.intercept(only(requests(http.MethodPost, "/secrets"), internalError))
		add("failing")
		t.expectReason("failing", opv1.ReasonWriteFailed)
		Consistently(downloads, "3s").Should(BeNumerically("<=", first+12))
		w.intercept(nil)
		t.expectReason("failing", opv1.ReasonSynced)
	})
})
