package testbed

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

// NewNamespace returns a namespace that enforces the restricted Pod Security profile.
func NewNamespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
}

// NewSecret returns a Secret with keys, given as key, value, key, value.
func NewSecret(namespace, name string, keysAndValues ...string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string][]byte{}}
	for i := 0; i+1 < len(keysAndValues); i += 2 {
		secret.Data[keysAndValues[i]] = []byte(keysAndValues[i+1])
	}
	return secret
}

// NewItem returns a OnePasswordItem for a whole item.
func NewItem(namespace, name, path string) *opv1.OnePasswordItem {
	return &opv1.OnePasswordItem{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: opv1.OnePasswordItemSpec{ItemPath: path},
	}
}

// TenantObjects returns what a tenant creates: two Secrets, and a SecretsCluster "main" with an empty spec.
// The account's token then works at that cluster's endpoint only.
func TenantObjects(namespace string, account *standin.Account) []client.Object {
	account.BindTo("main-connect." + namespace + ".svc")
	return []client.Object{
		NewSecret(namespace, "op-credentials", "1password-credentials.json", string(standin.NewCredentials())),
		NewSecret(namespace, "onepassword-token", "token", account.Token),
		&opv1.SecretsCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"}},
	}
}

// Create creates objects in order. It waits for a kind whose CRD has only just been applied.
func (c *ControlPlane) Create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		err := retry.OnError(wait.Backoff{Steps: 300, Duration: 100 * time.Millisecond}, meta.IsNoMatchError, func() error { return c.Client.Create(ctx, object) })
		if err != nil {
			return err
		}
	}
	return nil
}

// SetAvailable reports a Deployment's pods as available, in place of the kubelet that is not there. It
// waits for the Deployment to exist.
func (c *ControlPlane) SetAvailable(ctx context.Context, namespace, name string, pods int) error {
	patch := client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"status":{"replicas":%[1]d,"updatedReplicas":%[1]d,"readyReplicas":%[1]d,"availableReplicas":%[1]d}}`, pods))
	return Await(ctx, time.Minute, "Deployment "+name, func() (bool, error) {
		err := c.Client.Status().Patch(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, patch)
		return err == nil, client.IgnoreNotFound(err)
	})
}

// Data returns a Secret's data as text.
func (c *ControlPlane) Data(ctx context.Context, namespace, name string) (map[string]string, error) {
	secret := &corev1.Secret{}
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret); err != nil {
		return nil, err
	}
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data, nil
}

// AwaitValue waits until a Secret has a value under a key.
func (c *ControlPlane) AwaitValue(ctx context.Context, namespace, name, key, value string) error {
	return Await(ctx, time.Minute, fmt.Sprintf("the new %s in Secret %s/%s", key, namespace, name), func() (bool, error) {
		data, err := c.Data(ctx, namespace, name)
		return data[key] == value, client.IgnoreNotFound(err)
	})
}

// Await polls until a condition holds.
func Await(ctx context.Context, timeout time.Duration, what string, done func() (bool, error)) error {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, timeout, true, func(context.Context) (bool, error) { return done() })
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

// ForeignCRD returns the manifest of another project's kind, with any content.
func ForeignCRD(group, version, kind, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s},
  spec: {group: %[1]s, scope: %[5]s, names: {kind: %[3]s, plural: %[4]s}, versions: [{name: %[2]s, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group, version, kind, strings.ToLower(kind)+"s", scope)
}
