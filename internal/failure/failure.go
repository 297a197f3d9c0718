// Package failure provides the error that a user gets to see: a condition's reason, and a message that
// names the cause and the next step. A message never holds a value, a token or text from a server.
package failure

import (
	"errors"
	"fmt"
	"strings"
)

// ErrPending means that an answer is on its way, and the caller will be woken for it.
var ErrPending = errors.New("waiting for Connect")

// Error is a failure that is safe to show in a status, an event or a log.
type Error struct {
	Reason  string
	Message string
	// Tentative marks what may yet turn out to be a blip. It is told to an object that is still waiting
	// for its first answer, and does not disturb one that has its answer.
	Tentative bool
}

func (e *Error) Error() string { return e.Message }

// New returns a failure with a formatted message.
func New(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// From returns the failure in err, or nil if there is none.
func From(err error) *Error {
	f, _ := errors.AsType[*Error](err)
	return f
}

// At puts the place where it happened before a failure's message. Other errors pass unchanged.
func At(place string, err error) error {
	f := From(err)
	if f == nil {
		return err
	}
	return &Error{Reason: f.Reason, Message: place + ": " + f.Message, Tentative: f.Tentative}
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
