// Package migrate moves a repository from External Secrets to the operator, or back, one commit at a time. It keeps no state:
// each run works out the next step of every object from the files and the clusters. No step relies on the order in
// which a commit's changes are applied or pruned.
package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// Step is where an object stands after a run.
type Step string

// The steps.
const (
	// Added means that its replacement is now beside it, and Prepared that another change had to come before its removal.
	Added    Step = "added"
	Prepared Step = "prepared"
	Waiting  Step = "waiting"
	Removed  Step = "removed"
	// Stays means that a person has to deal with it, and Elsewhere that the clusters do not have it.
	Stays     Step = "stays"
	Elsewhere Step = "elsewhere"
)

// Status is the step of one object.
type Status struct {
	File   string `json:"file"`
	Object string `json:"object"`
	Step   Step   `json:"step"`
	// Message joins Causes, of which an object that waits has one for each place where it is applied.
	Message string   `json:"message,omitempty"`
	Causes  []string `json:"-"`
}

// causes are why an object waits, or what a person has to do. None is there twice.
type causes []string

func (c *causes) add(format string, args ...any) { c.note(fmt.Sprintf(format, args...)) }

// note adds those that are new, and not empty.
func (c *causes) note(more ...string) {
	for _, cause := range more {
		if cause != "" && !slices.Contains(*c, cause) {
			*c = append(*c, cause)
		}
	}
}

// Plan is what one run does.
type Plan struct {
	// Changes are in an order in which they may stop at any point.
	Changes []Change    `json:"changes"`
	Copies  []TokenCopy `json:"tokenCopies,omitempty"`
	// First is what a person has to do before the changes are committed.
	First   causes   `json:"first,omitempty"`
	Objects []Status `json:"objects"`
	// Done counts the operator's objects that have no old one beside them.
	Done int `json:"done"`
	// Finished means that nothing in the files is left to move, and Left is what a person then has to do.
	Finished bool   `json:"finished"`
	Left     causes `json:"left,omitempty"`
	// Findings are the warnings of conversions, and the errors of files.
	Findings []manifests.Finding `json:"findings,omitempty"`
}

// task is an object of External Secrets in the files.
type task struct {
	manifests.Object
	spec   oldSpec
	places []builds.Instance
	// instances are the live objects that come from it.
	instances  []*oldObject
	successors []manifests.Object
	// elsewhere means that the clusters follow the repository, but not this file.
	elsewhere bool

	step Step
	why  causes
}

func newTask(object manifests.Object) *task {
	var parts struct{ Spec json.RawMessage }
	// The converter reports a missing spec.
	_ = json.Unmarshal(object.JSON, &parts)
	return &task{Object: object, spec: parseSpec(parts.Spec)}
}

func (t *task) file() string { return t.Document.File.Name }

func (t *task) set(step Step, format string, args ...any) {
	t.step, t.why = step, nil
	t.why.add(format, args...)
}

// waits reports whether there are any causes, and notes them.
func (t *task) waits(why causes) bool {
	if len(why) > 0 {
		t.step, t.why = Waiting, why
	}
	return len(why) > 0
}

type planner struct {
	*Plan
	*Repository
	clusters []*Cluster
	// old and liveAppliers are those of all the clusters.
	old          []*oldObject
	liveAppliers []*builds.Applier
	layout       *builds.Layout
	edits        *edits
	// all holds the tasks of the whole repository, and tasks those that this run may change.
	all, tasks []*task
	byDocument map[*manifests.Document]*task
	// objects are all those of the files, and ours the operator's by their directory.
	objects []manifests.Object
	ours    map[string][]manifests.Object
	// followed means that the clusters' Flux or Argo CD apply this repository.
	followed bool
	// trackers has the appliers of the live objects by their names, and argoLabels the labels that may name Argo CD's.
	trackers   map[string][]tracker
	argoLabels []string
	// vault is where generated values are saved.
	vault string
	// tokens holds the names of the Secrets with the stores' tokens.
	tokens map[string]bool
	// mentions calls mentioningStores once.
	mentions func() []*manifests.Document
	// writeErrors holds why each file that was checked cannot be changed, or nil.
	writeErrors map[string]error
}

func newPlanner(ctx context.Context, repository *Repository, clusters []*Cluster) (*planner, error) {
	p := &planner{
		Plan: &Plan{}, Repository: repository, clusters: clusters, edits: newEdits(repository),
		byDocument: map[*manifests.Document]*task{}, ours: map[string][]manifests.Object{}, trackers: map[string][]tracker{},
		tokens: map[string]bool{}, mentions: sync.OnceValue(repository.mentioningStores), writeErrors: map[string]error{},
	}
	for _, cluster := range clusters {
		p.old = append(p.old, cluster.old...)
		p.liveAppliers = append(p.liveAppliers, cluster.appliers...)
		p.argoLabels = append(p.argoLabels, cluster.argoLabels...)
	}
	p.noteTrackers()
	p.layout = builds.Read(p.Files, p.Root, p.appliers(),
		convert.Group, convert.GeneratorGroup, opv1.GroupVersion.Group, builds.FluxGroup, builds.ArgoGroup, helmGroup)
	p.Findings = slices.Clone(p.layout.Findings)
	p.findTasks()
	p.match()
	return p, cmp.Or(p.checkCluster(), p.readSecrets(ctx))
}

