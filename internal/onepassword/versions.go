package onepassword

import (
	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// OlderVersion is the failure for an item that Connect serves in an older version than was read before.
func OlderVersion(item *Item, known int64) *failure.Error {
	f := failure.New(opv1.ReasonConnectUnavailable, "Connect serves version %d of item %q, which had reached version %d; "+
		"check that every Connect pod syncs with 1Password, or accept the older version by giving the annotation %s a new value",
		item.Version, item.Title, known, opv1.AnnotationRefresh)
	f.OlderVersion = true
	return f
}
