package secretplan

import (
	"crypto/sha256"
	"fmt"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// Requests are the values of an annotation that a status records as handled. So each acts once, even if Git puts it back.
type Requests struct {
	last    *string
	earlier *[]string
}

// keptRequests bounds a status. A value that is put back counts as the last again.
const keptRequests = 32

// Refreshes returns those of an item's refresh annotation.
func Refreshes(status *opv1.OnePasswordItemStatus) Requests {
	return Requests{&status.LastRefresh, &status.EarlierRefreshes}
}

// Undos returns those of an item's undo annotation.
func Undos(status *opv1.OnePasswordItemStatus) Requests {
	return Requests{&status.LastUndo, &status.EarlierUndos}
}

// PushRefreshes returns those of a push's refresh annotation.
func PushRefreshes(status *opv1.OnePasswordPushStatus) Requests {
	return Requests{&status.LastRefresh, &status.EarlierRefreshes}
}

// IsOpen reports whether a value asks for something that was not yet handled.
func (r Requests) IsOpen(value string) bool {
	return value != "" && value != *r.last && !slices.Contains(*r.earlier, requestDigest(value))
}

// Note records a value as handled.
func (r Requests) Note(value string) {
	if value == "" || value == *r.last {
		return
	}
	earlier := slices.DeleteFunc(slices.Clone(*r.earlier), func(d string) bool { return d == requestDigest(value) })
	if *r.last != "" {
		earlier = append(earlier, requestDigest(*r.last))
	}
	*r.last, *r.earlier = value, earlier[max(len(earlier)-keptRequests, 0):]
}

// NoteReturn keeps a value that was put back from being forgotten.
func (r Requests) NoteReturn(value string) {
	if !r.IsOpen(value) {
		r.Note(value)
	}
}

func requestDigest(value string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(value))) }

// IsRefreshing reports whether an item's refresh annotation has a value that was not yet carried out.
func IsRefreshing(item *opv1.OnePasswordItem) bool {
	return Refreshes(&item.Status).IsOpen(item.Annotations[opv1.AnnotationRefresh])
}
