package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/cli/migrate"
	"github.com/secretscluster/operator/internal/cli/preview"
	"github.com/secretscluster/operator/internal/secretplan"
)

// migration is one run of migrate.
type migration struct {
	*plugin
	paths, contexts         []string
	vault                   string
	live                    map[*migrate.Cluster]*liveCluster
	copyToken, dryRun, back bool
}

func (p *plugin) migrate() *cobra.Command {
	m := &migration{plugin: p, live: map[*migrate.Cluster]*liveCluster{}}
	command := &cobra.Command{
		Use: "migrate -f DIR", Short: "Make the next safe change to a repository that moves from External Secrets, or back",
		Long: "Look at the files and the cluster, make the next safe change to the files, and say what to commit. Run it again once\n" +
			"the cluster has applied that commit. It writes nothing to the cluster, except with --copy-token.",
		Example: "  kubectl onepassword migrate -f . --copy-token",
		RunE: func(command *cobra.Command, args []string) error {
			return m.run(command.Context(), slices.Concat(m.paths, args))
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&m.paths, "filename", "f", nil, "A directory or a file whose objects are migrated. May be repeated.")
	flags.BoolVar(&m.copyToken, "copy-token", false, "Copy a ClusterSecretStore's token into the operator's namespace, if it is missing there.")
	flags.StringVar(&m.vault, "vault", "", "The vault to save generated passwords in. The token must be able to write to it.")
	flags.BoolVar(&m.back, "back", false, "Go back to External Secrets, with the manifests from Git's history.")
	flags.BoolVar(&m.dryRun, "dry-run", false, "Only say what would change.")
	flags.StringSliceVar(&m.contexts, "contexts", nil, "The kubeconfig contexts of all the clusters that apply these files, if there are several.")
	return command
}

func (m *migration) run(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return errors.New("name the repository, or a directory of it, with -f")
	}
	repository, err := migrate.Open(paths)
	if err != nil {
		return err
	}
	clusters, err := m.readClusters(ctx)
	if err != nil {
		return err
	}
	plan, err := m.plan(ctx, repository, clusters)
	if err != nil {
		return err
	}
	if err := m.carryOut(ctx, plan); err != nil {
		return fmt.Errorf("%w; commit nothing, fix that, and run this again", err)
	}
	if m.output != "" {
		return cmp.Or(printValue(m.plugin, plan), findingIf(manifests.CountErrors(plan.Findings) > 0))
	}
	finding := m.report(plan.Findings)
	return cmp.Or(m.print(plan), finding)
}

func (m *migration) plan(ctx context.Context, repository *migrate.Repository, clusters []*migrate.Cluster) (*migrate.Plan, error) {
	if m.back {
		return migrate.Back(ctx, repository, clusters, func(in *migrate.Cluster, item *opv1.OnePasswordItem) (bool, error) {
			return m.differs(ctx, m.live[in], item)
		})
	}
	if strings.ContainsAny(m.vault, "/?") {
		return nil, errors.New("--vault takes the name of a vault, or its ID if that has '/' or '?'")
	}
	options := m.convertOptions(ctx)
	options.Vault = strings.TrimSpace(m.vault)
	options.ServiceNamespace = func(name string) string { return serviceNamespace(ctx, clusters[0].Client, name) }
	return migrate.Next(ctx, repository, clusters, options)
}

func (m *migration) differs(ctx context.Context, cluster *liveCluster, item *opv1.OnePasswordItem) (bool, error) {
	from, err := m.fromEnv()
	if from == nil && err == nil {
		from, err = cluster.SourceOf(ctx, item)
	}
	secret, readErr := cluster.Secret(ctx, item.Namespace, item.SecretName())
	if err := cmp.Or(err, readErr); err != nil {
		return false, err
	}
	built, err := preview.Build(item, cluster.OperatorFor(item.Namespace).Shaping, from, secret.Data)
	return err != nil || !secretplan.SameData(built.Secret.Data, secret.Data), err
}

func (m *migration) readClusters(ctx context.Context) (clusters []*migrate.Cluster, _ error) {
	if len(m.contexts) == 0 {
		m.contexts = []string{""}
	} else {
		// The values that a conversion depends on are read through the first.
		*m.kube.Context = m.contexts[0]
	}
	for i, name := range m.contexts {
		connect := m.cluster
		if i > 0 {
			flags := genericclioptions.NewConfigFlags(true)
			flags.KubeConfig, flags.Context = m.kube.KubeConfig, &name
			connect = func() (*liveCluster, error) { return m.connect(ctx, flags) }
		}
		live, err := connect()
		if err != nil {
			return nil, err
		}
		operator := live.OperatorFor("")
		cluster := &migrate.Cluster{Context: name, Client: live.Client, OperatorNamespace: operator.Namespace}
		if operator.Deployment != nil {
			cluster.AllowsHost = operator.AllowsHost
		}
		if err := cluster.Read(ctx); err != nil {
			return nil, err
		}
		clusters, m.live[cluster] = append(clusters, cluster), live
	}
	return clusters, nil
}

