package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

// placeValues decides under which of data, template.data and from each key of the Secret is written.
func (b *itemBuilder) placeValues() error {
	templates := map[string]*template{}
	for key, text := range b.in.Target.Template.texts() {
		parsed, err := parseTemplate(text)
		if err != nil {
			return fmt.Errorf("template.data[%s]: %w", key, err)
		}
		templates[key] = parsed
	}
	if err := b.moveNamedToFrom(templates); err != nil {
		return err
	}
	keepsValues := b.in.Target.Template.keepsValues()
	if !keepsValues && b.plain != nil && b.onlyRenames(templates) {
		// References then say all that the entry of from would.
		b.out.Spec.From = nil
	}
	for key, t := range templates {
		if value, isNamed := b.named[t.renames]; isNamed {
			b.setValue(key, value)
		} else {
			b.setTemplate(key, t.rewrite(b.named))
		}
	}
	if !keepsValues {
		return nil
	}
	for key, value := range b.named {
		if templates[key] == nil {
			b.setValue(key, value)
		}
	}
	if len(b.out.Spec.From) > 0 && len(templates)+len(b.named) > 0 {
		b.out.Spec.IncludeAllFields = new(true)
	}
	return nil
}

// moveNamedToFrom gives an entry of from to each value that has no reference. A template that uses the dot as a
// whole needs that for all of them.
func (b *itemBuilder) moveNamedToFrom(templates map[string]*template) error {
	wholeDot := slices.ContainsFunc(slices.Collect(maps.Values(templates)), func(t *template) bool { return t.wholeDot })
	for _, key := range slices.Sorted(maps.Keys(b.named)) {
		if value := b.named[key]; wholeDot || value.reference() == "" {
			from, err := value.asFrom(key)
			if err != nil {
				return err
			}
			b.out.Spec.From, b.plain = append(b.out.Spec.From, from), nil
			delete(b.named, key)
		}
	}
	return nil
}

// onlyRenames reports whether each template is fixed text or one value. If so, it adds those of the plain item to
// the named values.
func (b *itemBuilder) onlyRenames(templates map[string]*template) bool {
	values := map[string]namedValue{}
	for _, t := range templates {
		if t.renames == "" && (t.wholeDot || len(t.uses) > 0) {
			return false
		}
		if _, isNamed := b.named[t.renames]; t.renames != "" && !isNamed {
			if values[t.renames] = (namedValue{field: onepassword.FieldRef{Item: *b.plain, Name: t.renames}}); values[t.renames].reference() == "" {
				return false
			}
		}
	}
	maps.Copy(b.named, values)
	return len(b.named) > 0
}

func (b *itemBuilder) setValue(key string, value namedValue) {
	if value.decode != "" {
		b.setTemplate(key, "{{ "+value.expression()+" }}")
		return
	}
	if b.out.Spec.Data == nil {
		b.out.Spec.Data = map[string]opv1.FieldSelector{}
	}
	b.out.Spec.Data[key] = opv1.FieldSelector(value.reference())
}

func (b *itemBuilder) setTemplate(key, text string) {
	spec := &b.out.Spec
	if spec.Template = cmp.Or(spec.Template, &opv1.SecretTemplate{}); spec.Template.Data == nil {
		spec.Template.Data = map[string]string{}
	}
	spec.Template.Data[key] = text
}
