package convert_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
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
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: env}
spec: {provider: {onepasswordSDK: {environment: ` + environment + `, auth: {serviceAccountSecretRef: {name: onepassword-token, key: token, namespace: system}}}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: templates}
data: {app.ini: "pw={{ .pw }}\n", many: "A: '{{ .a }}'"}
`

const environment = "blgexucrwfr2dtsxe2q4uu7dp4"

func read(text string) []*manifests.File {
	return manifests.ReadFiles([]string{"-"}, strings.NewReader(text))
}

// vault has an item for any title, with a field for each word of it.
type vault struct{ render.Source }

func (vault) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	item := &onepassword.Item{ID: ref.Item, Title: ref.Item}
	for label := range strings.SplitSeq(ref.Item, "-") {
		item.Fields = append(item.Fields, onepassword.Field{Label: label, Value: map[string]string{"plain": "a b", "std": "/+8=", "url": "_-8="}[label]})
	}
	return item, nil
}

// run converts with no cluster, and with a connection only for the store "sdk".
func run(itemsOnly bool, input ...[]*manifests.File) *convert.Result {
	var all []*manifests.File
	for _, some := range input {
		all = append(all, some...)
	}
	return convert.Convert(all, convert.Options{
		OperatorNamespace: "system",
		Refuse: func(o manifests.Object) error {
			return map[bool]error{true: convert.ErrSkip}[itemsOnly && convert.IsStore(o.Kind)]
		},
		FindLive: func(manifests.Object, string, string) ([][]byte, error) { return nil, errors.New("no cluster") },
		Connect: func(store *convert.Store) (render.Source, error) {
			return vault{}, map[bool]error{true: errors.New("offline")}[store.Name != "sdk"]
		},
		Observe:          func(manifests.Object, *opv1.OnePasswordItem) convert.Observed { return convert.Observed{} },
		ServiceNamespace: func(string) string { return "" },
	})
}

func externalSecret(store, spec string) []*manifests.File {
	return read("apiVersion: external-secrets.io/v1beta1\nkind: ExternalSecret\nmetadata: {name: app}\n" +
		"spec: {secretStoreRef: {kind: ClusterSecretStore, name: " + store + "}, " + spec + "}")
}

// overlay returns an ExternalSecret in app.yaml, with a kustomization that lists it and has some more fields.
func overlay(spec, fields string) []*manifests.File {
	app := manifests.Parse("app.yaml", externalSecret("op", spec)[0].Documents[0].Text)
	return []*manifests.File{app, manifests.Parse("kustomization.yaml", "resources: [app.yaml, 'https://remote.example/base']\n"+fields)}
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
			`{from: [{itemPath: op://V/a, rename: [{match: "$", to: _x}], prefix: a_}]}`},
		"conversionStrategy does nothing in data": {"op", "data: [{secretKey: k, remoteRef: {key: b, property: p, conversionStrategy: Unicode}}]", "{data: {k: op://V/b/p}}"},
		"an ID is only in the first vault":        {"two", "dataFrom: [{extract: {key: lypm5ydkp7ag6mc24xasvt7hu7}}]", "{from: [{itemPath: op://V/lypm5ydkp7ag6mc24xasvt7hu7}]}"},
		"variables stay": {"op", `dataFrom: [{extract: {key: "${APP}-db"}}], target: {name: "${SECRET:=${APP}}"}`,
			`{secretName: "${SECRET:=${APP}}", from: [{itemPath: "op://V/${APP}-db"}]}`},
		"functions of Sprig": {"op", extract + `, target: {template: {data: {K: '{{ htpasswd (trunc 3 .u) .p }}{{ untilStep 0 4 2 }}'}}}`,
			`{from: [{itemPath: op://V/a}], template: {data: {K: '{{ htpasswd (trunc 3 .u) .p }}{{ untilStep 0 4 2 }}'}}}`},
		"braces for another program": {"op", extract + ", target: {template: {data: {K: '{{ .k }} {{ `{{ .Labels }}` }}'}}}",
			"{from: [{itemPath: op://V/a}], template: {data: {K: '{{ .k }} {{ `{{ .Labels }}` }}'}}}"},
		"a literal": {"op", extract + `, target: {template: {data: {C: over}, templateFrom: [{literal: "A: {{ .a | quote }}\nB: x-{{ .b }}\nC: under"}]}}`,
			`{from: [{itemPath: op://V/a}], template: {data: {A: "{{ .a }}", B: "x-{{ .b }}", C: over}}}`},
		"a ConfigMap": {"op", extract + `, target: {template: {templateFrom: [{configMap: {name: templates, items: [{key: app.ini}, {key: many, templateAs: KeysAndValues}]}}]}}`,
			`{from: [{itemPath: op://V/a}], template: {data: {app.ini: "pw={{ .pw }}\n", A: "{{ .a }}"}}}`},
		"Auto for a value": {"sdk", "data: [{secretKey: a, remoteRef: {key: plain/plain, decodingStrategy: Auto}}, {secretKey: b, remoteRef: {key: std/std, decodingStrategy: Auto}}]",
			`{data: {a: op://V/plain/plain}, template: {data: {b: '{{ op "op://V/std/std" | b64dec }}'}}}`},
		"Auto for values that are alike": {"sdk", "dataFrom: [{extract: {key: url-empty, decodingStrategy: Auto}}]", "{from: [{itemPath: op://V/url-empty, decode: Base64URL}]}"},
		"Auto for values that differ": {"sdk", "dataFrom: [{extract: {key: plain-std, decodingStrategy: Auto}}]",
			`{from: [{itemPath: op://V/plain-std}, {itemPath: op://V/plain-std, rename: [{match: "(?s)^(?:(std)|.*)$", to: $1}], decode: Base64}]}`},
		"a whole Environment":                       {"env", "dataFrom: [{find: {name: {regexp: .*}}}]", "{from: [{environment: " + environment + "}]}"},
		"find ignores the name in an Environment":   {"env", "dataFrom: [{find: {name: {regexp: x}}}]", "{from: [{environment: " + environment + "}]}"},
		"extract ignores the key in an Environment": {"env", extract, "{from: [{environment: " + environment + "}]}"},
		"a property of an Environment": {"env", "dataFrom: [{extract: {key: a, property: P}}]",
			"{from: [{environment: " + environment + `, rename: [{match: "(?s)^(?:(P)|.*)$", to: $1}]}]}`},
		"variables of an Environment": {"env", `data: [{secretKey: k, remoteRef: {key: DB_PW}}], target: {template: {mergePolicy: Merge, data: {url: "x:{{ .k }}"}}}`,
			`{from: [{environment: ` + environment + `}], template: {data: {k: "{{ .DB_PW }}", url: "x:{{ $.DB_PW }}"}}}`},
		"no refresh": {"op", extract + `, refreshInterval: "0"`, "{from: [{itemPath: op://V/a}], writePolicy: CreateOnce}"},
		"an orphan":  {"op", extract + ", target: {creationPolicy: Orphan}", "{from: [{itemPath: op://V/a}], deletionPolicy: Retain}"},
		"a merge":    {"op", extract + ", target: {creationPolicy: Merge}", "{from: [{itemPath: op://V/a}], writePolicy: Merge}"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			result := run(true, read(stores), externalSecret(c.store, c.in))
			g.Expect(result.JSON()).To(HaveLen(1), "%v", result.Findings)
			g.Expect(specOf(g, result.JSON()[0], "adopt", "includeEmptyKeys", "propagate", "secretsClusterRef")).To(MatchYAML(c.want))
		})
	}
}

func TestOnlyWhatIsNeeded(t *testing.T) {
	const renames = extract + `, target: {name: app, template: {data: {K: "{{ .k }}"}}}`
	const merger = "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: other}, spec: {target: {name: app, creationPolicy: Merge}}}"
	for _, c := range []struct{ in, beside, want string }{
		{renames, "", "{adopt: true}"},
		{extract, "", `{adopt: true, includeEmptyKeys: true, propagate: {labels: ["*"]}}`},
		{"data: [{secretKey: k, remoteRef: {key: a}}]", "commonAnnotations: {a: b}", `{adopt: true, propagate: {labels: ["*"], annotations: ["*"]}}`},
		{renames, "namePrefix: x-", "{adopt: true, secretName: app}"},
		{renames, merger, "{adopt: true, writePolicy: Merge}"},
		{extract + ", refreshPolicy: CreatedOnce, target: {creationPolicy: Orphan, template: {}}", "", "{includeEmptyKeys: true, writePolicy: CreateOnce}"},
	} {
		input := overlay(c.in, c.beside)
		if c.beside == merger {
			input = append(externalSecret("op", c.in), read(merger)...)
		}
		g, result := NewWithT(t), run(true, read(stores), input)
		g.Expect(specOf(g, result.JSON()[0], "from", "data", "secretsClusterRef")).To(MatchYAML(c.want), c.in)
	}
}

func TestWarnings(t *testing.T) {
	for warning, c := range map[string]struct{ store, in string }{
		"removes its keys when it finds no values": {"op", extract + ", target: {deletionPolicy: Merge}"},
		"set deletionPolicy: Retain":               {"op", extract + ", target: {deletionPolicy: Delete}"},
		"never creates the Secret":                 {"op", extract + ", target: {creationPolicy: Merge}"},
		"still repairs":                            {"op", extract + ", refreshPolicy: CreatedOnce"},
		"first of two fields":                      {"op", "dataFrom: [{find: {path: a}}]"},
		"compared tags exactly":                    {"op", "dataFrom: [{find: {tags: {web: ''}}}]"},
		"other bytes":                              {"sdk", "data: [{secretKey: k, remoteRef: {key: 'a/private key?ssh-format=openssh'}}]"},
		"large number":                             {"op", extract + `, target: {template: {data: {K: "{{ (fromJson .k).n }}"}}}`},
		"decided once":                             {"sdk", "dataFrom: [{extract: {key: plain, decodingStrategy: Auto}}]"},
		"as YAML":                                  {"op", extract + `, target: {template: {templateFrom: [{literal: "A: {{ .a }}"}]}}`},
	} {
		result := run(true, read(stores), externalSecret(c.store, c.in))
		NewWithT(t).Expect(result.Conversions).To(HaveLen(1), "%v", result.Findings)
		NewWithT(t).Expect(result.Findings).To(ContainElement(And(HaveField("Warning", true), HaveField("Message", ContainSubstring(warning)))))
	}
}

func TestNamespaceSelectors(t *testing.T) {
	by := func(operator, values string) string {
		return "{matchExpressions: [{key: kubernetes.io/metadata.name, operator: " + operator + ", values: [" + values + "]}]}"
	}
	for _, c := range []struct {
		selectors []string
		want      string
	}{
		{[]string{by("In", "a, b"), "{matchLabels: {kubernetes.io/metadata.name: c}}"}, "{namespaces: [a, b, c]}"},
		{[]string{by("NotIn", "a, b, c"), by("NotIn", "b, c, d"), by("In", "c")}, `{namespaces: ["*"], except: [b]}`},
		{[]string{"{}"}, `{namespaces: ["*"]}`},
		{[]string{"{matchLabels: {team: a}}"}, ""},
	} {
		g := NewWithT(t)
		store := strings.Replace(strings.Split(stores, "---")[0], "spec: {", "spec: {conditions: [{namespaceSelector: "+strings.Join(c.selectors, "}, {namespaceSelector: ")+"}], ", 1)
		result := run(false, read(store), read("{apiVersion: external-secrets.io/v1, kind: ClusterExternalSecret, metadata: {name: c}, spec: {namespaceSelectors: ["+
			strings.Join(c.selectors, ", ")+"], externalSecretSpec: {secretStoreRef: {kind: ClusterSecretStore, name: op}, "+extract+"}}}"))
		if c.want == "" {
			g.Expect(result.Findings).To(And(HaveLen(2), HaveEach(HaveField("Message", ContainSubstring("cannot read the labels")))))
			continue
		}
		shared := c.want
		if strings.Contains(c.want, "except") {
			shared = "{rules: [" + strings.TrimSuffix(c.want, "}") + ", vaults: [V]}]}"
		}
		g.Expect(result.JSON()).To(HaveLen(2), "%v", result.Findings)
		g.Expect(specOf(g, result.JSON()[0], "external", "tokenSecretRef", "vaults")).To(MatchYAML("shareWith: " + shared))
		g.Expect(specOf(g, result.JSON()[1], "from", "adopt", "includeEmptyKeys", "propagate", "secretsClusterRef")).To(MatchYAML("copyTo: " + c.want))
	}
}

func TestASecondRunFinishes(t *testing.T) {
	g, input := NewWithT(t), read(strings.Split(stores, "---")[0])
	contents, err := run(false, input).Rewrite()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(run(false, read(contents[input[0]]), externalSecret("op", extract)).Conversions).To(HaveLen(1), "the SecretsCluster stands for its store")

	push := read("{apiVersion: onepassword.com/v1, kind: OnePasswordPush, metadata: {name: p}, spec: {itemPath: op://V/a, secretsClusterRef: {name: op, shared: true}}}")
	g.Expect(string(run(false, input, push).JSON()[0])).To(ContainSubstring(`"writableVaults":["V"]`))
}

func TestRefusals(t *testing.T) {
	for reason, c := range map[string]struct{ store, in string }{
		"another provider":                 {"aws", extract},
		"is not in the input":              {"missing", extract},
		"takes a connection":               {"two", extract},
		"generatorRef":                     {"op", "dataFrom: [{sourceRef: {generatorRef: {kind: GithubAccessToken, name: g}}}]"},
		"Auto depends":                     {"op", "dataFrom: [{extract: {key: a, decodingStrategy: Auto}}]"},
		"keys that depend on the values":   {"op", extract + `, target: {template: {templateFrom: [{literal: "{{ .k }}: x"}]}}`},
		"which is not in the input":        {"op", extract + ", target: {template: {templateFrom: [{configMap: {name: other, items: [{key: k}]}}]}}"},
		"this is a Helm template":          {"op", extract + ", target: {template: {data: {K: '{{ `{{ .pw }}` }}'}}}"},
		"a Helm template":                  {"op", `dataFrom: [{extract: {key: "{{ .Values.item }}"}}]`},
		"use migrate with --vault":         {"op", "dataFrom: [{sourceRef: {generatorRef: {kind: Password, name: g}}}]"},
		"takes 2 or 3 arguments":           {"op", extract + `, target: {template: {data: {K: "{{ htpasswd .k }}"}}}`},
		"read nothing":                     {"op", extract + ", target: {template: {data: {K: fixed}}}"},
		"put --- between them":             {"op", extract + "}\nmetadata: {name: app}\nspec: {" + extract},
		"randAlpha":                        {"op", extract + `, target: {template: {data: {K: "{{ .k }}{{ randAlpha 8 }}"}}}`},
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
	g.Expect(specOf(g, run(false, read(strings.Split(stores, "---")[4])).JSON()[0])).To(MatchYAML(
		`{serviceAccount: {environments: [` + environment + `]}, shareWith: {rules: [{namespaces: ["*"], environments: ["*"]}]}}`))
}

func TestPatchedObjectsAreLeftAlone(t *testing.T) {
	others := []*manifests.File{
		manifests.Parse("patch.yaml", "{kind: ExternalSecret, metadata: {name: app}}"),
		manifests.Parse("transformer.yaml", "{apiVersion: builtin, kind: PatchTransformer, target: {name: app}, path: 'https://remote.example'}"),
		manifests.Parse("component/kustomization.yaml", "kind: Component\npatches: [{target: {kind: External.*}, patch: '[]'}]"),
		manifests.Parse("other/kustomization.yaml", "patches: [{target: {kind: ExternalSecret}, patch: '[]'}]"),
	}
	for fields, patched := range map[string]bool{
		"patches: [{target: {kind: ExternalSecret, name: a.*}, patch: '[]'}]":      true,
		"patches: [{patch: '{kind: ExternalSecret, metadata: {name: app}}'}]":      true,
		"patches: [{target: {name: app}, path: missing.json}]":                     true,
		"patches: [{target: {kind: ExternalSecret}, patch: '[]'}]":                 true,
		"patchesStrategicMerge: [patch.yaml]":                                      true,
		"replacements: [{source: {kind: ExternalSecret, name: app}}]":              true,
		"replacements: [{targets: [{select: {kind: ExternalSecret, name: app}}]}]": true,
		"transformers: [transformer.yaml]":                                         true,
		"components: [component]":                                                  true,
		"patches: [{target: {kind: Job, name: app}}]":                              false,
		"patches: [{target: {kind: ExternalSecret, labelSelector: a=b}}]":          false,
		"patches: [{patch: '{kind: Deployment, metadata: {name: app}}'}]":          false,
		"helmCharts: [{name: a}]\ngenerators: [ksops.yaml]\nfuture: true":          false,
	} {
		g, result := NewWithT(t), run(true, read(strings.Split(stores, "---")[0]), overlay(extract, fields), others)
		if patched {
			g.Expect(result.Conversions).To(BeEmpty(), fields)
			g.Expect(result.Findings).To(ConsistOf(HaveField("Message", ContainSubstring("kustomization.yaml:1 patches it"))), fields)
		} else {
			g.Expect(result.Conversions).To(HaveLen(1), "%s: %v", fields, result.Findings)
		}
	}
}

func TestAStoreWithANameThatNoServiceCanHave(t *testing.T) {
	for store, want := range map[string]string{
		"1password": "^op-1password$", "op.example": "^op-example-[0-9a-f]{4}$", strings.Repeat("a", 60): "^a{50}-[0-9a-f]{4}$",
	} {
		g, input := NewWithT(t), strings.Replace(strings.Split(stores, "---")[0], "{name: op}", "{name: "+store+"}", 1)
		var cluster opv1.SecretsCluster
		var item opv1.OnePasswordItem
		result := run(false, read(input), externalSecret(store, extract))
		g.Expect(result.JSON()).To(HaveLen(2), "%v", result.Findings)
		g.Expect(errors.Join(json.Unmarshal(result.JSON()[0], &cluster), json.Unmarshal(result.JSON()[1], &item))).To(Succeed())
		g.Expect(cluster.Name).To(And(MatchRegexp(want), Equal(item.Spec.SecretsClusterRef.Name)))
	}
}

func TestStoresWithDifferentVaults(t *testing.T) {
	g := NewWithT(t)
	with := func(vaults string) string {
		return strings.Replace(strings.Split(stores, "---")[0], "{V: 1}", vaults, 1)
	}
	const byID = "dataFrom: [{extract: {key: lypm5ydkp7ag6mc24xasvt7hu7}}]"
	for _, c := range []struct{ staging, production, defaultVault string }{
		{"{Staging: 1}", "{Prod: 1}", "Prod"},
		{"{Staging: 1, Shared: 2}", "{Prod: 1, Shared: 2}", "Prod"},
		{"{'${ENV}': 1}", "{'${ENV}': 1}", "${ENV}"},
	} {
		result := run(false, read(with(c.staging)), read(with(c.production)), externalSecret("op", byID))
		g.Expect(result.JSON()).To(HaveLen(3), "%v", result.Findings)
		g.Expect(string(result.JSON()[1])).To(ContainSubstring(`"defaultVault":"` + c.defaultVault + `"`))
		g.Expect(string(result.JSON()[2])).To(ContainSubstring("op://$(VAULT)/"))
	}
	g.Expect(run(true, read(with("{A: 1}")), read(with("{B: 1, C: 2}")), externalSecret("op", byID)).Conversions).To(BeEmpty())

	base := []*manifests.File{
		manifests.Parse("base/all.yaml", with("{Staging: 1}")+"---\n"+externalSecret("op", extract)[0].Documents[0].Text),
		manifests.Parse("base/kustomization.yaml", "resources: [all.yaml]"),
		manifests.Parse("staging/kustomization.yaml", "resources: [../base]"),
		manifests.Parse("prod/kustomization.yaml", `resources: [../base]
patches: [{target: {kind: ClusterSecretStore}, patch: '- {op: replace, path: /spec/provider/onepassword/vaults, value: {Prod: 1}}'}]`),
	}
	result := run(false, base)
	g.Expect(result.JSON()).To(ConsistOf(ContainSubstring("op://$(VAULT)/a")))
	g.Expect(result.Findings).To(ConsistOf(HaveField("Message", ContainSubstring("each environment's vault as defaultVault"))))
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
