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
			"The vaults and rules of the SecretsClusters among them are applied to the items and pushes, by name.\n" +
			"Other kinds are skipped, and the ${VARIABLES} that Flux fills in count as valid.",
	}
	read := p.inputs(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		input, err := read(args)
		if err != nil {
			return err
		}
		valid, findings := manifests.Load(input, true)
		refusals := manifests.Refusals(slices.Concat(valid, manifests.Requested(input)), *p.kube.Namespace, cmp.Or(p.operatorNamespace, defaultOperatorNamespace))
		findings = slices.Concat(findings, manifests.RepeatedKeys(input), refusals, manifests.Warnings(valid))
		err = printRows(p, findings, "", func(f manifests.Finding) []string { return []string{f.String()} })
		if len(valid)+len(findings) == 0 {
			p.say("The input holds none of the operator's objects, so nothing was checked.")
			return err
		}
		failed := func(m manifests.Manifest) bool { return slices.ContainsFunc(findings, m.FailsWith) }
		p.say("%d valid, %d errors.", len(slices.DeleteFunc(valid, failed)), manifests.CountErrors(findings))
		return cmp.Or(err, findingIf(manifests.CountErrors(findings) > 0))
	}
	return command
}
