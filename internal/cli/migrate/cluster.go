package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/kube"
)

// Cluster is what a run has read of one cluster.
type Cluster struct {
	// Context is empty for kubectl's current one.
	Context           string
	Client            client.Client
	OperatorNamespace string
	// AllowsHost says whether the operator may reach a Connect server. It is nil where that is not known.
	AllowsHost func(*url.URL) bool

	old      []*oldObject
	appliers []*applier
	// applied holds the names of those that have applied one of old.
	applied map[string]bool
	// readiness holds the verdict on each of the operator's objects, by its kind.
	readiness map[string]map[client.ObjectKey]verdict
	// secretNames holds the name of each item's Secret.
	secretNames map[client.ObjectKey]string
	secrets     map[client.ObjectKey]*corev1.Secret
}

// oldObject is a live object of External Secrets.
type oldObject struct {
	client.ObjectKey
	cluster *Cluster
	kind    string
	spec    oldSpec
	// inFiles means that it is an instance of a task.
	inFiles bool
	// parent is the ClusterExternalSecret that has made it, if any.
	parent string
}

func (o *oldObject) String() string {
	return o.cluster.describe(o.kind, o.ObjectKey)
}

func (c *Cluster) describe(kind string, key client.ObjectKey) string {
	text := kind + " " + path.Join(key.Namespace, key.Name)
	if c.Context != "" {
		text += " in " + c.Context
	}
	return text
}

func (o *oldObject) secret() client.ObjectKey {
	return client.ObjectKey{Namespace: o.Namespace, Name: cmp.Or(o.spec.Target.Name, o.Name)}
}

type reference struct{ Kind, Namespace, Name string }

// oldSpec is what matters here of any of External Secrets' kinds.
type oldSpec struct {
	SecretStoreRef     *reference
	SecretStoreRefs    []reference
	Data, DataFrom     []struct{ SourceRef struct{ StoreRef *reference } }
	Target             struct{ Name, CreationPolicy, DeletionPolicy string }
	DeletionPolicy     string
	Selector           struct{ Secret struct{ Name string } }
	ExternalSecretName string
	// These are the templates of the two cluster-wide kinds.
	ExternalSecretSpec, PushSecretSpec *oldSpec

	raw []byte
}

func parseSpec(text []byte) (spec oldSpec) {
	// The converter reports what does not have this shape.
	_ = json.Unmarshal(text, &spec)
	spec.raw = text
	return spec
}

func (s *oldSpec) inner() *oldSpec { return cmp.Or(s.ExternalSecretSpec, s.PushSecretSpec, s) }

// mayUse reports whether the spec names a store, or selects stores of its kind by labels.
func (s *oldSpec) mayUse(kind, name string) bool {
	s = s.inner()
	refs := slices.Clone(s.SecretStoreRefs)
	if s.SecretStoreRef != nil && s.SecretStoreRef.Name != "" {
		refs = append(refs, *s.SecretStoreRef)
	}
	for _, entry := range slices.Concat(s.Data, s.DataFrom) {
		if ref := entry.SourceRef.StoreRef; ref != nil {
			refs = append(refs, *ref)
		}
	}
	return slices.ContainsFunc(refs, func(ref reference) bool {
		return cmp.Or(ref.Kind, convert.KindStore) == kind && (ref.Name == "" || mayBe(ref.Name, name) || mayBe(name, ref.Name))
	})
}

// losingPolicy returns the deletionPolicy under which External Secrets may delete data with the object, or "".
func (s *oldSpec) losingPolicy() string {
	if policy := cmp.Or(s.inner().Target.DeletionPolicy, s.inner().DeletionPolicy); policy != "Retain" && policy != "None" {
		return policy
	}
	return ""
}

var remoteKey = regexp.MustCompile(`"(?:key|remoteKey|path)": ?"[^"]*"`)

// readsAlike reports whether a live spec names the same things in 1Password.
func (s *oldSpec) readsAlike(live *oldSpec) bool {
	return slices.EqualFunc(remoteKey.FindAllString(string(s.raw), -1), remoteKey.FindAllString(string(live.raw), -1), mayBe)
}

