package fakesdk

import (
	"cmp"
	"slices"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"
)

// NewItem returns a Login with fields, given as title, value, title, value.
func NewItem(title string, titlesAndValues ...string) sdk.Item {
	item := sdk.Item{Title: title, Category: sdk.ItemCategoryLogin}
	for pair := range slices.Chunk(titlesAndValues, 2) {
		item.Fields = append(item.Fields, sdk.ItemField{ID: pair[0], Title: pair[0], Value: pair[1], FieldType: sdk.ItemFieldTypeConcealed})
	}
	return item
}

// NewFile stores the content of a file, for an item to refer to.
func (a *Account) NewFile(name, content string) sdk.FileAttributes {
	attributes := sdk.FileAttributes{ID: newID(), Name: name, Size: uint32(len(content))} //nolint:gosec // Tests have small files.
	a.locked(func() { a.files[attributes.ID] = []byte(content) })
	return attributes
}

// Add stores an item, in a new vault if need be.
func (a *Account) Add(vault string, item sdk.Item) { a.locked(func() { a.vault(vault).add(item) }) }

// Edit saves a new version of an item.
func (a *Account) Edit(vault, title string, edit func(*sdk.Item)) {
	a.locked(func() { a.vault(vault).edit(title, edit) })
}

// Set saves a new version of an item with another value in its first field.
func (a *Account) Set(vault, title, value string) {
	a.Edit(vault, title, func(item *sdk.Item) { item.Fields[0].Value = value })
}

// SetEnvironment gives an Environment its variables, as name, value, name, value.
func (a *Account) SetEnvironment(id string, namesAndValues ...string) {
	var variables []sdk.EnvironmentVariable
	for pair := range slices.Chunk(namesAndValues, 2) {
		variables = append(variables, sdk.EnvironmentVariable{Name: pair[0], Value: pair[1], Masked: true})
	}
	a.locked(func() { a.environments[id] = variables })
}

// Titled returns a vault's items with a title.
func (a *Account) Titled(vault, title string) (found []sdk.Item) {
	a.locked(func() {
		for _, item := range a.vault(vault).items {
			if item.Title == title {
				found = append(found, clone(item))
			}
		}
	})
	return found
}

// Count returns how many items a vault has.
func (a *Account) Count(vault string) (count int) {
	a.locked(func() { count = len(a.vault(vault).items) })
	return count
}

func (a *Account) vault(titleOrID string) *vault {
	at := slices.IndexFunc(a.vaults, func(v *vault) bool { return v.ID == titleOrID || v.Title == titleOrID })
	if at < 0 {
		at, a.vaults = len(a.vaults), append(a.vaults, &vault{VaultOverview: sdk.VaultOverview{ID: newID(), Title: titleOrID}})
	}
	return a.vaults[at]
}

func (v *vault) find(titleOrID string) *sdk.Item {
	for i := range v.items {
		if v.items[i].ID == titleOrID || v.items[i].Title == titleOrID {
			return &v.items[i]
		}
	}
	return nil
}

func (v *vault) add(item sdk.Item) sdk.Item {
	item.ID, item.VaultID, item.CreatedAt = cmp.Or(item.ID, newID()), v.ID, time.Now().Truncate(time.Second)
	v.items = append(v.items, clone(item))
	v.ActiveItemCount++
	return v.edit(item.ID, func(*sdk.Item) {})
}

func (v *vault) edit(titleOrID string, edit func(*sdk.Item)) sdk.Item {
	item := v.find(titleOrID)
	version := item.Version
	edit(item)
	// 1Password dates an edit in whole seconds.
	item.Version, item.UpdatedAt = version+1, time.Now().Truncate(time.Second)
	v.ContentVersion++
	return clone(*item)
}

func clone(item sdk.Item) sdk.Item {
	item.Fields, item.Tags = slices.Clone(item.Fields), slices.Clone(item.Tags)
	return item
}
