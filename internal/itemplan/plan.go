package itemplan

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
)

// Plan is all that is to be done for an item.
type Plan struct {
	// Need is set where more must be observed first. Of the rest, only Memo then counts.
	Need *Need
	Memo Memo

	// Uses are the sources to follow, with the item's own first. KeepsUses means that those stay as they were.
	Uses      []Use
	KeepsUses bool

	// Writes are made in order, until one fails that is not Optional.
	Writes []Write
	// Fallback is what must be written even if that has failed, or if the plan is not InStep.
	Fallback []Write
	// InStep means that after Writes, the Secret is as Status describes it.
	InStep bool
	// Secret is the item's as it will then be, if that is known.
	Secret *corev1.Secret

	// Status is the item's after Writes, less its conditions and rollouts.
	Status *opv1.OnePasswordItemStatus
	Change Change
	Notes  Notes
	// Failure is what the item reports, unless a write fails.
	Failure error

	// Unfinished means that this is only a first step, so that the item is to be reconciled again at once.
	Unfinished bool
	// Reread asks for a read from 1Password that begins now.
	Reread bool
	// Again is when to look again, unless it is 0.
	Again time.Duration

	// unwritten is the status for when a write fails.
	unwritten *opv1.OnePasswordItemStatus
	// cleanup has the writes of saved data that follow the status.
	cleanup []Write
	refresh string
}

// Use is a source that the item follows. Reading is nil if it could not be read.
type Use struct {
	Source  source.Source
	Reading *snapshot.Reading
}

// Verb is a request for a Secret.
type Verb int

// The verbs.
const (
	Create Verb = iota
	Update
	Delete
	// Replace deletes Old and creates Secret, since a type cannot be changed.
	Replace
)

// Write is one request, with the Event that reports it.
type Write struct {
	Verb   Verb
	Secret *corev1.Secret
	Event  Event
	// Old is the Secret as it is now, for the item's own. Copy holds that during a Replace.
	Old, Copy *corev1.Secret
	// Repair means that it only undoes someone else's edit.
	Repair bool
	// Optional is set for saved data, which never keeps a change from being written. Previous is set for the previous data.
	Optional, Previous bool
	// IfRefused is set in a Fallback that applies only if Writes were certainly not made.
	IfRefused bool
}

// Event is a message about the item. It has no Reason where there is nothing to say.
type Event struct {
	Reason, Message string
	Warning         bool
	// Routine means that it can happen to very many items at once.
	Routine bool
}

func normal(reason, format string, args ...any) Event {
	return Event{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func routine(reason, format string, args ...any) Event {
	return Event{Reason: reason, Message: fmt.Sprintf(format, args...), Routine: true}
}

func warning(reason, format string, args ...any) Event {
	return Event{Reason: reason, Message: fmt.Sprintf(format, args...), Warning: true}
}

// Change describes a revision or a Secret that the item's status did not have before.
type Change struct {
	// Written means that this plan makes the revision.
	Written bool
	// KeptIn names the Secret with the previous data, if that is saved. Restores means that the Secret has it again.
	KeptIn   string
	Restores bool
	// NotKept is why it could not be saved.
	NotKept error
	// Fields are those that it comes from, if they are known.
	Fields []opv1.ChangedField
	// Appears means that the item has created the Secret, which was missing before.
	Appears bool
	// Items are the 1Password items, where they were read.
	Items []*onepassword.Item

	// hasOwnDigest means that this very item has last written the Secret.
	hasOwnDigest bool
}

// Notes are what the conditions and Events say beside a failure.
type Notes struct {
	Warnings []string
	// FrozenBy is the title of the item whose tag freezes the Secret.
	FrozenBy string
	LinkLost bool
	// Invalid is why the settings for changes cannot be used.
	Invalid error
	// UndoRefused is why an undo is not carried out.
	UndoRefused string
}

// Result is what has become of a plan's writes.
type Result struct {
	// Err is that of the write which has failed.
	Err error
	// NotSaved is that of the write of the previous data.
	NotSaved error
}

// After returns the plan as it stands once its writes were tried.
func (p Plan) After(result Result) Plan {
	if result.Err != nil {
		return Plan{Memo: p.Memo, Status: p.unwritten.DeepCopy(), Failure: result.Err, refresh: p.refresh}
	}
	if result.NotSaved != nil {
		p.Change.KeptIn, p.Change.NotKept = "", result.NotSaved
	}
	for _, write := range p.Writes {
		if write.Secret == p.Secret && write.Verb != Update && p.Secret.Annotations[opv1.AnnotationOwner] != "" {
			// Only the API server's answer has it.
			p.Status.SecretUID = p.Secret.UID
		}
	}
	return p
}

// IsChange reports whether the status has a new revision that is a change by this item. One from before the item, as on a
// retained or restored Secret, was another's to roll for.
func (p Plan) IsChange(item *opv1.OnePasswordItem) bool {
	if p.Status.Revision == item.Status.Revision {
		return false
	}
	revision := secretplan.ParseRevision(p.Status.Revision)
	created := item.CreationTimestamp.Time
	if !p.Change.hasOwnDigest {
		// The time of creation is cut off at the second.
		created = created.Add(time.Second)
	}
	predates := item.Status.Revision == "" && revision.Time.Before(created)
	return revision.Count > 1 && (p.Change.Written || !predates)
}
