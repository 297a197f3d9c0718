package secretplan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
)

// The checks in this file keep a write from losing data.

// checkSource lets a source replace the recorded one only if that changes nothing.
func (in Input) checkSource() error {
	if in.Desired.Choice.Replaces == nil || in.inPlace() || in.Desired.Record.Digest == in.Last.Digest {
		return nil
	}
	f := in.Desired.Choice.Mismatch(in.Item)
	if tagged := in.Desired.Inputs.FrozenBy(); tagged != nil {
		f.Message = failure.WithNotes(f.Message, fmt.Sprintf("the data may differ only because the tag %s on item %q has "+
			"frozen the Secret, which then stays frozen", opv1.TagIgnoreSecret, tagged.Title))
	}
	return f
}

// checkVersions covers what a watcher cannot know: that it, or its Connect replica, is behind the Secret.
func (in Input) checkVersions() error {
	for _, item := range slices.Concat(in.Desired.Inputs.Items, in.Desired.Inputs.Untagged) {
		written := max(in.Last.VersionOf(item), Record{Versions: in.Pushed}.VersionOf(item))
		if item.Version > 0 && item.Version < written && !in.AcceptOlder {
			return onepassword.OlderVersion(item, written).Transient()
		}
	}
	return nil
}

// checkEmptied keeps the values that a Secret had from an item which has just become blank, or under includeEmptyKeys
// from a field.
func (in Input) checkEmptied() error {
	if in.Desired.Record.Digest == in.Last.Digest {
		return nil
	}
	for _, blank := range in.Desired.Content.Blanks {
		if !in.wasBlank(blank.Item) && in.losesValues(blank) {
			return failure.New(opv1.ReasonFieldNotFound, "item %q has no field with a value and no file, so the Secret is "+
				"left as it is; restore the fields in 1Password, or set spec.allowEmptyValues to let the Secret lose its values",
				blank.Item.Title)
		}
	}
	emptied := slices.DeleteFunc(slices.Clone(in.Desired.Content.EmptyKeys), func(key string) bool {
		hasValue := in.Current != nil && len(in.Current.Data[key]) > 0
		return !hasValue && !slices.Contains(in.Last.FilledKeys, key)
	})
	if len(emptied) > 0 {
		return failure.New(opv1.ReasonFieldNotFound, "the keys %s would lose their values, so the Secret is left as it is; "+
			"restore their fields in 1Password, or set spec.allowEmptyValues to let them be emptied", failure.Names(emptied))
	}
	return nil
}

// wasBlank reports whether the Secret has nothing from an item that is blank. One at a path may stand in for another
// that had values, but one that is selected by tags stands for itself.
func (in Input) wasBlank(item *onepassword.Item) bool {
	unchanged := !in.Last.Holds(item) || (item.Version > 0 && in.Last.VersionOf(item) == item.Version)
	return in.Last.WasEmpty(item) || (unchanged && in.Desired.Inputs.OnlySelected(item))
}

func (in Input) losesValues(blank render.Blank) bool {
	switch {
	case in.Current == nil:
		return in.Last.Revision.Count > 0
	case len(in.Current.Data) == 0:
		// It was emptied by hand, unless the item was blank at the last write too.
		return in.edited() && in.Last.Digest != ""
	}
	for key := range in.Current.Data {
		if _, kept := in.Desired.Content.Data[key]; !kept {
			return true
		}
	}
	return blank.InTemplate && in.edited() && !in.inPlace()
}

// checkKeyPair keeps a TLS Secret that works from being replaced by one that does not, as between two edits.
func (in Input) checkKeyPair(d Decision) error {
	if d.Action == NoWrite || d.Secret.Type != corev1.SecretTypeTLS || render.IsKeyPair(d.Secret.Data) {
		return nil
	}
	for name, part := range Parts(d.Secret) {
		// Two items that hold one half each would wait for each other.
		holdsHalf := slices.Contains(part.Keys, corev1.TLSCertKey) || slices.Contains(part.Keys, corev1.TLSPrivateKeyKey)
		if name != in.Item.Name && holdsHalf {
			return nil
		}
	}
	const problem = "tls.crt and tls.key would not be a certificate and its key in PEM"
	switch insists := IsRefreshing(in.Item) && in.Item.Status.Ready().Reason == opv1.ReasonInvalidSecret; {
	case in.Current != nil && render.IsKeyPair(in.Current.Data):
		return failure.New(opv1.ReasonInvalidSecret, "%s, so the Secret is left as it is; store a matching pair in 1Password", problem)
	case in.Current == nil && in.Last.Revision.Count > 0 && d.Changed && !insists:
		// A Secret that was deleted or renamed may have worked.
		return failure.New(opv1.ReasonInvalidSecret, "%s, so the Secret is not created again; store a matching pair in 1Password, "+
			"or write these values all the same with: %s", problem, failure.RefreshCommand("opi", in.Item))
	}
	return nil
}
