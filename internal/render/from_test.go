package render_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

func fields(title string, labelsAndValues ...string) *onepassword.Item {
	item := &onepassword.Item{ID: title, Title: title}
	for i := 0; i < len(labelsAndValues); i += 2 {
		item.Fields = append(item.Fields, onepassword.Field{Label: labelsAndValues[i], Value: labelsAndValues[i+1]})
	}
	return item
}

func fromSource() *source {
	shop := fields("shop", "username", "shop", "password", "p", "notesPlain", "")
	shop.URLs, shop.Files = []onepassword.URL{{Label: "website", Href: "u"}}, []onepassword.File{{ID: "attached", Name: "ca.crt"}}
	mail, db := fields("mail", "HOST", "h", "password", "m", "notesPlain", ""), fields("db", "port", "5432", "notesPlain", "")
	shop.Tags, mail.Tags, db.Tags = []string{"login"}, []string{"Web ", "login"}, []string{"web"}
	document := fields("document", "notesPlain", "a note")
	document.IsDocument, document.Files = true, []onepassword.File{{ID: "bytes", Name: "store.p12"}, {ID: "more", Name: "other"}}
	return &source{others: []*onepassword.Item{
		shop, mail, db, document, fields("odd", "api key", "a", "client/id", "b", "x  y", "c", "größe", "d", "..up", "e", "", "f", "Fields", "g"),
		fields("twice", "a b", "1", "a/b", "2"), fields("long", strings.Repeat("x", 253), "1", "short", "2"),
		fields("encoded", "clean", "/+8=", "wrapped", "/+\r\n8=\n", "pasted", " /+ 8= ", "unpadded", "/+8"), fields("url", "k", "_-8="),
	}}
}

func TestFrom(t *testing.T) {
	const binary = "\xff\xef"
	for spec, want := range map[string]data{
		"from: [@shop}]":                                       {"username": "shop", "password": "p"},
		"from: [@shop}], allowEmptyValues: true":               {"username": "shop", "password": "p", "notesPlain": ""},
		"from: [@shop}], includeEmptyKeys: true":               {"username": "shop", "password": "p", "notesPlain": ""},
		"from: [{vault: V, tags: [login], prefix: $(TITLE)_}]": {"shop_username": "shop", "shop_password": "p", "mail_HOST": "h", "mail_password": "m"},
		"from: [@shop}, @mail}]":                               {"username": "shop", "password": "m", "HOST": "h"},
		"from: [@odd}]":                                        {"api_key": "a", "client_id": "b", "x__y": "c", "gr__e": "d", "Fields": "g"},
		"from: [@document}]":                                   {"store.p12": "bytes", "other": "more"},
		"from: [@long, prefix: p}]":                            {"pshort": "2"},
		"from: [{vault: V, tags: [web]}]":                      {"HOST": "h", "password": "m", "port": "5432"},
		"from: [{vault: V, tags: [web, login]}]":               {"HOST": "h", "password": "m"},
		"from: [@encoded, decode: Base64}]":                    {"clean": binary, "wrapped": binary, "pasted": binary, "unpadded": binary},
		"from: [@url, decode: Base64URL}]":                     {"k": binary},

		`from: [@db, rename: [{match: "(.*)", to: "db_$1"}]}]`:                                       {"db_port": "5432"},
		`from: [@db, prefix: "a:", rename: [{match: ^p, to: P}, {match: "^P(.*)", to: "${1}_ P"}]}]`: {"a_ort__P": "5432"},

		// from overrides itemPath, and data and template.data override both.
		"itemPath: op://V/shop, from: [@mail}], includeAllFields: true, data: {HOST: username}, template: {data: {website: x}}": {
			"username": "shop", "password": "m", "HOST": "shop", "website": "x", "ca.crt": "attached",
		},
		`from: [@shop}, @mail}], template: {data: {k: '{{ .username }}:{{ .password }}{{ .notesPlain }}:{{ get . "port" | default 1 }}'}}`: {"k": "shop:m:1"},
		`from: [@db}], template: {data: {k: '{{ range $k, $v := . }}{{ $k }}={{ $v }};{{ end }}'}}`:                                        {"k": "notesPlain=;port=5432;"},
		`from: [@odd}], template: {data: {k: '{{ .Fields }}{{ index . "api_key" }}'}}`:                                                     {"k": "ga"},
		`itemPath: op://V/shop, from: [@odd}], template: {data: {k: '{{ .Fields.password }}{{ .x__y }}'}}`:                                 {"k": "pc"},
	} {
		NewWithT(t).Expect(build(t, fromSource(), "spec: {"+strings.ReplaceAll(spec, "@", "{itemPath: op://V/")+"}")).To(Equal(want), spec)
	}
}

func TestFromErrors(t *testing.T) {
	for spec, want := range (data{
		"from: [{vault: V, tags: [login]}]":                       `FieldAmbiguous: from\[0\]: items "shop" and "mail" both give the key "password"`,
		"from: [@db}, @twice}]":                                   `FieldAmbiguous: from\[1\]: "a b" and "a/b" of item "twice"`,
		"from: [{vault: V, tags: [none]}]":                        "ItemNotFound: .*no item in vault",
		"from: [{vault: V}]":                                      "InvalidSecret: .*write either",
		"from: [@url, decode: Base64}]":                           `InvalidSecret: .*"k" of item "url" is not Base64`,
		`from: [@db, rename: [{match: "(", to: x}]}]`:             `InvalidSecret: from\[0\]: rename\[0\]: .*RE2`,
		`from: [@db, rename: [{match: "p", to: $1}]}]`:            `InvalidSecret: .*no group \$1`,
		`from: [@db, rename: [{match: "(a|bc){999}", to: x}]}]`:   "InvalidSecret: .*too complex",
		`from: [@db}], template: {data: {k: "{{ .Port }}"}}`:      `TemplateError: .*no entry of from gives "Port".*"port"`,
		`from: [@db}], template: {data: {k: "{{ .Fields.x }}"}}`:  `TemplateError: .*no entry of from gives "Fields"`,
		`from: [@db}], template: {data: {k: "{{ .notesPlain}}"}}`: "TemplateError: .*result is empty",
	}) {
		_, err := build(t, fromSource(), "spec: {"+strings.ReplaceAll(spec, "@", "{itemPath: op://V/")+"}")
		g := NewWithT(t)
		g.Expect(err).To(HaveOccurred(), spec)
		g.Expect(failure.From(err).Reason+": "+err.Error()).To(MatchRegexp(want), spec)
	}
}

func TestFromDownloadsOnlyWhatATemplateUses(t *testing.T) {
	g, from := NewWithT(t), fromSource()
	g.Expect(build(t, from, `spec: {from: [{itemPath: op://V/document}], template: {data: {k: "{{ .other }}"}}}`)).To(Equal(data{"k": "more"}))
	g.Expect(from.downloads).To(ConsistOf("other"))
}
