// Package failure provides the one error type of the reconcilers. It gives a condition's reason, a message
// that names the cause and the next step, and whether to retry. A message never holds a value, a token or
// text from Connect.
package failure

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// Error is a failure that is safe to show in a status, an event or a log.
type Error struct {
	// Reason is empty where there is nothing to report.
	Reason  string
	Message string
	// Retry means that no event will announce the end of the failure, so the reconciler must try again.
	Retry bool
	// Tentative marks a failure that may be transient. A new object shows it at once. An object that already
	// has a result shows it only if it lasts.
	Tentative bool
	// OlderVersion means that Connect serves an older version of an item than was read before. Once that is reported, a
	// refresh accepts it.
	OlderVersion bool
	// more is the end of Message that lists further failures.
	more string
}

// The failures that are not reported.
var (
	// ErrPending means that a read from Connect is under way. The caller is woken when it ends.
	ErrPending = &Error{Message: "waiting for Connect"}
	// ErrOutdated means that a reconciler acted on an object that has changed since.
	ErrOutdated = &Error{Message: "an object has changed meanwhile", Retry: true, Tentative: true}
)

func (e *Error) Error() string { return e.Message }

// New returns a failure with a formatted message.
func New(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// WithRetry returns a copy that is retried.
func (e *Error) WithRetry() *Error {
	c := *e
	c.Retry = true
	return &c
}

// Transient returns a copy that is retried, and tentative.
func (e *Error) Transient() *Error {
	c := e.WithRetry()
	c.Tentative = true
	return c
}

// Confirmed returns a copy that is not tentative.
func (e *Error) Confirmed() *Error {
	c := *e
	c.Tentative = false
	return &c
}

// From returns the failure in err, or nil if err holds none that has a reason.
func From(err error) *Error {
	if f, ok := errors.AsType[*Error](err); ok && f != nil && f.Reason != "" {
		return f
	}
	return nil
}

// At puts the place where it happened before a failure's message. Other errors are returned unchanged.
func At(place string, err error) error {
	f := From(err)
	if f == nil {
		return err
	}
	c := *f
	c.Message = place + ": " + f.Message
	return &c
}

// Names lists names for a message, quoted, and cut off where there are very many.
func Names(names []string) string {
	const most = 60
	if len(names) == 0 {
		return "none"
	}
	quoted := make([]string, 0, most+1)
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.100q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// WithNotes appends the notes that are not empty to a message.
func WithNotes(message string, notes ...string) string {
	return strings.Join(slices.DeleteFunc(append([]string{message}, notes...), func(s string) bool { return s == "" }), ". Note: ")
}

// RefreshCommand is the command that refreshes an item (opi) or a push (oppush).
func RefreshCommand(kind string, object metav1.Object) string {
	return AnnotateCommand(kind, object, opv1.AnnotationRefresh)
}

// AnnotateCommand is the command that gives an object's annotation a new value.
func AnnotateCommand(kind string, object metav1.Object, annotation string) string {
	return fmt.Sprintf(`kubectl -n %s annotate --overwrite %s %s %s="$(date +%%s)"`, object.GetNamespace(), kind, object.GetName(), annotation)
}

// Has reports whether an error is a failure with this reason.
func Has(err error, reason string) bool {
	f := From(err)
	return f != nil && f.Reason == reason
}

// UpstreamLostText is what an item or a push says while Connect serves only its local copy.
const UpstreamLostText = "Connect has lost its link to 1Password, so changes do not arrive; " +
	"check its route to 1Password and its logs"
