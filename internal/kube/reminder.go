package kube

import "time"

// Reminder spaces the warnings about an expiry a day apart.
type Reminder struct {
	// of and at are the expiry that was last warned of, and when.
	of, at time.Time
}

// Due reports whether to warn now of an expiry whose warnings begin at some time, and when to ask again.
func (r *Reminder) Due(expiry, from time.Time) (due bool, again time.Time) {
	const day = 24 * time.Hour
	now := time.Now()
	if now.Before(from) {
		return false, from
	}
	expired := !now.Before(expiry)
	due = !r.of.Equal(expiry) || now.Sub(r.at) >= day || (expired && r.at.Before(expiry))
	if due {
		r.of, r.at = expiry, now
	}
	again = r.at.Add(day)
	if !expired && expiry.Before(again) {
		return due, expiry
	}
	return due, again
}
