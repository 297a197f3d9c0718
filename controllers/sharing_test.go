package controllers_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

func sharedWith(namespaces ...string) string {
	return fmt.Sprintf("shareWith: {namespaces: ['%s']}", strings.Join(namespaces, "', '"))
}

func (n *tenant) shareWith(cluster string, namespaces ...string) {
	GinkgoHelper()
	edit(n, cluster, func(c *opv1.SecretsCluster) {
		c.Spec.ShareWith = &opv1.ShareWith{Namespaces: append([]string{}, namespaces...)}
	})
}

func haveCondition(conditionType string, status metav1.ConditionStatus) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", conditionType), HaveField("Status", status))))
}

var _ = Describe("A shared SecretsCluster", func() {
	const sharedMain = "secretsClusterRef: {name: main, shared: true}, itemPath: " + dbPath
	var home, other *tenant
	BeforeEach(func() {
		other = w.newTenant()
		home = w.newHome()
		home.Set("Prod", "db", "password", two)
	})

	It("runs one server for many namespaces, with its own vault list, token and autoRestart", func() {
		web := t.app("StatefulSet", "web", "", usesDB)
		home.Add("Private", standin.NewItem("db", "password", three))
		w.start()
		t.item("db", "itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSourceNotFound, "shareWith")
		home.managed("vaults: [Prod], autoRestart: true, " + sharedWith("tenant-*"))
		other.item("db", sharedMain)
		for _, n := range []*tenant{t, other} {
			n.expectReason("db", opv1.ReasonSynced)
			n.expectPassword(two)
		}
		Expect(get[opv1.SecretsCluster](home, "main")).To(haveCondition(opv1.ConditionShared, metav1.ConditionTrue))
		Expect(get[opv1.OnePasswordItem](t, "db").Status).To(And(HaveField("SecretsCluster", "main"), HaveField("Shared", true)))
		Expect(home.Requests()[standin.GetItem]).To(Equal(1), "one read serves both")
		t.item("private", "itemPath: op://Private/db")
		t.expectReason("private", opv1.ReasonVaultNotAllowed)

		By("taking a new token with no restart")
		token := standin.NewToken(time.Time{})
		w.connect.Grant(token, home.Account)
		w.connect.Revoke(home.Token)
		t.expectReason("db", opv1.ReasonUnauthorized)
		Expect(get[opv1.OnePasswordItem](t, "db").Status.Ready().Message).NotTo(ContainSubstring("restart"))
		home.store("onepassword-token", "token", token)
		t.expectReason("db", opv1.ReasonSynced)
		home.Set("Prod", "db", "password", three)
		other.expectPassword(three)
		Eventually(web.rollouts).Should(BeEquivalentTo(1))

		edit(home, "main", func(c *opv1.SecretsCluster) { c.Spec.Suspend = true })
		other.expectReason("db", opv1.ReasonSourceNotReady, `shared SecretsCluster "main"`)
	})

	DescribeTable("stops the syncs of a namespace that is withdrawn, and keeps its Secrets", func(watchAll bool) {
		w.scoped = !watchAll
		home.external("main", home.Account, sharedWith(t.ns, other.ns))
		w.start()
		t.syncDB()
		other.syncDB()
		home.shareWith("main", other.ns)
		t.expectReason("db", opv1.ReasonSourceNotFound, "no longer serves this namespace")
		home.Set("Prod", "db", "password", three)
		other.expectPassword(three)
		Expect(t.data("db")).To(HaveKeyWithValue("password", two))
		home.shareWith("main", t.ns)
		t.expectPassword(three)
		remove(get[opv1.SecretsCluster](home, "main"))
		t.expectReason("db", opv1.ReasonSourceNotFound)
		Expect(t.data("db")).To(HaveKeyWithValue("password", three))
	}, Entry("in a scoped install", false), Entry("in one for all namespaces", true))

	It("is not replaced by the shared Connect unasked", func() {
		home.external("main", home.Account, sharedWith(t.ns))
		t.item("db", "itemPath: "+dbPath)
		w.startShared()
		t.expectReason("db", opv1.ReasonSynced)
		Expect(t.data("db")).To(HaveKeyWithValue("password", two), "it comes before the variables")
		home.shareWith("main")
		t.expectReason("db", opv1.ReasonSourceNotFound, "never drops to the shared Connect")
		Expect(t.data("db")).To(HaveKeyWithValue("password", two))
		t.runAdvice("db")
		t.expectPassword(one)
	})

	It("comes after a namespace's own, which an item never leaves unasked, and among several is named or default", func() {
		home.external("main", home.Account, sharedWith("*"))
		home.external("second", accountWith(three), sharedWith(other.ns))
		t.external("own", t.Account, "")
		w.start()
		t.syncDB()
		t.expectPassword(one)
		remove(get[opv1.SecretsCluster](t, "own"))
		t.expectReason("db", opv1.ReasonSourceNotFound, "never drops", `"name":"main","shared":true`)

		other.item("db", "itemPath: "+dbPath)
		other.expectReason("db", opv1.ReasonSourceAmbiguous, `"main", "second"`)
		home.external("default", accountWith(one), sharedWith(other.ns))
		other.expectPassword(one)
		edit(other, "db", func(i *opv1.OnePasswordItem) {
			i.Spec.SecretsClusterRef = &opv1.SecretsClusterRef{Name: "second", Shared: true}
		})
		other.expectPassword(three)
	})

	It("cannot be made by a tenant, or read by one that it does not serve", func() {
		other.external("main", accountWith(three), sharedWith("*"))
		w.start()
		other.expectCluster(opv1.ReasonConnected, "shareWith does nothing", home.ns)
		Expect(get[opv1.SecretsCluster](other, "main")).To(haveCondition(opv1.ConditionShared, metav1.ConditionFalse))
		other.expectEvent("Warning NotOperatorNamespace")
		t.item("named", sharedMain)
		t.expectReason("named", opv1.ReasonSourceNotFound, `no SecretsCluster "main" is shared`)
		whileAbsent := get[opv1.OnePasswordItem](t, "named").Status.Ready().Message

		home.external("main", home.Account, sharedWith(other.ns, t.ns+"?*"))
		home.expectCluster(opv1.ReasonConnected)
		t.item("unnamed", "itemPath: "+dbPath)
		t.expectReason("unnamed", opv1.ReasonSourceNotFound)
		By("ignoring a status that claims to have synced through it")
		Expect(plane.Kubectl("", "patch", "-n", t.ns, "opi/unnamed", "--subresource=status", "--type=merge", "-p",
			`{"status":{"secretsCluster":"main","shared":true,"secretName":"unnamed"}}`)).Error().NotTo(HaveOccurred())
		t.expectReason("unnamed", opv1.ReasonSourceNotFound, "no longer serves")
		Expect(get[opv1.OnePasswordItem](t, "named").Status.Ready().Message).To(Equal(whileAbsent), "a tenant does not learn what exists there")
		Expect([]data{t.data("named"), t.data("unnamed")}).To(HaveEach(BeNil()))
		Expect(home.Requests()[standin.GetItem]).To(BeZero())
	})

	It("is all that the operator handles in its own namespace, unless it watches that", func() {
		w.scoped = true
		home.external("main", home.Account, sharedWith("*"))
		home.external("unshared", home.Account, "")
		home.item("db", sharedMain)
		home.app("Deployment", "web", opv1.AnnotationItemPath+": "+dbPath+", "+opv1.AnnotationItemName+": asked", plain)
		w.start()
		t.syncDB()
		Consistently(now[opv1.OnePasswordItem](home, "db")).Should(HaveField("Status.ObservedGeneration", int64(-1)))
		Expect(get[opv1.SecretsCluster](home, "unshared").Status.ObservedGeneration).To(BeEquivalentTo(-1))
		Expect(gone[opv1.OnePasswordItem](home, "asked")()).To(BeTrue())

		By("saying so when it stops handling one")
		edit(home, "main", func(c *opv1.SecretsCluster) { c.Spec.ShareWith = nil })
		home.expectCluster(opv1.ReasonSuspended, "without spec.shareWith")

		remove(get[opv1.SecretsCluster](home, "unshared"))
		w.scoped, w.settings.WatchNamespaces = false, []string{home.ns}
		w.start()
		home.expectPassword(two)
	})

	It("leaves the variables working, whose new token needs a restart", func() {
		home.external("main", home.Account, sharedWith(other.ns))
		w.startShared()
		t.syncDB()
		t.expectPassword(one)
		w.connect.Revoke(t.Token)
		t.expectReason("db", opv1.ReasonUnauthorized, "OP_CONNECT_TOKEN", "needs a restart")
	})
})
