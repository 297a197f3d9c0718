package secretplan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/glob"
)

// This file decides the labels and annotations that an item asks to have on its Secret.

// trackingKeys are how deployment tools recognise their objects. A Secret that had them would be pruned.
var trackingKeys = glob.List{
	"applyset.kubernetes.io/*", "*.toolkit.fluxcd.io/*", "meta.helm.sh/*", "helm.sh/*", "kubectl.kubernetes.io/*",
	"app.kubernetes.io/instance", "app.kubernetes.io/managed-by",
	"argocd.argoproj.io/instance", "argocd.argoproj.io/tracking-id",
}

// MetadataDefaults are the globs that the operator's flags add to every item's spec.propagate.
type MetadataDefaults struct {
	Labels, Annotations glob.List
}

// Metadata is what an item asks to have on its Secret.
type Metadata struct {
	Labels, Annotations map[string]string
	// Warnings describe what may surprise.
	Warnings []string
}

// WantedMetadata returns what is propagated, with the template's metadata over it.
func WantedMetadata(item *opv1.OnePasswordItem, defaults MetadataDefaults) (Metadata, error) {
	template, m := ptr.Deref(item.Spec.Template, opv1.SecretTemplate{}), propagatedBy(item, defaults)
	for key, value := range template.Labels {
		m.Labels[key] = string(value)
	}
	for key, value := range template.Annotations {
		if isOwnKey(key) {
			return Metadata{}, failure.New(opv1.ReasonInvalidSecret,
				"template.annotations: the operator sets the Secret's %s annotations; remove them", opv1.AnnotationPrefix)
		}
		m.Annotations[key] = value
		if strings.Contains(value, "{{") {
			m.Warnings = append(m.Warnings, fmt.Sprintf(
				"template.annotations[%s] has {{, but annotations are not templates, so it is written as it is", key))
		}
	}
	slices.Sort(m.Warnings)

	path := field.NewPath("template")
	errs := slices.Concat(
		metavalidation.ValidateLabels(m.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(m.Annotations, path.Child("annotations")))
	if len(errs) > 0 {
		first := slices.MinFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
		return Metadata{}, failure.New(opv1.ReasonInvalidSecret, "%.600s; correct it", first.Error())
	}
	return m, nil
}

func propagatedBy(item *opv1.OnePasswordItem, defaults MetadataDefaults) Metadata {
	propagate := ptr.Deref(item.Spec.Propagate, opv1.Propagation{})
	return Metadata{
		Labels:      propagated(item.Labels, slices.Concat(defaults.Labels, propagate.Labels)),
		Annotations: propagated(item.Annotations, slices.Concat(defaults.Annotations, propagate.Annotations)),
	}
}

func isOwnKey(key string) bool { return strings.HasPrefix(key, opv1.AnnotationPrefix) }

func propagated(from map[string]string, globs glob.List) map[string]string {
	copied := map[string]string{}
	for key, value := range from {
		if !isOwnKey(key) && globs.Match(key) && (!trackingKeys.Match(key) || slices.Contains(globs, key)) {
			copied[key] = value
		}
	}
	return copied
}

// Apply sets the metadata, and removes what was set earlier and is no longer wanted. The rest stays.
func (m Metadata) Apply(secret *metav1.ObjectMeta) { m.ApplyListed(secret, secret) }

// ApplyListed is like Apply, with the list of what was set kept in the annotations of another object.
func (m Metadata) ApplyListed(target, list *metav1.ObjectMeta) {
	labels, annotations := list.Annotations[opv1.AnnotationManagedLabels], list.Annotations[opv1.AnnotationManagedAnnotations]
	target.Labels = replaceEntries(target.Labels, labels, m.Labels)
	target.Annotations = replaceEntries(target.Annotations, annotations, m.Annotations)
	SetOrRemove(list, opv1.AnnotationManagedLabels, strings.Join(slices.Sorted(maps.Keys(m.Labels)), ","))
	SetOrRemove(list, opv1.AnnotationManagedAnnotations, strings.Join(slices.Sorted(maps.Keys(m.Annotations)), ","))
}

func replaceEntries(current map[string]string, managed string, wanted map[string]string) map[string]string {
	if current == nil {
		current = map[string]string{}
	}
	for key := range strings.SplitSeq(managed, ",") {
		delete(current, key)
	}
	maps.Copy(current, wanted)
	return current
}

// SetOrRemove sets an annotation, or removes it if the value is empty.
func SetOrRemove(secret *metav1.ObjectMeta, annotation, value string) {
	if value == "" {
		delete(secret.Annotations, annotation)
		return
	}
	metav1.SetMetaDataAnnotation(secret, annotation, value)
}

// IsTrackingKey reports whether a label or an annotation is a known deployment tool's.
func IsTrackingKey(key string) bool { return trackingKeys.Match(key) }

// DropCopiedTracking removes the tracking keys that a Secret's former writer has copied from its own object, which the
// item has replaced. With them, the Secret would be pruned once it has no owner.
func DropCopiedTracking(secret, item *metav1.ObjectMeta) {
	drop := func(from, original map[string]string, list string) {
		wanted := strings.Split(secret.Annotations[list], ",")
		maps.DeleteFunc(from, func(key, _ string) bool {
			_, copied := original[key]
			return copied && IsTrackingKey(key) && !slices.Contains(wanted, key)
		})
	}
	drop(secret.Labels, item.Labels, opv1.AnnotationManagedLabels)
	drop(secret.Annotations, item.Annotations, opv1.AnnotationManagedAnnotations)
}
