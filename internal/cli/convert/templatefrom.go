package convert

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
)

// inlineTemplates moves the templates of templateFrom to data, which overrides them.
func (s *source) inlineTemplates(t *secretTemplate) error {
	texts := map[string]string{}
	for _, from := range t.TemplateFrom {
		if err := errors.Join(oneOf("templateFrom.target", from.Target, "Data"), oneOf("valuesDecodingStrategy", from.ValuesDecodingStrategy, "None"),
			unset("templateFrom.secret", from.Secret, "move its templates under template.data")); err != nil {
			return err
		}
		if from.ConfigMap != nil {
			if err := s.inlineConfigMap(*from.ConfigMap, texts); err != nil {
				return err
			}
		}
		if from.Literal != "" {
			if err := s.splitKeysAndValues(from.Literal, texts); err != nil {
				return err
			}
		}
	}
	maps.Copy(texts, t.texts())
	t.Data, t.TemplateFrom = map[string]*string{}, nil
	for key, text := range texts {
		t.Data[key] = &text
	}
	return nil
}

func (s *source) inlineConfigMap(ref templateRef, texts map[string]string) error {
	found := slices.DeleteFunc(slices.Clone(s.configMaps), func(m located[corev1.ConfigMap]) bool {
		return m.value.Name != ref.Name || !mayMeet(m.Namespace, s.Namespace)
	})
	if near := slices.DeleteFunc(slices.Clone(found), func(m located[corev1.ConfigMap]) bool { return m.Dir() != s.Dir() }); len(near) > 0 {
		found = near
	}
	switch {
	case len(found) == 0:
		return fmt.Errorf("templateFrom names ConfigMap %q, which is not in the input; add its file with -f, or if kustomize generates it, "+
			"move its templates under template.data", ref.Name)
	case slices.ContainsFunc(found, func(m located[corev1.ConfigMap]) bool { return !maps.Equal(m.value.Data, found[0].value.Data) }):
		return fmt.Errorf("the input has several ConfigMaps %q that differ; convert the directory of each by itself", ref.Name)
	}
	for _, item := range ref.Items {
		text, exists := found[0].value.Data[item.Key]
		if !exists {
			return fmt.Errorf("ConfigMap %q has no key %q", ref.Name, item.Key)
		} else if item.TemplateAs != "KeysAndValues" {
			texts[item.Key] = text
		} else if err := s.splitKeysAndValues(text, texts); err != nil {
			return err
		}
	}
	s.note("the templates of ConfigMap %q are now in the item, so edit them there", ref.Name)
	return nil
}

var (
	action       = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	actionNumber = regexp.MustCompile(`zzaction(\d+)zz`)
	// quoting makes a value safe for YAML, and so is undone when that is read.
	quoting = regexp.MustCompile(`^(\{\{[^{}]*?)\s*\|\s*(?:quote|squote|toJson)(\s*-?\}\})$`)
)

// splitKeysAndValues adds a template for each key of a template that gives a YAML map.
func (s *source) splitKeysAndValues(text string, texts map[string]string) error {
	errShape := errors.New("templateFrom gives keys that depend on the values; write a template for each key under template.data")
	var actions []string
	var byKey map[string]yaml.Node
	if yaml.Unmarshal([]byte(action.ReplaceAllStringFunc(text, func(found string) string {
		actions = append(actions, found)
		return fmt.Sprintf("zzaction%dzz", len(actions)-1)
	})), &byKey) != nil {
		return errShape
	}
	for key, node := range byKey {
		value := actionNumber.ReplaceAllStringFunc(node.Value, func(word string) string {
			if at, _ := strconv.Atoi(actionNumber.FindStringSubmatch(word)[1]); at < len(actions) {
				return actions[at]
			}
			return word
		})
		if _, err := parseTemplate(value); err != nil || node.Kind != yaml.ScalarNode || actionNumber.MatchString(key) || strings.Contains(value, "indent ") {
			return errShape
		}
		texts[key] = value
		if node.Style == 0 && quoting.MatchString(value) {
			texts[key] = quoting.ReplaceAllString(value, "$1$2")
		} else if value != node.Value {
			s.note("External Secrets read the result of templateFrom as YAML, which changes a value with quotes, ' #' or line breaks; " +
				"the item takes each value as it is")
		}
	}
	return nil
}
