package item

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/secretscluster/operator/internal/snapshot"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
)

// built is what the last rendering was made from, and what it gave, less the data.
type built struct {
	generation int64
	items      []*onepassword.Item
	files      []snapshot.FileSum
	digest     string
	warnings   []string
}

// templateTurn lets each namespace parse or run the templates of one item at a time, so that it takes at most one core.
func (r *Reconciler) templateTurn(item *opv1.OnePasswordItem) (end func()) {
	if item.Spec.Template == nil || len(item.Spec.Template.Data) == 0 {
		return func() {}
	}
	return r.templates.Take(item.Namespace)
}

// fill reads the items, and builds the data unless the Secret is frozen or is known to hold it.
func (j *job) fill(ctx context.Context, desired *secretplan.Desired, plan *render.Plan, reading *snapshot.Reading, paths *source.Paths) (err error) {
	store, s := j.store, j.state
	last := s.built
	s.built = built{}
	if desired.Inputs, err = plan.Read(paths); err != nil {
		return err
	}
	for _, item := range desired.Inputs.Untagged {
		reading.Lacking = append(reading.Lacking, opv1.ItemVersion{VaultID: item.VaultID, ItemID: item.ID, Version: item.Version})
	}
	desired.Paths, desired.Untagged = paths.Resolved, j.last.UntaggedAfter(desired.Inputs.Versions(), reading.Lacking)
	// A source that replaces another must show the same data, whatever its tags.
	if desired.Inputs.FrozenBy() != nil && desired.Source.Replaces == nil {
		current, err := store.current(ctx)
		if desired.Frozen = secretplan.IsFrozen(store.item, current, desired.Inputs); desired.Frozen || err != nil {
			return err
		}
	}
	// Each status write brings another reconcile, which then needs neither templates nor files.
	if last.generation == store.item.Generation && !s.refresh.underWay && slices.Equal(last.items, desired.Inputs.Items) {
		desired.Digest, desired.Content.Warnings = last.digest, last.warnings
		if store.verify(ctx, *desired) && reading.Follow(last.files) {
			s.built = last
			return nil
		}
	}
	store.verifiedRecord = nil
	if desired.Content, err = j.build(ctx, plan, desired.Inputs); err == nil {
		desired.Digest = store.digest(desired.Content.Data)
		s.built = built{store.item.Generation, desired.Inputs.Items, reading.Files(), desired.Digest, desired.Content.Warnings}
	}
	return err
}

func (j *job) build(ctx context.Context, plan *render.Plan, inputs *render.Inputs) (render.Result, error) {
	if plan.HashesPasswords() {
		current, err := j.store.current(ctx)
		if err != nil {
			return render.Result{}, err
		}
		inputs.Held = ptr.Deref(current, corev1.Secret{}).Data
	}
	defer j.templateTurn(j.item)()
	return inputs.Build()
}
