package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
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
	if name = strings.TrimSuffix(name, extension); oldKindInName.MatchString(name) {
		name = oldKindInName.ReplaceAllString(name, kind)
	} else {
		name += "-" + kind
	}
	return filepath.Join(dir, name+map[bool]string{false: ".yaml", true: ".yml"}[extension == ".yml"])
}

// findSuccessors looks in each object's directory, since a person may have moved or written them.
func (p *planner) findSuccessors() {
	companions := map[string]bool{}
	for _, t := range p.all {
		companions[companion(t)+" "+t.Name] = true
	}
	for _, t := range p.all {
		own := companion(t)
		for _, object := range p.ours[t.Dir()] {
			file := object.Document.File.Name
			if t.isSucceededBy(object) && (file == own || !companions[file+" "+t.Name]) {
				t.successors = append(t.successors, object)
			}
		}
		if len(t.successors) == 0 || t.Kind != convert.KindClusterStore {
			continue
		}
		for _, d := range t.successors[0].Document.File.Documents {
			for _, object := range d.Objects {
				if object.Kind == opv1.KindOnePasswordItem && object.Namespace == t.successors[0].Namespace && object.Name == convert.FollowerName(tokenSecret(t.successors[0])) {
					t.successors = append(t.successors, object)
				}
			}
		}
	}
}

func (t *task) isSucceededBy(object manifests.Object) bool {
	if object.Kind != successorKinds[t.Kind] || (!t.clusterScoped() && object.Namespace != t.Namespace) {
		return false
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
	options.Migration, options.FindStore = p, p.findStore
	options.Observe, options.OperatorNamespace = p.observer(), p.clusters[0].OperatorNamespace
	options.Refuse = func(object manifests.Object) error {
		// A store's SecretsCluster needs the vaults of all its pushes.
		if t := p.byDocument[object.Document]; len(t.successors) > 0 || t.step != "" || (!p.InScope(t.file()) && t.Kind != convert.KindPushSecret) {
			return convert.ErrSkip
		}
		return nil
	}
	result := convert.Convert(p.Files, options)
	served := p.secretsClusters(result.Conversions)
	for _, c := range result.Conversions {
		if t := p.byDocument[c.From.Document]; p.InScope(t.file()) {
			p.addSuccessors(t, result, c, served)
		}
	}
	byPlace := map[string]*task{}
	for _, t := range p.tasks {
		byPlace[fmt.Sprint(t.file(), ":", t.Document.FirstLine())] = t
	}
	for _, finding := range result.Findings {
		switch t := byPlace[fmt.Sprint(finding.File, ":", finding.Line)]; {
		case !p.InScope(finding.File), t != nil && finding.Warning && t.step != Added:
		case t != nil && !finding.Warning:
			t.step, t.message = Stays, strings.TrimPrefix(finding.Message, "not converted: ")
		case strings.HasSuffix(finding.Message, convert.ErrHelm.Error()):
			p.Objects = append(p.Objects, Status{File: finding.File, Step: Stays, Message: convert.ErrHelm.Error()})
		default:
			p.Findings = append(p.Findings, finding)
		}
	}
}

func (p *planner) checkAddable(t *task) {
	switch {
	case t.Document.IsList:
		t.step, t.message = Stays, "it cannot be removed from its List by itself; give it a document of its own"
	case len(t.instances) == 0 && t.Document.RepeatedKey() == nil && !strings.Contains(t.Name, "{{"):
		t.step, t.message = Elsewhere, "the cluster does not have it; add its cluster with --contexts, or use convert"
	case t.Document.File.Link != "":
		t.step, t.message = Stays, t.Document.File.Link+" is a link to a directory elsewhere; run migrate there too"
	case len(t.Document.File.Aliases) > 0:
		t.step, t.message = Stays, t.Document.File.Aliases[0]+" is the same file, through a link; list one file in both kustomizations, or copy it"
	case t.takenName() != "":
		t.step, t.message = Stays, t.takenName()+" exists, but not in this directory; move its manifest here if it is the successor, or rename one of the two"
	case slices.Contains(p.movers(t), nil):
		t.step, t.message = Stays, "its successor must be in the operator's namespace, but targetNamespace moves it; "+
			"add a kustomization.yaml to the path of that Flux Kustomization"
	case p.edits.holdsOthers(companion(t)):
		t.step, t.message = Stays, companion(t)+" would hold its successor, but has other content; rename that file"
	default:
		p.refuse(t)
	}
}

// takenName describes a live item or push that an object's successor would replace, or is empty.
func (t *task) takenName() string {
	for _, live := range t.instances {
		kind := successorKinds[t.Kind]
		_, taken := live.cluster.readiness[kind][live.ObjectKey]
		if taken && (t.Kind == convert.KindExternalSecret || t.Kind == convert.KindPushSecret) {
			return live.cluster.describe(kind, live.ObjectKey)
		}
	}
	return ""
}

// secretsClusters returns the names of those that the clusters have, or that the files have or get.
func (p *planner) secretsClusters(conversions []convert.Conversion) map[string]bool {
	names := map[string]bool{}
	for _, c := range conversions {
		names[c.From.Name] = names[c.From.Name] || convert.IsStore(c.From.Kind)
	}
	for _, object := range slices.Concat(slices.Collect(maps.Values(p.ours))...) {
		names[object.Name] = names[object.Name] || object.Kind == opv1.KindSecretsCluster
	}
	for _, cluster := range p.clusters {
		for key := range cluster.readiness[opv1.KindSecretsCluster] {
			names[key.Name] = true
		}
	}
	return names
}

func (p *planner) addSuccessors(t *task, result *convert.Result, c convert.Conversion, served map[string]bool) {
	text, err := result.Documents(c)
	if err != nil {
		t.step, t.message = Stays, err.Error()
		return
	}
	file, successors := &manifests.File{Name: companion(t)}, []manifests.Object{}
	for _, converted := range result.ObjectsOf(c) {
		var object opv1.OnePasswordPush
		// An item and a push name their SecretsCluster alike.
		_ = json.Unmarshal(converted, &object)
		if ref := object.Spec.SecretsClusterRef; ref != nil && !served[ref.Name] && !strings.Contains(ref.Name, "${") {
			t.step, t.message = Waiting, fmt.Sprintf("its store %q has no SecretsCluster yet; migrate the store's file too, or write one of that name", ref.Name)
			return
		}
		successors = append(successors, manifests.Object{
			TypeMeta: object.TypeMeta, Namespace: object.Namespace, Name: object.Name, JSON: converted, Document: &manifests.Document{File: file},
		})
	}
	p.edits.append(file.Name, text, t.Document.Newline())
	t.step, t.successors = Added, successors
}

// list puts the successors' files into each kustomization that has the old one. It reports whether any lacked them.
func (p *planner) list(t *task) (changed bool) {
	for _, k := range p.layout.includers[t.file()] {
		for _, successor := range t.successors {
			file, sibling := successor.Document.File.Name, k.entryFor(t.file())
			if sibling == "" || k.entryFor(file) != "" {
				continue
			}
			entry := strings.TrimSuffix(sibling, filepath.Base(t.file())) + filepath.Base(file)
			k.Resources = append(k.Resources, entry)
			p.edits.edit(k.document, func(e *editor) { e.addEntry("resources", sibling, entry) })
			changed = true
		}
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
	t.message = fmt.Sprintf("its deletionPolicy is now %s, since External Secrets may otherwise delete data with it", policy)
	return true
}
