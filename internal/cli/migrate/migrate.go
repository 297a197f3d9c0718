// Package migrate moves a repository from External Secrets to the operator, one commit at a time. It keeps no state: each run
// works out the next step of every object from the files and the clusters. No step relies on the order in which a commit's
// changes are applied or pruned.
package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"sync"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// Step is where an object of External Secrets stands after a run.
type Step string

// The steps.
const (
	// Added means that its successor is now beside it, and Prepared that another change had to come before its removal.
	Added    Step = "added"
	Prepared Step = "prepared"
	Waiting  Step = "waiting"
	Removed  Step = "removed"
	// Stays means that it cannot be converted, and Elsewhere that the clusters do not have it.
	Stays     Step = "stays"
	Elsewhere Step = "elsewhere"
)

// Status is the step of one object.
type Status struct {
	File   string `json:"file"`
	Object string `json:"object"`
	Step   Step   `json:"step"`
	// Message is empty for one that only waits for the cluster to apply a commit.
	Message string `json:"message,omitempty"`
}

// Plan is what one run does.
type Plan struct {
	// Changes are in an order in which they may stop at any point.
	Changes []Change    `json:"changes"`
	Copies  []TokenCopy `json:"tokenCopies,omitempty"`
	// First is what a person has to do before the changes are committed.
	First   []string `json:"first,omitempty"`
	Objects []Status `json:"objects"`
	// Done counts the operator's objects that have no old one beside them.
	Done int `json:"done"`
	// Findings are the warnings of conversions, and the errors of files.
	Findings []manifests.Finding `json:"findings,omitempty"`
}

// task is an object of External Secrets in the files.
type task struct {
	manifests.Object
	spec   oldSpec
	places []place
	// instances are the live objects that come from it.
	instances  []*oldObject
	successors []manifests.Object
	// elsewhere means that the clusters follow the repository, but not this file.
	elsewhere bool

	step    Step
	message string
}

func (t *task) file() string { return t.Document.File.Name }

type planner struct {
	*Plan
	*Repository
	clusters []*Cluster
	layout   *layout
	edits    *edits
	// all holds the tasks of the whole repository, and tasks those that this run may change.
	all, tasks []*task
	byDocument map[*manifests.Document]*task
	// followed means that the clusters' Flux or Argo CD apply this repository.
	followed bool
	// tokens holds the names of the Secrets with the stores' tokens.
	tokens map[string]bool
	// mentions calls mentioningStores once.
	mentions func() []*manifests.Document
	// writeErrors holds why each file that was checked cannot be changed, or nil.
	writeErrors map[string]error
	// ours holds the operator's objects by their directory.
	ours map[string][]manifests.Object
}

// Next returns the next safe change. It changes nothing itself.
func Next(ctx context.Context, repository *Repository, clusters []*Cluster, options convert.Options) (*Plan, error) {
	p := &planner{
		Plan: &Plan{}, Repository: repository, clusters: clusters, layout: newLayout(repository, clusters), edits: newEdits(repository),
		byDocument: map[*manifests.Document]*task{}, ours: map[string][]manifests.Object{}, tokens: map[string]bool{},
		mentions: sync.OnceValue(repository.mentioningStores), writeErrors: map[string]error{},
	}
	p.findTasks()
	p.match()
	if err := p.readSecrets(ctx); err != nil {
		return nil, err
	}
	p.add(options)
	// A store is in use for as long as the other objects stay.
	for _, stores := range []bool{false, true} {
		for _, t := range p.tasks {
			if convert.IsStore(t.Kind) == stores && len(t.successors) > 0 {
				p.advance(t)
			}
		}
	}
	for _, t := range p.tasks {
		p.Objects = append(p.Objects, Status{File: t.file(), Object: path.Join(t.Kind, t.Namespace, t.Name), Step: t.step, Message: t.message})
	}
	var err error
	p.Changes, err = p.edits.changes(p.layout)
	return p.Plan, err
}

func (p *planner) findTasks() {
	objects, _ := manifests.Objects(p.Files, convert.Group)
	for _, object := range objects {
		switch object.Group() {
		case opv1.GroupVersion.Group:
			p.ours[object.Dir()] = append(p.ours[object.Dir()], object)
			if p.InScope(object.Document.File.Name) {
				p.Done++
			}
		case convert.Group:
			var parts struct{ Spec json.RawMessage }
			_ = json.Unmarshal(object.JSON, &parts)
			t := &task{Object: object, spec: parseSpec(parts.Spec)}
			if convert.IsStore(t.Kind) {
				p.tokens[convert.TokenOf(parts.Spec).Name] = true
			}
			t.places = p.layout.placesOf(t.file(), object.Namespace)
			if p.all, p.byDocument[object.Document] = append(p.all, t), t; p.InScope(t.file()) {
				p.tasks = append(p.tasks, t)
			}
		}
	}
	p.findSuccessors()
	for _, t := range p.tasks {
		p.Done = max(p.Done-len(t.successors), 0)
	}
	p.Findings = append(p.Findings, p.layout.findings...)
}

// advance takes the next step of an object whose successors are in the files.
func (p *planner) advance(t *task) {
	if p.refuse(t) {
		return
	}
	// An earlier run may have stopped before these.
	if listed, pinned := p.list(t), p.pin(t); listed || pinned {
		t.step = Added
	}
	if convert.IsStore(t.Kind) {
		for _, store := range t.instances {
			p.prepareFor(t, store)
		}
	} else if p.retain(t) {
		t.step = cmp.Or(t.step, Prepared)
	}
	if t.step != "" || t.waits(p.waitsFor(t)) || p.moveHealthChecks(t) {
		return
	}
	if !t.waits(cmp.Or(t.useInClusters(), t.checkedInClusters())) {
		p.remove(t)
	}
}

// refuse reports an object that has a file which cannot be changed.
func (p *planner) refuse(t *task) bool {
	files := []string{t.file(), companion(t)}
	for _, k := range p.layout.includers[t.file()] {
		files = append(files, k.file())
	}
	for _, k := range p.movers(t) {
		if k != nil {
			files = append(files, k.file(), filepath.Join(k.dir(), pinFile))
		}
	}
	for _, successor := range t.successors {
		files = append(files, successor.Document.File.Name)
	}
	broken := p.layout.brokenAbove(t.file())
	if at := slices.IndexFunc(files, func(file string) bool { return !p.writable(file) }); at >= 0 {
		broken = files[at]
	}
	if broken != "" {
		t.step, t.message = Waiting, broken+" cannot be changed"
	}
	return broken != ""
}

// writable reports each file that is not, once.
func (p *planner) writable(file string) bool {
	if err, checked := p.writeErrors[file]; checked {
		return err == nil
	}
	err := manifests.Writable(file)
	if read := p.edits.files[file]; read != nil {
		err = cmp.Or(read.Err, err)
	}
	p.writeErrors[file] = err
	if err != nil {
		p.Findings = append(p.Findings, manifests.Finding{File: file, Message: err.Error()})
	}
	return err == nil
}
