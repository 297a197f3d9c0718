package gateway

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/secretscluster/operator/internal/gateway/wire"
)

// A write first reads from 1Password, since the cache may be minutes old. It changes only values and tags, and adds
// fields, on the item as the SDK gave it.

// replacement is an operation of a PATCH.
type replacement struct{ Op, Path, Value string }

// write runs prepare and then the call that it returns. A failure is remembered under the key.
func (g *Gateway) write(ctx context.Context, vaultID, key string, prepare func(*vault) (mutation, *problem)) (written sdk.Item, _ *problem) {
	v, failed := g.ensureList(ctx, vaultID, time.Time{})
	if failed != nil {
		return written, failed
	}
	failed = g.account.inTurn(ctx, func() *problem {
		var last *problem
		g.locked(func() { last = v.writeFailures[key] })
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
				written, err = mutate(ctx, client.Items())
				return err
			})
		}
		g.locked(func() {
			if delete(v.writeFailures, key); failed != nil && failed.Kind != wire.Conflict {
				v.writeFailures[key] = remembered(last, failed)
			}
		})
		switch {
		case ctx.Err() != nil:
			return &problem{Kind: wire.Failed}
		case sent && failed != nil && failed.Kind != wire.Forbidden:
			// A call is several requests, and only a later one may have failed.
			return &problem{Kind: failed.Kind, Until: failed.Until, uncertain: true}
		}
		return failed
	})
	return written, failed
}

type mutation func(context.Context, sdk.ItemsAPI) (sdk.Item, error)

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

func (g *Gateway) create(ctx context.Context, vaultID string, in itemJSON) (sdk.Item, *problem) {
	return g.write(ctx, vaultID, in.Title, func(v *vault) (_ mutation, failed *problem) {
		if failed = g.list(vaultID, v); failed != nil {
			return nil, failed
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
		return func(ctx context.Context, items sdk.ItemsAPI) (sdk.Item, error) { return items.Create(ctx, params) }, failed
	})
}

func newField(in fieldJSON) sdk.ItemField {
	return sdk.ItemField{ID: strings.ToLower(rand.Text()), Title: in.Label, FieldType: sdk.ItemFieldTypeConcealed, Value: in.Value}
}

// update applies an edit to the item's JSON, unless the item is no longer at the base version.
func (g *Gateway) update(ctx context.Context, vaultID, id string, base uint32, edit func(*itemJSON) bool) (sdk.Item, *problem) {
	return g.write(ctx, vaultID, id, func(v *vault) (mutation, *problem) {
		var item sdk.Item
		if failed := g.account.call("get item", func(ctx context.Context, client *sdk.Client) (err error) {
			item, err = client.Items().Get(ctx, vaultID, id)
			return err
		}); failed != nil {
			return nil, failed
		}
		if item.Version != base {
			g.locked(func() {
				delete(v.entries, id)
				v.outdated = true
				g.changed(v)
			})
			return nil, &problem{Kind: wire.Conflict}
		}
		if edited := asConnect(&item); !edit(&edited) || !applyTo(&item, edited) {
			return nil, &problem{Kind: wire.Unsupported}
		}
		return func(ctx context.Context, items sdk.ItemsAPI) (sdk.Item, error) { return items.Put(ctx, item) }, nil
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
	item.Tags = edited.Tags
	return true
}
