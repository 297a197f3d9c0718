package migrate_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestAnExternalSecretGoesOnlyOnceItsSecretIsSafe(t *testing.T) {
	old, owned := externalSecret("shop", "db", ""), secret("shop", "db", "ExternalSecret", "OnePasswordItem")
	for want, live := range map[string]string{
		"^removed$":                     adopted("shop", "db"),
		"^removed":                      item("shop", "db", ready),
		"^remove":                       join(adopted("shop", "db"), strings.Replace(externalSecret("other", "db", ""), `key: "db"`, "key: unrelated", 1)),
		"shop/db does not exist yet":    join(old, secret("shop", "db", "ExternalSecret")),
		"staging/db does not exist yet": join(adopted("shop", "db"), externalSecret("staging", "db", "")),
		"has neither it nor":            secret("shop", "db"),
		"not Ready: SecretConflict: no": join(old, owned, item("shop", "db", "status: {conditions: [{type: Ready, status: 'False', reason: SecretConflict, message: 'no'}]}\n")),
		"has not handled":               join(old, owned, item("shop", "db", "status: {observedGeneration: -1}\n")),
		"is suspended":                  join(old, owned, item("shop", "db", "spec: {suspend: true}\n"+ready)),
		"no other owner yet":            join(old, secret("shop", "db", "ExternalSecret"), item("shop", "db", ready)),
		"does not exist":                join(old, item("shop", "db", ready)),
		"set spec.secretName":           join(old, owned, item("shop", "db", "spec: {secretName: other}\n"+ready)),
		"still has deletionPolicy":      join(externalSecret("shop", "db", "deletionPolicy: Delete"), owned, item("shop", "db", ready)),
	} {
		r := newRepository(t, files{"store.yaml": store, "shop/db.yaml": externalSecret("", "db", ""), "shop/kustomization.yaml": "namespace: shop\nresources: [db.yaml]\n"})
		r.Expect(r.run(store, old)).To(Equal(map[string]string{"op": "added", "db": "added"}))
		r.Expect(r.run(store, live)).To(HaveKeyWithValue("db", MatchRegexp(want)))
		_, stays := r.read()["shop/db.yaml"]
		r.Expect(stays).To(Equal(!strings.Contains(want, "remove")), want)
		r.Expect(strings.Contains(r.read()["shop/db-onepassworditem.yaml"], "adopt")).To(Equal(stays), want)
	}
}

func TestAStoreGoesOnlyOnceNothingUsesIt(t *testing.T) {
	checks := flux("stores", "path: ./, healthChecks: [{apiVersion: external-secrets.io/v1, kind: ClusterSecretStore, name: op}]")
	for want, c := range map[string]struct {
		files
		live string
	}{
		"^removed":                     {nil, successor},
		"system/op does not exist yet": {nil, strings.Replace(successor, "system", "op", 1)},
		"is not Ready":                 {nil, strings.Replace(successor, "True", "False", 1)},
		"shop/db still uses it":        {nil, join(successor, externalSecret("shop", "db", ""))},
		"odd in .*odd.yaml still uses": {files{"odd.yaml": externalSecret("shop", "odd", "creationPolicy: None")}, successor},
		"values.yaml:1 may still use":  {files{"values.yaml": "secretStoreRef:\n  name: op\n"}, successor},
		"^prepared Flux now checks":    {files{"flux.yaml": checks}, successor},
		"still checks the health":      {nil, join(successor, checks)},
	} {
		r := newRepository(t, files{"store.yaml": store})
		r.write(c.files)
		r.run(store)
		r.Expect(r.run(store, c.live)).To(HaveKeyWithValue("op", MatchRegexp(want)))
		if c.files["flux.yaml"] != "" {
			r.Expect(r.read()["flux.yaml"]).To(ContainSubstring("[{apiVersion: onepassword.com/v1, kind: SecretsCluster, name: op, namespace: system}]"))
		}
	}
}

