package itemplan

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file is the one store of earlier data. Each entry is a Secret with that data, and a header under one more key. The
// header is among the data because its checksums are not keyed, so that they hold for any token.

// role is what data is saved for.
type role string

const (
	// rolePrevious is what an undo restores. It is written before the change.
	rolePrevious role = "previous"
	// roleCurrent repairs a Secret whose next change is held back.
	roleCurrent role = "current"
	// roleReplaced is put back if the operator is killed while it changes the Secret's type.
	roleReplaced role = "replacing"
)

// header describes saved data. Its JSON is a stored format.
type header struct {
	Checksum string `json:"checksum"`
	// Revision is the one that had the data.
	Revision string `json:"revision,omitempty"`
	// Precedes is the count of the last revision that previous data comes before.
	Precedes int `json:"precedes,omitempty"`
	// Offered has the checksum of each key that 1Password then gave with another value, or not at all.
	Offered map[string]string `json:"offered,omitempty"`
	// Expiry is the one that only 1Password had for the data.
	Expiry render.Expiry `json:"expiry,omitzero"`
	// Of is a replaced Secret without its data. Other controllers would act on its labels and annotations.
	Of *corev1.Secret `json:"of,omitempty"`
}

// saved is an entry of the store.
type saved struct {
	header
	data secretplan.Data
	// edited means that it does not match its checksum. Its header is then empty.
	edited bool
}

func checksum(data secretplan.Data) string { return secretplan.Digest(sha256.New(), "", data) }

// savedName returns the name of an entry. A part of the item's UID keeps that apart from the names that people choose.
func savedName(item *opv1.OnePasswordItem, r role) string {
	if r == roleReplaced {
		return "onepassword-replacing-" + string(item.UID)
	}
	return SavedPrefix(item.Name) + "-" + string(r) + "-" + string(item.UID[:min(len(item.UID), 8)])
}

// ReplacedName returns the name of the copy of an item's Secret while that is replaced.
func ReplacedName(item *opv1.OnePasswordItem) string { return savedName(item, roleReplaced) }

// SavedPrefix returns the start of the names of an item's saved data.
func SavedPrefix(item string) string { return strings.TrimRight(item[:min(len(item), 230)], ".-") }

var savedNames = regexp.MustCompile(`^(.+)-(previous|current)-[0-9a-f]{8}$`)

// PrefixOfSaved returns the SavedPrefix in a Secret's name, or "".
func PrefixOfSaved(secret string) string {
	prefix, _ := parseSavedName(secret)
	return prefix
}

func parseSavedName(secret string) (prefix string, _ role) {
	if match := savedNames.FindStringSubmatch(secret); match != nil {
		return match[1], role(match[2])
	}
	return "", ""
}

// encode returns the Secret for an entry.
func (p *planner) encode(r role, h header, data secretplan.Data) *corev1.Secret {
	h.Checksum = checksum(data)
	// Times from a status, and a Secret, always encode.
	text, _ := json.Marshal(h)
	secret := &corev1.Secret{Type: opv1.SecretTypePreviousData, Data: secretplan.Data{}}
	maps.Copy(secret.Data, data)
	secret.Data[opv1.KeySavedHeader] = text
	secret.Namespace, secret.Name = p.item.Namespace, p.entryName(r)
	secret.OwnerReferences = []metav1.OwnerReference{secretplan.ControllerRef(p.item, opv1.KindOnePasswordItem)}
	return secret
}

func decode(secret *corev1.Secret) *saved {
	text, hasHeader := secret.Data[opv1.KeySavedHeader]
	if !hasHeader {
		return upgradeSaved(secret)
	}
	s := &saved{data: maps.Clone(secret.Data)}
	delete(s.data, opv1.KeySavedHeader)
	if json.Unmarshal(text, &s.header) != nil || s.Checksum != checksum(s.data) {
		return &saved{edited: true}
	}
	return s
}

