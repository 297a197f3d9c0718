package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"time"

	"github.com/secretscluster/operator/internal/onepassword"
)

// The limits of an item list, beside its size.
const (
	maxSummaries        = 200_000
	maxInvalidSummaries = 1000
	// maxKept bounds the memory of the entries that are kept, and maxEntrySize that of decoding one.
	maxKept      = 64 << 20
	maxEntrySize = 4 << 20
)

// List is a vault's items, except those that are archived or deleted.
type List struct {
	Summaries []onepassword.Summary
	// Partial means that the vault is large, so that only the needed items are there.
	Partial bool
}

// listedItem is what is kept of an entry of the item list.
type listedItem struct {
	itemState
	ID        string    `json:"id"`
	Title     string    `json:"title"`
	Version   int64     `json:"version"`
	Tags      []string  `json:"tags"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// List lists a vault's items. With needs, it keeps only those of a large vault. It decodes the reply as a stream,
// where the SDK would hold all of it and drop the items' state.
func (c *Client) List(ctx context.Context, vaultID string, needs *onepassword.Needs) (list List, err error) {
	err = c.do(ctx, listItems, func(this *call) error {
		//nolint:bodyclose // do closes it.
		resp, err := this.get("/v1/vaults/"+url.PathEscape(vaultID)+"/items", c.header())
		if err == nil {
			list, err = this.decodeList(resp.Body, needs)
		}
		return err
	})
	return list, err
}

// add keeps an entry if it may be needed, and returns its size.
func (l *List) add(item listedItem, needs *onepassword.Needs) int {
	summary := onepassword.Summary{
		ID: item.ID, Title: item.Title, Version: item.Version, Tags: onepassword.NewTagSet(item.Tags), CreatedAt: item.CreatedAt, UpdatedAt: item.UpdatedAt,
	}
	if needs != nil && !l.Partial && len(l.Summaries) == onepassword.LargeVault {
		l.Summaries, l.Partial = slices.Clone(slices.DeleteFunc(l.Summaries, func(s onepassword.Summary) bool { return !needs.Has(s) })), true
	}
	if !item.live() || (l.Partial && !needs.Has(summary)) {
		return 0
	}
	l.Summaries = append(l.Summaries, summary)
	return summary.Size()
}

func (c *call) decodeList(body io.Reader, needs *onepassword.Needs) (list List, err error) {
	window := &io.LimitedReader{R: body, N: maxEntrySize}
	decoder := json.NewDecoder(window)
	defer func() {
		if err != nil && window.N == 0 {
			err = c.fail(&Error{TooLarge: true, Cause: fmt.Sprintf("an entry of the list is larger than %d MiB", maxEntrySize>>20)})
		}
	}()
	switch token, err := decoder.Token(); {
	case err == nil && token == nil && !decoder.More():
		// Connect is written in Go, which may encode an empty list as null.
		return List{}, nil
	case err != nil || token != json.Delim('['):
		return List{}, errMalformed
	}
	entries, valid, kept := 0, 0, 0
	for ; decoder.More(); entries++ {
		var item listedItem
		switch err := decoder.Decode(&item); {
		case err != nil:
			return List{}, err
		case entries == maxSummaries:
			return List{}, c.fail(&Error{TooLarge: true, Cause: fmt.Sprintf("the list has more than %d items", maxSummaries)})
		case entries-valid == maxInvalidSummaries:
			return List{}, c.fail(&Error{Cause: fmt.Sprintf("the list has more than %d entries that are not items", maxInvalidSummaries)})
		case onepassword.IsID(item.ID):
			valid, kept = valid+1, kept+list.add(item, needs)
		}
		if window.N = maxEntrySize; kept > maxKept {
			return List{}, c.fail(&Error{TooLarge: true, Cause: fmt.Sprintf("the list takes more than %d MiB of memory", maxKept>>20)})
		}
	}
	// A list that was cut off must not be taken for a shorter one.
	if token, err := decoder.Token(); err != nil || token != json.Delim(']') {
		return List{}, errMalformed
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return List{}, errMalformed
	}
	return list, checkList(false, entries, valid)
}
