package change

import (
	"fmt"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/workload"
)

// State is how far an item's last change has got.
type State string

// The states. An item that is in none has the empty one.
const (
	Pending State = "pending"
	Staged  State = "staged"
	Halted  State = "halted"
	Undone  State = "undone"
)

// StateOf returns the state that needs the most attention.
func StateOf(status *opv1.OnePasswordItemStatus) State {
	switch {
	case status.Undone != "":
		return Undone
	case status.Staged.IsHalted():
		return Halted
	case status.PendingChange != nil:
		return Pending
	case status.Staged != nil:
		return Staged
	}
	return ""
}

// Reason returns the reason of the Ready condition in a state.
func (s State) Reason() string {
	switch s {
	case Undone:
		return opv1.ReasonUndone
	case Halted:
		return opv1.ReasonRolloutHalted
	case Pending:
		return opv1.ReasonChangePending
	}
	return opv1.ReasonSynced
}

// Failed reports whether the state needs a person.
func (s State) Failed() bool { return s == Halted || s == Undone }

// Explain says what the item waits for after a step, and what a user can do. It returns "" if there is nothing to say.
func (s Situation) Explain(step Step) string {
	var parts []string
	switch stage := step.Staged; {
	case s.Status.Undone != "":
		parts = append(parts, s.explainUndo())
	case stage != nil && stage.Failed:
		parts = append(parts, s.explainHalt(step))
	case stage.IsHalted():
		parts = append(parts, fmt.Sprintf("%s is to try the Secret's new data first, and has not been restarted, with %s waiting; look at its RolloutFailed "+
			"Events and for a halted change of its other Secrets, or set spec.changes.strategy: AllAtOnce", workload.Key(stage.First.WorkloadRef), countOthers(stage)))
	case stage != nil:
		parts = append(parts, s.explainStage(stage))
	}
	if s.Status.PendingChange != nil {
		parts = append(parts, s.explainPending(step))
	}
	if len(parts) == 0 {
		return ""
	}
	return failure.WithNotes(parts[0], parts[1:]...)
}

func (s Situation) explainUndo() string {
	cause := ""
	if previous := s.Status.Previous; previous != nil && previous.UndoneFor != "" {
		cause = " because " + previous.UndoneFor + " failed with it"
	}
	return "the last change was undone" + cause + ", so the Secret holds its previous data and differs from 1Password; correct the value there, " +
		"or try the same value again with: " + failure.RefreshCommand("opi", s.Item)
}

func (s Situation) explainStage(stage *opv1.StagedChange) string {
	first, waiting := workload.Key(stage.First.WorkloadRef), countOthers(stage)
	switch {
	case stage.StartedAt.IsZero():
		return fmt.Sprintf("the Secret has new data, and %s is about to restart first, with %s waiting", first, waiting)
	case stage.HealthySince.IsZero():
		return fmt.Sprintf("the Secret has new data, and %s has restarted first and must be healthy by %s, with %s waiting",
			first, clock(stage.StartedAt.Add(s.Policy.Timeout)), waiting)
	}
	return fmt.Sprintf("the Secret has new data, and %s has restarted first and must stay healthy until %s, with %s waiting",
		first, clock(stage.HealthySince.Add(s.Policy.Soak)), waiting)
}

func (s Situation) explainHalt(step Step) string {
	text := fmt.Sprintf("%s has failed with the Secret's new data, so the restarts are halted, with %s waiting", workload.Key(step.Staged.First.WorkloadRef), countOthers(step.Staged))
	const goOn = ". They go on if it recovers, or with spec.changes.strategy: AllAtOnce. "
	switch {
	case step.Undo:
		return text + ", and the previous data is being restored"
	case !CanUndo(s.Status):
		return text + goOn + "No previous data was kept, so correct the value in 1Password"
	}
	return text + goOn + "Correct the value in 1Password, or restore the previous data with: " + failure.AnnotateCommand("opi", s.Item, opv1.AnnotationUndo)
}

func (s Situation) explainPending(step Step) string {
	const text = "a change from 1Password is held back "
	now := "; write it now with: " + failure.RefreshCommand("opi", s.Item)
	switch {
	case s.Suspended:
		return text + "while syncing is suspended"
	case step.Write:
		return text + "until a new read from Connect has confirmed it"
	case step.Due.IsZero():
		return text + "until spec.changes.windows is corrected" + now
	}
	return text + "until " + clock(step.Due) + now
}

func countOthers(stage *opv1.StagedChange) string {
	if len(stage.Waiting) == 1 {
		return "1 other workload"
	}
	return fmt.Sprintf("%d other workloads", len(stage.Waiting))
}

func clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// DescribeKeys says which keys a change has touched, which may not be known.
func DescribeKeys(keys *opv1.KeyChanges) string {
	if keys == nil {
		return "any of its keys may have changed"
	}
	var parts []string
	for i, names := range [][]string{keys.Added, keys.Changed, keys.Removed} {
		if len(names) > 0 {
			parts = append(parts, []string{"added", "changed", "removed"}[i]+" "+failure.Names(names))
		}
	}
	return strings.Join(parts, "; ")
}

// Edit is a version of a 1Password item that a change has come from.
type Edit struct {
	Vault string `json:"vaultID"`
	Item  string `json:"itemID"`
	Title string `json:"title,omitempty"`
	// From is 0 for an item that was not in use.
	From int64 `json:"fromVersion,omitempty"`
	To   int64 `json:"version"`
	// By is the ID of the user who made the last edit, if Connect says.
	By string `json:"editedBy,omitempty"`
}

// Edits returns the versions that are new. read holds the items, where they are at hand.
func Edits(before, after []opv1.ItemVersion, read []*onepassword.Item) (edits []Edit) {
	for _, version := range after {
		edit := Edit{Vault: version.VaultID, Item: version.ItemID, To: version.Version}
		for _, earlier := range before {
			if earlier.ItemID == version.ItemID {
				edit.From = earlier.Version
			}
		}
		for _, item := range read {
			if item.ID == version.ItemID && item.Version == version.Version {
				edit.Title, edit.By = item.Title, item.EditedBy
			}
		}
		if edit.From != edit.To {
			edits = append(edits, edit)
		}
	}
	return edits
}

// DescribeEdits returns a sentence for each of the first few edits.
func DescribeEdits(edits []Edit) string {
	const most = 5
	var text strings.Builder
	for _, e := range edits[:min(len(edits), most)] {
		name := e.Item
		if e.Title != "" {
			name = fmt.Sprintf("%.100q", e.Title)
		}
		fmt.Fprintf(&text, ". Item %s is at version %d", name, e.To)
		if e.From > 0 {
			fmt.Fprintf(&text, " (was %d)", e.From)
		}
		if e.By != "" {
			fmt.Fprintf(&text, ", last edited by user %s", e.By)
		}
	}
	if len(edits) > most {
		fmt.Fprintf(&text, ". %d more items have changed", len(edits)-most)
	}
	return text.String()
}
