package secretplan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/source"
)

// This file reads and writes the record of the last write to a Secret. The Secret carries it in its annotations, in the
// same request as its data. The item's status holds a copy, for when the Secret is deleted or edited.

// Record describes one write. The zero value means that nothing was written yet.
type Record struct {
	Source   source.Source
	Versions []opv1.ItemVersion
	// Untagged holds the items that have left a selection, each with the version in which it lacked the tags.
	Untagged []opv1.ItemVersion
	Revision Revision
	// Digest sums up the data, or is empty if that is not known.
	Digest string
	// SpecHash sums up the spec that the data was made with, or is 0 if that is not known.
	SpecHash int32
	// Keys are those that the revision has changed, or nil if they are not known.
	Keys *opv1.KeyChanges
	// Undone is the digest of the data that an undo has taken back, for as long as the Secret keeps its previous data.
	// Versions are then still those of 1Password.
	Undone string
	// UndoneEdits say which keys that holds for.
	UndoneEdits []opv1.UndoneEdit
	Adopted     bool

	// The rest is kept only in the status.
	Paths      []opv1.ResolvedPath
	SecretUID  types.UID
	DigestKey  int32
	FilledKeys []string
}

// recordAnnotations are those that describe one item's last write. Under Merge, they are in the item's Part.
var recordAnnotations = []string{
	opv1.AnnotationItemPath, opv1.AnnotationItemVersion, opv1.AnnotationReferencedVersions, opv1.AnnotationSource,
	opv1.AnnotationRevision, opv1.AnnotationDataDigest, opv1.AnnotationSpecHash, opv1.AnnotationUntaggedVersions,
	opv1.AnnotationChangedKeys, opv1.AnnotationUndone, opv1.AnnotationUndoneEdits, opv1.AnnotationManagedLabels,
	opv1.AnnotationManagedAnnotations,
}

// RecordOf returns the record that a Secret carries.
func RecordOf(secret *corev1.Secret) Record {
	annotations := secret.Annotations
	specHash, _ := strconv.ParseInt(annotations[opv1.AnnotationSpecHash], 10, 32)
	return Record{
		Source:      source.Parse(annotations[opv1.AnnotationSource]),
		Versions:    append(primaryVersion(annotations), parseVersions(annotations[opv1.AnnotationReferencedVersions])...),
		Untagged:    parseVersions(annotations[opv1.AnnotationUntaggedVersions]),
		Revision:    ParseRevision(annotations[opv1.AnnotationRevision]),
		Digest:      annotations[opv1.AnnotationDataDigest],
		SpecHash:    int32(specHash),
		Keys:        unlessTooMany(parseJSON[*opv1.KeyChanges](annotations[opv1.AnnotationChangedKeys])),
		Undone:      annotations[opv1.AnnotationUndone],
		UndoneEdits: parseJSON[[]opv1.UndoneEdit](annotations[opv1.AnnotationUndoneEdits]),
		Adopted:     annotations[opv1.AnnotationAdopted] == "true",
	}
}

// RecordsOf returns a Secret's records by the names of their OnePasswordItems.
func RecordsOf(secret *corev1.Secret) map[string]Record {
	records := map[string]Record{writerOf(secret): RecordOf(secret)}
	for name := range Parts(secret) {
		records[name] = RecordOf(ViewOf(name, secret, nil))
	}
	return records
}

// HasRecordOf reports whether the record on a Secret, or one of its parts, is the item's.
func HasRecordOf(item *opv1.OnePasswordItem, secret *corev1.Secret) bool {
	_, hasPart := Parts(secret)[item.Name]
	return hasPart || writerOf(secret) == item.Name
}

func writerOf(secret *corev1.Secret) string {
	return cmp.Or(secret.Annotations[opv1.AnnotationOwner], secret.Annotations[opv1.AnnotationCreatedBy])
}

