package convert_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

const stores = `apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: op}
spec: {provider: {onepassword: {connectHost: "http://connect.op.svc", vaults: {V: 1}, auth: {secretRef: {connectTokenSecretRef: {name: t, key: k, namespace: system}}}}}}
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: sdk}
spec: {provider: {onepasswordSDK: {vault: V, auth: {serviceAccountSecretRef: {name: t, key: k, namespace: system}}}}}
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: two}
spec: {provider: {onepassword: {connectHost: "http://connect.op.svc", vaults: {V: 1, W: 2}}}}
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: aws}
spec: {provider: {aws: {}}}
`

func read(text string) []*manifests.File {
	return manifests.ReadFiles([]string{"-"}, strings.NewReader(text))
}

// run converts with no cluster and no connection.
func run(itemsOnly bool, input ...[]*manifests.File) *convert.Result {
	var all []*manifests.File
	for _, some := range input {
		all = append(all, some...)
	}
	return convert.Convert(all, convert.Options{
		ItemsOnly: itemsOnly, OperatorNamespace: "system",
		FindStore: func(_, _, _ string) ([]byte, error) { return nil, errors.New("no cluster") },
		Connect:   func(*convert.Store) (convert.Items, error) { return nil, errors.New("offline") },
	})
}

func externalSecret(store, spec string) []*manifests.File {
	return read("apiVersion: external-secrets.io/v1beta1\nkind: ExternalSecret\nmetadata: {name: app}\n" +
		"spec: {secretStoreRef: {kind: ClusterSecretStore, name: " + store + "}, " + spec + "}")
}

func specOf(g Gomega, object json.RawMessage, without ...string) []byte {
	var parts struct{ Spec map[string]json.RawMessage }
	g.Expect(json.Unmarshal(object, &parts)).To(Succeed())
	for _, key := range without {
		delete(parts.Spec, key)
	}
	text, err := yaml.Marshal(parts.Spec)
	g.Expect(err).NotTo(HaveOccurred())
	return text
}

const extract = "dataFrom: [{extract: {key: a}}]"

func TestItems(t *testing.T) {
	for name, c := range map[string]struct{ store, in, want string }{
		"renames become references": {"op", extract + `, target: {name: s, template: {data: {K: "{{ .k }}", L: '{{ index . "l-1" }}', M: fixed}}}`,
			"{secretName: s, data: {K: op://V/a/k, L: op://V/a/l-1}, template: {data: {M: fixed}}}"},
		"any other template keeps from": {"op", extract + `, target: {template: {data: {K: "{{ .k }}:{{ .l }}"}}}`,
			`{from: [{itemPath: op://V/a}], template: {data: {K: "{{ .k }}:{{ .l }}"}}}`},
		"an index may be missing": {"op", extract + `, target: {template: {data: {K: '{{ $k := index . "k" }}{{ $k }}'}}}`,
			`{from: [{itemPath: op://V/a}], template: {data: {K: '{{ $k := get . "k" }}{{ $k }}'}}}`},
		"a rewrite of the whole name is a prefix": {"op", `dataFrom: [{extract: {key: a}, rewrite: [{regexp: {source: "(.*)", target: "a_$1"}}]}]`,
			"{from: [{itemPath: op://V/a, prefix: a_}]}"},
		"any other rewrite is a rename": {"op", `dataFrom: [{extract: {key: a}, rewrite: [{regexp: {source: "-", target: "_"}}]}]`,
			`{from: [{itemPath: op://V/a, rename: [{match: "-", to: "_"}]}]}`},
		"data overrides dataFrom": {"op", extract + ", data: [{secretKey: k, remoteRef: {key: b, property: p}}]",
			"{from: [{itemPath: op://V/a}], data: {k: op://V/b/p}, includeAllFields: true}"},
		"data in a template": {"op", `data: [{secretKey: k, remoteRef: {key: b, property: p, decodingStrategy: Base64}}], target: {template: {data: {K: "{{ upper .k }}"}}}`,
			`{template: {data: {K: '{{ upper (op "op://V/b/p" | b64dec) }}'}}}`},
		"the SDK provider ignores the property": {"sdk", "data: [{secretKey: k, remoteRef: {key: a/section/f, property: p}}]", "{data: {k: op://V/a/section/f}}"},
		"the SDK provider extracts alike":       {"sdk", extract, "{from: [{itemPath: op://V/a}]}"},
		"a transform that only adds text": {"op", `dataFrom: [{extract: {key: a}, rewrite: [{transform: {template: "{{ .value }}_x"}}, {transform: {template: "a_{{.value}}"}}]}]`,
			`{from: [{itemPath: op://V/a, rename: [{match: "(.*)", to: "${1}_x"}], prefix: a_}]}`},
		"conversionStrategy does nothing in data": {"op", "data: [{secretKey: k, remoteRef: {key: b, property: p, conversionStrategy: Unicode}}]", "{data: {k: op://V/b/p}}"},
		"an ID is only in the first vault":        {"two", "dataFrom: [{extract: {key: lypm5ydkp7ag6mc24xasvt7hu7}}]", "{from: [{itemPath: op://V/lypm5ydkp7ag6mc24xasvt7hu7}]}"},
		"variables stay": {"op", `dataFrom: [{extract: {key: "${APP}-db"}}], target: {name: "${SECRET:=${APP}}"}`,
			`{secretName: "${SECRET:=${APP}}", from: [{itemPath: "op://V/${APP}-db"}]}`},
		"no refresh": {"op", extract + `, refreshInterval: "0"`, "{from: [{itemPath: op://V/a}], writePolicy: CreateOnce}"},
		"an orphan":  {"op", extract + ", target: {creationPolicy: Orphan}", "{from: [{itemPath: op://V/a}], deletionPolicy: Retain}"},
		"a merge":    {"op", extract + ", target: {creationPolicy: Merge}", "{from: [{itemPath: op://V/a}], writePolicy: Merge}"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			result := run(true, read(stores), externalSecret(c.store, c.in))
			g.Expect(result.JSON()).To(HaveLen(1), "%v", result.Findings)
			g.Expect(specOf(g, result.JSON()[0], "adopt", "allowEmptyValues", "secretsClusterRef")).To(MatchYAML(c.want))
		})
	}
}

