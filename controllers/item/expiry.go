package item

import (
	"context"
	"encoding/json"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file reports when a value of the Secret expires. It describes what the Secret holds, which a renewal that is held back,
// undone or frozen has not changed.

// expiryOf returns the expiry of some data, or nil. items are those that it was just made from, or else nil.
func (s *store) expiryOf(data map[string][]byte, items []*onepassword.Item) *render.Expiry {
	expiry := render.ExpiryOfItems(items)
	switch known := expiryIn(&s.item.Status); {
	case items != nil:
	case s.previous != nil && secretplan.SameData(s.previous.Data, data):
		// Without the annotation, no item had a date.
		_ = json.Unmarshal([]byte(s.previous.Annotations[opv1.AnnotationExpiry]), &expiry)
	case known != nil && known.IsOfField():
		expiry = *known
	}
	if expiry = expiry.Earlier(render.ExpiryOfData(data)); expiry.At.IsZero() {
		return nil
	}
	return new(expiry)
}

// keepExpiry stores with the previous data the date that only 1Password had for it, so that an undo brings that back too.
func (s *store) keepExpiry(previous *corev1.Secret) {
	if known := expiryIn(&s.item.Status); known != nil && known.IsOfField() {
		// Times from a status always encode.
		text, _ := json.Marshal(known)
		previous.Annotations[opv1.AnnotationExpiry] = string(text)
	}
}

func expiryIn(status *opv1.OnePasswordItemStatus) *render.Expiry {
	if status.ExpiresAt == nil || status.ExpiringFrom == nil {
		return nil
	}
	return &render.Expiry{At: status.ExpiresAt.Time, From: status.ExpiringFrom.Time, Key: status.ExpiresKey}
}

func setExpiry(status *opv1.OnePasswordItemStatus, expiry *render.Expiry) {
	if status.ExpiresAt, status.ExpiringFrom, status.ExpiresKey = nil, nil, ""; expiry != nil {
		status.ExpiresAt, status.ExpiringFrom, status.ExpiresKey = new(metav1.NewTime(expiry.At)), new(metav1.NewTime(expiry.From)), expiry.Key
	}
}

// warnOfExpiry returns when to warn next, if ever.
func (r *Reconciler) warnOfExpiry(ctx context.Context, item *opv1.OnePasswordItem, s *state) time.Time {
	expiry := expiryIn(&item.Status)
	if s.expiry.Store(expiry); expiry == nil {
		s.reminder = nil
		return time.Time{}
	}
	if s.reminder == nil {
		s.reminder = &kube.Reminder{}
	}
	due, again := s.reminder.Due(expiry.At, expiry.From)
	reason, verb := "Expiring", "expires"
	if time.Until(expiry.At) <= 0 {
		reason, verb = "Expired", "expired"
	}
	if due {
		r.Events.Warning(ctx, item, reason, "%q of Secret %q %s at %s; renew it in 1Password", expiry.Key, item.SecretName(), verb, expiry.At.UTC().Format(time.RFC3339))
	}
	return again
}

// Expiries returns that of each item that has one.
func (r *Reconciler) Expiries() map[client.ObjectKey]render.Expiry {
	all := map[client.ObjectKey]render.Expiry{}
	r.states.Each(func(key client.ObjectKey, s *state) {
		if expiry := s.expiry.Load(); expiry != nil {
			all[key] = *expiry
		}
	})
	return all
}
