// Package secretplan makes every decision about an item's Secret, with no I/O: whose it is, what was last written to it,
// and what to write now.
package secretplan

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"

	"github.com/secretscluster/operator/internal/onepassword"

	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/source"
)

// This file decides what to write to an item's Secret, from the Secret as it is, the record of the last
// write, and the desired content. The caller has checked that the Secret is the item's.

// Desired is what an item's Secret should hold.
type Desired struct {
	Source   source.Choice
	Inputs   *render.Inputs
	Paths    []opv1.ResolvedPath
	Untagged []opv1.ItemVersion
	Type     corev1.SecretType
	Metadata Metadata
	// Frozen means that an existing Secret keeps its data. Content and Digest are then not set.
	Frozen  bool
	Content render.Result
	Digest  string
	// Kept is set where Content is not what 1Password gives now, but data that the Secret has had. It is the record to write.
	Kept *Record
}

// Keep returns what is desired of a Secret that is to have earlier data, under a record.
func Keep(record Record, data map[string][]byte, secretType corev1.SecretType, metadata Metadata) Desired {
	return Desired{
		Source: source.Choice{Source: record.Source}, Inputs: &render.Inputs{}, Type: secretType, Metadata: metadata,
		Content: render.Result{Data: data}, Digest: record.Digest, Kept: &record,
	}
}

// IsFrozen reports whether a tag on one of the inputs keeps an existing Secret's data as it is.
func IsFrozen(item *opv1.OnePasswordItem, current *corev1.Secret, inputs *render.Inputs) bool {
	return inputs.FrozenBy() != nil && current != nil && !IsNewTo(item, current)
}

// Claim returns an item's claim to write what is desired to a Secret. Check also needs its Find.
func (d Desired) Claim(item *opv1.OnePasswordItem, secret *corev1.Secret, digest func(map[string][]byte) string) Claim {
	return Claim{
		Item: item, Secret: secret, Primary: d.Inputs.Primary, Versions: d.Inputs.Versions(), Type: d.Type, Data: d.Content.Data, Digest: digest,
	}
}

// Input is all that the decision depends on.
type Input struct {
	Item    *opv1.OnePasswordItem
	Desired Desired
	// Current is nil where the Secret does not exist.
	Current *corev1.Secret
	// Deleted is a Secret that a failed change of type has deleted. Its successor keeps its metadata.
	Deleted *corev1.Secret
	Last    Record
	// Peers are the other items that merge into a Secret of this name.
	Peers []string
	// Adopts means that the item takes over a Secret that has no owner.
	Adopts bool
	// Pushed holds the versions that the pushes of this Secret know their items to have reached.
	Pushed []opv1.ItemVersion
	// Digest sums up data as Desired.Digest does.
	Digest func(map[string][]byte) string
	// NewKey means that Digest has another key than the digests in Last.
	NewKey bool
	// AcceptOlder means that the user has asked for the versions that Connect serves, even older ones.
	AcceptOlder bool
	Now         time.Time

	// written is the data of the last write, if the Secret still has it.
	written map[string][]byte
}

// Action is the request that brings a Secret up to date.
type Action int

// The actions.
const (
	NoWrite Action = iota
	Create
	Update
	// Replace deletes and creates the Secret, since its type cannot be changed.
	Replace
)

// Decision is the one write to make.
type Decision struct {
	Action Action
	Secret *corev1.Secret
	Record Record
	// Changed means that the write changes the data, as opposed to repairing it, and so has a new revision.
	Changed bool
	// Before is the data that a change replaces, unless the Secret has lost that.
	Before map[string][]byte
}

// Decide returns the write to make, or the failure for which the Secret stays as it is.
func Decide(in Input) (Decision, error) {
	if in.Last.Revision.Count > 0 && in.Desired.Digest != in.Last.Digest && in.HoldsLastWrite() {
		in.written = OwnData(in.Item, in.Current)
	}
	decide, own := in.decide, in.Current
	switch policy := in.Item.WritePolicy(); {
	case policy == opv1.WritePolicyCreateOnce && in.Current != nil:
		return LeaveAlone(in.Item, in.Current), nil
	case policy == opv1.WritePolicyMerge:
		decide, own = in.merge, ViewOf(in.Item.Name, in.Current, in.Desired.Content.Data)
	}
	d, err := decide()
	if err != nil {
		return Decision{}, err
	}
	if d.Changed && in.written != nil && len(own.Data) > 0 && !SameData(own.Data, in.Desired.Content.Data) {
		d.Before = own.Data
	}
	return d, in.checkKeyPair(d)
}

// decide takes all of the Secret's data for the item's.
func (in Input) decide() (Decision, error) {
	d := Decision{Secret: in.withMetadata(), Record: in.Last}
	d.Record.Source, d.Record.Adopted = in.Desired.Source.Source, IsAdopted(in.Item, &d.Secret.ObjectMeta)
	switch kept := in.Desired.Kept; {
	case in.Desired.Frozen:
		if in.Desired.Source.Replaces != nil {
			// Nothing has shown that the new source gives the same data.
			d.Record.Source = in.Last.Source
		}
		SetOrRemove(&d.Secret.ObjectMeta, opv1.AnnotationSource, d.Record.Source.String())
	case kept != nil:
		adopted := d.Record.Adopted
		d.Record = *kept
		d.Record.Adopted = adopted
		in.fill(&d, in.Item.Spec.ItemPath != "" && len(kept.Versions) > 0)
	default:
		if err := cmp.Or(in.checkSource(), in.checkVersions(), in.checkEmptied()); err != nil {
			return Decision{}, err
		}
		d.Record.Versions, d.Record.Revision, d.Record.Digest = in.Desired.Inputs.Versions(), in.revision(), in.Desired.Digest
		d.Record.Paths, d.Record.Untagged, d.Record.Undone = in.Desired.Paths, in.Desired.Untagged, ""
		in.fill(&d, in.Desired.Inputs.Primary != nil)
	}

	switch {
	case in.Current == nil:
		d.Action = Create
	case in.Current.Type != d.Secret.Type:
		d.Action = Replace
	case in.differsOnlyInDigest(d.Secret):
		d.Secret = in.Current
	case !equality.Semantic.DeepEqual(in.Current, d.Secret):
		d.Action = Update
	}
	return d, nil
}

