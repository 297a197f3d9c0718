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
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// This file decides when a field of spec.generate gets a value. A rotation happens once, for three reasons:
//
//   - The value, the one before it and the stamp with the time are one write.
//   - The new value follows from the token and the stamp's nonce. So a write that is repeated, by a process that knows nothing
//     of the first or by another cluster with the same token, has the same value.
//   - Of several clusters, the one that wrote the stamp goes first, and the others wait.

// maxSkew is how far a stamp may be ahead of the clock.
const maxSkew = time.Hour

// generated is a field of spec.generate with those that belong to it.
type generated struct {
	opv1.Recipe
	label                    string
	field, previous, stamped onepassword.Field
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
	previous, current := cmp.Or(g.previous.Value, value), p.isCurrent(g)
	if current {
		p.noteSchedule(g)
	}
	switch due := g.request != "" || (current && g.RotateEvery != nil && !p.Now.Before(g.last.at.Add(g.RotateEvery.Duration))); {
	case value == "":
		value = p.Generate(label)
		p.setValue(g, value, g.RotateEvery != nil || g.request != "")
	case due && p.mayRotate(g, current):
		previous, p.Rotated = value, append(p.Rotated, label)
		p.setValue(g, p.successor(g), true)
	case !current && g.RotateEvery != nil:
		// A period begins, and any request stays open.
		p.setStamp(g, value, p.Item.Version, "")
	}
	if previous = cmp.Or(previous, value); g.PreviousField != "" && previous != g.previous.Value {
		p.set(string(g.PreviousField), g.previous, previous)
	}
	return nil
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
	if g.last = parseStamp(g.stamped.Value); slices.Contains(strings.Split(g.last.requests, ","), g.request) {
		g.request = ""
	}
	return g, err
}

// hadValue reports whether a generated field that is empty or missing may have had a value that is still in use.
func (p *planner) hadValue(label string, field onepassword.Field) bool {
	return slices.Contains(p.Status.Generated, label) || (p.isTagged() && !p.hasRecord() && (field.ID != "" || p.InUse()))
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

// mayRotate notes what a rotation that is due has to wait for.
func (p *planner) mayRotate(g generated, current bool) bool {
	since := p.Item.Version
	if current {
		since = min(since, g.last.version)
	}
	for _, reader := range p.Readers() {
		if why := p.lagOf(&reader, since); why != "" {
			p.Held, p.hold = true, failure.New(opv1.ReasonRotationHeld, "%q is due for a rotation, which could push out a value that is still in use, "+
				"because OnePasswordItem %q %s; see what it needs with: kubectl onepassword why -n %s opi/%[2]s", g.label, reader.Name, why, reader.Namespace)
			return false
		}
	}
	wrote := g.last.writer == p.writer() || (g.last.writer == "" && p.Status.LastPushTime != nil)
	if !wrote && !p.TakesOver {
		p.Defers = true
		return false
	}
	return true
}

// lagOf says why the workloads of a OnePasswordItem may not have the value that the push's item has had since some version.
func (p *planner) lagOf(reader *opv1.OnePasswordItem, since int64) string {
	status := &reader.Status
	at := slices.IndexFunc(status.Items, func(v opv1.ItemVersion) bool { return v.VaultID == p.Item.VaultID && v.ItemID == p.Item.ID })
	switch state := change.StateOf(status); {
	case at < 0, reader.WritePolicy() == opv1.WritePolicyCreateOnce:
	case state.Failed(), state == change.Pending && status.Items[at].Version < since:
		return "has a change that is " + string(state)
	case status.Items[at].Version > 0 && status.Items[at].Version < since:
		return "has not synced the present value"
	case status.Staged != nil, len(status.PendingRollouts) > 0:
		return "has workloads that are yet to restart"
	default:
		if name := p.Restarting(reader); name != "" {
			return "has restarted " + name + ", which still has older pods"
		}
	}
	return ""
}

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

func (p *planner) setValue(g generated, value string, stamped bool) {
	p.set(g.label, g.field, value)
	version := int64(1)
	if p.Item != nil {
		version += p.Item.Version
	}
	if stamped {
		p.setStamp(g, value, version, g.request)
	}
}

func (p *planner) setStamp(g generated, value string, version int64, request string) {
	s := stamp{at: p.Now, version: version, nonce: rand.Text(), writer: p.writer(), requests: g.last.with(request)}
	if known := p.knownStart(g.label); known.After(s.at) {
		// Another cluster's clock is ahead, and a stamp that goes back in time would be that of a restored item.
		s.at = known
	}
	s.sum = shortSum(s.nonce + value)
	p.set(stampLabel(g.label), g.stamped, s.String())
}
