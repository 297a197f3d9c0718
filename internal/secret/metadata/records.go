package metadata

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Revision counts and dates the changes of a Secret's data. The first is no change, and rolls nothing.
// The time keeps a revision unique where the count starts over with a new item.
type Revision struct {
	Count int
	Time  time.Time
}

const revisionTime = "2006-01-02T15:04:05.000Z"

// ParseRevision returns the zero value for text that is no revision.
func ParseRevision(text string) Revision {
	countText, timeText, _ := strings.Cut(text, "@")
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

// RecordVersions notes the items in use on a Secret. With hasPrimary the first is the one at itemPath,
// and goes into the official operator's two annotations.
func RecordVersions(secret *metav1.ObjectMeta, versions []opv1.ItemVersion, hasPrimary bool) {
	var path, version string
	if hasPrimary {
		path = onepassword.ItemRef{Vault: versions[0].VaultID, Item: versions[0].ItemID}.String()
		version = strconv.FormatInt(versions[0].Version, 10)
		versions = versions[1:]
	}
	referenced := make([]string, len(versions))
	for i, v := range versions {
		referenced[i] = fmt.Sprintf("%s/%s=%d", v.VaultID, v.ItemID, v.Version)
	}
	setOrRemove(secret, opv1.AnnotationItemPath, path)
	setOrRemove(secret, opv1.AnnotationItemVersion, version)
	setOrRemove(secret, opv1.AnnotationReferencedVersions, strings.Join(referenced, ","))
}

// RecordedVersions reads what RecordVersions, or the official operator, noted. It skips what is unreadable.
func RecordedVersions(secret *metav1.ObjectMeta) []opv1.ItemVersion {
	var versions []opv1.ItemVersion
	add := func(vault, item, versionText string) {
		if version, err := strconv.ParseInt(versionText, 10, 64); err == nil {
			versions = append(versions, opv1.ItemVersion{VaultID: vault, ItemID: item, Version: version})
		}
	}
	if path, err := onepassword.ParseItem(secret.Annotations[opv1.AnnotationItemPath]); err == nil {
		add(path.Vault, path.Item, secret.Annotations[opv1.AnnotationItemVersion])
	}
	for entry := range strings.SplitSeq(secret.Annotations[opv1.AnnotationReferencedVersions], ",") {
		ids, version, _ := strings.Cut(entry, "=")
		vault, item, _ := strings.Cut(ids, "/")
		add(vault, item, version)
	}
	return versions
}
