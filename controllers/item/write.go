package item

import (
	"context"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
)

// write makes the Secret what is desired, unless it is so already or the change has to wait.
func (j *job) write(ctx context.Context, desired secretplan.Desired, reading *snapshot.Reading, cluster *opv1.SecretsCluster) outcome {
	policy := change.PolicyOf(j.item, cluster)
	result := j.writeUnder(ctx, policy, desired, reading, cluster)
	result.invalid, result.read = policy.Invalid, desired.Inputs.Items
	if result.compared = result.record != nil && result.secretSeen; result.compared && !desired.Frozen {
		result.specHash, result.digestKey = j.specHash, j.store.key
	}
	return result
}

func (j *job) writeUnder(ctx context.Context, policy change.Policy, desired secretplan.Desired, reading *snapshot.Reading, cluster *opv1.SecretsCluster) outcome {
	store, hash := j.store, j.store.desiredHash(desired)
	if store.verifiedRecord == nil {
		store.verifiedRecord = store.stillVerified(ctx, desired, hash)
	}
	if store.verifiedRecord != nil {
		return store.finish(ctx, outcome{record: store.verifiedRecord})
	}
	decision, err := store.decide(ctx, desired, j.available.Available, reading.Terms.AcceptOlder)
	if err != nil {
		return withoutSource(j.item, decision.Record, err)
	}
	if held := j.holdBack(ctx, desired, decision, policy, reading.Stale != nil); held != nil {
		return *held
	}
	if err := j.checkToken(cluster, decision.Secret, desired.Inputs.Items); err != nil {
		return outcome{err: err}
	}
	j.savePrevious(ctx, decision, policy, cluster)
	items := desired.Inputs.Items
	if desired.Frozen {
		items = nil
	}
	result := store.carryOut(ctx, decision, hash, items)
	store.putBackPrevious(ctx, decision, result.err)
	return result
}
