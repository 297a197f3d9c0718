package controllers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func conditionOf(n *tenant, kind string) func() string {
	return func() string {
		found := meta.FindStatusCondition(get[opv1.SecretsCluster](n, "main").Status.Conditions, kind)
		if found == nil {
			return ""
		}
		return fmt.Sprint(found.Status, ": ", found.Message)
	}
}

var _ = DescribeTableSubtree("A slip in a SecretsCluster", onEnvtest, func(serverSide bool) {
	var home *tenant
	applyObject := func(kind, spec string) error {
		manifest := fmt.Sprintf("{apiVersion: onepassword.com/v1, kind: %s, metadata: {name: main}, spec: {%s}}", kind, spec)
		_, err := plane.Kubectl(manifest, "apply", "-n", home.ns, "-f", "-", fmt.Sprint("--server-side=", serverSide))
		return err
	}
	apply := func(spec string) error {
		return applyObject(opv1.KindSecretsCluster, fmt.Sprintf("external: {url: %q}, %s", w.connect.URL, spec))
	}
	rules := func(text string) string { return "shareWith: {rules: [" + text + "]}" }
	common := func(more string) string { return "{namespaces: ['tenant-*'], vaults: [Common], " + more + "}" }
	const pullOnly, own = "items: ['registry-*']", "{namespaces: ['tenant-*'], vaults: [$(NAMESPACE)]}"
	BeforeEach(func() {
		home = w.newHome()
		home.Add("Common", standin.NewItem("root", "password", three))
		home.Add("Common", standin.NewItem("registry-pull", "password", two))
		create(testbed.NewSecret(home.ns, "onepassword-token", "token", home.Token))
	})

	It("is refused where a limit would be lost, and the message says how to widen it", func() {
		for _, c := range []struct{ limited, slip, want, widened string }{
			{rules(common(pullOnly)), rules(common("FIELD")), "items", rules(common("items: ['*']"))},
			{rules(common(pullOnly) + ", " + own), rules(own + ", " + common("FIELD") + ", " + common("items: [x]")), "items", rules(own)},
			{rules(common(pullOnly)), rules("{namespaces: [a], vaults: [Common, B], FIELD}"), "items", rules("")},
			{rules(common("except: [a]")), rules(common("FIELD")), "except", rules(common("except: []"))},
			{
				rules(common(pullOnly)),
				rules("{namespaces: [a, b], vaults: [CI, Common], FIELD}, {namespaces: [ci], vaults: [CI], items: [x]}"),
				"items", rules("{namespaces: [other], vaults: [Other]}"),
			},
			{"vaults: [Common]", "FIELD", "vaults", "vaults: ['*']"},
			{"shareWith: {namespaces: ['t*'], rules: [" + own + "]}", "shareWith: {namespaces: ['t*'], FIELD}", "rules", "shareWith: {namespaces: [a]}"},
		} {
			Expect(apply(c.limited)).To(Succeed())
			before := get[opv1.SecretsCluster](home, "main")
			forms := []string{"", c.want + ": null"}
			if c.want == "items" || c.want == "vaults" {
				forms = append(forms, c.want+": []", c.want+": [null]", c.want+": ['']")
			}
			for _, form := range forms {
				slip := strings.Replace(c.slip, "FIELD", form, 1)
				Expect(apply(slip)).To(MatchError(And(ContainSubstring("is invalid"), ContainSubstring(c.want))), slip)
			}
			Expect(get[opv1.SecretsCluster](home, "main").Spec).To(Equal(before.Spec))
			Expect(apply(c.widened)).To(Succeed(), c.widened)
			remove(before)
		}

		const copied = "itemPath: op://V/I, copyTo: {namespaces: ['*'], %s}"
		Expect(applyObject(opv1.KindOnePasswordItem, fmt.Sprintf(copied, "except: [a]"))).To(Succeed())
		for _, form := range []string{"", "except: null"} {
			Expect(applyObject(opv1.KindOnePasswordItem, fmt.Sprintf(copied, form))).To(MatchError(ContainSubstring("except")))
		}
		Expect(applyObject(opv1.KindOnePasswordItem, fmt.Sprintf(copied, "except: []"))).To(Succeed())
	})

	It("is no obstacle to ordinary edits, even of the most rules", func() {
		many := func(prefix string) string {
			var all []string
			for i := range 100 {
				all = append(all, fmt.Sprintf("{namespaces: [%s%d, b], vaults: [V, W], items: [x], except: [c]}", prefix, i),
					fmt.Sprintf("{namespaces: [%s%d], vaults: [V]}", prefix, i))
			}
			return strings.Join(all, ", ")
		}
		for _, text := range []string{
			common(pullOnly), common(pullOnly) + ", " + own, own + ", " + common("items: [x]"),
			own + ", {namespaces: [admin], vaults: [Common]}, " + common("items: [x]"), own, many("a"), many("b"),
		} {
			Expect(apply(rules(text))).To(Succeed())
		}
	})

	DescribeTable("is refused or opens nothing in a new object or rule", func(before, slip, want string) {
		w.start()
		if before != "" {
			Expect(apply(before)).To(Succeed())
			home.expectCluster(opv1.ReasonConnected)
		}
		err := apply(slip)
		if serverSide {
			Expect(err).To(MatchError(ContainSubstring("null")))
			return
		}
		Expect(err).NotTo(HaveOccurred())
		Eventually(conditionOf(home, opv1.ConditionAccessValid)).Should(And(HavePrefix("False"), ContainSubstring(want)))
		if strings.Contains(want, "rules[0]") {
			edit(home, "main", func(c *opv1.SecretsCluster) {
				c.Spec.ShareWith.Rules[0].Namespaces = append(c.Spec.ShareWith.Rules[0].Namespaces, "patched-in")
			})
		}
		t.item("root", "itemPath: op://Common/root")
		Eventually(now[opv1.OnePasswordItem](t, "root")).Should(HaveField("Status.Conditions", ConsistOf(
			HaveField("Reason", BeElementOf(opv1.ReasonVaultNotAllowed, opv1.ReasonSourceNotFound)))))
		Expect(command{}.finds("status -A")).To(ContainSubstring(want))

		Expect(apply("vaults: ['*'], " + rules(common("items: ['*']")))).To(Succeed())
		t.expectReason("root", opv1.ReasonSynced)
		Eventually(conditionOf(home, opv1.ConditionAccessValid)).Should(BeEmpty())
	},
		Entry("items", "", rules(common("items: null")), "rules[0].items has no value"),
		Entry("items of a rule that is added", rules(own), rules(own+", "+common("items: null")), "rules[1].items has no value"),
		Entry("except", "", rules(common("except: null")), "rules[0].except has no value"),
		Entry("vaults", "", "vaults: null, shareWith: {namespaces: ['tenant-*']}", "spec.vaults has no value"),
		Entry("rules", "", "shareWith: {namespaces: ['tenant-*'], rules: null}", "grants nothing"),
	)

	It("grants nothing by a list that is missing or empty", func() {
		w.start()
		Expect(apply(rules("{vaults: [Common]}"))).To(MatchError(ContainSubstring("namespaces")))
		Expect(apply(rules("{namespaces: ['*']}"))).To(MatchError(ContainSubstring("set vaults")))
		Expect(apply("writableVaults: [], shareWith: {namespaces: [], rules: [{namespaces: [], vaults: ['*']}, " +
			"{namespaces: ['*'], writableVaults: []}]}")).To(Succeed())
		t.item("root", "itemPath: op://Common/root")
		t.expectReason("root", opv1.ReasonVaultNotAllowed, "The vaults that it may read: none")
	})

	It("leaves nothing of init's sharing, and init leaves the rules as they are", func() {
		file := filepath.Join(GinkgoT().TempDir(), "credentials.json")
		Expect(os.WriteFile(file, standin.NewCredentials(), 0o600)).To(Succeed())
		initialize := func(token, more string) {
			GinkgoHelper()
			line := fmt.Sprintf("init main -n %s --token-file - --timeout=1ms --credentials %s --share-with tenant-* %s", home.ns, file, more)
			Expect(command{stdin: token}.fails(line)).To(MatchError(ContainSubstring("is not Ready after")))
		}
		sharing := func() *opv1.ShareWith { return get[opv1.SecretsCluster](home, "main").Spec.ShareWith }
		for _, share := range []string{"shareWith: {namespaces: [shop]}", rules(own)} {
			initialize(home.Token, "")
			initialize(home.Token, "")
			Expect(sharing()).To(Equal(&opv1.ShareWith{Rules: []opv1.AccessRule{source.RuleForEverything([]string{"tenant-*"})}}))
			Expect(applyObject(opv1.KindSecretsCluster, share)).To(Succeed())
			applied := get[opv1.SecretsCluster](home, "main")
			Expect(source.WhoGetsEverything(applied)).NotTo(ContainElement(ContainSubstring("tenant-")))
			Expect(applied.Spec.Changes).To(HaveField("Strategy", opv1.StrategyStaged))
			if applied.Spec.ShareWith.Rules != nil {
				initialize(t.Token, "--overwrite")
				Expect(home.data("onepassword-token")).To(Equal(data{"token": t.Token}))
				Expect(sharing()).To(Equal(applied.Spec.ShareWith))
			}
			remove(applied)
		}
	})
}, Entry("with client-side apply", false), Entry("with server-side apply", true))

