package item

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/secretscluster/operator/internal/onepassword"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"

	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/source"
)

// outcome is what a sync has to report.
type outcome struct {
	// record is set where the status should copy it: after a sync, which may come from memory in an outage,
	// and where it is the reason for having no source.
	record *secretplan.Record
	// changed means that this run made the record's revision.
	changed bool
	// previous is set where the record has a revision that the status does not have, and anything is known of its previous data.
	previous *previousData
	// secretSeen means that the record describes the Secret as it is, and unsure that the Secret could not be read.
	secretSeen, unsure bool
	// compared means that the Secret was compared with what it should hold. pending is then the change that is held back, and
	// specHash and digestKey are set unless the Secret is frozen.
	compared            bool
	pending             *opv1.PendingChange
	specHash, digestKey int32
	// read holds the 1Password items, and invalid is why the settings for changes cannot be used.
	read    []*onepassword.Item
	invalid error
	undoResult
	// secretType is set where the Secret was read or written.
	secretType corev1.SecretType
	frozenBy   string
	warnings   []string
	// upstreamLost means that Connect serves its local copy, which no longer follows 1Password.
	upstreamLost bool
	// requeueAfter is when to look at a contested Secret again, or 0.
	requeueAfter time.Duration

	// newerRefresh means that the refresh annotation has a value which came too late for this sync.
	newerRefresh bool

	err error
	// failure is err as it is to be reported.
	failure *failure.Error
}

// undoResult is what has become of an undo.
type undoResult struct {
	// undoHandled means that it was carried out, or that undoRefused says why not.
	undoHandled bool
	undoRefused string
}

// sync brings the Secret up to date. If it cannot, it still does what needs no Connect.
func (r *Reconciler) sync(ctx context.Context, item *opv1.OnePasswordItem, s *state) outcome {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	store := &store{cached: r.Cached, pushes: r.Pushes, live: r.Live, events: r.Events, quiet: r.Grace, item: item, state: &s.secret}

	restoreErr := store.restoreDeleted(ctx)
	if restoreErr != nil && store.deleted() == nil {
		// The copy could not be read, and a new Secret would lack its metadata.
		return outcome{err: restoreErr, unsure: true}
	}
	var result outcome
	if item.Spec.Suspend {
		s.stop(client.ObjectKeyFromObject(item))
	} else {
		j := &job{Reconciler: r, item: item, key: client.ObjectKeyFromObject(item), state: s, store: store}
		if first := j.control(ctx); first != nil {
			result = *first
		} else {
			result = j.keepUndone(ctx, j.syncSecret(ctx))
		}
		result.undoResult = j.undoResult
	}
	result.newerRefresh = s.watcher != nil && s.refresh.hasNewer(item)
	if result.newerRefresh && !errors.Is(result.err, failure.ErrPending) {
		result.requeueAfter = time.Millisecond
	} else if failure.Has(result.err, opv1.ReasonQuotaExceeded) {
		// No event announces that there is room again.
		result.requeueAfter = r.Grace
	}
	if store.deleted() != nil {
		result.err = cmp.Or(restoreErr, result.err)
	}
	if result.record == nil || result.err != nil {
		// Under Retain a user may be about to delete the item, so this failure matters most.
		result.err = cmp.Or(store.applyRetain(ctx), result.err)
	}
	return result
}

// job is what one sync of an item works from.
type job struct {
	*Reconciler
	item      *opv1.OnePasswordItem
	key       client.ObjectKey
	state     *state
	store     *store
	wanted    secretplan.Metadata
	available kube.Sources
	last      secretplan.Record
	specHash  int32
	undoResult
}