// Annotate puts the record on a Secret. hasPrimary is as for SetVersions.
func (r Record) Annotate(secret *metav1.ObjectMeta, hasPrimary bool) {
	SetVersions(secret, r.Versions, hasPrimary)
	SetOrRemove(secret, opv1.AnnotationUntaggedVersions, formatVersions(r.Untagged))
	SetOrRemove(secret, opv1.AnnotationSource, r.Source.String())
	SetOrRemove(secret, opv1.AnnotationRevision, r.Revision.String())
	SetOrRemove(secret, opv1.AnnotationDataDigest, r.Digest)
	SetOrRemove(secret, opv1.AnnotationChangedKeys, formatJSON(r.Keys))
	SetOrRemove(secret, opv1.AnnotationUndoneEdits, formatJSON(r.UndoneEdits))
	SetOrRemove(secret, opv1.AnnotationUndone, r.Undone)
	if r.SpecHash != 0 {
		SetOrRemove(secret, opv1.AnnotationSpecHash, strconv.Itoa(int(r.SpecHash)))
	}
}

func fromStatus(status *opv1.OnePasswordItemStatus) Record {
	r := Record{
		Versions: status.Items, Untagged: status.Untagged, Revision: ParseRevision(status.Revision),
		Digest: status.DataDigest, SpecHash: status.SpecHash, Keys: status.ChangedKeys, Undone: status.Undone,
		Adopted: status.Adopted, Paths: status.Paths, SecretUID: status.SecretUID, DigestKey: status.DigestKey,
		FilledKeys: status.FilledKeys, UndoneEdits: status.UndoneEdits,
	}
	if status.SecretName != "" || status.Revision != "" {
		r.Source = source.Source{Cluster: status.SecretsCluster, Shared: status.Shared || status.SecretsCluster == ""}
	}
	return r
}

// CopyTo puts the record in a status.
func (r Record) CopyTo(status *opv1.OnePasswordItemStatus) {
	status.SecretsCluster, status.Shared = r.Source.Cluster, r.Source.Shared && r.Source.Cluster != ""
	status.Items, status.Untagged, status.Paths = r.Versions, r.Untagged, r.Paths
	status.DataDigest, status.DigestKey, status.SpecHash = r.Digest, max(r.DigestKey, 0), r.SpecHash
	status.SecretUID, status.Adopted, status.FilledKeys = r.SecretUID, r.Adopted, r.FilledKeys
	status.ChangedKeys, status.Undone, status.UndoneEdits = r.Keys, r.Undone, r.UndoneEdits
	if r.Revision.Count > 0 {
		status.Revision = r.Revision.String()
		status.LastChangeTime = new(metav1.NewTime(r.Revision.Time).Rfc3339Copy())
	}
}

// LastRecord returns the record of the last write to an item's Secret, which is nil if it does not exist or was not read.
//
// The Secret wins where it is ahead of the status: after a crash between the two writes, a lost reply, a
// restore without status, or a write by another replica. Otherwise the status wins, so that an edit or an old
// backup of the Secret does not erase what is known.
func LastRecord(item *opv1.OnePasswordItem, secret *corev1.Secret) Record {
	inStatus := fromStatus(&item.Status)
	if secret == nil {
		return inStatus
	}
	secret = ownView(item, secret)
	stored := RecordOf(secret)
	// A Secret without data has nothing newer to lose, unless the operator wrote it that way.
	credible := len(secret.Data) > 0 || (stored.Digest != "" && stored.Digest != inStatus.Digest)

	last := inStatus
	if inStatus.Revision.Count == 0 || (credible && stored.Revision.Count > inStatus.Revision.Count) {
		last = stored.over(inStatus)
	} else if cmp.Or(item.Status.SecretName, secret.Name) != secret.Name {
		// The status describes the data of the item's former Secret.
		last.Digest = stored.Digest
	}
	if credible {
		last.Versions = raised(raised(last.Versions, inStatus.Versions), stored.Versions)
	}
	// Withholding an edit makes no revision, so only this shows that the status has missed it.
	if credible && last.Undone == "" && stored.Revision.Count == last.Revision.Count && len(stored.UndoneEdits) > 0 {
		last.Undone, last.UndoneEdits = stored.Undone, stored.UndoneEdits
	}
	return last
}

// over completes a Secret's record with an earlier one from the status.
func (r Record) over(earlier Record) Record {
	r.Source, r.SpecHash = cmp.Or(r.Source, earlier.Source), cmp.Or(r.SpecHash, earlier.SpecHash)
	r.SecretUID, r.DigestKey, r.FilledKeys = earlier.SecretUID, earlier.DigestKey, earlier.FilledKeys
	if earlier.Digest == "" {
		r.DigestKey = unknownKey
	}
	// The status still says which paths there are, but not where they have led.
	for _, known := range earlier.Paths {
		r.Paths = append(r.Paths, opv1.ResolvedPath{Path: known.Path, Source: r.Source.String()})
	}
	return r
}

