package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/pushplan"
)

// rotation is what has become of a request to rotate.
type rotation struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Result is rotated, waiting or failed. One that is waiting is still carried out later.
	Result  string `json:"result"`
	Message string `json:"message"`
}

const rotated = "rotated"

func (p *plugin) rotate() *cobra.Command {
	pushes := ownKinds[2:]
	command := &cobra.Command{
		Use: "rotate (oppush/NAME... | oppush --all | oppush -l SELECTOR)", Short: "Give generated fields new values now, and wait for the result",
		Long: "Give generated fields new values now, and wait for the result.\n" +
			"If some fields of a push have rotateEvery or previousField, only those rotate. Otherwise all do.",
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: p.complete(pushes), Example: "  kubectl onepassword rotate oppush/session",
	}
	s := p.selection(command)
	timeout := timeoutFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		cluster, objects, err := s.objects(ctx, pushes, args)
		if err == nil {
			objects, err = s.rotatable(objects)
		}
		patch := annotate(opv1.AnnotationRotate, newRequest())
		for i := 0; i < len(objects) && err == nil; i++ {
			err = cluster.Patch(ctx, objects[i], patch)
		}
		if err != nil {
			return err
		}
		before := slices.Clone(objects)
		if err := await(ctx, cluster, objects, *timeout, func(o client.Object) bool { return isHandled(o.(*opv1.OnePasswordPush)) }); err != nil {
			return err
		}
		results := make([]rotation, len(objects))
		for i := range objects {
			results[i] = rotationOf(before[i].(*opv1.OnePasswordPush), objects[i].(*opv1.OnePasswordPush))
		}
		return cmp.Or(printRows(p, results, "", func(r rotation) []string { return []string{r.Namespace, "oppush/" + r.Name, r.Result, r.Message} }),
			findingIf(slices.ContainsFunc(results, func(r rotation) bool { return r.Result != rotated })))
	}
	return command
}

// rotatable fails for an object that was named and cannot rotate, and leaves out one that was only selected.
func (s *selection) rotatable(objects []client.Object) (some []client.Object, _ error) {
	for _, object := range objects {
		var obstacle string
		switch push, isPush := object.(*opv1.OnePasswordPush); {
		case !isPush:
			return nil, errors.New("rotate takes pushes, as in oppush/NAME; `kubectl onepassword uses` shows those of a 1Password item")
		case len(push.Spec.Generate) == 0:
			obstacle = "has no spec.generate, so there is nothing to rotate"
		case s.many() && !slices.ContainsFunc(slices.Collect(maps.Values(push.Spec.Generate)), pushplan.IsSetUpToRotate):
			obstacle = "has no field with rotateEvery or previousField, and its keys may protect stored data; name it to rotate it all the same"
		case push.Spec.Suspend:
			obstacle = "is suspended; resume it first"
		case push.Status.ObservedGeneration <= 0:
			obstacle = "has not been handled by the operator yet; wait until it is Ready"
		}
		if obstacle == "" {
			some = append(some, object)
		} else if !s.many() {
			return nil, fmt.Errorf("oppush/%s %s", object.GetName(), obstacle)
		} else {
			s.say("oppush/%s in %s is left out, as it %s", object.GetName(), object.GetNamespace(), obstacle)
		}
	}
	return some, nil
}

func isHandled(push *opv1.OnePasswordPush) bool {
	return slices.Contains(push.Status.RotateRequests, pushplan.RequestOf(push))
}

func rotationOf(before, push *opv1.OnePasswordPush) rotation {
	result := rotation{Namespace: push.Namespace, Name: push.Name, Message: stateOf(push).Message}
	fields := pushplan.RotatedOnRequest(push)
	switch {
	case pushplan.RequestOf(push) != pushplan.RequestOf(before):
		result.Result, result.Message = "failed", "something else has changed the annotation "+opv1.AnnotationRotate+"; check status.rotations"
	case !isHandled(push):
		result.Result = "waiting"
	case slices.ContainsFunc(fields, func(label string) bool {
		return !slices.ContainsFunc(push.Status.Rotations, func(r opv1.Rotation) bool { return r.Field == label })
	}):
		result.Result = "failed"
	default:
		result.Result, result.Message = rotated, strings.Join(fields, ", ")
		others := slices.DeleteFunc(slices.Sorted(maps.Keys(push.Spec.Generate)), func(label string) bool { return slices.Contains(fields, label) })
		if len(others) > 0 {
			result.Message += fmt.Sprintf(" (not %s, without rotateEvery or previousField)", failure.Names(others))
		}
	}
	return result
}
