// Package pushplan decides what a OnePasswordPush writes to its 1Password item. It does no I/O.
package pushplan

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
)

// maxFields bounds the size of a push's status.
const maxFields = 500

// Wanted is what a push asks its item to hold.
type Wanted struct {
	// Values holds the Secret's values, encoded, by field label. Only a key that spec.data does not name may be empty.
	Values map[string]string

	push   *opv1.OnePasswordPush
	secret *corev1.Secret
	// keys holds the Secret's key for each label of Values.
	keys map[string]string
}

// Tag returns the tag that marks an item as a push's.
func Tag(push *opv1.OnePasswordPush) string {
	return opv1.TagPushPrefix + push.Namespace + "/" + push.Name
}

// hasTag reports whether an item exists, and has that tag.
func (w Wanted) hasTag(item *onepassword.Item) bool {
	return item != nil && onepassword.NewTagSet(item.Tags).Has(Tag(w.push))
}

func (w Wanted) tags() []string { return append([]string{Tag(w.push)}, w.push.Spec.Tags...) }

// Want checks a push and its Secret, which is nil if it does not exist. inputs names the Secrets that the
// namespace's SecretsClusters use as their token or credentials.
func Want(push *opv1.OnePasswordPush, secret *corev1.Secret, inputs []string) (Wanted, error) {
	w := Wanted{Values: map[string]string{}, push: push, secret: secret, keys: map[string]string{}}
	if err := CheckSpec(push); err != nil || push.Spec.SecretName == "" {
		return w, err
	}
	if err := checkSecret(push.Spec.SecretName, secret, inputs); err != nil {
		return w, err
	}
	return w, w.addValues()
}

// CheckSpec makes the checks that the CRD cannot.
func CheckSpec(push *opv1.OnePasswordPush) error {
	if slices.ContainsFunc(push.Spec.Tags, func(tag string) bool {
		return strings.HasPrefix(strings.ToLower(strings.ToUpper(onepassword.Normalize(tag))), opv1.TagPushPrefix)
	}) {
		return failure.New(opv1.ReasonItemConflict, "tags that start with %s say which push an item belongs to; remove them from spec.tags", opv1.TagPushPrefix)
	}
	taken := sets.KeySet(push.Spec.Generate)
	for _, label := range push.Spec.Data {
		taken.Insert(string(label))
	}
	for _, label := range slices.Sorted(maps.Keys(push.Spec.Generate)) {
		recipe := push.Spec.Generate[label]
		if err := checkRecipe(label, recipe); err != nil {
			return err
		}
		if previous := string(recipe.PreviousField); taken.Has(previous) {
			return failure.New(opv1.ReasonInvalidRecipe, "the push already writes %q, the previousField of generate[%s]; choose a label of its own", previous, label)
		} else if previous != "" {
			taken.Insert(previous)
		}
	}
	return nil
}

func checkSecret(name string, secret *corev1.Secret, inputs []string) error {
	switch {
	case secret == nil:
		return failure.New(opv1.ReasonSecretNotFound, "Secret %q does not exist; create it, or correct spec.secretName", name)
	case secret.Type == corev1.SecretTypeServiceAccountToken, secret.Type == corev1.SecretTypeBootstrapToken:
		return invalid("Secret %q grants access to the cluster, so it is not pushed; name another in spec.secretName", name)
	case secret.Type == opv1.SecretTypePreviousData:
		return invalid("Secret %q holds the previous data of a OnePasswordItem, so it is not pushed; name another in spec.secretName", name)
	case slices.Contains(inputs, name),
		slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return secretplan.IsOwnerOfKind(o, opv1.KindSecretsCluster) }):
		return invalid("Secret %q holds a SecretsCluster's token or credentials, so it is not pushed; name another in spec.secretName", name)
	case len(secret.Data) > maxFields:
		return invalid("Secret %q has more than %d keys; split it", name, maxFields)
	}
	return nil
}

func (w Wanted) addValues() error {
	spec, data := &w.push.Spec, w.secret.Data
	all, keys := slices.Sorted(maps.Keys(data)), slices.Sorted(maps.Keys(spec.Data))
	if len(keys) == 0 {
		keys = all
	}
	filled := false
	for _, key := range keys {
		value, exists := data[key]
		label := cmp.Or(string(spec.Data[key]), key)
		switch {
		case !exists:
			return failure.New(opv1.ReasonSecretNotFound, "Secret %q has no key %q, only %s; add it, or correct spec.data", spec.SecretName, key, failure.Names(all))
		case len(value) == 0 && len(spec.Data) > 0:
			return w.emptyKey(key)
		case w.generates(label):
			return invalid("the field %q is in spec.generate and a key of Secret %q too; pick the other keys with spec.data", label, spec.SecretName)
		case spec.Encode == opv1.EncodingBase64:
			w.Values[label] = base64.StdEncoding.EncodeToString(value)
		case !utf8.Valid(value):
			return invalid("key %q of Secret %q is not UTF-8 text, which is all that a field can hold; set spec.encode: Base64", key, spec.SecretName)
		default:
			w.Values[label] = string(value)
		}
		w.keys[label], filled = key, filled || len(value) > 0
	}
	if !filled {
		return invalid("Secret %q has no values, so nothing is pushed; fill it, or correct spec.secretName", spec.SecretName)
	}
	return nil
}

func (w Wanted) emptyKey(key string) error {
	return invalid("key %q of Secret %q is empty, and a push never blanks a field; fill it, or pick the other keys with spec.data", key, w.secret.Name)
}

// syncedBy returns the OnePasswordItem that last wrote a label's key, if any, and the record of that write.
func (w Wanted) syncedBy(label string) (string, secretplan.Record) {
	if name := w.secret.Annotations[opv1.AnnotationOwner]; name != "" {
		return name, secretplan.RecordOf(w.secret)
	}
	for name, part := range secretplan.Parts(w.secret) {
		if slices.Contains(part.Keys, w.keys[label]) && !part.Released {
			return name, secretplan.RecordOf(secretplan.ViewOf(name, w.secret, nil))
		}
	}
	return "", secretplan.Record{}
}

// Names reports whether the push asks for a field.
func (w Wanted) Names(label string) bool {
	_, copied := w.Values[label]
	return copied || w.generates(label)
}

// generates reports whether a field holds a generated value, the one before it, or a record of its rotation.
func (w Wanted) generates(label string) bool {
	for name, recipe := range w.push.Spec.Generate {
		if label == name || label == stampLabel(name) || label == holdsLabel(name) || (label != "" && label == string(recipe.PreviousField)) {
			return true
		}
	}
	return false
}

func invalid(format string, args ...any) error {
	return failure.New(opv1.ReasonInvalidSecret, format, args...)
}
