package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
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
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/settings"
)

func (p *plugin) convert() *cobra.Command {
	command := &cobra.Command{
		Use: "convert -f PATH...", Short: "Turn the manifests of External Secrets into the operator's",
		Long: "Turn ExternalSecrets, PushSecrets and their stores into OnePasswordItems, OnePasswordPushes and SecretsClusters.\n" +
			"What would not give the same Secret is left as it is, and listed with the reason. For a repository that a cluster\n" +
			"follows, use migrate, which replaces them in safe steps.",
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
		options := p.convertOptions(command.Context())
		options.Refuse = func(object manifests.Object) error {
			if *itemsOnly && convert.IsStore(object.Kind) {
				return convert.ErrSkip
			} else if *write {
				return manifests.Writable(object.Document.File.Name)
			}
			return nil
		}
		unseen := false
		options.Observe = func(_ manifests.Object, item *opv1.OnePasswordItem) convert.Observed {
			found, looked := p.hasEmptyValue(item)
			unseen = unseen || (!looked && (len(item.Spec.Data) > 0 || item.Spec.Template != nil))
			return convert.Observed{EmptyKey: found}
		}
		result := convert.Convert(input, options)
		if *write {
			err = p.writeFiles(input, result)
		} else {
			err = p.printConverted(result)
		}
		finding := p.report(result.Findings)
		if unseen && len(result.Conversions) > 0 {
			p.say("warning: the values were not read. An item with a key whose value is empty needs includeEmptyKeys: true, and writes nothing " +
				"without it; diff and render show which, or set OP_CONNECT_HOST and OP_CONNECT_TOKEN here.")
		}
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

// writeFiles stops at the first failure, and leaves in the result only what it has written.
func (p *plugin) writeFiles(input []*manifests.File, result *convert.Result) error {
	contents, err := result.Rewrite()
	hasStore, written := map[*manifests.File]bool{}, map[*manifests.File]bool{}
	for _, store := range result.Stores {
		hasStore[store.Object().Document.File] = true
	}
	// The stores go last, so that a run which is stopped leaves no object without its store.
	for _, stores := range []bool{false, true} {
		for _, file := range input {
			if content, changed := contents[file]; changed && hasStore[file] == stores && err == nil {
				if err = manifests.Replace(file.Name, content); err == nil {
					written[file] = true
					_, err = fmt.Fprintln(p.Out, "rewrote", manifests.Printable(file.Name))
				}
			}
		}
	}
	result.Conversions = slices.DeleteFunc(result.Conversions, func(c convert.Conversion) bool {
		if !written[c.From.Document.File] {
			result.Findings = append(result.Findings, c.From.Error(errors.New("not converted, as a file could not be written")))
		}
		return !written[c.From.Document.File]
	})
	return err
}

func (p *plugin) convertOptions(ctx context.Context) convert.Options {
	opened, found := memo[*convert.Store, render.Source]{}, memo[string, []byte]{}
	return convert.Options{
		// The output must not depend on whichever cluster happens to be current.
		OperatorNamespace: cmp.Or(p.operatorNamespace, defaultOperatorNamespace),
		FindLive: func(user manifests.Object, kind, name string) ([][]byte, error) {
			key := path.Join(kind, user.Namespace, name)
			text, err := found.get(key, func() ([]byte, error) { return p.findStore(ctx, kind, user.Namespace, name) })
			return [][]byte{text}, err
		},
		Connect: func(store *convert.Store) (render.Source, error) {
			return opened.get(store, func() (render.Source, error) { return p.connectStore(ctx, store) })
		},
		ServiceNamespace: func(string) string { return "" },
	}
}

// hasEmptyValue looks only where the variables give a connection whose requests are not limited.
func (p *plugin) hasEmptyValue(item *opv1.OnePasswordItem) (found, looked bool) {
	if _, hasConnect := p.env("OP_CONNECT_TOKEN"); !hasConnect {
		return false, false
	}
	from, err := p.fromEnv()
	if from == nil || err != nil {
		return false, false
	}
	item = item.DeepCopy()
	item.Spec.IncludeEmptyKeys = true
	built, err := preview.Build(item, settings.Shaping{}, from, nil)
	return len(built.EmptyKeys) > 0, err == nil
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
	successor, key := &opv1.SecretsCluster{}, client.ObjectKey{Namespace: own, Name: convert.ClusterName(store.Name)}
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
