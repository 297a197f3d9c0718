package controllers

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secret/metadata"
)

// history is what was last written to an item's Secret.
type history struct {
	revision metadata.Revision
	digest   string
	versions []opv1.ItemVersion
}

// history trusts memory, then the status, and the Secret's annotations only where they are ahead: after a
// crash between the two writes, after a write whose reply was lost, or in a take-over.
func (r *itemRun) history(current *corev1.Secret) history {
	status := &r.item.Status
	h := history{revision: metadata.ParseRevision(status.Revision), digest: status.DataDigest, versions: status.Items}
	last := r.remembered.secret
	if last.name != "" {
		h = history{revision: last.revision, digest: last.digest, versions: last.versions}
	}
	if current == nil {
		return h
	}
	if current.Name != cmp.Or(last.name, status.SecretName) {
		// The digest is of another Secret, so a difference in this one is no repair.
		h.digest = ""
	}
	stored := metadata.ParseRevision(current.Annotations[opv1.AnnotationRevision])
	ahead := stored.Count > h.revision.Count && (last.name == "" || r.remembered.replyLost)
	if ahead || h.revision.Count == 0 {
		h = history{revision: stored, versions: metadata.RecordedVersions(&current.ObjectMeta)}
	}
	return h
}

// versionOf returns the version of an item that was last written, or 0.
func (h history) versionOf(item *onepassword.Item) int64 {
	for _, v := range h.versions {
		if v.ItemID == item.ID && v.VaultID == item.VaultID {
			return v.Version
		}
	}
	return 0
}

// refuseOlder covers what a new watcher cannot know: that a Connect replica lags behind the Secret.
func (r *itemRun) refuseOlder(h history, items []*onepassword.Item) error {
	for _, item := range items {
		if written := h.versionOf(item); item.Version > 0 && item.Version < written {
			if r.remembered.olderSince = cmp.Or(r.remembered.olderSince, time.Now()); time.Since(r.remembered.olderSince) < r.blip {
				return failure.ErrOutdated
			}
			return onepassword.OlderVersion(item, written)
		}
	}
	r.remembered.olderSince = time.Time{}
	return nil
}

// revisionFor moves the revision on where the data changes, and not where it is put back.
func (h history) revisionFor(current *corev1.Secret, wanted wantedSecret) metadata.Revision {
	now := time.Now()
	inPlace := current != nil && sameData(current.Data, wanted.data)
	edited := slices.ContainsFunc(wanted.inputs.Items, func(item *onepassword.Item) bool {
		return h.versionOf(item) > 0 && item.Version > h.versionOf(item)
	})
	switch {
	case h.revision.Count == 0:
		first := h.revision.Next(now)
		// In a take-over, only an edit in 1Password that the official operator missed is a change.
		if current != nil && !inPlace && edited {
			return first.Next(now)
		}
		return first
	case wanted.digest == h.digest:
		return h.revision
	case inPlace && (h.digest == "" || !edited):
		// Only the digest's key is new. After an edit in 1Password, someone has put in the new data by hand.
		return h.revision
	}
	return h.revision.Next(now)
}
