package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	sdk "github.com/1Password/connect-sdk-go/connect"
	sdkmodel "github.com/1Password/connect-sdk-go/onepassword"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

// maxWriteSize leaves room below the size at which the item could no longer be read.
const maxWriteSize = 3 << 20

var (
	// ErrChanged means that an item is not as the caller last saw it, so nothing was prepared.
	ErrChanged = &Error{Status: http.StatusPreconditionFailed, Cause: "the item is not as it was last read"}

	errWriteTooLarge = &Error{Status: http.StatusRequestEntityTooLarge, Cause: fmt.Sprintf("the item would be larger than %d MiB", maxWriteSize>>20)}
)

// Write is a request that changes an item, ready to be sent.
type Write struct {
	op           operation
	method, path string
	body         []byte
	// baseVersion is that of the item which an update was made for.
	baseVersion int64
}

func newWrite[T newItem | []replacement | object](op operation, method, path string, content T) (Write, error) {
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
	replacement struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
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
// read, since that is how other clients are known to add fields and tags.
func (c *Client) PrepareUpdate(ctx context.Context, base *onepassword.Item, edit onepassword.Edit) (Write, error) {
	var body []byte
	read, err := viaSDK(ctx, c, getItem, func(b []byte) *Error { body = b; return checkItem(b) }, func(s sdk.Client) (*sdkmodel.Item, error) {
		return s.GetItemByUUID(base.ID, base.VaultID)
	})
	if err != nil {
		return Write{}, err
	}
	item, whole := itemFromSDK(onepassword.Vault{ID: base.VaultID, Name: base.VaultName}, onepassword.Summary{ID: base.ID, Title: base.Title, Version: base.Version}, read)
	if !whole || !reflect.DeepEqual(item, base) {
		return Write{}, ErrChanged
	}

	path := "/v1/vaults/" + base.VaultID + "/items/" + base.ID
	var write Write
	if patch := asPatch(base, edit); patch != nil {
		write, err = newWrite(updateItem, http.MethodPatch, path, patch)
	} else if edited, editErr := applyEdit(body, base, edit); editErr == nil {
		write, err = newWrite(updateItem, http.MethodPut, path, edited)
	} else {
		err = errMalformed
	}
	write.baseVersion = base.Version
	return write, err
}

var plainID = regexp.MustCompile(`^[-.\w]+$`)

// asPatch returns nil unless the edit only replaces the values of fields that their IDs alone identify.
func asPatch(base *onepassword.Item, edit onepassword.Edit) []replacement {
	var patch []replacement
	for _, field := range edit.Fields {
		withID := slices.DeleteFunc(slices.Clone(base.Fields), func(f onepassword.Field) bool { return f.ID != field.ID })
		if len(edit.Tags) > 0 || !plainID.MatchString(field.ID) || len(withID) != 1 || withID[0].Value == "" {
			return nil
		}
		patch = append(patch, replacement{Op: "replace", Path: "/fields/" + field.ID + "/value", Value: field.Value})
	}
	return patch
}

// applyEdit changes the JSON of an item, which base was decoded from.
func applyEdit(body []byte, base *onepassword.Item, edit onepassword.Edit) (object, error) {
	var item object
	var lists struct{ Fields []json.RawMessage }
	if err := errors.Join(json.Unmarshal(body, &item), json.Unmarshal(body, &lists)); err != nil {
		return nil, err
	}
	var errs []error
	encode := func(value any) json.RawMessage {
		text, err := json.Marshal(value)
		errs = append(errs, err)
		return text
	}
	for _, field := range edit.Fields {
		at := slices.IndexFunc(base.Fields, func(f onepassword.Field) bool {
			return f.ID == field.ID && f.Label == field.Label && f.Section == field.Section
		})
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
	return item, errors.Join(errs...)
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

// Refused reports whether the error of a write shows that it was not carried out. After any other, it may have been.
func Refused(err error) bool {
	status := StatusOf(err)
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError && status != http.StatusRequestTimeout
}

// ExplainWrite turns the failure of a write into one for a user.
func ExplainWrite(ref onepassword.ItemRef, err error) *failure.Error {
	if f := explainProblem(fmt.Sprintf("write item %q to vault %q", ref.Item, ref.Vault), err); f != nil {
		f.Tentative = f.Reason == opv1.ReasonConnectUnavailable
		return f
	}
	switch StatusOf(err) {
	case http.StatusUnauthorized:
		return explain("", err)
	case http.StatusForbidden:
		return failure.New(opv1.ReasonUnauthorized, "Connect forbids writing to vault %q (403); issue a token with write access to it, "+
			"and check that the account is not frozen", ref.Vault)
	case http.StatusRequestEntityTooLarge:
		return failure.New(opv1.ReasonInvalidSecret, "cannot write item %q: %v; pick fewer keys with spec.data", ref.Item, err)
	}
	f := failure.New(opv1.ReasonConnectUnavailable, "cannot write item %q to Connect: %v; check the server, its logs and its link to 1Password", ref.Item, err)
	f.Tentative = true
	return f
}
