package render_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
)

type data = map[string]string

// source has some items by title, and one for every other path. Files hold their own IDs.
type source struct {
	others    []*onepassword.Item
	item      *onepassword.Item
	downloads []string
}

func (s *source) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	if at := slices.IndexFunc(s.others, func(i *onepassword.Item) bool { return i.Title == ref.Item }); at >= 0 {
		return s.others[at], nil
	}
	return s.item, nil
}

func (s *source) Tagged(onepassword.Selection) ([]*onepassword.Item, error) { return s.others, nil }

func (s *source) File(_ *onepassword.Item, file onepassword.File) ([]byte, error) {
	s.downloads = append(s.downloads, file.Name)
	return []byte(file.ID + strings.Repeat(" ", max(0, file.Size-len(file.ID)))), nil
}

// build returns the data for a manifest in YAML's flow style, without its braces.
func build(t *testing.T, from *source, manifest string) (data, error) {
	t.Helper()
	var item opv1.OnePasswordItem
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("{"+manifest+"}"), &item)).To(Succeed())
	plan, err := render.NewPlan(&item, false)
	if err != nil {
		return nil, err
	}
	inputs, err := plan.Read(from)
	if err != nil {
		return nil, err
	}
	result, err := inputs.Build()
	if err != nil {
		return nil, err
	}
	built := data{}
	for key, value := range result.Data {
		built[key] = string(value)
	}
	return built, nil
}

func spec(rest string) string { return "spec: {itemPath: op://V/I, " + rest + "}" }

var (
	a, b  = onepassword.NewSection("s1", "a"), onepassword.NewSection("s2", "B")
	login = &onepassword.Item{
		Title: "login",
		Fields: []onepassword.Field{
			{ID: "password", Label: "パスワード", Value: "built-in"}, {ID: "notesPlain", Label: "notesPlain"},
			{ID: "f1", Label: "host", Value: "a-host", Section: a}, {ID: "f2", Label: "host", Value: "b-host", Section: b},
			{ID: "f3", Label: "Key", Value: "upper"}, {ID: "f4", Label: "key", Value: "lower"},
			{ID: "f5", Label: "x/y", Value: "slash"}, {ID: "f6", Label: "port", Value: "1", Section: onepassword.NewSection("s3", "")},
		},
		URLs:  []onepassword.URL{{Label: "site", Href: "primary", Primary: true}, {Label: "site", Href: "other"}},
		Files: []onepassword.File{{ID: "pem", Name: "ca.crt", Section: a}, {ID: "shadowed", Name: "key"}},
	}
)

func TestSelectors(t *testing.T) {
	for selector, want := range (data{
		"password": "built-in", "パスワード": "built-in", "PASSWORD": "built-in", "a/host": "a-host", "b/HOST": "b-host", "s2/f2": "b-host", "f1": "a-host",
		"Key": "upper", "key": "lower", "x/y": "slash", "x_y": "slash", "port": "1", "s3/port": "1", "site": "primary", "ca.crt": "pem", "a/ca.crt": "pem", "shadowed": "shadowed",
		"op://V/I/a/host": "a-host",
		"host":            opv1.ReasonFieldAmbiguous, "KEY": opv1.ReasonFieldAmbiguous,
		"b/ca.crt": opv1.ReasonFieldNotFound, "nope": opv1.ReasonFieldNotFound, "notesPlain": opv1.ReasonFieldNotFound,
	}) {
		built, err := build(t, &source{item: login}, spec(`data: {k: "`+selector+`"}`))
		if err != nil {
			built = data{"k": failure.From(err).Reason}
		}
		NewWithT(t).Expect(built).To(Equal(data{"k": want}), selector)
	}
}

