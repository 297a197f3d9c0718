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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// patcher returns a command that patches one object or many. then gets those that were patched.
func (p *plugin) patcher(verb, short string, among []kind, patch client.Patch,
	then func(context.Context, *liveCluster, []client.Object) error,
) *cobra.Command {
	command := &cobra.Command{
		Use: verb + " (KIND/NAME... | KIND --all | KIND -l SELECTOR | op://VAULT[/ITEM])", Short: short, Args: cobra.MinimumNArgs(1), ValidArgsFunction: p.complete(among),
		Example: fmt.Sprintf("  kubectl onepassword %s opi/db opi/cache\n  kubectl onepassword %[1]s opi --all -A\n  kubectl onepassword %[1]s op://Prod/Postgres -A", verb),
	}
	s := p.selection(command)
	// The copies follow a change of the spec by themselves.
	s.withCopies = verb == "refresh"
	command.RunE = func(command *cobra.Command, args []string) error {
		cluster, objects, err := s.objects(command.Context(), among, args)
		if err != nil {
			return err
		}
		var errs []error
		if !s.withCopies {
			objects, errs = withoutLoneCopies(verb, objects)
		}
		objects = slices.DeleteFunc(objects, func(object client.Object) bool {
			err := cluster.Patch(command.Context(), object, patch)
			errs = append(errs, err)
			return err != nil
		})
		thenErr := then(command.Context(), cluster, objects)
		return cmp.Or(errors.Join(errs...), thenErr)
	}
	return command
}

// withoutLoneCopies leaves out each copy whose original is not among the objects. A copy has its original's spec, so
// the operator would revert the change.
func withoutLoneCopies(verb string, objects []client.Object) (kept []client.Object, errs []error) {
	items := sets.New[string]()
	for _, object := range objects {
		if _, isItem := object.(*opv1.OnePasswordItem); isItem {
			items.Insert(client.ObjectKeyFromObject(object).String())
		}
	}
	var copies []client.Object
	for _, object := range objects {
		switch original := object.GetAnnotations()[opv1.AnnotationCopyOf]; {
		case original == "":
			kept = append(kept, object)
		case items.Has(original):
			copies = append(copies, object)
		default:
			errs = append(errs, fmt.Errorf("opi/%s in %s is a copy of %q, and always has its spec; %s the original with "+
				"all its copies, or apply an item of your own with this name", object.GetName(), object.GetNamespace(), original, verb))
		}
	}
	// A copy that came before its original would be reverted for a moment.
	return append(kept, copies...), errs
}

func (p *plugin) setSuspend(suspend bool) *cobra.Command {
	verb, done, short, value := "resume", "resumed", "Resume items, pushes or SecretsClusters", "null"
	if suspend {
		verb, done, short, value = "suspend", "suspended", "Suspend items, pushes or SecretsClusters, and leave their Secrets as they are", "true"
	}
	return p.patcher(verb, short, ownKinds, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"suspend":`+value+`}}`)),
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

// newRequest returns a value for an annotation that asks the operator to do something once.
func newRequest() string { return time.Now().UTC().Format(time.RFC3339Nano) }

func annotate(name, value string) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, name, value))
}

func (p *plugin) refresh() *cobra.Command {
	var timeout *time.Duration
	value := newRequest()
	command := p.patcher("refresh", "Have items read from Connect again, or pushes write what differs, and wait for the result", ownKinds[1:],
		annotate(opv1.AnnotationRefresh, value),
		func(ctx context.Context, cluster *liveCluster, objects []client.Object) error {
			states, err := awaitRefresh(ctx, cluster, objects, value, *timeout)
			return cmp.Or(err, p.printStates(states), findingIf(slices.ContainsFunc(states, func(s objectState) bool { return !s.Healthy })))
		})
	timeout = timeoutFlag(command)
	return command
}

// awaitRefresh returns each object's state once the refresh is carried out, or else when the time is up.
func awaitRefresh(ctx context.Context, cluster *liveCluster, objects []client.Object, value string, timeout time.Duration) ([]objectState, error) {
	done := func(s objectState) bool {
		return s.Suspended || (!s.Refreshes.IsOpen(value) && s.Reason != opv1.ReasonWriting && s.Reason != reasonNotSeen)
	}
	if err := await(ctx, cluster, objects, timeout, func(object client.Object) bool { return done(stateOf(object)) }); err != nil {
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

// await reads objects again until all are done, or the time is up.
func await(ctx context.Context, cluster *liveCluster, objects []client.Object, timeout time.Duration, done func(client.Object) bool) error {
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, timeout, false, func(context.Context) (bool, error) {
		all := true
		for i, object := range objects {
			if !done(object) {
				// Reading into the old object would keep the fields that are gone.
				objects[i] = reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
				if err := cluster.Get(ctx, client.ObjectKeyFromObject(object), objects[i]); err != nil {
					return false, err
				}
				all = all && done(objects[i])
			}
		}
		return all, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return nil
	}
	return err
}
