package controllers_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const teamRules = `writableVaults: ["tenant-*", Common], shareWith: {rules: [{namespaces: ["tenant-*"], vaults: ["$(NAMESPACE)"], writableVaults: ["$(NAMESPACE)"]},
  {namespaces: ["*"], vaults: [Common], items: ["registry-*"]}]}`

// startTeams gives the first tenant and another a vault each, and both a part of the vault Common.
func startTeams() (home, other *tenant) {
	GinkgoHelper()
	other, home = w.newTenant(), w.newHome()
	home.Add(t.ns, standin.NewItem("db", "password", one))
	home.Add(other.ns, standin.NewItem("db", "password", two))
	for title, value := range map[string]string{"registry-pull": one, "root": three} {
		item := standin.NewItem(title, title, value)
		item.Tags = []string{"common"}
		home.Add("Common", item)
	}
	home.external("main", home.Account, teamRules)
	w.start()
	home.expectCluster(opv1.ReasonConnected)
	return home, other
}

var _ = Describe("Rules", func() {
	var home, other *tenant
	BeforeEach(func() { home, other = startTeams() })
	editRules := func(change func([]opv1.AccessRule)) {
		edit(home, "main", func(c *opv1.SecretsCluster) { change(c.Spec.ShareWith.Rules) })
	}

	It("give each namespace its own vault, by every way to ask", func() {
		other.item("db", "itemPath: op://"+other.ns+"/db")
		other.expectPassword(two)
		home.item("root", "itemPath: op://Common/root")
		home.expectReason("root", opv1.ReasonSynced)
		theirs, root := get[opv1.OnePasswordItem](other, "db").Status.Items[0], get[opv1.OnePasswordItem](home, "root").Status.Items[0]
		for name, spec := range map[string]string{
			"path": "itemPath: op://" + other.ns + "/db", "ids": "itemPath: op://" + theirs.VaultID + "/" + theirs.ItemID, "absent": "itemPath: op://Nothing/db",
			"title": "itemPath: op://Common/root", "item-id": "itemPath: op://Common/" + root.ItemID, "tags": "from: [{vault: " + other.ns + ", tags: [x]}]",
			"template": "template: {data: {k: '{{ op://Common/root/root }}'}}",
		} {
			t.item(name, spec)
			t.expectReason(name, opv1.ReasonVaultNotAllowed)
			Expect(t.data(name)).To(BeNil())
		}
		t.app("Deployment", "web", opv1.AnnotationItemName+": asked, "+opv1.AnnotationItemPath+": op://Common/root", plain)
		t.expectReason("asked", opv1.ReasonVaultNotAllowed)
		t.item("db", "from: [{itemPath: op://"+t.ns+"/db}, {vault: Common, tags: [common]}]")
		Eventually(t.data).WithArguments("db").Should(Equal(data{"password": one, "registry-pull": one}))
	})

	It("stop changes at once when they are withdrawn, and keep the Secrets", func() {
		t.item("db", "itemPath: op://"+t.ns+"/db")
		t.item("selected", "from: [{vault: Common, tags: [common]}]")
		editRules(func(rules []opv1.AccessRule) { rules[1].Items = []string{"r*"} })
		Eventually(t.data).WithArguments("selected").Should(HaveLen(2))
		t.expectPassword(one)
		editRules(func(rules []opv1.AccessRule) {
			rules[0].Except, rules[1].Items = []string{t.ns}, []string{"registry-*"}
		})
		t.expectReason("db", opv1.ReasonVaultNotAllowed)
		t.expectReason("selected", opv1.ReasonVaultNotAllowed, "refresh")
		home.Set(t.ns, "db", "password", three)
		Consistently(t.data).WithArguments("db").Should(Equal(data{"password": one}))
		Expect(t.data("selected")).To(HaveLen(2))
		edit(t, "selected", func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationRefresh, "1") })
		Eventually(t.data).WithArguments("selected").Should(Equal(data{"registry-pull": one}))
		t.expectReason("selected", opv1.ReasonSynced)
	})

	It("let a selection go on without an item that is deleted", func() {
		second := standin.NewItem("registry-push", "push", two)
		second.Tags = []string{"common"}
		home.Add("Common", second)
		t.item("selected", "from: [{vault: Common, tags: [common]}]")
		Eventually(t.data).WithArguments("selected").Should(HaveLen(2))
		home.Delete("Common", "registry-push")
		Eventually(t.data).WithArguments("selected").Should(HaveLen(1))
	})

	It("let a push write only where they say", func() {
		create(testbed.NewSecret(t.ns, "source", "key", one))
		push := func(name, path, reason string) {
			GinkgoHelper()
			create(t.manifest(opv1.KindOnePasswordPush, name, "spec: {adopt: true, secretName: source, secretsClusterRef: {name: main, shared: true}, itemPath: op://"+path+"}"))
			t.expectPush(name, reason)
		}
		push("theirs", other.ns+"/db", opv1.ReasonVaultNotAllowed)
		push("read-only", "Common/registry-pull", opv1.ReasonVaultNotAllowed)
		Expect(home.Written()).To(BeEmpty())
		push("own", t.ns+"/backup", opv1.ReasonSynced)

		editRules(func(rules []opv1.AccessRule) {
			rules[1].WritableVaults, rules[1].Items = []string{"Common"}, []string{"$(NAMESPACE)-*"}
		})
		push("outside", "Common/root", opv1.ReasonVaultNotAllowed)
		push("inside", "Common/"+t.ns+"-key", opv1.ReasonSynced)
		home.Edit("Common", t.ns+"-key", func(i *standin.Item) { i.Title = "taken away" })
		t.expectPush("inside", opv1.ReasonVaultNotAllowed)
		Expect(get[opv1.OnePasswordPush](t, "inside").Status.Ready().Message).NotTo(ContainSubstring("taken away"))
	})

	It("keep a new push from an item with its tag that they hide, and say no more than that", func() {
		editRules(func(rules []opv1.AccessRule) { rules[1].WritableVaults = []string{"Common"} })
		home.Edit("Common", "root", func(i *standin.Item) { i.Tags = []string{opv1.TagPushPrefix + t.ns + "/key"} })
		create(t.manifest(opv1.KindOnePasswordPush, "key",
			"spec: {secretsClusterRef: {name: main, shared: true}, itemPath: op://Common/registry-key, "+generateOne+"}"))
		t.expectPush("key", opv1.ReasonVaultNotAllowed, "is on an item that namespace")
		Expect(get[opv1.OnePasswordPush](t, "key").Status.Ready().Message).NotTo(ContainSubstring("root"))
		Expect(home.Written()).To(BeEmpty())
		home.Edit("Common", "root", func(i *standin.Item) { i.Tags = nil })
		t.expectPush("key", opv1.ReasonSynced)
	})

	It("are reported while they name no vault", func() {
		Expect(get[opv1.SecretsCluster](home, "main")).To(haveCondition(opv1.ConditionRulesMatch, metav1.ConditionTrue))
		editRules(func(rules []opv1.AccessRule) { rules[1].Vaults = []string{"Comon"} })
		home.expectCluster(opv1.ReasonConnected, `shareWith.rules[1].vaults has "Comon"`)
		home.expectEvent("Warning VaultNotFound SecretsCluster/main")
		home.AddVault(standin.Vault{Name: "Comon"})
		Eventually(now[opv1.SecretsCluster](home, "main")).Should(haveCondition(opv1.ConditionRulesMatch, metav1.ConditionTrue))
	})

	It("hold for the plugin too", onEnvtest, func() {
		Expect(withItem("db", "itemPath: op://"+other.ns+"/db").finds("diff -f -")).To(ContainSubstring("VaultNotAllowed"))
		Expect(withItem("db", "itemPath: op://"+t.ns+"/db").passes("render -f -")).To(ContainSubstring("password"))
		Expect(command{}.passes("access")).To(And(MatchRegexp(`write +`+t.ns+` +\* +shareWith.rules\[0\]`), Not(ContainSubstring(other.ns+" "))))
	})
})

