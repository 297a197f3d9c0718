package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/glob"
)

// The functions in this file turn selectors of namespaces into names and globs.

var everything = []string{"*"}

var errLabels = errors.New("the operator cannot read the labels of namespaces; select them by " + corev1.LabelMetadataName + ", or list them by name")

// byName returns the namespaces of a selector that looks only at their names.
func byName(selector metav1.LabelSelector) (opv1.NamespaceSelection, error) {
	requirements := selector.MatchExpressions
	for key, value := range selector.MatchLabels {
		requirements = append(requirements, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	s := opv1.NamespaceSelection{Namespaces: everything}
	for _, r := range requirements {
		switch {
		case r.Key != corev1.LabelMetadataName, r.Operator == metav1.LabelSelectorOpDoesNotExist:
			return s, errLabels
		case r.Operator == metav1.LabelSelectorOpNotIn:
			s.Except = append(s.Except, r.Values...)
		case r.Operator == metav1.LabelSelectorOpIn:
			s.Namespaces = slices.DeleteFunc(slices.Clone(r.Values), func(name string) bool {
				return !slices.Equal(s.Namespaces, everything) && !slices.Contains(s.Namespaces, name)
			})
		}
	}
	if !slices.Equal(s.Namespaces, everything) {
		s.Namespaces, s.Except = without(s.Namespaces, s.Except), nil
	}
	return s, nil
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// union returns the namespaces that are listed, or that any selector has, as one selection.
func union(names []string, selectors []metav1.LabelSelector) (opv1.NamespaceSelection, error) {
	var all *opv1.NamespaceSelection
	for _, selector := range selectors {
		switch s, err := byName(selector); {
		case err != nil:
			return s, err
		case !slices.Equal(s.Namespaces, everything):
			names = append(names, without(s.Namespaces, names)...)
		case all == nil:
			all = &s
		default:
			all.Except = without(all.Except, without(all.Except, s.Except))
		}
	}
	if all == nil {
		return opv1.NamespaceSelection{Namespaces: append([]string{}, names...)}, nil
	}
	all.Except = slices.DeleteFunc(all.Except, glob.List(names).Match)
	return *all, nil
}

var simpleRegexp = regexp.MustCompile(`^(\^?)((?:[-a-z0-9]|\.[*+]?)+)(\$?)$`)

// sharedWith returns the namespaces of a ClusterSecretStore's conditions.
func sharedWith(spec storeSpec) (opv1.NamespaceSelection, error) {
	if len(spec.Conditions) == 0 {
		return opv1.NamespaceSelection{Namespaces: everything}, nil
	}
	var globs []string
	var selectors []metav1.LabelSelector
	for _, condition := range spec.Conditions {
		globs = append(globs, condition.Namespaces...)
		if condition.NamespaceSelector != nil {
			selectors = append(selectors, *condition.NamespaceSelector)
		}
		for _, expression := range condition.NamespaceRegexes {
			parts := simpleRegexp.FindStringSubmatch(expression)
			if parts == nil {
				return opv1.NamespaceSelection{}, fmt.Errorf("the expression %q cannot be written as a glob; write a SecretsCluster whose shareWith lists the namespaces", expression)
			}
			unanchored := map[string]string{"": "*"}
			pattern := unanchored[parts[1]] + strings.NewReplacer(".*", "*", ".+", "?*", ".", "?").Replace(parts[2]) + unanchored[parts[3]]
			globs = append(globs, strings.ReplaceAll(pattern, "**", "*"))
		}
	}
	return union(globs, selectors)
}

// copiedItem converts a ClusterExternalSecret, into an item in the operator's namespace with copyTo.
func (s *source) copiedItem() ([]metav1.Object, error) {
	in, err := decodeSpec[clusterExternalSecretSpec](s.spec)
	if in.Selector != nil {
		in.Selectors = append(in.Selectors, *in.Selector)
	}
	copyTo, selectErr := union(in.Namespaces, in.Selectors)
	if err = cmp.Or(err, selectErr); err != nil {
		return nil, err
	}
	s.spec, s.meta = in.Spec, metav1.ObjectMeta{
		Name: cmp.Or(in.Name, s.meta.Name), Namespace: s.OperatorNamespace, Labels: in.Metadata.Labels, Annotations: in.Metadata.Annotations,
	}
	if ref := (struct{ SecretStoreRef storeRef }{}); json.Unmarshal(in.Spec, &ref) != nil || ref.SecretStoreRef.Kind != KindClusterStore {
		return nil, errors.New("it reads through each namespace's own store; write an item for each namespace")
	}
	item, err := s.item()
	if err != nil {
		return nil, err
	}
	item.Spec.CopyTo = &copyTo
	if !glob.List(copyTo.Namespaces).Match(s.OperatorNamespace) || slices.Contains(copyTo.Except, s.OperatorNamespace) {
		s.note("the item is in the operator's namespace, %s, which now gets the Secret too", s.OperatorNamespace)
	}
	return []metav1.Object{item}, nil
}
