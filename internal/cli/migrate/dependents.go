package migrate

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// The functions in this file find what installs External Secrets, and what depends on it in ways that only a person can change.

const (
	helmGroup = "helm.toolkit.fluxcd.io"
	// chartName is that of External Secrets.
	chartName = "external-secrets"
	// ignoreComment is how a person says that a document does not depend on it.
	ignoreComment = "# migrate: ignore"
)

// release is what matters of a HelmRelease, a Flux Kustomization or an Application.
type release struct {
	Spec struct {
		Chart               struct{ Spec struct{ Chart string } }
		ChartRef, SourceRef struct{ Name string }
		Source              struct{ Chart string }
		Sources             []struct{ Chart string }
		DependsOn           []builds.Reference
		HealthChecks        []struct{ APIVersion, Kind, Name string }
		HealthCheckExprs    []struct{ APIVersion string }
	}
}

func releaseOf(object manifests.Object) (r release) {
	if group := object.Group(); group == helmGroup || group == builds.FluxGroup || group == builds.ArgoGroup {
		// What has another shape is left out.
		_ = json.Unmarshal(object.JSON, &r)
	}
	return r
}

// installs reports whether an object installs External Secrets' chart, or takes its manifests from that project's repository.
func installs(object manifests.Object) bool {
	spec := releaseOf(object).Spec
	sources := []string{spec.Chart.Spec.Chart, spec.ChartRef.Name, spec.SourceRef.Name, spec.Source.Chart}
	for _, source := range spec.Sources {
		sources = append(sources, source.Chart)
	}
	return slices.Contains(sources, chartName)
}

// installers returns the objects that install External Secrets, and the Flux Kustomizations that apply no more than those.
func (p *planner) installers() []manifests.Object {
	found := slices.DeleteFunc(slices.Clone(p.objects), func(o manifests.Object) bool { return !installs(o) })
	workingGroups := []string{"apps", helmGroup, builds.FluxGroup, builds.ArgoGroup, opv1.GroupVersion.Group}
	isNeeded := func(o manifests.Object) bool { return slices.Contains(workingGroups, o.Group()) && !installs(o) }
	isForeign := func(address string) bool { return !strings.Contains(address, chartName) }
	for _, a := range p.layout.Appliers {
		if a.IsLive() || a.IsArgo() || installs(a.Object) {
			continue
		}
		objects, remote := p.layout.Contents(a)
		hasIt := a.Name == chartName || len(remote) > 0 || slices.ContainsFunc(objects, installs)
		if hasIt && !slices.ContainsFunc(objects, isNeeded) && !slices.ContainsFunc(remote, isForeign) {
			found = append(found, a.Object)
		}
	}
	return found
}

// dependent is a document with the text in it that shows that.
type dependent struct {
	*manifests.Document
	sign string
}

var (
	usesAPI    = regexp.MustCompile(`(?m)^[^#\n]*(external-secrets\.io/v\d)`)
	namesStore = regexp.MustCompile(`(?im)^[^#\n]*\b((?:cluster)?secretStore(?:Ref|Name)?)"?:`)
)

// dependents returns the documents that may make objects of External Secrets, such as a chart's values, and those with a patch
// that waits for an installer.
func (p *planner) dependents(installers []manifests.Object) (found []dependent) {
	names := []string{chartName}
	for _, installer := range installers {
		names = append(names, regexp.QuoteMeta(installer.Name))
	}
	waits := regexp.MustCompile(`(dependsOn)(?s:.*)[\s"'](?:` + strings.Join(names, "|") + `)(?:[\s"',}]|$)`)
	for _, d := range manifests.Documents(p.Files) {
		if strings.Contains(d.Text, ignoreComment) {
			continue
		}
		patches := patchesIn(d)
		text, canHaveValues := searchable(d, patches)
		match := usesAPI.FindStringSubmatch(text)
		if match == nil && canHaveValues {
			match = namesStore.FindStringSubmatch(text)
		}
		for i := 0; match == nil && i < len(patches); i++ {
			match = waits.FindStringSubmatch(patches[i])
		}
		if match != nil {
			found = append(found, dependent{d, match[1]})
		}
	}
	return found
}

// searchable returns the text of a document that a migration does not understand, and whether that may be a chart's values.
func searchable(d *manifests.Document, patches []string) (text string, canHaveValues bool) {
	text, canHaveValues = d.Text, true
	for _, object := range d.Objects {
		switch group := object.Group(); {
		case strings.HasSuffix(group, convert.Group), group == "apiextensions.k8s.io", installs(object):
			return "", false
		case group == builds.FluxGroup:
			text = strings.Join(patches, "\n")
		case !slices.Contains([]string{"", helmGroup, builds.ArgoGroup, "kustomize.config.k8s.io"}, group):
			canHaveValues = false
		}
	}
	if !strings.Contains(strings.ToLower(text), "secret") {
		return "", false
	}
	return text, canHaveValues
}

// patchesIn returns those that a kustomization or a Flux Kustomization holds, or the document itself if it is a JSON patch.
func patchesIn(d *manifests.Document) (texts []string) {
	type patches []struct{ Patch string }
	var holder struct {
		Patches patches
		Spec    struct{ Patches patches }
	}
	switch {
	case len(d.Objects) == 0 && strings.Contains(d.Text, "/spec/") && !strings.Contains(d.Text, "patches"):
		return []string{d.Text}
	case strings.Contains(d.Text, "patches"):
		// What has another shape has none.
		_ = yaml.Unmarshal([]byte(d.Text), &holder)
	}
	for _, entry := range slices.Concat(holder.Patches, holder.Spec.Patches) {
		texts = append(texts, entry.Patch)
	}
	return texts
}
