package controllers_test

import (
	"net/http"
	"strings"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/gateway"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func gatewayOptions(account *fakesdk.Account, clientToken credentials.Token) gateway.Options {
	account.SetLimits(1e6, 1e6)
	return gateway.Options{
		ServiceAccount: account.Token, ClientToken: clientToken, SDK: account, Transport: account, PollInterval: 300 * time.Millisecond, DailyRequests: 1e6,
	}
}

// serviceAccount creates the SecretsCluster "main", and plays its pod with a real gateway on a fake SDK.
func (n *tenant) serviceAccount(account *fakesdk.Account, more string) {
	GinkgoHelper()
	create(testbed.NewSecret(n.ns, "onepassword-token", "token", account.Token.Reveal()+"\n"), n.manifest(opv1.KindSecretsCluster, "main", "spec: {serviceAccount: {}, "+more+"}"))
	n.startGateway(account)
}

// startGateway plays a new pod.
func (n *tenant) startGateway(account *fakesdk.Account) {
	GinkgoHelper()
	mounted := get[corev1.Secret](n, "main-connect").Data
	Expect(string(mounted[infra.ServiceAccountKey])).To(Equal(account.Token.Reveal()))
	clientToken, err := credentials.ParseToken(mounted[infra.ClientTokenKey])
	Expect(err).NotTo(HaveOccurred())
	options := gatewayOptions(account, clientToken)
	for _, arg := range get[appsv1.Deployment](n, "main-connect").Spec.Template.Spec.Containers[0].Args {
		if id, found := strings.CutPrefix(arg, "--environment="); found {
			options.Environments = append(options.Environments, id)
		}
	}
	g, err := gateway.New(options)
	Expect(err).NotTo(HaveOccurred())
	w.connect.Route("main-connect."+n.ns+".svc", g)
	n.podsAvailable(1)
}

