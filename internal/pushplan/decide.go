package pushplan

import (
	"hash"
	"maps"
	"slices"
	"time"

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
	// Status is the push's, with the record of the last write.
	Status *opv1.OnePasswordPushStatus
	// Arrived is the push's own write, if Item is the first version that shows it.
	Arrived *opv1.PendingWrite
	// Refresh means that the user has asked for all that differs to be written.
	Refresh bool
	// Digest sums up values by their labels, with the present token.
	Digest func(map[string]string) string
	// Generate returns the value for a field of spec.generate.
	Generate func(label string) string
	// Syncer returns the OnePasswordItem of a name if it writes the push's Secret, or nil.
	Syncer func(name string) *opv1.OnePasswordItem
	// InUse reports whether a Secret of the push's namespace holds values from Item.
	InUse func() bool
	// Find returns another push, or nil.
	Find func(types.NamespacedName) *opv1.OnePasswordPush

	Now time.Time
	// MAC returns a hash that is keyed with the present token.
	MAC func() hash.Hash
	// Consumers finds what may have a value of Item.
	Consumers Consumers
	// Deferred is for how long the push has left a rotation to another cluster.
	Deferred time.Duration
	// Spread is how long a write may take to reach the readers of all clusters.
	Spread time.Duration
	// TakesOver means that the push has waited long enough for another cluster's to rotate.
	TakesOver bool
}

// Decision is what to write.
type Decision struct {
	Edit onepassword.Edit
	// Labels holds the push's own label for each of Edit.Fields.
	Labels []string
	// Fields are the labels that the push claims, and Generated those of spec.generate that have had a value.
	Fields, Generated []string
	// Record is what holds now, and is nil while the item is not the push's. Written holds once Edit is accepted.
	Record, Written *opv1.PushedState
	// Rotated are the fields that Edit rotates, and Rotations the schedules that hold without it.
	Rotated   []string
	Rotations []opv1.Rotation
	// Held means that a rotation is due and waits for a consumer, and Defers that it waits for another cluster's turn.
	Held, Defers bool
	// Holding means that other clusters are told to wait for a consumer here, which no event may end.
	Holding bool
	// Again is when time alone changes something other than a schedule, if ever.
	Again time.Time
	// Unwritten is set where the item differs in a way that is reported and not written.
	Unwritten *failure.Error
	// Notes describe what may surprise.
	Notes []string
}

// Decide returns what to write to an item that has passed CheckOwner. It only ever sets values that are not empty,
// and adds fields and tags.
func Decide(in Input) (Decision, error) {
	p := &planner{Input: in, targets: map[onepassword.Field]string{}, known: in.knownValues(), written: map[string]opv1.PushedValue{}}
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
	slices.SortStableFunc(p.Rotations, byNextTime)
	p.addTags()
	if err := p.checkOthers(); err != nil {
		return Decision{}, err
	}
	if len(p.foreign) > 0 && !p.hasRecord() {
		// Filling only the empty fields could pair this cluster's certificate with another's key.
		return Decision{}, p.explain()
	}
	p.Record, p.Written = p.records()
	p.Unwritten, p.Notes = p.explain(), p.notes()
	return p.Decision, nil
}

type planner struct {
	Input
	Decision
	// targets holds the label that has led to each field.
	targets map[onepassword.Field]string
	// known is the record of each field, and written what the edit makes of it.
	known, written map[string]opv1.PushedValue
	unwritten
}

// hasRecord reports whether the push has written to the item, or found it equal.
func (in Input) hasRecord() bool {
	return in.Item != nil && (in.Status.Pushed != nil || in.Arrived != nil)
}

// consents reports whether the user lets the push overwrite what it did not write. Only a refresh that follows the report
// of the conflict does.
func (in Input) consents() bool {
	return in.Refresh && in.Status.Ready().Reason == opv1.ReasonItemConflict
}

func (p *planner) set(label string, field onepassword.Field, value string) {
	field.Value = value
	p.Edit.Fields, p.Labels = append(p.Edit.Fields, field), append(p.Labels, label)
}

func (p *planner) addCopied(label string) error {
	value, ifMissing := p.Values[label], p.push.Spec.UpdatePolicy == opv1.UpdatePolicyIfMissing
	if value == "" {
		// Leaving only this key out could pair a new private key with the old certificate.
		if ValueOf(p.Item, label) != "" && !ifMissing {
			return p.emptyKey(p.keys[label])
		}
		p.empty = append(p.empty, p.keys[label])
		return nil
	}
	field, err := p.claim(label)
	inStep := opv1.PushedValue{Field: p.digest(label, value), Secret: p.secretDigest(label)}
	switch {
	case err != nil:
		return err
	case field.Value == value:
		p.known[label] = inStep
	case field.Value != "" && ifMissing, p.comesFromItem(label, field):
	case field.Value == "" || p.mayReplace(label):
		p.set(label, field, value)
		p.written[label] = inStep
	}
	return nil
}

// comesFromItem reports whether a OnePasswordItem syncs a key from the push's own item. Writing it back could undo a
// newer edit, or feed on itself.
func (p *planner) comesFromItem(label string, field onepassword.Field) bool {
	name, written := p.syncedBy(label)
	if p.Item == nil || !written.Holds(p.Item) {
		return false
	}
	switch syncer := p.Syncer(name); {
	case syncer == nil:
		return false
	case field.Value == "" || written.VersionOf(p.Item) >= p.Item.Version:
		p.looping = append(p.looping, label)
	default:
		p.behind, p.syncer = append(p.behind, label), syncer
	}
	return true
}

// mayReplace is the rule that a push overwrites only what it wrote. It notes why it may not.
func (p *planner) mayReplace(label string) bool {
	known, recorded := p.known[label]
	if recorded && p.restoredFromOlder() {
		known = opv1.PushedValue{Secret: p.secretDigest(label)}
		p.known[label] = known
	}
	switch {
	case recorded && (known.Field != "" || known.Secret != p.secretDigest(label) || p.Refresh):
		return true
	case recorded:
		p.edited = append(p.edited, label)
	case !p.hasRecord() && !p.hasTag(p.Item):
		// This write adopts the item.
		return true
	case p.consents():
		// The consent is recorded, since the write may take several tries.
		p.known[label] = opv1.PushedValue{Field: p.fieldDigest(label)}
		return true
	default:
		p.foreign = append(p.foreign, label)
	}
	return false
}

func (p *planner) addTags() {
	var present []string
	if p.Item != nil {
		present = p.Item.Tags
	}
	last := p.Status.Pushed
	due := p.Item == nil || last == nil || last.Generation != p.push.Generation || p.Refresh
	for _, tag := range p.tags() {
		switch tag = onepassword.Normalize(tag); {
		case tag == "", onepassword.NewTagSet(slices.Concat(present, p.Edit.Tags)).Has(tag):
		case due:
			p.Edit.Tags = append(p.Edit.Tags, tag)
		default:
			p.edited = append(p.edited, "tag "+tag)
		}
	}
}
