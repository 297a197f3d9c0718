package controllers_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("Admission", onEnvtest, func() {
	It("refuses a wrong item, and says how to write it", func() {
		const path = "itemPath: vaults/V/items/I"
		for rest, want := range map[string]string{
			"":                                      "add spec.itemPath",
			"spec: {data: {k: null}, " + path + "}": "give each key a value",
			"spec: {data: {k: 'code?attribute=otp'}, " + path + "}": "?attribute=otp is not supported",
			"spec: {data: {k: '{{ op://V/I/f }}'}, " + path + "}":   "goes under template.data",
			`spec: {data: {k: '"op://V/I/f'}}`:                      "both its quotes or none",
			`spec: {itemPath: '"op://V/I'}`:                         "write vaults/VAULT/items/ITEM",
			"spec: {template: {labels: {a..b/c: x}}, " + path + "}": "[DOMAIN/]NAME",
			"spec: {}":                                                                               "set itemPath",
			"spec: {itemPath: Prod/db}":                                                              "write vaults/VAULT/items/ITEM",
			"spec: {itemPath: vaults/V/items/}":                                                      "write vaults/VAULT/items/ITEM",
			"spec: {itemPath: op://V/I/field}":                                                       "a single field goes under data",
			"spec: {data: {k: password}}":                                                            "without itemPath",
			"spec: {data: {k: op://V/I}}":                                                            "op://VAULT/ITEM/[SECTION/]FIELD",
			"spec: {data: {k: op://V/I/a/b/c}}":                                                      "op://VAULT/ITEM/[SECTION/]FIELD",
			"spec: {data: {'a b': op://V/I/f}}":                                                      "a Secret key has",
			"spec: {data: {'..a': op://V/I/f}}":                                                      "a Secret key has",
			"spec: {template: {data: {a/b: x}}}":                                                     "a Secret key has",
			"spec: {data: {k: 'op://V/I/f?attribute=otp'}}":                                          "?attribute=otp is not supported",
			"spec: {data: {k: op://V/I/f}, template: {data: {k: x}}}":                                "keep it in one of them",
			"spec: {data: {k: op://V/I/f}, includeAllFields: true}":                                  "set itemPath too",
			"spec: {includeAllFields: false, " + path + "}":                                          "leaves the Secret empty",
			"spec: {secretName: Upper, " + path + "}":                                                "lower-case",
			"spec: {deletionPolicy: Keep, " + path + "}":                                             "Retain",
			"spec: {template: {labels: {k: '{{ .Fields.x }}'}}, " + path + "}":                       "not a template",
			"spec: {template: {annotations: {operator.1password.io/owner: x}}, " + path + "}":        "the operator sets",
			"type: kubernetes.io/service-account-token, spec: {" + path + "}":                        "grants access",
			"spec: {from: []}":                                                                       "add an entry such as",
			"spec: {from: [{prefix: A_}]}":                                                           "write either",
			"spec: {from: [{vault: V}]}":                                                             "{vault: VAULT, tags: [TAG]}",
			"spec: {from: [{tags: [a], " + path + "}]}":                                              "write either",
			"spec: {from: [{vault: V, tags: []}]}":                                                   "at least one tag",
			"spec: {from: [{vault: V, tags: [' ']}]}":                                                "no empty one",
			"spec: {from: [{itemPath: db}]}":                                                         "write vaults/VAULT/items/ITEM",
			"spec: {from: [{decode: base64, " + path + "}]}":                                         "Base64URL",
			"spec: {from: [{rename: [{match: '(', to: x}], " + path + "}]}":                          "RE2 syntax",
			"spec: {from: [{rename: [{match: '(.*)', to: $1_x}], " + path + "}]}":                    "put the number in braces",
			"spec: {from: [{" + path + "}], data: {k: password}}":                                    "without itemPath",
			"spec: {changes: {delay: 1d}, " + path + "}":                                             "a duration in h, m or s",
			"spec: {changes: {soak: 30}, " + path + "}":                                              "a duration in h, m or s",
			"spec: {changes: {keepPrevious: 9999999999h}, " + path + "}":                             "a duration in h, m or s",
			"spec: {changes: {timeout: 0s}, " + path + "}":                                           "at least 1s",
			"spec: {changes: {windows: [{schedule: '0 0 2 * * *', duration: 1h}]}, " + path + "}":    "write five fields",
			"spec: {changes: {windows: [{schedule: 'TZ=UTC 0 2 * *', duration: 1h}]}, " + path + "}": "goes under timeZone",
			"spec: {changes: {windows: [{schedule: '@daily', duration: 2 hours}]}, " + path + "}":    "at least 1m",
			"spec: {writePolicy: Orphan, " + path + "}":                                              "CreateOnce",
			"spec: {immutable: true, " + path + "}":                                                  "add writePolicy: CreateOnce",
			"type: bootstrap.kubernetes.io/token, spec: {" + path + "}":                              "grants access",
		} {
			Expect(dryRun(t.manifest(opv1.KindOnePasswordItem, "x", rest))()).To(MatchError(ContainSubstring(want)), rest)
		}
	})

	It("accepts every form of a path and a reference", func() {
		for _, spec := range []string{
			`itemPath: "vaults/My Vault/items/a/b? (c)"`, `itemPath: '"op://My Vault/My Item"'`, `itemPath: "vaults/V/items/a\nb"`, `itemPath: " 'op://V/I'"`,
			`data: {k: '"op://V/I/private key?ssh-format=openssh"'}`, `data: {.env: " op://V/I/s/f\n"}`,
			`from: [{itemPath: '"op://V/I"', rename: [{match: "^S3_", to: ""}, {match: "(.*)", to: "${1}_x"}]}], includeAllFields: true`,
			`itemPath: op://V/I, data: {k: "Your pet's name?", l: "private_key?ssh-format=openssh"}`,
		} {
			Expect(dryRun(t.manifest(opv1.KindOnePasswordItem, "x", "type: example.com/own, spec: {"+spec+"}"))()).To(Succeed(), spec)
		}
	})

	It("refuses a wrong SecretsCluster, and says how to write it", func() {
		for spec, want := range map[string]string{
			"refreshInterval: 500ms": "from 1s to 24h", "refreshInterval: 25h": "from 1s to 24h", "refreshInterval: 1d": "from 1s to 24h",
			"connect: {}, external: {url: 'http://a'}":      "either connect",
			"external: {url: 'https://user:pw@a.example'}":  "no user, password",
			"external: {url: a.example}":                    "write http(s)://",
			"external: {url: 'https://a', caSecretRef: {}}": "name the Secret",
			"connect: {env: [{name: OP_SESSION}]}":          "credentialsSecretRef",
			"connect: {replicas: 0}":                        "greater than or equal to 1",
			"shareWith: {namespaces: ['a,b']}":              "an entry of its own",
			"shareWith: {}":                                 "set namespaces, or rules",
			"vaults: []":                                    "at least 1",
		} {
			Expect(dryRun(t.manifest(opv1.KindSecretsCluster, "x", "spec: {"+spec+"}"))()).To(MatchError(ContainSubstring(want)), spec)
		}
		for name, want := range map[string]string{strings.Repeat("a", 56): "at most 55", "a.b": "no dots", "1st": "starts with a letter"} {
			Expect(dryRun(t.manifest(opv1.KindSecretsCluster, name, ""))()).To(MatchError(ContainSubstring(want)))
		}
	})

	It("refuses a wrong push, and says how to write it", func() {
		for spec, want := range map[string]string{
			"":                                               "set secretName to copy a Secret",
			"generate: {password: null}":                     "give each field a recipe",
			"generate: {p: {}}, data: {k: l}":                "set secretName too",
			"secretName: s, data: {k: null}":                 "give each key a field label",
			"secretName: s, data: {a: l, b: l}":              "two keys go to one field",
			"secretName: s, data: {a: op://V/I/f}":           "write the field's label",
			"secretName: s, data: {a: p}, generate: {p: {}}": "keep it in one of them",
			"secretName: s, encode: Base64URL":               `"None", "Base64"`,
			"secretName: s, updatePolicy: IfNotExists":       "IfMissing",
			"secretName: s, tags: [' Kubernetes/other/x']":   "the operator sets them",
			"generate: {p: {length: 3}}":                     "greater than or equal to 4",
			"generate: {p: {characters: [LETTERS]}}":         `"Letters"`,
		} {
			Expect(dryRun(t.manifest(opv1.KindOnePasswordPush, "x", "spec: {itemPath: op://V/I, "+spec+"}"))()).To(MatchError(ContainSubstring(want)), spec)
		}
	})

	It("deploys a SecretsCluster with the longest name and no spec at all", func() {
		name := strings.Repeat("a", 55)
		w.start()
		t.inputs()
		create(t.manifest(opv1.KindSecretsCluster, name, ""))
		Expect(get[corev1.Service](t, name+"-connect").Name).To(HaveLen(63))
		Eventually(now[opv1.SecretsCluster](t, name)).Should(HaveField("Status.Conditions", HaveLen(4)))
	})

	It("gives a new object a status that no tool takes for ready, before the operator has seen it", func() {
		t.item("db", "itemPath: "+dbPath)
		create(t.manifest(opv1.KindSecretsCluster, "main", "spec: {}"))
		Expect(get[opv1.OnePasswordItem](t, "db").Status.ObservedGeneration).To(BeEquivalentTo(-1))
		Expect(get[opv1.SecretsCluster](t, "main").Status.ObservedGeneration).To(BeEquivalentTo(-1))
	})

	It("has a description of every field for kubectl explain", func() {
		var check func(path string, schema apiextensionsv1.JSONSchemaProps)
		check = func(path string, schema apiextensionsv1.JSONSchemaProps) {
			for name, field := range schema.Properties {
				if path+name != ".metadata" {
					Expect(field.Description).NotTo(BeEmpty(), path+name)
				}
				if field.Items != nil {
					field = *field.Items.Schema
				}
				check(path+name+".", field)
			}
		}
		for _, name := range []string{"onepassworditems.onepassword.com", "onepasswordpushes.onepassword.com", "secretsclusters.onepassword.com"} {
			crd := &apiextensionsv1.CustomResourceDefinition{}
			Expect(k8s.Get(ctx, client.ObjectKey{Name: name}, crd)).To(Succeed())
			check(".", *crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
		}
	})
})

var _ = Describe("The shipped RBAC", onEnvtest, func() {
	It("has no wildcard and nothing on namespaces, so the operator cannot create or delete one", func() {
		for _, rule := range shippedRole().Rules {
			Expect(append(append(rule.Verbs, rule.APIGroups...), rule.Resources...)).NotTo(ContainElement(MatchRegexp(`\*|namespaces`)))
		}
		operator, err := client.New(asOperator, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		existing := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.ns}}
		Expect([]error{
			operator.Create(ctx, testbed.NewNamespace("made-by-the-operator")), operator.Delete(ctx, existing),
			operator.Get(ctx, client.ObjectKeyFromObject(existing), existing), operator.List(ctx, &corev1.NamespaceList{}),
		}).To(HaveEach(MatchError(apierrors.IsForbidden, "IsForbidden")))
	})

	It("lets a namespace's admin use every kind there, and its viewer read them", func() {
		for _, role := range []string{"admin", "view"} {
			Expect(plane.Kubectl("", "create", "rolebinding", role, "-n", t.ns, "--clusterrole", role, "--user", role)).Error().NotTo(HaveOccurred())
		}
		can := func(user, verb, kind, namespace string) string {
			// kubectl exits with 1 where the answer is no.
			answer, _ := plane.Kubectl("", "auth", "can-i", verb, kind, "-n", namespace, "--as", user)
			return strings.TrimSpace(answer)
		}
		for _, kind := range []string{"onepassworditems", "onepasswordpushes", "secretsclusters"} {
			Eventually(can).WithArguments("admin", "create", kind, t.ns).Should(Equal("yes"))
			Eventually(can).WithArguments("view", "list", kind, t.ns).Should(Equal("yes"))
			Expect(can("view", "create", kind, t.ns)).To(Equal("no"))
			Expect(can("admin", "create", kind, "default")).To(Equal("no"))
		}
	})
})
