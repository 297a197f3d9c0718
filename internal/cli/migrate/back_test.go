package migrate_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/migrate"
)

func (r repository) commit() {
	command := exec.Command("sh", "-ec", "git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm step")
	command.Dir, command.Env = r.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	output, err := command.CombinedOutput()
	r.Expect(err).NotTo(HaveOccurred(), "%s", output)
}

// migrated returns a repository that has a commit for each stage of a cluster.
func migrated(t *testing.T, content files, stages ...string) repository {
	r := newRepository(t, content)
	r.Expect(os.RemoveAll(filepath.Join(r.dir, ".git"))).To(Succeed())
	r.commit()
	for _, live := range stages {
		r.run(live)
		r.commit()
	}
	return r
}

// planBack takes the Secret "seed" to differ from 1Password.
func (r repository) planBack(live ...string) *migrate.Plan {
	differs := func(_ *migrate.Cluster, item *opv1.OnePasswordItem) (bool, error) { return item.Name == "seed", nil }
	plan, err := migrate.Back(r.tb.Context(), r.open("."), []*migrate.Cluster{r.cluster(live...)}, differs)
	r.Expect(err).NotTo(HaveOccurred())
	return plan
}

func (r repository) back(live ...string) map[string]string { return r.carryOut(r.planBack(live...)) }

const usesOp = "status: {secretsCluster: op, shared: true, conditions: [{type: Ready, status: 'True'}]}\n"

// inShop returns what a cluster has for each of the three Secrets of shop.
func inShop(objects func(namespace, name string) string) string {
	return join(objects("op", "token"), objects("shop", "db"), objects("shop", "web"))
}

func TestTheWayBack(t *testing.T) {
	r := migrated(t, shop, stages...)
	ours := join(successor, inShop(func(namespace, name string) string { return item(namespace, name, usesOp) }))
	owned := inShop(func(namespace, name string) string { return secret(namespace, name, "OnePasswordItem") })
	returned := inShop(func(namespace, name string) string { return secret(namespace, name, "ExternalSecret") })
	old := func(status string) string {
		return join(store+status, inShop(func(namespace, name string) string { return externalSecret(namespace, name, "") + status }))
	}
	r.Expect(r.back(ours, owned)).To(And(HaveLen(4), HaveEach("added")))
	r.Expect(r.read()["shop/onepassworditem.yaml"]).To(ContainSubstring("deletionPolicy: Retain"))
	for want, live := range map[string]string{
		"has no ExternalSecret beside it yet": owned,
		"has not handled":                     join(old(""), returned),
		"still owns its Secret":               join(old(ready), owned),
	} {
		plan := r.planBack(ours, live)
		r.Expect(plan.Changes).To(BeEmpty(), want)
		r.Expect(r.carryOut(plan)).To(HaveKeyWithValue("db", ContainSubstring(want)))
	}
	r.Expect(r.back(ours, old(ready), returned)).To(And(
		HaveKeyWithValue("db", "removed"), HaveKeyWithValue("op", ContainSubstring("still uses its SecretsCluster in the cluster"))))
	r.Expect(r.back(successor, old(ready), returned)).To(Equal(map[string]string{"op": "removed"}))
	r.Expect(r.planBack(old(ready), returned).Finished).To(BeTrue())

	after := r.read()
	r.Expect(after).To(HaveLen(len(shop)))
	for name, text := range shop {
		text = strings.Replace(text, "deletionPolicy: Delete", "deletionPolicy: Retain", 1)
		r.Expect(strings.TrimPrefix(after[name], "---\n")).To(Equal(text), name)
	}
}

