package secretplan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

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

func formatVersions(versions []opv1.ItemVersion) string {
	entries := make([]string, len(versions))
	for i, v := range versions {
		entries[i] = fmt.Sprintf("%s/%s=%d", v.VaultID, v.ItemID, v.Version)
	}
	return strings.Join(entries, ",")
}

// parseVersions skips what is unreadable.
func parseVersions(text string) []opv1.ItemVersion {
	var versions []opv1.ItemVersion
	for entry := range strings.SplitSeq(text, ",") {
		ids, versionText, _ := strings.Cut(entry, "=")
		vault, item, _ := strings.Cut(ids, "/")
		if version, err := strconv.ParseInt(versionText, 10, 64); err == nil {
			versions = append(versions, opv1.ItemVersion{VaultID: vault, ItemID: item, Version: version})
		}
	}
	return versions
}

// versionsOf reads what SetVersions, or the official operator, noted.
func versionsOf(secret *metav1.ObjectMeta) []opv1.ItemVersion {
	var versions []opv1.ItemVersion
	path, pathErr := onepassword.ParseItem(secret.Annotations[opv1.AnnotationItemPath])
	version, versionErr := strconv.ParseInt(secret.Annotations[opv1.AnnotationItemVersion], 10, 64)
	if pathErr == nil && versionErr == nil {
		versions = append(versions, opv1.ItemVersion{VaultID: path.Vault, ItemID: path.Item, Version: version})
	}
	return append(versions, parseVersions(secret.Annotations[opv1.AnnotationReferencedVersions])...)
}

// maxUntagged bounds a record. Replicas lag by moments, so only the items that left last can come back.
const maxUntagged = 100

// UntaggedAfter returns Untagged for data that comes from the items inUse. lacking are the items that were seen without
// the tags of a selection.
func (r Record) UntaggedAfter(inUse, lacking []opv1.ItemVersion) []opv1.ItemVersion {
	untagged := slices.Clone(r.Untagged)
	for _, v := range lacking {
		if indexOf(r.Versions, v.VaultID, v.ItemID) >= 0 && indexOf(untagged, v.VaultID, v.ItemID) < 0 {
			untagged = append(untagged, v)
		}
	}
	untagged = slices.DeleteFunc(untagged, func(v opv1.ItemVersion) bool { return indexOf(inUse, v.VaultID, v.ItemID) >= 0 })
	return untagged[max(len(untagged)-maxUntagged, 0):]
}

// VersionOf returns the recorded version of an item, or 0.
func (r Record) VersionOf(item *onepassword.Item) int64 {
	if at := indexOf(r.Versions, item.VaultID, item.ID); at >= 0 {
		return r.Versions[at].Version
	}
	return 0
}

// WasEmpty reports whether an item had no values when the data came from it.
func (r Record) WasEmpty(item *onepassword.Item) bool {
	at := indexOf(r.Versions, item.VaultID, item.ID)
	return at >= 0 && r.Versions[at].Empty
}

// Holds reports whether the data came from an item, among others.
func (r Record) Holds(item *onepassword.Item) bool {
	return indexOf(r.Versions, item.VaultID, item.ID) >= 0
}

func indexOf(versions []opv1.ItemVersion, vaultID, itemID string) int {
	return slices.IndexFunc(versions, func(v opv1.ItemVersion) bool { return v.VaultID == vaultID && v.ItemID == itemID })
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
