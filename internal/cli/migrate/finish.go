package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/failure"
)

// The functions in this file remove what else depends on External Secrets, once its objects are gone.

const (
	helmGroup = "helm.toolkit.fluxcd.io"
	// chartName is that of External Secrets.
	chartName = "external-secrets"
)

// removeGenerators removes those that make passwords and that nothing uses, and names the others.
func (p *planner) removeGenerators() {
	for _, object := range p.objects {
		if object.Group() != convert.GeneratorGroup || !p.InScope(object.Document.File.Name) {
			continue
		}
		inFiles := func(t *task) bool { return t.spec.generatesWith(object.Kind, object.Name) }
		inChart := func(d *manifests.Document) bool { return strings.Contains(d.Text, "generatorRef") }
		switch user := p.liveUserOf(object); {
		case slices.ContainsFunc(p.all, inFiles):
			// That object has a line of its own.
		case user != nil:
			p.report(object, Waiting, user.String()+" still uses it in the cluster")
		case slices.ContainsFunc(p.dependents(), inChart), p.layout.PatchedBy(object) != "", !p.canEdit(object):
			p.report(object, Stays, "a patch or a chart may use it, or its file cannot be changed; remove it by hand")
		default:
			p.edits.remove(object.Document)
			p.report(object, Removed)
		}
	}
}

func (p *planner) liveUserOf(generator manifests.Object) *oldObject {
	for _, cluster := range p.clusters {
		for _, live := range cluster.old {
			if live.spec.generatesWith(generator.Kind, generator.Name) {
				return live
			}
		}
	}
	return nil
}

var usesAPI = regexp.MustCompile(`(?im)^[^#\n]*(external-secrets\.io/v\d|secretStore(Ref)?"?:)`)

// dependents returns the documents of other kinds that may make objects of External Secrets, such as a chart's values.
func (p *planner) dependents() []*manifests.Document {
	groups := []string{convert.Group, convert.GeneratorGroup, builds.FluxGroup, "apiextensions.k8s.io"}
	return slices.DeleteFunc(manifests.Documents(p.Files), func(d *manifests.Document) bool {
		known := slices.ContainsFunc(d.Objects, func(o manifests.Object) bool { return slices.Contains(groups, o.Group()) || installs(o) })
		return known || !strings.Contains(strings.ToLower(d.Text), "secret") || !usesAPI.MatchString(d.Text)
	})
}

// release is what matters of a HelmRelease, a Flux Kustomization or an Application.
type release struct {
	Spec struct {
		Chart            struct{ Spec struct{ Chart string } }
		ChartRef         struct{ Name string }
		Source           struct{ Chart string }
		Sources          []struct{ Chart string }
		DependsOn        []builds.Reference
		HealthChecks     []struct{ APIVersion, Kind, Name string }
		HealthCheckExprs []struct{ APIVersion string }
	}
}

func releaseOf(object manifests.Object) (r release) {
	if group := object.Group(); group == helmGroup || group == builds.FluxGroup || group == builds.ArgoGroup {
		// What has another shape is left out.
		_ = json.Unmarshal(object.JSON, &r)
	}
	return r
}

// installs reports whether an object installs External Secrets' chart.
func installs(object manifests.Object) bool {
	spec := releaseOf(object).Spec
	charts := []string{spec.Chart.Spec.Chart, spec.ChartRef.Name, spec.Source.Chart}
	for _, source := range spec.Sources {
		charts = append(charts, source.Chart)
	}
	return slices.Contains(charts, chartName)
}

// installers returns the HelmReleases and Applications of External Secrets, and the Flux Kustomizations that apply no more.
func (p *planner) installers() (found []manifests.Object) {
	installing, needed := map[string]bool{chartName: true}, map[string]bool{}
	for _, object := range p.objects {
		isInstaller := installs(object)
		if isInstaller {
			found = append(found, object)
		}
		for _, at := range p.layout.InstancesOf(object) {
			if at.Applier != nil {
				installing[at.Applier.Name] = installing[at.Applier.Name] || isInstaller
				needed[at.Applier.Name] = needed[at.Applier.Name] || !isInstaller
			}
		}
	}
	for _, object := range p.objects {
		if object.Group() == builds.FluxGroup && installing[object.Name] && !needed[object.Name] {
			found = append(found, object)
		}
	}
	return found
}