// Read lists what a migration depends on, in all namespaces.
func (c *Cluster) Read(ctx context.Context) error {
	var items opv1.OnePasswordItemList
	var pushes opv1.OnePasswordPushList
	var clusters opv1.SecretsClusterList
	for _, list := range []client.ObjectList{&items, &pushes, &clusters} {
		if err := c.Client.List(ctx, list); err != nil {
			return err
		}
	}
	c.readiness = map[string]map[client.ObjectKey]verdict{
		opv1.KindOnePasswordItem: {}, opv1.KindOnePasswordPush: {}, opv1.KindSecretsCluster: {},
	}
	c.secretNames = map[client.ObjectKey]string{}
	for _, item := range items.Items {
		c.secretNames[client.ObjectKeyFromObject(&item)] = item.SecretName()
		ready := metav1.Condition(item.Status.Ready())
		c.judge(opv1.KindOnePasswordItem, &item, item.Spec.Suspend, item.Status.ObservedGeneration, ready)
	}
	for _, push := range pushes.Items {
		c.judge(opv1.KindOnePasswordPush, &push, push.Spec.Suspend, push.Status.ObservedGeneration, push.Status.Ready())
	}
	for _, cluster := range clusters.Items {
		ready := ptr.Deref(meta.FindStatusCondition(cluster.Status.Conditions, opv1.ConditionReady), metav1.Condition{})
		c.judge(opv1.KindSecretsCluster, &cluster, cluster.Spec.Suspend, cluster.Status.ObservedGeneration, ready)
	}
	c.secrets = map[client.ObjectKey]*corev1.Secret{}
	c.applied = map[string]bool{}
	kinds := []schema.GroupKind{{Group: fluxGroup, Kind: "Kustomization"}, {Group: argoGroup, Kind: "Application"}}
	for _, kind := range []string{convert.KindExternalSecret, convert.KindClusterExternalSecret, convert.KindPushSecret, "ClusterPushSecret", convert.KindStore, convert.KindClusterStore} {
		kinds = append(kinds, schema.GroupKind{Group: convert.Group, Kind: kind})
	}
	for _, kind := range kinds {
		if err := c.readForeign(ctx, kind); err != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("cannot list every %s, which a safe step depends on: %w", kind.Kind, err)
		}
	}
	return nil
}

func (c *Cluster) readForeign(ctx context.Context, kind schema.GroupKind) error {
	mapping, err := c.Client.RESTMapper().RESTMapping(kind)
	if err != nil {
		return err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.Client.List(ctx, &list); err != nil {
		return err
	}
	for _, object := range list.Items {
		// What was just decoded encodes.
		if kind.Group != convert.Group {
			text, _ := object.MarshalJSON()
			c.appliers = append(c.appliers, appliersOf(kind.Group, kind.Kind, object.GetName(), text)...)
			continue
		}
		spec, _ := json.Marshal(object.Object["spec"])
		old := &oldObject{ObjectKey: client.ObjectKeyFromObject(&object), cluster: c, kind: kind.Kind, spec: parseSpec(spec)}
		if owner := metav1.GetControllerOf(&object); owner != nil && owner.Kind == convert.KindClusterExternalSecret {
			old.parent = owner.Name
		}
		c.old = append(c.old, old)
		application, _, _ := strings.Cut(object.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
		c.applied[cmp.Or(object.GetLabels()[fluxGroup+"/name"], application, object.GetLabels()[argoLabel])] = true
	}
	return nil
}

// readSecrets gets some Secrets by name, so that no others are read. One that is missing stays nil.
func (c *Cluster) readSecrets(ctx context.Context, keys []client.ObjectKey) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, key := range keys {
		group.Go(func() error {
			secret, err := kube.Find[corev1.Secret](ctx, c.Client, key.Namespace, key.Name)
			mu.Lock()
			defer mu.Unlock()
			c.secrets[key] = secret
			return err
		})
	}
	return group.Wait()
}
