package cluster

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
)

// +kubebuilder:rbac:groups="",resources=services;serviceaccounts,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list;watch;create;update;delete

// objectState is what is kept about one of the server's objects between two runs.
type objectState struct {
	// desiredHash is that of the object as the operator last wanted it.
	desiredHash [sha256.Size]byte
	// mutationHash is that of the changes which admission made to the last write. Undoing those would never end.
	mutationHash [sha256.Size]byte
	// superseded is the resourceVersion that the last write replaced.
	superseded string
	repairs    kube.Repairs
}

func (r *run) infraKey() client.ObjectKey {
	return client.ObjectKey{Namespace: r.cluster.Namespace, Name: infra.Name(r.cluster)}
}

func (r *run) ownDeployment(ctx context.Context) *appsv1.Deployment {
	if d := (&appsv1.Deployment{}); r.Cached.Get(ctx, r.infraKey(), d) == nil && metav1.IsControlledBy(d, r.cluster) {
		return d
	}
	return nil
}

// apply makes each object what the spec asks for, and returns the first failure. Invalid inputs deploy
// nothing, and leave a running server its Secret and its pods.
func (r *run) apply(ctx context.Context, server infra.Server, inputsAreValid bool) error {
	var first error
	if r.cluster.Spec.External == nil {
		if !inputsAreValid && r.ownDeployment(ctx) == nil {
			return nil
		}
		server.DigestKey, first = r.loadDigestKey(ctx)
	}
	services := server.Services()
	for _, service := range services {
		holdsInputs := service.Kind() == "Secret" || service.Kind() == "Deployment"
		// Pods are not started or rolled while another of the server's objects is foreign or missing.
		if service.Wanted() && (!holdsInputs || (inputsAreValid && first == nil)) {
			first = mostTelling(first, r.ensure(ctx, service))
		}
	}
	return mostTelling(first, r.prune(ctx, services), r.contested(services))
}

func (r *run) loadDigestKey(ctx context.Context) ([]byte, error) {
	if r.digestKey == nil {
		owned, err := r.secret(ctx, infra.Name(r.cluster))
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		r.digestKey = []byte(rand.Text())
		if err == nil && metav1.IsControlledBy(owned, r.cluster) && len(owned.Data[infra.DigestKeyKey]) >= len(r.digestKey) {
			r.digestKey = owned.Data[infra.DigestKeyKey]
		}
	}
	return r.digestKey, nil
}

func (r *run) current(ctx context.Context, service infra.Service) (client.Object, error) {
	object := service.Empty()
	if _, isSecret := object.(*corev1.Secret); isSecret {
		return r.secret(ctx, infra.Name(r.cluster))
	}
	return object, r.Cached.Get(ctx, r.infraKey(), object)
}

// ensure creates or repairs an object. It compares the object itself, as a stored hash would miss an edit.
func (r *run) ensure(ctx context.Context, service infra.Service) error {
	current, err := r.current(ctx, service)
	missing := apierrors.IsNotFound(err)
	switch {
	case missing:
		current = service.Empty()
		current.SetOwnerReferences([]metav1.OwnerReference{secretplan.ControllerRef(r.cluster, opv1.KindSecretsCluster)})
	case err != nil:
		return err
	case !metav1.IsControlledBy(current, r.cluster):
		return failure.New(opv1.ReasonResourceConflict,
			"%s %q exists and is not this SecretsCluster's, so it is left alone; delete it, or give the SecretsCluster another name",
			service.Kind(), current.GetName())
	}

	known, object := r.objectState(service), shaped(service, current)
	if equality.Semantic.DeepEqual(object, current) {
		known.repairs.Intact()
		return nil
	}
	desiredHash := differenceHash(service.Empty(), shaped(service, service.Empty()))
	isRepair := desiredHash == known.desiredHash
	if isRepair && !missing && differenceHash(current, object) == known.mutationHash {
		known.repairs.Intact()
		return r.checkMutation(current)
	}
	if isRepair && known.repairs.Wait(time.Now(), r.Grace) > 0 {
		return nil
	}

	if missing {
		err = r.written(ctx, service, "Created", r.Live.Create(ctx, object))
	} else if err = r.Live.Update(ctx, object); err != nil || object.GetResourceVersion() != current.GetResourceVersion() {
		err = r.written(ctx, service, "Updated", err)
	}
	if err != nil {
		return err
	}
	if object.GetResourceVersion() != current.GetResourceVersion() {
		known.superseded = current.GetResourceVersion()
	}
	if isRepair {
		known.repairs.Repaired(time.Now())
	}
	known.desiredHash, known.mutationHash = desiredHash, differenceHash(object, shaped(service, object))
	return r.checkMutation(object)
}

