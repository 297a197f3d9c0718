package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"

	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

// maxWriteSize leaves room below the size at which the item could no longer be read.
const maxWriteSize = 3 << 20

var (
	// ErrChanged means that an item is not as the caller last saw it, so nothing was prepared.
	ErrChanged = &Error{Status: http.StatusPreconditionFailed, Cause: "the item is not as it was last read"}

	errLoginNotPatchable = &Error{Status: http.StatusUnprocessableEntity, Cause: "it is a Login with a field that its ID does not identify"}
	errWriteTooLarge     = &Error{Status: http.StatusRequestEntityTooLarge, Cause: fmt.Sprintf("the item would be larger than %d MiB", maxWriteSize>>20)}
)

// Write is a request that changes an item, ready to be sent.
type Write struct {
	op           operation
	method, path string
	body         []byte
	// baseVersion is that of the item which an update was made for.
	baseVersion int64
}

func newWrite[T newItem | []patchStep | object](op operation, method, path string, content T) (Write, error) {
	body, err := json.Marshal(content)
	switch {
	case err != nil:
		return Write{}, errMalformed
	case len(body) > maxWriteSize:
		return Write{}, errWriteTooLarge
	}
	return Write{op: op, method: method, path: path, body: body}, nil
}

// The bodies of the writes.
type (
	newItem struct {
		Vault struct {
			ID string `json:"id"`
		} `json:"vault"`
		Title    string     `json:"title"`
		Category string     `json:"category"`
		Tags     []string   `json:"tags"`
		Fields   []newField `json:"fields"`
	}
	newField struct {
		Type  string `json:"type"`
		Label string `json:"label"`
		Value string `json:"value"`
	}
	// object keeps every key of an item or a field as Connect sent it.
	object map[string]json.RawMessage
)

func concealed(field onepassword.Field) newField {
	return newField{Type: "CONCEALED", Label: field.Label, Value: field.Value}
}

// PrepareCreate returns the write that creates an item. Its category, Server, has no built-in fields to get wrong.
func PrepareCreate(vaultID, title string, edit onepassword.Edit) (Write, error) {
	item := newItem{Title: title, Category: "SERVER", Tags: edit.Tags}
	item.Vault.ID = vaultID
	for _, field := range edit.Fields {
		item.Fields = append(item.Fields, concealed(field))
	}
	return newWrite(createItem, http.MethodPost, "/v1/vaults/"+vaultID+"/items", item)
}

// PrepareUpdate reads an item again, and returns the write that applies an edit to it. It fails with ErrChanged
// unless the item is still the one that the edit was made for.
//
// Replacing values is a PATCH, which sends nothing else of the item. Anything more is a PUT of the item as it was
// read, since that is how other clients are known to add fields and tags. But a Login is only ever patched, as a PUT
// would destroy its passkey.
func (c *Client) PrepareUpdate(ctx context.Context, base *onepassword.Item, edit onepassword.Edit) (Write, error) {
	read, body, err := c.readItem(ctx, base.VaultID, base.ID)
	if err != nil {
		return Write{}, err
	}
	item, whole := itemFromSDK(onepassword.Vault{ID: base.VaultID, Name: base.VaultName}, onepassword.Summary{ID: base.ID, Title: base.Title, Version: base.Version}, read)
	if !whole || !reflect.DeepEqual(item, base) {
		return Write{}, ErrChanged
	}

	path := "/v1/vaults/" + base.VaultID + "/items/" + base.ID
	var write Write
	switch patch, addressable := asPatch(base, edit); {
	case addressable && (base.IsLogin || onlyReplaces(patch)):
		write, err = newWrite(updateItem, http.MethodPatch, path, patch)
	case base.IsLogin:
		return Write{}, errLoginNotPatchable
	default:
		edited, editErr := applyEdit(body, base, edit)
		if editErr != nil {
			return Write{}, errMalformed
		}
		write, err = newWrite(updateItem, http.MethodPut, path, edited)
	}
	write.baseVersion = base.Version
	return write, err
}

// applyEdit changes the JSON of an item, which base was decoded from.
func applyEdit(body []byte, base *onepassword.Item, edit onepassword.Edit) (object, error) {
	var item object
	var lists struct{ Fields []json.RawMessage }
	if err := errors.Join(json.Unmarshal(body, &item), json.Unmarshal(body, &lists)); err != nil {
		return nil, err
	}
	for _, field := range edit.Fields {
		at := positionOf(field, base)
		if at < 0 {
			lists.Fields = append(lists.Fields, encode(concealed(field)))
			continue
		}
		var existing object
		if err := json.Unmarshal(lists.Fields[at], &existing); err != nil {
			return nil, err
		}
		existing["value"] = encode(field.Value)
		lists.Fields[at] = encode(existing)
	}
	if len(edit.Fields) > 0 {
		item["fields"] = encode(lists.Fields)
	}
	if len(edit.Tags) > 0 {
		item["tags"] = encode(slices.Concat(base.Tags, edit.Tags))
	}
	return item, nil
}

// Send makes a write, once, and returns the item's ID.
func (c *Client) Send(ctx context.Context, write Write) (id string, err error) {
	err = c.do(ctx, write.op, func(this *call) error {
		header := c.header()
		if header.Set("Content-Type", "application/json"); c.gateway {
			header.Set(wire.HeaderBaseVersion, strconv.FormatInt(write.baseVersion, 10))
		}
		//nolint:bodyclose // do closes it.
		resp, err := this.send(write.method, write.path, header, write.body)
		if err != nil {
			return err
		}
		var item struct{ ID string }
		// A proxy's page with status 200 is no confirmation.
		if err := json.NewDecoder(resp.Body).Decode(&item); err != nil || !onepassword.IsID(item.ID) {
			return errMalformed
		}
		id = item.ID
		return nil
	})
	return id, err
}
