package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// The functions in this file put the new objects beside the old ones.

var successorKinds = map[string]string{
	convert.KindExternalSecret: opv1.KindOnePasswordItem, convert.KindClusterExternalSecret: opv1.KindOnePasswordItem,
	convert.KindPushSecret: opv1.KindOnePasswordPush, convert.KindStore: opv1.KindSecretsCluster, convert.KindClusterStore: opv1.KindSecretsCluster,
}

var oldKindInName = regexp.MustCompile(`(?i)(cluster[-_]?)?(external[-_]?secret|push[-_]?secret|secret[-_]?store)`)

// companion returns the file for an object's successors: onepassworditem.yaml for externalsecret.yaml, and web-onepassworditem.yaml
// for web.yaml.
func companion(t *task) string {
	dir, name := filepath.Split(t.file())
	kind, extension := strings.ToLower(successorKinds[t.Kind]), filepath.Ext(name)
	name = strings.TrimSuffix(name, extension)
	if oldKindInName.MatchString(name) {
		name = oldKindInName.ReplaceAllString(name, kind)
	} else {
		name += "-" + kind
	}
	if extension != ".yml" {
		extension = ".yaml"
	}
	return filepath.Join(dir, name+extension)
}

// findSuccessors looks in each object's directory, since a person may have moved or written them.
func (p *planner) findSuccessors(tasks []*task) {
	companions := map[string]bool{}
	for _, t := range tasks {
		companions[companion(t)+" "+t.Name] = true
	}
	for _, t := range tasks {
		own := companion(t)
		for _, object := range p.ours[t.Dir()] {
			file := object.Document.File.Name
			if t.isSucceededBy(object) && (file == own || !companions[file+" "+t.Name]) {
				t.successors = append(t.successors, object)
			}
		}
		if len(t.successors) > 0 && t.Kind == convert.KindExternalSecret {
			t.successors = append(t.successors[:1], t.savingPushes(p.ours[t.Dir()])...)
		}
		if len(t.successors) == 0 || t.Kind != convert.KindClusterStore {
			continue
		}
		cluster := t.successors[0]
		follower := convert.FollowerName(tokenSecret(cluster))
		for _, object := range p.ours[t.Dir()] {
			alike := object.Name == follower && object.Namespace == cluster.Namespace
			if object.Kind == opv1.KindOnePasswordItem && alike && object.Document.File == cluster.Document.File {
				t.successors = append(t.successors, object)
			}
		}
	}
}

// savingPushes returns the push for an ExternalSecret's generated values, if it has one.
func (t *task) savingPushes(beside []manifests.Object) []manifests.Object {
	item := t.successors[0]
	return slices.DeleteFunc(slices.Clone(beside), func(o manifests.Object) bool {
		alike := o.Name == item.Name && o.Namespace == item.Namespace && o.Document.File == item.Document.File
		if o.Kind != opv1.KindOnePasswordPush || !alike {
			return true
		}
		push := decode[opv1.OnePasswordPush](o)
		return len(push.Spec.Generate) == 0 && push.Annotations[convert.AnnotationGenerate] == ""
	})
}

func (t *task) isSucceededBy(object manifests.Object) bool {
	if object.Kind != successorKinds[t.Kind] || (!t.clusterScoped() && object.Namespace != t.Namespace) {
		return false
	}
	if convert.IsStore(t.Kind) {
		return object.Name == convert.ClusterName(t.Name)
	}
	if t.Kind != convert.KindPushSecret || !strings.HasPrefix(object.Name, t.Name+"-") {
		return object.Name == cmp.Or(t.spec.ExternalSecretName, t.Name)
	}
	// A PushSecret becomes a push for each item that it writes.
	var push opv1.OnePasswordPush
	return json.Unmarshal(object.JSON, &push) == nil && push.Spec.SecretName == t.spec.Selector.Secret.Name &&
		!slices.ContainsFunc(t.Document.File.Documents, func(d *manifests.Document) bool {
			return slices.ContainsFunc(d.Objects, func(other manifests.Object) bool { return other.Kind == t.Kind && other.Name == object.Name })
		})
}

// add converts each object that has no successor yet.
func (p *planner) add(options convert.Options) {
	for _, t := range p.tasks {
		if len(t.successors) == 0 {
			p.checkAddable(t)
		}
	}
	options.Migration, options.FindLive, options.Layout = p, p.findLive, p.layout
	options.Observe, options.OperatorNamespace = p.observer(), p.clusters[0].OperatorNamespace
	options.Refuse = func(object manifests.Object) error {
		if t := p.byDocument[object.Document]; len(t.successors) > 0 || t.step != "" || !p.InScope(t.file()) {
			return convert.ErrSkip
		}
		return nil
	}
	result := convert.Convert(p.Files, options)
	served := p.secretsClusters(result.Conversions)
	for _, c := range result.Conversions {
		p.addSuccessors(p.byDocument[c.From.Document], result, c, served)
	}
	byPlace := map[string]*task{}
	for _, t := range p.tasks {
		byPlace[fmt.Sprint(t.file(), ":", t.Document.FirstLine())] = t
	}
	for _, finding := range result.Findings {
		switch t := byPlace[fmt.Sprint(finding.File, ":", finding.Line)]; {
		case !p.InScope(finding.File), t != nil && finding.Warning && t.step != Added:
		case t != nil && errors.Is(result.Errors[t.Document], convert.ErrNoConnection):
			t.set(Waiting, "%s", strings.TrimPrefix(finding.Message, "not converted: "))
		case t != nil && !finding.Warning:
			t.set(Stays, "%s", strings.TrimPrefix(finding.Message, "not converted: "))
		case strings.HasSuffix(finding.Message, convert.ErrHelm.Error()):
			p.Objects = append(p.Objects, Status{File: finding.File, Step: Stays, Message: convert.ErrHelm.Error()})
		default:
			p.Findings = append(p.Findings, finding)
		}
	}
}

