package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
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

// TitleFor implements convert.Migration. Each Secret with other values needs an item of its own.
func (p *planner) TitleFor(object manifests.Object, secret string, keys []string) (string, error) {
	instances, title := p.byDocument[object.Document].instances, secret+"-generated"
	if !slices.ContainsFunc(instances, func(live *oldObject) bool { return live.Namespace != instances[0].Namespace }) {
		title = instances[0].Namespace + "-" + title
	}
	byName := map[string]*oldObject{}
	for _, live := range instances {
		found := live.cluster.secrets[live.secret()]
		if found == nil || slices.ContainsFunc(keys, func(key string) bool { return len(found.Data[key]) == 0 }) {
			return "", fmt.Errorf("%s lacks its generated values; wait until %s is Ready", live.cluster.describe("Secret", live.secret()), live)
		}
		name := live.secret().Name
		if !manifests.HasHidden(secret) {
			name = ""
		}
		other := byName[name]
		if other != nil && (other.cluster == live.cluster || p.vault != opv1.VaultVariable) {
			return "", fmt.Errorf("%s and %s would save their generated values in one item; give each a manifest with a name "+
				"of its own, or each cluster a defaultVault, and use --vault '%s'", other, live, opv1.VaultVariable)
		}
		byName[name] = live
	}
	return title, nil
}

// HasOtherToken implements convert.Migration.
func (p *planner) HasOtherToken(store manifests.Object) bool {
	return slices.ContainsFunc(p.byDocument[store.Document].instances, func(live *oldObject) bool {
		token, _ := tokenOf(live)
		own, other := live.cluster.secrets[keyOf(token)], live.cluster.secrets[client.ObjectKey{Namespace: live.cluster.OperatorNamespace, Name: token.Name}]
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
	for _, cluster := range p.clusters {
		for _, live := range cluster.old {
			if strings.HasSuffix(live.spec.Target.CreationPolicy, "Merge") {
				writers[idOf(live)]++
			}
		}
	}
	return func(object manifests.Object, _ *opv1.OnePasswordItem) (observed convert.Observed) {
		for _, live := range p.byDocument[object.Document].externalSecrets() {
			observed.MergedInto = observed.MergedInto || writers[idOf(live)] > 0
			if secret := live.cluster.secrets[live.secret()]; secret != nil {
				observed.EmptyKey = observed.EmptyKey || slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), func(value []byte) bool { return len(value) == 0 })
			}
		}
		return observed
	}
}