// shop has a file that goes, one that stays, a policy that would delete data, and a store with its token under targetNamespace.
var shop = files{
	"flux.yaml":                      join(flux("stores", "path: ./stores, targetNamespace: op"), flux("shop", "path: ./shop, targetNamespace: shop")),
	"stores/kustomization.yaml":      "resources:\n- ./clustersecretstore.yaml\n- ./externalsecret.yaml\n",
	"stores/clustersecretstore.yaml": store,
	"stores/externalsecret.yaml":     externalSecret("", "token", ""),
	"shop/kustomization.yaml":        "resources:\n  - web.yaml\n  - externalsecret.yaml\n",
	"shop/externalsecret.yaml":       externalSecret("", "db", "deletionPolicy: Delete"),
	"shop/web.yaml":                  join("# The application\nkind: Deployment\n", externalSecret("", "web", "")),
}

var stages = []string{
	join(store, externalSecret("op", "token", ""), secret("op", "token"), externalSecret("shop", "db", "deletionPolicy: Delete"), externalSecret("shop", "web", "")),
	join(store, successor, adopted("op", "token"), adopted("shop", "db"), adopted("shop", "web")),
	join(store, successor),
}

func TestAWholeMigration(t *testing.T) {
	r := newRepository(t, shop)
	plan := r.plan(".", r.cluster(stages[0]))
	r.Expect(plan.Copies).To(ConsistOf(And(HaveField("From", "Secret op/token"), HaveField("To", "Secret system/token"))))
	r.Expect(r.carryOut(plan)).To(And(HaveLen(4), HaveEach(HavePrefix("added"))))
	r.Expect(r.read()["shop/externalsecret.yaml"]).To(Equal(externalSecret("", "db", "deletionPolicy: Retain")))
	r.Expect(r.plan(".", r.cluster(stages[0])).Changes).To(BeEmpty(), "nothing follows until the cluster has the commit")

	r.Expect(r.run(stages[1])).To(And(HaveKeyWithValue("db", "removed"), HaveKeyWithValue("op", ContainSubstring("still uses it in the cluster"))))
	r.Expect(r.run(stages[2])).To(Equal(map[string]string{"op": "removed"}))
	r.Expect(r.read()).To(And(HaveLen(9),
		HaveKeyWithValue("shop/web.yaml", "# The application\nkind: Deployment\n"),
		HaveKeyWithValue("shop/kustomization.yaml", "resources:\n  - web.yaml\n  - web-onepassworditem.yaml\n  - onepassworditem.yaml\n"),
		HaveKeyWithValue("shop/onepassworditem.yaml", Not(ContainSubstring("adopt"))),
		HaveKeyWithValue("stores/kustomization.yaml", "resources:\n- ./secretscluster.yaml\n- ./onepassworditem.yaml\ntransformers:\n- onepassword-namespace.yaml\n"),
		HaveKeyWithValue("stores/onepassword-namespace.yaml", And(ContainSubstring("name: 'op'"), ContainSubstring("name: 'token-copy'"))),
		HaveKeyWithValue("stores/onepassworditem.yaml", ContainSubstring("adopt")),
		HaveKeyWithValue("stores/secretscluster.yaml", ContainSubstring("secretName: token")),
	))
	r.Expect(r.plan(".", r.cluster(successor))).To(And(HaveField("Changes", BeEmpty()), HaveField("Objects", BeEmpty()), HaveField("Done", 5)))
}

func TestARunMayStopAfterAnyFile(t *testing.T) {
	whole := newRepository(t, shop)
	for _, live := range stages {
		before, count := whole.read(), len(whole.plan(".", whole.cluster(live)).Changes)
		whole.run(live)
		for done := range count {
			r := newRepository(t, before)
			plan := r.plan(".", r.cluster(live))
			plan.Changes = plan.Changes[:done]
			r.carryOut(plan)
			for name, text := range r.read() {
				for entry := range strings.FieldsSeq(text) {
					if filepath.Base(name) == "kustomization.yaml" && strings.HasSuffix(entry, ".yaml") {
						r.Expect(r.read()).To(HaveKey(filepath.Join(filepath.Dir(name), entry)), "kustomize can build it")
					}
				}
			}
			r.run(live)
			r.Expect(r.read()).To(Equal(whole.read()), "after %d of %d files", done, count)
		}
	}
}

