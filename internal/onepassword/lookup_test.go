package onepassword_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

func TestLookup(t *testing.T) {
	g := NewWithT(t)
	older, newer := time.Unix(1, 0), time.Unix(2, 0)
	vaults := []onepassword.Vault{
		{ID: "a", Name: "Prod", CreatedAt: newer}, {ID: "b", Name: "PROD", CreatedAt: older}, {ID: "c", Name: "a"}, {ID: "d", Name: "Dev"},
	}
	for _, c := range []struct {
		name    string
		allowed onepassword.AllowList
		want    string
		warns   bool
	}{
		{"prod", nil, "b", true}, {"prod", onepassword.AllowList{"a"}, "a", false}, {"a", nil, "c", false}, {"d", onepassword.AllowList{"dev"}, "d", false},
		{"Dev", onepassword.AllowList{"Prod"}, "VaultNotAllowed", false}, {"x", nil, "VaultNotFound", false},
	} {
		vault, warning, f := onepassword.NewVaults(vaults, c.allowed).Find(c.name, nil)
		if f != nil {
			vault.ID = f.Reason
		}
		g.Expect(vault.ID).To(Equal(c.want), c.name)
		g.Expect(strings.Contains(warning, "oldest")).To(Equal(c.warns), c.name)
	}

	index := onepassword.NewIndex([]onepassword.Summary{
		{ID: "1", Title: "App", CreatedAt: newer}, {ID: "2", Title: "app", CreatedAt: older}, {ID: "3", Title: "1"}, {ID: "4", Title: "Straße É"},
	})
	for name, want := range map[string]string{"App": "1", "app": "2", "APP": "2", "1": "1", "straße é": "4", "ap": ""} {
		summary, warning, found := index.Find(name)
		g.Expect(summary.ID).To(Equal(want), name)
		g.Expect(found).To(Equal(want != ""), name)
		g.Expect(strings.Contains(warning, "oldest")).To(Equal(name == "APP"), name)
	}
}

const composed, decomposed = "Caf\u00e9", "Cafe\u0301"

func TestNamesAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct {
		stored []string
		typed  string
		// want is the position of the match, or -1.
		want int
	}{
		{[]string{"Stripe "}, "Stripe", 0}, {[]string{"Stripe"}, " stripe\n", 0}, {[]string{decomposed}, composed, 0},
		{[]string{composed}, strings.ToUpper(decomposed), 0}, {[]string{"My\u00a0App"}, "My App", 0}, {[]string{"My  \tApp"}, "My App", 0},
		{[]string{"\u200bApp\ufeff"}, "App", 0}, {[]string{"Stripe ", "Stripe"}, "Stripe", 1}, {[]string{"Stripe", "Stripe "}, "Stripe ", 1},
		{[]string{"Stripe ", "STRIPE"}, "Stripe", 1}, {[]string{decomposed, composed}, composed, 1},
		{[]string{"MyApp"}, "My App", -1}, {[]string{"Cafe"}, composed, -1}, {[]string{""}, " ", -1},
	} {
		g := NewWithT(t)
		var vaults []onepassword.Vault
		var summaries []onepassword.Summary
		for i, name := range c.stored {
			vaults = append(vaults, onepassword.Vault{ID: fmt.Sprint(i), Name: name})
			summaries = append(summaries, onepassword.Summary{ID: fmt.Sprint(i), Title: name})
		}
		vault, vaultWarning, _ := onepassword.NewVaults(vaults, nil).Find(c.typed, nil)
		summary, itemWarning, _ := onepassword.NewIndex(summaries).Find(c.typed)
		g.Expect([]string{cmp.Or(vault.ID, "-1"), cmp.Or(summary.ID, "-1")}).To(HaveEach(fmt.Sprint(c.want)), "%q in %q", c.typed, c.stored)
		g.Expect(vaultWarning + itemWarning).To(BeEmpty())
	}
}

func TestAnAllowListAllowsOnlyItsBestMatch(t *testing.T) {
	g := NewWithT(t)
	vaults := onepassword.NewVaults([]onepassword.Vault{{ID: "a", Name: "Prod"}, {ID: "b", Name: "Prod "}, {ID: "c", Name: decomposed}},
		onepassword.AllowList{"Prod", composed})
	g.Expect(vaults.Allowed()).To(Equal(2))
	_, _, f := vaults.Find("Prod ", nil)
	g.Expect(f).To(HaveField("Reason", opv1.ReasonVaultNotAllowed))
}

func TestAMissingNameSuggestsTheNearest(t *testing.T) {
	g := NewWithT(t)
	index := onepassword.NewIndex([]onepassword.Summary{{ID: "1", Title: "Postgres Prod"}, {ID: "2", Title: "Postgres Dev"}, {ID: "3", Title: "ab"}})
	for typed, want := range map[string]string{"Postgres-Prod": `"Postgres Prod"?`, "postgres_dev": `"Postgres Dev"?`, "Redis": `"Redis"; check`, "ac": `"ac"; check`} {
		_, _, found := index.Find(typed)
		g.Expect(found).To(BeFalse())
		g.Expect(index.NotFound(onepassword.ItemRef{Vault: "V", Item: typed})).To(MatchError(ContainSubstring(want)))
	}
	vaults := []onepassword.Vault{{ID: "a", Name: "Home Lab"}, {ID: "b", Name: "Other"}}
	_, _, f := onepassword.NewVaults(vaults, nil).Find("Home-Lab", nil)
	g.Expect(f).To(MatchError(ContainSubstring(`did you mean "Home Lab"?`)))
	_, _, f = onepassword.NewVaults(vaults, onepassword.AllowList{"Other"}).Find("Home-Lab", nil)
	g.Expect(f).NotTo(MatchError(ContainSubstring("Home Lab")), "a vault that is not allowed is not named")
}

func TestAnItemThatIsListedTwiceHasItsNewerVersion(t *testing.T) {
	older, newer := onepassword.Summary{ID: "1", Version: 1}, onepassword.Summary{ID: "1", Version: 2}
	for _, list := range [][]onepassword.Summary{{older, newer}, {newer, older}} {
		found, _ := onepassword.NewIndex(list).Get("1")
		NewWithT(t).Expect(found).To(Equal(newer))
	}
}
