package preview_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/cli/preview"
	"github.com/secretscluster/operator/internal/testing/standin"
)

const binary, crlf = "\xff\x00s3cret", "a\r\nb\u0085 \n"

func item(name, spec string) string {
	return "apiVersion: onepassword.com/v1\nkind: OnePasswordItem\nmetadata:\n  name: " + name + "\nspec:\n  itemPath: op://Prod/db\n  " + spec + "\n"
}

func render(t *testing.T, stdin string, args ...string) (out, errOut string, err error) {
	t.Helper()
	server := standin.New()
	NewWithT(t).Expect(server.Listen()).To(Succeed())
	defer server.Close()
	account, db := server.NewAccount(), standin.NewItem("db", "password", "s3cret", "text", crlf)
	db.Files = []standin.File{{Name: "blob", Content: []byte(binary)}}
	account.Add("Prod", db)
	account.Break(standin.Fault{How: standin.Status, Status: 500, Times: 1})
	env := map[string]string{"OP_CONNECT_HOST": server.URL, "OP_CONNECT_TOKEN": account.Token + "\n", "REVEAL": "true"}
	var stdout, stderr bytes.Buffer
	err = preview.Command{
		Env: func(name string) (string, bool) { value, set := env[name]; return value, set },
		In:  strings.NewReader(stdin), Out: &stdout, Err: &stderr,
	}.Run(args)
	return stdout.String(), stderr.String(), err
}

func TestValuesAreMaskedUnlessRevealed(t *testing.T) {
	g := NewWithT(t)
	secret := func(args ...string) (s corev1.Secret) {
		out, _, err := render(t, item("db", "secretName: creds"), args...)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(yaml.UnmarshalStrict([]byte(out), &s)).To(Succeed())
		return s
	}
	g.Expect(secret("-f", "-")).To(And(HaveField("Name", "creds"), HaveField("Data", BeEmpty()), HaveField("StringData", And(HaveLen(3), HaveEach("********")))))

	revealed := secret("--reveal", "-f", "-")
	for key, value := range revealed.Data {
		revealed.StringData[key] = string(value)
	}
	g.Expect(revealed.StringData).To(Equal(map[string]string{"password": "s3cret", "text": crlf, "blob": binary}))
}

func TestInputAsPeopleSaveIt(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for name, text := range map[string]string{
		"windows.yaml":   "\ufeff" + strings.ReplaceAll("---\n# nothing\n---\nkind: ConfigMap\n--- # next\n"+item("a", "")+"---\n"+item("b", ""), "\n", "\r\n"),
		"list.json":      `{"kind":"Namespace","a":"\/"} {"kind":"List","items":[{"apiVersion":"onepassword.com/v1","kind":"OnePasswordItem","metadata":{"name":"c"},"spec":{"itemPath":"op://Prod/db"}}]}`,
		"sub/deep.yml":   item("d", "") + "---\n- not\n- an object\n",
		"sub/README.md":  "not: [yaml",
		"sub/.git/x.yml": "not: [yaml",
	} {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
	}
	out, _, err := render(t, item("e", ""), "-f", dir+"/windows.yaml", dir+"/list.json", "-f", dir+"/sub", "-f", "-")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(out).To(MatchRegexp(`(?s)name: a\n.*name: b\n.*name: c\n.*name: d\n.*name: e\n`))
}

func TestAnyErrorFailsTheRunAndTheRestIsStillShown(t *testing.T) {
	for input, want := range map[string]string{
		item("x", "data: {k: pasword}"):                       `input:1: OnePasswordItem/x: FieldNotFound: .*"password", "text", "blob"`,
		item("x", "template: {data: {k: '{{ .Fields.q }}'}}"): `TemplateError: .*"password", "text"`,
		item("x", "secretname: s"):                            `unknown field "spec.secretname"`,
		item("x", "secretName: ''"):                           "spec.secretName: .*lower-case",
		item("x", "data: {}"):                                 "give each key a value",
		item("x", "data: {{ a }}: ["):                         `line \d+ cannot be read`,
		strings.Replace(item("x", ""), "Item", "Items", 1):    "kinds OnePasswordItem",
		item("x", "deletionPolicy: Keep"):                     `"Delete", "Retain"`,
		item("X", ""):                                         "lowercase",
		item("x", "template: {labels: {a: 'b c'}}"):           "template.labels",
		"kind: Secret\nstringData: {k: *s3cret}":              "input:1: it cannot be read",
		"kind: OnePasswordItem\napiVersion: v1":               "write apiVersion",
	} {
		g := NewWithT(t)
		out, errOut, err := render(t, input+"\n---\n"+item("good", ""), "-f", "-")
		g.Expect(err).To(MatchError("1 rendered, 1 failed"), input)
		g.Expect(errOut).To(MatchRegexp(want), input)
		g.Expect(out).To(ContainSubstring("name: good"))
		g.Expect(out + errOut).NotTo(ContainSubstring("s3cret"))
	}
	_, errOut, err := render(t, "", "-f", filepath.Join(t.TempDir(), "absent.yaml"))
	NewWithT(t).Expect(err).To(HaveOccurred(), errOut)
}