// fill puts the desired data and the decision's record in its Secret.
func (in Input) fill(d *Decision, hasPrimary bool) {
	if d.Changed = d.Record.Revision != in.Last.Revision; d.Changed {
		// Pods may have the data of the last write, so a Secret that has been edited does not show what changes for them.
		if d.Record.Keys = nil; in.written != nil {
			d.Record.Keys = KeyChanges(in.written, in.Desired.Content.Data)
		}
	}
	d.Record.Annotate(&d.Secret.ObjectMeta, hasPrimary)
	d.Secret.Type, d.Secret.Data = in.Desired.Type, in.Desired.Content.Data
}

// differsOnlyInDigest reports whether all that is new is the token, which the digest is keyed with. That is no reason to
// write a Secret, so only the status gets the new digest.
func (in Input) differsOnlyInDigest(next *corev1.Secret) bool {
	recorded, status := in.Current.Annotations[opv1.AnnotationDataDigest], in.Item.Status
	if recorded == "" || recorded == next.Annotations[opv1.AnnotationDataDigest] || status.SecretName != next.Name || status.DataDigest == "" {
		return false
	}
	same := *next
	same.Annotations = maps.Clone(next.Annotations)
	same.Annotations[opv1.AnnotationDataDigest] = recorded
	return equality.Semantic.DeepEqual(in.Current, &same)
}

// withMetadata returns a copy of the Secret, or a new one, with the item's owner and metadata.
func (in Input) withMetadata() *corev1.Secret {
	next := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: in.Item.SecretName(), Namespace: in.Item.Namespace}}
	if base := cmp.Or(in.Current, in.Deleted); base != nil && base.Name == next.Name {
		next = base.DeepCopy()
		if in.Item.WritePolicy() == opv1.WritePolicySync {
			SpendHandOver(in.Item, &next.ObjectMeta)
		}
		if base.Annotations[opv1.AnnotationOwner] == "" && base.Annotations[opv1.AnnotationItemPath] != "" && in.Item.WritePolicy() == opv1.WritePolicySync {
			DropCopiedTracking(&next.ObjectMeta, &in.Item.ObjectMeta)
		}
	} else if in.Item.WritePolicy() != opv1.WritePolicySync {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, opv1.AnnotationCreatedBy, in.Item.Name)
		if in.Item.Spec.Immutable {
			next.Immutable = new(true)
		}
	}
	in.Desired.Metadata.Apply(&next.ObjectMeta)
	if in.Adopts || IsAdopted(in.Item, &next.ObjectMeta) {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, opv1.AnnotationAdopted, "true")
	}
	Mark(in.Item, &next.ObjectMeta)
	return next
}

// inPlace reports whether the Secret already holds the desired data.
func (in Input) inPlace() bool {
	return in.Current != nil && SameData(in.Current.Data, in.Desired.Content.Data)
}

// edited reports whether an item has a newer version in 1Password than was last written.
func (in Input) edited() bool {
	return slices.ContainsFunc(in.Desired.Inputs.Items, func(item *onepassword.Item) bool {
		written := in.Last.VersionOf(item)
		return written > 0 && item.Version > written
	})
}

// handedOver reports whether a user has set the owner annotation on a Secret that the item has yet to own.
func (in Input) handedOver() bool {
	if in.Current == nil || in.Current.Annotations[opv1.AnnotationOwner] != in.Item.Name || HasOwner(in.Current, in.Item.UID) {
		return false
	}
	return in.Current.Annotations[opv1.AnnotationRevision] == "" || in.Current.Annotations[opv1.AnnotationCreatedBy] != ""
}

// revision moves on where the data changes, and stays where it is put back.
func (in Input) revision() Revision {
	last := in.Last.Revision
	switch {
	case last.Count == 0:
		first := last.Next(in.Now)
		if in.Current == nil || in.inPlace() {
			return first
		}
		// In a take-over from the official operator, only an edit in 1Password that it missed is a change.
		if in.edited() || in.handedOver() || in.Item.WritePolicy() == opv1.WritePolicyMerge {
			return first.Next(in.Now)
		}
		return first
	case in.handedOver() && !in.inPlace():
	case in.Desired.Digest == in.Last.Digest:
		return last
	case in.inPlace():
		// Either only the digest's key is new, or someone has put in the data of an edit in 1Password by hand. A
		// digest that the status does not have may be that of an earlier item, and proves nothing.
		if !in.edited() || in.Last.Digest == "" || in.Last.Digest != in.Item.Status.DataDigest {
			return last
		}
	}
	return last.Next(in.Now)
}

// SameData reports whether two Secrets' data are equal.
func SameData(a, b map[string][]byte) bool { return maps.EqualFunc(a, b, bytes.Equal) }
