package change

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// Situation is all that the next step of an item's changes depends on.
type Situation struct {
	Policy Policy
	// Item gives the name and the annotations, and Status stands for its status.
	Item   *opv1.OnePasswordItem
	Status *opv1.OnePasswordItemStatus
	// First is the first workload of a staged change, or nil if it is gone. Restarted means that it has been restarted for
	// the status's revision.
	First     *workload.Workload
	Restarted bool
	// Unobserved means that nothing can be told of the staged change at present.
	Unobserved bool
	// Suspended means that the item or its SecretsCluster is.
	Suspended bool
	// WatchedSince is when the operator began to watch. No earlier time counts for a soak.
	WatchedSince, Now time.Time
}

// Observe takes in the workload that has the first one's name, unless it is another or no longer uses the Secret.
func (s *Situation) Observe(w workload.Workload, restarted bool) {
	if w.Ref() == s.Status.Staged.First.WorkloadRef && w.GetDeletionTimestamp() == nil && slices.Contains(w.Secrets(), s.Status.SecretName) {
		s.First, s.Restarted = &w, restarted
	}
}

// Verdict is the result of a stage.
type Verdict int

// The verdicts.
const (
	// Open means that the stage goes on, or that there is none.
	Open Verdict = iota
	// Passed means that the first workload has stayed healthy.
	Passed
	// Void means that the first workload cannot show anything, so that another has to.
	Void
)

// Step is what to do next. A change can be pending while an earlier one is staged or undone, so several fields may be set.
type Step struct {
	// Undo restores the previous data, and overrides the rest.
	Undo bool
	// Write means that the pending change is due. Otherwise Due is when it will be, if ever.
	Write bool
	Due   time.Time
	// Staged is the staged change with what was just seen of its first workload.
	Staged  *opv1.StagedChange
	Verdict Verdict
	// DropPrevious means that the previous data has been kept for long enough.
	DropPrevious bool
	// Again is when the step changes by time alone, if ever.
	Again time.Time
}

// Next returns the next step.
func Next(s Situation) Step {
	step := Step{Staged: s.Status.Staged.DeepCopy()}
	failed := false
	if step.Staged != nil && !s.Suspended && !s.Unobserved {
		step.Verdict, step.Again = s.judge(step.Staged)
		failed = step.Staged.Failed && step.Verdict == Open
	} else if step.Staged != nil && s.Suspended {
		step.Staged.ChosenAt, step.Staged.HealthySince = metav1.MicroTime{}, metav1.MicroTime{}
	}
	if step.Undo = !s.Suspended && CanUndo(s.Status) && (UndoRequested(s.Item, s.Status) || (failed && s.Policy.Undoes)); step.Undo {
		step.Verdict = Open
	}
	if pending := s.Status.PendingChange; pending != nil && !s.Suspended {
		step.Due = s.Policy.Due(pending.Since.Time, s.Now)
		if step.Write = step.Due.Equal(s.Now); !step.Write {
			step.Again = Earliest(step.Again, step.Due)
		}
	}
	if previous := s.Status.Previous; previous != nil && step.Staged == nil && s.Status.Undone == "" && !UndoRequested(s.Item, s.Status) {
		until := s.Policy.KeptUntil(previous)
		if step.DropPrevious = !s.Now.Before(until); !step.DropPrevious {
			step.Again = Earliest(step.Again, until)
		}
	}
	return step
}

// judge notes the health of the first workload. It returns the verdict, and when time alone would change something.
func (s Situation) judge(stage *opv1.StagedChange) (Verdict, time.Time) {
	restarting := slices.Contains(s.Status.PendingRollouts, stage.First.WorkloadRef)
	gone := s.First == nil || s.First.Health() == workload.Idle
	switch {
	case !s.Policy.Staged:
		return Void, time.Time{}
	case gone && (stage.Failed || (!stage.StartedAt.IsZero() && stage.HealthyGeneration == 0)):
		// Removing a workload that has not got well with the data does not make that any better.
		stage.HealthySince, stage.Failed = metav1.MicroTime{}, true
		return Open, time.Time{}
	case gone, stage.StartedAt.IsZero() && (!s.First.ReplacesPods() || (!restarting && !s.Restarted)):
		return Void, time.Time{}
	case restarting:
		if stage.ChosenAt.IsZero() {
			stage.ChosenAt = stamp(s.Now)
		}
		deadline := stage.ChosenAt.Add(s.Policy.Timeout)
		if stage.Overdue = !s.Now.Before(deadline); stage.Overdue {
			return Open, time.Time{}
		}
		return Open, deadline
	case stage.StartedAt.IsZero():
		stage.StartedAt, stage.Overdue = stamp(s.Now), false
	}
	return s.watch(stage)
}

func (s Situation) watch(stage *opv1.StagedChange) (Verdict, time.Time) {
	// A copy of the workload from before the restart proves nothing.
	if generation := s.First.GetGeneration(); generation > stage.First.Generation && s.First.Health() == workload.Healthy {
		if stage.HealthyGeneration = generation; stage.HealthySince.IsZero() || stage.HealthySince.Time.Before(stamp(s.WatchedSince).Time) {
			stage.HealthySince = stamp(s.Now)
		}
		if until := stage.HealthySince.Add(s.Policy.Soak); s.Now.Before(until) {
			return Open, until
		}
		return Passed, time.Time{}
	}
	if !stage.HealthySince.IsZero() {
		stage.HealthySince = metav1.MicroTime{}
		if s.First.GetGeneration() == stage.HealthyGeneration {
			stage.Failed = true
		} else {
			// It was scaled or edited, and its new pods get their own time.
			stage.StartedAt = stamp(s.Now)
		}
	}
	if deadline := stage.StartedAt.Add(s.Policy.Timeout); !stage.Failed && s.Now.Before(deadline) {
		return Open, deadline
	}
	stage.Failed = true
	return Open, time.Time{}
}

// KeptUntil returns when previous data is deleted, unless it is in use then.
func (p Policy) KeptUntil(previous *opv1.PreviousData) time.Time {
	return previous.ReplacedAt.Add(orDefault(p.keepPrevious, DefaultKeepPrevious))
}

// UndoRequested reports whether an item's undo annotation has a value that was not yet handled.
func UndoRequested(item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus) bool {
	return secretplan.Undos(status).IsOpen(item.Annotations[opv1.AnnotationUndo])
}

// CanUndo reports whether there is previous data to go back to.
func CanUndo(status *opv1.OnePasswordItemStatus) bool {
	return status.Previous != nil && status.Undone == ""
}

// Earliest returns the earlier of two times, of which the zero value stands for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// stamp returns a time as a status stores it.
func stamp(t time.Time) metav1.MicroTime { return metav1.NewMicroTime(t.Truncate(time.Microsecond)) }
