package pushplan

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/onepassword"
)

// This file decides when a field of spec.generate gets a value. A rotation happens once, for three reasons:
//
//   - The value, the one before it and the stamp with the time are one write.
//   - The new value follows from the token and the stamp's nonce. So a write that is repeated, by a process that knows nothing
//     of the first or by another cluster with the same token, has the same value.
//   - Of several clusters, the one that wrote the stamp goes first, and the others wait.
//
// It waits while a consumer may still have the value that it would push out: see consumers.go and holds.go.

// maxSkew is how far a stamp may be ahead of the clock.
const maxSkew = time.Hour

// generated is a field of spec.generate with those that belong to it.
type generated struct {
	opv1.Recipe
	label                           string
	field, previous, stamped, holds onepassword.Field
	// last is the zero value without a stamp.
	last stamp
	// request is set while the annotation asks for a rotation that the stamp does not show.
	request string
}

func (p *planner) addGenerated(label string) error {
	g, err := p.claimGenerated(label)
	if err != nil {
		return err
	}
	value := g.field.Value
	if value == "" && p.Item != nil && !p.Refresh && p.hadValue(label, g.field) {
		p.Generated, p.edited = append(p.Generated, label), append(p.edited, label)
		return nil
	}
	if value != "" {
		p.Generated = append(p.Generated, label)
	}
	if err := p.checkPrevious(g); err != nil {
		return err
	}
	previous, current := cmp.Or(g.previous.Value, value), p.isCurrent(g)
	if current {
		p.noteSchedule(g)
	}
	due := g.request != "" || (current && g.periodHasEnded(p.Now))
	switch {
	case value == "":
		value = p.Generate(label)
		previous = cmp.Or(previous, value)
		p.setValue(g, value, previous, IsSetUpToRotate(g.Recipe) || g.request != "")
	case p.weighHolds(g, current, due) && p.isMyTurn(g):
		previous, p.Rotated = value, append(p.Rotated, label)
		p.setValue(g, p.successor(g), previous, true)
	case p.needsStamp(g, current, due):
		// A period begins, and any request stays open.
		p.setStamp(g, value, previous, p.Item.Version, "")
	}
	if g.PreviousField != "" && previous != g.previous.Value {
		p.set(string(g.PreviousField), g.previous, previous)
	}
	return nil
}

func (g generated) periodHasEnded(now time.Time) bool {
	return g.RotateEvery != nil && !now.Before(g.last.at.Add(g.RotateEvery.Duration))
}

// needsStamp is for a value that stays. A stamp also says whose the previous value is, and what a hold is about.
func (p *planner) needsStamp(g generated, current, due bool) bool {
	switch {
	case !p.isOwnPrevious(g):
		// A refresh has let it be overwritten.
		return true
	case current:
		return false
	case due:
		return p.Held
	}
	return g.RotateEvery != nil || (g.PreviousField != "" && g.previous.Value == "")
}

// checkPrevious is the rule that a push overwrites only what it wrote, for a previous field. Adopting the item does not
// lift it, as the field is overwritten only much later.
func (p *planner) checkPrevious(g generated) error {
	if (p.consents() && g.field.Value != "") || p.isOwnPrevious(g) {
		return nil
	}
	return conflict("the field %q of item %q holds a value that this push did not write, and that a rotation of %q would "+
		"overwrite; choose another previousField, empty that field in 1Password, or let it be overwritten with: %s",
		g.PreviousField, p.Item.Title, g.label, p.RefreshCommand())
}

// isOwnPrevious reports whether overwriting the previous field loses nothing that someone else has put there.
func (p *planner) isOwnPrevious(g generated) bool {
	value := g.previous.Value
	if value == "" || value == g.field.Value || g.last.knows(value) {
		return true
	}
	if g.last.previous != "" {
		return false
	}
	// Earlier releases kept no record of that field.
	claimed := slices.Contains(p.Status.Fields, string(g.PreviousField))
	looksGenerated := len(value) == len(Generate(g.Recipe))
	return (claimed && !p.push.Spec.Adopt) || (looksGenerated && (claimed || g.last.nonce != ""))
}

