package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

var _ = Describe("A default vault", func() {
	const readsDefault = "itemPath: op://$(VAULT)/db"
	setDefault := func(n *tenant, vault string) {
		GinkgoHelper()
		edit(n, "main", func(c *opv1.SecretsCluster) { c.Spec.DefaultVault = vault })
	}
	BeforeEach(func() {
		item := standin.NewItem("db", "password", two)
		item.Tags = []string{"app"}
		t.Add("Staging", item)
	})

	It("stands for a vault in paths, references, templates and selections", func() {
		t.external("main", t.Account, "defaultVault: Staging, vaults: [$(VAULT), Prod]")
		w.start()
		t.reader("all", readsDefault+`, data: {a: password, b: op://$(VAULT)/db/password},
			from: [{vault: $(VAULT), tags: [app], prefix: x_}],
			template: {data: {c: "{{ op://$(VAULT)/db/password }}", d: "{{ .x_password }} $(VAULT)"}}`)
		Expect(t.data("all")).To(Equal(data{"a": two, "b": two, "c": two, "d": two + " $(VAULT)"}))
		t.item("own", readsDefault+", defaultVault: Prod")
		t.expectReaders(opv1.ReasonSynced, one, "own")
	})

	It("is a change of the spec only for the items that use it", func() {
		t.external("main", t.Account, "changes: {delay: 1h}")
		w.start()
		t.item("db", readsDefault)
		t.reader("fixed", readsPassword)
		t.expectReason("db", opv1.ReasonVaultNotFound, "set spec.defaultVault")
		setDefault(t, "Staging")
		t.expectReaders(opv1.ReasonSynced, two, "db")
		savePassword(three)
		t.expectReaders(opv1.ReasonChangePending, one, "fixed")
		setDefault(t, "Prod")
		t.expectReaders(opv1.ReasonSynced, three, "db")
		t.expectReaders(opv1.ReasonChangePending, one, "fixed")

		By("keeping the Secret if it is removed")
		setDefault(t, "")
		t.expectReaders(opv1.ReasonVaultNotFound, three, "db")
	})

	It("has the SecretsCluster's namespace in its own lists", func() {
		t.Add(t.ns, standin.NewItem("db", "password", three))
		t.external("main", t.Account, "defaultVault: $(NAMESPACE), vaults: [$(VAULT)]")
		w.start()
		t.item("db", readsDefault)
		t.expectReaders(opv1.ReasonSynced, three, "db")
	})

	It("may be each namespace's own, and is replaced before the rules are checked", func() {
		t.Add(t.ns, standin.NewItem("db", "password", three))
		w.newHome().external("main", t.Account,
			"defaultVault: $(NAMESPACE), shareWith: {rules: [{namespaces: ['tenant-*'], vaults: [$(VAULT)]}]}")
		w.start()
		t.item("db", readsDefault)
		t.item("other", readsDefault+", defaultVault: Prod")
		t.expectReaders(opv1.ReasonSynced, three, "db")
		t.expectReason("other", opv1.ReasonVaultNotAllowed)
	})

	It("moves a push to the item of the new vault", func() {
		t.AddVault(standin.Vault{Name: "Backups"})
		t.external("main", t.Account, "writableVaults: [Staging, $(VAULT)]")
		w.start()
		create(t.manifest(opv1.KindOnePasswordPush, "key", "spec: {itemPath: op://$(VAULT)/key, generate: {password: {}}}"))
		t.expectPush("key", opv1.ReasonVaultNotFound, "set spec.defaultVault")
		for _, vault := range []string{"Staging", "Backups"} {
			setDefault(t, vault)
			Eventually(t.Titled).WithArguments(vault, "key").Should(HaveLen(1))
			t.expectPush("key", opv1.ReasonSynced)
		}
	})

	It("is known to the plugin", onEnvtest, func() {
		var cli command
		t.external("main", t.Account, "defaultVault: Staging")
		w.start()
		t.reader("db", readsDefault)
		Expect(cli.passes("uses op://Staging/db")).To(ContainSubstring("onepassworditem/db"))
		Expect(cli.passes("why opi/db")).To(ContainSubstring("op://Staging/db"))
		Expect(withItem("db", readsDefault).passes("diff -f -")).To(ContainSubstring("db: same"))
	})
})
