package pushplan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Input is all that the decision depends on.
type Input struct {
	Wanted
	// Item is nil where it does not exist.
	Item *onepassword.Item
	// Changed means that the Secret or the spec has changed since the last push.
	Changed bool
	// Refresh means that the user has asked for all that differs to be written.
	Refresh bool
	// Generated lists the fields that are known to have had a value.
	Generated []string
	// Generate returns the value for a field of spec.generate.
	Generate func(label string) string
	// Syncs reports whether a OnePasswordItem exists and writes the push's Secret.
	Syncs func(item string) bool
	// Find returns another push, or nil.
	Find func(types.NamespacedName) *opv1.OnePasswordPush
}

// Decision is what to write.
type Decision struct {
	Edit onepassword.Edit
	// Labels holds the push's own label for each of Edit.Fields.
	Labels []string
	// Fields are the labels that the push claims, and Generated those of spec.generate that have a value now.
	Fields, Generated []string
	// Unwritten is set where the item differs in a way that is reported and not written.
	Unwritten *failure.Error
}

// CheckOwner fails unless an item, which may be nil, is one that the push may write to.
func (w Wanted) CheckOwner(item *onepassword.Item) error {
	switch {
	case item == nil:
	case item.HasSSHKey || item.IsDocument:
		return failure.New(opv1.ReasonItemConflict,
			"item %q is a Document or holds an SSH key, which a write through Connect could damage; set another spec.itemPath", item.Title)
	case !w.push.Spec.Adopt && !onepassword.NewTagSet(item.Tags).Has(Tag(w.push)):
		return failure.New(opv1.ReasonItemConflict, "item %q exists without the tag %s, so it is not this push's and is left alone; "+
			"set spec.adopt: true to write to it, or set another spec.itemPath", item.Title, Tag(w.push))
	}
	return nil
}

// Decide returns what to write to an item that has passed CheckOwner. It only ever sets values that are not empty,
// and adds fields and tags.
func Decide(in Input) (Decision, error) {
	p := &planner{Input: in, targets: map[onepassword.Field]string{}}
	for _, label := range slices.Sorted(maps.Keys(in.Values)) {
		if err := p.addCopied(label); err != nil {
			return Decision{}, err
		}
	}
	for _, label := range slices.Sorted(maps.Keys(in.push.Spec.Generate)) {
		if err := p.addGenerated(label); err != nil {
			return Decision{}, err
		}
	}
	p.addTags()
	if err := p.checkOthers(); err != nil {
		return Decision{}, err
	}
	if len(p.differing) > 0 {
		p.Unwritten = failure.New(opv1.ReasonItemEdited, "item %q was edited in 1Password, and is left as it is; it differs in %s. "+
			"Undo the edit there, or overwrite it by giving the annotation %s a new value", in.Item.Title, failure.Names(p.differing), opv1.AnnotationRefresh)
	}
	if len(p.synced) > 0 {
		p.Unwritten = failure.New(opv1.ReasonItemConflict, "the Secret is synced from item %q itself, so its values for %s are not written there, "+
			"which could loop; push to another item, or leave those keys out with spec.data", in.Item.Title, failure.Names(p.synced))
	}
	return p.Decision, nil
}

type planner struct {
	Input
	Decision
	// targets holds the label that has led to each field.
	targets map[onepassword.Field]string
	// differing and synced hold what is not written although it differs.
	differing, synced []string
}

func (p *planner) due() bool { return p.Changed || p.Refresh || p.Item == nil }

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

func (p *planner) set(label string, field onepassword.Field, value string) {
	field.Value = value
	p.Edit.Fields, p.Labels = append(p.Edit.Fields, field), append(p.Labels, label)
}

