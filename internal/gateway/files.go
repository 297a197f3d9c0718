package gateway

import (
	"context"
	"slices"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

// file is the content of a file, or why it cannot be read.
type file struct {
	content []byte
	failure *problem
}

// filesOf returns an item's attachments, and then its document, which is the official operator's order.
func filesOf(item *sdk.Item) []sdk.ItemFile {
	if item.Document == nil {
		return item.Files
	}
	return append(slices.Clone(item.Files), sdk.ItemFile{Attributes: *item.Document})
}

func (g *Gateway) file(ctx context.Context, vaultID, itemID, id string) ([]byte, *problem) {
	e, failed := g.item(ctx, vaultID, itemID, time.Time{}, true)
	if failed != nil {
		return nil, failed
	}
	files := filesOf(e.item)
	at := slices.IndexFunc(files, func(f sdk.ItemFile) bool { return f.Attributes.ID == id })
	switch {
	case at < 0:
		return nil, &problem{Kind: wire.NotFound}
	case files[at].Attributes.Size > onepassword.MaxFileSize:
		return nil, &problem{Kind: wire.Unsupported}
	}

	var known file
	failed = g.ifDue(ctx, nil, func() (bool, bool) {
		if e.files[id] != nil {
			known = *e.files[id]
		}
		return e.files[id] == nil || (known.failure != nil && !known.failure.holds()), false
	}, func() *problem {
		if paused := g.account.failure(); paused.holds() {
			return paused
		}
		failed := g.account.call("read file", func(ctx context.Context, client *sdk.Client) (err error) {
			known.content, err = client.Items().Files().Read(ctx, vaultID, itemID, files[at].Attributes)
			return err
		})
		if failed == nil {
			known.failure = nil
		} else if known.failure = remembered(known.failure, failed); known.failure == nil {
			return failed
		}
		g.locked(func() {
			if e.files == nil {
				e.files = map[string]*file{}
			}
			e.files[id] = new(known)
		})
		return nil
	})
	if failed != nil {
		return nil, failed
	}
	return known.content, known.failure
}
