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
	Inputs   *render.Inputs
	Type     corev1.SecretType
	Metadata Metadata
	// Frozen means that an existing Secret keeps its data. Content and the record's Digest are then not set.
	Frozen  bool
	Content render.Result
	// Record is the one to write. Its Revision and Keys are decided here, unless Kept is set.
	Record Record
	// Kept means that Content is not what 1Password gives now, but data that the Secret has had.
	Kept bool
	// Choice is how the record's source was chosen.
	Choice source.Choice
}

// IsFrozen reports whether a tag on one of the inputs keeps an existing Secret's data as it is. An item must know the data
// to adopt a Secret or to merge into it.
func IsFrozen(item *opv1.OnePasswordItem, current *corev1.Secret, inputs *render.Inputs) bool {
	if inputs.FrozenBy() == nil || current == nil {
		return false
	}
	retained := isName(current.Annotations[opv1.AnnotationOwner])
	compares := item.Spec.Adopt || retained || item.WritePolicy() == opv1.WritePolicyMerge
	return !compares || HasRecordOf(item, current)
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
	// Written is the data of Last, or nil if that is lost.
	Written Data
	// Others are the other items that name the Secret.
	Others []opv1.OnePasswordItem
	// Adopts means that the item takes over a Secret that has no owner.
	Adopts bool
	// Pushed holds the versions that the pushes of this Secret know their items to have reached.
	Pushed []opv1.ItemVersion
	Key    Key
	// AcceptOlder means that the user has asked for the versions that Connect serves, even older ones.
	AcceptOlder bool
	Now         time.Time
}

// Claim returns the item's claim to the Secret that exists. Check also needs its Find.
func (in Input) Claim() Claim {
	d := in.Desired
	return Claim{
		Item: in.Item, Secret: in.Current, Primary: d.Inputs.Primary, Versions: d.Record.Versions, Type: d.Type,
		Data: d.Content.Data, Key: in.Key,
	}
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
	decide := in.decide
	switch policy := in.Item.WritePolicy(); {
	case policy == opv1.WritePolicyCreateOnce && in.Current != nil:
		return LeaveAlone(in.Item, in.Current), nil
	case policy == opv1.WritePolicyMerge:
		decide = in.merge
	}
	d, err := decide()
	if err != nil {
		return Decision{}, err
	}
	if in.Item.WritePolicy() != opv1.WritePolicySync {
		d.Record.SecretUID = ""
	}
	return d, in.checkKeyPair(d)
}

// LeaveAlone is the decision under CreateOnce for a Secret that exists. It only ends what an earlier policy began.
// Its Record is the zero value unless the item has written that Secret.
func LeaveAlone(item *opv1.OnePasswordItem, secret *corev1.Secret) Decision {
	d := Decision{Secret: secret.DeepCopy()}
	Mark(item, &d.Secret.ObjectMeta)
	if !equality.Semantic.DeepEqual(secret, d.Secret) {
		d.Action = Update
	}
	if HasRecordOf(item, d.Secret) {
		d.Record = LastRecord(item, secret)
		d.Record.SecretUID, d.Record.Adopted = "", IsAdopted(item, &secret.ObjectMeta)
		d.Record.Undone, d.Record.UndoneEdits = "", nil
	}
	return d
}

// decide takes all of the Secret's data for the item's.
func (in Input) decide() (Decision, error) {
	d := Decision{Secret: in.withMetadata(), Record: in.Desired.Record}
	switch {
	case in.Desired.Frozen:
		d.Record = in.Last
		// Nothing has shown that a source which replaces another gives the same data.
		if in.Desired.Choice.Replaces == nil {
			d.Record.Source = in.Desired.Record.Source
		}
		SetOrRemove(&d.Secret.ObjectMeta, opv1.AnnotationSource, d.Record.Source.String())
	case in.Desired.Kept:
		in.fill(&d, in.Item.Spec.ItemPath != "" && len(d.Record.Versions) > 0)
	default:
		if err := cmp.Or(in.checkSource(), in.checkVersions(), in.checkEmptied()); err != nil {
			return Decision{}, err
		}
		d.Record.Revision, d.Record.Keys = in.revision(), in.Last.Keys
		in.fill(&d, in.Desired.Inputs.Primary != nil)
	}
	d.Record.Adopted, d.Record.SecretUID = IsAdopted(in.Item, &d.Secret.ObjectMeta), d.Secret.UID

	switch {
	case in.Current == nil:
		d.Action = Create
	case in.Current.Type != d.Secret.Type:
		d.Action = Replace
	case in.isAsGoodAs(d.Secret):
		d.Secret = in.Current
	default:
		d.Action = Update
	}
	return d, nil
}

