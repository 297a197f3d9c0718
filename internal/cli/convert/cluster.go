package convert

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/url"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/onepassword"
)

// The functions in this file turn a store into a SecretsCluster.

// maxClusterName is the limit of the CRD.
const maxClusterName = 55

// ClusterName returns the name of a store's SecretsCluster, which has to be valid for a Service.
func ClusterName(store string) string {
	name := store
	if name != "" && unicode.IsDigit(rune(name[0])) {
		name = "op-" + name
	}
	if manifests.HasVariable(name) || (len(name) <= maxClusterName && !strings.Contains(name, ".")) {
		return name
	}
	// The sum keeps two stores apart.
	return fmt.Sprintf("%.*s-%04x", maxClusterName-5, strings.ReplaceAll(name, ".", "-"), crc32.ChecksumIEEE([]byte(store))>>16)
}

// hasSuccessor reports whether an earlier run has put a store's SecretsCluster in its file, or beside it.
func (s *Store) hasSuccessor() bool {
	return slices.ContainsFunc(s.source.oldClusters, func(c located[opv1.SecretsCluster]) bool {
		return c.Name == ClusterName(s.source.Name) && c.Dir() == s.Object().Dir() && (s.Shared || c.Namespace == s.source.Namespace)
	})
}

func (s *source) convertStore() ([]metav1.Object, error) {
	store := s.Stores[slices.IndexFunc(s.Stores, func(store *Store) bool { return store.source == s })]
	switch {
	case store.err != nil:
		return nil, store.err
	case store.hasSuccessor() && s.Migration == nil:
		s.note("its SecretsCluster is already in this directory; remove the store once nothing uses it")
		return nil, nil
	}
	cluster, err := s.cluster(store)
	if err != nil {
		return nil, err
	}
	objects := []metav1.Object{cluster}
	if s.stillNeeded {
		s.note("the store stays beside its SecretsCluster, since objects that were not converted use it")
	}
	if !store.Shared || store.Token.Namespace == cluster.Namespace {
		return objects, nil
	}
	s.todo("it must be in the operator's namespace, %s, and so must its token: copy Secret %q from %s to Secret %q there",
		cluster.Namespace, store.Token.Name, cmp.Or(store.Token.Namespace, "where it is"), s.tokenName(store))
	return append(objects, s.tokenFollower(store)...), nil
}

func (s *source) cluster(store *Store) (*opv1.SecretsCluster, error) {
	cluster := &opv1.SecretsCluster{TypeMeta: typeOf(opv1.KindSecretsCluster), ObjectMeta: s.newMeta()}
	cluster.Name = ClusterName(cluster.Name)
	if cluster.Name != store.Name {
		s.note("its SecretsCluster is named %s, since that name must be valid for a Service", cluster.Name)
	}
	spec, standard := &cluster.Spec, infra.TokenInput(cluster)
	if name := s.tokenName(store); store.Token.Key != standard.Keys[0] {
		spec.TokenSecretRef = &opv1.SecretKeyRef{Name: name, Key: store.Token.Key}
	} else if name != standard.Secret {
		spec.TokenSecretRef = &opv1.SecretKeyRef{Name: name}
	}
	spec.DefaultVault, spec.Vaults, spec.WritableVaults = s.defaultVaultOf(store), store.vaults, s.writableVaults(store)
	var environments []string
	if !store.sdk {
		spec.External = &opv1.ExternalSpec{URL: s.server(store.Host)}
	} else {
		spec.ServiceAccount = &opv1.ServiceAccountSpec{}
		if store.environment != "" {
			spec.ServiceAccount.Environments, environments = []opv1.EnvironmentID{opv1.EnvironmentID(store.environment)}, everything
		}
		s.note("it makes up to %d requests a day, which count against the account's limit together with those of External Secrets; "+
			"set serviceAccount.dailyRequests to fit your plan", wire.DefaultDailyRequests)
	}
	if !store.Shared {
		return cluster, nil
	}
	selection, err := sharedWith(store.spec)
	cluster.Namespace, spec.ShareWith = s.OperatorNamespace, &opv1.ShareWith{Namespaces: selection.Namespaces}
	// A store for an Environment gives no vault, and shareWith.namespaces would give all that the token sees.
	if len(selection.Except)+len(environments) > 0 {
		spec.ShareWith = &opv1.ShareWith{Rules: []opv1.AccessRule{{
			NamespaceSelection: selection, Vaults: spec.Vaults, WritableVaults: spec.WritableVaults, Environments: environments,
		}}}
	}
	return cluster, err
}

