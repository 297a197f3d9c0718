package e2e

import (
	"path/filepath"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// playExternalSecrets does what that does to objects and to the metadata of Secrets, but never to their data.
func playExternalSecrets() {
	GinkgoHelper()
	var list unstructured.UnstructuredList
	const kinds = "clusterexternalsecrets,externalsecrets,pushsecrets,clustersecretstores"
	Expect(list.UnmarshalJSON([]byte(kubectl("get", "-A", kinds, "-o=json")))).To(Succeed())
	for _, object := range list.Items {
		owner := metav1.NewControllerRef(&object, object.GroupVersionKind())
		switch object.GetKind() {
		case "ClusterExternalSecret":
			child := &unstructured.Unstructured{}
			Expect(yaml.Unmarshal([]byte("{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: pull, namespace: blog}, "+
				"spec: {secretStoreRef: {kind: ClusterSecretStore, name: 1password}}}"), child)).To(Succeed())
			child.SetOwnerReferences([]metav1.OwnerReference{*owner})
			Expect(client.IgnoreAlreadyExists(plane.Client.Create(ctx, child))).To(Succeed())
		case "ExternalSecret":
			if !takeSecret(&object, *owner) {
				continue
			}
		}
		ready := client.RawPatch(types.MergePatchType, []byte(`{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`))
		Expect(client.IgnoreNotFound(plane.Client.Patch(ctx, &object, ready))).To(Succeed())
	}
}

// takeSecret fails while the Secret has another controller. It copies the ExternalSecret's labels and annotations.
func takeSecret(object *unstructured.Unstructured, owner metav1.OwnerReference) bool {
	GinkgoHelper()
	if policy, _, _ := unstructured.NestedString(object.Object, "spec", "target", "creationPolicy"); policy == "Merge" {
		return true
	}
	secret := &corev1.Secret{}
	Expect(plane.Client.Get(ctx, client.ObjectKeyFromObject(object), secret)).To(Succeed())
	if controller := metav1.GetControllerOf(secret); controller != nil {
		return controller.UID == owner.UID
	}
	secret.OwnerReferences = append(secret.OwnerReferences, owner)
	secret.Labels = labels.Merge(object.GetLabels(), labels.Set{"reconcile.external-secrets.io/created-by": "hash"})
	if id := object.GetAnnotations()["argocd.argoproj.io/tracking-id"]; id != "" {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, "argocd.argoproj.io/tracking-id", id)
	}
	return plane.Client.Update(ctx, secret) == nil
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

// migration is the test repository in a cluster, with the Secrets that External Secrets has written.
type migration struct {
	*repository
	account *standin.Account
	losses  func() []string
	// apply has the cluster follow the last commit.
	apply func()
	// steps are the guide's commands.
	steps []string
}

// startMigration calls follow with the repository, which returns migration.apply. prefix starts the names in the component.
func startMigration(prefix func(namespace string) string, follow func(*repository) func()) *migration {
	GinkgoHelper()
	startPlane()
	installCRDs("external-secrets.io/v1/ExternalSecret", "external-secrets.io/v1/PushSecret", "external-secrets.io/v1/ClusterSecretStore",
		"external-secrets.io/v1/ClusterExternalSecret", "generators.external-secrets.io/v1alpha1/Password")
	Expect(plane.Install()).To(Succeed())
	start(testbed.Operator{Args: []string{"--allowed-connect-hosts=127.0.0.1"}, Env: []string{"AUTO_RESTART=true", "POLLING_INTERVAL=1"}})
	m, file := &migration{repository: newRepository("testdata/repository"), account: connect.NewAccount()}, string(standin.NewCredentials())
	m.account.Add("Prod", standin.NewItem("Postgres", "password", "first", "options", ""))
	m.account.Add("Prod", standin.NewItem("Connect", "token", m.account.Token, "credentials", file))
	m.account.Add("Prod", standin.NewItem("Issued", "key", "pushed"))
	m.account.Add("Prod", standin.NewItem("Seed", "password", "newer"))
	create(testbed.NewNamespace("shop"), testbed.NewNamespace("blog"), testbed.NewNamespace("external-secrets"))
	secrets := []*corev1.Secret{
		testbed.NewSecret("external-secrets", "connect-token", "token", m.account.Token),
		testbed.NewSecret("external-secrets", "connect-credentials", "1password-credentials.json", file),
		testbed.NewSecret("shop", "db", "DB_PASSWORD", "first", "DB_OPTIONS", ""), testbed.NewSecret("shop", "issued", "key", "pushed"),
		testbed.NewSecret("shop", "keys", "SESSION_KEY", generated, "URL", "db://"+generated+"@first"),
		testbed.NewSecret("shop", prefix("shop")+"backup", "password", "first"),
		testbed.NewSecret("blog", prefix("blog")+"backup", "password", "first"),
		testbed.NewSecret("blog", "blog", "password", "first", "again", "first"), testbed.NewSecret("blog", "pull", "password", "first"),
		testbed.NewSecret("blog", "seed", "password", "as it was once"),
	}
	for _, secret := range secrets {
		create(secret)
	}
	m.losses = watchForLoss(secrets)
	m.shell(`sed -i 's,http://connect.example,` + connect.URL + `,' stores/clustersecretstore.yaml`)
	m.apply = follow(m.repository)
	Expect(plane.StartControllerManager("garbagecollector", "serviceaccount")).To(Succeed())
	m.apply()
	// The second time is for the ExternalSecret that the first has made.
	playExternalSecrets()
	playExternalSecrets()
	var err error
	m.steps, err = testbed.ShellBlocks("docs/from-external-secrets.md")
	Expect(err).NotTo(HaveOccurred())
	return m
}

// generated is the value that a generator has made.
const generated = "made-in-the-cluster"

// repeat commits and runs a command until that prints some text.
func (m *migration) repeat(command, until string) {
	GinkgoHelper()
	Eventually(func() string {
		if m.shell("git status --porcelain") != "" {
			m.shell(m.steps[1])
			m.apply()
		}
		playExternalSecrets()
		output := m.shell("exec 2>&1; " + command)
		Expect(output).NotTo(ContainSubstring(generated))
		return output
	}, 4*time.Minute, time.Second).Should(ContainSubstring(until))
}

func owners() string {
	return kubectl("get", "secrets", "-A", "-o=jsonpath={.items[*].metadata.ownerReferences[*].kind}")
}

func (m *migration) forward() {
	GinkgoHelper()
	Expect(m.shell("kubectl onepassword migrate -f . --dry-run; git diff --exit-code")).To(ContainSubstring("--copy-token"))
	m.shell(m.steps[0])
	m.repeat(m.steps[2], "Done.")
	Expect(m.shell("git log --oneline | wc -l")).To(MatchRegexp(`^\s*[4-8]\s*$`))
	Eventually(owners).ShouldNot(MatchRegexp(`\b(ExternalSecret|Secret)\b`))
	Expect(names("-A", "externalsecrets,pushsecrets,clusterexternalsecrets,clustersecretstores,passwords")()).To(BeEmpty())
	kubectl("wait", "-A", "--for=condition=Ready", "--all", "opsc,opi,oppush")
	Expect(m.shell("kubectl onepassword check -f .; git log -p")).To(And(ContainSubstring("generate:"), Not(ContainSubstring(generated))))
	Expect(m.account.Titled("Prod", "shop-keys-generated")).To(ConsistOf(HaveField("Fields", ContainElement(HaveField("Value", generated)))))
	m.expectNoHarm()
}

func (m *migration) back() {
	GinkgoHelper()
	m.repeat(m.steps[3], "Secret blog/seed differs from 1Password")
	m.account.Set("Prod", "Seed", "password", "as it was once")
	m.repeat(m.steps[3], "Done.")
	Eventually(names("-A", "opsc,opi,oppush")).Should(BeEmpty())
	Expect(kubectl("get", "-A", "externalsecrets", "-o=json")).NotTo(ContainSubstring("generatorRef"), "that would make a new value")
	Expect(strings.Count(owners(), "ExternalSecret")).To(Equal(9))
	m.expectNoHarm()
}

func (m *migration) expectNoHarm() {
	GinkgoHelper()
	Expect(m.losses()).To(BeEmpty())
	Expect(kubectl("get", "-n", "shop", "deployment/web", "-o=jsonpath={.spec.template.metadata.annotations}")).To(BeEmpty(), "nothing has rolled")
}

func underFlux() *migration {
	return startMigration(func(namespace string) string { return namespace + "-" }, func(r *repository) func() {
		installCRDs("kustomize.toolkit.fluxcd.io/v1/Kustomization")
		create(testbed.NewNamespace("flux-system"))
		r.commit()
		return r.playFlux
	})
}

// Each spec has a control plane of its own.
var _ = Describe("A migration from External Secrets, in which no Secret goes missing or changes and nothing restarts,", func() {
	It("follows the guide under Flux's pruning, and the Secrets then follow 1Password", func() {
		m := underFlux()
		m.forward()
		Expect(m.shell("cat flux.yaml")).To(ContainSubstring("kind: SecretsCluster"))
		m.account.Set("Prod", "Postgres", "password", "second")
		for _, secret := range [][]string{{"shop", "db", "DB_PASSWORD"}, {"blog", "blog", "password"}, {"blog", "blog", "again"}, {"blog", "pull", "password"}} {
			Expect(plane.AwaitValue(ctx, secret[0], secret[1], secret[2], "second")).To(Succeed())
		}
		m.account.Set("Prod", "Connect", "token", m.account.Token+"\n")
		Expect(plane.AwaitValue(ctx, system, "connect-token", "token", m.account.Token+"\n")).To(Succeed())

		By("giving a cluster that is built anew the same generated value")
		kubectl("delete", "-n", "shop", "oppush/keys", "opi/keys", "secret/keys")
		m.apply()
		Expect(plane.AwaitValue(ctx, "shop", "keys", "SESSION_KEY", generated)).To(Succeed())
		kubectl("wait", "-n", "shop", "--for=condition=Ready", "oppush/keys")
	})

	It("goes back under Flux's pruning", func() {
		m := underFlux()
		m.forward()
		m.back()
		Expect(m.shell("git diff $(git rev-list --max-parents=0 HEAD) -- flux.yaml stores")).To(BeEmpty())
	})

	DescribeTable("goes there and back under Argo CD, which tracks by", func(settings string) {
		m := startMigration(func(string) string { return "" }, func(r *repository) func() {
			startArgoCD(settings)
			r.shell(`rm flux.yaml; sed -i 's/${APP}-//' components/backup/externalsecret.yaml`)
			r.commit()
			for path, namespace := range map[string]string{"stores": "external-secrets", "apps/shop": "shop", "apps/blog": "blog"} {
				r.application(filepath.Base(path), path, namespace, "kustomize: {namespace: "+namespace+"}", "")
			}
			return r.awaitArgoCD
		})
		m.forward()
		m.back()
	},
		Entry("an annotation", ""),
		Entry("a label", "application.resourceTrackingMethod: label\napplication.instanceLabelKey: argocd.argoproj.io/instance"),
		Entry("both", "application.resourceTrackingMethod: annotation+label"),
	)
})
