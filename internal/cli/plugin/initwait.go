package plugin

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// finish waits until the SecretsCluster is Ready, and lists its vaults.
func (s *setup) finish(ctx context.Context, live *liveCluster, wanted *opv1.SecretsCluster) error {
	var ready metav1.Condition
	var vaults []onepassword.Vault
	var listErr error
	objects := []client.Object{wanted}
	if err := await(ctx, live, objects, *s.timeout, func(object client.Object) bool {
		cluster, before := object.(*opv1.SecretsCluster), ready.Reason
		ready = readyOf(cluster)
		if cluster.Status.ObservedGeneration != cluster.Generation || ready.Reason == "" {
			ready = metav1.Condition{Reason: reasonNotSeen, Message: stateOf(cluster).Message}
		} else if ready.Status != metav1.ConditionTrue && ready.Reason != before {
			s.say("Waiting: %s: %s", ready.Reason, ready.Message)
		}
		if ready.Status != metav1.ConditionTrue {
			return false
		}
		// After an overwrite, the status may still be that of the former token.
		vaults, listErr = live.vaultsOf(ctx, cluster)
		return failure.From(listErr) == nil
	}); err != nil {
		return err
	}
	cluster := objects[0].(*opv1.SecretsCluster)
	if f := failure.From(listErr); f != nil && ready.Status == metav1.ConditionTrue {
		ready = metav1.Condition{Reason: f.Reason, Message: f.Message}
	}
	// An operator that has just been installed may still be starting, so only now is that a fault.
	if ready.Reason == reasonNotSeen {
		if link := live.operatorLink(ctx, cluster.Namespace); link.Verdict == verdictBroken {
			ready.Message = "the " + link.Object + ": " + link.Detail
		}
	}
	if ready.Status != metav1.ConditionTrue {
		return fmt.Errorf("SecretsCluster %q is not Ready after %s: %s: %s. All is stored; run this again to go on waiting, or with --overwrite to store another token",
			cluster.Name, *s.timeout, ready.Reason, ready.Message)
	}
	s.say("SecretsCluster %q in namespace %q is Ready. Vaults that it can read: %d.", cluster.Name, cluster.Namespace, ptr.Deref(cluster.Status.Vaults, 0))
	if listErr != nil {
		s.say("They cannot be listed from here: %v", listErr)
		return nil
	}
	type row struct {
		Name string `json:"name"`
		ID   string `json:"id"`
	}
	var rows []row
	for _, vault := range vaults {
		rows = append(rows, row{vault.Name, vault.ID})
	}
	return printRows(s.plugin, rows, "VAULT ID", func(r row) []string { return []string{r.Name, r.ID} })
}

func (c *liveCluster) vaultsOf(ctx context.Context, cluster *opv1.SecretsCluster) ([]onepassword.Vault, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from, err := c.Open(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return from.Vaults()
}
