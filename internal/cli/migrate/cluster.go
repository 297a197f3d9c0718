package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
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

	// HasExternalSecrets means that its CRDs are installed.
	HasExternalSecrets bool

	// old holds the objects of External Secrets, ours the operator's by their kind and name, and tracked both.
	old      []*oldObject
	ours     map[[2]string][]*ourObject
	tracked  []metav1.Object
	appliers []*builds.Applier
	// argoLabels are the keys that Argo CD is set to track by.
	argoLabels []string
	secrets    map[client.ObjectKey]*corev1.Secret
}

// ourObject is a live object of the operator.
type ourObject struct {
	client.Object
	cluster *Cluster
	kind    string
	// trouble is why it does not count as Ready, or "".
	trouble string
	// source is the SecretsCluster that it was last synced through.
	source client.ObjectKey
}

func (o *ourObject) String() string { return o.cluster.describe(o.kind, client.ObjectKeyFromObject(o)) }

// find returns one of the operator's objects, or nil.
func (c *Cluster) find(kind string, key client.ObjectKey) *ourObject {
	for _, o := range c.ours[[2]string{kind, key.Name}] {
		if o.GetNamespace() == key.Namespace {
			return o
		}
	}
	return nil
}

// all returns the operator's objects of a kind whose name may be as written.
func (c *Cluster) all(kind, name string) (found []*ourObject) {
	if !manifests.HasVariable(name) {
		return c.ours[[2]string{kind, name}]
	}
	for key, objects := range c.ours {
		if key[0] == kind && mayBe(name, key[1]) {
			found = append(found, objects...)
		}
	}
	slices.SortFunc(found, func(a, b *ourObject) int { return cmp.Compare(a.String(), b.String()) })
	return found
}

// oldObject is a live object of External Secrets.
type oldObject struct {
	client.ObjectKey
	cluster *Cluster
	kind    string
	object  *unstructured.Unstructured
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

// trouble returns why it is not Ready, or "".
func (o *oldObject) trouble() string {
	conditions, _, _ := unstructured.NestedSlice(o.object.Object, "status", "conditions")
	for _, entry := range conditions {
		if c, _ := entry.(map[string]any); c["type"] == "Ready" && c["status"] == "True" {
			return ""
		} else if c["type"] == "Ready" {
			return fmt.Sprintf("%s is not Ready: %v", o, c["reason"])
		}
	}
	return fmt.Sprintf("External Secrets has not handled %s yet; if that lasts, check that it runs", o)
}

type reference = builds.Reference

// oldSpec is what matters here of any of External Secrets' kinds.
type oldSpec struct {
	SecretStoreRef  *reference
	SecretStoreRefs []reference
	Data, DataFrom  []struct {
		SourceRef struct{ StoreRef, GeneratorRef *reference }
	}
	Target         struct{ Name, CreationPolicy, DeletionPolicy string }
	DeletionPolicy string
	Selector       struct {
		Secret       struct{ Name string }
		GeneratorRef *reference
	}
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
		return cmp.Or(ref.Kind, convert.KindStore) == kind && (ref.Name == "" || mayMatch(ref.Name, name))
	})
}

// generatesWith reports whether the spec may name a generator.
func (s *oldSpec) generatesWith(kind, name string) bool {
	refs := []*reference{s.inner().Selector.GeneratorRef}
	for _, entry := range slices.Concat(s.inner().Data, s.inner().DataFrom) {
		refs = append(refs, entry.SourceRef.GeneratorRef)
	}
	return slices.ContainsFunc(refs, func(ref *reference) bool {
		return ref != nil && ref.Kind == kind && mayMatch(ref.Name, name)
	})
}