func (p *planner) checkAddable(t *task) {
	file := t.Document.File
	isAsWritten := t.Document.RepeatedKey() == nil && !strings.Contains(t.Name, "{{") && p.layout.PatchedBy(t.Object) == ""
	switch {
	case t.Document.IsList:
		t.set(Stays, "it cannot be removed from its List by itself; give it a document of its own")
	case p.layout.BrokenAbove(t.file()) != "":
		p.refuse(t)
	case len(t.instances) == 0 && isAsWritten:
		t.set(Elsewhere, "the cluster does not have it; add its cluster with --contexts, or use convert")
	case file.Link != "":
		t.set(Stays, "%s is a link to a directory elsewhere; run migrate there too", file.Link)
	case len(file.Aliases) > 0:
		t.set(Stays, "%s is the same file, through a link; list one file in both kustomizations, or copy it", file.Aliases[0])
	case t.takenName() != nil:
		t.set(Stays, "%s exists, but not in this directory; move its manifest here if it is the successor, or rename one of the two",
			t.takenName())
	case slices.Contains(p.movers(t), nil):
		t.set(Stays, "its successor must be in the operator's namespace, but targetNamespace moves it; "+
			"add a kustomization.yaml to the path of that Flux Kustomization")
	case p.edits.holdsOthers(companion(t)):
		t.set(Stays, "%s would hold its successor, but has other content; rename that file", companion(t))
	default:
		p.refuse(t)
	}
}

// takenName returns a live item or push that an object's successors would replace, or nil.
func (t *task) takenName() (taken *ourObject) {
	for _, live := range t.instances {
		if t.Kind == convert.KindExternalSecret || t.Kind == convert.KindPushSecret {
			taken = cmp.Or(taken, live.cluster.find(successorKinds[t.Kind], live.ObjectKey))
		}
		if t.spec.generatesPassword() {
			taken = cmp.Or(taken, live.cluster.find(opv1.KindOnePasswordPush, live.ObjectKey))
		}
	}
	return taken
}

// secretsClusters returns the names of those that the clusters have, or that the files have or get.
func (p *planner) secretsClusters(conversions []convert.Conversion) map[string]bool {
	names := map[string]bool{}
	for _, c := range conversions {
		if convert.IsStore(c.From.Kind) {
			names[convert.ClusterName(c.From.Name)] = true
		}
	}
	for _, object := range p.objects {
		names[object.Name] = names[object.Name] || object.Kind == opv1.KindSecretsCluster
	}
	for _, cluster := range p.clusters {
		for _, live := range cluster.all(opv1.KindSecretsCluster, anyName) {
			names[live.GetName()] = true
		}
	}
	return names
}

func (p *planner) addSuccessors(t *task, result *convert.Result, c convert.Conversion, served map[string]bool) {
	text, err := result.Documents(c)
	if err != nil {
		t.set(Stays, "%v", err)
		return
	}
	for _, object := range result.ObjectsOf(c) {
		if ref := clusterRefOf(object); ref != nil && !served[ref.Name] && !strings.Contains(ref.Name, "${") {
			t.set(Waiting, "its store has no SecretsCluster yet; migrate the store's file too, or write one named %q", ref.Name)
			return
		}
	}
	t.step = Added
	for _, d := range p.edits.append(companion(t), text, t.Document.Newline()) {
		t.successors = append(t.successors, d.Objects...)
	}
}

// listBeside puts a file into each kustomization that has another of its directory. It reports whether any lacked it.
func (p *planner) listBeside(file, other string) (changed bool) {
	for _, k := range p.layout.Includers(other) {
		sibling := k.EntryFor(builds.Resources, other)
		if sibling == "" || k.EntryFor(builds.Resources, file) != "" {
			continue
		}
		entry := strings.TrimSuffix(sibling, filepath.Base(other)) + filepath.Base(file)
		k.Note(builds.Resources, entry)
		p.edits.edit(k.Document, func(e *editor) { e.addEntry(builds.Resources, sibling, entry) })
		changed = true
	}
	return changed
}

// retain keeps External Secrets from deleting data with an object. It reports whether the file lacked that.
func (p *planner) retain(t *task) bool {
	if t.spec.losingPolicy() == "" {
		return false
	}
	path, policy := []string{"spec", "target", "deletionPolicy"}, "Retain"
	switch t.Kind {
	case convert.KindPushSecret:
		path, policy = []string{"spec", "deletionPolicy"}, "None"
	case convert.KindClusterExternalSecret:
		path = slices.Insert(path, 1, "externalSecretSpec")
	}
	p.edits.edit(t.Document, func(e *editor) { e.set(path, policy) })
	t.why.add("its deletionPolicy is now %s, since External Secrets may otherwise delete data with it", policy)
	return true
}
