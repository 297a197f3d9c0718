package item

import (
	"cmp"
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/kube"
)

// apply makes a plan's writes in order, and returns the plan as it then stands.
func (r *run) apply(ctx context.Context, plan itemplan.Plan) itemplan.Plan {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	var result itemplan.Result
	writes := r.pace(&plan)
	stored := false
	for _, write := range writes {
		err := r.write(ctx, write)
		switch {
		case err == nil:
			stored = stored || write.Secret == plan.Secret
		case !write.Optional:
			result.Err = err
		case write.Previous:
			result.NotSaved = err
		}
		if result.Err != nil {
			break
		}
	}
	done := plan.After(result)
	if done.InStep {
		r.noteInStep(&done, writes)
	} else {
		refused := !stored && (failure.Has(result.Err, opv1.ReasonInvalidSecret) || errors.Is(result.Err, failure.ErrOutdated))
		done.Failure = cmp.Or(r.fallBack(ctx, plan.Fallback, refused), done.Failure)
	}
	return r.withContention(done)
}

func (r *run) noteInStep(plan *itemplan.Plan, writes []itemplan.Write) {
	r.replacement = nil
	for _, write := range writes {
		if write.Secret == plan.Secret {
			r.echoes.expect(version{true, write.Secret.ResourceVersion})
		}
	}
	r.noteRepairs(writes)
}

// fallBack makes the writes that do not depend on a sync. refused means that the Secret was certainly not written.
func (r *run) fallBack(ctx context.Context, writes []itemplan.Write, refused bool) (failed error) {
	for _, write := range writes {
		var err error
		switch {
		case write.Verb == itemplan.Create:
			err = r.putBack(ctx, write.Secret)
		case refused || !write.IfRefused:
			err = r.write(ctx, write)
		}
		if !write.Optional {
			failed = cmp.Or(failed, err)
		}
	}
	return failed
}

// write makes one request, and reports it in an Event.
func (r *run) write(ctx context.Context, write itemplan.Write) error {
	if write.Optional {
		// Time must be left for the write that matters.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Timeout/2)
		defer cancel()
	}
	secret := write.Secret
	var err error
	switch write.Verb {
	case itemplan.Create:
		err = explain(secret.Name, r.Live.Create(ctx, secret))
	case itemplan.Update:
		err = explain(secret.Name, r.Live.Update(ctx, secret))
	case itemplan.Delete:
		err = explain(secret.Name, client.IgnoreNotFound(r.Live.Delete(ctx, secret, kube.Unchanged(secret))))
	case itemplan.Replace:
		err = r.replace(ctx, write)
	}
	if err == nil && (!write.Repair || !r.repairedOften()) {
		r.record(ctx, write.Event)
	}
	return err
}

func (r *run) record(ctx context.Context, event itemplan.Event) {
	switch {
	case event.Reason == "":
	case event.Warning:
		r.Events.Warning(ctx, r.item, event.Reason, "%s", event.Message)
	case event.Routine:
		r.Events.Routine(ctx, r.item, event.Reason, event.Message)
	default:
		r.Events.Normal(ctx, r.item, event.Reason, "%s", event.Message)
	}
}
