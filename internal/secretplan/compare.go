package secretplan

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash"
	"hash/crc32"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

// This file compares a record with data, a spec and versions.

// Data is that of a Secret.
type Data = map[string][]byte

// SameData reports whether two Secrets' data are equal.
func SameData(a, b Data) bool { return maps.EqualFunc(a, b, bytes.Equal) }

// FilledKeys returns the keys that have a value.
func FilledKeys(data Data) []string {
	return keysWhere(data, func(key string) bool { return len(data[key]) > 0 })
}

// Digest sums up a Secret's data. The mac is keyed with the token, so the result cannot be used to guess a
// value. The item's UID keeps equal data in two items from showing as equal digests.
func Digest(mac hash.Hash, item types.UID, data Data) string {
	mac.Write([]byte(item))
	for _, key := range slices.Sorted(maps.Keys(data)) {
		_, _ = fmt.Fprintf(mac, "/%s/%d/", key, len(data[key]))
		mac.Write(data[key])
	}
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:16])
}

// Key makes one item's digests with one token. The zero value stands for a token that is not at hand.
type Key struct {
	// ID tells it from other keys.
	ID   int32
	mac  func() hash.Hash
	item types.UID
}

const (
	// UnknownDigest is what data sums up to without a token.
	UnknownDigest = "unknown"
	// unknownKey is that of a digest which an earlier item may have made.
	unknownKey = -1
)

// NewKey returns the key for a mac that is keyed with a token.
func NewKey(mac func() hash.Hash, item types.UID) Key {
	return Key{shortHash([]byte(Digest(mac(), item, nil))), mac, item}
}

// Digest sums up data.
func (k Key) Digest(data Data) string {
	if k.mac == nil {
		return UnknownDigest
	}
	return Digest(k.mac(), k.item, data)
}

// Matches reports whether a digest shows that it was made from some data.
func (k Key) Matches(data Data, digest string) bool { return k.mac != nil && k.Digest(data) == digest }

// HasKey reports whether the record's digest can be compared with those of a key.
func (r Record) HasKey(key Key) bool {
	return key.mac != nil && r.Digest != UnknownDigest && (r.DigestKey == key.ID || r.DigestKey == 0)
}

// DataIn returns the item's data in a Secret if that is the data of the record, and otherwise nil. Where no digest can
// show that, it is presumed unless someone else has set one of the keys.
func (r Record) DataIn(item *opv1.OnePasswordItem, secret *corev1.Secret, key Key) Data {
	if secret == nil || r.Revision.Count == 0 {
		return nil
	}
	own := ownView(item, secret)
	switch {
	case key.Matches(own.Data, r.Digest):
		return orEmpty(own.Data)
	case !r.HasKey(key) && RecordOf(own).Revision == r.Revision && IsUnedited(secret, own.Data):
		return own.Data
	}
	return nil
}

func orEmpty(data Data) Data {
	if data == nil {
		return Data{}
	}
	return data
}

// SpecHash sums up the part of an item that shapes its Secret's data.
func SpecHash(item *opv1.OnePasswordItem) int32 {
	if item.Type == string(corev1.SecretTypeOpaque) {
		return HashWithType(&item.Spec, "")
	}
	return HashWithType(&item.Spec, item.Type)
}

// HashWithType is SpecHash for a type as it is written.
func HashWithType(spec *opv1.OnePasswordItemSpec, secretType string) int32 {
	shaping := opv1.OnePasswordItemSpec{
		ItemPath: spec.ItemPath, From: spec.From, SecretsClusterRef: spec.SecretsClusterRef, Data: spec.Data,
		IncludeAllFields: spec.IncludeAllFields, AllowEmptyValues: spec.AllowEmptyValues,
		IncludeEmptyKeys: spec.IncludeEmptyKeys, DefaultVault: spec.DefaultVault,
	}
	if spec.Template != nil && len(spec.Template.Data) > 0 {
		shaping.Template = &opv1.SecretTemplate{Data: spec.Template.Data}
	}
	// A spec always encodes.
	text, _ := json.Marshal(shaping)
	return shortHash(append(text, secretType...))
}

// shortHash is never 0, which a status has for none.
func shortHash(text []byte) int32 { return max(int32(crc32.ChecksumIEEE(text)>>1), 1) }

// maxKeysNamed keeps a record small. A change of more keys counts as one of all.
const maxKeysNamed = 100

// KeyChanges returns how some data differs from what it was, or nil for no difference or very many.
func KeyChanges(before, after Data) *opv1.KeyChanges {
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
	return unlessTooMany(k)
}

func unlessTooMany(keys *opv1.KeyChanges) *opv1.KeyChanges {
	if count := len(keys.All()); count == 0 || count > maxKeysNamed {
		return nil
	}
	return keys
}

// HasVersions reports whether the record is of exactly these versions. It is false where Connect gives none.
func (r Record) HasVersions(versions []opv1.ItemVersion) bool {
	return slices.EqualFunc(r.Versions, versions, func(a, b opv1.ItemVersion) bool {
		return a.Version > 0 && a.Version == b.Version && a.ItemID == b.ItemID
	})
}

// VersionOf returns the recorded version of an item, or 0.
func (r Record) VersionOf(item *onepassword.Item) int64 {
	if at := indexOf(r.Versions, item.VaultID, item.ID); at >= 0 {
		return r.Versions[at].Version
	}
	return 0
}

// WasEmpty reports whether an item had no values when the data came from it.
func (r Record) WasEmpty(item *onepassword.Item) bool {
	at := indexOf(r.Versions, item.VaultID, item.ID)
	return at >= 0 && r.Versions[at].Empty
}

// Holds reports whether the data came from an item, among others.
func (r Record) Holds(item *onepassword.Item) bool {
	return indexOf(r.Versions, item.VaultID, item.ID) >= 0
}

func indexOf(versions []opv1.ItemVersion, vaultID, itemID string) int {
	return slices.IndexFunc(versions, func(v opv1.ItemVersion) bool { return v.VaultID == vaultID && v.ItemID == itemID })
}
