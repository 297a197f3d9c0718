package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
)

// selection picks the objects that a command changes.
type selection struct {
	*plugin
	scope    func() string
	all      bool
	selector string
	// withCopies has an item with copyTo stand for its copies too.
	withCopies bool
	// usage is set once they were picked by a vault or an item.
	usage *usage
}

// selection adds the flags that pick many objects.
func (p *plugin) selection(command *cobra.Command) *selection {
	s := &selection{plugin: p, scope: p.scope(command)}
	command.Flags().BoolVar(&s.all, "all", false, "Take every object of the kind.")
	command.Flags().StringVarP(&s.selector, "selector", "l", "", "Take the objects of the kind that this label selector matches.")
	return s
}

// many reports whether the flags pick the objects, and not their names.
func (s *selection) many() bool { return s.all || s.selector != "" }

// objects reads all that the arguments name, so that a wrong name changes nothing.
func (s *selection) objects(ctx context.Context, among []kind, args []string) (*liveCluster, []client.Object, error) {
	cluster, objects, err := s.named(ctx, among, args)
	originals := slices.DeleteFunc(slices.Clone(objects), func(object client.Object) bool {
		item, isItem := object.(*opv1.OnePasswordItem)
		return !isItem || item.Status.Copies == nil
	})
	if err != nil || !s.withCopies || len(originals) == 0 {
		return cluster, objects, err
	}
	all, err := ownKinds[1].all(ctx, cluster)
	for _, item := range all {
		isCopy := slices.ContainsFunc(originals, func(o client.Object) bool {
			return o.GetName() == item.GetName() && secretplan.IsCopy(item, o.GetNamespace())
		})
		if isCopy && !slices.ContainsFunc(objects, func(o client.Object) bool { return o.GetUID() == item.GetUID() }) {
			objects = append(objects, item)
		}
	}
	return cluster, objects, err
}

func (s *selection) named(ctx context.Context, among []kind, args []string) (*liveCluster, []client.Object, error) {
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, nil, err
	}
	if strings.Contains(args[0], onepassword.Scheme) || strings.HasPrefix(args[0], "vaults/") {
		return s.users(ctx, args, selector)
	}
	targets, err := targetsOf(among, args)
	if err != nil {
		return nil, nil, err
	}
	cluster, err := s.cluster()
	var objects []client.Object
	for i := 0; i < len(targets) && err == nil; i++ {
		found := make([]client.Object, 1)
		switch t := targets[i]; {
		case s.many() != (t.objectName == ""), !s.many() && s.scope() == metav1.NamespaceAll:
			err = errors.New("either name objects, as in opi/db, or give a kind with --all or -l, as in opi --all -A, or give op://VAULT/ITEM")
		case s.many():
			found, err = t.all(ctx, cluster, client.InNamespace(s.scope()), client.MatchingLabelsSelector{Selector: selector})
		default:
			found[0], err = t.get(ctx, cluster, s.scope())
		}
		objects = append(objects, found...)
	}
	if err == nil && len(objects) == 0 {
		err = errors.New("no object matches; check the namespace and the selector")
	}
	return cluster, objects, err
}

// users returns the OnePasswordItems that read a vault or an item. It leaves out pushes, whose refresh overwrites.
func (s *selection) users(ctx context.Context, args []string, selector labels.Selector) (*liveCluster, []client.Object, error) {
	if len(args) > 1 {
		return nil, nil, errors.New("give one op:// reference, and put it in quotes if it has spaces")
	}
	wanted, err := parseVaultOrItem(args[0])
	if err != nil {
		return nil, nil, err
	}
	cluster, err := s.cluster()
	var items opv1.OnePasswordItemList
	if err == nil {
		err = cluster.List(ctx, &items, client.InNamespace(s.scope()), client.MatchingLabelsSelector{Selector: selector})
	}
	s.usage = s.newUsage(wanted)
	var objects []client.Object
	for i := range items.Items {
		switch uses, uncertain := s.usage.usedBy(ctx, &items.Items[i]); {
		case uncertain:
			s.say("warning: opi/%s in %s is left out, though it may use that through tags or IDs: %v", items.Items[i].Name, items.Items[i].Namespace, s.usage.offline)
		case uses:
			objects = append(objects, &items.Items[i])
		}
	}
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("no OnePasswordItem in %s uses %q; check the name, and add -A for all namespaces", cmp.Or(s.scope(), "any namespace"), args[0])
	}
	return cluster, objects, err
}
