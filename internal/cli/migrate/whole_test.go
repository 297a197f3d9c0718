package migrate_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/migrate"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
)

// This file has what whole repositories need, such as other clusters.

// with adds to the metadata of the first object.
func with(objects, metadata string) string {
	return strings.Replace(objects, "metadata: {", "metadata: {"+metadata+", ", 1)
}

func appliedBy(objects, kustomization string) string {
	const group = "kustomize.toolkit.fluxcd.io"
	return with(objects, fmt.Sprintf("labels: {%s/name: %s, %[1]s/namespace: flux-system}", group, kustomization))
}

func TestEachRemoteClusterIsWaitedFor(t *testing.T) {
	application := func(name, destination string) string {
		return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + name + ", namespace: argocd}\n" +
			"spec: {source: {path: app}, destination: {namespace: shop, " + destination + "}}\n"
	}
	tracked := with(adopted("shop", "db"), "annotations: {argocd.argoproj.io/tracking-id: 'edge:external-secrets.io/ExternalSecret:shop/db'}")
	for _, c := range []struct{ hub, edge string }{
		{join(application("own", "name: in-cluster"), application("edge", "name: edge")), tracked},
		{join(application("own", "server: 'https://kubernetes.default.svc'"), application("edge", "server: 'https://edge'")), tracked},
		{join(flux("own", "path: app"), flux("edge", "path: app, kubeConfig: {secretRef: {name: e}}")), appliedBy(adopted("shop", "db"), "edge")},
	} {
		// An ApplicationSet leaves them out of the files.
		for _, written := range []string{c.hub, ""} {
			r := newRepository(t, files{"store.yaml": store, "app/db.yaml": externalSecret("shop", "db", ""), "hub/all.yaml": written})
			r.run(store, successor, c.hub, externalSecret("shop", "db", ""))
			hub := r.cluster(store, successor, c.hub, adopted("shop", "db"))
			r.Expect(r.carryOut(r.plan(".", hub))).To(HaveKeyWithValue("db", MatchRegexp(`edge" applies it to a cluster that was not read`)))
			r.Expect(r.carryOut(r.plan(".", hub, r.cluster(store, c.edge)))).To(HaveKeyWithValue("db", "removed"))
		}
	}
}

func TestTheWrongCluster(t *testing.T) {
	r := newRepository(t, shop)
	_, err := migrate.Next(t.Context(), r.open("."), []*migrate.Cluster{r.cluster(externalSecret("a", "b", ""))}, r.options)
	r.Expect(err).To(MatchError(ContainSubstring("this looks like the wrong cluster")))
}

func TestEachThatWaitsHasItsCause(t *testing.T) {
	appliers := join(flux("a", "path: app, targetNamespace: a, suspend: true"), flux("b", "path: app, targetNamespace: b"),
		flux("c", "path: app, targetNamespace: c")+"status: {conditions: [{type: Ready, status: 'False', reason: DependencyNotReady}]}\n")
	live := []string{store, successor, appliers}
	for _, name := range []string{"a", "b", "c"} {
		live = append(live, appliedBy(externalSecret(name, name+"-backup", ""), name))
	}
	r := newRepository(t, files{"app/backup.yaml": externalSecret("", "${APP}-backup", "")})
	r.run(live...)
	r.Expect(r.plan(".", r.cluster(live...)).Objects).To(ConsistOf(HaveField("Causes", ConsistOf(
		`OnePasswordItem a/a-backup does not exist yet, since Flux's Kustomization "flux-system/a" is suspended`,
		MatchRegexp(`b/b-backup .*/b" has not applied the last commit`), MatchRegexp(`c/c-backup .* is not Ready .DependencyNotReady`)))))
}

func TestAStoreWithAnotherName(t *testing.T) {
	rename := strings.NewReplacer("name: op}", "name: 1password}").Replace
	checks := flux("stores", "path: ./, healthChecks: [{apiVersion: external-secrets.io/v1, kind: ClusterSecretStore, name: 1password}]")
	r := newRepository(t, files{"store.yaml": rename(store), "flux.yaml": checks})
	r.Expect(r.run(rename(store))).To(HaveKeyWithValue("1password", "added"))
	live := join(rename(store), strings.Replace(successor, "name: op,", "name: op-1password,", 1))
	r.run(live)
	r.Expect(r.read()["flux.yaml"]).To(ContainSubstring("kind: SecretsCluster, name: op-1password"))
	r.Expect(r.run(live)).To(HaveKeyWithValue("1password", "removed"))
}

