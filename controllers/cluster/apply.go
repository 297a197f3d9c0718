package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/apierror"
	"github.com/secretscluster/operator/internal/kube/infra"
	"github.com/secretscluster/operator/internal/kube/owner"
	"github.com/secretscluster/operator/internal/kube/reconciler"
)

// +kubebuilder:rbac:groups="",resources=services;serviceaccounts,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list;watch;create;update;delete

// faultsToReport is how many passing faults in a row, about 13 s of them, are reported as a refusal.
const faultsToReport = 8

// appliedServer holds the two objects that the connection depends on: the Service if it is owned and as it
// should be, since an edited one could lead anywhere, and the Deployment if it is owned.
type appliedServer struct {
	service    *corev1.Service
	deployment *appsv1.Deployment
}

func (r *run) infraKey() client.ObjectKey {
	return client.ObjectKey{Namespace: r.cluster.Namespace, Name: infra.Name(r.cluster)}
}

// apply brings each object into line, and returns the first that could not be. Wrong inputs deploy
// nothing, and leave a running server its Secret and its pods.
func (r *run) apply(ctx context.Context, server infra.Server, inputsAreRight bool) (appliedServer, error) {
	var applied appliedServer
	if d := (&appsv1.Deployment{}); r.Cached.Get(ctx, r.infraKey(), d) == nil && metav1.IsControlledBy(d, r.cluster) {
		applied.deployment = d
	} else if !inputsAreRight {
		return applied, nil
	}
	var first error
	if server.DigestKey, first = r.digestKey(ctx); first != nil {
		return appliedServer{}, first
	}
	services := server.Services()
	for _, service := range services {
		holdsInputs := service.Kind() == "Secret" || service.Kind() == "Deployment"
		// Pods are not started, or rolled, beside a stranger's object or without one of their own.
		if !service.Wanted() || (holdsInputs && (!inputsAreRight || first != nil)) {
			continue
		}
		object, err := r.ensure(ctx, service)
		if err != nil && failure.From(err) == nil {
			return appliedServer{}, err
		}
		switch o := object.(type) {
		case *corev1.Service:
			applied.service = o
		case *appsv1.Deployment:
			applied.deployment = o
		}
		first = cmp.Or(first, err)
	}
	return applied, cmp.Or(first, r.prune(ctx, services))
}

func (r *run) digestKey(ctx context.Context) ([]byte, error) {
	if r.state.digestKey == nil {
		owned, err := r.secret(ctx, infra.Name(r.cluster))
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		r.state.digestKey = []byte(rand.Text())
		if err == nil && metav1.IsControlledBy(owned, r.cluster) && len(owned.Data[infra.DigestKeyKey]) >= len(r.state.digestKey) {
			r.state.digestKey = owned.Data[infra.DigestKeyKey]
		}
	}
	return r.state.digestKey, nil
}

func (r *run) current(ctx context.Context, service infra.Service) (client.Object, error) {
	object := service.Empty()
	if _, isSecret := object.(*corev1.Secret); isSecret {
		return r.secret(ctx, infra.Name(r.cluster))
	}
	return object, r.Cached.Get(ctx, r.infraKey(), object)
}

// ensure creates or repairs an object. It compares the object itself, as a stored hash would miss an edit.
func (r *run) ensure(ctx context.Context, service infra.Service) (client.Object, error) {
	current, err := r.current(ctx, service)
	switch {
	case apierrors.IsNotFound(err):
		object := service.Empty()
		service.Shape(object)
		object.SetOwnerReferences([]metav1.OwnerReference{owner.Controller(r.cluster, opv1.KindSecretsCluster)})
		return r.written(ctx, service, object, "Created", r.Live.Create(ctx, object))
	case err != nil:
		return nil, err
	case !metav1.IsControlledBy(current, r.cluster):
		return nil, failure.New(opv1.ReasonResourceConflict,
			"%s %q exists and is not this SecretsCluster's, so it is left alone; delete it, or give the SecretsCluster another name",
			service.Kind(), current.GetName())
	}

	object := current.DeepCopyObject().(client.Object)
	if service.Shape(object); equality.Semantic.DeepEqual(object, current) {
		return current, nil
	}
	if err = r.Live.Update(ctx, object); err == nil && object.GetResourceVersion() == current.GetResourceVersion() {
		// The difference was a mutating webhook's, which has made it again.
		return object, nil
	}
	return r.written(ctx, service, object, "Updated", err)
}

// prune deletes the owned objects that the spec no longer asks for.
func (r *run) prune(ctx context.Context, services []infra.Service) error {
	for _, service := range services {
		if service.Wanted() {
			continue
		}
		object, err := r.current(ctx, service)
		if err == nil && metav1.IsControlledBy(object, r.cluster) && object.GetDeletionTimestamp() == nil {
			_, err = r.written(ctx, service, object, "Deleted", r.Live.Delete(ctx, object, reconciler.Unchanged(object)))
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (r *run) written(ctx context.Context, service infra.Service, object client.Object, done string, err error) (client.Object, error) {
	name := infra.Name(r.cluster)
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered && !apierror.IsOutdated(err) {
		r.state.failedWrites++
	}
	switch {
	case err == nil:
		r.state.failedWrites = 0
		r.Events.Normal(ctx, r.cluster, done, "%s %s %q", done, service.Kind(), name)
		return object, nil
	case service.Kind() == "Secret":
		return nil, apierror.OfSecret(opv1.ReasonResourceRefused, name, err)
	case apierror.IsRefused(err), r.state.failedWrites >= faultsToReport && !apierror.IsOutdated(err):
		return nil, failure.New(opv1.ReasonResourceRefused,
			"the API server refused %s %q; correct spec.connect, or the quota or policy: %.1000s", service.Kind(), name, err.Error()).WithRetry()
	}
	return nil, err
}

func stuckRollout(deployment *appsv1.Deployment) string {
	for _, c := range deployment.Status.Conditions {
		if (c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue) ||
			(c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse) {
			return fmt.Sprintf("Deployment %q cannot bring up its new pods; check spec.connect, the credentials, and quotas and policies: %.1000s",
				deployment.Name, c.Message)
		}
	}
	return ""
}

func podsUnavailable(deployment *appsv1.Deployment, stuck string) error {
	if deployment.Status.AvailableReplicas > 0 {
		return nil
	}
	return &failure.Error{Reason: opv1.ReasonPodsUnavailable, Message: cmp.Or(stuck,
		fmt.Sprintf("Deployment %q has no available pod; if that lasts, look at its pods' events and logs", deployment.Name))}
}
