package controllers

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/scope"
)

// errOutdated means that a reconciler acted on an object that has changed since. It is tried again quietly.
var errOutdated = errors.New("an object has changed meanwhile")

// refusal is a failure that nothing will announce the end of, such as a full quota. It is retried.
type refusal struct{ cause *failure.Error }

func (r refusal) Error() string { return r.cause.Message }
func (r refusal) Unwrap() error { return r.cause }

func isOutdated(err error) bool {
	return errors.Is(err, errOutdated) || errors.Is(err, scope.ErrClosed) ||
		apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// isRefused tells a "no" from the API server or its admission from a passing fault.
func isRefused(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || isOutdated(err) {
		return false
	}
	code := status.ErrStatus.Code
	passing := code == http.StatusUnauthorized || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests
	return (code < http.StatusInternalServerError && !passing) || strings.Contains(status.ErrStatus.Message, "webhook")
}

// refusers are the parts of the API server's messages that say who refused.
var refusers = regexp.MustCompile(`exceeded quota: [-.a-z0-9]+|ValidatingAdmissionPolicy '[-.a-z0-9]+'|` +
	`(?:admission|failed calling) webhook "[-.a-z0-9]+"|field is immutable|cannot [a-z]+ resource "secrets"`)

// secretWriteError replaces the error of writing a Secret. Its own words are never passed on, since a
// webhook or policy may put the Secret's data in them.
func secretWriteError(reason, name string, err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !ok:
		return err
	case isOutdated(err):
		return errOutdated
	}
	cause := http.StatusText(int(status.ErrStatus.Code))
	if who := refusers.FindString(status.ErrStatus.Message); who != "" {
		cause += ", " + who
	}
	if !isRefused(err) {
		return fmt.Errorf("writing Secret %q: %s", name, cause)
	}
	return refusal{failure.New(reason,
		"the API server refused Secret %q (%s); check the namespace's quotas, its admission policies and the Secret itself", name, cause)}
}

// resultFor says when to reconcile again. Only what nobody has been told of is returned, to be logged.
func resultFor(err error, request reconcile.Request, retries backoff) (reconcile.Result, error) {
	if _, refused := errors.AsType[refusal](err); refused || isOutdated(err) {
		return reconcile.Result{RequeueAfter: retries.When(request)}, nil
	}
	retries.Forget(request)
	if errors.Is(err, failure.ErrPending) || failure.From(err) != nil {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, err
}