func TestAFileThatCannotBeUsedIsNamedAndLeft(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"shop/kustomization.yaml":  func(path string) error { return os.WriteFile(path, []byte("resources: [\n"), 0o600) },
		"shop/externalsecret.yaml": func(path string) error { return os.WriteFile(path, []byte(externalSecret("", "db", "{")), 0o600) },
		"shop/web.yaml":            func(path string) error { return os.Chmod(path, 0o400) },
	} {
		r := newRepository(t, shop)
		r.Expect(damage(filepath.Join(r.dir, name))).To(Succeed())
		before, plan := r.read(), r.plan(".", r.cluster(stages[0]))
		r.Expect(plan.Findings).To(ContainElement(And(HaveField("File", HaveSuffix(name)), HaveField("Warning", false))))
		r.Expect(r.carryOut(plan)).To(HaveKeyWithValue("op", "added"), "the rest goes on")
		r.Expect(r.read()).To(HaveKeyWithValue(name, before[name]))
	}
}

func TestWhatWouldBreakABuildStays(t *testing.T) {
	const resources = "resources: [web.yaml, externalsecret.yaml]\n"
	for _, c := range []struct {
		files
		live, want string
	}{
		{files{"shop/kustomization.yaml": resources + "patches: [{target: {kind: ExternalSecret}, patch: '[]'}]\n"}, "", "patches it"},
		{files{"shop/kustomization.yaml": resources + "patches: [{target: {name: web}, patch: '[]'}]\n"}, "", "patches it"},
		{files{"shop/kustomization.yaml": resources + "components: [../c]\n", "c/kustomization.yaml": "kind: Component\npatches: [{target: {kind: External.*}, patch: '[]'}]\n"}, "", "patches it"},
		{nil, item("shop", "web", ""), "OnePasswordItem shop/web exists"},
		{nil, "", "through a link"},
	} {
		r := newRepository(t, shop)
		if r.write(c.files); c.want == "through a link" {
			r.Expect(os.Symlink(filepath.Join(r.dir, "shop/web.yaml"), filepath.Join(r.dir, "web.yaml"))).To(Succeed())
		}
		plan := r.plan(".", r.cluster(stages[0], cmp.Or(c.live, secret("a", "b"))))
		r.Expect(r.carryOut(plan)).To(And(HaveKeyWithValue("web", MatchRegexp("^stays .*"+c.want)), HaveKeyWithValue("token", "added")))
		r.Expect(plan.Findings).NotTo(ContainElement(HaveField("Warning", false)))
	}
}

func TestEachStoreKeepsItsOwnToken(t *testing.T) {
	second := strings.NewReplacer("{name: op}", "{name: second}", "namespace: op", "namespace: other").Replace(store)
	r := newRepository(t, files{"a.yaml": join(store, second)})
	r.Expect(r.plan(".", r.cluster(store, second, secret("op", "token"), secret("other", "token"))).Copies).To(ConsistOf(
		HaveField("To", "Secret system/op-token"), HaveField("To", "Secret system/other-token")))

	r = newRepository(t, files{"a.yaml": store})
	live := join(store, secret("op", "token"), strings.Replace(secret("system", "token"), "eA==", "eQ==", 1))
	r.run(live)
	r.Expect(r.read()["a-secretscluster.yaml"]).To(ContainSubstring("name: op-token"))
	r.Expect(r.plan(".", r.cluster(live)).Copies).To(ConsistOf(HaveField("To", "Secret system/op-token")))
}

func TestARefusedCopyDoesNotShowTheToken(t *testing.T) {
	r := newRepository(t, shop)
	cluster := r.cluster(stages[0])
	cluster.Client = interceptor.NewClient(cluster.Client.(client.WithWatch), interceptor.Funcs{
		Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
			return apierrors.NewBadRequest(`admission webhook "policy" denied the request: the value is hunter2`)
		},
	})
	r.Expect(r.plan(".", cluster).Copies[0].Make(t.Context())).To(MatchError(
		`the token cannot be copied to Secret system/token (Bad Request, admission webhook "policy")`))
}

