package kube

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// This file turns the errors of the Kubernetes API into failures.

// FailureOf returns the failure for any error but nil. An error that nobody has explained counts as a transient
// fault of the API server, so that none can go unreported.
func FailureOf(err error) *failure.Error {
	f, explained := errors.AsType[*failure.Error](err)
	switch {
	case err == nil, explained:
		return f
	case IsOutdated(err):
		return failure.ErrOutdated
	}
	return fault("a request", err)
}

// IsOutdated reports whether a request failed because an object has changed since it was read.
func IsOutdated(err error) bool {
	return errors.Is(err, failure.ErrOutdated) ||
		apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// IsRefused reports whether the API server or its admission rejected a request, as opposed to failing.
func IsRefused(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || IsOutdated(err) {
		return false
	}
	code := status.ErrStatus.Code
	transient := code == http.StatusUnauthorized || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests
	return (code < http.StatusInternalServerError && !transient) || strings.Contains(status.ErrStatus.Message, "webhook")
}

// SecretFailure explains the error of a request for a Secret. A refusal gets the given reason. The API server's
// own message is dropped, since a webhook or policy may put the Secret's data in it.
func SecretFailure(reason, name string, err error) error {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return nil
	case IsOutdated(err):
		return failure.ErrOutdated
	case IsRefused(err):
		return failure.New(reason, "the API server refused Secret %q (%s); check the namespace's quotas, "+
			"its admission policies and the Secret itself", name, CauseOf(err)).WithRetry()
	case answered:
		return fault(fmt.Sprintf("requests for Secret %q", name), err)
	}
	return Fault(fmt.Sprintf("requests for Secret %q", name), err)
}

// Fault returns the transient failure of some requests. The error's own text changes with each try, so it goes
// only to the log.
func Fault(what string, err error) error { return fmt.Errorf("%w: %w", fault(what, err), err) }

func fault(what string, err error) *failure.Error {
	return failure.New(opv1.ReasonWriteFailed, "the API server fails %s (%s), and the operator keeps trying; "+
		"check the API server's logs, its storage and its encryption provider", what, CauseOf(err)).Transient()
}

// refusers are the parts of the API server's messages that say who refused.
var refusers = regexp.MustCompile(`exceeded quota: [-.a-z0-9]+|ValidatingAdmissionPolicy '[-.a-z0-9]+'|` +
	`(?:admission|failed calling) webhook "[-.a-z0-9]+"|field is immutable|cannot [a-z]+ resource "[a-z/]+"`)

// CauseOf says why a request failed, without the API server's message, which can quote a Secret.
func CauseOf(err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return "no answer"
	}
	text := http.StatusText(int(status.ErrStatus.Code))
	if who := refusers.FindString(status.ErrStatus.Message); who != "" {
		text += ", " + who
	}
	return text
}
