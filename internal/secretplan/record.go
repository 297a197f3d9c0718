package secretplan

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash"
	"hash/crc32"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"

	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/source"
)

// This file describes the last write to a synced Secret. The Secret carries the record in its
// annotations, in the same request as its data. The item's status holds a copy, for when the Secret is
// deleted or its annotations are edited.

// Record describes one write. The zero value means that nothing was written yet.
type Record struct {
	Source   source.Source
	Versions []opv1.ItemVersion
	// Untagged holds the items that have left a selection, each with the version in which it lacked the tags.
	Untagged []opv1.ItemVersion
	Revision Revision
	// Digest is the result of the function Digest for the data, or empty if it is not known.
	Digest string
	// Keys are those that the revision has changed, or nil if they are not known.
	Keys *opv1.KeyChanges
	// Undone is the digest of the data that an undo has taken back, for as long as the Secret keeps its previous data.
	// Versions are then still those of 1Password.
	Undone string
	// Paths and SecretUID are kept only in the status.
	Paths     []opv1.ResolvedPath
	SecretUID types.UID
	// Adopted is the Secret's annotation opv1.AnnotationAdopted.
	Adopted bool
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

// KeyOf identifies the key of a digest function.
func KeyOf(digest func(map[string][]byte) string) int32 { return shortHash([]byte(digest(nil))) }

// SpecHash sums up the part of an item that shapes its Secret's data.
func SpecHash(item *opv1.OnePasswordItem) int32 {
	spec := item.Spec
	shaping := opv1.OnePasswordItemSpec{
		ItemPath: spec.ItemPath, From: spec.From, SecretsClusterRef: spec.SecretsClusterRef, Data: spec.Data,
		IncludeAllFields: spec.IncludeAllFields, AllowEmptyValues: spec.AllowEmptyValues, IncludeEmptyKeys: spec.IncludeEmptyKeys,
	}
	if spec.Template != nil && len(spec.Template.Data) > 0 {
		shaping.Template = &opv1.SecretTemplate{Data: spec.Template.Data}
	}
	// A spec always encodes.
	text, _ := json.Marshal(shaping)
	return shortHash(append(text, item.Type...))
}

// shortHash is never 0, which a status has for none.
func shortHash(text []byte) int32 { return max(int32(crc32.ChecksumIEEE(text)>>1), 1) }

// lastRecord returns the record of the last write to an item's Secret, which is nil if it does not exist.
//
// The Secret wins where it is ahead of the status: after a crash between the two writes, a lost reply, a
// restore without status, or a write by another replica. Otherwise the status wins, so that an edit or an old
// backup of the Secret does not erase what is known.
func lastRecord(item *opv1.OnePasswordItem, secret *corev1.Secret) Record {
	inStatus := fromStatus(&item.Status)
	if secret == nil {
		return inStatus
	}
	stored := RecordOf(secret)
	// A Secret without data has nothing newer to lose, unless the operator wrote it that way.
	credible := len(secret.Data) > 0 || (stored.Digest != "" && stored.Digest != inStatus.Digest)

	last := inStatus
	if inStatus.Revision.Count == 0 || (credible && stored.Revision.Count > inStatus.Revision.Count) {
		last = stored
		last.Source = cmp.Or(stored.Source, inStatus.Source)
		// The status still says which paths there are, but not where they have led.
		for _, known := range inStatus.Paths {
			last.Paths = append(last.Paths, opv1.ResolvedPath{Path: known.Path, Source: last.Source.String()})
		}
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
	r := Record{
		Versions: status.Items, Untagged: status.Untagged, Revision: ParseRevision(status.Revision), Digest: status.DataDigest, Paths: status.Paths,
		SecretUID: status.SecretUID, Adopted: status.Adopted, Keys: status.ChangedKeys, Undone: status.Undone,
	}
	// An earlier release also named a SecretsCluster that the item had never synced through.
	if status.SecretName != "" || status.Revision != "" {
		r.Source = source.Source{Cluster: status.SecretsCluster, Shared: status.Shared || status.SecretsCluster == ""}
	}
	return r
}

// RecordOf returns the record that a Secret carries.
func RecordOf(secret *corev1.Secret) Record {
	return Record{
		Source:   source.Parse(secret.Annotations[opv1.AnnotationSource]),
		Versions: versionsOf(&secret.ObjectMeta),
		Untagged: parseVersions(secret.Annotations[opv1.AnnotationUntaggedVersions]),
		Revision: ParseRevision(secret.Annotations[opv1.AnnotationRevision]),
		Digest:   secret.Annotations[opv1.AnnotationDataDigest],
		Keys:     parseKeys(secret.Annotations[opv1.AnnotationChangedKeys]),
		Undone:   secret.Annotations[opv1.AnnotationUndone],
		Adopted:  secret.Annotations[opv1.AnnotationAdopted] == "true",
	}
}

// RecordsOf returns a Secret's records by the names of their OnePasswordItems.
func RecordsOf(secret *corev1.Secret) map[string]Record {
	records := map[string]Record{cmp.Or(secret.Annotations[opv1.AnnotationOwner], secret.Annotations[opv1.AnnotationCreatedBy]): RecordOf(secret)}
	for name := range Parts(secret) {
		records[name] = RecordOf(ViewOf(name, secret, nil))
	}
	return records
}

// Annotate puts the record on a Secret. hasPrimary is as for SetVersions.
func (r Record) Annotate(secret *metav1.ObjectMeta, hasPrimary bool) {
	SetVersions(secret, r.Versions, hasPrimary)
	SetOrRemove(secret, opv1.AnnotationUntaggedVersions, formatVersions(r.Untagged))
	SetOrRemove(secret, opv1.AnnotationSource, r.Source.String())
	SetOrRemove(secret, opv1.AnnotationRevision, r.Revision.String())
	SetOrRemove(secret, opv1.AnnotationDataDigest, r.Digest)
	SetOrRemove(secret, opv1.AnnotationChangedKeys, formatKeys(r.Keys))
	SetOrRemove(secret, opv1.AnnotationUndone, r.Undone)
}

// IsRefreshing reports whether an item's refresh annotation has a value that was not yet carried out.
func IsRefreshing(item *opv1.OnePasswordItem) bool {
	value := item.Annotations[opv1.AnnotationRefresh]
	return value != "" && value != item.Status.LastRefresh
}

// PathsThrough returns the paths of an item through a source, which keep the meaning that the record gives them.
// sameSpec means that the status describes the item's present spec.
func (r Record) PathsThrough(from render.Source, chosen source.Source, item *opv1.OnePasswordItem, sameSpec bool) *source.Paths {
	paths := &source.Paths{Source: from, Through: chosen, Reader: item}
	if chosen != r.Source || IsRefreshing(item) {
		return paths
	}
	paths.Recorded, paths.Versions, paths.WrittenAt = r.Paths, r.Versions, r.Revision.Time
	// Without a digest in the status, the record is an earlier item's, whose spec is not known.
	paths.SameSpec = sameSpec && item.Status.DataDigest != ""
	return paths
}

// CopyTo puts the record in a status.
func (r Record) CopyTo(status *opv1.OnePasswordItemStatus) {
	status.SecretsCluster, status.Items, status.DataDigest = r.Source.Cluster, r.Versions, r.Digest
	status.Paths, status.Untagged, status.SecretUID, status.Adopted = r.Paths, r.Untagged, r.SecretUID, r.Adopted
	status.ChangedKeys, status.Undone = r.Keys, r.Undone
	status.Shared = r.Source.Shared && r.Source.Cluster != ""
	if r.Revision.Count > 0 {
		status.Revision = r.Revision.String()
		status.LastChangeTime = new(metav1.NewTime(r.Revision.Time).Rfc3339Copy())
	}
}

// IsAsWritten reports whether a digest of some data shows it to be what an item last wrote. A new token changes the
// digest without a write of the Secret, so the status may have a newer one than the Secret records.
func IsAsWritten(item *opv1.OnePasswordItem, digest, recorded string) bool {
	return digest == recorded || (recorded != "" && digest == item.Status.DataDigest)
}