// finish acts once the whole repository has no object of External Secrets.
func (p *planner) finish() {
	isOld := func(o manifests.Object) bool { return strings.HasSuffix(o.Group(), convert.Group) }
	if len(p.Objects) > 0 || manifests.CountErrors(p.Findings) > 0 || slices.ContainsFunc(p.objects, isOld) {
		return
	}
	for _, d := range p.dependents() {
		why := fmt.Sprintf("line %d and those after it may make or use an object of External Secrets; rewrite them by hand", d.FirstLine())
		p.report(manifests.Object{Document: d}, Stays, why)
	}
	if len(p.Objects) > 0 {
		return
	}
	installers := p.installers()
	for _, object := range p.objects {
		if !slices.ContainsFunc(installers, func(o manifests.Object) bool { return o.Document == object.Document }) {
			p.detach(object, installers)
		}
	}
	if p.Finished = len(p.Objects) == 0; p.Finished {
		p.listLeft(installers)
	}
}

// detach removes the entries that would block a Flux object once External Secrets is gone.
func (p *planner) detach(object manifests.Object, installers []manifests.Object) {
	isInstaller := func(kind, name string) bool {
		return name == chartName && kind == "HelmRelease" ||
			slices.ContainsFunc(installers, func(o manifests.Object) bool { return o.Kind == kind && o.Name == name })
	}
	spec, entries := releaseOf(object).Spec, map[string][]int{}
	for i, ref := range spec.DependsOn {
		if isInstaller(object.Kind, ref.Name) {
			entries["dependsOn"] = append(entries["dependsOn"], i)
		}
	}
	for i, check := range spec.HealthChecks {
		if isInstaller(check.Kind, check.Name) || strings.Contains(check.APIVersion, convert.Group) {
			entries["healthChecks"] = append(entries["healthChecks"], i)
		}
	}
	for i, check := range spec.HealthCheckExprs {
		if strings.Contains(check.APIVersion, convert.Group) {
			entries["healthCheckExprs"] = append(entries["healthCheckExprs"], i)
		}
	}
	lists := strings.Join(slices.Sorted(maps.Keys(entries)), " and ")
	switch {
	case len(entries) == 0:
	case !p.InScope(object.Document.File.Name) || !p.canEdit(object):
		p.report(object, Stays, "it has External Secrets in "+lists+"; remove that, or run this on the whole repository")
	default:
		for list, positions := range entries {
			p.edits.edit(object.Document, func(e *editor) { e.removeAt([]string{"spec", list}, positions) })
		}
		p.report(object, Prepared, "it no longer has External Secrets in "+lists)
	}
}

func (p *planner) listLeft(installers []manifests.Object) {
	var left, live, files causes
	for _, cluster := range p.clusters {
		for _, old := range cluster.old {
			live = append(live, old.String())
		}
	}
	if len(live) > 0 {
		left.add("Prune or move what the cluster still has of External Secrets: %s.", failure.Names(live))
	}
	for _, installer := range installers {
		files.note(installer.Document.File.Name)
	}
	if len(files) > 0 {
		left.add("Uninstall External Secrets, which is in %s. Keep the Connect server.", strings.Join(files, ", "))
	} else {
		left.add("Uninstall External Secrets. Keep the Connect server.")
	}
	for _, object := range p.objects {
		if object.Kind == opv1.KindSecretsCluster {
			left.add("In a rebuilt cluster, store the token of SecretsCluster %q in Secret %q of %s before you apply the files.",
				object.Name, tokenSecret(object), cmp.Or(object.Namespace, "its namespace"))
		}
	}
	p.Left = left
}
