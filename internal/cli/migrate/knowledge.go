package migrate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/onepassword"
)

// The functions in this file tell the converter what a manifest does not show.

// MayUse implements convert.Migration.
func (p *planner) MayUse(user, store manifests.Object) bool {
	users, t := p.byDocument[user.Document].instances, p.byDocument[store.Document]
	return len(users) == 0 || slices.ContainsFunc(t.instances, func(live *oldObject) bool {
		return t.mayBeIn(live.Namespace) && slices.ContainsFunc(users, live.serves)
	})
}

func (o *oldObject) serves(user *oldObject) bool {
	return o.cluster == user.cluster && (o.Namespace == "" || o.Namespace == user.Namespace)
}

// NamespacesOf implements convert.Migration.
func (p *planner) NamespacesOf(object manifests.Object) (namespaces []string) {
	for _, live := range p.byDocument[object.Document].instances {
		namespaces = append(namespaces, live.Namespace)
	}
	return namespaces
}

// Saving implements convert.Migration.
func (p *planner) Saving(object manifests.Object, secret string, keys []string) (name, title string, _ error) {
	instances := p.byDocument[object.Document].instances
	if len(instances) == 0 {
		return "", "", errors.New("the cluster does not have it, and so has none of its generated values")
	}
	hasVariable := manifests.HasHidden(secret)
	if !hasVariable {
		// A kustomization may have given it a prefix.
		secret = instances[0].secret().Name
	}
	title = secret + "-generated"
	if namespaces := slices.Compact(p.NamespacesOf(object)); len(namespaces) == 1 {
		title = namespaces[0] + "-" + title
	}
	return secret, title, cmp.Or(p.checkValues(instances, keys, hasVariable), p.checkTitle(title))
}

// checkValues fails unless each live Secret has its values, and gets an item of its own.
func (p *planner) checkValues(instances []*oldObject, keys []string, hasVariable bool) error {
	byName := map[string]*oldObject{}
	for _, live := range instances {
		found := live.cluster.secrets[live.secret()]
		if found == nil || slices.ContainsFunc(keys, func(key string) bool { return len(found.Data[key]) == 0 }) {
			return fmt.Errorf("%s lacks its generated values; wait until %s is Ready",
				live.cluster.describe("Secret", live.secret()), live)
		}
		name := live.secret().Name
		if !hasVariable && name != instances[0].secret().Name {
			return fmt.Errorf("%s and %s have Secrets with different names; give each a manifest of its own", instances[0], live)
		}
		other := byName[name]
		if other != nil && (other.cluster == live.cluster || p.vault != opv1.VaultVariable) {
			return fmt.Errorf("%s and %s would save their generated values in one item; give each a manifest with a name "+
				"of its own, or each cluster a defaultVault, and use --vault '%s'", other, live, opv1.VaultVariable)
		}
		byName[name] = live
	}
	return nil
}

// checkTitle fails if an earlier run, as for another cluster, has taken an item.
func (p *planner) checkTitle(title string) error {
	for _, object := range p.objects {
		if object.Kind != opv1.KindOnePasswordPush || p.vault == opv1.VaultVariable {
			continue
		}
		path, _ := onepassword.ParseItem(decode[opv1.OnePasswordPush](object).Spec.ItemPath)
		if path == (onepassword.ItemRef{Vault: p.vault, Item: title}) {
			return fmt.Errorf("a push in %s already writes the item %q; name another vault with --vault",
				object.Document.File.Name, title)
		}
	}
	return nil
}

// HasOtherToken implements convert.Migration.
func (p *planner) HasOtherToken(store manifests.Object) bool {
	return slices.ContainsFunc(p.byDocument[store.Document].instances, func(live *oldObject) bool {
		token, _ := tokenOf(live)
		own := live.cluster.secrets[keyOf(token)]
		other := live.cluster.secrets[client.ObjectKey{Namespace: live.cluster.OperatorNamespace, Name: token.Name}]
		return own != nil && other != nil && !bytes.Equal(bytes.TrimSpace(own.Data[token.Key]), bytes.TrimSpace(other.Data[token.Key]))
	})
}

// findLive returns the stores or generators that an object's instances use.
func (p *planner) findLive(user manifests.Object, kind, name string) (found [][]byte, _ error) {
	for _, instance := range p.byDocument[user.Document].instances {
		for _, live := range instance.cluster.old {
			if live.kind == kind && mayBe(name, live.Name) && live.serves(instance) {
				// What was just decoded encodes.
				text, _ := live.object.MarshalJSON()
				found = append(found, text)
			}
		}
	}
	if len(found) == 0 {
		return nil, errors.New("it does not exist where the object is applied")
	}
	return found, nil
}

// observer returns what the clusters show of each object's Secrets.
func (p *planner) observer() func(manifests.Object, *opv1.OnePasswordItem) convert.Observed {
	writers := map[string]int{}
	idOf := func(live *oldObject) string { return live.cluster.Context + " " + live.secret().String() }
	for _, live := range p.old {
		if strings.HasSuffix(live.spec.Target.CreationPolicy, "Merge") {
			writers[idOf(live)]++
		}
	}
	return func(object manifests.Object, _ *opv1.OnePasswordItem) (observed convert.Observed) {
		for _, live := range p.byDocument[object.Document].externalSecrets() {
			observed.MergedInto = observed.MergedInto || writers[idOf(live)] > 0
			if secret := live.cluster.secrets[live.secret()]; secret != nil {
				for _, value := range secret.Data {
					observed.EmptyKey = observed.EmptyKey || len(value) == 0
				}
			}
		}
		return observed
	}
}
