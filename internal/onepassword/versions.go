package onepassword

import (
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

const acceptOlderHint = "check that every Connect pod syncs with 1Password, or accept the older version by giving the annotation " +
	opv1.AnnotationRefresh + " a new value"

// OlderVersion is the failure for an item that Connect serves in an older version than was read before.
func OlderVersion(item *Item, known int64) *failure.Error {
	return failure.New(opv1.ReasonConnectUnavailable, "Connect serves version %d of item %q, which had reached version %d; %s",
		item.Version, item.Title, known, acceptOlderHint)
}

// IsOlderVersion reports whether a message, such as that of a condition, comes from OlderVersion.
func IsOlderVersion(message string) bool { return strings.Contains(message, acceptOlderHint) }
