package sandbox

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

func refuse(format string, args ...any) error {
	return failure.New(opv1.ReasonTemplateError, format, args...)
}

func refuseAt(position, format string, args ...any) error {
	return at(position, refuse(format, args...))
}

func at(position string, err error) error {
	if position == "" {
		return err
	}
	return failure.At(position, err)
}

var location = regexp.MustCompile(`^(?:template: )?` + rootName + `:(\d+)(?::(\d+))?(?:: )?`)

// splitPosition splits one of text/template's messages into its position, reworded, and the rest.
func splitPosition(message string) (position, rest string) {
	m := location.FindStringSubmatch(message)
	if m == nil {
		return "", message
	}
	position = "line " + m[1]
	if column, err := strconv.Atoi(m[2]); err == nil {
		position += fmt.Sprintf(", column %d", column+1)
	}
	return position, message[len(m[0]):]
}

// parseError may repeat the parser's words, since it has seen no value.
func parseError(err error) error {
	position, rest := splitPosition(err.Error())
	if strings.HasPrefix(rest, "bad character") {
		rest += `; write a name with other characters than letters, digits and '_' as index .Fields "the-name"`
	}
	return refuseAt(position, "%.300s", rest)
}

// explanations replace text/template's own messages, several of which print the value at fault.
var explanations = []struct{ match, message string }{
	{"wrong number of args", "a function has too many or too few arguments"},
	{"wrong type for value", `an argument has the wrong type or place; get and hasKey take the group first, as in get .Fields "NAME"`},
	{"can't give argument to non-function", "only a function takes arguments; is a '|' missing?"},
	{"range can't iterate", "range needs a list, a number or a group such as .Fields; splitList makes a list of text"},
	{"for comparison", "these cannot be compared; every field is text, so put a number in quotes"},
	{"error calling slice", "slice reaches outside its argument"},
	{"not defined", "no template of this name is defined"},
	{": expected ", "an argument has the wrong type"},
}

func execError(err error) error {
	position, rest := splitPosition(err.Error())
	if errors.Is(err, failure.ErrPending) {
		return failure.ErrPending
	}
	if f := failure.From(err); f != nil {
		return at(position, f)
	}
	for _, e := range explanations {
		if strings.Contains(rest, e.match) {
			return refuseAt(position, "%s", e.message)
		}
	}
	return refuseAt(position, "this cannot be evaluated; check the functions and their arguments")
}
