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
metadata: {name: default}
spec:
  writableVaults: ["team-*"]
  shareWith:
    rules:
    - {namespaces: ["team-*"], vaults: ["$(NAMESPACE)"], writableVaults: ["$(NAMESPACE)"]}
    - {namespaces: ["*"], vaults: [Common], items: ["registry-*"]}
---
`
	const home = "secretscluster-system"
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

		cluster + item("team-a", "from: [{itemPath: op://Team-A/x}, {vault: Common, tags: [x]}]"): "",
		cluster + item("team-a", "template: {data: {k: '{{ op://team-b/x/y }}'}}"):                "no rule of",
		cluster + item("team-a", "itemPath: op://Common/root"):                                    "no rule of",
		cluster + item("team-a", "itemPath: 'op://${VAULT}/x'"):                                   "",
		cluster + item("team-a", "itemPath: op://"+strings.Repeat("a", 26)+"/x"):                  "",
		cluster + item(home, "itemPath: op://team-a/x, copyTo: {namespaces: [team-a, team-b]}"):   `namespace "team-b"`,
		cluster + item(home, "itemPath: op://Common/root, copyTo: {namespaces: ['team-*']}"):      `namespace "team-*"`,
		cluster + item(home, "itemPath: op://Common/registry-x, copyTo: {namespaces: ['*']}"):     "",
		cluster + item(home, "itemPath: op://Infra/root"):                                         "",
		cluster + "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: team-a, annotations: " +
			"{operator.1password.io/item-path: vaults/team-b/items/x, operator.1password.io/item-name: x}}}": "no rule of",
		strings.Replace(cluster, `["registry-*"]`, "null", 1):                                                                     "rules[1].items has no value",
		strings.Replace(cluster, "spec:\n", "spec:\n  vaults:\n", 1):                                                              "spec.vaults has no value",
		strings.Replace(cluster, "    rules:", "    namespaces: [shop, 'team-*']\n    rules:", 1):                                 `"team-*" in shareWith.namespaces grants nothing`,
		strings.Replace(cluster, "    rules:", "    namespaces: [shop]\n    rules:", 1) + item("shop", "itemPath: op://team-b/x"): "",
		item("a", "from: [{itemPath: op://V/I, rename: [{match: (.*), to: '${1}_x'}]}]"):                                          "warning: there, write $${1}",
		item("a", "from: [{itemPath: op://V/I, rename: [{match: (.*), to: '$${1}_x'}]}]"):                                         "",

		cluster + item("null", "itemPath: op://team-b/x"):                                       "warning: the rules are not applied",
		cluster + item("team-a", "itemPath: op://team-a/x, secretsClusterRef: {name: default}"): "warning: going by",
		cluster + item("team-a", "itemPath: op://team-a/x, copyTo: {namespaces: [team-a]}"):     "warning: spec.copyTo does nothing",
		strings.Replace(cluster, "$(NAMESPACE)", "${NAMESPACE}", 1):                             "warning: its rules are not applied",
		strings.Replace(cluster, ` vaults: ["$(NAMESPACE)"],`, "", 1):                           "warning: shareWith.rules[0] has writableVaults",
		cluster + push("op://team-a/x"):                                                         "",
		cluster + push("op://Common/registry-x"):                                                "writableVaults",
	} {
		out, err := run(t, input, "check", "-f", "-")
		if g := NewWithT(t); want == "" {
			g.Expect(err).NotTo(HaveOccurred(), out)
			g.Expect(out).To(And(MatchRegexp(`[12] valid`), Not(ContainSubstring("warning"))), input)
		} else if strings.HasPrefix(want, "warning") {
			g.Expect(out, err).To(ContainSubstring(strings.TrimPrefix(want, "warning: ")), input)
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