var _ = Describe("copyTo", func() {
	const spec = `data: {password: op://Common/registry-pull/registry-pull}`
	var home, other *tenant
	open := func(n *tenant) {
		create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: n.ns, Name: "default"}})
	}
	copies := func() *opv1.CopiesStatus { return get[opv1.OnePasswordItem](home, "db").Status.Copies }
	BeforeEach(func() {
		home, other = startTeams()
		open(t)
		open(home)
		home.item("db", spec+`, copyTo: {namespaces: ["tenant-*"]}`)
		t.expectPassword(one)
	})

	It("reaches later namespaces, follows the original, and counts the copies", func() {
		open(other)
		other.expectPassword(one)
		Eventually(copies).Should(Equal(&opv1.CopiesStatus{Desired: 2, Ready: 2}))
		Expect(get[opv1.OnePasswordItem](t, "db").Spec).To(And(HaveField("CopyTo", BeNil()), HaveField("SecretsClusterRef", &opv1.SecretsClusterRef{Name: "main", Shared: true})))
		home.Set("Common", "registry-pull", "registry-pull", two)
		other.expectPassword(two)
		edit(t, "db", func(i *opv1.OnePasswordItem) { i.Spec.Data["more"] = "op://Common/registry-pull/registry-pull" })
		Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Spec.Data", HaveLen(1)))

		By("applying each namespace's rules")
		edit(home, "db", func(i *opv1.OnePasswordItem) {
			i.Spec.Data["password"] = opv1.FieldSelector("op://" + t.ns + "/db/password")
		})
		t.expectPassword(one)
		Eventually(copies).Should(Equal(&opv1.CopiesStatus{Desired: 2, Ready: 1, Failing: []opv1.FailingCopy{{Namespace: other.ns, Reason: opv1.ReasonVaultNotAllowed}}}))
		home.expectReason("db", opv1.ReasonSynced, "some copies are not Ready")
		Expect(w.metric("object_unhealthy")).To(Equal(map[string]float64{"OnePasswordItem,db," + other.ns + ",VaultNotAllowed": 1}))

		edit(home, "db", func(i *opv1.OnePasswordItem) {
			i.Spec.CopyTo.Except, i.Spec.DeletionPolicy = []string{other.ns}, opv1.DeletionPolicyDelete
		})
		Eventually(gone[corev1.Secret](other, "db")).Should(BeTrue())
		Eventually(copies).Should(Equal(&opv1.CopiesStatus{Desired: 1, Ready: 1}))
		w.stop()
		remove(get[opv1.OnePasswordItem](home, "db"))
		w.start()
		Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
	})

	It("keeps the Secrets when its pattern is mistyped, and takes them over again", func() {
		open(other)
		other.expectPassword(one)
		before := get[corev1.Secret](t, "db").UID
		copyTo := func(pattern string) {
			edit(home, "db", func(i *opv1.OnePasswordItem) { i.Spec.CopyTo.Namespaces = []string{pattern} })
		}
		w.intercept(only(requests(http.MethodPut, t.ns+"/secrets/db"), internalError))
		copyTo("tenatn-*")
		Eventually(gone[opv1.OnePasswordItem](other, "db")).Should(BeTrue())
		t.expectReason("db", opv1.ReasonWriteFailed)
		Consistently(gone[opv1.OnePasswordItem](t, "db"), 3*time.Second).Should(BeFalse(), "it still owns its Secret")
		w.intercept(nil)
		Eventually(gone[opv1.OnePasswordItem](t, "db")).Should(BeTrue())
		home.expectReason("db", opv1.ReasonSynced, "copyTo matches no watched namespace")
		Eventually(home.events).Should(ContainElement(And(
			HavePrefix("Warning CopiesRetained"), ContainSubstring("%q", t.ns), ContainSubstring("%q", other.ns))))

		home.Set("Common", "registry-pull", "registry-pull", two)
		home.expectPassword(two)
		Expect([]data{t.data("db"), other.data("db")}).To(HaveEach(data{"password": one}))
		copyTo("tenant-*")
		t.expectPassword(two)
		Eventually(copies).Should(Equal(&opv1.CopiesStatus{Desired: 2, Ready: 2}))
		Expect(get[corev1.Secret](t, "db").UID).To(Equal(before))

		By("keeping them without copyTo too, and deleting them only when told")
		edit(home, "db", func(i *opv1.OnePasswordItem) {
			i.Spec.CopyTo.Except, i.Spec.DeletionPolicy = []string{other.ns}, opv1.DeletionPolicyDelete
		})
		Eventually(gone[corev1.Secret](other, "db")).Should(BeTrue())
		edit(home, "db", func(i *opv1.OnePasswordItem) { i.Spec.CopyTo, i.Spec.DeletionPolicy = nil, "" })
		Eventually(gone[opv1.OnePasswordItem](t, "db")).Should(BeTrue())
		Consistently(t.data).WithArguments("db").Should(Equal(data{"password": two}))
	})

	It("is suspended by the plugin only with its original", onEnvtest, func() {
		var cli command
		Expect(cli.fails("suspend opi/db")).To(MatchError(ContainSubstring("is a copy of %q", home.ns+"/db")))
		Expect(get[opv1.OnePasswordItem](t, "db").Generation).To(BeEquivalentTo(1))
		cli.passes("suspend op://Common/registry-pull -A")
		Consistently(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Spec.Suspend", true))
	})

	It("gives way to a namespace's own item, for as long as that exists", func() {
		other.item("db", "itemPath: op://"+other.ns+"/db")
		open(other)
		other.expectPassword(two)
		Eventually(copies).Should(Equal(&opv1.CopiesStatus{Desired: 1, Ready: 1, Overridden: 1}))
		remove(get[opv1.OnePasswordItem](other, "db"))
		other.expectPassword(one)
	})

	DescribeTable("gives way to an item that is applied over a copy", onEnvtest, func(flags ...string) {
		Expect(plane.Kubectl(withItem("db", "data: {own: op://"+t.ns+"/db/password}").stdin, append([]string{"apply", "-n", t.ns, "-f", "-"}, flags...)...)).Error().NotTo(HaveOccurred())
		Eventually(t.data).WithArguments("db").Should(Equal(data{"own": one}))
		Expect(get[opv1.OnePasswordItem](t, "db")).To(And(HaveField("Annotations", Not(HaveKey(opv1.AnnotationCopyOf))), HaveField("Spec.SecretsClusterRef", BeNil())))
		Eventually(copies).Should(Equal(&opv1.CopiesStatus{Overridden: 1}))
	}, Entry("by the client"), Entry("on the server", "--server-side"))

	It("deletes nothing that a live read has not confirmed, or for a ServiceAccount that is gone", func() {
		remove(get[corev1.ServiceAccount](t, "default"))
		w.intercept(only(requests(http.MethodGet, home.ns+"/onepassworditems/db"), cutOff))
		Consistently(t.data).WithArguments("db").ShouldNot(BeNil())
		remove(get[opv1.OnePasswordItem](home, "db"))
		Consistently(t.data, 5*time.Second).WithArguments("db").ShouldNot(BeNil())
		w.intercept(nil)
		Eventually(t.data).WithArguments("db").Should(BeNil())
	})

	DescribeTable("keeps the Secrets under Retain, however soon the copies go", func(together bool) {
		edit(home, "db", func(i *opv1.OnePasswordItem) {
			if i.Spec.DeletionPolicy = opv1.DeletionPolicyRetain; together {
				i.Spec.CopyTo = nil
			}
		})
		if !together {
			remove(get[opv1.OnePasswordItem](home, "db"))
		}
		Eventually(gone[opv1.OnePasswordItem](t, "db")).Should(BeTrue())
		Consistently(t.data).WithArguments("db").ShouldNot(BeNil())
	}, Entry("with the original", false), Entry("in the same edit", true))

	It("is refreshed and undone with its original by the plugin", onEnvtest, func() {
		var cli command
		edit(home, "db", func(i *opv1.OnePasswordItem) {
			i.Spec.Changes = &opv1.Changes{KeepPrevious: &opv1.Duration{Duration: metav1.Duration{Duration: time.Hour}}}
		})
		Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.ObservedGeneration", int64(2)))
		home.Set("Common", "registry-pull", "registry-pull", two)
		Expect(cli.passes("refresh opi/db -n " + home.ns)).To(ContainSubstring(t.ns + " "))
		t.expectPassword(two)
		cli.passes("undo opi/db -n " + home.ns)
		t.expectPassword(one)
		Eventually(copies).Should(HaveField("Failing", HaveLen(1)))
		Expect(cli.finds("why opi/db -n " + home.ns)).To(ContainSubstring("copy in namespace"))
	})

	It("names a namespace that refuses the copy", func() {
		w.intercept(only(requests(http.MethodPost, other.ns+"/onepassworditems"), overQuota))
		open(other)
		Eventually(copies).Should(HaveField("Failing", ConsistOf(opv1.FailingCopy{Namespace: other.ns, Reason: "CopyRefused"})))
		Expect(w.metric("object_unhealthy")).To(HaveKey(ContainSubstring(other.ns + ",CopyRefused")))
		w.intercept(nil)
		Eventually(copies).Should(Equal(&opv1.CopiesStatus{Desired: 2, Ready: 2}))
	})

	It("does nothing outside the operator's namespace, and says so", func() {
		open(other)
		t.item("spread", spec+`, copyTo: {namespaces: ["*"]}`)
		t.expectReason("spread", opv1.ReasonSynced, "copyTo does nothing")
		Consistently(gone[opv1.OnePasswordItem](other, "spread")).Should(BeTrue())
	})
})

var _ = Describe("The series of unhealthy objects", func() {
	It("exist only for what is not Ready or is suspended", func() {
		t.external("main", t.Account, "")
		w.start()
		t.syncDB()
		t.expectCluster(opv1.ReasonConnected)
		Eventually(w.metric).WithArguments("object_unhealthy").Should(BeEmpty())
		t.app("Deployment", "web", optIn, usesDB)
		w.intercept(only(requests(http.MethodPatch, "/deployments/web"), cutOff))
		t.rotate(two)
		Eventually(w.metric).WithArguments("object_unhealthy").Should(Equal(map[string]float64{"Deployment,web," + t.ns + ",RolloutFailed": 1}))
		w.intercept(nil)
		t.settle()
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Suspend = true })
		t.push("copy", "copy", "secretName: absent")
		Eventually(w.metric).WithArguments("object_unhealthy").Should(Equal(map[string]float64{
			"OnePasswordItem,db," + t.ns + ",Suspended": 1, "SecretsCluster,main," + t.ns + ",Suspended": 1, "OnePasswordPush,copy," + t.ns + ",SecretNotFound": 1,
		}))
		Expect(w.metric("items")).To(Equal(map[string]float64{"true,Synced": 0, "false,Suspended": 1}))
	})
})
