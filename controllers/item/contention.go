package item

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
)

// repairEvents is how many repairs in a row get an Event.
const repairEvents = 3

// contention tracks the repairs of a Secret. It exists only while there are any.
type contention struct {
	// Deletions are counted apart, so that a fight over one key does not delay putting the whole Secret back.
	edits, deletions kube.Repairs
	// writer is the field manager that last changed the Secret, where one is known.
	writer string
	// wait is how long the pending repair has yet to wait.
	wait time.Duration
}

func (c *contention) repairsFor(d secretplan.Decision) *kube.Repairs {
	if d.Action == secretplan.Create {
		return &c.deletions
	}
	return &c.edits
}

// mayWrite delays a repair where earlier ones did not hold. A change from 1Password is never delayed.
func (s *store) mayWrite(d secretplan.Decision, isRepair bool) bool {
	if !isRepair {
		return true
	}
	if s.state.contention == nil {
		s.state.contention = &contention{}
	}
	c := s.state.contention
	if !c.edits.Contested() || c.writer == "" {
		c.writer = cmp.Or(lastWriter(s.observed), c.writer)
	}
	c.wait = c.repairsFor(d).Wait(time.Now(), s.quiet)
	return c.wait == 0
}

func (s *store) noteWrite(d secretplan.Decision, isRepair bool) {
	c := s.state.contention
	if c == nil {
		return
	}
	if isRepair {
		c.repairsFor(d).Repaired(time.Now())
	} else if d.Action != secretplan.NoWrite {
		c.edits.Rewritten(time.Now())
	}
	c.edits.Intact()
	c.deletions.Intact()
	c.wait = 0
}

func (s *store) repairedOften() bool {
	return s.state.contention != nil && s.state.contention.edits.InARow+s.state.contention.deletions.InARow >= repairEvents
}

// withContention adds SecretContested to an outcome for as long as repairs are slowed down.
func (s *store) withContention(result outcome) outcome {
	c := s.state.contention
	if c == nil {
		return result
	}
	settlesIn := max(c.edits.Settle(time.Now(), s.quiet), c.deletions.Settle(time.Now(), s.quiet))
	if !c.edits.Contested() && !c.deletions.Contested() {
		if settlesIn == 0 {
			s.state.contention = nil
		}
		return result
	}
	writer := "something else"
	if c.writer != "" && c.edits.Contested() {
		writer = fmt.Sprintf("field manager %q", c.writer)
	}
	result.requeueAfter = cmp.Or(c.wait, settlesIn)
	share := "To share the Secret with it, set writePolicy: Merge"
	if s.item.WritePolicy() == opv1.WritePolicyMerge {
		share = "It must leave this item's keys, and the annotations that start with " + opv1.AnnotationPrefix + ", as they are"
	}
	result.err = failure.New(opv1.ReasonSecretContested, "%s keeps changing or deleting Secret %q, so repairs are slowed down, while "+
		"changes from 1Password still arrive at once; stop that writer, or set another spec.secretName. %s", writer, s.item.SecretName(), share)
	return result
}

// lastWriter returns the other field manager that most recently changed a Secret, or "". One that only
// removed something leaves no trace.
func lastWriter(secret *corev1.Secret) string {
	if secret == nil {
		return ""
	}
	var name string
	var latest time.Time
	for _, entry := range secret.ManagedFields {
		if entry.Manager != kube.FieldManager && entry.Time != nil && !entry.Time.Time.Before(latest) {
			name, latest = entry.Manager, entry.Time.Time
		}
	}
	return name
}
