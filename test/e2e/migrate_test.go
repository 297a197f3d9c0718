package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// gitOps plays Flux for a repository, and the part of External Secrets that deletes data.
type gitOps struct {
	dir string
	// inventory holds what the last commit had, by kind, namespace and name.
	inventory map[string]*unstructured.Unstructured
}

func (g *gitOps) shell(script string) string {
	GinkgoHelper()
	cmd := plane.Command("bash", "-euo", "pipefail", "-c", `PATH="$PATH:`+testbed.Path("bin")+`"`+"\n"+script)
	cmd.Dir, cmd.Env = g.dir, append(cmd.Env, "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
		"GIT_CONFIG_GLOBAL=/dev/null")
	out, err := testbed.Run(cmd)
	Expect(err).NotTo(HaveOccurred(), out)
	return out
}

// build returns the objects of the last commit. Like Flux, it puts targetNamespace into each kustomization.
func (g *gitOps) build() map[string]*unstructured.Unstructured {
	GinkgoHelper()
	checkout := GinkgoT().TempDir()
	text := g.shell("git archive HEAD | tar -xC " + checkout + "; git show HEAD:flux.yaml")
	for _, document := range strings.Split(text, "---\n")[1:] {
		var flux struct {
			Spec struct {
				Path, TargetNamespace string
				PostBuild             struct{ Substitute map[string]string }
			}
		}
		Expect(yaml.Unmarshal([]byte(document), &flux)).To(Succeed())
		built := g.shell("cd " + filepath.Join(checkout, flux.Spec.Path) + "; echo namespace: " + flux.Spec.TargetNamespace + " >>kustomization.yaml; kustomize build")
		text += "\n---\n" + strings.ReplaceAll(built, "${APP}", flux.Spec.PostBuild.Substitute["APP"])
	}
	all := map[string]*unstructured.Unstructured{}
	for _, document := range strings.Split(text, "---\n")[1:] {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
		all[object.GetKind()+"/"+object.GetNamespace()+"/"+object.GetName()] = object
	}
	return all
}

// apply prunes before it applies, which is the worse order.
func (g *gitOps) apply() {
	GinkgoHelper()
	next := g.build()
	for key, object := range g.inventory {
		if next[key] == nil {
			Expect(json.Marshal(object)).NotTo(ContainSubstring(`"deletionPolicy":"Delete"`), "External Secrets would delete data with %s", key)
			Expect(plane.Client.Delete(ctx, object)).To(Succeed())
		}
	}
	for _, object := range next {
		Expect(plane.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner("kustomize-controller"), client.ForceOwnership)).To(Succeed())
	}
	g.inventory = next
}

func ownedBy(kind, namespace, name string) []metav1.OwnerReference {
	GinkgoHelper()
	owner := &unstructured.Unstructured{}
	Expect(owner.UnmarshalJSON([]byte(kubectl("get", "-n", namespace, kind+"/"+name, "-o=json")))).To(Succeed())
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
}