func (r *run) objectState(service infra.Service) *objectState {
	if r.objects[service.Kind()] == nil {
		r.objects[service.Kind()] = &objectState{}
	}
	return r.objects[service.Kind()]
}

func shaped(service infra.Service, object client.Object) client.Object {
	object = object.DeepCopyObject().(client.Object)
	service.Shape(object)
	return object
}

// differenceHash sums up how two objects differ. It takes both directions, since a merge patch says only what
// a list becomes and not what it was.
func differenceHash(a, b client.Object) [sha256.Size]byte {
	// Objects of the API's own types always marshal.
	there, _ := client.MergeFrom(a).Data(b)
	back, _ := client.MergeFrom(b).Data(a)
	return sha256.Sum256(append(there, back...))
}

// checkMutation fails for the one change by admission that cannot be tolerated.
func (r *run) checkMutation(stored client.Object) error {
	if service, ok := stored.(*corev1.Service); ok && !infra.LeadsToServer(service, r.cluster) {
		return failure.New(opv1.ReasonResourceRefused, "an admission policy or webhook changes the selector or type of Service %q, "+
			"so no token is sent there; exempt the Service from it, and then delete the Service", service.Name)
	}
	return nil
}

// contested fails while the repairs of an object are being slowed down.
func (r *run) contested(services []infra.Service) error {
	for _, service := range services {
		repairs := &r.objectState(service).repairs
		repairs.Settle(time.Now(), r.Grace)
		if service.Wanted() && repairs.Contested() {
			return failure.New(opv1.ReasonResourceConflict, "something else keeps changing %s %q, so repairs are slowed down; "+
				"stop that writer, or make its change through %s", service.Kind(), infra.Name(r.cluster), infra.SpecField(r.cluster)).WithRetry()
		}
	}
	return nil
}

// prune deletes the owned objects that the spec no longer asks for.
func (r *run) prune(ctx context.Context, services []infra.Service) error {
	for _, service := range services {
		if service.Wanted() {
			continue
		}
		object, err := r.current(ctx, service)
		if err == nil && metav1.IsControlledBy(object, r.cluster) && object.GetDeletionTimestamp() == nil {
			err = r.written(ctx, service, "Deleted", r.Live.Delete(ctx, object, kube.Unchanged(object)))
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// written reports a write in an Event, or explains its error.
func (r *run) written(ctx context.Context, service infra.Service, done string, err error) error {
	switch name := infra.Name(r.cluster); {
	case err == nil:
		r.Events.Normal(ctx, r.cluster, done, "%s %s %q", done, service.Kind(), name)
		return nil
	case kube.IsOutdated(err):
		return failure.ErrOutdated
	case service.Kind() == "Secret":
		return kube.SecretFailure(opv1.ReasonResourceRefused, name, err)
	case kube.IsRefused(err):
		return failure.New(opv1.ReasonResourceRefused,
			"the API server refused %s %q; correct %s, or the quota or policy: %.1000s", service.Kind(), name, infra.SpecField(r.cluster), err.Error()).WithRetry()
	default:
		return kube.Fault(fmt.Sprintf("requests for %s %q", service.Kind(), name), err)
	}
}
