// Package workload gives one view of Deployments, StatefulSets, DaemonSets, CronJobs and Argo Rollouts: which
// Secrets they use, which they ask for, and whether they roll.
package workload

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// Workload is an object of one of the Kinds, or an Argo Rollout.
type Workload struct {
	client.Object
	Kind     *Kind
	Template *corev1.PodTemplateSpec
	// TemplateOf is the Deployment that holds a Rollout's Template, if its workloadRef names one.
	TemplateOf client.Object
	// TemplateFor names a Rollout whose workloadRef is this Deployment.
	TemplateFor string
}

// Of returns the view of an object, and whether it is a workload.
func Of(object client.Object) (Workload, bool) {
	for _, kind := range allKinds {
		if reflect.TypeOf(object) == reflect.TypeOf(kind.object) {
			return kind.view(object), true
		}
	}
	return Workload{}, false
}

// OfPod returns the view of a pod, which the operator never reads.
func OfPod(pod *corev1.Pod) Workload {
	return Workload{Object: pod, Kind: &Kind{Name: "Pod"}, Template: &corev1.PodTemplateSpec{Spec: pod.Spec}}
}

// OfJob does the same for a Job.
func OfJob(job *batchv1.Job) Workload {
	return Workload{Object: job, Kind: &Kind{Name: "Job"}, Template: &job.Spec.Template}
}

// ReferencedDeployment returns the name of the Deployment that a Rollout takes its template from, or "".
func (w Workload) ReferencedDeployment() string {
	if rollout, ok := w.Object.(*Rollout); ok && rollout.Spec.WorkloadRef.Kind == "Deployment" {
		return rollout.Spec.WorkloadRef.Name
	}
	return ""
}

// WithTemplateOf returns the view of a Rollout with the template of its ReferencedDeployment.
func (w Workload) WithTemplateOf(deployment *appsv1.Deployment) Workload {
	w.Template, w.TemplateOf = &deployment.Spec.Template, deployment
	return w
}

// Selector returns what selects the workload's pods, or nil if its kind has none.
func (w Workload) Selector() *metav1.LabelSelector {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		return o.Spec.Selector
	case *appsv1.StatefulSet:
		return o.Spec.Selector
	case *appsv1.DaemonSet:
		return o.Spec.Selector
	case *Rollout:
		return o.Spec.Selector
	}
	return nil
}

// Ref identifies the workload.
func (w Workload) Ref() opv1.WorkloadRef {
	return opv1.WorkloadRef{Kind: w.Kind.Name, Name: w.GetName(), UID: w.GetUID()}
}

// Key names a workload within its namespace, as KIND/NAME.
func Key(ref opv1.WorkloadRef) string { return ref.Kind + "/" + ref.Name }

// Key returns the workload's own.
func (w Workload) Key() string { return Key(w.Ref()) }

// OwnerReference makes the workload one of an object's owners.
func (w Workload) OwnerReference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: w.Kind.APIVersion, Kind: w.Kind.Name, Name: w.GetName(), UID: w.GetUID()}
}

// annotation reads the object's annotation, or else that of its pod template's holder, or else the template's.
func (w Workload) annotation(key string) string {
	if w.TemplateOf != nil {
		return cmp.Or(w.GetAnnotations()[key], w.TemplateOf.GetAnnotations()[key], w.Template.Annotations[key])
	}
	return cmp.Or(w.GetAnnotations()[key], w.Template.Annotations[key])
}

// AutoRestart returns the workload's auto-restart annotation.
func (w Workload) AutoRestart() string { return w.annotation(opv1.AnnotationAutoRestart) }

// Request is the Secret that a workload asks for by annotation.
type Request struct {
	// Path is the 1Password item. It is empty where the workload asks for nothing.
	Path string
	// Name is the Secret's, made valid. It is empty where nothing valid is left of it.
	Name string
}

// Request returns what the annotations item-path and item-name ask for. Both must be in one place.
func (w Workload) Request() Request {
	for _, annotations := range []map[string]string{w.GetAnnotations(), w.Template.Annotations} {
		if path, name := annotations[opv1.AnnotationItemPath], annotations[opv1.AnnotationItemName]; path != "" && name != "" {
			return Request{Path: path, Name: SecretName(name)}
		}
	}
	return Request{}
}

var notInName = regexp.MustCompile(`[^-.a-z0-9]+`)

// SecretName makes a Secret's name of an item-name annotation, as the official operator does.
func SecretName(text string) string {
	name := notInName.ReplaceAllString(strings.ToLower(text), "-")
	name = strings.Trim(name[:min(len(name), validation.DNS1123SubdomainMaxLength)], "-.")
	// Dots with a dash or another dot beside them, which the official operator fails on.
	labels := strings.Split(name, ".")
	for i := range labels {
		labels[i] = strings.Trim(labels[i], "-")
	}
	return strings.Join(slices.DeleteFunc(labels, func(label string) bool { return label == "" }), ".")
}

// Trimmed returns a copy with only what the methods of Workload read. It must only ever be
// patched, never sent whole.
func (w Workload) Trimmed() client.Object {
	t := w.Kind.New()
	t.SetName(w.GetName())
	t.SetNamespace(w.GetNamespace())
	t.SetUID(w.GetUID())
	t.SetResourceVersion(w.GetResourceVersion())
	t.SetCreationTimestamp(w.GetCreationTimestamp())
	t.SetDeletionTimestamp(w.GetDeletionTimestamp())
	t.SetFinalizers(w.GetFinalizers())
	t.SetAnnotations(ownAnnotations(w.GetAnnotations()))
	t.Template.Annotations = ownAnnotations(w.Template.Annotations)
	t.SetGeneration(w.GetGeneration())
	t.Template.Name = w.TemplateHash()
	w.copyState(t)
	t.Template.Spec.Volumes = w.asVolumes()
	return t.Object
}

// TemplateHash sums up the pod template, less the operator's marks. A trimmed copy has that as its template's name.
func (w Workload) TemplateHash() string {
	const prefix = "hash "
	if strings.HasPrefix(w.Template.Name, prefix) {
		return w.Template.Name
	}
	template := *w.Template
	template.Annotations = maps.Clone(template.Annotations)
	delete(template.Annotations, opv1.AnnotationRollout)
	// A template always encodes.
	encoded, _ := template.Marshal()
	return fmt.Sprintf(prefix+"%x", crc32.ChecksumIEEE(encoded))
}

func ownAnnotations(all map[string]string) map[string]string {
	var own map[string]string
	for key, value := range all {
		if strings.HasPrefix(key, opv1.AnnotationPrefix) || key == annotationRestartedAt || strings.Contains(key, reloaderDomain) {
			if own == nil {
				own = map[string]string{}
			}
			own[key] = value
		}
	}
	return own
}
