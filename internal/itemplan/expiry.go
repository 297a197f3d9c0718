package itemplan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/render"
)

// A status has the expiry of what the Secret holds, which a renewal that is held back, undone or frozen has not changed.

// ExpiryIn returns the expiry in a status, or the zero value.
func ExpiryIn(status *opv1.OnePasswordItemStatus) render.Expiry {
	if status.ExpiresAt == nil || status.ExpiringFrom == nil {
		return render.Expiry{}
	}
	return render.Expiry{At: status.ExpiresAt.Time, From: status.ExpiringFrom.Time, Key: status.ExpiresKey}
}

// knownExpiry returns the expiry that only 1Password had for the present data.
func (p *planner) knownExpiry() render.Expiry {
	if known := ExpiryIn(&p.item.Status); known.IsOfField() {
		return known
	}
	return render.Expiry{}
}

func setExpiry(status *opv1.OnePasswordItemStatus, expiry render.Expiry) {
	status.ExpiresAt, status.ExpiringFrom, status.ExpiresKey = nil, nil, expiry.Key
	if !expiry.At.IsZero() {
		status.ExpiresAt, status.ExpiringFrom = new(metav1.NewTime(expiry.At)), new(metav1.NewTime(expiry.From))
	}
}

// undoneExpiry returns the same for data that an undo has restored. After a restore from a backup, the status lacks it.
func (p *planner) undoneExpiry() render.Expiry {
	if p.item.Status.Revision == "" {
		if previous, _ := p.load(rolePrevious); previous != nil {
			return previous.Expiry
		}
	}
	return p.knownExpiry()
}
