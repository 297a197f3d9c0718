package manifests

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/secretscluster/operator/internal/failure"
)

// Finding is something to tell the user about a place in the input.
type Finding struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Object is KIND/NAME or KIND/NAMESPACE/NAME.
	Object  string `json:"object,omitempty"`
	Message string `json:"message"`
	// Warning means that it does not fail the command.
	Warning bool `json:"warning,omitempty"`
}

func (f Finding) String() string {
	place := f.File
	if f.Line > 0 {
		place += fmt.Sprint(":", f.Line)
	}
	if f.Object != "" {
		place += ": " + f.Object
	}
	if f.Warning {
		place += ": warning"
	}
	return Printable(place + ": " + f.Message)
}

// Printable escapes the characters that could steer a terminal, or start a line.
func Printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// FailsWith reports whether a finding is an error in the object, or in its whole document.
func (o Object) FailsWith(f Finding) bool {
	return !f.Warning && f.File == o.Document.File.Name && f.Line == o.Document.FirstLine() && (f.Object == "" || f.Object == path.Join(o.Kind, o.Namespace, o.Name))
}

// Error returns the finding for an error in the object.
func (o Object) Error(err error) Finding {
	message := err.Error()
	if f := failure.From(err); f != nil {
		message = f.Reason + ": " + f.Message
	}
	return Finding{File: o.Document.File.Name, Line: o.Document.FirstLine(), Object: path.Join(o.Kind, o.Namespace, o.Name), Message: message}
}

// Warnings returns a finding for each of some warnings about the object.
func (o Object) Warnings(messages ...string) []Finding {
	findings := make([]Finding, len(messages))
	for i, message := range messages {
		findings[i] = o.Error(errors.New(message))
		findings[i].Warning = true
	}
	return findings
}

// Objects returns the objects of some files, and a finding for whatever cannot be read and may hold one of a group.
func Objects(all []*File, group string) (objects []Object, findings []Finding) {
	for _, file := range all {
		if file.Err != nil {
			findings = append(findings, Finding{File: file.Name, Message: file.Err.Error()})
		}
		for _, d := range file.Documents {
			if objects = append(objects, d.Objects...); d.Matters(group) {
				findings = append(findings, Finding{File: file.Name, Line: d.FirstLine(), Message: d.Err.Error()})
			}
		}
	}
	return objects, findings
}

// CountErrors counts the findings that are not warnings.
func CountErrors(findings []Finding) int {
	return len(slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Warning }))
}
