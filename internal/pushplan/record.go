package pushplan

import (
	"maps"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

func (in Input) digest(label, value string) string { return in.Digest(map[string]string{label: value}) }

func (in Input) fieldDigest(label string) string { return in.digest(label, ValueOf(in.Item, label)) }

// secretDigest is that of a key's value before it is encoded, so that a change of spec.encode is no new value.
func (in Input) secretDigest(label string) string {
	key, wanted := in.keys[label]
	if !wanted {
		return ""
	}
	return in.digest(label, string(in.secret.Data[key]))
}

// knownValues returns the record of each field, as far as it holds for the item and the token as they are now.
func (in Input) knownValues() map[string]opv1.PushedValue {
	known := map[string]opv1.PushedValue{}
	if in.Item == nil {
		return known
	}
	var ours []string
	switch last := in.Status.Pushed; {
	case last == nil:
	case last.KeyDigest == "":
		ours = in.migrate(known)
	case last.KeyDigest == in.Digest(nil):
		maps.Copy(known, last.Values)
	default:
		// The digests were made with another token. The item's version still shows that no field has changed.
		for label, value := range last.Values {
			known[label] = opv1.PushedValue{}
			if value.Field != "" && last.ItemVersion == in.Item.Version && in.Item.Version > 0 {
				ours = append(ours, label)
			}
		}
	}
	if in.Arrived != nil {
		ours = append(ours, in.Arrived.Fields...)
	}
	for _, label := range ours {
		if !in.generates(label) {
			known[label] = opv1.PushedValue{Field: in.fieldDigest(label)}
		}
	}
	for label, value := range known {
		if value.Field != in.fieldDigest(label) {
			value.Field = ""
		}
		// Where it is not known whether the Secret's value is new, it is not.
		if value.Secret == "" {
			value.Secret = in.secretDigest(label)
		}
		known[label] = value
	}
	return known
}

// migrate reads a status that has one digest for all fields. It returns the labels that still hold what was pushed.
func (in Input) migrate(known map[string]opv1.PushedValue) []string {
	stored := map[string]string{}
	for label, value := range in.Values {
		if value == "" {
			stored[label] = ""
		}
	}
	for _, label := range in.Status.Fields {
		if !in.generates(label) {
			known[label], stored[label] = opv1.PushedValue{}, ValueOf(in.Item, label)
		}
	}
	if in.Digest(stored) != in.Status.Pushed.DataDigest {
		return nil
	}
	return slices.Collect(maps.Keys(known))
}

// restoredFromOlder reports whether the Secret is new, and was made from an earlier version of the item. Its values
// are then older than the item's, and not newer.
func (in Input) restoredFromOlder() bool {
	last := in.Status.Pushed
	if last == nil || last.SecretUID == "" || last.SecretUID == in.secret.UID {
		return false
	}
	restored := secretplan.RecordOf(in.secret)
	return restored.Holds(in.Item) && restored.VersionOf(in.Item) < in.Item.Version
}

// records returns the record as it is now, and as it is once the edit is accepted.
func (p *planner) records() (now, written *opv1.PushedState) {
	// A key that has left the Secret may come back. Its record stays while it is of use, and while there is room.
	crowded := len(p.known) > 2*maxFields
	maps.DeleteFunc(p.known, func(label string, value opv1.PushedValue) bool {
		return !p.Names(label) && (value.Field == "" || crowded)
	})

	now = &opv1.PushedState{Generation: p.push.Generation, DataDigest: p.Digest(p.Values), KeyDigest: p.Digest(nil), Values: p.known}
	if p.secret != nil {
		now.SecretUID, now.SecretVersion = p.secret.UID, p.secret.ResourceVersion
	}
	written = now.DeepCopy()
	maps.Copy(written.Values, p.written)
	if !p.hasRecord() && !p.hasTag(p.Item) {
		return nil, written
	}
	now.ItemVersion = p.Item.Version
	if len(p.Edit.Tags) > 0 {
		// The tags are due until they are written.
		now.Generation = 0
	}
	return now, written
}