func (p *planner) claimGenerated(label string) (g generated, err error) {
	g.Recipe, g.label, g.request = p.push.Spec.Generate[label], label, p.openRequest(label)
	if g.field, err = p.claim(label); err == nil && g.PreviousField != "" {
		g.previous, err = p.claim(string(g.PreviousField))
	}
	if err == nil {
		// It needs no claim, since it goes with the field.
		g.stamped, err = FieldOf(p.Item, stampLabel(label))
	}
	if err == nil {
		g.holds, err = FieldOf(p.Item, holdsLabel(label))
	}
	g.last = parseStamp(g.stamped.Value)
	if slices.Contains(strings.Split(g.last.requests, ","), g.request) {
		g.request = ""
	}
	return g, err
}

// hadValue reports whether a generated field that is empty or missing may have had a value that is still in use.
func (p *planner) hadValue(label string, field onepassword.Field) bool {
	return slices.Contains(p.Status.Generated, label) || (p.hasTag(p.Item) && !p.hasRecord() && (field.ID != "" || p.InUse()))
}

// isCurrent reports whether the stamp gives the start of the value's period. It does not after a person has set the value, or
// has restored an earlier version of the item.
func (p *planner) isCurrent(g generated) bool {
	return g.last.describes(g.field.Value) && !g.last.at.Before(p.knownStart(g.label)) && g.last.at.Before(p.Now.Add(maxSkew))
}

// knownStart returns the start of a field's period as the status has it, or the zero time.
func (p *planner) knownStart(label string) time.Time {
	for _, r := range p.Status.Rotations {
		if r.Field == label && r.LastTime.Time.Before(p.Now.Add(maxSkew)) {
			return r.LastTime.Time
		}
	}
	return time.Time{}
}

func (p *planner) noteSchedule(g generated) {
	rotation := opv1.Rotation{Field: g.label, LastTime: metav1.NewTime(g.last.at)}
	if g.RotateEvery != nil {
		rotation.NextTime = new(metav1.NewTime(g.last.at.Add(g.RotateEvery.Duration)).Rfc3339Copy())
	}
	p.Rotations = append(p.Rotations, rotation)
}

func byNextTime(a, b opv1.Rotation) int {
	never := &metav1.Time{Time: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	return cmp.Or(a.NextTime, never).Compare(cmp.Or(b.NextTime, never).Time)
}

// isMyTurn reports whether the push may carry out a rotation that is due, or else notes that it leaves that to another
// cluster.
func (p *planner) isMyTurn(g generated) bool {
	// Other clusters have yet to say whether the last rotation has reached their consumers.
	settled := g.last.at.Add(p.Spread)
	tooSoon := g.holds.ID != "" && p.Now.Before(settled) && settled.Before(p.Now.Add(maxSkew))
	if tooSoon {
		p.lookAgain(settled)
	}
	if !tooSoon && (p.wroteLast(g) || p.TakesOver) {
		return true
	}
	p.Defers = true
	return false
}

func (p *planner) wroteLast(g generated) bool {
	return g.last.writer == p.writer() || (g.last.writer == "" && p.Status.LastPushTime != nil)
}

func (p *planner) lookAgain(at time.Time) { p.Again = change.Earliest(p.Again, at) }

func (p *planner) writer() string { return shortSum(string(p.push.UID)) }

// successor returns the next value. Predicting it takes both the token and the item as it is now.
func (p *planner) successor(g generated) string {
	if g.last.nonce == "" {
		return p.Generate(g.label)
	}
	// A recipe always encodes.
	recipe, _ := json.Marshal(g.Recipe)
	mac := p.MAC()
	_, _ = fmt.Fprintf(mac, "rotation %q %d %s %q", g.last.nonce, p.Item.Version, recipe, g.field.Value)
	return draw(g.Recipe, mathrand.NewChaCha8([32]byte(mac.Sum(nil))))
}

func (p *planner) setValue(g generated, value, previous string, stamped bool) {
	p.set(g.label, g.field, value)
	version := int64(1)
	if p.Item != nil {
		version += p.Item.Version
	}
	if stamped {
		p.setStamp(g, value, previous, version, g.request)
	}
}

func (p *planner) setStamp(g generated, value, previous string, version int64, request string) {
	s := stamp{at: p.Now, version: version, nonce: rand.Text(), writer: p.writer(), requests: g.last.with(request)}
	if known := p.knownStart(g.label); known.After(s.at) {
		// Another cluster's clock is ahead, and a stamp that goes back in time would be that of a restored item.
		s.at = known
	}
	s.sum, s.previous = shortSum(s.nonce+value), shortSum(s.nonce+previous)
	p.set(stampLabel(g.label), g.stamped, s.String())
}
