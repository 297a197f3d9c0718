package plugin

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/preview"
	"github.com/secretscluster/operator/internal/settings"
)

// builder builds the Secrets of manifests as the operator would.
type builder struct {
	*plugin
	shaping settings.Shaping
	reveal  bool
}

func (p *plugin) newBuilder(command *cobra.Command) *builder {
	b, flags := &builder{plugin: p}, flag.NewFlagSet("", flag.ContinueOnError)
	b.shaping.Bind(flags)
	command.Flags().AddGoFlagSet(flags)
	command.Flags().BoolVar(&b.reveal, "reveal", false, "Show the values.")
	// As for the operator and `manager render`, these flags can be variables too.
	command.PreRunE = func(*cobra.Command, []string) error {
		var given []string
		flags.VisitAll(func(f *flag.Flag) {
			if command.Flags().Changed(f.Name) {
				given = append(given, f.Name)
			}
		})
		return settings.Parse(flags, nil, p.env, given...)
	}
	return b
}

// sourceOf returns the connection of the variables, or else that of the item's source in the cluster.
func (p *plugin) sourceOf(ctx context.Context, item *opv1.OnePasswordItem) (*preview.Source, error) {
	if from, err := p.fromEnv(); from != nil || err != nil {
		return from, err
	}
	cluster, err := p.cluster()
	if err != nil {
		return nil, fmt.Errorf("%w, %s", err, orUseVariables)
	}
	placed := *item
	placed.Namespace = cmp.Or(item.Namespace, p.namespace())
	return cluster.SourceOf(ctx, &placed)
}

func (p *plugin) sources(ctx context.Context) preview.SourceOf {
	return func(item *opv1.OnePasswordItem) (*preview.Source, error) { return p.sourceOf(ctx, item) }
}

// shapingIn adds the operator's settings to those of the flags. The cluster may be nil.
func (b *builder) shapingIn(cluster *liveCluster, item *opv1.OnePasswordItem) settings.Shaping {
	shaping := b.shaping
	if cluster != nil {
		operator := cluster.OperatorFor(cmp.Or(item.Namespace, b.namespace()))
		shaping.AllowEmptyValues = shaping.AllowEmptyValues || operator.AllowEmptyValues
		shaping.Propagate.Labels = slices.Concat(shaping.Propagate.Labels, operator.Propagate.Labels)
		shaping.Propagate.Annotations = slices.Concat(shaping.Propagate.Annotations, operator.Propagate.Annotations)
	}
	return shaping
}

func (p *plugin) render() *cobra.Command {
	command := &cobra.Command{Use: "render -f PATH...", Short: "Show the Secrets that manifests would give"}
	read, b := p.inputs(command), p.newBuilder(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		input, err := read(args)
		if err != nil {
			return err
		}
		shapingOf := func(item *opv1.OnePasswordItem) settings.Shaping {
			var cluster *liveCluster
			if fromEnv, _ := p.fromEnv(); fromEnv == nil {
				cluster, _ = p.cluster()
			}
			return b.shapingIn(cluster, item)
		}
		secrets, findings := preview.Render(input, b.reveal, p.sources(command.Context()), shapingOf)
		if p.output == "json" {
			return cmp.Or(printValue(p, listOf(secrets)), p.report(findings))
		}
		return preview.Print(secrets, findings, p.Out, p.ErrOut)
	}
	return command
}
