package plugin

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

func (p *plugin) check() *cobra.Command {
	command := &cobra.Command{
		Use: "check -f PATH...", Short: "Validate manifests and templates, with no cluster and no token",
		Long: "Validate manifests against the operator's CRDs, with their CEL rules, and parse their templates.\n" +
			"Other kinds are skipped, and the ${VARIABLES} that Flux fills in count as valid.",
	}
	read := p.inputs(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		input, err := read(args)
		if err != nil {
			return err
		}
		valid, findings := manifests.Load(input, true)
		findings = slices.Concat(findings, manifests.RepeatedKeys(valid), manifests.Warnings(valid))
		err = printRows(p, findings, "", func(f manifests.Finding) []string { return []string{f.String()} })
		p.say("%d valid, %d errors.", len(valid), manifests.CountErrors(findings))
		return cmp.Or(err, findingIf(manifests.CountErrors(findings) > 0))
	}
	return command
}
