package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("The plugin", Ordered, func() {
	BeforeAll(startPlane)

	It("moves a Secret from External Secrets and back, by the guide's steps", func() {
		for kind, scope := range map[string]string{"ExternalSecret": "Namespaced", "PushSecret": "Namespaced", "ClusterSecretStore": "Cluster"} {
			Expect(plane.Kubectl(testbed.ForeignCRD("external-secrets.io", "v1", kind, scope), "apply", "-f", "-")).Error().NotTo(HaveOccurred())
		}
		Expect(plane.Install()).To(Succeed())
		Expect(plane.StartControllerManager("garbagecollector")).To(Succeed())
		start(testbed.Operator{Args: []string{"--allowed-connect-hosts=127.0.0.1"}, Env: []string{"AUTO_RESTART=true"}})
		account := connect.NewAccount()
		account.Add("Prod", standin.NewItem("Postgres", "password", "first"))
		create(testbed.NewNamespace("shop"), testbed.NewNamespace("external-secrets"), testbed.NewSecret("external-secrets", "connect-token", "token", account.Token))

		repository := GinkgoT().TempDir()
		shell := func(script string) {
			GinkgoHelper()
			cmd := plane.Command("bash", "-euo", "pipefail", "-c", `PATH="$PATH:`+testbed.Path("bin")+`"`+"\n"+script)
			cmd.Dir = repository
			out, err := testbed.Run(cmd)
			Expect(err).NotTo(HaveOccurred(), out)
		}
		Expect(os.CopyFS(repository, os.DirFS("testdata/external-secrets"))).To(Succeed())
		shell(`sed -i.bak 's,http://connect.example,` + connect.URL + `,' stores/*.yaml
			git init -q; git add .; git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm before
			kubectl apply -f stores; kubectl apply -n shop -f apps/shop`)

		By("writing the Secret as External Secrets does")
		former := &unstructured.Unstructured{}
		Expect(former.UnmarshalJSON([]byte(kubectl("get", "-n", "shop", "externalsecret/db", "-o=json")))).To(Succeed())
		secret := testbed.NewSecret("shop", "db", "DB_PASSWORD", "first")
		secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(former, former.GroupVersionKind())}
		create(secret)
		sameSecret := func() *corev1.Secret {
			GinkgoHelper()
			live := &corev1.Secret{}
			Expect(plane.Client.Get(ctx, client.ObjectKeyFromObject(secret), live)).To(Succeed())
			Expect(live.UID).To(Equal(secret.UID))
			return live
		}

		steps, err := testbed.ShellBlocks("docs/from-external-secrets.md")
		Expect(err).NotTo(HaveOccurred())
		for _, step := range steps[:len(steps)-1] {
			shell(step)
			Expect(sameSecret().Data).To(Equal(secret.Data))
		}
		Expect(names("-n", "shop", "externalsecrets")()).To(BeEmpty())
		Expect(kubectl("get", "-n", "shop", "deployment/web", "-o=jsonpath={.spec.template.metadata.annotations}")).To(BeEmpty(), "nothing has rolled")
		account.Set("Prod", "Postgres", "password", "second")
		Expect(plane.AwaitValue(ctx, "shop", "db", "DB_PASSWORD", "second")).To(Succeed())

		By("taking the way back")
		shell(steps[len(steps)-1])
		Expect(names("-n", "shop", "externalsecrets,onepassworditems")()).To(ConsistOf(HavePrefix("externalsecret.")))
		Expect(sameSecret().OwnerReferences).To(BeEmpty())
	})

	It("is released with a krew manifest", func() {
		dist := GinkgoT().TempDir()
		Expect(testbed.Run(asUser("make", "plugin-release", "VERSION=9.9.9", "DIST="+dist, "PLUGIN_PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH))).Error().NotTo(HaveOccurred())
		name := fmt.Sprintf("kubectl-onepassword_v9.9.9_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
		archive, err := os.ReadFile(filepath.Join(dist, name))
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(filepath.Join(dist, "onepassword.yaml"))).To(And(ContainSubstring("/v9.9.9/"+name), ContainSubstring("%x", sha256.Sum256(archive))))
		run("tar", "-xzf", filepath.Join(dist, name), "-C", dist)
		Expect(run(filepath.Join(dist, "kubectl-onepassword"), "--version")).To(ContainSubstring("v9.9.9"))
		Expect(os.ReadFile(testbed.Path("go.mod"))).NotTo(ContainSubstring("=>"), "go install refuses a module with replacements")
	})
})
