package fakesdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	sdk "github.com/1password/onepassword-sdk-go"
	"k8s.io/utils/ptr"
)

// Each type embeds its interface as nil, so a call that the gateway should never make, such as Delete, panics.
type (
	vaults struct {
		sdk.VaultsAPI
		*Account
	}
	items struct {
		sdk.ItemsAPI
		account *Account
	}
	files struct {
		sdk.ItemsFilesAPI
		account *Account
	}
)

var errNotFound = errors.New("the item couldn't be found")

func (v vaults) List(ctx context.Context, params ...sdk.VaultListParams) (listed []sdk.VaultOverview, err error) {
	err = v.call(ctx, ListVaults, func() error {
		for _, vault := range v.vaults {
			overview := vault.VaultOverview
			if len(params) == 0 || params[0].DecryptDetails == nil || !*params[0].DecryptDetails {
				overview.Title = "[Encrypted]"
			}
			listed = append(listed, overview)
		}
		return nil
	})
	return listed, err
}

func (i items) List(ctx context.Context, vaultID string, _ ...sdk.ItemListFilter) (listed []sdk.ItemOverview, err error) {
	err = i.account.call(ctx, ListItems, func() error {
		for _, item := range i.account.vault(vaultID).items {
			listed = append(listed, sdk.ItemOverview{
				ID: item.ID, Title: item.Title, Category: item.Category, VaultID: vaultID, Tags: item.Tags,
				CreatedAt: item.CreatedAt, UpdatedAt: item.UpdatedAt, State: sdk.ItemStateActive,
			})
		}
		return nil
	})
	return listed, err
}

func (i items) Get(ctx context.Context, vaultID, id string) (item sdk.Item, err error) {
	err = i.account.call(ctx, Get, func() error {
		found := i.account.vault(vaultID).find(id)
		if found == nil {
			return errNotFound
		}
		item = asRead(*found)
		return nil
	})
	return item, err
}

func (i items) GetAll(ctx context.Context, vaultID string, ids []string) (all sdk.ItemsGetAllResponse, err error) {
	if len(ids) > 50 {
		return all, errors.New("a batch has at most 50 items")
	}
	err = i.account.call(ctx, GetAll, func() error {
		for _, id := range ids {
			response := sdk.Response[sdk.Item, sdk.ItemsGetAllError]{Error: new(sdk.NewItemsGetAllErrorTypeVariantItemNotFound())}
			if found := i.account.vault(vaultID).find(id); found != nil {
				response.Content, response.Error = new(asRead(*found)), nil
			}
			all.IndividualResponses = append(all.IndividualResponses, response)
		}
		return nil
	})
	return all, err
}

func (i items) Create(ctx context.Context, p sdk.ItemCreateParams) (item sdk.Item, err error) {
	err = i.account.call(ctx, Create, func() error {
		item = sdk.Item{Title: p.Title, Category: p.Category, Fields: p.Fields, Tags: p.Tags, Sections: p.Sections}
		item.Notes = ptr.Deref(p.Notes, "")
		if err := i.account.checkWrite(item); err != nil {
			return err
		}
		item = i.account.vault(p.VaultID).add(item)
		return nil
	})
	return item, err
}

func (i items) Put(ctx context.Context, item sdk.Item) (saved sdk.Item, err error) {
	err = i.account.call(ctx, Put, func() error {
		if err := i.account.checkWrite(item); err != nil {
			return err
		}
		if i.account.vault(item.VaultID).find(item.ID).Version != item.Version {
			return errors.New("error: The submitted item is not up to date")
		}
		saved = i.account.vault(item.VaultID).edit(item.ID, func(stored *sdk.Item) { *stored = clone(item) })
		return nil
	})
	return saved, err
}

// Remove is the call Delete, which the gateway must never make.
func (a *Account) Remove(ctx context.Context, vaultID, id string) error {
	return a.call(ctx, "Items.Delete", func() error {
		v := a.vault(vaultID)
		v.items = slices.DeleteFunc(v.items, func(item sdk.Item) bool { return item.ID == id })
		v.ActiveItemCount, v.ContentVersion = v.ActiveItemCount-1, v.ContentVersion+1
		return nil
	})
}

// asRead gives each field outside any section an empty section ID, as the SDK does.
func asRead(item sdk.Item) sdk.Item {
	item = clone(item)
	for i, field := range item.Fields {
		item.Fields[i].SectionID = cmp.Or(field.SectionID, new(""))
	}
	return item
}

// checkWrite refuses what the SDK is known to refuse. Like the SDK's, its errors may quote the item.
func (a *Account) checkWrite(item sdk.Item) error {
	if len(a.refusals) > 0 {
		text := a.refusals[0]
		a.refusals = a.refusals[1:]
		return errors.New(text)
	}
	for i, tag := range item.Tags {
		if slices.Contains(item.Tags[:i], tag) || strings.ContainsFunc(tag, func(r rune) bool { return r > unicode.MaxASCII }) {
			return fmt.Errorf("invalid user input: tag %q", tag)
		}
	}
	for i, field := range item.Fields {
		switch {
		case field.FieldType == sdk.ItemFieldTypeUnsupported:
			return errors.New("invalid user input: Editing is not supported for unsupported fields")
		case slices.ContainsFunc(item.Fields[:i], func(f sdk.ItemField) bool { return f.ID == field.ID }), field.SectionID != nil && *field.SectionID == "":
			return fmt.Errorf("invalid user input: field %+v", field)
		}
	}
	return nil
}

func (i items) Files() sdk.ItemsFilesAPI { return files{account: i.account} }

func (f files) Read(ctx context.Context, _, _ string, attributes sdk.FileAttributes) (content []byte, err error) {
	err = f.account.call(ctx, ReadFile, func() error {
		content = slices.Clone(f.account.files[attributes.ID])
		return nil
	})
	return content, err
}

type environments struct{ account *Account }

func (e environments) GetVariables(ctx context.Context, id string) (read sdk.GetVariablesResponse, err error) {
	err = e.account.call(ctx, GetVariables, func() error {
		variables, exists := e.account.environments[id]
		if read.Variables = variables; !exists {
			return errors.New("the environment couldn't be found")
		}
		return nil
	})
	return read, err
}
