package plugin

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secretplan"
)

// objectState is what one of the operator's objects says of itself.
type objectState struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Healthy is also true while the object is suspended on purpose.
	Healthy bool   `json:"healthy"`
	Reason  string `json:"reason"`
	Message string `json:"message"`

	// Changing means that an item has a change that is pending or staged.
	Changing  bool                `json:"-"`
	Suspended bool                `json:"-"`
	Refreshes secretplan.Requests `json:"-"`
	// Edit names the edit in 1Password that an item's change comes from, as ITEM@VERSION, while that is not through.
	Edit string `json:"edit,omitempty"`
	// HasCause means that the item's own workload has failed with that edit.
	HasCause bool `json:"-"`
}

// reasonNotSeen is the reason of an object whose present spec the operator has not handled.
const reasonNotSeen = "NotSeen"

// reasonExpired is the reason of an item that is Ready, and whose Secret holds a value that has expired.
const reasonExpired = "Expired"

// stateOf returns the state of a SecretsCluster, an item or a push.
func stateOf(object client.Object) objectState {
	s := objectState{Namespace: object.GetNamespace(), Name: object.GetName()}
	var ready metav1.Condition
	var observed int64
	switch o := object.(type) {
	case *opv1.OnePasswordItem:
		s.Kind, s.Suspended, s.Refreshes = opv1.KindOnePasswordItem, o.Spec.Suspend, secretplan.Refreshes(&o.Status)
		ready, observed = metav1.Condition(o.Status.Ready()), o.Status.ObservedGeneration
		s.Edit = change.EditIn(&o.Status)
		s.HasCause = s.Edit != "" && o.Status.Previous != nil && o.Status.Previous.UndoneFor != ""
		s.Changing = o.Status.PendingChange != nil || o.Status.Staged != nil
	case *opv1.OnePasswordPush:
		s.Kind, s.Suspended, s.Refreshes = opv1.KindOnePasswordPush, o.Spec.Suspend, secretplan.PushRefreshes(&o.Status)
		ready, observed = o.Status.Ready(), o.Status.ObservedGeneration
	case *opv1.SecretsCluster:
		s.Kind, s.Suspended, observed = opv1.KindSecretsCluster, o.Spec.Suspend, o.Status.ObservedGeneration
		ready = readyOf(o)
		// Ready stays true for these, although something is wrong.
		if ready.Status == metav1.ConditionTrue {
			ready = cmp.Or(joinFalse(o.Status.Conditions), ready)
		}
	}
	switch {
	case observed != object.GetGeneration():
		s.Reason, s.Message = reasonNotSeen, "the operator has not handled this version yet; if that lasts, check that it runs and watches this namespace"
	case s.Suspended:
		s.Healthy, s.Reason, s.Message = true, opv1.ReasonSuspended, "it is suspended; `kubectl onepassword resume` ends that"
	default:
		s.Healthy, s.Reason, s.Message = ready.Status == metav1.ConditionTrue, ready.Reason, ready.Message
	}
	if item, isItem := object.(*opv1.OnePasswordItem); isItem {
		s.noteExpired(item)
	}
	return s
}

func readyOf(cluster *opv1.SecretsCluster) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(cluster.Status.Conditions, opv1.ConditionReady), metav1.Condition{})
}

// noteExpired reports a value that has expired. The item stays Ready for that, since its Secret is in step.
func (s *objectState) noteExpired(item *opv1.OnePasswordItem) {
	at := item.Status.ExpiresAt
	if at == nil || at.After(time.Now()) {
		return
	}
	expired := fmt.Sprintf("%q of Secret %q expired at %s; renew it in 1Password",
		item.Status.ExpiresKey, item.SecretName(), at.UTC().Format(time.RFC3339))
	switch {
	case !s.Healthy:
		s.Message = failure.WithNotes(s.Message, expired)
	case s.Suspended || s.Changing:
		s.Healthy, s.Reason, s.Message = false, reasonExpired, failure.WithNotes(expired, s.Message)
	default:
		s.Healthy, s.Reason, s.Message = false, reasonExpired, expired
	}
}

// joinFalse returns the first condition that is false, with the messages of all, or else the zero value.
func joinFalse(conditions []metav1.Condition) (joined metav1.Condition) {
	for _, c := range conditions {
		if c.Status == metav1.ConditionFalse {
			joined.Status, joined.Reason = c.Status, cmp.Or(joined.Reason, c.Reason)
			joined.Message = failure.WithNotes(joined.Message, c.Message)
		}
	}
	return joined
}
