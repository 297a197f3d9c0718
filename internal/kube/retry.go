package kube

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// NewBackoff returns the delays between retries. The longest is well within the 30 s in which the operator
// resumes work in a namespace where its role is bound again.
func NewBackoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 20*time.Second)
}

// Retries decides when to reconcile again. The zero value is ready to use.
type Retries struct {
	once    sync.Once
	backoff workqueue.TypedRateLimiter[reconcile.Request]
}

// Limiter returns the rate limiter for a controller whose reconciles all end in Result. Unlike the default one, it
// does not start over after a reconcile that only had to wait for a read.
func (r *Retries) Limiter() workqueue.TypedRateLimiter[reconcile.Request] {
	return unforgetting{r.delays()}
}

type unforgetting struct {
	workqueue.TypedRateLimiter[reconcile.Request]
}

func (unforgetting) Forget(reconcile.Request) {}

func (r *Retries) delays() workqueue.TypedRateLimiter[reconcile.Request] {
	r.once.Do(func() { r.backoff = NewBackoff() })
	return r.backoff
}

// Result is what Reconcile returns for an error, or for nil. Only a fault of the API server is returned as an
// error, which controller-runtime logs, counts and retries.
func (r *Retries) Result(request reconcile.Request, err error) (reconcile.Result, error) {
	switch f := FailureOf(err); {
	case f == failure.ErrPending:
		return reconcile.Result{}, nil
	case f == nil || !f.Retry:
		r.delays().Forget(request)
		return reconcile.Result{}, nil
	case f.Reason == opv1.ReasonWriteFailed:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: r.delays().When(request)}, nil
}
