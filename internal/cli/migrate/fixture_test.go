package migrate_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/migrate"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/render"
)

// files holds a repository's content by path.
type files map[string]string

const (
	storeSpec = "spec: {provider: {onepassword: {connectHost: 'http://connect.op.svc', vaults: {V: 1}, " +
		"auth: {secretRef: {connectTokenSecretRef: {name: token, key: token, namespace: op}}}}}}\n"
	store = "apiVersion: external-secrets.io/v1\nkind: ClusterSecretStore\nmetadata: {name: op}\n" + storeSpec
	ready = "status: {conditions: [{type: Ready, status: 'True'}]}\n"
	// successor is the store's live SecretsCluster.
	successor = "apiVersion: onepassword.com/v1\nkind: SecretsCluster\nmetadata: {name: op, namespace: system}\n" + ready
)

// externalSecret has no namespace where that is empty.
func externalSecret(namespace, name, target string) string {
	return fmt.Sprintf("apiVersion: external-secrets.io/v1\nkind: ExternalSecret\nmetadata: {name: %q, namespace: %q}\nspec:\n"+
		"  secretStoreRef: {kind: ClusterSecretStore, name: op}\n  data: [{secretKey: k, remoteRef: {key: %[1]q, property: p}}]\n  target: {%[3]s}\n", name, namespace, target)
}

func item(namespace, name, rest string) string {
	return fmt.Sprintf("apiVersion: onepassword.com/v1\nkind: OnePasswordItem\nmetadata: {name: %s, namespace: %s}\n%s", name, namespace, rest)
}

func secret(namespace, name string, ownerKinds ...string) string {
	var owners []string
	for _, kind := range ownerKinds {
		owners = append(owners, "{kind: "+kind+", uid: "+kind+"}")
	}
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s, namespace: %s, ownerReferences: [%s]}\ndata: {token: eA==}\n", name, namespace, strings.Join(owners, ", "))
}

// adopted is what a cluster has once an item has taken over a Secret.
func adopted(namespace, name string) string {
	return join(externalSecret(namespace, name, ""), item(namespace, name, ready), secret(namespace, name, "ExternalSecret", "OnePasswordItem"))
}

func flux(name, spec string) string {
	return "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: " + name + ", namespace: flux-system}\nspec: {" + spec + "}\n"
}

func join(documents ...string) string { return strings.Join(documents, "---\n") }

type repository struct {
	Gomega
	tb      testing.TB
	dir     string
	options convert.Options
}

func newRepository(tb testing.TB, content files) repository {
	r := repository{NewWithT(tb), tb, tb.TempDir(), convert.Options{
		Vault: "V", ServiceNamespace: func(string) string { return "" },
		Connect: func(*convert.Store) (render.Source, error) { return nil, errors.New("offline") },
	}}
	r.write(files{".git/HEAD": ""})
	r.write(content)
	return r
}

func (r repository) write(content files) {
	for name, text := range content {
		r.Expect(os.MkdirAll(filepath.Dir(filepath.Join(r.dir, name)), 0o750)).To(Succeed())
		r.Expect(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600)).To(Succeed())
	}
}

func (r repository) read() files {
	content := files{}
	r.Expect(fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, ".git") {
			text, readErr := os.ReadFile(filepath.Join(r.dir, name))
			content[name], err = string(text), readErr
		}
		return err
	})).To(Succeed())
	return content
}

// cluster returns one that has some objects.
func (r repository) cluster(documents ...string) *migrate.Cluster {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{{Group: convert.Group, Version: "v1"}, {Group: "kustomize.toolkit.fluxcd.io", Version: "v1"}, {Group: "argoproj.io", Version: "v1alpha1"},
		{Group: convert.GeneratorGroup, Version: "v1alpha1"}})
	mapper.Add(schema.GroupVersionKind{Group: convert.Group, Version: "v1", Kind: convert.KindExternalSecret}, meta.RESTScopeNamespace)
	builder := fake.NewClientBuilder().WithScheme(kube.NewScheme()).WithRESTMapper(mapper)
	for text := range strings.SplitSeq(join(documents...), "---\n") {
		object := &unstructured.Unstructured{}
		r.Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
		mapper.Add(object.GroupVersionKind(), meta.RESTScopeNamespace)
		builder.WithObjects(object)
	}
	cluster := &migrate.Cluster{Client: builder.Build(), OperatorNamespace: "system"}
	r.Expect(cluster.Read(r.tb.Context())).To(Succeed())
	return cluster
}

func (r repository) open(scope string) *migrate.Repository {
	opened, err := migrate.Open([]string{filepath.Join(r.dir, scope)})
	r.Expect(err).NotTo(HaveOccurred())
	return opened
}

func (r repository) plan(scope string, clusters ...*migrate.Cluster) *migrate.Plan {
	plan, err := migrate.Next(r.tb.Context(), r.open(scope), clusters, r.options)
	r.Expect(err).NotTo(HaveOccurred())
	return plan
}

// run makes the next change in a cluster with some objects. It returns each old object's step and message, by its name.
func (r repository) run(live ...string) map[string]string {
	return r.carryOut(r.plan(".", r.cluster(live...)))
}

func (r repository) carryOut(plan *migrate.Plan) map[string]string {
	for _, change := range plan.Changes {
		r.Expect(change.Make()).To(Succeed())
	}
	steps := map[string]string{}
	for _, status := range plan.Objects {
		steps[filepath.Base(status.Object)] = strings.TrimSpace(string(status.Step) + " " + status.Message)
	}
	return steps
}
