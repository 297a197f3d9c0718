package push

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/pushplan"
	"github.com/secretscluster/operator/internal/secretplan"
)

// A write goes through these states, of which the status keeps the first three:
//
//	recorded (status.pendingWrite) → sent → accepted, or its reply is lost → shown by Connect
//
// No other write is made until it has shown, or until it was not accepted and has had its time to show.

// maxRetry is the longest time between two tries of a write that Connect refuses.
const maxRetry = 5 * time.Minute

// inputs identifies what a write was made from.
type inputs struct {
	generation, itemVersion     int64
	dataDigest, refresh, rotate string
}

// failedWrites is a run of failed writes for the same inputs.
type failedWrites struct {
	failure *failure.Error
	madeFor inputs
	// final means that there is no further try.
	final   bool
	count   int
	since   time.Time
	retryAt time.Time
}

// prepareWrite records a write in the next status, unless it must wait.
func (r *run) prepareWrite(ctx context.Context, decision pushplan.Decision) error {
	r.status.Pushed = decision.Record
	pending := &opv1.PendingWrite{Fields: decision.Labels, Rotated: decision.Rotated}
	if r.item != nil {
		pending.ItemVersion = r.item.Version
	}
	madeFor := inputs{r.push.Generation, pending.ItemVersion, decision.Written.DataDigest, r.push.Annotations[opv1.AnnotationRefresh], pushplan.RequestOf(r.push)}
	switch f := r.failed; {
	case f == nil:
	case f.madeFor != madeFor:
		r.failed = nil
	case f.final:
		return f.failure
	case time.Now().Before(f.retryAt):
		r.requeueAfter = time.Until(f.retryAt)
		return r.writing("a write has failed, and is about to be tried again")
	}
	if r.requeueAfter = r.writes.Wait(time.Now(), r.Grace); r.requeueAfter > 0 {
		return r.writing("the Secret keeps changing, so writes are slowed down; check that it is not fed by this item through another push")
	}

	var job *writeJob
	if !r.othersMayBeWriting(ctx, pending.ItemVersion) {
		job = r.Writer.Reserve(r.target(), r.push.UID, pending.ItemVersion)
	}
	if job == nil {
		r.pollSoon()
		return r.writing("waiting until any write of another push to this item has had its time to show")
	}

	values := map[string]string{}
	for i, label := range decision.Labels {
		values[label] = decision.Edit.Fields[i].Value
	}
	pending.Digest = r.digest(values)
	job.ref, job.vault = r.ref, r.vault
	job.base, job.edit = r.item, decision.Edit
	job.recorded, job.madeFor, job.written = *pending, madeFor, decision.Written
	if r.isNew() && len(r.push.Spec.Generate) > 0 {
		job.unlessTagged = pushplan.Tag(r.push)
	}
	r.status.PendingWrite, r.status.Fields = pending, decision.Fields
	r.notePlace()
	r.pendingSince = time.Time{}
	r.next = job
	return r.writing(beingWritten)
}

const beingWritten = "the item is being written"

func (r *run) target() writeTarget {
	if r.item == nil {
		return writeTarget{VaultID: r.vault.ID, Item: r.ref.Key().Item}
	}
	return writeTarget{VaultID: r.vault.ID, Item: r.item.ID}
}

// othersMayBeWriting covers the writes that the writer does not know of: those that an earlier process sent, and
// those that were accepted and take longer to show than they should.
func (r *run) othersMayBeWriting(ctx context.Context, version int64) (found bool) {
	justStarted := time.Since(*r.firstRun.Load()) < r.Writer.Wait
	if justStarted && r.item != nil && len(r.push.Spec.Generate) > 0 && r.status.LastPushTime == nil {
		// An earlier push of this name may have generated values, and has left no status to say so.
		return true
	}
	r.Pushes.Each(ctx, &opv1.OnePasswordPushList{}, func(object client.Object) {
		other := &object.(*opv1.OnePasswordPush).Status
		pending := other.PendingWrite
		if pending != nil && other.VaultID == r.vault.ID && object.GetUID() != r.push.UID && (justStarted || (pending.Accepted && version <= pending.ItemVersion)) {
			path, _ := onepassword.ParseItem(other.ItemPath)
			found = found || slices.Contains([]string{other.ItemID, path.Key().Item}, r.target().Item)
		}
	})
	return found
}

// startOrDrop sends the write that this run has prepared, but only if the status has recorded it.
func (r *run) startOrDrop(recorded bool) {
	switch {
	case r.next == nil:
	case recorded:
		r.attempt = r.next
		wake, request := r.Wake, reconcile.Request{NamespacedName: r.key}
		r.next.Start(r.watcher, func() { wake(request) })
	default:
		r.Writer.endClaim(r.next, false)
	}
}

