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
	// AtStart means that a container keeps the values that it has started with. Only mounted files follow the Secret,
	// and not those with a subPath.
	AtStart bool
}

// Takes reports whether the workload takes one of some keys. No keys stand for any.
func (u Use) Takes(keys []string) bool {
	return len(keys) == 0 || len(u.Keys) == 0 || slices.ContainsFunc(u.Keys, func(key string) bool { return slices.Contains(keys, key) })
}

// UseOf returns how the workload uses one of its Secrets. One that it only names in an annotation counts as a whole.
func (w Workload) UseOf(secret string) Use {
	for _, use := range joined(w.references()) {
		if use.Secret == secret {
			return use
		}
	}
	return Use{Secret: secret}
}

// UseAtStart returns what the workload's containers read of a Secret only when they start, if there is anything.
func (w Workload) UseAtStart(secret string) (_ Use, found bool) {
	uses := joined(slices.DeleteFunc(w.references(), func(use Use) bool { return use.Secret != secret || !use.AtStart }))
	if len(uses) == 0 {
		return Use{}, false
	}
	return uses[0], true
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

// joined joins the references to each Secret.
func joined(references []Use) (uses []Use) {
	slices.SortFunc(references, func(a, b Use) int { return strings.Compare(a.Secret, b.Secret) })
	for _, reference := range references {
		if len(uses) == 0 || uses[len(uses)-1].Secret != reference.Secret {
			uses = append(uses, reference)
			continue
		}
		use := &uses[len(uses)-1]
		use.Optional = use.Optional || reference.Optional
		use.AtStart = use.AtStart || reference.AtStart
		if len(use.Keys) == 0 || len(reference.Keys) == 0 {
			use.Keys = nil
		} else {
			use.Keys = slices.Sorted(slices.Values(slices.Concat(use.Keys, reference.Keys)))
		}
	}
	return uses
}

func (w Workload) references() (found []Use) {
	add := func(secret string, atStart bool, optional *bool, items ...corev1.KeyToPath) {
		use := Use{Secret: secret, Optional: ptr.Deref(optional, false), AtStart: atStart}
		for _, item := range items {
			use.Keys = append(use.Keys, item.Key)
		}
		found = append(found, use)
	}
	pod := &w.Template.Spec
	fixed := []string{readAtStart}
	for _, c := range slices.Concat(pod.Containers, pod.InitContainers) {
		for _, mount := range c.VolumeMounts {
			if mount.SubPath != "" || mount.SubPathExpr != "" {
				fixed = append(fixed, mount.Name)
			}
		}
		for _, env := range c.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				ref := env.ValueFrom.SecretKeyRef
				add(ref.Name, true, ref.Optional, corev1.KeyToPath{Key: ref.Key})
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				add(from.SecretRef.Name, true, from.SecretRef.Optional)
			}
		}
	}
	for _, volume := range pod.Volumes {
		atStart := slices.Contains(fixed, volume.Name)
		if volume.Secret != nil {
			add(volume.Secret.SecretName, atStart, volume.Secret.Optional, volume.Secret.Items...)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.Secret != nil {
				add(source.Secret.Name, atStart, source.Secret.Optional, source.Secret.Items...)
			}
		}
	}
	return found
}

// readAtStart is the name of each volume of asVolumes that stands for a use with AtStart. No real volume can have it.
const readAtStart = "read at start"

// asVolumes returns the smallest part of a pod that has the same uses.
func (w Workload) asVolumes() (volumes []corev1.Volume) {
	for _, name := range []string{"", readAtStart} {
		others := func(use Use) bool { return use.AtStart != (name == readAtStart) }
		for _, use := range joined(slices.DeleteFunc(w.references(), others)) {
			source := &corev1.SecretVolumeSource{SecretName: use.Secret, Optional: new(use.Optional)}
			for _, key := range use.Keys {
				source.Items = append(source.Items, corev1.KeyToPath{Key: key})
			}
			volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: source}})
		}
	}
	return volumes
}
