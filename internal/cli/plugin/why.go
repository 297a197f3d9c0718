package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
)

func (p *plugin) why() *cobra.Command {
	return &cobra.Command{
		Use: "why KIND/NAME", Short: "Follow the chain from a source to the pods, and say where it breaks",
		Long: "Follow the chain from a source to the pods for an item, a push, a Secret, a SecretsCluster, a workload or a pod.\n" +
			"The first broken link is usually the cause, and says what to do.",
		Example: "  kubectl onepassword why deployment/web\n  kubectl onepassword why opi/db -n shop",
		Args:    cobra.RangeArgs(1, 2), ValidArgsFunction: p.complete(explainedKinds),
		RunE: func(command *cobra.Command, args []string) error {
			targets, err := targetsOf(explainedKinds, args)
			if err != nil || len(targets) != 1 || targets[0].objectName == "" {
				return cmp.Or(err, errors.New("name one object, as in opi/db or deployment/web"))
			}
			cluster, err := p.cluster()
			if err != nil {
				return err
			}
			chain := &Chain{Cluster: cluster, Namespace: p.namespace()}
			// That a Secret is missing is a question worth asking.
			object, err := targets[0].get(command.Context(), cluster, chain.Namespace)
			if _, isSecret := object.(*corev1.Secret); err != nil && !isSecret {
				return fmt.Errorf("in namespace %q: %w", chain.Namespace, err)
			}
			chain.Explain(command.Context(), object)
			err = printRows(p, chain.Links, "", func(l Link) []string { return []string{string(l.Verdict), l.Object, l.Detail} })
			return cmp.Or(err, findingIf(slices.ContainsFunc(chain.Links, func(l Link) bool { return l.Verdict == verdictBroken })))
		},
	}
}
