package secretplan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"maps"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"

	"github.com/secretscluster/operator/internal/render"
)

// LastRecord returns the record of the item's last write to a Secret, which is nil if it does not exist.
func LastRecord(item *opv1.OnePasswordItem, secret *corev1.Secret) Record {
	if item.WritePolicy() == opv1.WritePolicyMerge {
		secret = ViewOf(item.Name, secret, nil)
	}
	return lastRecord(item, secret)
}

// merge decides on the item's part of the Secret, and leaves the rest as it is.
func (in Input) merge() (Decision, error) {
	// A Secret that is put back keeps its type, which its other writer could not change.
	if status := in.Item.Status; in.Item.Type == "" && status.SecretName == in.Item.SecretName() {
		in.Desired.Type = cmp.Or(corev1.SecretType(status.SecretType), in.Desired.Type)
	}
	whole := cmp.Or(in.Current, &corev1.Secret{Type: in.Desired.Type})
	wanted := in.Desired.Content.Data
	shared := SharedKeys(in.Item.Name, whole, wanted, func(data map[string][]byte, recorded string) bool {
		return IsAsWritten(in.Item, in.Digest(data), recorded)
	})
	if in.Current = ViewOf(in.Item.Name, in.Current, wanted); in.Current != nil && !in.Desired.Frozen {
		// A shared key that the item drops stays in the Secret, so it is no change of the item's.
		maps.DeleteFunc(in.Current.Data, func(key string, _ []byte) bool {
			_, isWanted := wanted[key]
			return !isWanted && slices.Contains(shared, key)
		})
	}
	in.Desired.Type, in.Desired.Metadata = whole.Type, unclaimed(in.Peers, whole, in.Desired.Metadata)
	d, err := in.decide()
	if err != nil {
		return Decision{}, err
	}

	switch d.Secret = Fold(in.Item.Name, whole, d.Secret, shared); {
	case d.Action == Create:
		// Otherwise a deletion of the Secret would lock out all but the first item to put it back.
		SetOrRemove(&d.Secret.ObjectMeta, opv1.AnnotationAllowMerge, strings.Join(slices.Sorted(slices.Values(in.Peers)), ","))
	case equality.Semantic.DeepEqual(whole, d.Secret):
		d.Action = NoWrite
	default:
		d.Action = Update
	}
	err = render.CheckRequiredKeys(d.Secret.Type, d.Secret.Data)
	if d.Action == Create {
		err = failure.At(fmt.Sprintf("Secret %q is missing, and the item waits for its other writer to create it", d.Secret.Name), err)
	}
	return d, err
}

// LeaveAlone is the decision under CreateOnce for a Secret that exists. It only ends what an earlier policy began.
// Its Record is the zero value unless the item has written that Secret.
func LeaveAlone(item *opv1.OnePasswordItem, secret *corev1.Secret) Decision {
	d := Decision{Secret: secret.DeepCopy()}
	if Mark(item, &d.Secret.ObjectMeta); !equality.Semantic.DeepEqual(secret, d.Secret) {
		d.Action = Update
	}
	if HasRecordOf(item, d.Secret) {
		d.Record = lastRecord(item, secret)
		d.Record.SecretUID, d.Record.Adopted = "", IsAdopted(item, &secret.ObjectMeta)
	}
	return d
}
