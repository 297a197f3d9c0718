package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secret/metadata"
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
	referenced := make([]string, len(versions))
	for i, v := range versions {
		referenced[i] = fmt.Sprintf("%s/%s=%d", v.VaultID, v.ItemID, v.Version)
	}
	metadata.SetOrRemove(secret, opv1.AnnotationItemPath, path)
	metadata.SetOrRemove(secret, opv1.AnnotationItemVersion, version)
	metadata.SetOrRemove(secret, opv1.AnnotationReferencedVersions, strings.Join(referenced, ","))
}

// versionsOf reads what SetVersions, or the official operator, noted. It skips what is unreadable.
func versionsOf(secret *metav1.ObjectMeta) []opv1.ItemVersion {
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

// VersionOf returns the recorded version of an item, or 0.
func (r Record) VersionOf(item *onepassword.Item) int64 {
	if at := indexOf(r.Versions, item.VaultID, item.ID); at >= 0 {
		return r.Versions[at].Version
	}
	return 0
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
		if at := indexOf(other, v.VaultID, v.ItemID); at >= 0 {
			versions[i].Version = max(v.Version, other[at].Version)
		}
	}
	return versions
}
