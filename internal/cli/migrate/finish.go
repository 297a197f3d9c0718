package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/failure"
)

// The functions in this file remove what else depends on External Secrets, once its objects are gone.

// finish acts once the whole repository has no object of External Secrets.
func (p *planner) finish() {
	isOld := func(o manifests.Object) bool { return strings.HasSuffix(o.Group(), convert.Group) }
	if len(p.Objects) > 0 || manifests.CountErrors(p.Findings) > 0 || slices.ContainsFunc(p.objects, isOld) {
		return
	}
	installers := p.installers()
	for _, d := range p.dependents(installers) {
		why := fmt.Sprintf("the document from line %d has %q, and so may depend on External Secrets; rewrite it by hand, "+
			"or add the comment %q if it does not", d.FirstLine(), d.sign, ignoreComment)
		p.report(manifests.Object{Document: d.Document}, Stays, why)
	}
	if len(p.Objects) > 0 {
		return
	}
	for _, object := range p.objects {
		if !slices.ContainsFunc(installers, func(o manifests.Object) bool { return o.Document == object.Document }) {
			p.detach(object, installers)
		}
	}
	p.Finished = len(p.Objects) == 0
	if p.Finished {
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
	case p.layout.PatchedBy(object) != "" && p.patchesEntries(entries):
		p.report(object, Stays, "it has External Secrets in "+lists+", which a patch changes too; remove that by hand")
	default:
		for list, positions := range entries {
			p.edits.edit(object.Document, func(e *editor) { e.removeAt([]string{"spec", list}, positions) })
		}
		p.report(object, Prepared, "it no longer has External Secrets in "+lists)
	}
}

// patchesEntries reports whether any patch relies on the entries of some lists.
func (p *planner) patchesEntries(lists map[string][]int) bool {
	for _, d := range manifests.Documents(p.Files) {
		for list := range lists {
			if strings.Contains(d.Text, "/spec/"+list+"/") {
				return true
			}
		}
	}
	return false
}

func (p *planner) listLeft(installers []manifests.Object) {
	var live []string
	var files causes
	for _, old := range p.old {
		live = append(live, old.String())
	}
	if len(live) > 0 {
		p.Left.add("Prune or move what the cluster still has of External Secrets: %s.", failure.Names(live))
	}
	for _, installer := range installers {
		files.note(installer.Document.File.Name)
	}
	if len(files) > 0 {
		p.Left.add("Uninstall External Secrets, which is in %s. Keep the Connect server.", strings.Join(files, ", "))
	} else {
		p.Left.add("Uninstall External Secrets. Keep the Connect server.")
	}
	for _, object := range p.objects {
		if object.Kind == opv1.KindSecretsCluster {
			p.Left.add("In a rebuilt cluster, store the token of SecretsCluster %q in Secret %q of %s before you apply the files.",
				object.Name, tokenSecret(object), cmp.Or(object.Namespace, "its namespace"))
		}
	}
}