func (p *planner) addCopied(label string) error {
	value := p.Values[label]
	if value == "" {
		// Leaving only this key out could pair a new private key with the old certificate.
		if field, _ := FieldOf(p.Item, label); field.Value != "" && p.push.Spec.UpdatePolicy != opv1.UpdatePolicyIfMissing {
			return p.emptyKey(p.keys[label])
		}
		return nil
	}
	field, err := p.claim(label)
	switch item, written := p.syncedBy(label); {
	case err != nil, field.Value == value, field.Value != "" && p.push.Spec.UpdatePolicy == opv1.UpdatePolicyIfMissing:
	case p.Item != nil && written.Holds(p.Item) && p.Syncs(item):
		// Writing it back could undo a newer edit, or feed on itself. A Secret that is only behind will catch up.
		if field.Value == "" || written.VersionOf(p.Item) >= p.Item.Version {
			p.synced = append(p.synced, label)
		}
	case p.due():
		p.set(label, field, value)
	default:
		p.differing = append(p.differing, label)
	}
	return err
}

func (p *planner) addGenerated(label string) error {
	field, err := p.claim(label)
	switch {
	case err != nil:
	case field.Value != "":
		p.Decision.Generated = append(p.Decision.Generated, label)
	case p.Item != nil && !p.Refresh && slices.Contains(p.Input.Generated, label):
		p.differing = append(p.differing, label)
	default:
		p.set(label, field, p.Generate(label))
	}
	return err
}

func (p *planner) addTags() {
	var present []string
	if p.Item != nil {
		present = p.Item.Tags
	}
	for _, tag := range append([]string{Tag(p.push)}, p.push.Spec.Tags...) {
		switch tag = onepassword.Normalize(tag); {
		case tag == "", onepassword.NewTagSet(slices.Concat(present, p.Edit.Tags)).Has(tag):
		case p.due():
			p.Edit.Tags = append(p.Edit.Tags, tag)
		default:
			p.differing = append(p.differing, "tag "+tag)
		}
	}
}

// checkOthers keeps a field to one push. The item's tags say which others have written to it.
func (p *planner) checkOthers() error {
	if p.Item == nil {
		return nil
	}
	for _, tag := range p.Item.Tags {
		rest, isPushTag := strings.CutPrefix(strings.ToLower(tag), opv1.TagPushPrefix)
		namespace, name, _ := strings.Cut(rest, "/")
		key := types.NamespacedName{Namespace: namespace, Name: name}
		if !isPushTag || key == (types.NamespacedName{Namespace: p.push.Namespace, Name: p.push.Name}) {
			continue
		}
		other := p.Find(key)
		if other == nil || other.Status.VaultID != p.Item.VaultID || cmp.Or(other.Status.ItemID, p.Item.ID) != p.Item.ID {
			continue
		}
		for _, theirs := range other.Status.Fields {
			if field, _ := FieldOf(p.Item, theirs); p.targets[field] != "" {
				return failure.New(opv1.ReasonItemConflict, "the field %q of item %q is written by OnePasswordPush %s; "+
					"use another label or spec.itemPath, or delete that push", p.targets[field], p.Item.Title, key)
			}
		}
	}
	return nil
}

// FieldOf returns the field of an item, which may be nil, with a label or else an ID. One outside any section wins.
// Without a match it returns a new field. Case counts, since a Secret may have two keys that differ only in that.
func FieldOf(item *onepassword.Item, label string) (onepassword.Field, error) {
	label = onepassword.Normalize(label)
	for _, matches := range []func(onepassword.Field) bool{
		func(f onepassword.Field) bool { return onepassword.Normalize(f.Label) == label && f.Section.ID == "" },
		func(f onepassword.Field) bool { return f.ID == label && f.Section.ID == "" },
		func(f onepassword.Field) bool { return onepassword.Normalize(f.Label) == label || f.ID == label },
	} {
		if item == nil {
			break
		}
		switch at := slices.IndexFunc(item.Fields, matches); {
		case at >= 0 && slices.ContainsFunc(item.Fields[at+1:], matches):
			return onepassword.Field{}, failure.New(opv1.ReasonFieldAmbiguous,
				"item %q has several fields %q; rename all but one in 1Password, or write that one's ID in place of the label", item.Title, label)
		case at >= 0:
			return item.Fields[at], nil
		}
	}
	return onepassword.Field{Label: label}, nil
}
