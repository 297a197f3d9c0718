package item

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/kube"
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

func (c *contention) repairsFor(write itemplan.Write) *kube.Repairs {
	if write.Verb == itemplan.Create {
		return &c.deletions
	}
	return &c.edits
}

// pace returns the writes to make now. It delays a repair where earlier ones did not hold, and never a change.
func (r *run) pace(plan *itemplan.Plan) []itemplan.Write {
	at := slices.IndexFunc(plan.Writes, func(w itemplan.Write) bool { return w.Repair })
	if at < 0 {
		return plan.Writes
	}
	r.contention = cmp.Or(r.contention, &contention{})
	c, repair := r.contention, plan.Writes[at]
	if !c.edits.Contested() || c.writer == "" {
		c.writer = cmp.Or(lastWriter(repair.Old), c.writer)
	}
	c.wait = c.repairsFor(repair).Wait(time.Now(), r.Grace)
	if c.wait > 0 {
		plan.InStep, plan.Writes = false, nil
	}
	return plan.Writes
}

// noteRepairs takes in the writes that have brought the Secret in step.
func (r *run) noteRepairs(writes []itemplan.Write) {
	c := r.contention
	if c == nil {
		return
	}
	for _, write := range writes {
		if write.Repair {
			c.repairsFor(write).Repaired(time.Now())
		} else if !write.Optional {
			c.edits.Rewritten(time.Now())
		}
	}
	c.edits.Intact()
	c.deletions.Intact()
	c.wait = 0
}

func (r *run) repairedOften() bool {
	return r.contention != nil && r.contention.edits.InARow+r.contention.deletions.InARow >= repairEvents
}

// withContention adds SecretContested to a plan for as long as repairs are slowed down.
func (r *run) withContention(plan itemplan.Plan) itemplan.Plan {
	c := r.contention
	if c == nil || (!plan.InStep && (c.wait == 0 || plan.Secret == nil)) {
		return plan
	}
	settlesIn := max(c.edits.Settle(time.Now(), r.Grace), c.deletions.Settle(time.Now(), r.Grace))
	if !c.edits.Contested() && !c.deletions.Contested() {
		if settlesIn == 0 {
			r.contention = nil
		}
		return plan
	}
	writer := "something else"
	if c.writer != "" && c.edits.Contested() {
		writer = fmt.Sprintf("field manager %q", c.writer)
	}
	share := "To share the Secret with it, set writePolicy: Merge"
	if r.item.WritePolicy() == opv1.WritePolicyMerge {
		share = "It must leave this item's keys, and the annotations that start with " + opv1.AnnotationPrefix + ", as they are"
	}
	plan.Again = cmp.Or(c.wait, settlesIn)
	plan.Failure = failure.New(opv1.ReasonSecretContested, "%s keeps changing or deleting Secret %q, so repairs are slowed "+
		"down, while changes from 1Password still arrive at once; stop that writer, or set another spec.secretName. %s",
		writer, r.item.SecretName(), share)
	return plan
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
