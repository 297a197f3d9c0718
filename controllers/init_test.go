package controllers_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/testing/standin"
)

var _ = Describe("The plugin's init", onEnvtest, func() {
	var file, line string
	var cli command
	BeforeEach(func() {
		file = filepath.Join(GinkgoT().TempDir(), "credentials.json")
		Expect(os.WriteFile(file, []byte("\ufeff"+string(standin.NewCredentials())+"\r\n"), 0o600)).To(Succeed())
		cli, line = command{stdin: t.Token + "\r\n"}, "init --token-file - --timeout=300ms --credentials "+file
		w.start()
	})

	It("stores what it has checked, can be run again, and overwrites only when told", func() {
		Expect(cli.fails(line)).To(MatchError(ContainSubstring("is not Ready after")))
		Expect(t.data("onepassword-token")).To(Equal(data{"token": t.Token}))
		t.podsAvailable(1)
		t.expectCluster(opv1.ReasonConnected)
		Expect(writesDuring(func() {
			_, said, err := cli.run(line)
			Expect(said, err).To(ContainSubstring("is Ready. Vaults that it can read: 1."))
		})).NotTo(ContainElement(ContainSubstring("secrets ")))

		other := command{env: data{"OP_SERVICE_ACCOUNT_TOKEN": fakesdk.NewToken("my.1password.com")}}
		Expect(other.fails("init")).To(MatchError(And(ContainSubstring(`SecretsCluster "main" and Secret "onepassword-token"`), ContainSubstring("--overwrite"))))
		Expect(t.data("onepassword-token")).To(Equal(data{"token": t.Token}))
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Vaults = []string{"Prod"} })
		Expect(other.fails("init --overwrite --timeout=1ms")).To(MatchError(ContainSubstring("is not Ready after")))
		Expect(get[opv1.SecretsCluster](t, "main").Spec).To(And(HaveField("ServiceAccount", Not(BeNil())), HaveField("Vaults", ConsistOf("Prod"))))
		Expect(t.data("onepassword-token")).To(HaveKeyWithValue("token", other.env["OP_SERVICE_ACCOUNT_TOKEN"]))
	})

	It("stores nothing for bad input, or in a dry run", func() {
		jwt := "eyJhbGciOiJFUzI1NiJ9.eyJleHAiOjF9.c2ln"
		for want, c := range map[string]struct{ stdin, line string }{
			"no token as an argument":         {"", "init " + jwt},
			"init takes no":                   {"", "init -t" + jwt},
			"takes no token":                  {"", "init --token=" + t.Token},
			"there is no token":               {"", "init"},
			"is empty":                        {"", line},
			"expired":                         {jwt, line},
			"not resolved":                    {"op://Admin/cluster/token", line},
			"does not work with":              {fakesdk.NewToken("my.1password.com"), line},
			"is cut off":                      {fakesdk.NewToken("my.1password.com")[:99], "init --token-file -"},
			"no file " + infra.CredentialsKey: {t.Token, "init --token-file -"},
			"neither a JSON object":           {t.Token, "init --token-file - --credentials init_test.go"},
			"larger than a Secret":            {strings.Repeat("a", 2<<20), line},
			"leave out -n":                    {t.Token, line + " --share-with a"},
			"metadata.name":                   {t.Token, line + " Main"},
		} {
			Expect(command{stdin: c.stdin}.fails(c.line)).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring(jwt)))))
		}
		manifest := cli.passes(line + " --dry-run second")
		Expect(manifest).To(And(ContainSubstring("name: second-token"), Not(ContainSubstring("kind: Secret\n"))))
		command{stdin: manifest}.passes("check -f -")
		Expect(gone[corev1.Secret](t, "onepassword-token")() && gone[opv1.SecretsCluster](t, "second")()).To(BeTrue())
	})
})