// fill puts the desired data and the decision's record in its Secret.
func (in Input) fill(d *Decision, hasPrimary bool) {
	data := in.Desired.Content.Data
	d.Changed = d.Record.Revision != in.Last.Revision
	if d.Changed {
		// Pods may have the data of the last write, so a Secret that has been edited does not show what changes for them.
		d.Record.Keys = nil
		if in.Written != nil {
			d.Record.Keys = KeyChanges(in.Written, data)
		}
		if len(in.Written) > 0 && !SameData(in.Written, data) {
			d.Before = in.Written
		}
	}
	d.Record.FilledKeys = nil
	if in.Item.Spec.IncludeEmptyKeys {
		d.Record.FilledKeys = FilledKeys(data)
	}
	d.Record.Annotate(&d.Secret.ObjectMeta, hasPrimary)
	d.Secret.Type, d.Secret.Data = in.Desired.Type, data
}

// isAsGoodAs reports whether the Secret needs no write to become the next. A new token, which the digest is keyed with, is
// no reason for one, and neither is a missing spec hash. Only the status gets those.
func (in Input) isAsGoodAs(next *corev1.Secret) bool {
	present, status := in.Current.Annotations, in.Item.Status
	same := *next
	same.Annotations = maps.Clone(next.Annotations)
	if digest := present[opv1.AnnotationDataDigest]; digest != "" && status.SecretName == next.Name && status.DataDigest != "" {
		same.Annotations[opv1.AnnotationDataDigest] = digest
	}
	if present[opv1.AnnotationSpecHash] == "" {
		delete(same.Annotations, opv1.AnnotationSpecHash)
	}
	return equality.Semantic.DeepEqual(in.Current, &same)
}

// withMetadata returns a copy of the Secret, or a new one, with the item's owner and metadata.
func (in Input) withMetadata() *corev1.Secret {
	next := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: in.Item.SecretName(), Namespace: in.Item.Namespace}}
	if base := cmp.Or(in.Current, in.Deleted); base != nil && base.Name == next.Name {
		next = base.DeepCopy()
		if in.Item.WritePolicy() == opv1.WritePolicySync {
			spendHandOver(in.Item, &next.ObjectMeta)
			if base.Annotations[opv1.AnnotationOwner] == "" && base.Annotations[opv1.AnnotationItemPath] != "" {
				DropCopiedTracking(&next.ObjectMeta, &in.Item.ObjectMeta)
			}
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
	if last.Count > 0 {
		if in.changesData() {
			return last.Next(in.Now)
		}
		return last
	}
	first := last.Next(in.Now)
	// In a take-over from the official operator, only an edit in 1Password that it missed is a change.
	isChange := in.edited() || in.handedOver() || in.Item.WritePolicy() == opv1.WritePolicyMerge
	if in.Current != nil && !in.inPlace() && isChange {
		return first.Next(in.Now)
	}
	return first
}

// changesData reports whether the desired data is other than that of the last write.
func (in Input) changesData() bool {
	next, last := in.Desired.Record, in.Last
	sameInputs := last.Undone == "" && last.Source == next.Source && last.SpecHash == next.SpecHash &&
		last.HasVersions(next.Versions) && isPartOf(in.Written, in.Desired.Content.Data)
	switch {
	case in.handedOver() && !in.inPlace():
		return true
	case next.Digest == last.Digest, sameInputs && !last.HasKey(in.Key):
		return false
	case in.Written != nil:
		return !SameData(in.Written, in.Desired.Content.Data)
	case in.inPlace():
		// Someone may have put in the data of an edit in 1Password by hand. A digest that the status does not have may be
		// that of an earlier item, and proves nothing.
		return in.edited() && last.Digest != "" && last.Digest == in.Item.Status.DataDigest
	}
	return true
}

func isPartOf(part, whole Data) bool {
	return len(keysWhere(part, func(key string) bool { return !bytes.Equal(part[key], whole[key]) })) == 0
}
