package migrate_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/migrate"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
)

// This file has what whole repositories need: other clusters, generated passwords, and the end.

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

func password(spec string) string {
	return "apiVersion: generators.external-secrets.io/v1alpha1\nkind: Password\nmetadata: {name: pw, namespace: shop}\nspec: {" + spec + "}\n"
}

func generating(spec string) string {
	return "apiVersion: external-secrets.io/v1\nkind: ExternalSecret\nmetadata: {name: keys, namespace: shop}\nspec:\n  " + spec + `
  dataFrom:
  - sourceRef: {generatorRef: {kind: Password, name: pw}}
    rewrite: [{regexp: {source: password, target: token}}]
`
}

const once = `refreshInterval: "0"`

func push(namespace, name, rest string) string {
	return strings.Replace(item(namespace, name, rest), "OnePasswordItem", "OnePasswordPush", 1)
}

// specs returns those of the item and the push in a file.
func (r repository) specs(file string) (opv1.OnePasswordItemSpec, opv1.OnePasswordPushSpec) {
	var item opv1.OnePasswordItem
	var push opv1.OnePasswordPush
	documents := strings.Split(r.read()[file], "---\n")
	r.Expect(documents).To(HaveLen(3))
	r.Expect(yaml.UnmarshalStrict([]byte(documents[1]), &item)).To(Succeed())
	r.Expect(yaml.UnmarshalStrict([]byte(documents[2]), &push)).To(Succeed())
	return item.Spec, push.Spec
}

func TestAGeneratedPasswordIsSavedAndThenGenerated(t *testing.T) {
	all := []opv1.CharacterSet{opv1.CharacterSetLetters, opv1.CharacterSetDigits, opv1.CharacterSetSymbols}
	for generator, recipe := range map[string]opv1.Recipe{
		"":                                     {Length: 24, Characters: all},
		"length: 32, symbols: 0":               {Length: 32, Characters: all[:2]},
		"length: 6, digits: 6, symbols: 0":     {Length: 6, Characters: all[1:2]},
		"symbolCharacters: -_$, noUpper: true": {Length: 24, Characters: all, Exclude: "!@.*ABCDEFGHIJKLMNOPQRSTUVWXYZ"},
		"length: 32, encoding: hex":            {Bytes: 32, Encoding: opv1.EncodingHex},
	} {
		old := generating(once)
		r := newRepository(t, files{"store.yaml": store, "keys.yaml": old, "password.yaml": password(generator)})
		live := join(store, password(generator), old, secret("shop", "keys", "ExternalSecret", "Secret"))
		r.Expect(r.run(live)).To(HaveKeyWithValue("keys", "added"))
		reads, writes := r.specs("keys-onepassworditem.yaml")
		r.Expect(reads.Data).To(Equal(map[string]opv1.FieldSelector{"token": "op://V/shop-keys-generated/token"}))
		r.Expect(writes).To(And(HaveField("SecretName", "keys"), HaveField("Data", HaveLen(1)), HaveField("Generate", BeEmpty())))
		r.Expect(r.read()["store-secretscluster.yaml"]).To(ContainSubstring("writableVaults"))

		r.Expect(r.run(live, item("shop", "keys", ready))).To(HaveKeyWithValue("keys", ContainSubstring("OnePasswordPush shop/keys does not exist")))
		r.Expect(r.run(live, item("shop", "keys", ready), push("shop", "keys", ready))).To(HaveKeyWithValue("keys", "removed"))
		_, writes = r.specs("keys-onepassworditem.yaml")
		r.Expect(writes).To(And(HaveField("SecretName", ""), HaveField("Data", BeEmpty())))
		r.Expect(writes.Generate).To(Equal(map[string]opv1.Recipe{"token": recipe}), generator)
		r.Expect(r.run(store, successor, password(generator))).To(Equal(map[string]string{"op": "removed", "pw": "removed"}))
		r.Expect(r.read()).To(And(HaveLen(2), HaveEach(Not(Or(ContainSubstring("eA=="), ContainSubstring("migrate"))))))
	}
}