// watchForLoss returns a function that lists each of some Secrets that has been deleted or has had other data since.
func watchForLoss(secrets []*corev1.Secret) func() []string {
	api, err := client.NewWithWatch(plane.Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	events, err := api.Watch(ctx, &corev1.SecretList{})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(events.Stop)
	var mu sync.Mutex
	var losses []string
	go func() {
		for event := range events.ResultChan() {
			for _, secret := range secrets {
				if seen, ok := event.Object.(*corev1.Secret); ok && seen.UID == secret.UID && (event.Type == watch.Deleted || !secretplan.SameData(seen.Data, secret.Data)) {
					mu.Lock()
					losses = append(losses, secret.Name)
					mu.Unlock()
				}
			}
		}
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return losses
	}
}

var _ = Describe("A migration from External Secrets", Ordered, func() {
	BeforeAll(startPlane)

	It("follows the guide under Flux's pruning, and no Secret is missing or changed, and nothing restarts", func() {
		for kind, scope := range map[string]string{"ExternalSecret": "Namespaced", "PushSecret": "Namespaced", "ClusterSecretStore": "Cluster", "ClusterExternalSecret": "Cluster"} {
			Expect(plane.Kubectl(testbed.ForeignCRD("external-secrets.io", "v1", kind, scope), "apply", "-f", "-")).Error().NotTo(HaveOccurred())
		}
		Expect(plane.Kubectl(testbed.ForeignCRD("kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "Namespaced"), "apply", "-f", "-")).Error().NotTo(HaveOccurred())
		Expect(plane.Install()).To(Succeed())
		Expect(plane.StartControllerManager("garbagecollector", "serviceaccount")).To(Succeed())
		start(testbed.Operator{Args: []string{"--allowed-connect-hosts=127.0.0.1"}, Env: []string{"AUTO_RESTART=true"}})
		account, file := connect.NewAccount(), string(standin.NewCredentials())
		account.Add("Prod", standin.NewItem("Postgres", "password", "first", "options", ""))
		account.Add("Prod", standin.NewItem("Connect", "token", account.Token, "credentials", file))
		account.Add("Prod", standin.NewItem("Issued", "key", "pushed"))
		create(testbed.NewNamespace("shop"), testbed.NewNamespace("blog"), testbed.NewNamespace("external-secrets"), testbed.NewNamespace("flux-system"))

		g := &gitOps{dir: filepath.Join(GinkgoT().TempDir(), "repository")}
		Expect(os.CopyFS(g.dir, os.DirFS("testdata/repository"))).To(Succeed())
		g.shell(`sed 's,http://connect.example,` + connect.URL + `,' stores/clustersecretstore.yaml >next; mv next stores/clustersecretstore.yaml
			git init -q; git add .; git commit -qm before; git init -q --bare ../origin; git remote add origin ../origin; git push -qu origin HEAD`)
		g.apply()

		By("writing the Secrets as External Secrets does")
		child := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte("{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: pull, namespace: blog}, "+
			"spec: {secretStoreRef: {kind: ClusterSecretStore, name: onepassword}}}"), child)).To(Succeed())
		child.SetOwnerReferences(ownedBy("clusterexternalsecret", "", "pull"))
		create(child, testbed.NewSecret("shop", "issued", "key", "pushed"))
		secrets := []*corev1.Secret{
			testbed.NewSecret("external-secrets", "connect-token", "token", account.Token),
			testbed.NewSecret("external-secrets", "connect-credentials", "1password-credentials.json", file),
			testbed.NewSecret("shop", "db", "DB_PASSWORD", "first", "DB_OPTIONS", ""), testbed.NewSecret("blog", "blog", "password", "first", "again", "first"),
			testbed.NewSecret("shop", "shop-backup", "password", "first"), testbed.NewSecret("blog", "blog-backup", "password", "first"),
			testbed.NewSecret("blog", "pull", "password", "first"), testbed.NewSecret("blog", "seed", "password", "as it was once"),
		}
		for _, secret := range secrets {
			secret.OwnerReferences = ownedBy("externalsecret", secret.Namespace, secret.Name)
			create(secret)
		}
		losses := watchForLoss(secrets)

		steps, err := testbed.ShellBlocks("docs/from-external-secrets.md")
		Expect(err).NotTo(HaveOccurred())
		Expect(g.shell("kubectl onepassword migrate -f . --dry-run; git diff --exit-code")).To(ContainSubstring("--copy-token"))
		g.shell(steps[0])
		Eventually(func() string {
			if g.shell("git status --porcelain") != "" {
				g.shell(steps[1])
				g.apply()
			}
			return g.shell(steps[2])
		}, 3*time.Minute, time.Second).Should(ContainSubstring("No object of External Secrets is left"))
		Expect(g.shell("git log --oneline | wc -l")).To(MatchRegexp(`^\s*[4-7]\s*$`))

		Eventually(kubectl, time.Minute).WithArguments("get", "secrets", "-A", "-o=jsonpath={.items[*].metadata.ownerReferences[*].kind}").ShouldNot(ContainSubstring("ExternalSecret"))
		Expect(names("-A", "externalsecrets,pushsecrets,clusterexternalsecrets,clustersecretstores")()).To(BeEmpty())
		Expect(losses()).To(BeEmpty())
		Expect(kubectl("get", "-n", "shop", "deployment/web", "-o=jsonpath={.metadata.generation}")).To(Equal("1"), "nothing has rolled")
		kubectl("wait", "-A", "--for=condition=Ready", "--all", "opsc,opi,oppush")
		Expect(g.shell("kubectl onepassword check -f .; cat flux.yaml")).To(ContainSubstring("kind: SecretsCluster"))

		By("showing that the Secrets and the copy of the token follow 1Password")
		account.Set("Prod", "Postgres", "password", "second")
		for _, secret := range [][]string{{"shop", "db", "DB_PASSWORD"}, {"blog", "blog", "password"}, {"blog", "blog", "again"}, {"blog", "pull", "password"}} {
			Expect(plane.AwaitValue(ctx, secret[0], secret[1], secret[2], "second")).To(Succeed())
		}
		account.Set("Prod", "Connect", "token", account.Token+"\n")
		Expect(plane.AwaitValue(ctx, system, "connect-token", "token", account.Token+"\n")).To(Succeed())
	})
})