// Revision counts and dates the changes of a Secret's data. The first is no change, and rolls nothing.
// The time keeps a revision unique where the count starts over with a new item.
type Revision struct {
	Count int
	Time  time.Time
}

const revisionTime = "2006-01-02T15:04:05.000Z"

// ParseRevision returns the zero value for text that is no revision.
func ParseRevision(text string) Revision {
	countText, timeText, found := strings.Cut(text, "@")
	if !found {
		return Revision{}
	}
	count, countErr := strconv.ParseInt(countText, 10, 31)
	at, timeErr := time.Parse(revisionTime, timeText)
	if countErr != nil || timeErr != nil || count < 1 {
		return Revision{}
	}
	return Revision{Count: int(count), Time: at}
}

// Next returns the revision of a change made now.
func (r Revision) Next(now time.Time) Revision {
	return Revision{Count: r.Count + 1, Time: now.UTC().Truncate(time.Millisecond)}
}

func (r Revision) String() string {
	if r.Count == 0 {
		return ""
	}
	return strconv.Itoa(r.Count) + "@" + r.Time.Format(revisionTime)
}

// SetVersions notes the items in use on a Secret. With hasPrimary the first is the one at itemPath,
// and goes into the official operator's two annotations.
func SetVersions(secret *metav1.ObjectMeta, versions []opv1.ItemVersion, hasPrimary bool) {
	var path, version string
	if hasPrimary {
		path = onepassword.ItemRef{Vault: versions[0].VaultID, Item: versions[0].ItemID}.String()
		version = strconv.FormatInt(versions[0].Version, 10)
		versions = versions[1:]
	}
	SetOrRemove(secret, opv1.AnnotationItemPath, path)
	SetOrRemove(secret, opv1.AnnotationItemVersion, version)
	SetOrRemove(secret, opv1.AnnotationReferencedVersions, formatVersions(versions))
}

func primaryVersion(annotations map[string]string) []opv1.ItemVersion {
	path, pathErr := onepassword.ParseItem(annotations[opv1.AnnotationItemPath])
	version, versionErr := strconv.ParseInt(annotations[opv1.AnnotationItemVersion], 10, 64)
	if pathErr != nil || versionErr != nil {
		return nil
	}
	return []opv1.ItemVersion{{VaultID: path.Vault, ItemID: path.Item, Version: version}}
}

func formatVersions(versions []opv1.ItemVersion) string {
	entries := make([]string, len(versions))
	for i, v := range versions {
		entries[i] = fmt.Sprintf("%s/%s=%d", v.VaultID, v.ItemID, v.Version)
	}
	return strings.Join(entries, ",")
}

// parseVersions skips what is unreadable.
func parseVersions(text string) (versions []opv1.ItemVersion) {
	for entry := range strings.SplitSeq(text, ",") {
		ids, versionText, _ := strings.Cut(entry, "=")
		vault, item, _ := strings.Cut(ids, "/")
		if version, err := strconv.ParseInt(versionText, 10, 64); err == nil {
			versions = append(versions, opv1.ItemVersion{VaultID: vault, ItemID: item, Version: version})
		}
	}
	return versions
}

// raised returns the versions, each raised to that of the same item in other.
func raised(versions, other []opv1.ItemVersion) []opv1.ItemVersion {
	versions = slices.Clone(versions)
	for i, v := range versions {
		if at := indexOf(other, v.VaultID, v.ItemID); at >= 0 && other[at].Version > v.Version {
			versions[i] = other[at]
		}
	}
	return versions
}

// inJSON are the parts of a record that are stored so.
type inJSON interface {
	*opv1.KeyChanges | []opv1.UndoneEdit
}

func formatJSON[T inJSON](value T) string {
	if value == nil {
		return ""
	}
	// Strings, numbers and times always encode.
	text, _ := json.Marshal(value)
	return string(text)
}

// parseJSON returns nil for what is unreadable.
func parseJSON[T inJSON](text string) (value T) {
	if text == "" || json.Unmarshal([]byte(text), &value) != nil {
		return nil
	}
	return value
}
