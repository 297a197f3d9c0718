package source_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/source"
)

// vault holds items as ID:TITLE:CREATED.
type vault struct {
	render.Source
	items string
}

func (v vault) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	var summaries []onepassword.Summary
	for entry := range strings.FieldsSeq(v.items) {
		parts := strings.Split(entry, ":")
		created, _ := strconv.ParseInt(parts[2], 10, 64)
		summaries = append(summaries, onepassword.Summary{ID: parts[0], Title: parts[1], CreatedAt: time.Unix(created, 0)})
	}
	found, _, exists := onepassword.NewIndex(summaries).Find(ref.Item)
	if !exists {
		return nil, onepassword.ItemNotFound(ref)
	}
	return &onepassword.Item{ID: found.ID, Title: found.Title, CreatedAt: found.CreatedAt, VaultID: "v", VaultName: "Prod"}, nil
}

func TestAPathKeepsItsMeaning(t *testing.T) {
	const refused = opv1.ReasonItemNotFound
	// The path names "db". Without recorded paths, the last write was at the time 6.
	for _, c := range []struct{ before, after, want, wantUnrecorded string }{
		{"a:db:5 b:DB:9", "b:DB:9", refused, refused},
		{"a:db:5 b:DB:9", "a:old:5 b:DB:9", refused, refused},
		{"a:db:5", "b:db:1", refused, refused},
		{"a:db:5", "a:old:5 b:db:1", refused, refused},
		{"a:db:5", "a:db:5 b:db:1", "a", "a"},
		{"b:db:5", "a:db:5 b:db:5", "b", "b"},
		{"a:DB:5", "a:DB:5 b:db:1", "a", "a"},
		{"a:db:5", "a:DB:5", "a", "a"},
		{"a:db:5", "b:db:9", "b", "b"},
		{"a:db:5", "a:old:5 b:db:9", "b", "b"},
		{"a:DB:5", "a:DB:5 b:db:9", "b", "b"},
		{"a:DB:5", "b:DB:9", "b", refused},
		{"a:db:5", "b:db:5", "b", refused},
	} {
		g, ref := NewWithT(t), onepassword.ItemRef{Vault: "Prod", Item: "db"}
		first := &source.Paths{Source: vault{items: c.before}}
		item, err := first.Item(ref)
		g.Expect(err).NotTo(HaveOccurred())
		next := source.Paths{Source: vault{items: c.after}, Reader: &opv1.OnePasswordItem{}, Versions: []opv1.ItemVersion{{VaultID: "v", ItemID: item.ID}}}
		recorded, unrecorded := next, next
		recorded.Recorded, unrecorded.WrittenAt, unrecorded.SameSpec = first.Resolved, time.Unix(6, 0), true
		read := func(paths source.Paths, ref onepassword.ItemRef) string {
			item, err := paths.Item(ref)
			if err != nil {
				return failure.From(err).Reason
			}
			return item.ID
		}
		g.Expect([]string{read(recorded, ref), read(unrecorded, ref)}).To(HaveExactElements(c.want, c.wantUnrecorded), "%+v", c)
		ref.Item = "DB"
		g.Expect(read(recorded, ref)).To(Equal(read(source.Paths{Source: next.Source}, ref)), "another path is free; %+v", c)
	}
}
