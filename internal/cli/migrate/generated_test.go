package migrate_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
)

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

func TestGeneratedValuesGoThroughAStoreThatServesThem(t *testing.T) {
	named := func(name, vault, conditions string) string {
		return strings.NewReplacer("name: op}", "name: "+name+"}", "{V: 1}", "{"+vault+": 1}", "spec: {", "spec: {"+conditions).Replace(store)
	}
	stores := join(named("finance", "V", "conditions: [{namespaces: [finance]}], "), named("other", "W", ""), store)
	r := newRepository(t, files{
		"stores.yaml": stores, "app/keys.yaml": generating(once), "app/kustomization.yaml": "namePrefix: prod-\nresources: [keys.yaml]",
	})
	r.run(stores, password(""), strings.Replace(generating(once), "keys", "prod-keys", 1), secret("shop", "prod-keys"))
	_, writes := r.specs("app/keys-onepassworditem.yaml")
	r.Expect(writes).To(And(HaveField("SecretsClusterRef.Name", "op"), HaveField("SecretName", "prod-keys")))
}

func TestEnvironmentsKeepTheirOwnVaultsAndItems(t *testing.T) {
	r := newRepository(t, files{"a/store.yaml": store, "b/store.yaml": store, "a/keys.yaml": generating(once), "b/keys.yaml": generating(once)})
	cluster := r.cluster(store, password(""), generating(once), secret("shop", "keys"))
	r.carryOut(r.plan("a", cluster))
	r.Expect(r.carryOut(r.plan("b", cluster))).To(HaveKeyWithValue("keys", ContainSubstring("already writes the item")))
	r.options.Vault = "B"
	plan := r.plan("b", cluster)
	r.Expect(plan.First).To(ContainElement(MatchRegexp(`b/store-secretscluster.yaml may now read and write vault "B"`)))
	r.carryOut(plan)
	r.carryOut(r.plan(".", cluster))
	r.Expect(r.read()).To(And(HaveKeyWithValue("b/store-secretscluster.yaml", ContainSubstring("- B")),
		HaveKeyWithValue("a/store-secretscluster.yaml", Not(ContainSubstring("- B")))))
}

func TestWhichGeneratorsStay(t *testing.T) {
	remote := flux("edge", "path: ./app, kubeConfig: {secretRef: {name: e}}")
	for want, content := range map[string]files{
		"no equivalent":    {"app/pw.yaml": strings.Replace(password(""), "Password", "ECRAuthorizationToken", 1)},
		"was not read":     {"app/pw.yaml": password(""), "flux.yaml": remote},
		"nothing to apply": {"app/pw.yaml": password(""), "flux.yaml": flux("generators", "path: ./app")},
	} {
		r := newRepository(t, content)
		r.Expect(r.run(successor)).To(HaveKeyWithValue("pw", ContainSubstring(want)))
		r.Expect(r.read()).To(Equal(content))
	}
}

func TestALiveObjectCountsOnceWhereAnOverlayHasAVariable(t *testing.T) {
	r := newRepository(t, files{
		"store.yaml": store, "base/keys.yaml": generating(once), "base/kustomization.yaml": "resources: [keys.yaml]",
		"plain/kustomization.yaml":   "resources: [../base]",
		"preview/kustomization.yaml": "namePrefix: ${BRANCH}-\nresources: [../base]",
	})
	r.Expect(r.run(store, password(""), generating(once), secret("shop", "keys"))).To(HaveKeyWithValue("keys", "added"))
}
