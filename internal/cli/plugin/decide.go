package plugin

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/cli/preview"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/source"
)

// Decide returns the operator's own plan for an item. Without a source, the plan has only what needs no connection.
func (c *liveCluster) Decide(ctx context.Context, item *opv1.OnePasswordItem, shaping settings.Shaping,
	from *preview.Source,
) itemplan.Plan {
	if from != nil {
		item = item.DeepCopy()
		item.Spec.DefaultVault = string(from.VaultOf(item))
	}
	seen := &itemplan.Observed{
		Item: item, Now: time.Now(), Suspended: c.RestartPolicy(item.Namespace).Suspended(ctx, item),
		Settings: itemplan.Settings{AllowEmptyValues: shaping.AllowEmptyValues, Propagate: shaping.Propagate},
		// There is no cache, so the Secret is always read.
		Cached: map[string]*metav1.PartialObjectMetadata{item.SecretName(): {}},
	}
	seen.PutItem(item.Name, item, nil)
	// With a connection from the environment, the user need not be able to see any source.
	sources, _ := c.Sources(ctx, item.Namespace)
	seen.Available, seen.Clusters = sources.Available, withoutTokens(sources.Objects)
	recorded := secretplan.LastRecord(item, nil).Source
	if _, err := source.Select(item, seen.Available, recorded); err != nil {
		seen.Available = source.Only(item, recorded)
	}
	seen.Verdicts = map[source.Source]change.Verdicts{}
	if choice, err := source.Select(item, seen.Available, recorded); err == nil {
		policy := change.PolicyOf(item, seen.Clusters[choice.Source])
		seen.Verdicts[choice.Source] = c.verdictsIn(ctx, item.Namespace).Under(policy)
	}
	decide := func(connection *itemplan.Connection) itemplan.Plan {
		seen.Connections = nil
		for {
			plan := itemplan.Decide(seen)
			switch need := plan.Need; {
			case need == nil:
				return plan
			case need.Secret != "":
				secret, err := kube.Find[corev1.Secret](ctx, c, item.Namespace, need.Secret)
				seen.PutSecret(need.Secret, secret, err)
			case need.Item != "":
				other, err := kube.Find[opv1.OnePasswordItem](ctx, c, item.Namespace, need.Item)
				seen.PutItem(need.Item, other, err)
			case len(seen.Connections) == 0:
				seen.PutConnection(need.Source, connection)
			default:
				seen.PutConnection(need.Source, &itemplan.Connection{Err: errOtherSource})
			}
		}
	}
	if from == nil {
		return decide(&itemplan.Connection{Err: failure.ErrPending})
	}
	return from.Plan(decide)
}

// verdictsIn returns the undos of a namespace's items, as far as those can be listed.
func (c *liveCluster) verdictsIn(ctx context.Context, namespace string) change.Verdicts {
	var items opv1.OnePasswordItemList
	_ = c.List(ctx, &items, client.InNamespace(namespace))
	var all change.Verdicts
	for _, item := range items.Items {
		all.Undone = append(all.Undone, item.Status.UndoneEdits...)
		all.Lifted = append(all.Lifted, item.Status.LiftedEdits...)
	}
	return change.Verdicts{}.With(all)
}

var errOtherSource = failure.New(opv1.ReasonSourceNotFound,
	"its Secret was last synced through another source, which the operator would stay with; name one in spec.secretsClusterRef")

// withoutTokens keeps only the settings for items, so that a plan asks for no trial of a token.
func withoutTokens(clusters map[source.Source]*opv1.SecretsCluster) map[source.Source]*opv1.SecretsCluster {
	trimmed := map[source.Source]*opv1.SecretsCluster{}
	for from, cluster := range clusters {
		spec := opv1.SecretsClusterSpec{Changes: cluster.Spec.Changes, DefaultVault: cluster.Spec.DefaultVault}
		trimmed[from] = &opv1.SecretsCluster{Spec: spec}
	}
	return trimmed
}