var _ = Describe("Sharing beside rules", func() {
	It("gives everything by an exact name and nothing by a pattern, and says so", func() {
		home, other := startTeams()
		Expect(conditionOf(home, opv1.ConditionShared)()).To(Equal("True: no other namespace gets everything"))
		edit(home, "main", func(c *opv1.SecretsCluster) {
			c.Spec.ShareWith.Namespaces = []string{"tenant-*", other.ns}
			c.Spec.ShareWith.Rules = append(c.Spec.ShareWith.Rules, source.RuleForEverything([]string{"admin-*"}))
		})
		home.expectCluster(opv1.ReasonConnected, `"tenant-*" in shareWith.namespaces grants nothing`)
		home.expectEvent("Warning InvalidAccess SecretsCluster/main")
		Expect(get[opv1.SecretsCluster](home, "main")).To(haveCondition(opv1.ConditionRulesMatch, metav1.ConditionTrue))
		Expect(conditionOf(home, opv1.ConditionShared)()).To(HaveSuffix(
			`everything: %q by shareWith.namespaces; "admin-*" by shareWith.rules[2]`, other.ns))
		other.item("db", "itemPath: op://"+t.ns+"/db")
		other.expectPassword(one)

		By("telling a team what it may use")
		t.item("db", "itemPath: op://"+other.ns+"/db")
		t.expectReason("db", opv1.ReasonVaultNotAllowed, fmt.Sprintf(`The vaults that it may read: "Common", %q`, t.ns))
		t.item("root", "itemPath: op://Common/root")
		t.expectReason("root", opv1.ReasonVaultNotAllowed, `only the items "registry-*" of vault "Common"`)
		create(t.manifest(opv1.KindOnePasswordPush, "key",
			"spec: {secretsClusterRef: {name: main, shared: true}, itemPath: op://Common/registry-x, "+generateOne+"}"))
		t.expectPush("key", opv1.ReasonVaultNotAllowed, fmt.Sprintf("The vaults that it may write to: %q", t.ns))
	})

	It("is shown by the plugin for all namespaces, and for one vault or item", onEnvtest, func() {
		var cli command
		home, other := startTeams()
		row := func(n *tenant, rest string) OmegaMatcher { return MatchRegexp(`(?m)^` + n.ns + ` +\S+ +` + rest) }
		Expect(cli.passes("access -A")).To(And(row(t, "write +"+t.ns), row(other, "write +"+other.ns), row(home, `read +\*`)))
		Expect(cli.passes("access --namespace= op://" + t.ns)).To(And(row(t, "read"), row(t, "write"), row(home, "read"), Not(row(other, ""))))
		Expect(cli.passes("access -A op://common/Registry-Pull")).To(And(row(t, "read"), row(other, "read"), Not(row(t, "write"))))
		Expect(cli.passes("access -A op://Common/root")).To(And(row(home, "read"), Not(row(t, ""))))
		Expect(cli.passes("access -A op://Common/" + strings.Repeat("a", 26))).To(row(t, `read \(perhaps\)`))
		Expect(cli.passes("access op://" + other.ns)).To(BeEmpty())
	})
})
