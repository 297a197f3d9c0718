package preview

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// check makes those of the API server's checks that rendering does not repeat.
func check(item *opv1.OnePasswordItem, object []byte) error {
	policy := item.Spec.DeletionPolicy
	switch {
	case item.APIVersion != opv1.GroupVersion.String() || item.Kind != opv1.KindOnePasswordItem:
		return fmt.Errorf("write apiVersion: %s and kind: %s", opv1.GroupVersion, opv1.KindOnePasswordItem)
	case len(validation.IsDNS1123Subdomain(item.Name)) > 0 || len(validation.IsDNS1123Subdomain(item.SecretName())) > 0:
		return errors.New("metadata.name and spec.secretName take lower-case letters, digits, '-' and '.'")
	case policy != "" && policy != opv1.DeletionPolicyDelete && policy != opv1.DeletionPolicyRetain:
		return errors.New("spec.deletionPolicy is Delete or Retain")
	case item.Spec.SecretsClusterRef != nil && item.Spec.SecretsClusterRef.Name == "":
		return errors.New("spec.secretsClusterRef needs a name")
	case !slices.Contains([]opv1.WritePolicy{opv1.WritePolicySync, opv1.WritePolicyMerge, opv1.WritePolicyCreateOnce}, item.WritePolicy()):
		return errors.New("spec.writePolicy is Sync, Merge or CreateOnce")
	case item.Spec.Immutable && item.WritePolicy() != opv1.WritePolicyCreateOnce:
		return errors.New("an immutable Secret cannot follow 1Password; add writePolicy: CreateOnce, or remove immutable")
	}

	// The typed item cannot tell an empty field from an absent one.
	var raw struct{ Spec map[string]json.RawMessage }
	err := json.Unmarshal(object, &raw)
	for _, field := range []string{"itemPath", "secretName", "deletionPolicy", "writePolicy"} {
		if string(raw.Spec[field]) == `""` {
			return fmt.Errorf("spec.%s is empty; give it a value, or remove it", field)
		}
	}
	return errors.Join(err, checkSizes(item.Spec))
}

// checkSizes repeats the bounds of the CRD.
func checkSizes(spec opv1.OnePasswordItemSpec) error {
	template, propagate := ptr.Deref(spec.Template, opv1.SecretTemplate{}), ptr.Deref(spec.Propagate, opv1.Propagation{})
	tooLong := func(s opv1.FieldSelector) bool { return utf8.RuneCountInString(string(s)) > 1024 }
	switch {
	case spec.Data != nil && len(spec.Data) == 0, template.Data != nil && len(template.Data) == 0:
		return errors.New("data has no keys; give it some, or remove it")
	case max(len(spec.Data), len(template.Data)) > 500:
		return errors.New("data and template.data take up to 500 keys each; split the Secret")
	case max(len(template.Labels), len(template.Annotations), len(propagate.Labels), len(propagate.Annotations)) > 100:
		return errors.New("the labels and annotations of template and propagate take up to 100 entries each")
	case slices.ContainsFunc(slices.Collect(maps.Values(spec.Data)), tooLong):
		return errors.New("a value of data takes up to 1,024 characters; use IDs")
	case spec.From != nil && len(spec.From) == 0:
		return errors.New("from has no entries; give it some, or remove it")
	case len(spec.From) > 100, slices.ContainsFunc(spec.From, func(s opv1.ItemSource) bool { return max(len(s.Tags), len(s.Rename)) > 20 }):
		return errors.New("from takes up to 100 entries, each with up to 20 tags and 20 rename rules")
	}
	return nil
}
