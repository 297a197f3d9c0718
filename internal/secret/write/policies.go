package write

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secret/merged"
	"github.com/secretscluster/operator/internal/secret/metadata"
	"github.com/secretscluster/operator/internal/secret/ownership"
	"github.com/secretscluster/operator/internal/secret/record"
	"github.com/secretscluster/operator/internal/secret/render"
)

// Last returns the record of the item's last write to a Secret, which is nil if it does not exist.
func Last(item *opv1.OnePasswordItem, secret *corev1.Secret) record.Record {
	if item.WritePolicy() == opv1.WritePolicyMerge {
		secret = merged.View(item.Name, secret, nil)
	}
	return record.Last(item, secret)
}

// merge decides on the item's part of the Secret, and leaves the rest as it is.
func (in Input) merge() (Decision, error) {
	// A Secret that is put back keeps its type, which its other writer could not change.
	if status := in.Item.Status; in.Item.Type == "" && status.SecretName == in.Item.SecretName() {
		in.Desired.Type = cmp.Or(corev1.SecretType(status.SecretType), in.Desired.Type)
	}
	whole := cmp.Or(in.Current, &corev1.Secret{Type: in.Desired.Type})
	in.Current = merged.View(in.Item.Name, in.Current, in.Desired.Content.Data)
	in.Desired.Type, in.Desired.Metadata = whole.Type, merged.Unclaimed(in.Peers, whole, in.Desired.Metadata)
	d, err := in.decide()
	if err != nil {
		return Decision{}, err
	}

	switch d.Secret = merged.Fold(in.Item.Name, whole, d.Secret); {
	case d.Action == Create:
		// Otherwise a deletion of the Secret would lock out all but the first item to put it back.
		metadata.SetOrRemove(&d.Secret.ObjectMeta, opv1.AnnotationAllowMerge, strings.Join(slices.Sorted(slices.Values(in.Peers)), ","))
	case equality.Semantic.DeepEqual(whole, d.Secret):
		d.Action = None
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
	if ownership.Mark(item, &d.Secret.ObjectMeta); !equality.Semantic.DeepEqual(secret, d.Secret) {
		d.Action = Update
	}
	if ownership.HasRecordOf(item, d.Secret) {
		d.Record = record.Last(item, secret)
	}
	return d
}