// Next returns the next safe change. It changes nothing itself.
func Next(ctx context.Context, repository *Repository, clusters []*Cluster, options convert.Options) (*Plan, error) {
	p, err := newPlanner(ctx, repository, clusters)
	if err != nil {
		return nil, err
	}
	p.vault = options.Vault
	p.add(options)
	p.allowWrites()
	p.advanceAll(p.advance)
	p.removeGenerators()
	p.finish()
	return p.complete()
}

// advanceAll takes the stores last, since they are in use for as long as the other objects stay.
func (p *planner) advanceAll(advance func(*task)) {
	for _, stores := range []bool{false, true} {
		for _, t := range p.tasks {
			if convert.IsStore(t.Kind) == stores && len(t.successors) > 0 && !p.refuse(t) {
				advance(t)
			}
		}
	}
	for _, t := range p.tasks {
		if t.step != "" {
			p.report(t.Object, t.step, t.why...)
		}
	}
}

func (p *planner) report(object manifests.Object, step Step, why ...string) {
	p.Objects = append(p.Objects, Status{
		File: object.Document.File.Name, Object: path.Join(object.Kind, object.Namespace, object.Name), Step: step,
		Message: strings.Join(why, "; "), Causes: why,
	})
}

func (p *planner) complete() (_ *Plan, err error) {
	p.Changes, err = p.edits.changes(p.layout)
	return p.Plan, err
}

func (p *planner) findTasks() {
	p.objects, _ = manifests.Objects(p.Files, convert.Group)
	for _, object := range p.objects {
		switch object.Group() {
		case opv1.GroupVersion.Group:
			p.ours[object.Dir()] = append(p.ours[object.Dir()], object)
			if p.InScope(object.Document.File.Name) {
				p.Done++
			}
		case convert.Group:
			t := newTask(object)
			if convert.IsStore(t.Kind) {
				p.tokens[convert.TokenOf(t.spec.raw).Name] = true
			}
			t.places = p.layout.InstancesOf(object)
			p.all, p.byDocument[object.Document] = append(p.all, t), t
			if p.InScope(t.file()) {
				p.tasks = append(p.tasks, t)
			}
		}
	}
	p.findSuccessors(p.all)
	for _, t := range p.tasks {
		p.Done = max(p.Done-len(t.successors), 0)
	}
}

// advance takes the next step of an object whose successors are in the files.
func (p *planner) advance(t *task) {
	// An earlier run may have stopped before these.
	changed := p.pin(t)
	for _, successor := range t.successors {
		changed = p.listBeside(successor.Document.File.Name, t.file()) || changed
	}
	if changed {
		t.step = Added
	}
	if convert.IsStore(t.Kind) {
		for _, store := range t.instances {
			p.prepareFor(t, store)
		}
	} else if p.retain(t) {
		t.step = cmp.Or(t.step, Prepared)
	}
	checks := healthChecks{p, t, t.Object, t.successors[0]}
	if t.step != "" || t.waits(p.waitsFor(t)) || checks.move() {
		return
	}
	if !t.waits(append(t.useInClusters(), checks.inClusters()...)) {
		p.remove(t)
	}
}

// refuse reports an object that has a file which cannot be changed.
func (p *planner) refuse(t *task) bool {
	own := []string{t.file(), companion(t)}
	for _, successor := range t.successors {
		own = append(own, successor.Document.File.Name)
	}
	files, broken := slices.Clone(own), ""
	for _, file := range own {
		broken = cmp.Or(broken, p.layout.BrokenAbove(file))
		for _, k := range p.layout.Includers(file) {
			files = append(files, k.File())
		}
	}
	for _, k := range p.movers(t) {
		if k != nil {
			files = append(files, k.File(), filepath.Join(k.Dir(), pinFile))
		}
	}
	if at := slices.IndexFunc(files, func(file string) bool { return !p.writable(file) }); at >= 0 {
		broken = files[at]
	}
	if broken != "" {
		t.set(Waiting, "%s cannot be changed", broken)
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

// canEdit reports whether an object can be changed by itself.
func (p *planner) canEdit(object manifests.Object) bool {
	return !object.Document.IsList && p.writable(object.Document.File.Name)
}