// collect puts the result of a write that has ended in the next status, and reports whether there was one.
func (r *run) collect() bool {
	a := r.attempt
	if a == nil || a.result.Load() == nil {
		return false
	}
	result, pending := a.result.Load(), r.status.PendingWrite
	r.pendingSince = time.Now()
	switch recorded, _ := onepassword.ParseItem(r.status.ItemPath); {
	case pending == nil || pending.Digest != a.recorded.Digest || pending.ItemVersion != a.recorded.ItemVersion:
		// An earlier status write, whose reply was lost, has moved on.
	case result.Err == nil && recorded.Key() == a.ref.Key():
		pending.Accepted, r.failed = true, nil
		r.status.ItemID, r.status.Pushed = result.ItemID, a.written
		secretplan.PushRefreshes(r.status).Note(a.madeFor.refresh)
		r.noteGenerated(pending.Fields)
	case result.Err == nil:
	case errors.Is(result.Err, errStopped):
		r.status.PendingWrite = nil
	default:
		if !result.Uncertain {
			r.status.PendingWrite = nil
		}
		if errors.Is(result.Err, connect.ErrChanged) && a.base == nil && a.unlessTagged != "" {
			// A later list had the item, perhaps under another title, so the push starts over as a new one.
			r.status.ItemPath, r.status.VaultID = "", ""
		}
		r.noteFailure(a, result.Err)
	}
	return true
}

func (r *run) noteFailure(a *writeJob, err error) {
	if r.failed == nil {
		r.failed = &failedWrites{madeFor: a.madeFor, since: time.Now()}
	}
	f := r.failed
	f.failure, f.final, f.count = connect.ExplainWrite(a.ref, a.edit, err), connect.Final(a.edit, err), f.count+1
	longest := maxRetry
	if f.failure.Reason == opv1.ReasonConnectUnavailable {
		longest = r.Writer.Wait / 2
	}
	f.retryAt = time.Now().Add(min(r.Writer.Pause<<min(f.count-1, 20), longest))
	r.reread = errors.Is(err, connect.ErrChanged) || connect.StatusOf(err) == http.StatusNotFound
}

// followWrite returns an error for as long as the last write has to be waited for.
func (r *run) followWrite() error {
	pending := r.status.PendingWrite
	switch {
	case r.attempt != nil && !r.collected:
		return r.writing(beingWritten)
	case pending == nil:
		return nil
	}
	moved := r.item != nil && (r.item.Version > pending.ItemVersion || r.item.Version == 0)
	switch {
	case moved && r.shows(pending):
		r.Writer.Shown(r.target(), r.push.UID, r.item.Version)
		r.writes.Repaired(time.Now())
		r.arrived, r.status.LastPushTime, r.values = pending, new(metav1.Now().Rfc3339Copy()), nil
	case r.mayStillShow():
		r.pollSoon()
		return r.writing("waiting for Connect to show the write")
	case pending.Accepted && !moved:
		// Only a refresh that follows the report is a decision to write again.
		if !r.refreshing() || !pending.Overdue {
			r.noteRefreshed()
			r.overdue = true
			return failure.New(opv1.ReasonConnectUnavailable, "Connect has accepted a write to item %q and does not show it; "+
				"check that it syncs with 1Password. Only if it is not in 1Password either, write again, with new generated "+
				"values, with: %s", r.ref.Item, r.wanted.RefreshCommand())
		}
		if r.item == nil {
			r.forgetItem()
			r.notePlace()
		}
	}
	// Whether to create the item is decided by a new look, which this change of the status brings about.
	r.status.PendingWrite = nil
	if r.item == nil {
		return r.writing("looking for the item again")
	}
	return nil
}

func (r *run) shows(pending *opv1.PendingWrite) bool {
	values := map[string]string{}
	for _, label := range pending.Fields {
		values[label] = pushplan.ValueOf(r.item, label)
	}
	return r.digest(values) == pending.Digest
}

// mayStillShow counts from the end of the write, or after a restart from when this process first looked for it.
func (r *run) mayStillShow() bool {
	r.pendingSince = cmp.Or(r.pendingSince, time.Now())
	return time.Since(r.pendingSince) < r.Writer.Wait
}

// pollSoon looks for a write ahead of the connection's next tick, for this push and for the items that wait for it.
func (r *run) pollSoon() {
	r.watcher.PollNow()
	r.requeueAfter = 2 * r.Writer.Pause
}

// writing is the state between a change and its arrival. Failed writes show in its place, unless they may be transient.
func (r *run) writing(message string) error {
	if f := r.failed; f != nil && (!f.failure.Tentative || time.Since(f.since) >= r.Grace) {
		return f.failure.Confirmed()
	}
	return failure.New(opv1.ReasonWriting, "%s", message)
}
