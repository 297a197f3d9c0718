package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// initialWait covers the five seconds that several API servers take to serve a new CRD, and the Role's arrival.
const initialWait = 20 * time.Second

// CreateInitial creates the SecretsCluster that the Helm chart could not, unless it exists. The manifest is JSON in base64, since the
// kubelet would expand $(NAMESPACE) in a variable.
func CreateInitial(ctx context.Context, config *rest.Config, manifest string) error {
	cluster := &unstructured.Unstructured{}
	text, err := base64.StdEncoding.DecodeString(manifest)
	if err != nil || cluster.UnmarshalJSON(text) != nil {
		return errors.New("--initial-secretscluster is not a manifest as JSON in base64")
	}
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	clusters := api.Resource(opv1.GroupVersion.WithResource("secretsclusters")).Namespace(cluster.GetNamespace())
	if wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, initialWait, true, func(context.Context) (bool, error) {
		if _, err = clusters.Get(ctx, cluster.GetName(), metav1.GetOptions{}); apierrors.IsNotFound(err) {
			// Under its name, Helm's next upgrade owns the fields.
			_, err = clusters.Apply(ctx, cluster.GetName(), cluster, metav1.ApplyOptions{FieldManager: "helm"})
		}
		return err == nil, nil
	}) != nil {
		return fmt.Errorf("SecretsCluster %q cannot be created; correct sharedCluster.spec, and run helm upgrade: %w", cluster.GetName(), err)
	}
	return nil
}