func (s *oldSpec) generatesPassword() bool {
	return s.generatesWith(convert.KindPassword, anyName) || s.generatesWith(convert.KindClusterGenerator, anyName)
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

var foreignKinds = map[string][]string{
	builds.FluxGroup: {"Kustomization"}, builds.ArgoGroup: {"Application"},
	convert.GeneratorGroup: {convert.KindPassword, convert.KindClusterGenerator},
	convert.Group: {
		convert.KindExternalSecret, convert.KindClusterExternalSecret, convert.KindPushSecret, "ClusterPushSecret",
		convert.KindStore, convert.KindClusterStore,
	},
}

// Read lists what a migration depends on, in all namespaces.
func (c *Cluster) Read(ctx context.Context) error {
	c.ours, c.secrets = map[[2]string][]*ourObject{}, map[client.ObjectKey]*corev1.Secret{}
	for _, group := range slices.Sorted(maps.Keys(foreignKinds)) {
		for _, kind := range foreignKinds[group] {
			if err := c.readForeign(ctx, schema.GroupKind{Group: group, Kind: kind}); err != nil && !meta.IsNoMatchError(err) {
				return fmt.Errorf("cannot list every %s, which a safe step depends on: %w", kind, err)
			}
		}
	}
	c.readArgoLabels(ctx)
	err := c.readOurs(ctx)
	if meta.IsNoMatchError(err) && len(c.old) == 0 && len(c.appliers) > 0 {
		// It only applies the files to other clusters.
		return nil
	}
	return err
}

func (c *Cluster) readOurs(ctx context.Context) error {
	var items opv1.OnePasswordItemList
	var pushes opv1.OnePasswordPushList
	var clusters opv1.SecretsClusterList
	for _, list := range []client.ObjectList{&items, &pushes, &clusters} {
		if err := c.Client.List(ctx, list); err != nil {
			return err
		}
	}
	for _, item := range items.Items {
		status := &item.Status
		o := c.add(opv1.KindOnePasswordItem, &item, item.Spec.Suspend, status.ObservedGeneration, metav1.Condition(status.Ready()))
		o.noteSource(status.SecretsCluster, status.Shared)
	}
	for _, push := range pushes.Items {
		o := c.add(opv1.KindOnePasswordPush, &push, push.Spec.Suspend, push.Status.ObservedGeneration, push.Status.Ready())
		o.noteSource(push.Status.SecretsCluster, push.Status.Shared)
	}
	for _, cluster := range clusters.Items {
		ready := ptr.Deref(meta.FindStatusCondition(cluster.Status.Conditions, opv1.ConditionReady), metav1.Condition{})
		c.add(opv1.KindSecretsCluster, &cluster, cluster.Spec.Suspend, cluster.Status.ObservedGeneration, ready)
	}
	return nil
}

func (c *Cluster) add(kind string, object client.Object, suspended bool, observed int64, ready metav1.Condition) *ourObject {
	o, key := &ourObject{Object: object, cluster: c, kind: kind}, [2]string{kind, object.GetName()}
	switch {
	case suspended || object.GetDeletionTimestamp() != nil:
		o.trouble = fmt.Sprintf("%s is suspended, or is being deleted", o)
	case observed != object.GetGeneration():
		o.trouble = fmt.Sprintf("the operator has not handled %s yet; if that lasts, check that it runs and watches the namespace", o)
	case ready.Status != metav1.ConditionTrue:
		o.trouble = fmt.Sprintf("%s is not Ready: %s: %s", o, ready.Reason, ready.Message)
	}
	c.ours[key], c.tracked = append(c.ours[key], o), append(c.tracked, object)
	return o
}

func (o *ourObject) noteSource(name string, shared bool) {
	o.source = client.ObjectKey{Namespace: o.GetNamespace(), Name: name}
	if shared {
		o.source.Namespace = o.cluster.OperatorNamespace
	}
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
	c.HasExternalSecrets = c.HasExternalSecrets || kind.Group == convert.Group
	for _, object := range list.Items {
		// What was just decoded encodes.
		if !strings.HasSuffix(kind.Group, convert.Group) {
			live := manifests.Object{Namespace: object.GetNamespace(), Name: object.GetName()}
			live.SetGroupVersionKind(mapping.GroupVersionKind)
			live.JSON, _ = object.MarshalJSON()
			c.appliers = append(c.appliers, builds.AppliersOf(live)...)
			continue
		}
		spec, _ := json.Marshal(object.Object["spec"])
		old := &oldObject{
			ObjectKey: client.ObjectKeyFromObject(&object), cluster: c, kind: kind.Kind, object: &object, spec: parseSpec(spec),
		}
		if owner := metav1.GetControllerOf(&object); owner != nil && owner.Kind == convert.KindClusterExternalSecret {
			old.parent = owner.Name
		}
		c.old, c.tracked = append(c.old, old), append(c.tracked, &object)
	}
	return nil
}

// readArgoLabels reads Argo CD's setting. Without the right to, only the usual keys are known.
func (c *Cluster) readArgoLabels(ctx context.Context) {
	namespaces := sets.New[string]()
	for _, a := range c.appliers {
		if a.IsArgo() {
			namespaces.Insert(a.Namespace)
		}
	}
	for _, namespace := range sets.List(namespaces) {
		if settings, _ := kube.Find[corev1.ConfigMap](ctx, c.Client, namespace, "argocd-cm"); settings != nil {
			c.argoLabels = append(c.argoLabels, settings.Data["application.instanceLabelKey"])
		}
	}
}

// fetchSecrets gets some Secrets by name, so that no others are read. One that is missing stays nil.
func fetchSecrets(ctx context.Context, wanted map[*Cluster][]client.ObjectKey) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for c, keys := range wanted {
		for _, key := range keys {
			group.Go(func() error {
				secret, err := kube.Find[corev1.Secret](ctx, c.Client, key.Namespace, key.Name)
				mu.Lock()
				defer mu.Unlock()
				c.secrets[key] = secret
				return err
			})
		}
	}
	return group.Wait()
}
