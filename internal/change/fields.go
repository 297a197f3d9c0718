package change

import (
	"bytes"
	"cmp"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file tells which fields of 1Password a change of a Secret comes from, so that readers with other keys can share a
// trial. The old version of an item is not at hand, so it goes by the values.

// maxFields keeps a status small. A change of more counts as one of all keys.
const maxFields = 100

// FieldsOf returns the fields that make some data differ from what it was. edited are the items with a new version.
func FieldsOf(before, after secretplan.Data, edited []*onepassword.Item) (fields []opv1.ChangedField) {
	var ids []string
	for _, item := range edited {
		ids = append(ids, item.ID)
	}
	if secretplan.SameData(before, after) {
		return nil
	}
	for _, key := range secretplan.KeyChanges(before, after).All() {
		found := fieldsIn(key, edited, func(value []byte) bool { return bytes.Equal(after[key], value) })
		if len(found) == 0 {
			found = fieldsIn(key, edited, func(value []byte) bool {
				return bytes.Contains(after[key], value) && !bytes.Contains(before[key], value)
			})
		}
		if len(found) == 0 {
			found = UnknownFields([]string{key}, ids)
		}
		fields = append(fields, found...)
	}
	if len(fields) == 0 || len(fields) > maxFields {
		return UnknownFields(nil, ids)
	}
	return unionOfFields(fields, nil)
}

func fieldsIn(key string, items []*onepassword.Item, matches func(value []byte) bool) (found []opv1.ChangedField) {
	for _, item := range items {
		for _, field := range item.Fields {
			if field.Value != "" && matches([]byte(field.Value)) {
				found = append(found, opv1.ChangedField{Key: key, ItemID: item.ID, Field: cmp.Or(field.ID, field.Label)})
			}
		}
	}
	return found
}

// UnknownFields stands for the fields of some items that have changed some keys. No keys stand for any, and no items for
// the spec.
func UnknownFields(keys, itemIDs []string) (fields []opv1.ChangedField) {
	if len(keys) == 0 || len(keys)*len(itemIDs) > maxFields {
		keys = []string{""}
	}
	if len(itemIDs) == 0 {
		itemIDs = []string{""}
	}
	for _, key := range keys {
		for _, id := range itemIDs {
			fields = append(fields, opv1.ChangedField{Key: key, ItemID: id})
		}
	}
	return fields
}

func unionOfFields(a, b []opv1.ChangedField) []opv1.ChangedField {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y opv1.ChangedField) int {
		return cmp.Or(cmp.Compare(x.Key, y.Key), cmp.Compare(x.ItemID, y.ItemID), cmp.Compare(x.Field, y.Field))
	})
	return slices.Compact(all)
}

func versionIn(versions []opv1.ItemVersion, itemID string) int64 {
	if at := slices.IndexFunc(versions, func(v opv1.ItemVersion) bool { return v.ItemID == itemID }); at >= 0 {
		return versions[at].Version
	}
	return 0
}
