package migrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Patches implements convert.Migration.
func (p *planner) Patches(kustomization *manifests.Document, object manifests.Object) bool {
	t := p.byDocument[object.Document]
	// The object may be the patch itself, which nothing lists.
	return slices.ContainsFunc(t.places, func(at place) bool {
		return p.layout.patches(kustomization, at) || (len(at.via) == 0 && at.applier == nil)
	})
}

// HasOtherToken implements convert.Migration.
func (p *planner) HasOtherToken(store manifests.Object) bool {
	return slices.ContainsFunc(p.byDocument[store.Document].instances, func(live *oldObject) bool {
		token, _ := tokenOf(live)
		own, other := live.cluster.secrets[keyOf(token)], live.cluster.secrets[client.ObjectKey{Namespace: live.cluster.OperatorNamespace, Name: token.Name}]
		return own != nil && other != nil && !bytes.Equal(bytes.TrimSpace(own.Data[token.Key]), bytes.TrimSpace(other.Data[token.Key]))
	})
}

// findStore returns the live store that all of an object's instances use.
func (p *planner) findStore(user manifests.Object, kind, name string) ([]byte, error) {
	var found *oldObject
	for _, instance := range p.byDocument[user.Document].instances {
		for _, live := range instance.cluster.old {
			if live.kind != kind || !mayBe(name, live.Name) || !live.serves(instance) {
				continue
			} else if found != nil && !bytes.Equal(found.spec.raw, live.spec.raw) {
				return nil, errors.New("it differs between the places where the object is applied")
			}
			found = live
		}
	}
	if found == nil {
		return nil, errors.New("it does not exist where the object is applied")
	}
	return json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     json.RawMessage   `json:"spec"`
	}{metav1.ObjectMeta{Namespace: found.Namespace, Name: found.Name}, found.spec.raw})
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