func serviceNamespace(ctx context.Context, reader client.Reader, name string) string {
	var services corev1.ServiceList
	if reader.List(ctx, &services, client.MatchingFields{"metadata.name": name}) != nil || len(services.Items) != 1 {
		return ""
	}
	return services.Items[0].Namespace
}

func (m *migration) carryOut(ctx context.Context, plan *migrate.Plan) error {
	for _, token := range plan.Copies {
		if !m.copyToken || m.dryRun {
			plan.First = append(plan.First, fmt.Sprintf("copy the token from %s to %s, by running this with --copy-token", token.From, token.To))
		} else if err := token.Make(ctx); err != nil {
			return err
		} else {
			m.say("Copied the token from %s to %s.", token.From, token.To)
		}
	}
	for i := 0; !m.dryRun && i < len(plan.Changes); i++ {
		if err := plan.Changes[i].Make(); err != nil {
			return err
		}
	}
	return nil
}

func (m *migration) print(plan *migrate.Plan) error {
	counts := map[migrate.Step]int{}
	var left []migrate.Status
	for _, status := range plan.Objects {
		counts[status.Step]++
		if len(status.Causes) == 0 && status.Message != "" {
			left = append(left, status)
		}
		for _, status.Message = range status.Causes {
			left = append(left, status)
		}
	}
	err := printRows(m.plugin, left, "STEP FILE OBJECT WHY", func(s migrate.Status) []string {
		return []string{string(s.Step), s.File, s.Object, s.Message}
	})

	var lines []string
	add := func(format string, args ...any) {
		lines = append(lines, manifests.Printable(fmt.Sprintf(format, args...)))
	}
	if len(left) > 0 {
		add("")
	}
	for _, change := range plan.Changes {
		add("%-6s %s", change.Action, change.File)
	}
	progress := []string{fmt.Sprint(plan.Done, " done")}
	for _, step := range []migrate.Step{migrate.Added, migrate.Prepared, migrate.Removed, migrate.Waiting, migrate.Stays, migrate.Elsewhere} {
		if counts[step] > 0 {
			progress = append(progress, fmt.Sprint(counts[step], " ", strings.Replace(string(step), "stays", "left to you", 1)))
		}
	}
	add("Objects: %s.", strings.Join(progress, ", "))
	for _, first := range plan.First {
		add("Before you commit, %s.", first)
	}
	add("%s", m.nextStep(plan, counts))
	for _, left := range plan.Left {
		add("- %s", left)
	}
	_, printErr := fmt.Fprintln(m.Out, strings.Join(lines, "\n"))
	return cmp.Or(err, printErr)
}

func (m *migration) nextStep(plan *migrate.Plan, counts map[migrate.Step]int) string {
	from, to := "External Secrets", "SecretsCluster"
	if m.back {
		from, to = to, from
	}
	subject := "Prepare the removal of " + from
	if counts[migrate.Added] > 0 {
		subject = fmt.Sprintf("Add the objects of %s beside those of %s", to, from)
	} else if counts[migrate.Removed] > 0 {
		subject = fmt.Sprintf("Remove the objects of %s that are replaced", from)
	}
	switch {
	case len(plan.Changes) > 0 && m.dryRun:
		return "No file was changed, because of --dry-run."
	case len(plan.Changes) > 0:
		return fmt.Sprintf("Commit this change, for example as %q. Run this again once the cluster has applied it.", subject)
	case counts[migrate.Waiting] > 0:
		return "No change is safe yet. Make sure that the last one is committed and applied, deal with what is listed above, and run this again."
	case plan.Finished:
		return fmt.Sprintf("Done. No object of %s is left in these files, and nothing in them depends on it. "+
			"This is left for you:", from)
	case len(plan.Objects) > 0 || manifests.CountErrors(plan.Findings) > 0:
		return fmt.Sprintf("Nothing more can be migrated. Keep %s for what is listed above, or rewrite that by hand.", from)
	}
	return "These paths are migrated, but the rest of the repository is not. Run this there too."
}
