package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// Use is how a workload uses one Secret.
type Use struct {
	Secret string
	// Keys are those that it takes. Without any, it takes all.
	Keys []string
	// Optional means that a container can start without the Secret.
	Optional bool
}

// Takes reports whether the workload takes one of some keys. No keys stand for any.
func (u Use) Takes(keys []string) bool {
	return len(keys) == 0 || len(u.Keys) == 0 || slices.ContainsFunc(u.Keys, func(key string) bool { return slices.Contains(keys, key) })
}

// UseOf returns how the workload uses one of its Secrets. One that it only names in an annotation counts as a whole.
func (w Workload) UseOf(secret string) Use {
	for _, use := range w.podUses() {
		if use.Secret == secret {
			return use
		}
	}
	return Use{Secret: secret}
}

// Requires reports whether the workload's pods cannot start without a Secret, and without which of its keys.
func (w Workload) Requires(secret string) (required bool, keys []string) {
	for _, reference := range w.references() {
		if reference.Secret == secret && !reference.Optional {
			required, keys = true, append(keys, reference.Keys...)
		}
	}
	slices.Sort(keys)
	return required || !w.UseOf(secret).Optional, slices.Compact(keys)
}

// Secrets returns the names of the Secrets that the workload uses, sorted.
func (w Workload) Secrets() []string {
	names := []string{SecretName(w.annotation(opv1.AnnotationItemName)), w.Request().Name}
	for _, reference := range w.references() {
		names = append(names, reference.Secret)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// podUses joins the references to each Secret.
func (w Workload) podUses() (uses []Use) {
	references := w.references()
	slices.SortFunc(references, func(a, b Use) int { return strings.Compare(a.Secret, b.Secret) })
	for _, reference := range references {
		if len(uses) == 0 || uses[len(uses)-1].Secret != reference.Secret {
			uses = append(uses, reference)
			continue
		}
		use := &uses[len(uses)-1]
		use.Optional = use.Optional || reference.Optional
		if len(use.Keys) == 0 || len(reference.Keys) == 0 {
			use.Keys = nil
		} else {
			use.Keys = append(use.Keys, reference.Keys...)
		}
	}
	return uses
}

func (w Workload) references() (found []Use) {
	add := func(secret string, optional *bool, items ...corev1.KeyToPath) {
		use := Use{Secret: secret, Optional: ptr.Deref(optional, false)}
		for _, item := range items {
			use.Keys = append(use.Keys, item.Key)
		}
		found = append(found, use)
	}
	pod := &w.Template.Spec
	for _, c := range slices.Concat(pod.Containers, pod.InitContainers) {
		for _, env := range c.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				ref := env.ValueFrom.SecretKeyRef
				add(ref.Name, ref.Optional, corev1.KeyToPath{Key: ref.Key})
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				add(from.SecretRef.Name, from.SecretRef.Optional)
			}
		}
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			add(volume.Secret.SecretName, volume.Secret.Optional, volume.Secret.Items...)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.Secret != nil {
				add(source.Secret.Name, source.Secret.Optional, source.Secret.Items...)
			}
		}
	}
	return found
}

// asVolume returns the smallest part of a pod that has the same use.
func (u Use) asVolume() corev1.Volume {
	source := &corev1.SecretVolumeSource{SecretName: u.Secret, Optional: new(u.Optional)}
	for _, key := range u.Keys {
		source.Items = append(source.Items, corev1.KeyToPath{Key: key})
	}
	return corev1.Volume{VolumeSource: corev1.VolumeSource{Secret: source}}
}
