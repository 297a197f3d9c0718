package controllers_test

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/url"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// manifestsIn returns the whole manifests of our kinds on a page of the manual.
func manifestsIn(page string) []string {
	GinkgoHelper()
	text, err := os.ReadFile(testbed.Path("docs", page))
	Expect(err).NotTo(HaveOccurred())
	var found []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(apiVersion: onepassword.com.*?)```").FindAllStringSubmatch(string(text), -1) {
		found = append(found, block[1])
	}
	return found
}

// runRecipe runs the shell block of the recipes that holds some text, after some replacements.
func runRecipe(text string, oldAndNew ...string) {
	GinkgoHelper()
	page, err := os.ReadFile(testbed.Path("docs", "recipes.md"))
	Expect(err).NotTo(HaveOccurred())
	script := regexp.MustCompile("```sh\n([^`]*" + text + "[^`]*)```").FindSubmatch(page)[1]
	Expect(testbed.Run(plane.Command("bash", "-ec", strings.NewReplacer(oldAndNew...).Replace(string(script))))).Error().NotTo(HaveOccurred())
}

var _ = Describe("The manual", onEnvtest, func() {
	It("has examples of every kind that the API server accepts", func() {
		for _, page := range []string{"secretscluster.md", "onepassworditem.md", "onepasswordpush.md", "sharing.md", "service-accounts.md"} {
			Expect(plane.Kubectl(manifestsIn(page)[0], "apply", "--dry-run=server", "-n", t.ns, "-f", "-")).Error().NotTo(HaveOccurred())
		}
	})

	It("has recipes that work", func() {
		const password = marker + ` p@ss/w"rd\: #`
		cert, key := standin.NewCertificate("shop.example")
		sshKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		pkcs8, err := x509.MarshalPKCS8PrivateKey(sshKey)
		Expect(err).NotTo(HaveOccurred())
		t.Add("Prod", standin.NewItem("Postgres", "username", "app", "password", password, "server", "db.example"))
		t.Add("Prod", standin.NewItem("Registry", "username", "robot", "password", password))
		t.Add("Prod", standin.Item{Title: "shop.example", Files: []standin.File{{Name: "fullchain.pem", Content: cert}, {Name: "privkey.pem", Content: key}}})
		t.Add("Prod", standin.NewItem("Deploy key", "private key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}))))
		t.Add("Payments", standin.Item{Title: "Stripe", Fields: []standin.Field{
			{Label: "secret key", Value: one, Section: standin.Section{ID: "l", Label: "live"}},
			{Label: "secret key", Value: two, Section: standin.Section{ID: "t", Label: "test"}},
		}})
		keystore, err := os.ReadFile(testbed.Path("internal", "sandbox", "testdata", "openssl.p12"))
		Expect(err).NotTo(HaveOccurred())
		partner := standin.NewItem("Partner", "password", "password")
		partner.Files = []standin.File{{Name: "client.p12", Content: keystore}}
		t.Add("Prod", partner)
		t.Add("Prod", tagged("Shop API", []string{"shop"}, "API_KEY", two))
		create(testbed.NewSecret(t.ns, "shop-pguser-app", "host", "shop-primary", "password", "generated"))
		runRecipe("allow-merge", "kubectl", "kubectl -n "+t.ns)
		w.startShared()
		recipes := manifestsIn("recipes.md")
		Expect(recipes).To(HaveLen(10))
		for _, recipe := range recipes {
			item := t.parse(recipe)
			create(item)
			t.expectReason(item.GetName(), opv1.ReasonSynced)
		}

		Expect(url.Parse(t.data("database-url")["DATABASE_URL"])).To(And(
			HaveField("User", url.UserPassword("app", password)), HaveField("Host", "db.example:5432"), HaveField("Path", "/app")))

		var parsed struct {
			Auths    map[string]struct{ Password string }
			Database struct{ User, Password string }
			Stripe   struct{ Key string }
		}
		Expect(get[corev1.Secret](t, "registry").Type).To(Equal(corev1.SecretTypeDockerConfigJson))
		Expect(yaml.Unmarshal([]byte(t.data("registry")[".dockerconfigjson"]), &parsed)).To(Succeed())
		Expect(parsed.Auths["registry.example"].Password).To(Equal(password), "op#197")

		Expect(bcrypt.CompareHashAndPassword([]byte(strings.TrimPrefix(t.data("basic-auth")["auth"], "robot:")), []byte(password))).To(Succeed())

		pair := get[corev1.Secret](t, "shop-tls")
		Expect(tls.X509KeyPair(pair.Data["tls.crt"], pair.Data["tls.key"])).To(HaveField("Leaf.DNSNames", ConsistOf("shop.example")))

		repository := get[corev1.Secret](t, "deploy-repo")
		Expect(repository.Labels).To(Equal(data{"argocd.argoproj.io/secret-type": "repository"}))
		Expect(t.data("deploy-repo")).To(And(HaveKeyWithValue("type", "git"), HaveKey("url"), HaveKeyWithValue("sshPrivateKey", ContainSubstring("OPENSSH"))))
		Expect(ssh.ParseRawPrivateKey(repository.Data["sshPrivateKey"])).To(HaveValue(Equal(sshKey)))

		Expect(yaml.Unmarshal([]byte(t.data("app-config")["config.yml"]), &parsed)).To(Succeed())
		Expect([]string{parsed.Database.User, parsed.Database.Password, parsed.Stripe.Key}).To(Equal([]string{"app", password, one}))

		Expect(get[corev1.Secret](t, "watched").Labels).To(Equal(data{"reconcile.fluxcd.io/watch": "Enabled", "cnpg.io/reload": "true"}))
		Expect(t.data("shop-env")).To(Equal(data{"DSN": "app@db.example", "API_KEY": two}))
		pair = get[corev1.Secret](t, "partner-tls")
		Expect(tls.X509KeyPair(pair.Data["tls.crt"], pair.Data["tls.key"])).To(HaveField("Leaf.Subject.CommonName", "example"))
		Expect(t.data("shop-pguser-app")).To(Equal(data{"host": "shop-primary", "password": password}))
	})
})
