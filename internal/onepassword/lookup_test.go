package onepassword_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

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
		vault, warning, f := onepassword.FindVault(vaults, c.allowed, c.name)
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