// secondVault has every item in the vault W.
type secondVault struct{ render.Source }

func (secondVault) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	return &onepassword.Item{Title: map[string]string{"W": ref.Item}[ref.Vault]}, nil
}

func TestWhatNeedsAConnectionWaitsForIt(t *testing.T) {
	const push = "apiVersion: external-secrets.io/v1\nkind: PushSecret\nmetadata: {name: p, namespace: shop}\nspec: {selector: {secret: {name: s}}, " +
		"secretStoreRefs: [{kind: ClusterSecretStore, name: op}], data: [{match: {secretKey: k, remoteRef: {remoteKey: a}}}]}\n"
	several := strings.Replace(store, "{V: 1}", "{V: 1, W: 2}", 1)
	r := newRepository(t, files{"store.yaml": several, "push.yaml": push})
	r.Expect(r.run(several, push)).To(HaveKeyWithValue("p", MatchRegexp("^waiting .*takes a connection")))
	r.options.Connect = func(*convert.Store) (render.Source, error) { return secondVault{}, nil }
	r.Expect(r.run(several, successor, push)).To(HaveKeyWithValue("p", "added"))
	r.Expect(r.read()["store-secretscluster.yaml"]).To(ContainSubstring("writableVaults:\n    - W\n"))
}

func TestNamesThatPatchesChangeDoNotCollide(t *testing.T) {
	const application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: template}\n"
	for _, rename := range []string{
		"patches: [{target: {kind: Application}, patch: '[{op: replace, path: /metadata/name, value: %s}]'}]",
		"replacements: [{source: {name: %s}, targets: [{select: {kind: Application}, fieldPaths: [metadata.namespace]}]}]",
	} {
		r := newRepository(t, files{
			"kustomization.yaml": "resources: [a, b, store.yaml]", "store.yaml": store,
			"base/kustomization.yaml": "resources: [app.yaml]", "base/app.yaml": application,
			"a/kustomization.yaml": "resources: [../base]\n" + fmt.Sprintf(rename, "a"),
			"b/kustomization.yaml": "resources: [../base]\n" + fmt.Sprintf(rename, "b"),
		})
		r.Expect(r.run(store)).To(HaveKeyWithValue("op", "added"))
	}
}

func TestWhichPatchesKeepAnObject(t *testing.T) {
	old := with(externalSecret("shop", "db", ""), "labels: {tier: secret}")
	for patch, want := range map[string]string{
		"{target: {labelSelector: tier=secret}, patch: '[{op: add, path: /metadata/labels/a, value: b}]'}": "^added",
		"{target: {labelSelector: tier=secret}, patch: '[{op: remove, path: /spec/secretStoreRef}]'}":      "^stays",
		"{target: {name: a-db}, patch: '[{op: remove, path: /spec/secretStoreRef}]'}":                      "^stays",
	} {
		r := newRepository(t, files{
			"store.yaml": store, "app/db.yaml": old, "prod/kustomization.yaml": "resources: [../app]\npatches: [" + patch + "]",
			"app/kustomization.yaml": "namePrefix: a-\nresources: [db.yaml]\npatches: [{target: {kind: Other}, patch: '[]'}]",
		})
		r.Expect(r.run(store, externalSecret("shop", "a-db", ""))).To(HaveKeyWithValue("db", MatchRegexp(want)), patch)
	}
}

func TestANameWithAVariableLeavesOtherHealthChecks(t *testing.T) {
	other := externalSecret("shop", "other", "creationPolicy: None")
	checks := flux("apps", "path: ./, healthChecks: [{kind: ExternalSecret, name: other}, {kind: ExternalSecret, name: web}]")
	r := newRepository(t, files{"store.yaml": store, "app.yaml": externalSecret("shop", "${APP}", ""), "other.yaml": other, "flux.yaml": checks})
	r.run(store, externalSecret("shop", "web", ""), other)
	r.run(store, successor, adopted("shop", "web"), other)
	r.Expect(r.read()["flux.yaml"]).To(ContainSubstring("{kind: ExternalSecret, name: other}, {kind: OnePasswordItem, name: web"))
}