func TestWhichGeneratedValuesCanBeSaved(t *testing.T) {
	const beside = "\n  secretStoreRef: {kind: ClusterSecretStore, name: op}\n  data: [{secretKey: user, remoteRef: {key: a}}]"
	template := func(data string) string { return once + "\n  target: {template: {data: {" + data + "}}}" }
	for spec, want := range map[string]string{
		"refreshPolicy: CreatedOnce":                                  "^added",
		"refreshPolicy: OnChange" + beside:                            "^added",
		template(`url: "u:{{ .token }}", token: "{{ .token }}"`):      "^added",
		template(`token: "u:{{ .token }}"`):                           "^stays .*cannot be recovered",
		template(`token: "{{ .token | sha256sum }}"`):                 "^stays .*cannot be recovered",
		template(`missing: "{{ .token }}"`):                           "^stays .*lacks its generated values",
		"refreshInterval: 1h":                                         "^stays .*rotateEvery",
		"refreshPolicy: OnChange\n  target: {deletionPolicy: Delete}": "^stays .*would generate new values",
	} {
		r := newRepository(t, files{"store.yaml": store, "keys.yaml": generating(spec)})
		r.Expect(r.run(store, password(""), generating(spec), secret("shop", "keys"))).To(HaveKeyWithValue("keys", MatchRegexp(want)), spec)
		if want == "^added" {
			reads, _ := r.specs("keys-onepassworditem.yaml")
			r.Expect(reads.WritePolicy).To(Equal(opv1.WritePolicyCreateOnce), "a write would have External Secrets generate again")
		}
	}

	r := newRepository(t, files{"store.yaml": store, "keys.yaml": generating(once)})
	live := join(store, password(""), generating(once), secret("shop", "keys"))
	r.Expect(r.carryOut(r.plan(".", r.cluster(live), r.cluster(live)))).To(HaveKeyWithValue("keys", ContainSubstring("in one item")))
	r.options.Vault = ""
	r.Expect(r.run(live)).To(HaveKeyWithValue("keys", ContainSubstring("--vault")))
}

func TestItIsDoneOnlyOnceNothingDependsOnExternalSecrets(t *testing.T) {
	const release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: %s}\nspec:\n%s"
	const app = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: app}
spec:
  dependsOn:
    - name: eso # first
      namespace: system

    - name: stores
  healthCheckExprs:
    - apiVersion: external-secrets.io/v1
      kind: ClusterSecretStore
  path: ./app
`
	r := newRepository(t, files{
		"flux.yaml": join(flux("eso", "path: ./eso"), flux("stores", "path: ./stores"), app), "stores/op.yaml": successor,
		"eso/release.yaml": fmt.Sprintf(release, "eso", "  chart: {spec: {chart: external-secrets}}\n"),
		"app/release.yaml": fmt.Sprintf(release, "app", "  dependsOn: [{name: eso}]\n  values:\n    secretStoreRef: {name: op}\n"),
	})
	r.Expect(r.plan(".", r.cluster(successor))).To(And(HaveField("Finished", false), HaveField("Changes", BeEmpty()),
		HaveField("Objects", ConsistOf(And(HaveField("File", HaveSuffix("app/release.yaml")), HaveField("Step", migrate.Stays))))))

	r.write(files{"app/release.yaml": fmt.Sprintf(release, "app", "  dependsOn: [{name: eso}]\n  interval: 1h\n")})
	plan := r.plan(".", r.cluster(successor))
	r.Expect(plan.Finished).To(BeFalse())
	r.carryOut(plan)
	r.Expect(r.read()["flux.yaml"]).To(HaveSuffix("spec:\n  dependsOn:\n\n    - name: stores\n  path: ./app\n"))
	r.Expect(r.read()["app/release.yaml"]).To(HaveSuffix("spec:\n  interval: 1h\n"))
	r.Expect(r.plan(".", r.cluster(successor, externalSecret("a", "b", "")))).To(And(HaveField("Finished", true), HaveField("Left", ConsistOf(
		ContainSubstring("ExternalSecret a/b"), MatchRegexp("Uninstall.*eso/release.yaml"), ContainSubstring("store the token")))))
}
