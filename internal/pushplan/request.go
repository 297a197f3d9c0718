package pushplan

import (
	"maps"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// This file reads the rotate annotation.

// keptRequests is how many of its values are remembered. A GitOps tool may put back the one before, which asks for nothing.
const keptRequests = 8

// RequestOf returns the digest of a push's rotate annotation, or "" if it has none.
func RequestOf(push *opv1.OnePasswordPush) string {
	if value := push.Annotations[opv1.AnnotationRotate]; value != "" {
		return shortSum(value)
	}
	return ""
}

// NoteRequest records the annotation's present value as handled.
func NoteRequest(push *opv1.OnePasswordPush, status *opv1.OnePasswordPushStatus) {
	if request := RequestOf(push); request != "" {
		all := append(slices.DeleteFunc(status.RotateRequests, func(r string) bool { return r == request }), request)
		status.RotateRequests = all[max(len(all)-keptRequests, 0):]
	}
}

// IsSetUpToRotate reports whether a field has a schedule or a previous field.
func IsSetUpToRotate(recipe opv1.Recipe) bool {
	return recipe.RotateEvery != nil || recipe.PreviousField != ""
}

// RotatedOnRequest returns the fields that the annotation rotates: those that are set up for rotation, or else all. A key
// beside them that has neither a schedule nor a previous field may protect stored data.
func RotatedOnRequest(push *opv1.OnePasswordPush) []string {
	all := slices.Sorted(maps.Keys(push.Spec.Generate))
	if some := slices.DeleteFunc(slices.Clone(all), func(label string) bool { return !IsSetUpToRotate(push.Spec.Generate[label]) }); len(some) > 0 {
		return some
	}
	return all
}

// openRequest returns the digest of the annotation if that asks for a field to be rotated.
func (in Input) openRequest(label string) string {
	request := RequestOf(in.push)
	if request == "" || slices.Contains(in.Status.RotateRequests, request) || !slices.Contains(RotatedOnRequest(in.push), label) {
		return ""
	}
	return request
}