func TestRefusals(t *testing.T) {
	for reason, c := range map[string]struct{ store, in string }{
		"another provider":                 {"aws", extract},
		"is not in the input":              {"missing", extract},
		"takes a connection":               {"two", extract},
		"generatorRef":                     {"op", "dataFrom: [{sourceRef: {generatorRef: {kind: GithubAccessToken, name: g}}}]"},
		"Auto depends":                     {"op", "dataFrom: [{extract: {key: a, decodingStrategy: Auto}}]"},
		"templateFrom":                     {"op", extract + ", target: {template: {templateFrom: [{literal: x}]}}"},
		"randAlpha":                        {"op", extract + `, target: {template: {data: {K: "{{ randAlpha 8 }}"}}}`},
		"searches whole vaults":            {"op", "dataFrom: [{find: {name: {regexp: x}}}]"},
		"only be read through a reference": {"sdk", `data: [{secretKey: k, remoteRef: {key: a/section/f}}], target: {template: {data: {K: "{{ toJson . }}"}}}`},
		"several stores":                   {"op", extract + ", data: [{secretKey: k, remoteRef: {key: a/b}, sourceRef: {storeRef: {kind: ClusterSecretStore, name: sdk}}}]"},
		`unknown field "future"`:           {"op", extract + ", future: true"},
	} {
		t.Run(reason, func(t *testing.T) {
			result := run(true, read(stores), externalSecret(c.store, c.in))
			NewWithT(t).Expect(result.Conversions).To(BeEmpty())
			NewWithT(t).Expect(result.Findings).To(ConsistOf(And(
				HaveField("Line", 1), HaveField("Object", "ExternalSecret/app"), HaveField("Warning", false), HaveField("Message", ContainSubstring(reason)))))
		})
	}
}

