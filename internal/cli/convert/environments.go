package convert

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/onepassword"
)

// This file writes $(VAULT) where stores of one name have different vaults.

// written returns one of the store's vaults as a reference names it.
func (s *Store) written(at int) string {
	if at == s.varies {
		return opv1.VaultVariable
	}
	return s.vaults[at]
}

func (s *Store) defaultVault() onepassword.DefaultVault {
	if s.varies < 0 {
		return ""
	}
	return onepassword.DefaultVault(s.vaults[s.varies])
}

// asBuilt returns a store of the input as each overlay has it.
func (s *Store) asBuilt() (all []*Store) {
	for _, built := range s.source.Layout.InstancesOf(s.Object()) {
		if built.PatchedBy == "" || built.Spec == nil {
			all = append(all, s)
		} else {
			spec := s.source.variables.Hide(built.Spec)
			all = append(all, newStore(s.source.Kind, metav1.ObjectMeta{Name: s.Name}, spec, nil))
		}
	}
	return all
}

// mayMeet reports whether the object may be applied where a store of the input is.
func (s *source) mayMeet(store *Store) bool {
	return store.Shared || s.isBuilt(func(own builds.Instance) bool {
		return store.source.isBuilt(func(other builds.Instance) bool {
			return mayMeet(own.Namespace, other.Namespace) || manifests.HasVariable(own.Namespace+other.Namespace)
		})
	})
}

// varying returns the position of the one vault in which a store differs from others, or -1. ok is false if more differs.
func (s *Store) varying(others []*Store) (at int, ok bool) {
	at = s.varies
	for _, other := range append(others, s) {
		if other.err != nil || other.sdk != s.sdk || other.environment != s.environment || len(other.vaults) != len(s.vaults) {
			return -1, false
		}
		for i, vault := range s.vaults {
			// Flux may not fill in the same variable where the items are.
			if other.vaults[i] == vault && !manifests.HasHidden(vault) {
				continue
			}
			if at >= 0 && at != i {
				return -1, false
			}
			at = i
		}
	}
	return at, true
}

// inEveryEnvironment returns a store for an object that may be applied with any of some others.
func (s *source) inEveryEnvironment(store *Store, others []*Store) (*Store, error) {
	at, ok := store.varying(others)
	if !ok {
		return nil, fmt.Errorf("there are several stores %q, which differ in more than one vault; "+
			"convert the directory of each by itself", store.Name)
	}
	// Each is connected to once.
	key := fmt.Sprint(store.source != nil, store.Shared, store.Namespace, store.Name, store.Host, store.Token, store.vaults, at)
	view := *store
	view.varies = at
	s.views[key] = cmp.Or(s.views[key], &view)
	return s.views[key], nil
}

// defaultVaultOf returns the defaultVault that a store's SecretsCluster needs, or "".
func (s *source) defaultVaultOf(store *Store) string {
	namesakes := slices.DeleteFunc(slices.Clone(s.Stores), func(other *Store) bool {
		_, ok := store.varying([]*Store{other})
		return !ok || other.Name != store.Name || other.Shared != store.Shared
	})
	if at, _ := store.varying(namesakes); at >= 0 {
		return store.vaults[at]
	}
	return ""
}
