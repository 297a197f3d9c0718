package convert

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

// placeValues decides under which of data, template.data and from each key of the Secret is written.
func (b *itemBuilder) placeValues() error {
	templates, err := b.in.Target.Template.parse()
	if err != nil {
		return err
	}
	for _, t := range templates {
		if strings.Contains(t.text, "romJson") {
			b.note("fromJson keeps the digits of a large number here, where External Secrets printed it as in 1e+06")
		}
	}
	keepsValues := b.in.Target.Template.keepsValues()
	if !keepsValues && !slices.ContainsFunc(slices.Collect(maps.Values(templates)), (*template).reads) {
		return errors.New("its templates read nothing from 1Password; write a plain Secret")
	}
	b.wholeItems = keepsValues && slices.ContainsFunc(b.out.Spec.From, func(from opv1.ItemSource) bool { return from.Environment == "" && !filters(from) })
	if err := b.moveNamedToFrom(templates); err != nil {
		return err
	}
	hasFrom := len(b.out.Spec.From) > 0
	if b.readsVariables() {
		b.out.Spec.From = []opv1.ItemSource{{Environment: opv1.EnvironmentID(b.store.environment)}}
	}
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
	if hasFrom && len(templates)+len(b.named) > 0 {
		b.out.Spec.IncludeAllFields = new(true)
	}
	return nil
}

// moveNamedToFrom gives an entry of from to each value that has no reference. A template that uses the dot as a
// whole needs that for all of them.
func (b *itemBuilder) moveNamedToFrom(templates map[string]*template) error {
	wholeDot := slices.ContainsFunc(slices.Collect(maps.Values(templates)), func(t *template) bool { return t.wholeDot })
	if !wholeDot && b.readsVariables() {
		return nil
	}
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

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// readsVariables reports whether all values are variables of an Environment that templates can read by their own names.
func (b *itemBuilder) readsVariables() bool {
	return len(b.out.Spec.From) == 0 && len(b.named) > 0 && !slices.ContainsFunc(slices.Collect(maps.Values(b.named)), func(v namedValue) bool {
		return !v.field.Item.IsEnvironment() || !identifier.MatchString(v.field.Name) || v.decode == opv1.EncodingBase64URL
	})
}

// onlyRenames reports whether each template is fixed text or one value. If so, it adds those of the plain item to
// the named values.
func (b *itemBuilder) onlyRenames(templates map[string]*template) bool {
	values := map[string]namedValue{}
	for _, t := range templates {
		if t.renames == "" && t.reads() {
			return false
		}
		if _, isNamed := b.named[t.renames]; t.renames != "" && !isNamed {
			values[t.renames] = namedValue{field: onepassword.FieldRef{Item: *b.plain, Name: t.renames}}
			if values[t.renames].reference() == "" {
				return false
			}
		}
	}
	maps.Copy(b.named, values)
	return len(b.named) > 0
}

func (b *itemBuilder) setValue(key string, value namedValue) {
	if value.decode != "" || value.field.Item.IsEnvironment() {
		b.setTemplate(key, "{{ "+strings.TrimPrefix(value.expression(), "$")+" }}")
		return
	}
	if b.out.Spec.Data == nil {
		b.out.Spec.Data = map[string]opv1.FieldSelector{}
	}
	b.out.Spec.Data[key] = opv1.FieldSelector(value.reference())
}

func (b *itemBuilder) setTemplate(key, text string) {
	spec := &b.out.Spec
	spec.Template = cmp.Or(spec.Template, &opv1.SecretTemplate{})
	if spec.Template.Data == nil {
		spec.Template.Data = map[string]string{}
	}
	spec.Template.Data[key] = text
}