func TestStores(t *testing.T) {
	g := NewWithT(t)
	store := strings.Replace(strings.Split(stores, "---")[0], "spec: {", `spec: {conditions: [{namespaces: [shop]}, {namespaceRegexes: ["^team-.*"]}], `, 1)
	push := read(`{apiVersion: external-secrets.io/v1alpha1, kind: PushSecret, metadata: {name: p}, spec: {updatePolicy: IfNotExists,
  secretStoreRefs: [{kind: ClusterSecretStore, name: op}], selector: {secret: {name: s}}, data: [{match: {secretKey: k, remoteRef: {remoteKey: a}}}]}}`)
	result := run(false, read(store), push)
	g.Expect(result.JSON()).To(HaveLen(2), "%v", result.Findings)
	g.Expect(specOf(g, result.JSON()[0])).To(MatchYAML(`{external: {url: "http://connect.op.svc"}, tokenSecretRef: {name: t, key: k},
  vaults: [V], writableVaults: [V], shareWith: {namespaces: [shop, "team-*"]}}`))
	g.Expect(specOf(g, result.JSON()[1], "secretsClusterRef")).To(MatchYAML("{itemPath: op://V/a, secretName: s, data: {k: password}, updatePolicy: IfMissing, adopt: true}"))

	input := read(store)
	contents, err := run(false, input, externalSecret("op", "future: true")).Rewrite()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(contents[input[0]]).To(And(HavePrefix(store), ContainSubstring("kind: SecretsCluster")), "a store that is still used stays")
	g.Expect(run(false, read(contents[input[0]])).Conversions).To(BeEmpty(), "and is not converted twice")

	result = run(false, read(strings.Split(stores, "---")[1]))
	g.Expect(specOf(g, result.JSON()[0], "shareWith")).To(MatchYAML("{serviceAccount: {}, tokenSecretRef: {name: t, key: k}, vaults: [V]}"))
}

func TestPatchedObjectsAreLeftAlone(t *testing.T) {
	for kustomization, converted := range map[string]int{
		"patches: [{target: {kind: ExternalSecret, name: a.*}, patch: '[]'}]":                        0,
		"patches: [{patch: '{kind: ExternalSecret, metadata: {name: app}}'}]":                        0,
		"patchesStrategicMerge: [standard input]":                                                    0,
		"spec:\n  patches: [{target: {kind: ExternalSecret, name: app}, patch: '[]'}]":               0,
		"replacements: [{targets: [{select: {kind: ExternalSecret, name: app}}]}]":                   0,
		"patches: [{target: {kind: ExternalSecret}, patch: '[]'}, {target: {kind: Job, name: app}}]": 1,
	} {
		result := run(true, read(strings.Split(stores, "---")[0]), externalSecret("op", extract), read(kustomization))
		NewWithT(t).Expect(result.Conversions).To(HaveLen(converted), kustomization)
		NewWithT(t).Expect(result.Findings).To(ConsistOf(And(HaveField("Warning", false), HaveField("Message", ContainSubstring("patches")))))
	}
}

func TestOutputIsReadable(t *testing.T) {
	text, err := run(true, read(stores), read(`apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: app}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: op}
  target: {template: {mergePolicy: Merge, data: {message: "🔥 {{ .Z }}\nend\n"}}}
  data:
  # Last in the alphabet
  - {secretKey: Z, remoteRef: {key: a, property: z}}
  # First
  - {secretKey: A, remoteRef: {key: a, property: a}}
`)).YAML()
	NewWithT(t).Expect(text, err).To(And(
		ContainSubstring("    # Last in the alphabet\n    Z: op://V/a/z\n    # First\n    A: op://V/a/a\n"), ContainSubstring("message: |\n        🔥 {{ op")))
}

func TestRewriteKeepsAllElse(t *testing.T) {
	const others = "...\n# untouched\nkind:   ConfigMap\napiVersion: v1\ndata: {a: '${A}'}\n"
	const before = `---
# yaml-language-server: $schema=https://schemas.example/externalsecret_v1.json
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: &name ${APP}
spec:
  refreshInterval: 5m # often
  secretStoreRef:
    kind: ClusterSecretStore
    name: op
  target:
    name: &name shop-secret
    template:
      data:
        # Postgres
        USER: &user "{{ .user }}"
        INIT_USER: *user # for the init container
  dataFrom:
    - extract:
        key: *name
` + others
	after := `---
# yaml-language-server: $schema=` + convert.SchemaURL("OnePasswordItem") + `
apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata:
  name: "${APP}"
# often
spec:
  secretsClusterRef:
    name: op
    shared: true
  secretName: shop-secret
  data:
    # Postgres
    USER: op://V/shop-secret/user
    INIT_USER: op://V/shop-secret/user # for the init container
  allowEmptyValues: true
  adopt: true
` + others
	for name, saved := range map[string]func(string) string{
		"as it is":   func(text string) string { return text },
		"on Windows": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			g, input := NewWithT(t), read(saved(before))
			contents, err := run(true, read(stores), input).Rewrite()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(contents).To(HaveLen(1))
			g.Expect(manifests.Lines(contents[input[0]])).To(HaveExactElements(manifests.Lines(saved(after))))
			g.Expect(run(true, read(stores), read(contents[input[0]])).Conversions).To(BeEmpty(), "a second run changes nothing")
		})
	}
}
