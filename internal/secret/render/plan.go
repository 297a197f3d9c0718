// Package render turns 1Password items into the data of a Secret. It is pure: all it knows comes from
// a OnePasswordItem and a Source.
package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secret/sandbox"
)

// maxItems bounds what one Secret makes a watcher follow.
const maxItems = 500

// Source gives items and files. Its errors are failures, or failure.ErrPending.
type Source interface {
	Item(ref onepassword.ItemRef) (*onepassword.Item, error)
	File(item *onepassword.Item, file onepassword.File) ([]byte, error)
}

// Plan is a checked spec. It is good for one Read and one Build, as its templates spend a budget.
type Plan struct {
	// Type is the Secret's type.
	Type corev1.SecretType

	// primary is the zero value where there is no itemPath.
	primary    onepassword.ItemRef
	allFields  bool
	allowEmpty bool
	selectors  map[string]onepassword.FieldRef
	templates  map[string]*sandbox.Template
	// items holds each path to read once, itemPath first.
	items []onepassword.ItemRef
}

// NewPlan checks a spec and parses its paths, references and templates. It repeats the CRD's rules, which
// objects stored by the official operator and manifests in a preview have not been through.
func NewPlan(item *opv1.OnePasswordItem, allowEmptyByDefault bool) (*Plan, error) {
	spec := &item.Spec
	templates := ptr.Deref(spec.Template, opv1.SecretTemplate{}).Data
	picked := len(spec.Data) > 0 || len(templates) > 0
	p := &Plan{
		Type:       cmp.Or(corev1.SecretType(item.Type), corev1.SecretTypeOpaque),
		allFields:  ptr.Deref(spec.IncludeAllFields, !picked),
		allowEmpty: ptr.Deref(spec.AllowEmptyValues, allowEmptyByDefault),
		selectors:  map[string]onepassword.FieldRef{},
		templates:  map[string]*sandbox.Template{},
	}
	if err := checkTypeAllowed(p.Type); err != nil {
		return nil, err
	}
	switch {
	case spec.ItemPath != "":
		var err error
		if p.primary, err = onepassword.ParseItem(spec.ItemPath); err != nil {
			return nil, failure.New(opv1.ReasonItemNotFound, "spec.itemPath: %v", err)
		}
		p.items = append(p.items, p.primary)
	case p.allFields:
		return nil, failure.New(opv1.ReasonItemNotFound, "spec.itemPath is not set; write vaults/VAULT/items/ITEM")
	}
	if !p.allFields && !picked {
		return nil, invalid("includeAllFields: false leaves the Secret empty; add data or template.data, or remove it")
	}

	var errs []error
	for _, key := range slices.Sorted(maps.Keys(spec.Data)) {
		errs = append(errs, failure.At(dataPlace(key), p.addSelector(key, spec.Data[key])))
	}
	var set sandbox.Set
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		errs = append(errs, failure.At(templatePlace(key), p.addTemplate(&set, key, templates[key])))
	}
	if err := failure.Join(errs...); err != nil {
		return nil, err
	}
	if len(p.items) > maxItems {
		return nil, invalid("more than %d items are referenced; split the Secret", maxItems)
	}
	return p, nil
}

func dataPlace(key string) string     { return fmt.Sprintf("data[%s]", key) }
func templatePlace(key string) string { return fmt.Sprintf("template.data[%s]", key) }

func (p *Plan) addSelector(key string, selector opv1.FieldSelector) error {
	if err := checkKey(key); err != nil {
		return err
	}
	field, err := onepassword.ParseSelector(string(selector))
	if err != nil {
		return failure.New(opv1.ReasonFieldNotFound, "%v", err)
	}
	if field.Item = cmp.Or(field.Item, p.primary); field.Item == (onepassword.ItemRef{}) {
		return failure.New(opv1.ReasonFieldNotFound, "set spec.itemPath, or write op://VAULT/ITEM/[SECTION/]FIELD")
	}
	p.selectors[key] = field
	p.need(field.Item)
	return nil
}

func (p *Plan) addTemplate(set *sandbox.Set, key, text string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if _, taken := p.selectors[key]; taken {
		return invalid("the key is in data too; keep it in one of them")
	}
	template, err := set.Parse(text)
	if err != nil {
		return err
	}
	p.templates[key] = template
	for _, ref := range template.References {
		p.need(ref.Item)
	}
	return nil
}

func (p *Plan) need(item onepassword.ItemRef) {
	if len(p.items) <= maxItems && !slices.Contains(p.items, item) {
		p.items = append(p.items, item)
	}
}

// Inputs are the items that a Plan needs, all read.
type Inputs struct {
	// Primary is the item at itemPath, if there is one.
	Primary *onepassword.Item
	// Items holds each item once, Primary first.
	Items []*onepassword.Item

	plan   *Plan
	source Source
	byPath map[onepassword.ItemRef]*onepassword.Item
}

// Read asks the source for every item, also after one has failed, so that all are fetched and watched.
func (p *Plan) Read(source Source) (*Inputs, error) {
	in := &Inputs{plan: p, source: source, byPath: make(map[onepassword.ItemRef]*onepassword.Item, len(p.items))}
	var errs []error
	for _, path := range p.items {
		item, err := source.Item(path)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		in.byPath[path] = item
		if !slices.ContainsFunc(in.Items, func(i *onepassword.Item) bool { return i.ID == item.ID && i.VaultID == item.VaultID }) {
			in.Items = append(in.Items, item)
		}
	}
	if err := failure.Join(errs...); err != nil {
		return nil, err
	}
	in.Primary = in.byPath[p.primary]
	return in, nil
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
		versions = append(versions, opv1.ItemVersion{VaultID: item.VaultID, ItemID: item.ID, Version: item.Version})
	}
	return versions
}
