package write

import (
	"fmt"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// The checks in this file keep a write from losing data.

// checkSource lets a source replace one that is gone only if that changes nothing.
func (in Input) checkSource() error {
	if in.Desired.Source.Replaces == nil || in.inPlace() || in.Desired.Digest == in.Last.Digest {
		return nil
	}
	f := in.Desired.Source.Mismatch(in.Item)
	if tagged := in.Desired.Inputs.FrozenBy(); tagged != nil {
		f.Message = failure.WithNotes(f.Message, fmt.Sprintf("the data may differ only because the tag %s on item %q has frozen the Secret, "+
			"which then stays frozen", opv1.TagIgnoreSecret, tagged.Title))
	}
	return f
}

// checkVersions covers what a watcher cannot know: that it, or its Connect replica, is behind the Secret.
func (in Input) checkVersions() error {
	for _, item := range slices.Concat(in.Desired.Inputs.Items, in.Desired.Inputs.Untagged) {
		if written := in.Last.VersionOf(item); item.Version > 0 && item.Version < written && !in.AcceptOlder {
			return onepassword.OlderVersion(item, written).Transient()
		}
	}
	return nil
}

// checkEmptied keeps the values that a Secret had from an item which has none left.
func (in Input) checkEmptied() error {
	content := in.Desired.Content
	if content.Blank == nil || in.Desired.Digest == in.Last.Digest {
		return nil
	}
	var loses bool
	switch {
	case in.Current == nil:
		loses = in.Last.Revision.Count > 0
	case len(in.Current.Data) == 0:
		// It was emptied by hand, unless the item was blank at the last write too.
		loses = in.edited() && in.Last.Digest != ""
	default:
		loses = content.BlankInTemplate && in.edited() && !in.inPlace()
		for key := range in.Current.Data {
			_, kept := content.Data[key]
			loses = loses || !kept
		}
	}
	if !loses {
		return nil
	}
	return failure.New(opv1.ReasonFieldNotFound, "item %q has no field with a value and no file, so the Secret is left as it is; "+
		"restore the fields in 1Password, or set spec.allowEmptyValues to let the Secret lose its values", content.Blank.Title)
}
