package gateway

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"crypto/sha256"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secretscluster/operator/internal/gateway/wire"
)

// A write first reads from 1Password, since the cache may be minutes old. It changes only values and tags, and adds
// fields, on the item as the SDK gave it.

// replacement is an operation of a PATCH.
type replacement struct{ Op, Path, Value string }

// writeRequest identifies a write.
type writeRequest struct {
	vaultID string
	// key is the item's ID, or its title if it is new.
	key     string
	content [sha256.Size]byte
}

// write runs prepare and then the call that it returns. A failure is remembered for the item, or if the content was
// refused, for that content.
func (g *Gateway) write(ctx context.Context, request writeRequest, prepare func(*vault) (mutation, *problem)) (written sdk.Item, _ *problem) {
	vaultID, key := request.vaultID, request.key
	v, failed := g.ensureList(ctx, vaultID, time.Time{})
	if failed != nil {
		return written, failed
	}
	failed = g.account.inTurn(ctx, func() *problem {
		var last *problem
		g.locked(func() { last = v.writeFailures[key] })
		if last != nil && last.Kind.IsRefusal() && last.content != request.content {
			last = nil
		}
		if refused := g.mayWrite(last); refused != nil {
			return refused
		}
		g.writes.Reserve()
		mutate, failed := prepare(v)
		sent := failed == nil && ctx.Err() == nil
		if sent {
			// However the call ends, reads must wait for it and then ask 1Password.
			g.locked(func() {
				v.outdated, v.listFailure = true, nil
				delete(v.entries, key)
				g.changed(v)
			})
			failed = g.account.call("write item", func(ctx context.Context, client *sdk.Client) (err error) {
				written, err = mutate.send(ctx, client.Items())
				return err
			})
			failed = mutate.explain(failed)
		}
		g.locked(func() {
			delete(v.writeFailures, key)
			if failed != nil && failed.Kind != wire.Conflict {
				v.writeFailures[key] = remembered(last, failed)
				if failed.Kind.IsRefusal() {
					v.writeFailures[key].content = request.content
				}
			}
		})
		switch {
		case ctx.Err() != nil:
			return &problem{Kind: wire.Failed}
		case sent && failed != nil && failed.Kind != wire.Forbidden && failed.Kind != wire.Conflict && !failed.Kind.IsRefusal():
			// A call is several requests, and only a later one may have failed.
			return &problem{Kind: failed.Kind, Until: failed.Until, uncertain: true}
		}
		return failed
	})
	return written, failed
}

// mutation is a call that writes an item with some tags and fields.
type mutation struct {
	tags   []string
	fields []sdk.ItemField
	send   func(context.Context, sdk.ItemsAPI) (sdk.Item, error)
}

// explain finds what the SDK has refused by looking at the item, since its own text may quote a value.
func (m mutation) explain(failed *problem) *problem {
	if failed == nil || (failed.Kind != wire.InvalidInput && failed.Kind != wire.Failed) {
		return failed
	}
	ids := sets.New[string]()
	for _, field := range m.fields {
		ids.Insert(field.ID)
	}
	switch {
	case sets.New(m.tags...).Len() < len(m.tags), strings.ContainsFunc(strings.Join(m.tags, ""), func(r rune) bool { return r > unicode.MaxASCII }):
		return &problem{Kind: wire.InvalidTags}
	case ids.Len() < len(m.fields):
		return &problem{Kind: wire.RepeatedFields}
	}
	return failed
}

// mayWrite keeps writes within their share, and leaves half of the reserve to reads.
func (g *Gateway) mayWrite(last *problem) *problem {
	switch paused, budget := g.account.failure(), g.account.budget(); {
	case paused.holds():
		return paused
	case last.holds():
		return last
	case budget.Left() < budget.Reserve()/2:
		return g.account.withLeft(wire.BudgetLow, budget.Reserve()/2)
	}
	return withinShare(g.writes)
}