// entryNames returns the cached Secrets that are named as the item's entries for a role, whatever UID is in the name.
func (p *planner) entryNames(r role) (names []string) {
	for name := range p.Cached {
		if name == p.item.SecretName() {
			continue
		}
		if prefix, found := parseSavedName(name); found == r && prefix == SavedPrefix(p.item.Name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// entryName returns the name of the entry in use. After a restore from a backup, that is an earlier item's.
func (p *planner) entryName(r role) string {
	own := savedName(p.item, r)
	if p.Cached[own] != nil {
		return own
	}
	for _, name := range p.entryNames(r) {
		if secretplan.HasOwner(p.Cached[name], p.item.UID) || p.orphan(name) != nil {
			return name
		}
	}
	return own
}

// orphan returns a cached Secret if it is an entry that has no owner.
func (p *planner) orphan(name string) *corev1.Secret {
	if len(p.Cached[name].OwnerReferences) > 0 {
		return nil
	}
	// One that cannot be read is left for the next time.
	secret, _ := p.secret(name, false)
	if secret == nil || !p.isOwnEntry(secret) || len(secret.OwnerReferences) > 0 || secret.DeletionTimestamp != nil {
		return nil
	}
	return secret
}

// stored returns the Secret that has an entry's name, or nil.
func (p *planner) stored(r role) (*corev1.Secret, error) {
	// The cache may not show yet what the last reconcile has saved.
	interrupted := p.Memo.hasTriedToWrite() && p.Memo.secretVersion == ""
	inUse := p.item.Status.Previous != nil || p.item.Status.Undone != ""
	return p.secret(p.entryName(r), r == rolePrevious && (inUse || interrupted))
}

// load returns an entry, or nil.
func (p *planner) load(r role) (*saved, error) {
	secret, err := p.stored(r)
	if secret == nil || !p.isOwnEntry(secret) {
		return nil, err
	}
	return decode(secret), nil
}

func (p *planner) isOwnEntry(secret *corev1.Secret) bool {
	owned := len(secret.OwnerReferences) == 0 || secretplan.HasOwner(secret, p.item.UID)
	return secret.Name == ReplacedName(p.item) || (secret.Type == opv1.SecretTypePreviousData && owned)
}

// save returns the write of an entry.
func (p *planner) save(r role, h header, data secretplan.Data) (Write, error) {
	write := Write{Verb: Create, Secret: p.encode(r, h, data), Optional: true, Previous: r == rolePrevious}
	existing, err := p.stored(r)
	switch {
	case existing == nil:
		return write, err
	case !p.isOwnEntry(existing):
		return write, errForeignEntry
	}
	write.Verb, write.Old, write.Secret.ResourceVersion = Update, existing, existing.ResourceVersion
	return write, nil
}

// precedes reports whether an entry, which may be nil, holds the data that an undo of a record restores or has restored.
func (s *saved) precedes(r secretplan.Record) bool {
	if s == nil || s.Precedes == 0 {
		return false
	}
	if r.Undone != "" {
		return s.Precedes >= r.Revision.Count-1
	}
	return secretplan.ParseRevision(s.Revision).Count < r.Revision.Count && r.Revision.Count <= s.Precedes
}

// isRestoredBy reports whether previous data is all of an undone record's, as no later change has come.
func (s *saved) isRestoredBy(r secretplan.Record) bool {
	return s.Precedes < r.Revision.Count || s.Revision == r.Revision.String()
}

// noteOffered records how the data that 1Password gives differs from the entry's.
func (s *saved) noteOffered(offered secretplan.Data) {
	s.Offered = map[string]string{}
	for _, data := range []secretplan.Data{s.data, offered} {
		for key := range data {
			if sum := checksumOf(key, offered); sum != checksumOf(key, s.data) {
				s.Offered[key] = sum
			}
		}
	}
}

// wasOffered reports whether some data has a key as 1Password gave it when the entry was saved.
func (s *saved) wasOffered(key string, data secretplan.Data) bool {
	return checksumOf(key, data) == cmp.Or(s.Offered[key], checksumOf(key, s.data))
}

func checksumOf(key string, data secretplan.Data) string {
	if value, exists := data[key]; exists {
		return checksum(secretplan.Data{key: value})
	}
	return "absent"
}
