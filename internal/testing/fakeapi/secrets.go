package fakeapi

import (
	"cmp"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/managedfields"
	validfield "k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var requiredKeys = map[corev1.SecretType][]string{
	corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
	corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
	corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
}

// admitSecret gives a Secret its defaults and field managers, and validates it. before is nil for a new one.
func (s *Server) admitSecret(r Request, before, object client.Object) error {
	next, isSecret := object.(*corev1.Secret)
	if !isSecret {
		return nil
	}
	for key, value := range next.StringData {
		if next.Data == nil {
			next.Data = map[string][]byte{}
		}
		next.Data[key] = []byte(value)
	}
	next.StringData, next.Type = nil, cmp.Or(next.Type, corev1.SecretTypeOpaque)
	last, _ := before.(*corev1.Secret)
	if errs := validateSecret(last, next); len(errs) > 0 {
		return apierrors.NewInvalid(r.kind.GroupKind(), next.Name, errs)
	}

	fields, err := managedfields.NewDefaultFieldManager(managedfields.NewDeducedTypeConverter(), s.scheme, s.scheme, s.scheme, r.kind, r.kind.GroupVersion(), "", nil)
	if err != nil {
		return err
	}
	program, _, _ := strings.Cut(r.UserAgent(), "/")
	managed, err := fields.Update(cmp.Or(last.DeepCopy(), &corev1.Secret{TypeMeta: next.TypeMeta}), next.DeepCopy(), cmp.Or(r.URL.Query().Get("fieldManager"), program))
	if err == nil {
		next.ManagedFields = managed.(*corev1.Secret).ManagedFields
	}
	return err
}

func validateSecret(last, next *corev1.Secret) validfield.ErrorList {
	errs, data, size := validation.ValidateObjectMeta(&next.ObjectMeta, true, validation.NameIsDNSSubdomain, validfield.NewPath("metadata")), validfield.NewPath("data"), 0
	for _, value := range next.Data {
		size += len(value)
	}
	if size > corev1.MaxSecretSize {
		errs = append(errs, validfield.TooLong(data, "", corev1.MaxSecretSize))
	}
	for _, key := range requiredKeys[next.Type] {
		if value, ok := next.Data[key]; !ok || (key == corev1.DockerConfigJsonKey && !json.Valid(value)) {
			errs = append(errs, validfield.Required(data.Key(key), ""))
		}
	}
	if last == nil {
		return errs
	}
	if ptr.Deref(last.Immutable, false) && (!ptr.Deref(next.Immutable, false) || !equality.Semantic.DeepEqual(last.Data, next.Data)) {
		errs = append(errs, validfield.Forbidden(data, "field is immutable when `immutable` is set"))
	}
	return append(errs, validation.ValidateImmutableField(next.Type, last.Type, validfield.NewPath("type"))...)
}