func (g *Gateway) create(ctx context.Context, request writeRequest, in itemJSON) (sdk.Item, *problem) {
	vaultID := request.vaultID
	return g.write(ctx, request, func(v *vault) (_ mutation, failed *problem) {
		if failed = g.list(vaultID, v); failed != nil {
			return mutation{}, failed
		}
		g.locked(func() {
			for _, overview := range v.items {
				if strings.EqualFold(overview.Title, in.Title) {
					failed = &problem{Kind: wire.Conflict}
				}
			}
		})
		params := sdk.ItemCreateParams{Category: sdk.ItemCategoryServer, VaultID: vaultID, Title: in.Title, Tags: in.Tags}
		for _, field := range in.Fields {
			params.Fields = append(params.Fields, newField(field))
		}
		return mutation{params.Tags, params.Fields, func(ctx context.Context, items sdk.ItemsAPI) (sdk.Item, error) { return items.Create(ctx, params) }}, failed
	})
}

func newField(in fieldJSON) sdk.ItemField {
	return sdk.ItemField{ID: strings.ToLower(rand.Text()), Title: in.Label, FieldType: sdk.ItemFieldTypeConcealed, Value: in.Value}
}

// update applies an edit to the item's JSON, unless the item is no longer at the base version.
func (g *Gateway) update(ctx context.Context, request writeRequest, base uint32, edit func(*itemJSON) bool) (sdk.Item, *problem) {
	vaultID, id := request.vaultID, request.key
	return g.write(ctx, request, func(v *vault) (mutation, *problem) {
		var item sdk.Item
		if failed := g.account.call("get item", func(ctx context.Context, client *sdk.Client) (err error) {
			item, err = client.Items().Get(ctx, vaultID, id)
			return err
		}); failed != nil {
			return mutation{}, failed
		}
		if item.Version != base {
			g.locked(func() {
				delete(v.entries, id)
				v.outdated = true
				g.changed(v)
			})
			return mutation{}, &problem{Kind: wire.Conflict}
		}
		if edited := asConnect(&item); !edit(&edited) || !applyTo(&item, edited) {
			return mutation{}, &problem{Kind: wire.Unsupported}
		}
		return mutation{item.Tags, item.Fields, func(ctx context.Context, items sdk.ItemsAPI) (sdk.Item, error) { return items.Put(ctx, item) }}, nil
	})
}

// patch reports whether each operation replaces the value of a field.
func patch(item *itemJSON, operations []replacement) bool {
	for _, o := range operations {
		at := slices.IndexFunc(item.Fields, func(f fieldJSON) bool { return o.Path == "/fields/"+f.ID+"/value" })
		if at < 0 || o.Op != "replace" {
			return false
		}
		item.Fields[at].Value = o.Value
	}
	return true
}

// applyTo takes the values, new fields and tags of an edited form of asConnect. It refuses an item that the SDK cannot
// write whole.
func applyTo(item *sdk.Item, edited itemJSON) bool {
	before, own := asConnect(item).Fields, len(item.Fields)
	if len(edited.Fields) < len(before) || item.Category == sdk.ItemCategoryUnsupported ||
		slices.ContainsFunc(item.Fields, func(f sdk.ItemField) bool { return f.FieldType == sdk.ItemFieldTypeUnsupported }) {
		return false
	}
	for i, field := range edited.Fields {
		switch {
		case i >= len(before):
			item.Fields = append(item.Fields, newField(field))
		case field.ID != before[i].ID:
			return false
		case i < own:
			item.Fields[i].Value = field.Value
		case field.ID == notesID:
			item.Notes = field.Value
		}
	}
	for i, field := range item.Fields {
		// Get gives a field outside any section an empty ID, which Put refuses.
		if field.SectionID != nil && *field.SectionID == "" {
			item.Fields[i].SectionID = nil
		}
	}
	item.Tags = edited.Tags
	return true
}
