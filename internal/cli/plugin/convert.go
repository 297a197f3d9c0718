package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/cli/preview"

	"github.com/secretscluster/operator/internal/infra"
)

func (p *plugin) convert() *cobra.Command {
	command := &cobra.Command{
		Use: "convert -f PATH...", Short: "Turn the manifests of External Secrets into the operator's",
		Long: "Turn ExternalSecrets, PushSecrets and their stores into OnePasswordItems, OnePasswordPushes and SecretsClusters.\n" +
			"What would not give the same Secret is left as it is, and listed with the reason.",
		Example: "  kubectl onepassword convert -f apps/ | kubectl onepassword diff -f -\n  kubectl onepassword convert -f apps/ --write",
	}
	read := p.inputs(command)
	write := command.Flags().Bool("write", false, "Replace the objects in their files, instead of printing the new ones.")
	itemsOnly := command.Flags().Bool("items-only", false, "Leave the stores as they are.")
	command.RunE = func(command *cobra.Command, args []string) error {
		input, err := read(args)
		if err != nil {
			return err
		}
		if *write && slices.ContainsFunc(input, func(f *manifests.File) bool { return f.Name == manifests.Stdin }) {
			return errors.New("--write needs files; leave it out to convert standard input")
		}
		result := convert.Convert(input, p.convertOptions(command.Context(), *itemsOnly))
		if *write {
			err = p.writeFiles(input, result)
		} else {
			err = p.printConverted(result)
		}
		finding := p.report(result.Findings)
		p.say("%d converted, %d left as they are.", len(result.Conversions), manifests.CountErrors(result.Findings))
		return cmp.Or(err, finding)
	}
	return command
}

func (p *plugin) printConverted(result *convert.Result) error {
	if p.output == "json" {
		return printValue(p, listOf(result.JSON()))
	}
	text, err := result.YAML()
	if err == nil {
		_, err = io.WriteString(p.Out, text)
	}
	return err
}

func (p *plugin) writeFiles(input []*manifests.File, result *convert.Result) error {
	contents, err := result.Rewrite()
	for _, file := range input {
		if content, changed := contents[file]; changed && err == nil {
			if err = manifests.Replace(file.Name, content); err == nil {
				_, err = fmt.Fprintln(p.Out, "rewrote", manifests.Printable(file.Name))
			}
		}
	}
	return err
}

func (p *plugin) convertOptions(ctx context.Context, itemsOnly bool) convert.Options {
	type connection struct {
		items convert.Items
		err   error
	}
	opened := map[*convert.Store]*connection{}
	return convert.Options{
		ItemsOnly: itemsOnly,
		// The output must not depend on whichever cluster happens to be current.
		OperatorNamespace: cmp.Or(p.operatorNamespace, defaultOperatorNamespace),
		FindStore:         func(kind, namespace, name string) ([]byte, error) { return p.findStore(ctx, kind, namespace, name) },
		Connect: func(store *convert.Store) (convert.Items, error) {
			if opened[store] == nil {
				from, err := p.connectStore(ctx, store)
				opened[store] = &connection{from, err}
			}
			return opened[store].items, opened[store].err
		},
	}
}

func (p *plugin) findStore(ctx context.Context, kind, namespace, name string) ([]byte, error) {
	cluster, err := p.cluster()
	if err != nil {
		return nil, err
	}
	mapping, err := cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: convert.Group, Kind: kind})
	if err != nil {
		return nil, err
	}
	store := &unstructured.Unstructured{}
	store.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: cmp.Or(namespace, p.namespace()), Name: name}, store); err != nil {
		return nil, err
	}
	return store.MarshalJSON()
}

// connectStore uses the variables, or the store's SecretsCluster if that exists already, or the store's own server.
func (p *plugin) connectStore(ctx context.Context, store *convert.Store) (*preview.Source, error) {
	if from, err := p.fromEnv(); from != nil || err != nil {
		return from, err
	}
	cluster, err := p.cluster()
	if err != nil {
		return nil, fmt.Errorf("%w, %s", err, orUseVariables)
	}
	own := cmp.Or(store.Namespace, p.namespace())
	successor, key := &opv1.SecretsCluster{}, client.ObjectKey{Namespace: own, Name: store.Name}
	if store.Shared {
		key.Namespace, own = cluster.OperatorFor(own).Namespace, cmp.Or(store.Token.Namespace, own)
	}
	var from *preview.Source
	if cluster.Get(ctx, key, successor) == nil {
		from, err = cluster.Open(ctx, successor)
	} else {
		from, err = cluster.OpenService(ctx, store.Host, own, infra.Input{Secret: store.Token.Name, Keys: []string{store.Token.Key}})
	}
	if err != nil {
		return nil, fmt.Errorf("%w; apply its SecretsCluster first, %s", err, orUseVariables)
	}
	return from, nil
}