// tokenName returns the name of the Secret in which a store's SecretsCluster finds its token. In the operator's namespace, the token's own
// name may stand for another.
func (s *source) tokenName(store *Store) string {
	token := store.Token
	if store.Shared && token.Namespace != s.OperatorNamespace && ((s.Migration != nil && s.Migration.HasOtherToken(s.Object)) ||
		slices.ContainsFunc(s.Stores, func(other *Store) bool {
			return other.Shared && other.Name != store.Name && other.Token.Name == token.Name && other.Token.Namespace != token.Namespace
		})) {
		return token.Qualified()
	}
	return token.Name
}

// server returns a store's address as the operator needs it.
func (s *source) server(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return address
	}
	host := parsed.Hostname()
	if !strings.ContainsAny(host, ".:") && !manifests.HasHidden(host) {
		if namespace := s.ServiceNamespace(host); namespace != "" {
			address = strings.Replace(address, "//"+host, "//"+host+"."+namespace+".svc", 1)
		} else {
			s.note("the host %s is looked up in the operator's namespace; if the server is elsewhere, write %[1]s.NAMESPACE.svc", host)
		}
	}
	s.todo("the operator must be allowed to reach the server: add %s to its --allowed-connect-hosts", host)
	return address
}

// writableVaults returns those of the PushSecrets that were converted, in this run or an earlier one.
func (s *source) writableVaults(store *Store) []string {
	if s.Migration != nil {
		return nil
	}
	vaults := store.writable
	for _, push := range s.oldPushes {
		path, err := onepassword.ParseItem(push.value.Spec.ItemPath)
		if ref := push.value.Spec.SecretsClusterRef; err == nil && ref != nil && *ref == *store.ref() && mayMeet(push.value.Namespace, store.Namespace) &&
			!slices.Contains(vaults, path.Vault) {
			vaults = append(vaults, path.Vault)
		}
	}
	return vaults
}

// tokenFollower returns the item that keeps the copy of a ClusterSecretStore's token in step with 1Password, if its original is.
func (s *source) tokenFollower(store *Store) []metav1.Object {
	token, name, copied := store.Token, s.tokenName(store), s.Object
	copied.Namespace = s.OperatorNamespace
	original := s.itemFor(token)
	if original == nil || original.Spec.WritePolicy != "" || original.Spec.SecretsClusterRef == nil || !original.Spec.SecretsClusterRef.Shared {
		s.note("the copy of Secret %q in the operator's namespace will not follow the original; when the token changes, store it in both", token.Name)
		return nil
	}
	if key := secretKey(copied, name); s.followed[key] || s.followed[key+copied.Dir()] {
		return nil
	}
	s.followed[secretKey(copied, name)+copied.Dir()] = true
	item := opv1.OnePasswordItem{
		TypeMeta: original.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: FollowerName(name), Namespace: s.OperatorNamespace}, Type: original.Type, Spec: original.Spec,
	}
	item.Spec.SecretsClusterRef = &opv1.SecretsClusterRef{Name: original.Spec.SecretsClusterRef.Name}
	item.Spec.SecretName, item.Spec.Propagate, item.Spec.Adopt, item.Spec.DeletionPolicy = name, nil, true, opv1.DeletionPolicyRetain
	return []metav1.Object{&item}
}

// FollowerName is the name of that item. It must differ from the original's, or kustomize would refuse the two once it has given
// them one namespace.
func FollowerName(secret string) string { return secret + "-copy" }

// itemFor returns the item that writes a token's Secret, or that its ExternalSecret becomes, or nil.
func (s *source) itemFor(token TokenRef) *opv1.OnePasswordItem {
	// The input may have one for each of several clusters.
	for _, sameDir := range []bool{true, false} {
		fits := func(object manifests.Object, secret string) bool {
			return secret == token.Name && mayMeet(object.Namespace, token.Namespace) && (!sameDir || object.Dir() == s.Dir())
		}
		for _, item := range s.oldItems {
			if fits(item.Object, item.value.SecretName()) {
				return item.value
			}
		}
		for _, other := range s.sources {
			if name, _ := other.target(); fits(other.Object, name) && s.Layout.PatchedBy(other.Object) == "" {
				if item, err := other.item(); err == nil {
					return item
				}
			}
		}
	}
	return nil
}
