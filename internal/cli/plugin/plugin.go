// Package plugin is the commands of `kubectl onepassword`.
package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/cli/preview"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/gateway"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/version"
)

// ErrFinding ends a command that has already printed what it found.
var ErrFinding = errors.New("there is a finding")

// plugin is what all commands share.
type plugin struct {
	genericiooptions.IOStreams
	env  settings.Env
	kube *genericclioptions.ConfigFlags

	operatorNamespace, output string
	// input is the files of -f, once they are read.
	input []*manifests.File
	// cluster and fromEnv connect when they are first called.
	cluster func() (*liveCluster, error)
	fromEnv func() (*preview.Source, error)
}

// Run runs one command line.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams, env settings.Env) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &plugin{IOStreams: streams, env: env, kube: genericclioptions.NewConfigFlags(true)}
	p.cluster = sync.OnceValues(func() (*liveCluster, error) { return p.connect(ctx, p.kube) })
	p.fromEnv = sync.OnceValues(func() (*preview.Source, error) {
		from, err := preview.FromEnv(env, p.input, func(account *settings.ServiceAccount) (string, error) {
			return gateway.Serve(ctx, gateway.Options{
				ServiceAccount: account.Token, ClientToken: connect.LocalGateway("", account.Token).Token,
				PollInterval: account.PollInterval, DailyRequests: account.DailyRequests, Environments: account.Environments,
			})
		})
		if err == nil && from != nil {
			context.AfterFunc(ctx, from.Close)
		}
		return from, err
	})

	root := &cobra.Command{
		Use: "kubectl-onepassword", Short: "Set up, convert, check and explain the objects of the SecretsCluster operator", Version: version.String(),
		Long: "Set up, convert, check and explain the objects of the SecretsCluster operator.\n\n" +
			"It exits with 1 for a finding or an error, and prints no value without --reveal. It reaches 1Password through\n" +
			"OP_CONNECT_HOST and OP_CONNECT_TOKEN, or OP_SERVICE_ACCOUNT_TOKEN, or else through the cluster's SecretsCluster,\nwith your own rights.",
		Annotations:  map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl onepassword"},
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if p.output != "" && !slices.Contains(formats, p.output) {
				return fmt.Errorf("-o takes json or yaml, and not %q", p.output)
			}
			return nil
		},
	}
	root.SetVersionTemplate("{{ .Version }}\n")
	flags := root.PersistentFlags()
	p.kube.AddFlags(flags)
	flags.StringVarP(&p.output, "output", "o", "", "Print json or yaml.")
	flags.StringVar(&p.operatorNamespace, "operator-namespace", "", "The operator's namespace. By default it is looked for, or else "+defaultOperatorNamespace+".")
	root.AddCommand(p.initialize(), p.migrate(), p.convert(), p.diff(), p.check(), p.render(), p.status(), p.why(), p.uses(), p.access(), p.expiring(), p.refresh(), p.rotate(), p.undo(), p.setSuspend(true), p.setSuspend(false))
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	if err := errors.Join(
		root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)),
		root.RegisterFlagCompletionFunc("namespace", p.completeNamespaces),
	); err != nil {
		return err
	}
	err := root.ExecuteContext(ctx)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%w; check kubectl's context, and that the operator is installed there", err)
	}
	return err
}

var formats = []string{"json", "yaml"}

// namespace returns that of the flag or the context.
func (p *plugin) namespace() string {
	namespace, _, _ := p.kube.ToRawKubeConfigLoader().Namespace()
	return cmp.Or(namespace, *p.kube.Namespace, metav1.NamespaceDefault)
}

// scope adds -A, and returns the function that gives the namespace, or "" for all.
func (p *plugin) scope(command *cobra.Command) func() string {
	all := command.Flags().BoolP("all-namespaces", "A", false, "Look in all namespaces.")
	return func() string {
		if *all {
			return metav1.NamespaceAll
		}
		return p.namespace()
	}
}

// inputs adds -f, and returns the function that reads the files. The shell makes `-f a.yaml b.yaml` of `-f *.yaml`,
// so the arguments count as files too.
func (p *plugin) inputs(command *cobra.Command) func(args []string) ([]*manifests.File, error) {
	paths := command.Flags().StringArrayP("filename", "f", nil, "A YAML or JSON file, a directory of them, or - for standard input. May be repeated.")
	command.Flags().BoolP("recursive", "R", true, "Accepted as by kubectl. Directories are always read with all below them.")
	return func(args []string) ([]*manifests.File, error) {
		if len(*paths)+len(args) == 0 {
			return nil, errors.New("name a file or a directory with -f, or use -f - for standard input")
		}
		p.input = manifests.ReadFiles(slices.Concat(*paths, args), p.In)
		return p.input, nil
	}
}

func (p *plugin) say(format string, args ...any) {
	_, _ = fmt.Fprintln(p.ErrOut, manifests.Printable(fmt.Sprintf(format, args...)))
}

func (p *plugin) leftOut(what string, err error) { p.say("warning: %s are left out: %v", what, err) }

// report prints the findings, and fails if any is an error.
func (p *plugin) report(findings []manifests.Finding) error {
	for _, finding := range findings {
		p.say("%s", finding)
	}
	return findingIf(manifests.CountErrors(findings) > 0)
}

func findingIf(found bool) error {
	if found {
		return ErrFinding
	}
	return nil
}

// printValue prints a result as -o asks, which is YAML unless it is json.
func printValue[T any](p *plugin, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if text = append(text, '\n'); err == nil && p.output != "json" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = p.Out.Write(text)
	}
	return err
}

// printRows prints results as -o asks, or else as a table with an optional header.
func printRows[T any](p *plugin, rows []T, header string, cells func(T) []string) error {
	if p.output != "" {
		return printValue(p, append([]T{}, rows...))
	}
	table := tabwriter.NewWriter(p.Out, 0, 0, 3, ' ', 0)
	if header != "" && len(rows) > 0 {
		_, _ = fmt.Fprintln(table, strings.ReplaceAll(header, " ", "\t"))
	}
	for _, row := range rows {
		line := cells(row)
		for i := range line {
			// A status can be written by others, and must not steer the terminal.
			line[i] = manifests.Printable(line[i])
		}
		_, _ = fmt.Fprintln(table, strings.Join(line, "\t"))
	}
	return table.Flush()
}

// list is a Kubernetes List, which kubectl can apply.
type list[T any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Items      []T    `json:"items"`
}

func listOf[T any](items []T) list[T] { return list[T]{"v1", "List", append([]T{}, items...)} }
