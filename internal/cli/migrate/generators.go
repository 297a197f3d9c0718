package migrate

import (
	"slices"
	"strings"

	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// removeGenerators removes those that make passwords and that nothing uses, and names the others.
func (p *planner) removeGenerators() {
	for _, object := range p.objects {
		isUser := func(t *task) bool { return t.spec.generatesWith(object.Kind, object.Name) }
		// An object that uses it has a line of its own.
		if object.Group() == convert.GeneratorGroup && p.InScope(object.Document.File.Name) && !slices.ContainsFunc(p.all, isUser) {
			p.removeGenerator(object)
		}
	}
}

func (p *planner) removeGenerator(object manifests.Object) {
	inChart := func(d dependent) bool { return strings.Contains(d.Text, "generatorRef") }
	user := slices.IndexFunc(p.old, func(o *oldObject) bool { return o.spec.generatesWith(object.Kind, object.Name) })
	unread, emptied := p.otherClusters(object), p.appliesOnlyGenerators(object)
	switch {
	case user >= 0:
		p.report(object, Waiting, p.old[user].String()+" still uses it in the cluster")
	case object.Kind != convert.KindPassword && object.Kind != convert.KindClusterGenerator:
		p.report(object, Stays, "it has no equivalent; remove it by hand if nothing uses it")
	case len(unread) > 0:
		p.report(object, Waiting, unread...)
	case emptied != "":
		p.report(object, Stays, emptied+" would be left with nothing to apply; "+
			"remove both by hand, and each dependsOn that names that")
	case slices.ContainsFunc(p.dependents(nil), inChart), p.layout.PatchedBy(object) != "", !p.canEdit(object):
		p.report(object, Stays, "a patch or a chart may use it, or its file cannot be changed; remove it by hand")
	default:
		p.edits.remove(object.Document)
		p.report(object, Removed)
	}
}

// appliesOnlyGenerators names an applier of a generator that has no other kind of object, or returns "".
func (p *planner) appliesOnlyGenerators(generator manifests.Object) string {
	for _, at := range p.layout.InstancesOf(generator) {
		if at.Applier == nil {
			continue
		}
		objects, remote := p.layout.Contents(at.Applier)
		isOther := func(o manifests.Object) bool { return o.Group() != convert.GeneratorGroup }
		if len(remote) == 0 && !slices.ContainsFunc(objects, isOther) {
			return at.Applier.String()
		}
	}
	return ""
}
