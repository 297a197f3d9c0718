package plugin_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/secretscluster/operator/internal/cli/plugin"
)

// run returns both streams of a command that has no cluster.
func run(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	err := plugin.Run(t.Context(), append(args, "--kubeconfig="+t.TempDir()+"/none"), streams, func(string) (string, bool) { return "", false })
	return out.String() + errOut.String(), err
}

func item(namespace, spec string) string {
	return "apiVersion: onepassword.com/v1\nkind: OnePasswordItem\nmetadata: {name: db, namespace: " + namespace + "}\nspec: {" + spec + "}\n"
}

func TestCheck(t *testing.T) {
	const cluster = `apiVersion: onepassword.com/v1
kind: SecretsCluster
metadata: {name: default, namespace: system}
spec:
  writableVaults: ["team-*"]
  shareWith:
    rules:
    - {namespaces: ["team-*"], vaults: ["$(NAMESPACE)"], writableVaults: ["$(NAMESPACE)"]}
    - {namespaces: ["*"], vaults: [Common], items: ["registry-*"]}
---
`
	valid, asJSON := item("a", "itemPath: op://V/I"), `"metadata":{"name":"db"},"spec":{"itemPath":"wrong"}`
	push := func(path string) string {
		return strings.Replace(item("team-a", "secretName: s, secretsClusterRef: {name: default, shared: true}, itemPath: "+path), "OnePasswordItem", "OnePasswordPush", 1)
	}
	for input, want := range map[string]string{
		valid: "",
		item("a", "itemPath: op://V/I, template: {data: {k: '{{ .password }}'}}"):                                        "write .Fields.password",
		item("a", "itemPath: op://V/I, template: {data: {k: '{{ with .Fields }}{{ .password }}{{ end }}'}}"):             "",
		item("a", "from: [{itemPath: op://V/I}], template: {data: {k: '{{ .password }}'}}"):                              "",
		item("a", "template: {data: {k: '{{ .Fields.password }}'}}"):                                                     "needs spec.itemPath",
		item("a", "data: {crt: op://V/I/c, tls.key: op://V/I/k}") + "type: kubernetes.io/tls":                            `needs "tls.crt"`,
		item("a", "itemPath: op://V/I, changes: {delay: 0, windows: [{schedule: '@daily', duration: 1h, timeZone: X}]}"): "not a time zone",
		valid + "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: next}\n":                                              "put --- between them",
		`[{"apiVersion":"onepassword.com/v1","kind":"OnePasswordItem",` + asJSON + `}]`:                                  "write vaults/VAULT",
		`{"apiVersion":"onepassword.com/v1","kind":"OnePasswordItemList","items":[{` + asJSON + `}]}`:                    "write vaults/VAULT",
		strings.Replace(valid, "onepassword.com/v1\nkind: OnePasswordItem", "1password.com/v1\nkind: Item", 1):           "write apiVersion",
		strings.Replace(valid, "onepassword.com/v1\nkind: OnePasswordItem", "v1\nkind: SecretCluster", 1):                "write apiVersion",

		cluster + item("team-a", "from: [{itemPath: op://Team-A/x}, {vault: Common, tags: [x]}]"):             "",
		cluster + item("team-a", "template: {data: {k: '{{ op://team-b/x/y }}'}}"):                            "no rule of",
		cluster + item("team-a", "itemPath: op://Common/root"):                                                "no rule of",
		cluster + item("team-a", "itemPath: 'op://${VAULT}/x'"):                                               "",
		cluster + item("team-a", "itemPath: op://"+strings.Repeat("a", 26)+"/x"):                              "",
		cluster + item("system", "itemPath: op://team-a/x, copyTo: {namespaces: [team-a, team-b, 'more-*']}"): `namespace "team-b"`,
		cluster + push("op://team-a/x"):                                                                       "",
		cluster + push("op://Common/registry-x"):                                                              "writableVaults",
	} {
		out, err := run(t, input, "check", "-f", "-")
		if g := NewWithT(t); want == "" {
			g.Expect(err).NotTo(HaveOccurred(), out)
			g.Expect(out).To(MatchRegexp(`[12] valid`), input)
		} else {
			g.Expect(err).To(MatchError(plugin.ErrFinding), input)
			g.Expect(out).To(ContainSubstring(want), input)
		}
	}
}

func TestNamesDoNotSteerTheTerminal(t *testing.T) {
	const metadata = `metadata: {name: "a\e[2J\nb\u202e", namespace: "c\x9b"}`
	for command, input := range map[string]string{
		"convert": "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, " + metadata + ", spec: {}}",
		"check":   "{apiVersion: onepassword.com/v1, kind: OnePasswordItem, " + metadata + "}",
	} {
		out, _ := run(t, input, command, "-f", "-")
		NewWithT(t).Expect(out).To(And(ContainSubstring(`a\x1b[2J\nb`), Not(MatchRegexp(`[\x1b\x{9b}\x{202e}]`))), command)
	}
}