func TestAnObjectReadsThroughItsOwnNamespacesStore(t *testing.T) {
	local := func(namespace, vault string) string {
		return strings.NewReplacer("Cluster", "", "{name: op}", "{name: op, namespace: '"+namespace+"'}", "{V:", "{"+vault+":").Replace(store)
	}
	user := func(namespace string) string {
		return strings.Replace(externalSecret(namespace, "db", ""), "ClusterSecretStore", "SecretStore", 1)
	}
	r := newRepository(t, files{
		"dev/kustomization.yaml": "namespace: dev\nresources: [store.yaml]\n", "dev/store.yaml": local("", "Dev"),
		"prod/Kustomization": "namespace: prod\nresources: [db.yaml]\n", "prod/db.yaml": user(""),
	})
	r.run(local("dev", "Dev"), local("prod", "Prod"), user("prod"))
	r.Expect(r.read()).To(And(HaveKeyWithValue("prod/db-onepassworditem.yaml", ContainSubstring("op://Prod/")), HaveKeyWithValue("prod/Kustomization", ContainSubstring("db-onepassworditem"))))
}

func TestAHealthCheckMovesBeforeItsExternalSecretGoes(t *testing.T) {
	checks := flux("shop", "path: ./shop, healthChecks: [{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: db, namespace: shop}]")
	r := newRepository(t, files{"store.yaml": store, "flux.yaml": checks, "shop/db.yaml": externalSecret("shop", "db", "")})
	// The last one is another source's.
	r.run(store, externalSecret("shop", "db", ""), flux("other", "path: ./, targetNamespace: other"))
	r.Expect(r.run(store, adopted("shop", "db"), checks)).To(HaveKeyWithValue("db", HavePrefix("prepared")))
	r.Expect(r.run(store, adopted("shop", "db"), checks)).To(HaveKeyWithValue("db", ContainSubstring("still checks")))
	r.Expect(r.read()["flux.yaml"]).To(ContainSubstring("kind: OnePasswordItem, name: db"))
	r.Expect(r.run(store, adopted("shop", "db"), r.read()["flux.yaml"])).To(HaveKeyWithValue("db", "removed"))
}

func TestABaseWaitsForEveryOverlayThatIsApplied(t *testing.T) {
	staging := flux("apps", "path: ./apps/staging")
	for want, prod := range map[string]string{"--contexts": "resources: [apps.yaml]\n", "^removed": "resources: [] # apps.yaml\n"} {
		r := newRepository(t, files{
			"apps/base/kustomization.yaml": "resources: [db.yaml]\n", "apps/base/db.yaml": externalSecret("shop", "db", ""),
			"apps/staging/kustomization.yaml": "resources: [../base]\n", "apps/prod/kustomization.yaml": "resources: [../base]\n",
			"clusters/staging/apps.yaml": staging, "clusters/prod/apps.yaml": flux("apps", "path: ./apps/prod"), "clusters/prod/kustomization.yaml": prod,
		})
		r.run(store, successor, staging, externalSecret("shop", "db", ""))
		r.Expect(r.run(store, successor, staging, adopted("shop", "db"))).To(HaveKeyWithValue("db", MatchRegexp(want)))
	}
}

func TestOnlyTheNamedDirectoryIsMigrated(t *testing.T) {
	r := newRepository(t, shop)
	r.Expect(r.carryOut(r.plan("shop", r.cluster(stages[0])))).To(HaveKeyWithValue("web", ContainSubstring("has no SecretsCluster yet")))
	r.Expect(r.carryOut(r.plan("stores", r.cluster(stages[0])))).To(HaveLen(2))
	r.Expect(r.carryOut(r.plan("shop", r.cluster(stages[0])))).To(And(HaveLen(2), HaveEach(HavePrefix("added"))))
}

func TestSeveralClusters(t *testing.T) {
	const apps = "path: ./apps, targetNamespace: shop"
	r := newRepository(t, files{
		"apps/store.yaml": strings.Replace(store, "Cluster", "", 1), "apps/db.yaml": strings.Replace(externalSecret("", "db", ""), "ClusterSecretStore", "SecretStore", 1),
		"a/flux.yaml": join(flux("flux-system", "path: ./a"), flux("apps", apps)),
		"b/flux.yaml": join(flux("flux-system", "path: ./b"), flux("apps", apps)), "b/own.yaml": externalSecret("shop", "own", ""),
	})
	in := func(cluster string, live ...string) string {
		return join(append(live, flux("flux-system", "path: ./"+cluster), flux("apps", apps), strings.Replace(strings.Replace(store, "Cluster", "", 1), "op}", "op, namespace: shop}", 1))...)
	}
	r.Expect(r.run(in("a", externalSecret("shop", "db", ""), externalSecret("shop", "own", "")))).To(And(HaveKeyWithValue("db", "added"), HaveKeyWithValue("own", HavePrefix("elsewhere"))))
	a := r.cluster(in("a", adopted("shop", "db")))
	r.Expect(r.carryOut(r.plan(".", a))).To(HaveKeyWithValue("db", ContainSubstring("--contexts")))
	r.Expect(r.carryOut(r.plan(".", a, r.cluster(in("b", externalSecret("shop", "db", "")))))).To(HaveKeyWithValue("db", ContainSubstring("does not exist yet")))
	r.Expect(r.carryOut(r.plan(".", a, r.cluster(in("b", adopted("shop", "db")))))).To(HaveKeyWithValue("db", "removed"))
}

