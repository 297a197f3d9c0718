// Package record describes the last write to a synced Secret. The Secret carries the record in its
// annotations, in the same request as its data. The item's status holds a copy, for when the Secret is
// deleted or its annotations are edited.
package record

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"hash"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secret/metadata"
	"github.com/secretscluster/operator/internal/secret/source"
)

// Record describes one write. The zero value means that nothing was written yet.
type Record struct {
	Source   source.Source
	Versions []opv1.ItemVersion
	Revision Revision
	// Digest is the result of the function Digest for the data, or empty if it is not known.
	Digest string
}

// Digest sums up a Secret's data. The mac is keyed with the token, so the result cannot be used to guess a
// value. The item's UID keeps equal data in two items from showing as equal digests.
func Digest(mac hash.Hash, item types.UID, data map[string][]byte) string {
	mac.Write([]byte(item))
	for _, key := range slices.Sorted(maps.Keys(data)) {
		_, _ = fmt.Fprintf(mac, "/%s/%d/", key, len(data[key]))
		mac.Write(data[key])
	}
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:16])
}

// Last returns the record of the last write to an item's Secret, which is nil if it does not exist.
//
// The Secret wins where it is ahead of the status: after a crash between the two writes, a lost reply, a
// restore without status, or a write by another replica. Otherwise the status wins, so that an edit or an old
// backup of the Secret does not erase what is known.
func Last(item *opv1.OnePasswordItem, secret *corev1.Secret) Record {
	inStatus := fromStatus(&item.Status)
	if secret == nil {
		return inStatus
	}
	stored := Of(secret)
	// A Secret without data has nothing newer to lose, unless the operator wrote it that way.
	credible := len(secret.Data) > 0 || (stored.Digest != "" && stored.Digest != inStatus.Digest)

	last := inStatus
	if inStatus.Revision.Count == 0 || (credible && stored.Revision.Count > inStatus.Revision.Count) {
		last = stored
		last.Source = cmp.Or(stored.Source, inStatus.Source)
	} else if cmp.Or(item.Status.SecretName, secret.Name) != secret.Name {
		// The status describes the data of the item's former Secret.
		last.Digest = stored.Digest
	}
	if credible {
		last.Versions = raised(raised(last.Versions, inStatus.Versions), stored.Versions)
	}
	return last
}

func fromStatus(status *opv1.OnePasswordItemStatus) Record {
	r := Record{Versions: status.Items, Revision: ParseRevision(status.Revision), Digest: status.DataDigest}
	// An earlier release also named a SecretsCluster that the item had never synced through.
	if status.SecretName != "" || status.Revision != "" {
		r.Source = source.Source{Cluster: status.SecretsCluster, Shared: status.Shared || status.SecretsCluster == ""}
	}
	return r
}

// Of returns the record that a Secret carries.
func Of(secret *corev1.Secret) Record {
	return Record{
		Source:   source.Parse(secret.Annotations[opv1.AnnotationSource]),
		Versions: versionsOf(&secret.ObjectMeta),
		Revision: ParseRevision(secret.Annotations[opv1.AnnotationRevision]),
		Digest:   secret.Annotations[opv1.AnnotationDataDigest],
	}
}

// Annotate puts the record on a Secret. hasPrimary is as for SetVersions.
func (r Record) Annotate(secret *metav1.ObjectMeta, hasPrimary bool) {
	SetVersions(secret, r.Versions, hasPrimary)
	metadata.SetOrRemove(secret, opv1.AnnotationSource, r.Source.String())
	metadata.SetOrRemove(secret, opv1.AnnotationRevision, r.Revision.String())
	metadata.SetOrRemove(secret, opv1.AnnotationDataDigest, r.Digest)
}

// CopyTo puts the record in a status.
func (r Record) CopyTo(status *opv1.OnePasswordItemStatus) {
	status.SecretsCluster, status.Items, status.DataDigest = r.Source.Cluster, r.Versions, r.Digest
	status.Shared = r.Source.Shared && r.Source.Cluster != ""
	if r.Revision.Count > 0 {
		status.Revision = r.Revision.String()
		status.LastChangeTime = new(metav1.NewTime(r.Revision.Time).Rfc3339Copy())
	}
}