func TestWhatWouldChangeASecretDoesNotGoBack(t *testing.T) {
	seed := externalSecret("shop", "seed", "") + "  refreshPolicy: CreatedOnce\n"
	old := join(seed, externalSecret("shop", "edited", ""), externalSecret("shop", "tracked", ""))
	r := migrated(t, files{"all.yaml": old}, join(store, successor, old),
		join(store, successor, adopted("shop", "seed"), adopted("shop", "edited"), adopted("shop", "tracked")))
	r.write(files{
		"all-onepassworditem.yaml": strings.Replace(r.read()["all-onepassworditem.yaml"], "op://V/edited/p", "op://V/other/p", 1),
		"new.yaml":                 item("shop", "new", "spec: {itemPath: op://V/new}\n"),
	})
	const application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: shop}\nspec: {source: {path: other}}\n"
	plan := r.planBack(application, item("shop", "seed", "spec: {writePolicy: CreateOnce}\n"+ready), item("shop", "edited", ready),
		item("shop", "tracked", ready), with(secret("shop", "tracked", "OnePasswordItem"), "labels: {app.kubernetes.io/instance: shop}"))
	r.Expect(plan.Changes).To(BeEmpty())
	r.Expect(r.carryOut(plan)).To(And(
		HaveKeyWithValue("seed", ContainSubstring("would overwrite")), HaveKeyWithValue("edited", ContainSubstring("has changed since")),
		HaveKeyWithValue("tracked", ContainSubstring("would prune")), HaveKeyWithValue("new", ContainSubstring("history has nothing"))))
}

func TestGeneratedValuesComeBackFrom1Password(t *testing.T) {
	live := join(store, password(""), generating(once), secret("shop", "keys", "ExternalSecret", "Secret"))
	ours := join(successor, item("shop", "keys", ready), push("shop", "keys", ready))
	r := migrated(t, files{"store.yaml": store, "keys.yaml": generating(once)}, live, join(live, ours))
	r.Expect(r.back(store, ours)).To(HaveKeyWithValue("keys", "added"))
	r.Expect(r.read()["keys.yaml"]).To(MatchYAML(`{apiVersion: external-secrets.io/v1, kind: ExternalSecret,
  metadata: {name: keys, namespace: shop}, spec: {refreshInterval: "0", secretStoreRef: {kind: ClusterSecretStore, name: op},
  data: [{secretKey: token, remoteRef: {key: shop-keys-generated, property: token}}]}}`))
	r.Expect(r.back(store, ours, r.read()["keys.yaml"][len("---\n"):]+ready)).To(HaveKeyWithValue("keys", "removed"))
	r.Expect(r.read()).NotTo(HaveKey("keys-onepassworditem.yaml"), "the push goes too")
}

func TestAnItemThatNowReadsElsewhereDoesNotGoBack(t *testing.T) {
	old := externalSecret("shop", "db", "")
	for want, change := range map[string]func(files) files{
		"patches its OnePasswordItem": func(files) files {
			return files{"prod/kustomization.yaml": "resources: [../app]\npatches: [{target: {name: db}, patch: '[]'}]"}
		},
		"does not read": func(now files) files {
			const name = "a/store-secretscluster.yaml"
			return files{name: strings.Replace(now[name], "defaultVault: V", "defaultVault: New", 1)}
		},
	} {
		r := migrated(t, files{
			"a/store.yaml": store, "b/store.yaml": strings.Replace(store, "{V: 1}", "{W: 1}", 1),
			"app/db.yaml": old, "app/kustomization.yaml": "resources: [db.yaml]\n",
		}, join(store, old), join(store, successor, adopted("shop", "db")), join(store, successor))
		r.write(change(r.read()))
		r.Expect(r.back(successor, item("shop", "db", usesOp))).To(HaveKeyWithValue("db", ContainSubstring(want)))
	}
}

func TestTheWayBackEndsOnlyWithTheWholeRepository(t *testing.T) {
	old := externalSecret("shop", "db", "")
	r := newRepository(t, files{"a/db.yaml": old, "b/item.yaml": item("shop", "x", "")})
	r.Expect(migrate.Back(t.Context(), r.open("a"), []*migrate.Cluster{r.cluster(old)}, nil)).To(HaveField("Finished", false))
}
