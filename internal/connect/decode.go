package connect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unique"

	sdkmodel "github.com/1Password/connect-sdk-go/onepassword"

	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

// itemState is the part of an item or summary that the SDK's types drop.
type itemState struct {
	State   string `json:"state"`
	Trashed bool   `json:"trashed"`
}

func (s itemState) live() bool { return s.State != "ARCHIVED" && s.State != "DELETED" && !s.Trashed }

// maxValues bounds the JSON tokens of a reply that the SDK decodes. The three bytes of "{}," take it fifty
// times as much memory, so the size cap is not enough.
const maxValues = 100_000

func checkValueCount(body []byte) *Error {
	if len(body) <= maxValues {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	for range maxValues + 1 {
		if _, err := decoder.Token(); err != nil {
			// It has ended, or the SDK is about to refuse it.
			return nil
		}
	}
	return &Error{Cause: fmt.Sprintf("the reply has more than %d values", maxValues)}
}

func checkItem(body []byte) *Error {
	if err := checkValueCount(body); err != nil {
		return err
	}
	var state itemState
	if json.Unmarshal(body, &state) == nil && !state.live() {
		return ErrArchived
	}
	return nil
}

// textTypes are the types of field that take any text.
var textTypes = []sdkmodel.ItemFieldType{"", sdkmodel.FieldTypeString, sdkmodel.FieldTypeConcealed}

// itemFromSDK refuses a reply that is not the whole of the item asked for, since a Secret made from it
// would silently lose keys.
func itemFromSDK(vault onepassword.Vault, summary onepassword.Summary, in *sdkmodel.Item) (*onepassword.Item, bool) {
	anonymous := in.ID == "" && len(in.Fields) > 0
	if (in.ID != summary.ID && !anonymous) ||
		slices.Contains(in.Fields, nil) || slices.Contains(in.Files, nil) || slices.Contains(in.Sections, nil) {
		return nil, false
	}
	item := &onepassword.Item{
		ID: summary.ID, Title: cmp.Or(in.Title, summary.Title), VaultID: vault.ID, VaultName: vault.Name,
		Version: int64(in.Version), CreatedAt: in.CreatedAt.UTC(), UpdatedAt: in.UpdatedAt.UTC(), Tags: in.Tags,
		IsLogin: in.Category == sdkmodel.Login, IsDocument: in.Category == sdkmodel.Document,
		Fields: make([]onepassword.Field, len(in.Fields)),
	}
	item.HasSSHKey = in.Category == sdkmodel.SSHKey || slices.ContainsFunc(in.Fields, func(f *sdkmodel.ItemField) bool { return f.Type == "SSHKEY" })
	if onepassword.IsID(strings.ToLower(in.LastEditedBy)) {
		item.EditedBy = unique.Make(in.LastEditedBy).Value()
	}
	if item.Version == 0 {
		item.Version = summary.Version
	}
	labels := make(map[string]string, len(in.Sections))
	for _, s := range in.Sections {
		labels[s.ID] = s.Label
	}
	section := func(s *sdkmodel.ItemSection) onepassword.Section {
		if s == nil {
			return onepassword.Section{}
		}
		return onepassword.NewSection(s.ID, cmp.Or(s.Label, labels[s.ID]))
	}
	for i, f := range in.Fields {
		item.Fields[i] = onepassword.Field{
			// Many items have the same labels.
			ID: f.ID, Label: unique.Make(f.Label).Value(), Value: f.Value,
			Section: section(f.Section), Derived: f.Purpose == wire.PurposeDerived,
		}
		item.Fields[i].Derived = item.Fields[i].Derived || item.Fields[i].IsStamp()
		if !slices.Contains(textTypes, f.Type) {
			item.Fields[i].Format = string(f.Type)
		}
	}
	for _, u := range in.URLs {
		item.URLs = append(item.URLs, onepassword.URL{Label: u.Label, Href: u.URL, Primary: u.Primary})
	}
	for _, f := range in.Files {
		item.Files = append(item.Files, onepassword.File{ID: f.ID, Name: f.Name, Size: f.Size, Section: section(f.Section)})
	}
	return item, true
}
