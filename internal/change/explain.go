package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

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

// EditIn names the edit that is undone, staged or pending in a status, as ITEM@VERSION. It returns "" if there is none.
func EditIn(status *opv1.OnePasswordItemStatus) string {
	var edits []opv1.UndoneEdit
	switch pending := status.PendingChange; {
	case status.Undone != "":
		edits = status.UndoneEdits
	case status.Staged != nil && status.Previous != nil:
		edits = LastEdits(status.Previous, time.Time{})
	case pending != nil:
		edits = EditsOf(pending.Fields, status.Items, pending.Items, time.Time{})
	}
	if len(edits) == 0 || edits[0].ItemID == "" {
		return ""
	}
	return fmt.Sprintf("%s@%d", edits[0].ItemID, edits[0].To)
}

// Failed reports whether the state needs a person.
func (s State) Failed() bool { return s == Halted || s == Undone }

// Explain says what an item with some status waits for, and what a user can do. It returns "" if there is nothing to say.
func Explain(item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus, policy Policy, suspended bool, now time.Time,
) string {
	var parts []string
	if status.Undone != "" {
		parts = append(parts, explainUndo(item, status))
	}
	if status.Staged.IsHalted() {
		parts = append(parts, explainHalt(item, status))
	} else if status.Staged != nil {
		parts = append(parts, explainStage(status.Staged, policy))
	}
	if pending := status.PendingChange; pending != nil {
		parts = append(parts, "a change from 1Password is held back "+explainPending(item, pending, policy, suspended, now))
	}
	if len(parts) == 0 {
		return ""
	}
	return failure.WithNotes(parts[0], parts[1:]...)
}

func explainUndo(item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus) string {
	previous, cause, held := ptr.Deref(status.Previous, opv1.PreviousData{}), "", "its previous data"
	if previous.UndoneFor != "" {
		cause = " because " + previous.UndoneFor + " failed with it"
	} else if slices.ContainsFunc(status.UndoneEdits, func(e opv1.UndoneEdit) bool { return e.Automatic }) {
		cause = " because a workload failed with it"
	}
	if previous.Cause != "" {
		cause += " (" + previous.Cause + ")"
	}
	if keys := HeldKeys(status.UndoneEdits); len(keys) > 0 {
		held = "its previous values of " + failure.Names(keys)
	}
	text := "a change was undone" + cause + ", so the Secret keeps " + held + " and differs from 1Password"
	if kind, name, _ := strings.Cut(previous.UndoneFor, "/"); previous.NotRecovered {
		pods := fmt.Sprintf("kubectl -n %s describe %s %s", item.Namespace, strings.ToLower(kind), name)
		if kind == "StatefulSet" || kind == workload.ArgoRollout.Name {
			pods = fmt.Sprintf("its controller does not replace a pod that is not ready, so run kubectl -n %s delete pod NAME for that one",
				item.Namespace)
		}
		text += fmt.Sprintf(". %s has not recovered with the previous data, so the edit may be right (%s)", previous.UndoneFor, pods)
	}
	return text + "; correct the value in 1Password, or try the same value again with: " + failure.RefreshCommand("opi", item)
}

// HeldKeys returns those that some undone edits keep as they were, or nil for all.
func HeldKeys(edits []opv1.UndoneEdit) (keys []string) {
	for i, e := range edits {
		if i == 0 {
			keys = e.Keys
		}
		keys = union(keys, e.Keys)
	}
	return keys
}

func explainStage(stage *opv1.StagedChange, policy Policy) string {
	var state string
	switch first := workload.Key(stage.First.WorkloadRef); {
	case stage.First.Name == "" && stage.WaitsFor != "":
		state = stage.WaitsFor + " has to prove it"
	case stage.First.Name == "":
		state = "the next step is being planned"
	case stage.StartedAt.IsZero():
		state = first + " is about to restart first"
	case stage.HealthySince.IsZero():
		deadline := cmp.Or(stage.ProgressAt, stage.StartedAt).Add(policy.Timeout)
		state = first + " has restarted first and must be healthy or make progress by " + clock(deadline)
		if stage.First.Kind == workload.ArgoRollout.Name {
			state = first + " has restarted first and has " + shortly(policy.Timeout) + " for each pod to become healthy"
		}
	default:
		state = first + " has restarted first and must stay healthy until " + clock(stage.HealthySince.Add(policy.Soak))
	}
	return "the Secret has new data, and " + state + othersWaiting(stage)
}

func explainHalt(item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus) string {
	stage := status.Staged
	first := workload.Key(stage.First.WorkloadRef)
	if !stage.Failed {
		return fmt.Sprintf("%s is to try the Secret's new data first, and has not been restarted%s; look at "+
			"its RolloutFailed Events and for a halted change of its other Secrets, or set spec.changes.strategy: AllAtOnce",
			first, othersWaiting(stage))
	}
	text := fmt.Sprintf("%s has failed with the Secret's new data (%s), so the restarts are halted%s. "+
		"They go on if it recovers, or with spec.changes.strategy: AllAtOnce. ",
		first, cmp.Or(stage.Cause, "it did not become healthy"), othersWaiting(stage))
	if !CanUndo(status) {
		return text + "No previous data was kept, so correct the value in 1Password"
	}
	return text + "Correct the value in 1Password, or restore the previous data with: " +
		failure.AnnotateCommand("opi", item, opv1.AnnotationUndo)
}

func explainPending(item *opv1.OnePasswordItem, pending *opv1.PendingChange, policy Policy, suspended bool, now time.Time,
) string {
	skip := "; skip the wait with: " + failure.RefreshCommand("opi", item)
	switch due := policy.Due(pending.Since.Time, now); {
	case suspended:
		return "while syncing is suspended"
	case !pending.DueAt.IsZero() && pending.WaitsFor != "":
		return "until " + pending.WaitsFor + " has stayed healthy with it"
	case !pending.DueAt.IsZero():
		return "until its first workload is chosen"
	case due.Equal(now):
		return "until a new read from Connect has confirmed it"
	case due.IsZero():
		return "until spec.changes.windows is corrected" + skip
	default:
		return "until " + clock(due) + skip
	}
}

// othersWaiting counts only the workloads of this Secret, so it says nothing if there are none.
func othersWaiting(stage *opv1.StagedChange) string {
	switch len(stage.Waiting) {
	case 0:
		return ""
	case 1:
		return ", with 1 other workload waiting"
	}
	return fmt.Sprintf(", with %d other workloads waiting", len(stage.Waiting))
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
