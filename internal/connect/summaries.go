package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/secretscluster/operator/internal/onepassword"
)

// The limits of an item list. Its size alone does not bound the memory that its entries take.
const (
	maxSummaries        = 200_000
	maxInvalidSummaries = 1000
)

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

// Summaries lists a vault's items, except those that are archived or deleted. It decodes the reply as a stream,
// where the SDK would hold all of it and drop the items' state.
func (c *Client) Summaries(ctx context.Context, vaultID string) (summaries []onepassword.Summary, err error) {
	err = c.do(ctx, listItems, func(this *call) error {
		//nolint:bodyclose // do closes it.
		resp, err := this.get("/v1/vaults/"+url.PathEscape(vaultID)+"/items", c.header())
		if err == nil {
			summaries, err = this.decodeSummaries(json.NewDecoder(resp.Body))
		}
		return err
	})
	return summaries, err
}

func (c *call) decodeSummaries(decoder *json.Decoder) ([]onepassword.Summary, error) {
	if token, err := decoder.Token(); err != nil || token != json.Delim('[') {
		return nil, errMalformed
	}
	var summaries []onepassword.Summary
	entries, valid := 0, 0
	for ; decoder.More(); entries++ {
		var item listedItem
		switch err := decoder.Decode(&item); {
		case err != nil:
			return nil, err
		case entries == maxSummaries:
			return nil, c.fail(&Error{Cause: fmt.Sprintf("the list has more than %d items", maxSummaries)})
		case entries-valid == maxInvalidSummaries:
			return nil, c.fail(&Error{Cause: fmt.Sprintf("the list has more than %d entries that are not items", maxInvalidSummaries)})
		case !onepassword.IsID(item.ID):
			continue
		}
		if valid++; item.live() {
			summaries = append(summaries, onepassword.Summary{
				ID: item.ID, Title: item.Title, Version: item.Version, Tags: onepassword.NewTagSet(item.Tags),
				CreatedAt: item.CreatedAt, UpdatedAt: item.UpdatedAt,
			})
		}
	}
	// A list that was cut off must not be taken for a shorter one.
	if token, err := decoder.Token(); err != nil || token != json.Delim(']') {
		return nil, errMalformed
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errMalformed
	}
	return summaries, checkList(false, entries, valid)
}
