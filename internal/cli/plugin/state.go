package plugin

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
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
	Changing    bool   `json:"-"`
	Suspended   bool   `json:"-"`
	LastRefresh string `json:"-"`
}

// reasonNotSeen is the reason of an object whose present spec the operator has not handled.
const reasonNotSeen = "NotSeen"

// stateOf returns the state of a SecretsCluster, an item or a push.
func stateOf(object client.Object) objectState {
	s := objectState{Namespace: object.GetNamespace(), Name: object.GetName()}
	var ready metav1.Condition
	var observed int64
	switch o := object.(type) {
	case *opv1.OnePasswordItem:
		s.Kind, s.Suspended, s.LastRefresh = opv1.KindOnePasswordItem, o.Spec.Suspend, o.Status.LastRefresh
		ready, observed = metav1.Condition(o.Status.Ready()), o.Status.ObservedGeneration
		s.Changing = o.Status.PendingChange != nil || o.Status.Staged != nil
	case *opv1.OnePasswordPush:
		s.Kind, s.Suspended, s.LastRefresh = opv1.KindOnePasswordPush, o.Spec.Suspend, o.Status.LastRefresh
		ready, observed = o.Status.Ready(), o.Status.ObservedGeneration
	case *opv1.SecretsCluster:
		s.Kind, s.Suspended, observed = opv1.KindSecretsCluster, o.Spec.Suspend, o.Status.ObservedGeneration
		ready = ptr.Deref(meta.FindStatusCondition(o.Status.Conditions, opv1.ConditionReady), ready)
		// Ready stays true for these, although something is wrong.
		for _, c := range o.Status.Conditions {
			if ready.Status == metav1.ConditionTrue && c.Status == metav1.ConditionFalse {
				ready = c
			}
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
	return s
}
