package snapshot_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
)

// The names are near each other, so that each would be suggested for another.
var (
	namespaceNames = []string{"team-a", "team-b", "other", idOf("vault", 1)}
	vaultNames     = []string{"team-a", "team-b", "Team-A ", "Common", "Commons"}
	titles         = []string{"registry-a", "registry-b", "Registry-A", "team-a", "private"}
)

func idOf(kind string, n int) string { return fmt.Sprintf("%s%0*d", kind, 26-len(kind), n) }

// account returns a snapshot that holds some of the items, as if other namespaces had asked for all of them.
func account(limit []string, hasVault func(onepassword.Vault) bool, hasItem func(onepassword.Vault, string) bool) *snapshot.Snapshot {
	draft := snapshot.NewDraft()
	var vaults []onepassword.Vault
	for v, name := range vaultNames {
		vault := onepassword.Vault{ID: idOf("vault", v), Name: name}
		if hasVault(vault) {
			vaults = append(vaults, vault)
		}
		var summaries []onepassword.Summary
		for i, title := range titles {
			id := idOf("item", 10*v+i)
			if hasItem(vault, title) {
				summaries = append(summaries, onepassword.Summary{ID: id, Title: title, Version: 1, Tags: onepassword.NewTagSet([]string{"all"})})
				draft.Put(&entry{Key: snapshot.Key{Kind: snapshot.KindItem, Vault: vault.ID, ID: id}, Read: 2, Item: &onepassword.Item{
					ID: id, VaultID: vault.ID, VaultName: name, Title: title, Version: 1, Tags: []string{"all"},
					Fields: []onepassword.Field{{Label: "password", Value: "value of " + id}, {Label: "field-" + id, Value: "x"}},
				}})
			}
		}
		draft.Put(&entry{Key: snapshot.Key{Kind: snapshot.KindList, Vault: vault.ID}, Read: 2, List: &snapshot.List{Index: onepassword.NewIndex(summaries)}})
	}
	draft.Put(&entry{Read: 2, Vaults: onepassword.NewVaults(vaults, limit)})
	return draft.Publish()
}

// result is all that a namespace learns from an item: the Secret's data and the warnings, or the failure.
func result(g *WithT, s *snapshot.Snapshot, access *onepassword.Access, spec opv1.OnePasswordItemSpec) string {
	plan, err := render.NewPlan(&opv1.OnePasswordItem{Spec: spec}, false)
	g.Expect(err).NotTo(HaveOccurred())
	// As the watcher does, it finds out for sure what is absent.
	first, draft := s.Read(terms{Access: access}), s.Edit()
	_, _ = plan.Read(first)
	for _, asked := range first.Asked {
		s.Find(asked.Ref, &first.Terms, func(need snapshot.Need) {
			if need.Kind >= snapshot.KindAbsence {
				draft.Put(&entry{Key: need.Key, Read: 2, Final: true})
			}
		})
	}
	reading := draft.Publish().Read(terms{Access: access})
	inputs, err := plan.Read(reading)
	var built render.Result
	if err == nil {
		built, err = inputs.Build()
	}
	return fmt.Sprintf("%s %q %q %v", built.Data, built.Warnings, reading.Warnings, err)
}

// Whatever a namespace asks for, it gets the same result as if all that its rules do not allow did not exist. So it gets no
// value, title or field name of that, and cannot tell whether there is any.
func TestANamespaceLearnsNothingThatItsRulesDoNotAllow(t *testing.T) {
	g, values := NewWithT(t), 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		one := func(from ...string) string { return from[random.IntN(len(from))] }
		some := func(least int, from ...string) (chosen []string) {
			for range least + random.IntN(2) {
				chosen = append(chosen, one(from...))
			}
			return chosen
		}
		cluster := &opv1.SecretsCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "system"}, Spec: opv1.SecretsClusterSpec{
			Vaults: some(0, "team-*", "*", "Common"), ShareWith: &opv1.ShareWith{},
		}}
		for range 1 + random.IntN(3) {
			cluster.Spec.ShareWith.Rules = append(cluster.Spec.ShareWith.Rules, opv1.AccessRule{
				NamespaceSelection: opv1.NamespaceSelection{Namespaces: some(1, "*", "team-*", "other"), Except: some(0, "team-b")},
				Vaults:             some(1, opv1.NamespaceVariable, "common", "Comm*", idOf("vault", 1)), Items: some(0, "registry-*", "registry-b", opv1.NamespaceVariable),
			})
		}
		namespace := one(namespaceNames...)
		allowed := func(vault onepassword.Vault, title string) bool { return allowedBy(cluster, namespace, vault, title) }
		all := account(cluster.Spec.Vaults, func(onepassword.Vault) bool { return true }, func(onepassword.Vault, string) bool { return true })
		only := account(cluster.Spec.Vaults, func(v onepassword.Vault) bool { return allowed(v, "") }, allowed)

		for range 30 {
			v, i := random.IntN(len(vaultNames)), random.IntN(len(titles))
			vault := one(vaultNames[v], idOf("vault", v), strings.ToUpper(vaultNames[v]), vaultNames[v]+"x")
			path := "op://" + vault + "/" + one(titles[i], idOf("item", 10*v+i), strings.ToUpper(titles[i]), titles[i]+"x", "registry-c")
			spec := []opv1.OnePasswordItemSpec{
				{ItemPath: path}, {Data: map[string]opv1.FieldSelector{"k": opv1.FieldSelector(path + one("/password", "/missing"))}},
				{Template: &opv1.SecretTemplate{Data: map[string]string{"k": "{{ " + path + "/password }}"}}},
				{From: []opv1.ItemSource{{ItemPath: path}}}, {From: []opv1.ItemSource{{Vault: vault, Tags: []string{"all"}}}},
			}[random.IntN(5)]
			access := source.AccessOf(cluster, namespace)
			got := result(g, all, access, spec)
			g.Expect(got).To(Equal(result(g, only, access, spec)), "seed %d", seed)
			g.Expect(got).NotTo(ContainSubstring("waiting for Connect"), "seed %d", seed)
			if strings.Contains(got, "value of") {
				values++
			}
		}
	}
	g.Expect(values).To(BeNumerically(">", 300), "what is allowed is served")
}

// allowedBy is a second reading of the rules, for the names above. An empty title stands for any.
func allowedBy(cluster *opv1.SecretsCluster, namespace string, vault onepassword.Vault, title string) bool {
	matches := func(patterns []string, name string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(strings.ToLower(strings.ReplaceAll(pattern, opv1.NamespaceVariable, namespace)), strings.ToLower(name))
			return matched
		})
	}
	return (len(cluster.Spec.Vaults) == 0 || matches(cluster.Spec.Vaults, vault.Name)) && slices.ContainsFunc(cluster.Spec.ShareWith.Rules, func(rule opv1.AccessRule) bool {
		return matches(rule.Namespaces, namespace) && !matches(rule.Except, namespace) && (matches(rule.Vaults, vault.Name) || slices.Contains(rule.Vaults, vault.ID)) &&
			(title == "" || len(rule.Items) == 0 || matches(rule.Items, title))
	})
}

func TestAListThatLagsDoesNotServeAnItemThatWasRetitled(t *testing.T) {
	access := &onepassword.Access{Grants: []onepassword.Grant{{Vaults: []string{"Prod"}, Items: []string{"open"}}}}
	s := publish(list(listed("a", "open", 1)), item("a", "closed", 2))
	NewWithT(t).Expect(read(s.Read(terms{Access: access}), "Prod", "open")).To(Equal("VaultNotAllowed?"))
}
