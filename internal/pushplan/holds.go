package pushplan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// This file lets clusters with the same push see each other's holds, through one more field of the 1Password item. It is
// apart from the stamp, so that a hold from a cluster that lags cannot take back a rotation. A cluster that is alone
// writes it only while a rotation is overdue.

// holdLease is how long a hold lasts unless its cluster renews it, which it does halfway.
const holdLease = 24 * time.Hour

// holds has the end of each push's hold, by the push's writer. Its text is a stored format.
type holds map[string]time.Time

func holdsLabel(label string) string { return stampLabel(label) + ":holds" }

// parseHolds leaves out what has ended or cannot be read, and what no push can have written.
func parseHolds(text string, now time.Time) holds {
	all := holds{}
	for entry := range strings.FieldsSeq(text) {
		writer, end, _ := strings.Cut(entry, "=")
		until, _ := time.Parse(time.RFC3339, end)
		if until.After(now) && until.Before(now.Add(holdLease+maxSkew)) {
			all[writer] = until
		}
	}
	return all
}

func (h holds) String() string {
	var entries []string
	for _, writer := range slices.Sorted(maps.Keys(h)) {
		entries = append(entries, writer+"="+h[writer].UTC().Format(time.RFC3339))
	}
	// A push never empties a field.
	return cmp.Or(strings.Join(entries, " "), "none")
}

// weighHolds reports whether a rotation is due and nothing holds it. It also keeps this cluster's hold up to date.
func (p *planner) weighHolds(g generated, current, due bool) bool {
	// The cluster that wrote the value rotates without waiting, so the others must speak up before that is due.
	othersKnown := g.holds.ID != "" || !p.wroteLast(g)
	if !due && (!current || !othersKnown) {
		return false
	}
	all, lag := parseHolds(g.holds.Value, p.Now), p.lag(g, current)
	if p.updateHold(g, all, current && lag != "") {
		p.set(holdsLabel(g.label), g.holds, all.String())
	}
	delete(all, p.writer())
	switch {
	case !due:
		return false
	case lag != "":
		p.holdRotation(g, lag)
	case len(all) > 0:
		until := slices.MaxFunc(slices.Collect(maps.Values(all)), time.Time.Compare)
		p.holdRotation(g, "the push of another cluster holds it, and its status there says why. If that push is gone, "+
			"its hold ends at "+until.UTC().Format(time.RFC3339)+", or when you empty the field "+
			failure.Names([]string{holdsLabel(g.label)})+" in 1Password")
	default:
		return true
	}
	return false
}

// updateHold adds, renews or removes the push's own entry, and reports whether the field is to be written.
func (p *planner) updateHold(g generated, all holds, lags bool) bool {
	until, holding := all[p.writer()]
	p.Holding = p.Holding || lags
	// Consumers lag for a moment after each rotation, and a write at that time could race with the rotation's.
	patience := p.Spread / 2
	switch speaksAt := g.last.at.Add(patience); {
	case lags && !holding && p.Now.Before(speaksAt):
		p.lookAgain(speaksAt)
	case lags && until.Sub(p.Now) < holdLease/2:
		all[p.writer()] = p.Now.Add(holdLease)
		return true
	case holding && !lags:
		delete(all, p.writer())
		return true
	case g.holds.ID == "" && p.Deferred >= patience && !p.TakesOver:
		// The cluster that wrote the value may not have been asked to rotate. This tells it that it is not alone.
		return true
	}
	return false
}

func (p *planner) holdRotation(g generated, cause string) {
	p.Held = true
	p.hold = failure.New(opv1.ReasonRotationHeld,
		"%q is due for a rotation, which could push out a value that is still in use, because %s", g.label, cause)
}
