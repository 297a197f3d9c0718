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
	"github.com/secretscluster/operator/internal/sandbox"
)

// maxItems bounds what one Secret makes a watcher follow.
const maxItems = 500

// Source gives items and files. Its errors are failures, or failure.ErrPending.
type Source interface {
	Item(ref onepassword.ItemRef) (*onepassword.Item, error)
	// Tagged returns the items that may belong to a selection. Their own tags say whether they do.
	Tagged(selection onepassword.Selection) ([]*onepassword.Item, error)
	File(item *onepassword.Item, file onepassword.File) ([]byte, error)
}

// Plan is a checked spec. It is for one goroutine at a time, as its templates spend a budget.
type Plan struct {
	// Type is the Secret's type.
	Type corev1.SecretType

	// seed sets the item's password hashes apart from those of all others.
	seed string
	// primary is the zero value where there is no itemPath.
	primary   onepassword.ItemRef
	allFields bool
	// keepEmpty gives empty values a key, and allowEmpty also lets a key lose its value.
	keepEmpty, allowEmpty bool
	// partial means that others may add the keys which the Secret's type requires.
	partial   bool
	from      []fromEntry
	selectors map[string]onepassword.FieldRef
	templates map[string]*sandbox.Template
	// set is nil without templates.
	set *sandbox.Set
	// items holds each path to read once, itemPath first.
	items []onepassword.ItemRef
	// vault is filled in as the paths are read.
	vault onepassword.DefaultVault
}

// NewPlan checks a spec and parses its paths, references and templates. It repeats the CRD's rules, which
// objects stored by the official operator and manifests in a preview have not been through.
func NewPlan(item *opv1.OnePasswordItem, allowEmptyByDefault bool) (*Plan, error) {
	spec := &item.Spec
	templates := ptr.Deref(spec.Template, opv1.SecretTemplate{}).Data
	picked := len(spec.Data) > 0 || len(templates) > 0
	p := &Plan{
		Type:       cmp.Or(corev1.SecretType(item.Type), corev1.SecretTypeOpaque),
		seed:       item.Namespace + "/" + item.Name + "/" + string(item.UID),
		allFields:  ptr.Deref(spec.IncludeAllFields, !picked),
		allowEmpty: ptr.Deref(spec.AllowEmptyValues, allowEmptyByDefault && !spec.IncludeEmptyKeys),
		partial:    spec.WritePolicy == opv1.WritePolicyMerge,
	}
	if len(spec.Data) > 0 {
		p.selectors = make(map[string]onepassword.FieldRef, len(spec.Data))
	}
	if len(templates) > 0 {
		p.templates, p.set = map[string]*sandbox.Template{}, &sandbox.Set{}
	}
	p.keepEmpty = p.allowEmpty || spec.IncludeEmptyKeys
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
	case p.allFields && len(spec.From) == 0:
		return nil, failure.New(opv1.ReasonItemNotFound, "spec.itemPath is not set; write vaults/VAULT/items/ITEM")
	}
	if !p.allFields && !picked {
		return nil, invalid("includeAllFields: false leaves the Secret empty; add data or template.data, or remove it")
	}

	var errs []error
	for i, entry := range spec.From {
		errs = append(errs, failure.At(fromPlace(i), p.addFrom(entry)))
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Data)) {
		errs = append(errs, failure.At(dataPlace(key), p.addSelector(key, spec.Data[key])))
	}
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		errs = append(errs, failure.At(templatePlace(key), p.addTemplate(key, templates[key])))
	}
	if err := failure.Join(errs...); err != nil {
		return nil, err
	}
	if len(p.items) > maxItems {
		return nil, errTooManyItems
	}
	return p, nil
}

var errTooManyItems = invalid("more than %d items are referenced; split the Secret", maxItems)

// Paths returns the item paths that the spec names.
func (p *Plan) Paths() []onepassword.ItemRef {
	paths := slices.Clone(p.items)
	for i := range paths {
		paths[i].Vault = p.vault.In(paths[i].Vault)
	}
	return paths
}

// UsesDefaultVault reports whether the spec names a vault with the variable.
func (p *Plan) UsesDefaultVault() bool {
	inPath := func(path onepassword.ItemRef) bool { return onepassword.UsesDefaultVault(path.Vault) }
	inSelection := func(entry fromEntry) bool { return onepassword.UsesDefaultVault(entry.selection.Vault) }
	return slices.ContainsFunc(p.items, inPath) || slices.ContainsFunc(p.from, inSelection)
}

// In returns the plan for a default vault.
func (p *Plan) In(vault onepassword.DefaultVault) *Plan {
	if vault == p.vault {
		return p
	}
	placed := *p
	placed.vault = vault
	return &placed
}

// HashesPasswords reports whether Build needs Inputs.Held.
func (p *Plan) HashesPasswords() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.templates)), (*sandbox.Template).HashesPasswords)
}

// Selections returns the spec's selections by tags.
func (p *Plan) Selections() []onepassword.Selection {
	var selections []onepassword.Selection
	for _, entry := range p.from {
		if entry.byTags() {
			entry.selection.Vault = p.vault.In(entry.selection.Vault)
			selections = append(selections, entry.selection)
		}
	}
	return selections
}

func fromPlace(i int) string          { return fmt.Sprintf("from[%d]", i) }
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

func (p *Plan) addTemplate(key, text string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if _, taken := p.selectors[key]; taken {
		return invalid("the key is in data too; keep it in one of them")
	}
	template, err := p.set.Parse(text)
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
