package render

import (
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Inputs are the items that a Plan needs, all read.
type Inputs struct {
	// Primary is the item at itemPath, if there is one.
	Primary *onepassword.Item
	// Items holds each item once, Primary first.
	Items []*onepassword.Item
	// Untagged holds the items that were read for a selection, and turned out to lack its tags.
	Untagged []*onepassword.Item
	// Held is the Secret's present data, whose password hashes Build keeps while they match. The caller sets it.
	Held map[string][]byte

	plan   *Plan
	source Source
	byPath map[onepassword.ItemRef]*onepassword.Item
	// fromItems holds the items of each entry of from.
	fromItems [][]*onepassword.Item
}

// Read asks the source for every item, also after one has failed, so that all are fetched and watched.
func (p *Plan) Read(source Source) (*Inputs, error) {
	if p.vault == "" && p.UsesDefaultVault() {
		return nil, onepassword.ErrNoDefaultVault
	}
	in := &Inputs{plan: p, source: source, byPath: make(map[onepassword.ItemRef]*onepassword.Item, len(p.items))}
	var errs []error
	for _, path := range p.items {
		item, err := source.Item(onepassword.ItemRef{Vault: p.vault.In(path.Vault), Item: path.Item})
		if err != nil {
			errs = append(errs, path.Explain(err))
			continue
		}
		in.byPath[path] = item
		in.add(item)
	}
	for i, entry := range p.from {
		items := []*onepassword.Item{in.byPath[entry.path]}
		if entry.byTags() {
			var err error
			items, err = in.readTagged(entry.selection)
			errs = append(errs, failure.At(fromPlace(i), err))
		}
		if in.fromItems = append(in.fromItems, items); len(in.Items) > maxItems {
			return nil, errTooManyItems
		}
	}
	if err := failure.Join(errs...); err != nil {
		return nil, err
	}
	in.Primary = in.byPath[p.primary]
	return in, nil
}

func (in *Inputs) add(item *onepassword.Item) {
	if !slices.ContainsFunc(in.Items, func(i *onepassword.Item) bool { return i.ID == item.ID && i.VaultID == item.VaultID }) {
		in.Items = append(in.Items, item)
	}
}

func (in *Inputs) readTagged(selection onepassword.Selection) ([]*onepassword.Item, error) {
	selection.Vault = in.plan.vault.In(selection.Vault)
	candidates, err := in.source.Tagged(selection)
	if err != nil {
		return nil, err
	}
	var items []*onepassword.Item
	for _, item := range candidates {
		if selection.Matches(onepassword.NewTagSet(item.Tags)) {
			items = append(items, item)
			in.add(item)
		} else {
			in.Untagged = append(in.Untagged, item)
		}
	}
	if len(items) == 0 {
		return nil, selection.NotFound()
	}
	return items, nil
}

// OnlySelected reports whether an item is in use for its tags alone.
func (in *Inputs) OnlySelected(item *onepassword.Item) bool {
	return !slices.ContainsFunc(in.plan.items, func(path onepassword.ItemRef) bool { return in.byPath[path].ID == item.ID })
}

// FrozenBy returns an item that has the tag which freezes an existing Secret, or nil.
func (in *Inputs) FrozenBy() *onepassword.Item {
	for _, item := range in.Items {
		if slices.Contains(item.Tags, opv1.TagIgnoreSecret) {
			return item
		}
	}
	return nil
}

// Versions returns the versions of Items.
func (in *Inputs) Versions() []opv1.ItemVersion {
	var versions []opv1.ItemVersion
	for _, item := range in.Items {
		versions = append(versions, opv1.ItemVersion{VaultID: item.VaultID, ItemID: item.ID, Version: item.Version, Empty: item.IsEmpty()})
	}
	return versions
}
