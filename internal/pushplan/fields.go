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

// claim returns the field for a label, which has only the label if it is new.
func (p *planner) claim(label string) (onepassword.Field, error) {
	field, err := FieldOf(p.Item, label)
	if other, taken := p.targets[field]; taken && err == nil {
		err = failure.New(opv1.ReasonFieldAmbiguous, "%q and %q are the same field; keep one of them", other, label)
	}
	// Readers fall back to another case, and a new field would take the place of the one that they get.
	for i := 0; p.Item != nil && err == nil && field.ID == "" && i < len(p.Item.Fields); i++ {
		if other := onepassword.Normalize(p.Item.Fields[i].Label); other != field.Label && strings.EqualFold(other, field.Label) && !p.Names(other) {
			err = failure.New(opv1.ReasonFieldAmbiguous, "item %q has a field %q, which differs from %q only in case; "+
				"write that label to use it, or choose another", p.Item.Title, other, label)
		}
	}
	p.targets[field], p.Fields = label, append(p.Fields, label)
	return field, err
}
