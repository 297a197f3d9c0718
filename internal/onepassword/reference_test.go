package onepassword_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/onepassword"
)

var (
	paths = map[string]onepassword.ItemRef{
		"vaults/Prod/items/db":            {Vault: "Prod", Item: "db"},
		"vaults/dev/items/app1/token":     {Vault: "dev", Item: "app1/token"},
		"vaults/items/items/a/items/b":    {Vault: "items", Item: "a/items/b"},
		"vaults/ A /items/ C++ (50%)? ":   {Vault: " A ", Item: " C++ (50%)? "},
		"op://My Vault/My Item":           {Vault: "My Vault", Item: "My Item"},
		`"op://Prod/db"`:                  {Vault: "Prod", Item: "db"},
		"":                                {},
		"Prod/db":                         {},
		"vaults//items/db":                {},
		"vaults/Prod/items/":              {},
		"op://Prod":                       {},
		"op://Prod/db/password":           {},
		"op://Prod/db?ssh-format=openssh": {},
	}
	item      = onepassword.ItemRef{Vault: "V", Item: "I"}
	selectors = map[string]onepassword.FieldRef{
		"password":                        {Name: "password"},
		"a/password":                      {Name: "a/password"},
		"Your pet's name?":                {Name: "Your pet's name?"},
		"private key?ssh-format=openssh":  {Name: "private key", OpenSSH: true},
		"op://V/I/f":                      {Item: item, Name: "f"},
		"op://V/I/live/secret key":        {Item: item, Name: "live/secret key"},
		` "op://V/I/secret key"` + "\r\n": {Item: item, Name: "secret key"},
		"'op://V/I/k?ssh-format=openssh'": {Item: item, Name: "k", OpenSSH: true},
	}
	wrongSelectors = map[string]string{
		"":                                     "names no field",
		"op://V/I":                             "op://VAULT/ITEM/[SECTION/]FIELD",
		"op://V//f":                            "op://VAULT/ITEM/[SECTION/]FIELD",
		"op://V/I/a/b/c":                       "op://VAULT/ITEM/[SECTION/]FIELD",
		`"op://V/I/f`:                          "op://VAULT/ITEM/[SECTION/]FIELD",
		"op://V/I/f?attribute=otp":             `"attribute=otp"`,
		"op://V/I/f?ssh-format=pkcs8":          `"ssh-format=pkcs8"`,
		"op://V/I/f?ssh-format=openssh&attr=x": `"attr=x"`,
		"code?attribute=otp":                   `"attribute=otp"`,
	}
)

func TestParseItem(t *testing.T) {
	g := NewWithT(t)
	for path, want := range paths {
		got, err := onepassword.ParseItem(path)
		g.Expect(got).To(Equal(want), path)
		g.Expect(err != nil).To(Equal(want == onepassword.ItemRef{}), path)
	}
}

func TestParseSelector(t *testing.T) {
	g := NewWithT(t)
	for text, want := range selectors {
		g.Expect(onepassword.ParseSelector(text)).To(Equal(want), text)
	}
	for text, want := range wrongSelectors {
		g.Expect(onepassword.ParseSelector(text)).Error().To(MatchError(ContainSubstring(want)), text)
	}
}

func FuzzParseItem(f *testing.F) {
	for path := range paths {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		parsed, err := onepassword.ParseItem(path)
		if err != nil {
			return
		}
		g := NewWithT(t)
		g.Expect([]string{parsed.Vault, parsed.Item}).To(HaveEach(Not(BeEmpty())))
		g.Expect(onepassword.ParseItem(parsed.String())).To(Equal(parsed))
	})
}

func FuzzParseReference(f *testing.F) {
	for text := range selectors {
		f.Add(text)
	}
	for text := range wrongSelectors {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		field, err := onepassword.ParseSelector(text)
		if err != nil {
			return
		}
		g := NewWithT(t)
		g.Expect(field.Name).NotTo(BeEmpty())
		if field.Item != (onepassword.ItemRef{}) {
			spelled := onepassword.Scheme + strings.Join([]string{field.Item.Vault, field.Item.Item, field.Name}, "/")
			if field.OpenSSH {
				spelled += "?ssh-format=openssh"
			}
			g.Expect(onepassword.ParseReference(`"` + spelled + `"`)).To(Equal(field))
		}
	})
}
