package render

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/secretscluster/operator/internal/failure"
)

var notInKey = regexp.MustCompile(`[^-._a-zA-Z0-9]+`)

// keyFor makes a Secret key of a label as the official operator does. It may be empty.
func keyFor(label string) string {
	key := strings.ReplaceAll(strings.Trim(notInKey.ReplaceAllString(label, " "), " "), " ", "-")
	return key[:min(len(key), validation.DNS1123SubdomainMaxLength)]
}

func checkKey(key string) error {
	if len(validation.IsConfigMapKey(key)) > 0 {
		return invalid("a Secret key has up to 253 letters, digits, '-', '_' and '.', and does not start with '..'")
	}
	return nil
}

// freeKey returns the key for a label of itemPath, unless there is none, or something that overrides it has it.
func (b *builder) freeKey(label string) (string, bool) {
	key := keyFor(label)
	value, inFrom := b.flat[key]
	return key, (!inFrom || (value.empty() && !b.plan.keepEmpty)) && b.isFree(key, label)
}

// isFree reports whether a key is valid, and in neither data nor template.data.
func (b *builder) isFree(key, label string) bool {
	if key == "." || strings.HasPrefix(key, "..") {
		b.warn("%q is left out, as Kubernetes refuses that key; rename it, or pick it with spec.data", label)
		return false
	}
	_, selected := b.plan.selectors[key]
	_, rendered := b.plan.templates[key]
	return key != "" && !selected && !rendered
}

// addWholeItem follows the official operator: URLs, then fields over them, then files in the keys left.
func (b *builder) addWholeItem() error {
	item := b.Primary
	values := map[string]string{}
	for _, url := range urlParts(item) {
		if key, ok := b.freeKey(url.label); ok && (url.value != "" || b.plan.keepEmpty) {
			values[key] = url.value
		}
	}
	fromField := map[string]bool{}
	for _, field := range item.Fields {
		key, ok := b.freeKey(field.Label)
		if !ok || field.Derived || (field.Value == "" && !b.plan.keepEmpty) {
			continue
		}
		if fromField[key] {
			b.warn("several fields give the key %q, and the last one is used; pick one with spec.data as SECTION/LABEL", key)
		}
		values[key], fromField[key] = field.Value, true
	}

	var errs []error
	for key, value := range values {
		errs = append(errs, b.put(key, value))
	}
	for _, file := range item.Files {
		key, ok := b.freeKey(file.Name)
		if _, taken := b.Data[key]; !ok || taken {
			continue
		}
		content, err := b.fetchForKey(item, file)
		if err == nil && (len(content) > 0 || b.plan.keepEmpty) {
			err = b.put(key, content)
		}
		errs = append(errs, err)
	}
	return failure.Join(errs...)
}