func TestWhichOfSeveralFieldsANameMeans(t *testing.T) {
	none, unlabelled := onepassword.Section{}, onepassword.NewSection("add more", "")
	byLabel := func(section onepassword.Section) onepassword.Field {
		id, _ := section.Names()
		return onepassword.Field{ID: "x" + id, Label: "hostname", Section: section}
	}
	byID := onepassword.Field{ID: "hostname", Label: "server"}
	for _, c := range []struct {
		selector      string
		winner, loser onepassword.Field
		loserIsEmpty  bool
	}{
		{"hostname", byLabel(unlabelled), byLabel(a), false}, {"hostname", byLabel(none), byLabel(unlabelled), false},
		{"hostname", byLabel(unlabelled), byID, false}, {"hostname", byLabel(none), byID, false},
		{"hostname", byID, byLabel(a), false}, {"hostname", byLabel(a), byID, true},
		{"add more/hostname", byLabel(unlabelled), byLabel(none), false},
		{"a/hostname", byLabel(a), onepassword.Field{ID: "hostname", Section: a}, false},
	} {
		if c.winner.Value = "right"; !c.loserIsEmpty {
			c.loser.Value = "wrong"
		}
		item := &onepassword.Item{Fields: []onepassword.Field{c.loser, c.winner}}
		NewWithT(t).Expect(build(t, &source{item: item}, spec("data: {k: "+c.selector+"}"))).To(Equal(data{"k": "right"}), "%+v", c)
	}
}

func TestSpecs(t *testing.T) {
	whole := func(more data) data {
		all := data{"host": "b-host", "Key": "upper", "key": "lower", "x-y": "slash", "port": "1", "site": "primary", "ca.crt": "pem"}
		maps.Copy(all, more)
		return all
	}
	for _, c := range []struct {
		spec      string
		want      data
		downloads int
	}{
		{"", whole(nil), 1},
		{"template: {labels: {a: b}}", whole(nil), 1},
		{"allowEmptyValues: true", whole(data{"notesPlain": ""}), 1},
		{"includeAllFields: true, data: {host: a/host}, template: {data: {ca.crt: fixed}}", whole(data{"host": "a-host", "ca.crt": "fixed"}), 0},
		{`template: {data: {a: '', b: '{{ "" }}', c: '{{/* off */}}'}}`, data{"a": "", "b": "", "c": ""}, 0},
		{"allowEmptyValues: true, data: {notes: notesPlain}, template: {data: {t: ''}}", data{"notes": "", "t": ""}, 0},
		{`template: {data: {k: '{{ .Fields.password }} {{ .Fields.f1 }} {{ .Sections.b.host }} {{ .Sections.s3.port }} {{ .URLs.site }}'}}`,
			data{"k": "built-in a-host b-host 1 primary"}, 0},
		{`template: {data: {k: '{{ range $k, $_ := .Fields }}{{ $k }},{{ end }} {{ hasKey .Fields "host" }}'}}`,
			data{"k": "B/host,Key,a/host,key,notesPlain,port,x/y,パスワード, true"}, 0},
		{`template: {data: {k: '{{ range 3 }}{{ $.Files.pem }}{{ end }}'}}`, data{"k": "pempempem"}, 1},
		{`template: {data: {k: '{{ index .Files "ca.crt" }} {{ toJson .Sections.a }}'}}`, data{"k": `pem {"host":"a-host"}`}, 1},
	} {
		g, from := NewWithT(t), &source{item: login}
		g.Expect(build(t, from, spec(c.spec))).To(Equal(c.want), c.spec)
		g.Expect(from.downloads).To(HaveLen(c.downloads), c.spec)
	}
}

