package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"

	"github.com/secretscluster/operator/internal/workload"
)

// kind is a kind that a command line can name.
type kind struct {
	name string
	// aliases are its other names, of which the first is the one to suggest.
	aliases []string
	object  client.Object
	list    client.ObjectList
}

var (
	ownKinds = []kind{
		{opv1.KindSecretsCluster, []string{"opsc", "secretsclusters"}, &opv1.SecretsCluster{}, &opv1.SecretsClusterList{}},
		{opv1.KindOnePasswordItem, []string{"opi", "onepassworditems", "item", "items"}, &opv1.OnePasswordItem{}, &opv1.OnePasswordItemList{}},
		{opv1.KindOnePasswordPush, []string{"oppush", "onepasswordpushes", "push", "pushes"}, &opv1.OnePasswordPush{}, &opv1.OnePasswordPushList{}},
	}
	explainedKinds = append(slices.Clone(ownKinds),
		kind{"Secret", []string{"secret", "secrets"}, &corev1.Secret{}, &corev1.SecretList{}},
		kind{"Pod", []string{"pod", "pods", "po"}, &corev1.Pod{}, &corev1.PodList{}},
		workloadKind("Deployment", "deploy"), workloadKind("StatefulSet", "sts"), workloadKind("DaemonSet", "ds"),
		workloadKind("CronJob", "cj"), workloadKind("Rollout", "ro"))
)

func workloadKind(name, short string) kind {
	k := workload.KindNamed(name)
	return kind{name, []string{strings.ToLower(name), strings.ToLower(name) + "s", short}, k.New().Object, k.NewList()}
}

// kindNamed takes a name as kubectl does, also with its API group after it.
func kindNamed(among []kind, name string) (kind, error) {
	name, _, _ = strings.Cut(strings.ToLower(name), ".")
	var known []string
	for _, k := range among {
		if known = append(known, k.aliases[0]); strings.EqualFold(k.name, name) || slices.Contains(k.aliases, name) {
			return k, nil
		}
	}
	return kind{}, fmt.Errorf("%q is not a kind for this command; write KIND/NAME with one of %s", name, strings.Join(known, ", "))
}

// target is an object that a command line names. Without a name it stands for all of its kind.
type target struct {
	kind
	objectName string
}

// targetsOf reads KIND/NAME..., or KIND NAME..., or KIND alone.
func targetsOf(among []kind, args []string) ([]target, error) {
	var targets []target
	first, _, qualified := strings.Cut(args[0], "/")
	if !qualified && len(args) > 1 {
		args = args[1:]
		for i := range args {
			args[i] = first + "/" + args[i]
		}
	}
	for _, arg := range args {
		kindName, name, _ := strings.Cut(arg, "/")
		k, err := kindNamed(among, kindName)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target{k, name})
	}
	return targets, nil
}

func (k kind) all(ctx context.Context, cluster *liveCluster, options ...client.ListOption) ([]client.Object, error) {
	found := k.list.DeepCopyObject().(client.ObjectList)
	if err := cluster.List(ctx, found, options...); err != nil {
		return nil, err
	}
	var objects []client.Object
	err := meta.EachListItem(found, func(object runtime.Object) error {
		objects = append(objects, object.(client.Object))
		return nil
	})
	return objects, err
}

// get returns the object, which has its name even if it cannot be read.
func (t target) get(ctx context.Context, cluster *liveCluster, namespace string) (client.Object, error) {
	object := t.object.DeepCopyObject().(client.Object)
	object.SetName(t.objectName)
	return object, cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: t.objectName}, object)
}

// complete offers the kinds, and after the slash the names.
func (p *plugin) complete(among []kind) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
		kindName, _, qualified := strings.Cut(typed, "/")
		if !qualified {
			for _, k := range among {
				choices = append(choices, k.aliases[0]+"/")
			}
			return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		if k, err := kindNamed(among, kindName); err == nil {
			choices = p.names(command.Context(), k, kindName+"/", client.InNamespace(p.namespace()))
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
}

func (p *plugin) completeNamespaces(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return p.names(command.Context(), kind{list: &corev1.NamespaceList{}}, ""), cobra.ShellCompDirectiveNoFileComp
}

// names has nothing to offer where the cluster cannot be read.
func (p *plugin) names(ctx context.Context, k kind, prefix string, options ...client.ListOption) (names []string) {
	if cluster, err := p.cluster(); err == nil {
		objects, _ := k.all(ctx, cluster, options...)
		for _, object := range objects {
			names = append(names, prefix+object.GetName())
		}
	}
	return names
}
