package source

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
)

// Paths is a render.Source in which a path keeps its meaning: it never moves from the item that it has led to, to an
// older one or to a looser match of the title. Without a record, it only makes one.
type Paths struct {
	render.Source
	// Through is what Source reads through.
	Through Source
	// Reader is the OnePasswordItem, for messages.
	Reader metav1.Object
	// Recorded, Versions and WrittenAt describe the last write through this source, and SameSpec means that the spec
	// has not changed since.
	Recorded  []opv1.ResolvedPath
	Versions  []opv1.ItemVersion
	WrittenAt time.Time
	SameSpec  bool

	// Resolved is the next record.
	Resolved []opv1.ResolvedPath
	Warnings []string
}

func (p *Paths) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	item, err := p.Source.Item(ref)
	if err == nil {
		item, err = p.keep(ref, item)
	}
	if err == nil {
		p.Resolved = append(p.Resolved, p.resolved(ref, item))
	}
	return item, err
}

func (p *Paths) resolved(ref onepassword.ItemRef, item *onepassword.Item) opv1.ResolvedPath {
	return opv1.ResolvedPath{
		Path: ref.String(), Source: p.Through.String(), ItemID: item.ID, Looseness: max(onepassword.Looseness(item.Title, ref.Item), 0),
		CreatedAt: metav1.NewMicroTime(item.CreatedAt.Truncate(time.Microsecond)),
	}
}

// last returns the record of a path, and the items that it may have led to.
func (p *Paths) last(ref onepassword.ItemRef) (opv1.ResolvedPath, []opv1.ItemVersion) {
	path, through := ref.String(), p.Through.String()
	at := slices.IndexFunc(p.Recorded, func(last opv1.ResolvedPath) bool { return last.Path == path && last.Source == through })
	if at < 0 && (len(p.Recorded) > 0 || !p.SameSpec) {
		return opv1.ResolvedPath{}, nil
	}
	if item := slices.IndexFunc(p.Versions, func(v opv1.ItemVersion) bool { return at >= 0 && v.ItemID == p.Recorded[at].ItemID }); item >= 0 {
		return p.Recorded[at], p.Versions[item : item+1]
	}
	// The status is an earlier release's, or has missed the last write. So the strictest record is presumed.
	return opv1.ResolvedPath{CreatedAt: metav1.NewMicroTime(p.WrittenAt)}, p.Versions
}

// keep returns the item for a path whose best match is now some item.
func (p *Paths) keep(ref onepassword.ItemRef, match *onepassword.Item) (*onepassword.Item, error) {
	last, former := p.last(ref)
	if len(former) == 0 || slices.ContainsFunc(former, func(v opv1.ItemVersion) bool { return v.ItemID == match.ID }) {
		return match, nil
	}
	next := p.resolved(ref, match)
	worse := next.Looseness > last.Looseness || next.CreatedAt.Before(&last.CreatedAt)
	if !worse && last.CreatedAt.Before(&next.CreatedAt) && slices.ContainsFunc(former, func(v opv1.ItemVersion) bool { return v.VaultID == match.VaultID }) {
		// The oldest match wins, so a newer one has either replaced the former item, or matches better.
		return match, nil
	}

	refresh := failure.RefreshCommand("opi", p.Reader)
	refusal := failure.New(opv1.ReasonItemNotFound, "the item that %q has led to in vault %q was retitled, archived or deleted. Item %q (%s) matches too, "+
		"but is older or matches less closely, so the Secret is left as it is; restore the former item, or take the other with: %s",
		ref.Item, ref.Vault, match.Title, match.ID, refresh)
	for _, version := range former {
		switch item, err := p.Source.Item(onepassword.ItemRef{Vault: version.VaultID, Item: version.ItemID}); {
		case err == nil && item.NamedBy(ref):
			p.Warnings = append(p.Warnings, fmt.Sprintf("another item (%s) now matches %q, but the one that was in use (%s) stays; "+
				"retitle one of them, or take the other with: %s", match.ID, ref.Item, item.ID, refresh))
			return item, nil
		case err == nil:
		case !failure.Has(err, opv1.ReasonItemNotFound) && !failure.Has(err, opv1.ReasonVaultNotFound) && !failure.Has(err, opv1.ReasonVaultNotAllowed):
			return nil, err
		default:
			refusal.Tentative = refusal.Tentative || failure.From(err).Tentative
		}
	}
	if worse || refusal.Tentative {
		return nil, refusal
	}
	return match, nil
}
