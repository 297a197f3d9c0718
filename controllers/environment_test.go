package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("A 1Password Environment", func() {
	const shop, billing, unlisted = "shop0000000000000000000000", "billing0000000000000000000", "unlisted000000000000000000"
	var account *fakesdk.Account
	start := func(n *tenant, more string) {
		w.start()
		create(testbed.NewSecret(n.ns, "onepassword-token", "token", account.Token.Reveal()),
			n.manifest(opv1.KindSecretsCluster, "main", "spec: {serviceAccount: {environments: ["+shop+", "+billing+"]}, "+more+"}"))
		n.startGateway(account)
	}
	BeforeEach(func() {
		account = fakesdk.New()
		account.Add("Prod", fakesdk.NewItem("db", "password", one))
		for _, id := range []string{shop, billing, unlisted} {
			account.SetEnvironment(id, "password", one, "EMPTY", "")
		}
		w.timing.Outage = 30 * time.Second
	})

	It("syncs, rolls, and keeps its Secret when it is emptied", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		start(t, "vaults: [Prod]")
		t.item("db", "from: [{environment: "+shop+"}]")
		t.item("other", "from: [{environment: "+unlisted+"}]")
		t.expectPassword(one)
		t.expectReason("other", opv1.ReasonItemNotFound, "serviceAccount.environments")
		Expect(get[opv1.SecretsCluster](t, "main").Status.Vaults).To(HaveValue(BeEquivalentTo(1)))

		account.SetEnvironment(shop, "password", two)
		t.expectPassword(two)
		Eventually(web.rollouts).Should(BeEquivalentTo(1))
		account.SetEnvironment(shop)
		t.expectReason("db", opv1.ReasonFieldNotFound, "left as it is")
		Expect(t.data("db")).To(Equal(data{"password": two}))
	})

	It("is shared only by a rule's environments", func() {
		other := w.newTenant()
		start(w.newHome(), "writableVaults: ['*'], shareWith: {rules: [{namespaces: ['*'], vaults: ['*'], writableVaults: ['*']}, {namespaces: ["+t.ns+"], environments: ["+shop+"]}]}")
		t.item("db", "from: [{environment: "+shop+"}]")
		t.expectPassword(one)
		for n, ids := range map[*tenant][]string{t: {billing, unlisted}, other: {shop, unlisted}} {
			for _, id := range ids {
				n.item(id, "from: [{environment: "+id+"}]")
				n.item("path-"+id, "itemPath: op://"+onepassword.Environments+"/"+id)
				n.expectReason(id, opv1.ReasonVaultNotAllowed, "a rule with environments")
				n.expectReason("path-"+id, opv1.ReasonVaultNotAllowed)
			}
		}
		create(t.manifest(opv1.KindOnePasswordPush, "write", "spec: {secretsClusterRef: {name: main, shared: true}, secretName: db, itemPath: op://"+onepassword.Environments+"/new}"))
		t.expectPush("write", opv1.ReasonVaultNotAllowed)
	})

	It("needs a service account", func() {
		w.start()
		t.managed("")
		t.podsAvailable(1)
		t.item("db", "from: [{environment: "+shop+"}]")
		t.expectReason("db", opv1.ReasonItemNotFound, "serviceAccount.environments")
	})
})