// syncSecret reads all that the item needs, and only then writes.
func (j *job) syncSecret(ctx context.Context) outcome {
	item, s, store := j.item, j.state, j.store
	plan, err := j.readInputs(ctx)
	if err != nil {
		s.stop(j.key)
		return outcome{err: err}
	}
	if item.WritePolicy() == opv1.WritePolicyCreateOnce {
		// A Secret that exists needs no source.
		if current, err := store.current(ctx); err != nil {
			return outcome{err: err}
		} else if current != nil {
			s.stop(j.key)
			return store.leaveAlone(ctx, current)
		}
	}
	choice, err := source.Select(item, j.available.Available, j.last.Source)
	if err != nil {
		s.stop(j.key)
		return withoutSource(item, j.last, err)
	}
	if left, err := choice.Wait(item, j.last.Source, j.SourceWait, time.Now()); err != nil {
		s.stop(j.key)
		return outcome{err: err, requeueAfter: left}
	}
	return j.tryPreferred(ctx, choice, j.syncThrough(ctx, choice, plan))
}

// newPlan returns a plan, which is good for one use.
func (j *job) newPlan() (*render.Plan, error) {
	defer j.templateTurn(j.item)()
	return render.NewPlan(j.item, j.Settings.AllowEmptyValues)
}

// readInputs reads all that is in the cluster.
func (j *job) readInputs(ctx context.Context) (*render.Plan, error) {
	plan, planErr := j.newPlan()
	var metadataErr, sourcesErr, recordErr error
	j.wanted, metadataErr = secretplan.WantedMetadata(j.item, j.Settings.Propagate)
	j.available, sourcesErr = j.Connections.In(ctx, j.item.Namespace)
	// A selection must know of every item in the Secret, even one that the status has missed.
	j.last, recordErr = j.store.knownRecord(ctx, planErr == nil && len(plan.Selections()) > 0 && j.state.secret.verified.name == "")
	j.last.Source, j.specHash = cmp.Or(j.state.secret.source, j.last.Source), secretplan.SpecHash(j.item)
	return plan, cmp.Or(planErr, metadataErr, sourcesErr, recordErr)
}

func (j *job) syncThrough(ctx context.Context, choice source.Choice, plan *render.Plan) outcome {
	item, s, store := j.item, j.state, j.store
	w, err := j.Connections.WatcherOf(choice.Source, j.available)
	if !errors.Is(err, failure.ErrPending) {
		s.use(j.key, w)
	}
	if err != nil {
		return outcome{err: choice.Explain(err)}
	}

	if waiting := j.awaitSynced(ctx, choice.Source, w); waiting != nil {
		return *waiting
	}

	reading := w.Snapshot().Read(j.terms(choice.Source))
	desired := secretplan.Desired{Source: choice, Type: plan.Type, Metadata: j.wanted}
	paths := j.last.PathsThrough(reading, choice.Source, item, hasResult(item))
	store.useKeyOf(w)
	err = j.fill(ctx, &desired, plan, reading, paths)
	err = cmp.Or(w.Want(j.key, reading), err)
	if s.refresh.underWay = s.refresh.underWay && errors.Is(err, failure.ErrPending); err != nil {
		return outcome{err: choice.Explain(err)}
	}

	result := j.write(ctx, desired, reading, j.available.Objects[choice.Source])
	if len(paths.Warnings) > 0 {
		// Those of the reading would say that the oldest match is used.
		reading.Warnings = paths.Warnings
	}
	result.warnings = slices.Concat(reading.Warnings, desired.Content.Warnings, j.wanted.Warnings)
	result.upstreamLost = w.Health().LinkLost
	if desired.Frozen {
		result.frozenBy = desired.Inputs.FrozenBy().Title
	}
	if result.err == nil && reading.Stale != nil {
		result.err = reading.Stale
	}
	return result
}

// withoutSource is the outcome for an item that cannot be synced. If only the Secret knew its former source, as
// after a restore, the status learns it too, since the status is where a user clears it.
func withoutSource(item *opv1.OnePasswordItem, last secretplan.Record, err error) outcome {
	if item.Status.SecretName == "" && last.Source.Cluster != "" && !errors.Is(err, failure.ErrOutdated) {
		// The digest was made for an earlier item.
		last.Digest = ""
		return outcome{record: &last, err: err}
	}
	return outcome{err: err}
}
