package render

import (
	"maps"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/sandbox"
)

// Foresee returns the failures that the plan has whatever 1Password holds: a wrong call, a name that a template's dot
// cannot have, or a key that the type needs and that nothing gives.
func (p *Plan) Foresee() error {
	var errs []error
	data := map[string][]byte{}
	for key := range p.selectors {
		data[key] = []byte("{}")
	}
	for _, key := range slices.Sorted(maps.Keys(p.templates)) {
		data[key] = []byte("{}")
		errs = append(errs, failure.At(templatePlace(key), p.templates[key].Miscall))
		for _, name := range p.templates[key].RootNames {
			errs = append(errs, failure.At(templatePlace(key), p.checkRootName(name)))
		}
	}
	if !p.allFields && !p.partial {
		errs = append(errs, CheckRequiredKeys(p.Type, data))
	}
	return failure.Join(errs...)
}

func (p *Plan) checkRootName(name string) error {
	var tables []*sandbox.Table
	if p.primary != (onepassword.ItemRef{}) {
		tables = make([]*sandbox.Table, len(groups))
	}
	switch isGroup := slices.Contains(groups, name); {
	case len(p.from) > 0, isGroup && tables != nil:
		return nil
	case isGroup:
		return needsItemPath(name)
	}
	return failure.New(opv1.ReasonTemplateError, "there is no .%s; %s", name, rootHint(name, tables))
}

func needsItemPath(group string) error {
	return failure.New(opv1.ReasonTemplateError, ".%s needs spec.itemPath; set it, or use an op:// reference", group)
}
