package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Store is a SecretStore or a ClusterSecretStore.
type Store struct {
	// Namespace is empty for a ClusterSecretStore, and where the manifest has none.
	Namespace, Name string
	Shared          bool
	// Host is that of the Connect provider.
	Host  string
	Token TokenRef

	spec storeSpec
	// vaults are in the order in which they are searched.
	vaults []string
	// varies is the position of the vault that is another in other environments, or -1.
	varies int
	sdk    bool
	// environment is set in place of vaults.
	environment string
	// source is nil for a store from the cluster.
	source *source
	err    error

	writable []string
}

func newStore(kind string, meta metav1.ObjectMeta, spec []byte, from *source) *Store {
	store := &Store{Name: meta.Name, Shared: kind == KindClusterStore, source: from, varies: -1}
	if !store.Shared {
		store.Namespace = meta.Namespace
	}
	err := kjson.UnmarshalCaseSensitivePreserveInts(spec, &store.spec)
	switch connect, sdk := store.spec.Provider.Connect, store.spec.Provider.SDK; {
	case err != nil:
		store.err = fmt.Errorf("%s %q is not understood: %w", kind, meta.Name, err)
	case connect != nil && len(connect.Vaults) > 0:
		store.Host, store.Token = connect.ConnectHost, connect.Auth.SecretRef.Token
		store.vaults = slices.SortedFunc(maps.Keys(connect.Vaults), func(a, b string) int { return cmp.Compare(connect.Vaults[a], connect.Vaults[b]) })
		if len(slices.Compact(slices.Sorted(maps.Values(connect.Vaults)))) < len(connect.Vaults) {
			store.err = fmt.Errorf("%s %q gives two vaults the same order, which External Secrets refuses", kind, meta.Name)
		}
	case sdk != nil && sdk.Vault != "":
		store.vaults, store.sdk, store.Token = []string{sdk.Vault}, true, sdk.Auth.Token
	case sdk != nil && sdk.Environment != "":
		store.environment, store.sdk, store.Token = sdk.Environment, true, sdk.Auth.Token
	case connect != nil, sdk != nil:
		store.err = fmt.Errorf("%s %q names no vault and no environment", kind, meta.Name)
	default:
		store.err = fmt.Errorf("%s %q is for another provider than 1Password", kind, meta.Name)
	}
	return store
}

// SearchOf returns the vaults of the store with some spec, and whether it uses the SDK.
func SearchOf(spec []byte) (vaults []string, sdk bool) {
	store := newStore(KindStore, metav1.ObjectMeta{}, spec, nil)
	return store.vaults, store.sdk
}

// TokenOf returns where the store with some spec has its token.
func TokenOf(spec []byte) TokenRef { return newStore(KindStore, metav1.ObjectMeta{}, spec, nil).Token }

// Object returns the manifest of a store of the input.
func (s *Store) Object() manifests.Object { return s.source.Object }

func (s *Store) ref() *opv1.SecretsClusterRef {
	return &opv1.SecretsClusterRef{Name: ClusterName(s.Name), Shared: s.Shared}
}

// findStore looks for a store in the input, then for what an earlier run has made of it, and then in the cluster.
func (s *source) findStore(ref storeRef) (*Store, error) {
	kind := cmp.Or(ref.Kind, KindStore)
	if ref.Name == "" || len(ref.LabelSelector) > 0 {
		return nil, errors.New("it names no store; name one")
	}
	var found *Store
	var alike []*Store
	for _, store := range s.Stores {
		if store.Name != ref.Name || store.source.Kind != kind || !s.mayMeet(store) {
			continue
		}
		alike = append(alike, store.asBuilt()...)
		if s.Migration == nil || s.Migration.MayUse(s.Object, store.Object()) {
			found = store
		}
	}
	if found == nil {
		found = s.storeFromSuccessor(kind, ref.Name)
	}
	if found == nil {
		live := s.storesFromCluster(kind, ref.Name)
		found, alike = live[0], append(alike, live...)
	}
	if found.err != nil {
		return found, found.err
	}
	return s.inEveryEnvironment(found, alike)
}

