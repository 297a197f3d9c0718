package secretplan

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// maxKeysNamed keeps a record small. A change of more keys counts as one of all.
const maxKeysNamed = 100

// KeyChanges returns how some data differs from what it was, or nil for no difference or very many.
func KeyChanges(before, after map[string][]byte) *opv1.KeyChanges {
	k := &opv1.KeyChanges{}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if value, existed := before[key]; !existed {
			k.Added = append(k.Added, key)
		} else if !bytes.Equal(value, after[key]) {
			k.Changed = append(k.Changed, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[key]; !stays {
			k.Removed = append(k.Removed, key)
		}
	}
	if count := len(k.All()); count == 0 || count > maxKeysNamed {
		return nil
	}
	return k
}

func formatKeys(keys *opv1.KeyChanges) string {
	if keys == nil {
		return ""
	}
	// Lists of strings always encode.
	text, _ := json.Marshal(keys)
	return string(text)
}

func parseKeys(text string) *opv1.KeyChanges {
	keys := &opv1.KeyChanges{}
	if text == "" || json.Unmarshal([]byte(text), keys) != nil || len(keys.All()) == 0 || len(keys.All()) > maxKeysNamed {
		return nil
	}
	return keys
}

// OwnData returns the data of a Secret that is the item's.
func OwnData(item *opv1.OnePasswordItem, secret *corev1.Secret) map[string][]byte {
	if item.WritePolicy() == opv1.WritePolicyMerge {
		return ViewOf(item.Name, secret, nil).Data
	}
	return secret.Data
}

// HoldsLastWrite reports whether the Secret has the data of the last write. With a new token no digest can show that, so it
// is presumed unless the Secret is empty, or someone else has set one of the keys.
func (in Input) HoldsLastWrite() bool {
	if in.Current == nil {
		return false
	}
	own := OwnData(in.Item, in.Current)
	if !in.NewKey {
		return in.Digest(own) == in.Last.Digest
	}
	for key := range own {
		for _, manager := range ManagersOf(in.Current, key) {
			if !isOperator(in.Current, manager) {
				return false
			}
		}
	}
	return len(own) > 0
}
