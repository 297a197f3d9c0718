package workload

import (
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Restart is the way in which a kind's pods are replaced.
type Restart int

// The ways to restart.
const (
	// NoRestart is for kinds whose next pods read the Secret anyway.
	NoRestart Restart = iota
	// AnnotateTemplate changes an annotation of the pod template, which starts a rollout.
	AnnotateTemplate
	// SetRestartAt is for Argo Rollouts, where a change of the template would start a canary that may wait for ever.
	SetRestartAt
)

// Kind describes a kind of workload.
type Kind struct {
	Name       string
	APIVersion string
	// TemplatePath leads to the pod template.
	TemplatePath []string
	Restart      Restart
	// InheritsOptIn means that the official operator rolls this kind too. Only then does an opt-in of the
	// item, the Namespace or AUTO_RESTART count, so that those settings do not start to roll a database.
	InheritsOptIn bool

	object client.Object
	list   client.ObjectList
}

var specTemplate = []string{"spec", "template"}

// Kinds are Kubernetes' own kinds that may use or ask for a Secret. They are cached.
var Kinds = []*Kind{
	{
		Name: "Deployment", APIVersion: "apps/v1", TemplatePath: specTemplate, Restart: AnnotateTemplate, InheritsOptIn: true,
		object: &appsv1.Deployment{}, list: &appsv1.DeploymentList{},
	},
	{
		Name: "StatefulSet", APIVersion: "apps/v1", TemplatePath: specTemplate, Restart: AnnotateTemplate,
		object: &appsv1.StatefulSet{}, list: &appsv1.StatefulSetList{},
	},
	{
		Name: "DaemonSet", APIVersion: "apps/v1", TemplatePath: specTemplate, Restart: AnnotateTemplate,
		object: &appsv1.DaemonSet{}, list: &appsv1.DaemonSetList{},
	},
	{
		Name: "CronJob", APIVersion: "batch/v1", TemplatePath: []string{"spec", "jobTemplate", "spec", "template"}, Restart: NoRestart,
		object: &batchv1.CronJob{}, list: &batchv1.CronJobList{},
	},
}

// ArgoRollout is not among the Kinds, since its CRD may be absent. It is read only when a Secret changes.
var ArgoRollout = &Kind{
	Name: "Rollout", APIVersion: ArgoGroupVersion.String(), TemplatePath: specTemplate, Restart: SetRestartAt,
	object: &Rollout{}, list: &RolloutList{},
}

var allKinds = append(slices.Clone(Kinds), ArgoRollout)

// RollingKinds are the Kinds that can be restarted.
var RollingKinds = slices.DeleteFunc(slices.Clone(Kinds), func(k *Kind) bool { return k.Restart == NoRestart })

// KindNamed returns the kind of this name, or nil.
func KindNamed(name string) *Kind {
	for _, kind := range allKinds {
		if kind.Name == name {
			return kind
		}
	}
	return nil
}

// KindOfOwner returns the kind that an owner reference points to, or nil if that is none of the Kinds.
func KindOfOwner(reference metav1.OwnerReference) *Kind {
	if kind := KindNamed(reference.Kind); slices.Contains(Kinds, kind) && kind.APIVersion == reference.APIVersion {
		return kind
	}
	return nil
}

// New returns an empty workload of the kind.
func (k *Kind) New() Workload { return k.view(k.object.DeepCopyObject().(client.Object)) }

// NewList returns an empty list of the kind.
func (k *Kind) NewList() client.ObjectList { return k.list.DeepCopyObject().(client.ObjectList) }

func (k *Kind) view(object client.Object) Workload {
	field := reflect.ValueOf(object).Elem()
	for _, name := range k.TemplatePath {
		field = field.FieldByName(strings.ToUpper(name[:1]) + name[1:])
	}
	return Workload{Object: object, Kind: k, Template: field.Addr().Interface().(*corev1.PodTemplateSpec)}
}