// storeFromSuccessor returns nil unless exactly one SecretsCluster of the input may have been the store.
func (s *source) storeFromSuccessor(kind, name string) *Store {
	shared := kind == KindClusterStore
	found := slices.DeleteFunc(slices.Clone(s.oldClusters), func(c located[opv1.SecretsCluster]) bool {
		alike := c.value.Name == ClusterName(name) && (c.value.Spec.ShareWith != nil) == shared
		serves := shared || mayMeet(c.value.Namespace, s.meta.Namespace)
		return !alike || !serves
	})
	// A migration has the live store, which cannot be another namespace's.
	if len(found) != 1 || s.Migration != nil {
		return nil
	}
	cluster := found[0].value
	token, account := infra.TokenInput(cluster), ptr.Deref(cluster.Spec.ServiceAccount, opv1.ServiceAccountSpec{})
	store := &Store{
		Name: name, Shared: shared, Host: ptr.Deref(cluster.Spec.External, opv1.ExternalSpec{}).URL, vaults: cluster.Spec.Vaults, sdk: cluster.Spec.ServiceAccount != nil,
		Token:  TokenRef{Namespace: cluster.Namespace, Name: token.Secret, Key: token.Keys[0]},
		varies: slices.Index(cluster.Spec.Vaults, cluster.Spec.DefaultVault),
	}
	if !shared {
		store.Namespace = cluster.Namespace
	}
	if len(store.vaults) == 0 && len(account.Environments) == 1 {
		store.environment = string(account.Environments[0])
	} else if len(store.vaults) == 0 || strings.ContainsAny(strings.Join(store.vaults, ""), "*?") {
		return nil
	}
	return store
}

// storesFromCluster returns at least one, which may have an error.
func (s *source) storesFromCluster(kind, name string) (stores []*Store) {
	texts, err := s.FindLive(s.Object, kind, s.variables.Show(name))
	if err != nil {
		err = fmt.Errorf("%s %q is not in the input, and cannot be read from the cluster (%w); add its file with -f", kind, name, err)
		return []*Store{{err: err}}
	}
	for _, text := range texts {
		var parts struct {
			Metadata metav1.ObjectMeta
			Spec     json.RawMessage
		}
		// Without a spec, the store has an error.
		_ = json.Unmarshal(text, &parts)
		stores = append(stores, newStore(kind, parts.Metadata, parts.Spec, nil))
	}
	return stores
}

// locate returns an item with its vault. That takes a connection only where the store has several. The item itself
// is nil without one.
func (s *source) locate(store *Store, title string) (onepassword.ItemRef, *onepassword.Item, error) {
	if store.environment != "" {
		return onepassword.ItemRef{}, nil, errors.New("an Environment cannot be written to")
	}
	first := onepassword.ItemRef{Vault: store.written(0), Item: title}
	switch {
	case title == "":
		return first, nil, errors.New("a key is empty; name an item")
	case len(store.vaults) == 1, onepassword.IsID(title):
		return first, nil, nil
	case manifests.HasHidden(title + strings.Join(store.vaults, "")):
		return first, nil, fmt.Errorf("store %q searches several vaults, and a variable hides which of them has %q; write this one by hand", store.Name, title)
	}
	items, err := s.Connect(store)
	if err != nil {
		return first, nil, fmt.Errorf("store %q searches several vaults, so finding %q %w: %w",
			store.Name, title, ErrNoConnection, err)
	}
	for i, vault := range store.vaults {
		item, err := items.Item(onepassword.ItemRef{Vault: vault, Item: title})
		// External Secrets takes only the exact title.
		if err == nil && item.Title == title {
			return onepassword.ItemRef{Vault: store.written(i), Item: title}, item, nil
		} else if f := failure.From(err); err != nil && (f == nil || f.Reason != opv1.ReasonItemNotFound) {
			return first, nil, err
		}
	}
	return first, nil, notInAnyVault{fmt.Errorf("none of the vaults %s has an item %q", failure.Names(store.vaults), title)}
}

type notInAnyVault struct{ error }
