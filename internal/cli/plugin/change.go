package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// patcher returns a command that patches one object or many. then gets those that were patched.
func (p *plugin) patcher(verb, short string, among []kind, patch func() string, then func(context.Context, *liveCluster, []client.Object) error) *cobra.Command {
	command := &cobra.Command{
		Use: verb + " (KIND/NAME... | KIND --all | KIND -l SELECTOR)", Short: short, Args: cobra.MinimumNArgs(1), ValidArgsFunction: p.complete(among),
		Example: fmt.Sprintf("  kubectl onepassword %s opi/db opi/cache\n  kubectl onepassword %[1]s opi --all -A", verb),
	}
	s := selection{scope: p.scope(command)}
	command.Flags().BoolVar(&s.all, "all", false, "Take every object of the kind.")
	command.Flags().StringVarP(&s.selector, "selector", "l", "", "Take the objects of the kind that this label selector matches.")
	command.RunE = func(command *cobra.Command, args []string) error {
		targets, err := targetsOf(among, args)
		if err != nil {
			return err
		}
		cluster, err := p.cluster()
		if err != nil {
			return err
		}
		// All are read first, so that a wrong name changes nothing.
		objects, err := s.objects(command.Context(), cluster, targets)
		if err != nil {
			return err
		}
		var errs []error
		change := client.RawPatch(types.MergePatchType, []byte(patch()))
		objects = slices.DeleteFunc(objects, func(object client.Object) bool {
			err := cluster.Patch(command.Context(), object, change)
			errs = append(errs, err)
			return err != nil
		})
		thenErr := then(command.Context(), cluster, objects)
		return cmp.Or(errors.Join(errs...), thenErr)
	}
	return command
}

// selection is the flags that pick many objects.
type selection struct {
	scope    func() string
	all      bool
	selector string
}

func (s *selection) objects(ctx context.Context, cluster *liveCluster, targets []target) ([]client.Object, error) {
	selector, err := labels.Parse(s.selector)
	var objects []client.Object
	for i := 0; i < len(targets) && err == nil; i++ {
		found := make([]client.Object, 1)
		switch t, many := targets[i], s.all || s.selector != ""; {
		case many != (t.objectName == ""), !many && s.scope() == metav1.NamespaceAll:
			err = errors.New("either name objects, as in opi/db, or give a kind with --all or -l, as in opi --all -A")
		case many:
			found, err = t.all(ctx, cluster, client.InNamespace(s.scope()), client.MatchingLabelsSelector{Selector: selector})
		default:
			found[0], err = t.get(ctx, cluster, s.scope())
		}
		objects = append(objects, found...)
	}
	if err == nil && len(objects) == 0 {
		err = errors.New("no object matches; check the namespace and the selector")
	}
	return objects, err
}

func (p *plugin) setSuspend(suspend bool) *cobra.Command {
	verb, done, short, value := "resume", "resumed", "Resume items, pushes or SecretsClusters", "null"
	if suspend {
		verb, done, short, value = "suspend", "suspended", "Suspend items, pushes or SecretsClusters, and leave their Secrets as they are", "true"
	}
	return p.patcher(verb, short, ownKinds, func() string { return `{"spec":{"suspend":` + value + `}}` },
		func(_ context.Context, _ *liveCluster, objects []client.Object) error {
			type change struct {
				Kind      string `json:"kind"`
				Namespace string `json:"namespace"`
				Name      string `json:"name"`
				Suspended bool   `json:"suspended"`
			}
			var changes []change
			for _, object := range objects {
				s := stateOf(object)
				changes = append(changes, change{s.Kind, s.Namespace, s.Name, s.Suspended})
			}
			return printRows(p, changes, "", func(c change) []string { return []string{c.Namespace, strings.ToLower(c.Kind) + "/" + c.Name, done} })
		})
}

func (p *plugin) refresh() *cobra.Command {
	var timeout time.Duration
	value := time.Now().UTC().Format(time.RFC3339Nano)
	command := p.patcher("refresh", "Have items read from Connect again, or pushes write what differs, and wait for the result", ownKinds[1:],
		func() string {
			return fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, opv1.AnnotationRefresh, value)
		},
		func(ctx context.Context, cluster *liveCluster, objects []client.Object) error {
			states, err := awaitRefresh(ctx, cluster, objects, value, timeout)
			return cmp.Or(err, p.printStates(states), findingIf(slices.ContainsFunc(states, func(s objectState) bool { return !s.Healthy })))
		})
	command.Flags().DurationVar(&timeout, "timeout", time.Minute, "How long to wait for the result.")
	return command
}

// awaitRefresh returns each object's state once the refresh is carried out, or else when the time is up.
func awaitRefresh(ctx context.Context, cluster *liveCluster, objects []client.Object, value string, timeout time.Duration) ([]objectState, error) {
	done := func(s objectState) bool {
		return s.Suspended || (s.LastRefresh == value && s.Reason != opv1.ReasonWriting)
	}
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, timeout, false, func(context.Context) (bool, error) {
		all := true
		for i, object := range objects {
			if !done(stateOf(object)) {
				// Reading into the old object would keep the fields that are gone.
				objects[i] = reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
				if err := cluster.Get(ctx, client.ObjectKeyFromObject(object), objects[i]); err != nil {
					return false, err
				}
				all = all && done(stateOf(objects[i]))
			}
		}
		return all, nil
	})
	if err != nil && (!wait.Interrupted(err) || ctx.Err() != nil) {
		return nil, err
	}
	states := make([]objectState, len(objects))
	for i, object := range objects {
		switch states[i] = stateOf(object); {
		case states[i].Suspended:
			states[i].Healthy = false
		case !done(states[i]) && states[i].Healthy:
			states[i].Healthy, states[i].Reason = false, "Timeout"
			states[i].Message = "the refresh was not carried out in time; check that the operator runs and that Connect answers"
		}
	}
	return states, nil
}