func TestFailuresNameTheCause(t *testing.T) {
	for manifest, want := range (data{
		spec("data: {k: nope}"):                                                                           `data\[k\]: item "login" has no .*"nope".* "a/host", "B/host".* "site", "a/ca.crt"`,
		spec("template: {data: {k: '{{ .Fields.host }}'}}"):                                               `template.data\[k\]: line 1.* several matches`,
		spec("template: {data: {k: '{{ .Fields.notesPlain }}'}}"):                                         "includeEmptyKeys",
		spec("template: {data: {k: '{{ .password }}'}}"):                                                  `write \.Fields\.password;`,
		spec("template: {data: {k: '{{ op://${VAULT}/I/f }}'}}"):                                          "variables are not expanded",
		spec("template: {data: {k: '{{ .site }}'}}"):                                                      `write \.URLs\.site;`,
		spec(`template: {data: {k: '{{ index . "ca.crt" }}'}}`):                                           `write index \.Files "ca.crt";`,
		spec("template: {data: {k: '{{ .fields.key }}'}}"):                                                `write \.Fields;`,
		spec("data: {a: pasword, b: host}, template: {data: {c: '{{ .Fields.x }}'}}"):                     `data\[a\].*"pasword".* data\[b\].*several.* template.data\[c\].*"x"`,
		spec("template: {data: {k: '{{ .Fields.x }}:{{ .Fields.x }}:{{ op://V/I/y }}:{{ .Fields.z }}'}}"): `^[^"]*no "x".*Also[^"]*"login"[^"]*"y".*Also[^"]*no "z"`,
		spec("template: {data: {a: '{{ if }}', b: '{{ nope }}'}}"):                                        `data\[a\].* template.data\[b\].*"nope"`,
		spec("data: {k: 'password?ssh-format=openssh'}"):                                                  "not an unencrypted",
		"spec: {template: {data: {k: '{{ .Fields.x }}'}}}":                                                "needs spec.itemPath",
		"spec: {data: {k: password}}":                                                                     "set spec.itemPath",
		"type: kubernetes.io/tls, " + spec(""):                                                            `needs "tls.crt", "tls.key"`,
		"type: kubernetes.io/ssh-auth, " + spec(""):                                                       `needs "ssh-privatekey"`,
		"type: kubernetes.io/basic-auth, " + spec(""):                                                     `needs "username", "password"`,
		"type: kubernetes.io/dockerconfigjson, " + spec("data: {.dockerconfigjson: password}"):            "needs a JSON object",
		"type: bootstrap.kubernetes.io/token, " + spec(""):                                                "grants access",
	}) {
		NewWithT(t).Expect(build(t, &source{item: login}, manifest)).Error().To(MatchError(And(MatchRegexp(want), Not(ContainSubstring("built-in")))), manifest)
	}
}

// The manual lists these differences from `op inject`, each with the result that is tested here.
func TestDifferencesFromOpInject(t *testing.T) {
	manual, err := os.ReadFile("../../docs/templates.md")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for text, want := range (data{
		"op://Prod/db/password":                 "op://Prod/db/password",
		"$VAR":                                  "$VAR",
		"${VAR}":                                "${VAR}",
		"${VAR:-default}":                       "${VAR:-default}",
		"{{ op://Prod/db/$VAR }}":               opv1.ReasonFieldNotFound,
		"{{ op://${VAR}/db/password }}":         opv1.ReasonTemplateError,
		"{{ op://Prod/db/code?attribute=otp }}": opv1.ReasonTemplateError,
		"{{ text }}":                            opv1.ReasonTemplateError,
	}) {
		g := NewWithT(t)
		g.Expect(string(manual)).To(ContainSubstring("`" + text + "`"))
		built, err := build(t, &source{item: login}, spec("template: {data: {k: '"+text+"'}}"))
		if err != nil {
			built = data{"k": failure.From(err).Reason}
		}
		g.Expect(built).To(Equal(data{"k": want}), text)
	}
}

func TestTheSizeLimit(t *testing.T) {
	g := NewWithT(t)
	files := func(sizes ...int) *source {
		s := &source{item: &onepassword.Item{}}
		for i, size := range sizes {
			s.item.Files = append(s.item.Files, onepassword.File{ID: string(rune('a' + i)), Name: string(rune('a' + i)), Size: size})
		}
		return s
	}
	g.Expect(build(t, files(1<<19, 1<<19), spec(""))).To(HaveLen(2))
	over := files(1<<19, 1<<19+1)
	g.Expect(build(t, over, spec(""))).Error().To(And(HaveField("Reason", opv1.ReasonInvalidSecret), MatchError(ContainSubstring("1 MiB"))))
	g.Expect(over.downloads).To(ConsistOf("a"))
	g.Expect(build(t, files(600<<10), spec("data: {x: a}, template: {data: {sum: '{{ sha256sum .Files.a }}'}}"))).To(HaveLen(2))
	g.Expect(build(t, files(600<<10), spec("template: {data: {x: '{{ .Files.a }}', z: '{{ .Files.a }}'}}"))).Error().To(HaveField("Reason", opv1.ReasonInvalidSecret))
	many := files(slices.Repeat([]int{1 << 20}, 20)...)
	g.Expect(build(t, many, spec("template: {data: {x: '{{ range .Files }}{{ end }}'}}"))).Error().To(HaveField("Reason", opv1.ReasonTemplateError))
	g.Expect(len(many.downloads)).To(BeNumerically("<=", 16))
	g.Expect(build(t, files(1<<19+1), spec("data: {x: a, z: a}"))).Error().To(HaveField("Reason", opv1.ReasonInvalidSecret))
}

