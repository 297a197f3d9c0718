package failure

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// MaxJoined is how many failures one message lists.
const MaxJoined = 5

// Join returns the error that says most: a confirmed failure, then a tentative one, then ErrPending. Of equals
// it returns the first, followed by any others that are mistakes in a spec, so that a user can correct them all
// at once. It returns nil if all are nil.
func Join(errs ...error) error {
	var first error
	for _, err := range errs {
		if rank(err) > rank(first) {
			first = err
		}
	}
	if !isMistake(first) {
		return first
	}
	var messages []string
	for _, err := range errs {
		if rank(err) == rank(first) && isMistake(err) && !slices.Contains(messages, From(err).Message) {
			messages = append(messages, From(err).Message)
		}
	}
	if more := len(messages) - MaxJoined; more > 0 {
		messages = append(messages[:MaxJoined], fmt.Sprintf("%d more", more))
	}
	joined := *From(first)
	joined.Message = strings.Join(messages, ". Also: ")
	joined.more += joined.Message[len(messages[0]):]
	return &joined
}

// First returns an error's message without the further failures that Join has added.
func First(err error) string {
	if f := From(err); f != nil {
		return strings.TrimSuffix(err.Error(), f.more)
	}
	return err.Error()
}

func rank(err error) int {
	switch f := From(err); {
	case err == nil:
		return 0
	case errors.Is(err, ErrPending):
		return 1
	case f != nil && f.Tentative:
		return 2
	}
	return 3
}

// isMistake reports whether a failure is about one place in a spec. Others, such as an outage or the size
// limit, would be repeated for each place.
func isMistake(err error) bool {
	f := From(err)
	return f != nil && slices.Contains([]string{
		opv1.ReasonVaultNotFound, opv1.ReasonVaultNotAllowed, opv1.ReasonItemNotFound,
		opv1.ReasonFieldNotFound, opv1.ReasonFieldAmbiguous, opv1.ReasonTemplateError,
	}, f.Reason)
}
