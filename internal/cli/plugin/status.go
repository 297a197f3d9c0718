package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

func (p *plugin) status() *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "Show the sources, items and pushes, failures first", Args: cobra.NoArgs}
	scope := p.scope(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		states, err := p.states(command.Context(), scope())
		if err != nil {
			return err
		}
		// The sort is stable, so a source still comes before what depends on it.
		rank := func(s objectState) int {
			onTrial := s.Changing && s.Reason == opv1.ReasonSynced
			return slices.Index([]bool{!s.Healthy && s.HasCause, !s.Healthy, s.Suspended, onTrial, s.Changing, true}, true)
		}
		slices.SortStableFunc(states, func(a, b objectState) int { return cmp.Compare(rank(a), rank(b)) })
		failing := len(slices.DeleteFunc(slices.Clone(states), func(s objectState) bool { return s.Healthy }))
		if p.output == "" {
			err = p.printStates(joinReaders(states))
		} else {
			err = p.printStates(states)
		}
		p.say("%d of %d need attention.", failing, len(states))
		return cmp.Or(err, findingIf(failing > 0))
	}
	return command
}

// joinReaders leaves one line for the readers of each edit. The first of them, which needs the most attention, stands for all.
func joinReaders(states []objectState) (joined []objectState) {
	others, first := map[int][]string{}, map[string]int{}
	for _, s := range states {
		at, known := first[s.Edit]
		// A reader with a failure of its own keeps its line.
		joins := s.Edit != "" && (s.Healthy || s.Reason == opv1.ReasonUndone || s.Reason == opv1.ReasonRolloutHalted)
		if known && joins {
			others[at] = append(others[at], fmt.Sprintf("%s/%s (%s)", s.Namespace, s.Name, s.Reason))
			continue
		}
		if joins {
			first[s.Edit] = len(joined)
		}
		joined = append(joined, s)
	}
	for at, names := range others {
		joined[at].Name += fmt.Sprintf(" and %d more", len(names))
		joined[at].Message = "the same edit reaches " + failure.Names(names) + "; here, " + joined[at].Message
	}
	return joined
}

func (p *plugin) printStates(states []objectState) error {
	return printRows(p, states, "NAMESPACE NAME REASON MESSAGE", func(s objectState) []string {
		if s.Healthy && !s.Changing {
			s.Message = ""
		}
		return []string{s.Namespace, strings.ToLower(s.Kind) + "/" + s.Name, s.Reason, s.Message}
	})
}

func (p *plugin) states(ctx context.Context, namespace string) ([]objectState, error) {
	cluster, err := p.cluster()
	if err != nil {
		return nil, err
	}
	var states []objectState
	if operator := cluster.operatorLink(ctx, namespace); operator.Verdict == verdictBroken {
		states = append(states, objectState{Kind: "Operator", Namespace: cluster.OperatorFor(namespace).Namespace, Name: "secretscluster", Reason: "NotWorking", Message: operator.Detail})
	}
	for _, shared := range cluster.SharedWith(ctx, namespace) {
		states = append(states, stateOf(&shared))
	}
	for _, kind := range ownKinds {
		objects, err := kind.all(ctx, cluster, client.InNamespace(namespace))
		if err != nil && (kind.name != opv1.KindOnePasswordPush || !meta.IsNoMatchError(err)) {
			return nil, err
		}
		for _, object := range objects {
			states = append(states, stateOf(object))
		}
	}
	return states, nil
}
