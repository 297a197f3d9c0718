package secretplan

import (
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/source"
)

// This file lets a record decide which 1Password items the next read leads to.

// PathsThrough returns the paths of an item through a source, which keep the meaning that the record gives them.
// sameSpec means that the status describes the item's present spec.
func (r Record) PathsThrough(from render.Source, chosen source.Source, item *opv1.OnePasswordItem, sameSpec bool,
) *source.Paths {
	paths := &source.Paths{Source: from, Through: chosen, Reader: item}
	if chosen != r.Source || IsRefreshing(item) {
		return paths
	}
	paths.Recorded, paths.Versions, paths.WrittenAt = r.Paths, r.Versions, r.Revision.Time
	// Without a digest in the status, the record is an earlier item's, whose spec is not known.
	paths.SameSpec = sameSpec && item.Status.DataDigest != ""
	return paths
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
	untagged = slices.DeleteFunc(untagged, func(v opv1.ItemVersion) bool {
		return indexOf(inUse, v.VaultID, v.ItemID) >= 0
	})
	return untagged[max(len(untagged)-maxUntagged, 0):]
}