var _ = Describe("A service account", func() {
	var account *fakesdk.Account
	BeforeEach(func() {
		account = fakesdk.New()
		account.Add("Prod", fakesdk.NewItem("db", "password", one))
		// The gateway's wait for a batch is not scaled down.
		w.settings.GatewayImage, w.timing.Outage = "mirror.example/operator:1", 30*time.Second
		DeferCleanup(func() {
			Expect(w.log.String() + t.everythingButData()).NotTo(ContainSubstring(account.Token.Reveal()[200:240]))
		})
	})

	It("needs only one Secret, runs one restricted pod, and syncs, rolls and reports its budget", onEnvtest, func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		w.start()
		t.serviceAccount(account, "")
		t.expectCluster(opv1.ReasonConnected)
		pod := &corev1.Pod{Spec: get[appsv1.Deployment](t, "main-connect").Spec.Template.Spec}
		pod.Namespace, pod.Name = t.ns, "gateway"
		Expect(dryRun(pod)()).To(Succeed())
		Expect(pod.Spec.Containers).To(ConsistOf(And(HaveField("Image", w.settings.GatewayImage),
			HaveField("Args", ContainElements("--poll-interval=5m0s", "--daily-requests=500")))))

		t.syncDB()
		account.Set("Prod", "db", two)
		t.expectPassword(two)
		Eventually(web.rollouts).Should(BeEquivalentTo(1))
		Eventually(now[opv1.SecretsCluster](t, "main")).Should(HaveField("Status.Budget",
			HaveValue(And(HaveField("Used", BeNumerically(">", 5)), HaveField("DailyRequests", int32(1e6))))))

		By("writing nothing but the budget, and reading no item from 1Password, after a restart")
		// The rollout's Event and status write follow the patch of the Deployment.
		t.expectEvent("Normal RolledOut Deployment/web")
		Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.PendingRollouts", BeEmpty()))
		w.stop()
		account.TakeCalls()
		Expect(writesDuring(func() { w.start(); t.awaitChecked() })).NotTo(ContainElement(Not(Equal("update secretsclusters/status main"))))
		Expect(account.TakeCalls()).NotTo(Or(HaveKey(fakesdk.GetAll), HaveKey(fakesdk.ListItems)))
		t.refreshDB("now")
		Expect(account.TakeCalls()).To(HaveKeyWithValue(fakesdk.GetAll, 1))
	})

	It("keeps its count of requests when its pod is replaced, also while the operator is down", func() {
		used := func() int32 {
			return ptr.Deref(get[opv1.SecretsCluster](t, "main").Status.Budget, opv1.BudgetStatus{}).Used
		}
		w.start()
		t.serviceAccount(account, "")
		t.syncDB()
		Eventually(used).Should(BeNumerically(">", 10))
		w.stop()
		before := used()
		t.startGateway(account)
		w.start()
		Eventually(used).ShouldNot(Equal(before))
		Expect(used()).To(BeNumerically(">", before))
	})

	It("tries a new token before an item writes it", func() {
		w.start()
		t.serviceAccount(account, "")
		account.Add("Prod", fakesdk.NewItem("self", "token", account.Token.Reveal()+"\n"))
		t.item("onepassword-token", "adopt: true, itemPath: op://Prod/self")
		t.expectReason("onepassword-token", opv1.ReasonSynced)
		account.Set("Prod", "self", fakesdk.NewToken("my.1password.com"))
		t.expectReason("onepassword-token", opv1.ReasonInvalidSecret, "does not work")
		next := account.Grant().Reveal()
		account.Set("Prod", "self", next)
		Eventually(t.data).WithArguments("onepassword-token").Should(Equal(data{"token": next}))
	})

	It("gives a whole item the official operator's keys, and finds the rest under Connect's IDs", func() {
		item := fakesdk.NewItem("key", "token", one, "api key", two, "token", three)
		item.Notes, item.Tags = "the notes", []string{"web"}
		item.Fields = append(item.Fields, sdk.ItemField{ID: "private_key", Title: "private key", FieldType: sdk.ItemFieldTypeSSHKey, Value: "private",
			Details: new(sdk.NewItemFieldDetailsTypeVariantSSHKey(&sdk.SSHKeyAttributes{PublicKey: "ssh-ed25519 AAAA"}))})
		item.Websites = []sdk.Website{{Label: "site", URL: "first"}, {Label: "site", URL: "second"}, {Label: "token", URL: "hidden"}}
		item.Files, item.Document = []sdk.ItemFile{{Attributes: account.NewFile("ca.crt", "file")}}, new(account.NewFile("ca.crt", "hidden"))
		account.Add("Prod", item)
		account.Edit("Prod", "db", func(i *sdk.Item) { i.Notes, i.Tags = "more notes", []string{"db"} })
		w.start()
		t.serviceAccount(account, "")
		t.item("whole", "allowEmptyValues: true, itemPath: op://Prod/key")
		t.item("chosen", "itemPath: op://Prod/key, data: {notes: notesPlain}, template: {data: {public: '{{ .Fields.public_key }}'}}")
		t.item("flat", "from: [{vault: Prod, tags: [db]}], includeAllFields: true, template: {data: {notes: '{{ .notesPlain }}', all: '{{ len . }}'}}")
		Eventually(t.data).WithArguments("whole").Should(Equal(data{"token": three, "api-key": two, "private-key": "private", "site": "first", "ca.crt": "file"}))
		Eventually(t.data).WithArguments("chosen").Should(Equal(data{"notes": "the notes", "public": "ssh-ed25519 AAAA"}))
		Eventually(t.data).WithArguments("flat").Should(Equal(data{"password": one, "notes": "more notes", "all": "1"}))
	})

	It("can be shared, and takes pushes", func() {
		home := w.newHome()
		account.Add("Backups", fakesdk.NewItem("other"))
		w.start()
		home.serviceAccount(account, "writableVaults: [Backups], "+sharedWith(t.ns))
		create(testbed.NewSecret(t.ns, "cert", "crt", one))
		t.push("cert", "cert", "secretsClusterRef: {name: main, shared: true}, secretName: cert, "+generateOne)
		t.item("copy", "itemPath: op://Backups/cert")
		t.expectPush("cert", opv1.ReasonSynced)
		Eventually(t.data).WithArguments("copy").Should(And(HaveKeyWithValue("crt", one), HaveKeyWithValue("generated", HaveLen(32))))
		generated := t.data("copy")["generated"]

		t.store("cert", "crt", two)
		Eventually(t.data).WithArguments("copy").Should(HaveKeyWithValue("crt", two))
		t.store("cert", "key", three)
		Eventually(t.data).WithArguments("copy").Should(Equal(data{"crt": two, "key": three, "generated": generated}))
		Expect(account.Titled("Backups", "cert")).To(ConsistOf(HaveField("Version", uint32(3))))

		By("retrying a conflict, and not a refusal")
		account.RefuseWrites("The submitted item is not up to date")
		t.store("cert", "key", one)
		Eventually(t.data).WithArguments("copy").Should(HaveKeyWithValue("key", one))
		t.expectPush("cert", opv1.ReasonSynced)
		account.TakeCalls()
		edit(t, "cert", func(p *opv1.OnePasswordPush) { p.Spec.Tags = []string{"größe"} })
		t.expectPush("cert", opv1.ReasonItemConflict, "not ASCII")
		Expect(account.TakeCalls()).To(HaveKeyWithValue(fakesdk.Put, 1))

		account.SetFault(func(string, int) int { return http.StatusTooManyRequests })
		t.expectPush("cert", opv1.ReasonRateLimited)
	})

	It("rotates a value in one write, and reports a date", func() {
		expiring := fakesdk.NewItem("api", "expires", "2031-01-01")
		expiring.Fields[0].FieldType = "Date"
		account.Add("Backups", expiring)
		w.start()
		t.serviceAccount(account, "writableVaults: [Backups]")
		t.push("key", "key", everyMinute)
		t.item("key", "itemPath: op://Backups/key")
		t.item("api", "itemPath: op://Backups/api")
		t.expectReason("key", opv1.ReasonSynced)
		first := t.data("key")["generated"]
		Eventually(t.data, 90*time.Second, time.Second).WithArguments("key").Should(And(HaveLen(2), HaveKeyWithValue("old", first), HaveKeyWithValue("generated", Not(Equal(first)))))
		Expect(account.Titled("Backups", "key")).To(ConsistOf(HaveField("Version", uint32(2))))
		Expect(get[opv1.OnePasswordItem](t, "api").Status.ExpiresAt.UTC().Format(time.DateOnly)).To(Equal("2031-01-01"))
	})

	DescribeTable("keeps its Secrets while 1Password refuses, and says when it tries again", func(status int, reason string) {
		w.start()
		t.serviceAccount(account, "")
		t.syncDB()
		account.SetFault(func(string, int) int { return status })
		t.expectCluster(reason, "The next try is at")
		t.expectReason("db", reason, "The next try is at")
		Expect(t.data("db")).To(Equal(data{"password": one}))
	}, Entry("with a rate limit", http.StatusTooManyRequests, opv1.ReasonRateLimited), Entry("the token", http.StatusUnauthorized, opv1.ReasonUnauthorized))

	It("names a wrong kind of token either way round, and rolls its pod for a new one", func() {
		w.start()
		t.managed("")
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.ServiceAccount = &opv1.ServiceAccountSpec{} })
		t.expectCluster(opv1.ReasonInvalidToken, "holds a Connect access token", "remove spec.serviceAccount")
		t.store("onepassword-token", "token", fakesdk.NewToken("my.1password.com.example"))
		t.expectCluster(opv1.ReasonInvalidToken, "signs in outside")
		pod := func() corev1.PodTemplateSpec { return get[appsv1.Deployment](t, "main-connect").Spec.Template }
		Expect(pod().Spec.Containers).To(HaveLen(2), "Connect stays until there is a valid token")

		t.store("onepassword-token", "token", account.Token.Reveal())
		Eventually(pod).Should(HaveField("Spec.Containers", HaveLen(1)))
		before := pod().Annotations
		t.store("onepassword-token", "token", fakesdk.NewToken("my.1password.eu"))
		Eventually(pod).ShouldNot(HaveField("Annotations", before))
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.ServiceAccount = nil })
		t.expectCluster(opv1.ReasonInvalidToken, "holds a service account token", "set spec.serviceAccount")
	})

	It("as the operator's own takes over the official operator's Secret, and rolls nothing", onEnvtest, func(running SpecContext) {
		account.Edit("Prod", "db", func(i *sdk.Item) { i.Notes = "notes" })
		stored := account.Titled("Prod", "db")[0]
		secret := testbed.NewSecret(t.ns, "db", "password", one)
		secret.Annotations = data{opv1.AnnotationItemPath: "vaults/" + stored.VaultID + "/items/" + stored.ID, opv1.AnnotationItemVersion: "2"}
		create(secret)
		web := t.app("Deployment", "web", optIn, usesDB)

		url, err := gateway.Serve(running, gatewayOptions(account, connect.LocalGateway("", account.Token).Token))
		Expect(err).NotTo(HaveOccurred())
		w.settings.Shared = new(connect.LocalGateway(url, account.Token))
		w.start()
		t.syncDB()
		Expect(get[corev1.Secret](t, "db")).To(And(HaveField("UID", secret.UID), HaveField("Data", secret.Data)))
		Consistently(web.rollouts).Should(BeZero())
	})
})
