package pushplan

import (
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// FieldOf returns the field of an item, which may be nil, with a label or an ID. Without a match it returns a new
// field. Case counts, since a Secret may have two keys that differ only in that.
func FieldOf(item *onepassword.Item, label string) (onepassword.Field, error) {
	label = onepassword.Normalize(label)
	if item == nil {
		return onepassword.Field{Label: label}, nil
	}
	matches := onepassword.Best(item.Fields, func(f onepassword.Field) (onepassword.Candidate, bool) {
		c := onepassword.Candidate{ByLabel: onepassword.Normalize(f.Label) == label, HasValue: f.Value != "", Section: f.Section}
		return c, c.ByLabel || f.ID == label
	})
	switch len(matches) {
	case 0:
		return onepassword.Field{Label: label}, nil
	case 1:
		return matches[0], nil
	}
	return onepassword.Field{}, failure.New(opv1.ReasonFieldAmbiguous,
		"item %q has several fields %q; rename all but one in 1Password, or write that one's ID in place of the label", item.Title, label)
}

// ValueOf returns the value of that field, or "" unless there is exactly one.
func ValueOf(item *onepassword.Item, label string) string {
	field, _ := FieldOf(item, label)
	return field.Value
}

// claim returns the field for a label, which has only the label if it is new.
func (p *planner) claim(label string) (onepassword.Field, error) {
	field, err := FieldOf(p.Item, label)
	if err != nil {
		return field, err
	}
	if other, taken := p.targets[field]; taken {
		return field, failure.New(opv1.ReasonFieldAmbiguous, "%q and %q are the same field; keep one of them", other, label)
	}
	p.targets[field], p.Fields = label, append(p.Fields, label)
	if p.Item == nil || field.ID != "" {
		return field, nil
	}
	// Readers fall back to another case, and a new field would take the place of the one that they get.
	for _, present := range p.Item.Fields {
		other := onepassword.Normalize(present.Label)
		if other != field.Label && strings.EqualFold(other, field.Label) && !p.Names(other) {
			return field, failure.New(opv1.ReasonFieldAmbiguous, "item %q has a field %q, which differs from %q only in case; "+
				"write that label to use it, or choose another", p.Item.Title, other, label)
		}
	}
	return field, nil
}
