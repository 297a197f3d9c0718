package builds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// The API groups of the appliers.
const (
	FluxGroup = "kustomize.toolkit.fluxcd.io"
	ArgoGroup = "argoproj.io"
)

// Reference names an object.
type Reference struct{ Kind, Namespace, Name string }

// Applier is a Flux Kustomization, or one source of an Argo CD Application.
type Applier struct {
	// Object has no Document if it is a live one.
	manifests.Object
	Path string
	// Remote means that it applies to another cluster than its own.
	Remote       bool
	HealthChecks []Reference
	// Obstacle is what keeps a live one from applying a new commit, if anything.
	Obstacle string

	// changes are added to the kustomization at Path, and defaultNamespace is for the objects that then have none.
	changes          types.Kustomization
	defaultNamespace string
}

// IsArgo reports whether it is an Application.
func (a *Applier) IsArgo() bool { return a.Group() == ArgoGroup }

// IsLive reports whether it comes from a cluster.
func (a *Applier) IsLive() bool { return a.Document == nil }

func (a *Applier) String() string {
	if a.IsArgo() {
		return fmt.Sprintf("Argo CD's Application %q", a.Name)
	}
	return fmt.Sprintf("Flux's Kustomization %q", path.Join(a.Namespace, a.Name))
}

// AppliersIn returns those of some files.
func AppliersIn(files []*manifests.File) (all []*Applier) {
	for _, d := range manifests.Documents(files) {
		for _, object := range d.Objects {
			all = append(all, AppliersOf(object)...)
		}
	}
	return all
}

// AppliersOf returns those that an object stands for. What does not have the right shape is left out.
func AppliersOf(object manifests.Object) []*Applier {
	switch {
	case object.Group() == FluxGroup:
		return []*Applier{fluxApplier(object)}
	case object.Group() == ArgoGroup && object.Kind == "Application":
		return argoAppliers(object)
	}
	return nil
}

func fluxApplier(object manifests.Object) *Applier {
	var parsed struct {
		Spec struct {
			Path, TargetNamespace, NamePrefix, NameSuffix string
			Components                                    []string
			Patches                                       []types.Patch
			CommonMetadata                                struct{ Annotations map[string]string }
			HealthChecks                                  []Reference
			KubeConfig                                    map[string]json.RawMessage
			Suspend                                       bool
		}
		Status struct{ Conditions []metav1.Condition }
	}
	_ = json.Unmarshal(object.JSON, &parsed)
	spec := parsed.Spec
	a := &Applier{Object: object, Path: spec.Path, Remote: len(spec.KubeConfig) > 0, HealthChecks: spec.HealthChecks}
	a.changes = types.Kustomization{
		Namespace: spec.TargetNamespace, NamePrefix: spec.NamePrefix, NameSuffix: spec.NameSuffix,
		Components: spec.Components, Patches: spec.Patches, CommonAnnotations: spec.CommonMetadata.Annotations,
	}
	for _, c := range parsed.Status.Conditions {
		if c.Type == "Ready" && c.Status == metav1.ConditionFalse {
			a.Obstacle = fmt.Sprintf("is not Ready (%s: %.200s)", c.Reason, c.Message)
		}
	}
	if spec.Suspend {
		a.Obstacle = "is suspended"
	}
	return a
}

func argoAppliers(object manifests.Object) (found []*Applier) {
	type source struct {
		Path      string
		Kustomize types.Kustomization
	}
	var parsed struct {
		Spec struct {
			Source      source
			Sources     []source
			Destination struct{ Server, Name, Namespace string }
			SyncPolicy  struct{ Automated *struct{ Enabled *bool } }
		}
		Status struct {
			OperationState struct{ Phase, Message string }
		}
	}
	_ = json.Unmarshal(object.JSON, &parsed)
	spec, last := parsed.Spec, parsed.Status.OperationState
	cluster := cmp.Or(spec.Destination.Server, spec.Destination.Name)
	base := Applier{Object: object, defaultNamespace: spec.Destination.Namespace}
	base.Remote = cluster != "" && cluster != "in-cluster" && path.Clean(cluster) != "https:/kubernetes.default.svc"
	switch automated := spec.SyncPolicy.Automated; {
	case automated == nil, automated.Enabled != nil && !*automated.Enabled:
		base.Obstacle = "syncs only by hand"
	case last.Phase == "Failed", last.Phase == "Error":
		base.Obstacle = fmt.Sprintf("has failed to sync (%.200s)", last.Message)
	}
	for _, s := range append(spec.Sources, spec.Source) {
		if s.Path != "" {
			a := base
			a.Path, a.changes = s.Path, s.Kustomize
			found = append(found, &a)
		}
	}
	return found
}