func TestARegistryPasswordWithQuotesGivesValidJSON(t *testing.T) {
	g, password := NewWithT(t), `p"a\ss`
	built, err := build(t, &source{item: &onepassword.Item{Fields: []onepassword.Field{{Label: "password", Value: password}}}},
		"type: kubernetes.io/dockerconfigjson, "+spec(`template: {data: {.dockerconfigjson: '{{ dockerconfigjson "r" "u" .Fields.password }}'}}`))
	g.Expect(err).NotTo(HaveOccurred())
	var config struct {
		Auths map[string]struct {
			Password string
			Auth     []byte
		}
	}
	g.Expect(json.Unmarshal([]byte(built[".dockerconfigjson"]), &config)).To(Succeed())
	g.Expect(config.Auths["r"]).To(And(HaveField("Password", password), HaveField("Auth", []byte("u:"+password))))
}

func TestOpenSSHKeysAreRightAndAlwaysTheSame(t *testing.T) {
	g := NewWithT(t)
	_, edKey, edErr := ed25519.GenerateKey(rand.Reader)
	ecKey, ecErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rsaKey, rsaErr := rsa.GenerateKey(rand.Reader, 2048)
	g.Expect(errors.Join(edErr, ecErr, rsaErr)).To(Succeed())
	convert := func(key string) string {
		built, err := build(t, &source{item: &onepassword.Item{Fields: []onepassword.Field{{ID: "private_key", Label: "private key", Value: key}}}},
			"spec: {data: {k: 'op://V/I/private key?ssh-format=openssh'}}")
		g.Expect(err).NotTo(HaveOccurred())
		return built["k"]
	}
	for _, key := range []crypto.Signer{edKey, ecKey, rsaKey} {
		der, err := x509.MarshalPKCS8PrivateKey(key)
		g.Expect(err).NotTo(HaveOccurred())
		pkcs8 := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
		converted := convert(pkcs8)
		g.Expect(converted).To(HavePrefix("-----BEGIN OPENSSH PRIVATE KEY-----\n"))
		g.Expect([]string{convert(pkcs8), convert(converted), convert(strings.ReplaceAll(strings.TrimSpace(converted), "\n", "\r\n"))}).To(HaveEach(converted))

		signer, err := ssh.ParsePrivateKey([]byte(converted))
		g.Expect(err).NotTo(HaveOccurred())
		signature, signErr := signer.Sign(rand.Reader, der)
		public, publicErr := ssh.NewPublicKey(key.Public())
		g.Expect(errors.Join(signErr, publicErr, public.Verify(der, signature))).To(Succeed())
	}
}

func TestAnyLabelGivesAValidKeyOrNone(t *testing.T) {
	g, random := NewWithT(t), mathrand.New(mathrand.NewPCG(1, 2))
	alphabet := []rune("aZ0-_.. /é😀\n")
	for range 2000 {
		label := make([]rune, []int{1, 2, 3, 8, 400}[random.IntN(5)])
		for i := range label {
			label[i] = alphabet[random.IntN(len(alphabet))]
		}
		built, err := build(t, &source{item: &onepassword.Item{Fields: []onepassword.Field{{Label: string(label), Value: "v"}}}}, spec(""))
		g.Expect(err).NotTo(HaveOccurred())
		for key := range built {
			g.Expect(validation.IsConfigMapKey(key)).To(BeEmpty(), string(label))
		}
		if len(validation.IsConfigMapKey(string(label))) == 0 {
			g.Expect(built).To(HaveKey(string(label)))
		}
	}
}

func TestFieldsAndSectionsAsPeopleTypeThem(t *testing.T) {
	section := onepassword.NewSection("s", "Cafe\u0301 ")
	item := &onepassword.Item{Fields: []onepassword.Field{
		{Label: "api\u00a0key ", Value: "loose", Section: section}, {Label: "token ", Value: "padded"}, {Label: "token", Value: "exact"},
	}}
	NewWithT(t).Expect(build(t, &source{item: item}, spec(`data: {a: api key, b: "Caf\u00e9 / API key", c: token, d: "token "}, `+
		`template: {data: {e: "{{ index .Sections.Caf\u00e9 \"api key\" }}"}}`))).
		To(Equal(data{"a": "loose", "b": "loose", "c": "exact", "d": "padded", "e": "loose"}))
}
