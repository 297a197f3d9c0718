package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/testing/testbed"
)

// repository is one of Git, with a remote to push to.
type repository struct {
	dir string
	// inventory holds what Flux has last applied, by kind, namespace and name.
	inventory map[string]*unstructured.Unstructured
}

func newRepository(content string) *repository {
	GinkgoHelper()
	r := &repository{dir: filepath.Join(GinkgoT().TempDir(), "repository")}
	Expect(os.CopyFS(r.dir, os.DirFS(content))).To(Succeed())
	r.shell("git init -q; git init -q --bare ../origin; git remote add origin ../origin")
	return r
}

func (r *repository) commit() { r.shell("git add -A; git commit -qm change; git push -qu origin HEAD") }

func (r *repository) shell(script string) string {
	GinkgoHelper()
	cmd := plane.Command("bash", "-euo", "pipefail", "-c", `PATH="$PATH:`+testbed.Path("bin")+`"`+"\n"+script)
	cmd.Dir, cmd.Env = r.dir, append(cmd.Env, "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test",
		"GIT_COMMITTER_EMAIL=test@example.com", "GIT_CONFIG_GLOBAL=/dev/null")
	out, err := testbed.Run(cmd)
	Expect(err).NotTo(HaveOccurred(), out)
	return out
}

// buildWithFlux returns the Kustomizations of the last commit, and what Flux's CLI builds for each.
func (r *repository) buildWithFlux() map[string]*unstructured.Unstructured {
	GinkgoHelper()
	all, checkout := map[string]*unstructured.Unstructured{}, GinkgoT().TempDir()
	add := func(text string) (added []*unstructured.Unstructured) {
		for document := range strings.SplitSeq(text, "---\n") {
			object := &unstructured.Unstructured{}
			Expect(yaml.Unmarshal([]byte(document), &object.Object)).To(Succeed())
			if object.GetKind() != "" {
				all[object.GetKind()+"/"+object.GetNamespace()+"/"+object.GetName()], added = object, append(added, object)
			}
		}
		return added
	}
	for _, k := range add(r.shell("git archive HEAD | tar -xC " + checkout + "; git show HEAD:flux.yaml")) {
		path, _, _ := unstructured.NestedString(k.Object, "spec", "path")
		add(r.shell("cd " + checkout + "; flux build kustomization " + k.GetName() + " --dry-run --kustomization-file flux.yaml --path " + path))
	}
	return all
}

// playFlux prunes before it applies, which is the worse order.
func (r *repository) playFlux() {
	GinkgoHelper()
	next := r.buildWithFlux()
	for key, object := range r.inventory {
		if next[key] == nil {
			Expect(json.Marshal(object)).NotTo(ContainSubstring(`"deletionPolicy":"Delete"`), "External Secrets would delete data with %s", key)
			Expect(plane.Client.Delete(ctx, object)).To(Succeed())
		}
	}
	for _, object := range next {
		applied := client.ApplyConfigurationFromUnstructured(object.DeepCopy())
		Expect(plane.Client.Apply(ctx, applied, client.FieldOwner("kustomize-controller"), client.ForceOwnership)).To(Succeed())
	}
	r.inventory = next
}
