package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// Setting is one place's say on whether a workload rolls.
type Setting struct {
	// Place names it in a warning.
	Place string
	// Read returns its value, or "" where it is not set. It is only called if no earlier setting decides.
	Read func() (string, error)
	// DeploymentsOnly means that a yes is passed over for other kinds. The official operator rolls nothing
	// else, so its settings must not start to roll a database.
	DeploymentsOnly bool
}

// Decide lets the first setting that is set decide. One that is unreadable means no, with a warning.
func Decide(kind *Kind, settings ...Setting) (roll bool, warning string, err error) {
	for _, setting := range settings {
		text, err := setting.Read()
		if err != nil {
			return false, "", err
		}
		if text == "" {
			continue
		}
		yes, warning := ParseAutoRestart(setting.Place, text)
		if !yes || !setting.DeploymentsOnly || kind.InheritsOptIn {
			return yes, warning, nil
		}
	}
	return false, "", nil
}

// ParseAutoRestart reads a Go boolean in any letter case. Other text, unless empty, gets a warning.
func ParseAutoRestart(place, text string) (yes bool, warning string) {
	yes, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil && text != "" {
		return false, fmt.Sprintf("the annotation %s of %s is %.40q, which counts as false; write true or false",
			opv1.AnnotationAutoRestart, place, text)
	}
	return yes, ""
}

// Mark is how a pod template records that it has rolled for a revision of a Secret.
func Mark(secret, revision string) string { return secret + "=" + revision }

// HasRolledFor reports whether the pod template has the mark.
func (w Workload) HasRolledFor(mark string) bool {
	return slices.Contains(strings.Split(w.Template.Annotations[opv1.AnnotationRollout], ","), mark)
}

// RolloutAnnotation is the value that holds these marks.
func RolloutAnnotation(marks []string) string {
	return strings.Join(slices.Sorted(slices.Values(marks)), ",")
}
