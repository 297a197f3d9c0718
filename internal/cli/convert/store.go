package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/gateway/wire"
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
	sdk    bool
	// source is nil for a store from the cluster.
	source *source
	err    error

	writable    []string
	stillNeeded bool
}

func newStore(kind string, meta metav1.ObjectMeta, spec []byte, from *source) *Store {
	store := &Store{Name: meta.Name, Shared: kind == kindClusterStore, source: from}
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
	case connect != nil, sdk != nil:
		store.err = fmt.Errorf("%s %q names no vault, and 1Password's environments are not supported", kind, meta.Name)
	default:
		store.err = fmt.Errorf("%s %q is for another provider than 1Password", kind, meta.Name)
	}
	return store
}

func (s *Store) ref() *opv1.SecretsClusterRef {
	return &opv1.SecretsClusterRef{Name: s.Name, Shared: s.Shared}
}

// findStore looks for a store in the input, and else in the cluster.
func (s *source) findStore(ref storeRef) (*Store, error) {
	kind := cmp.Or(ref.Kind, kindStore)
	if ref.Name == "" || len(ref.LabelSelector) > 0 {
		return nil, errors.New("it names no store; name one")
	}
	var found *Store
	for _, store := range s.stores {
		if store.Name != ref.Name || store.source.Kind != kind || (store.Namespace != "" && s.meta.Namespace != "" && store.Namespace != s.meta.Namespace) {
			continue
		}
		if found != nil && (!slices.Equal(found.vaults, store.vaults) || found.sdk != store.sdk) {
			return nil, fmt.Errorf("the input has several %ss %q that differ; convert the directory of each by itself", kind, ref.Name)
		}
		found = store
	}
	if found == nil {
		found = s.storeFromCluster(kind, ref.Name)
	}
	return found, found.err
}

func (s *source) storeFromCluster(kind, name string) *Store {
	key := path.Join(kind, s.meta.Namespace, name)
	if s.fromCluster[key] == nil {
		var parts struct {
			Metadata metav1.ObjectMeta
			Spec     json.RawMessage
		}
		text, err := s.FindStore(kind, s.variables.Show(s.meta.Namespace), s.variables.Show(name))
		if err == nil {
			err = json.Unmarshal(text, &parts)
		}
		if s.fromCluster[key] = newStore(kind, parts.Metadata, parts.Spec, nil); err != nil {
			s.fromCluster[key].err = fmt.Errorf("%s %q is not in the input, and cannot be read from the cluster (%w); add its file with -f", kind, name, err)
		}
	}
	return s.fromCluster[key]
}

// locate returns an item with its vault. That takes a connection only where the store has several. The item itself
// is nil without one.
func (s *source) locate(store *Store, title string) (onepassword.ItemRef, *onepassword.Item, error) {
	first := onepassword.ItemRef{Vault: store.vaults[0], Item: title}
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
		return first, nil, fmt.Errorf("store %q searches several vaults, so finding %q takes a connection: %w", store.Name, title, err)
	}
	for _, vault := range store.vaults {
		ref := onepassword.ItemRef{Vault: vault, Item: title}
		item, err := items.Item(ref)
		// External Secrets takes only the exact title.
		if err == nil && item.Title == title {
			return ref, item, nil
		} else if f := failure.From(err); err != nil && (f == nil || f.Reason != opv1.ReasonItemNotFound) {
			return first, nil, err
		}
	}
	return first, nil, notInAnyVault{fmt.Errorf("none of the vaults %s has an item %q", failure.Names(store.vaults), title)}
}

type notInAnyVault struct{ error }

// hasSuccessor reports whether an earlier run has put a store's SecretsCluster in its file.
func (s *Store) hasSuccessor() bool {
	return slices.ContainsFunc(s.source.Document.File.Documents, func(d *manifests.Document) bool {
		return slices.ContainsFunc(d.Objects, func(o manifests.Object) bool { return o.Kind == opv1.KindSecretsCluster && o.Name == s.source.Name })
	})
}

// cluster returns the SecretsCluster that takes a store's place.
func (s *source) cluster(store *Store) ([]opv1.SecretsCluster, error) {
	if store.err != nil {
		return nil, store.err
	}
	cluster := opv1.SecretsCluster{TypeMeta: typeOf(opv1.KindSecretsCluster), ObjectMeta: s.newMeta(), Spec: opv1.SecretsClusterSpec{
		TokenSecretRef: &opv1.SecretKeyRef{Name: store.Token.Name, Key: store.Token.Key}, Vaults: store.vaults, WritableVaults: store.writable,
		External: &opv1.ExternalSpec{URL: store.Host},
	}}
	if store.sdk {
		cluster.Spec.External, cluster.Spec.ServiceAccount = nil, &opv1.ServiceAccountSpec{}
		s.note("it makes up to %d requests a day, which count against the account's limit together with those of External Secrets; "+
			"set serviceAccount.dailyRequests to fit your plan", wire.DefaultDailyRequests)
	} else if host, err := url.Parse(store.Host); err == nil && host.Hostname() != "" {
		s.note("the operator must be allowed to reach the server: add %s to its --allowed-connect-hosts", host.Hostname())
		if !strings.ContainsAny(host.Hostname(), ".:") && !manifests.HasHidden(host.Hostname()) {
			s.note("the host %s is looked up in the operator's namespace; if the server is elsewhere, write %[1]s.NAMESPACE.svc", host.Hostname())
		}
	}
	if !store.Shared {
		return []opv1.SecretsCluster{cluster}, nil
	}
	namespaces, err := sharedWith(store.spec)
	cluster.Namespace, cluster.Spec.ShareWith = s.OperatorNamespace, &opv1.ShareWith{Namespaces: namespaces}
	if store.Token.Namespace != cluster.Namespace {
		s.note("it must be in the operator's namespace, %s, and so must its token: copy Secret %q there from %s",
			cluster.Namespace, store.Token.Name, cmp.Or(store.Token.Namespace, "where it is"))
	}
	return []opv1.SecretsCluster{cluster}, err
}

var simpleRegexp = regexp.MustCompile(`^(\^?)((?:[-a-z0-9]|\.[*+]?)+)(\$?)$`)

// sharedWith turns a ClusterSecretStore's conditions into globs.
func sharedWith(spec storeSpec) ([]string, error) {
	if len(spec.Conditions) == 0 {
		return []string{"*"}, nil
	}
	globs := []string{}
	for _, condition := range spec.Conditions {
		if len(condition.NamespaceSelector) > 0 {
			return nil, errors.New("the operator cannot read the labels of namespaces; write a SecretsCluster whose shareWith lists them by name")
		}
		globs = append(globs, condition.Namespaces...)
		for _, expression := range condition.NamespaceRegexes {
			parts := simpleRegexp.FindStringSubmatch(expression)
			if parts == nil {
				return nil, fmt.Errorf("the expression %q cannot be written as a glob; write a SecretsCluster whose shareWith lists the namespaces", expression)
			}
			unanchored := map[string]string{"": "*"}
			glob := unanchored[parts[1]] + strings.NewReplacer(".*", "*", ".+", "?*", ".", "?").Replace(parts[2]) + unanchored[parts[3]]
			globs = append(globs, strings.ReplaceAll(glob, "**", "*"))
		}
	}
	return globs, nil
}