func TestUnderArgoCD(t *testing.T) {
	application := func(name string) string {
		return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + name + ", namespace: argocd}\nspec: {source: {path: app}, destination: {namespace: " + name + "}}\n"
	}
	r := newRepository(t, files{"app/store.yaml": store, "app/db.yaml": externalSecret("", "db", ""), "argo.yaml": join(application("shop"), application("blog"))})
	r.Expect(r.run(store, application("shop"), externalSecret("shop", "db", ""))).To(HaveEach("added"))
	r.Expect(r.read()).To(HaveLen(5), "a destination does not move the SecretsCluster, so it needs no transformer")
	r.Expect(r.run(store, application("shop"), adopted("shop", "db"))).To(HaveKeyWithValue("db", MatchRegexp(`"blog" in .* applies it too`)))

	live := join(store, application("shop"), application("blog"), externalSecret("shop", "db", ""), item("shop", "db", ready),
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm, namespace: argocd}\ndata: {application.instanceLabelKey: example.com/app}\n")
	ownsItself := strings.Replace(secret("shop", "db", "ExternalSecret", "Secret"), "{name:", "{labels: {example.com/app: shop}, name:", 1)
	r.Expect(r.run(live, ownsItself)).To(HaveKeyWithValue("db", ContainSubstring("Argo CD would prune")))
	known := strings.Replace(ownsItself, "example.com/app", "argocd.argoproj.io/instance", 1)
	r.Expect(r.run(live, known)).To(HaveKeyWithValue("db", "removed"), "the operator removes that label")
}

func TestAComponentWaitsForAllItsApplications(t *testing.T) {
	r := newRepository(t, files{"store.yaml": store, "component/backup.yaml": externalSecret("", "${APP}-backup", "")})
	r.run(store, externalSecret("a", "a-backup", ""))
	r.Expect(r.run(store, adopted("a", "a-backup"), externalSecret("b", "b-backup", ""))).To(HaveKeyWithValue("${APP}-backup", ContainSubstring("b/b-backup does not exist yet")))
	r.Expect(r.run(store, adopted("a", "a-backup"), adopted("b", "b-backup"), externalSecret("b", "other", ""))).To(HaveKeyWithValue("${APP}-backup", "removed"))
}

// BenchmarkThousandObjects reports the time of the run that adds the items, and of the one that removes the ExternalSecrets.
func BenchmarkThousandObjects(b *testing.B) {
	content, before, after := files{"store.yaml": store}, []string{store}, []string{store}
	for i := range 1000 {
		namespace, name := fmt.Sprint("team-", i/20), fmt.Sprint("app-", i)
		content[name+"/externalsecret.yaml"], content[name+"/kustomization.yaml"] = externalSecret("", name, ""), "resources:\n- externalsecret.yaml\n"
		content[name+"/ks.yaml"] = flux(name, "path: ./"+name+", targetNamespace: "+namespace)
		before, after = append(before, externalSecret(namespace, name, "")), append(after, adopted(namespace, name))
	}
	for b.Loop() {
		r := newRepository(b, content)
		for step, live := range [][]string{before, after} {
			cluster, began, want := r.cluster(live...), time.Now(), []string{"added", "removed"}[step]
			steps := r.carryOut(r.plan(".", cluster))
			b.ReportMetric(time.Since(began).Seconds(), "s/"+want)
			r.Expect(steps).To(HaveKeyWithValue("app-999", want))
		}
	}
}
