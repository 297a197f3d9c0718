package secretplan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/render"
)

// merge decides on the item's part of the Secret, and leaves the rest as it is.
func (in Input) merge() (Decision, error) {
	// A Secret that is put back keeps its type, which its other writer could not change.
	if status := in.Item.Status; in.Item.Type == "" && status.SecretName == in.Item.SecretName() {
		in.Desired.Type = cmp.Or(corev1.SecretType(status.SecretType), in.Desired.Type)
	}
	whole := cmp.Or(in.Current, &corev1.Secret{Type: in.Desired.Type})
	wanted := in.Desired.Content.Data
	shared := SharedKeys(in.Item, whole, wanted, in.Key)
	in.Current = ViewOf(in.Item.Name, in.Current, wanted)
	if in.Current != nil && !in.Desired.Frozen {
		// A shared key that the item drops stays in the Secret, so it is no change of the item's.
		maps.DeleteFunc(in.Current.Data, func(key string, _ []byte) bool {
			_, isWanted := wanted[key]
			return !isWanted && slices.Contains(shared, key)
		})
	}
	var peers []string
	for _, other := range in.Others {
		if other.WritePolicy() == opv1.WritePolicyMerge {
			peers = append(peers, other.Name)
		}
	}
	slices.Sort(peers)
	in.Desired.Type, in.Desired.Metadata = whole.Type, unclaimed(peers, whole, in.Desired.Metadata)
	d, err := in.decide()
	if err != nil {
		return Decision{}, err
	}
	if d.Before != nil && in.Current != nil {
		// An undo also gives back the values that the item is about to overwrite.
		d.Before = maps.Clone(orEmpty(ViewOf(in.Item.Name, whole, wanted).Data))
		maps.Copy(d.Before, in.Written)
	}

	d.Secret = Fold(in.Item.Name, whole, d.Secret, shared)
	err = render.CheckRequiredKeys(d.Secret.Type, d.Secret.Data)
	switch {
	case d.Action == Create:
		// Otherwise a deletion of the Secret would lock out all but the first item to put it back.
		SetOrRemove(&d.Secret.ObjectMeta, opv1.AnnotationAllowMerge, strings.Join(peers, ","))
		missing := fmt.Sprintf("Secret %q is missing, and the item waits for its other writer to create it", d.Secret.Name)
		err = failure.At(missing, err)
	case equality.Semantic.DeepEqual(whole, d.Secret):
		d.Action = NoWrite
	default:
		d.Action = Update
	}
	return d, err
}
