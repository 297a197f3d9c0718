package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// Action is what happens to a file.
type Action string

// The actions.
const (
	Create Action = "create"
	Edit   Action = "edit"
	Delete Action = "delete"
)

// Change is the change of one file.
type Change struct {
	File   string `json:"file"`
	Action Action `json:"action"`

	content string
	rank    int
}

// Make changes the file, all at once.
func (c Change) Make() error {
	if c.Action == Delete {
		return os.Remove(c.File)
	}
	return manifests.Replace(c.File, c.content)
}

// edits collects the changes of a run, so that each file is written once.
type edits struct {
	files    map[string]*manifests.File
	appended map[string][]*manifests.Document
	edited   map[*manifests.Document][]func(*editor)
	removed  map[*manifests.Document]bool
	touched  map[string]bool
}

func newEdits(r *Repository) *edits {
	e := &edits{
		files: map[string]*manifests.File{}, appended: map[string][]*manifests.Document{}, touched: map[string]bool{},
		edited: map[*manifests.Document][]func(*editor){}, removed: map[*manifests.Document]bool{},
	}
	for _, file := range r.Files {
		e.files[file.Name] = file
	}
	return e
}

// holdsOthers reports whether a file exists, and has anything but the operator's objects.
func (e *edits) holdsOthers(name string) bool {
	file := e.files[name]
	return file != nil && slices.ContainsFunc(file.Documents, func(d *manifests.Document) bool {
		return d.Err != nil || slices.ContainsFunc(d.Objects, func(o manifests.Object) bool { return o.Group() != opv1.GroupVersion.Group })
	})
}

// holding returns the document of a file that has an object with a name, or is about to be added with it, or nil.
func (e *edits) holding(name, object string) *manifests.Document {
	for _, d := range slices.Concat(cmp.Or(e.files[name], &manifests.File{}).Documents, e.appended[name]) {
		if len(d.Objects) == 1 && d.Objects[0].Name == object {
			return d
		}
	}
	return nil
}

// append adds documents to a file, and returns them, so that they can be edited too.
func (e *edits) append(name, text, newline string) []*manifests.Document {
	text = strings.ReplaceAll("---\n"+strings.TrimSuffix(text, "\n")+"\n", "\r\n", "\n")
	documents := manifests.Parse(name, strings.ReplaceAll(text, "\n", newline)).Documents[1:]
	e.appended[name], e.touched[name] = append(e.appended[name], documents...), true
	return documents
}

func (e *edits) edit(d *manifests.Document, change func(*editor)) {
	e.edited[d], e.touched[d.File.Name] = append(e.edited[d], change), true
}

func (e *edits) remove(d *manifests.Document) { e.removed[d], e.touched[d.File.Name] = true, true }

// emptied reports whether a file is left with nothing but comments.
func (e *edits) emptied(name string) bool {
	file := e.files[name]
	return file != nil && len(e.appended[name]) == 0 && !slices.ContainsFunc(file.Documents, func(d *manifests.Document) bool { return !e.removed[d] && !d.IsEmpty() })
}

// changes puts the files that gain objects first, then the kustomizations, and the files that lose objects last. So no file is
// listed that does not exist, and a run that is stopped leaves the objects by which the next one knows what is left to do.
func (e *edits) changes(l *builds.Layout) (changes []Change, err error) {
	for _, name := range slices.Sorted(maps.Keys(e.touched)) {
		for _, k := range l.Includers(name) {
			for _, list := range []string{builds.Resources, builds.Transformers} {
				if entry := k.EntryFor(list, name); entry != "" && e.emptied(name) {
					e.edit(k.Document, func(editor *editor) { editor.removeEntry(list, entry) })
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.touched)) {
		c := Change{File: name, Action: Edit}
		switch {
		case e.files[name] == nil:
			c.Action = Create
		case e.emptied(name):
			c.Action, c.rank = Delete, 2
		case l.IsKustomization(name):
			c.rank = 1
		case slices.ContainsFunc(e.files[name].Documents, func(d *manifests.Document) bool { return e.removed[d] }):
			c.rank = 2
		}
		if c.content, err = e.content(name); err != nil {
			return nil, fmt.Errorf("%s cannot be edited, so no file was changed: %w", name, err)
		}
		changes = append(changes, c)
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.rank, b.rank) })
	return changes, nil
}

func (e *edits) content(name string) (content string, err error) {
	textOf := func(d *manifests.Document) (string, bool) {
		if len(e.edited[d]) == 0 || e.removed[d] {
			return d.Text, !e.removed[d]
		}
		text, editErr := edit(d, e.edited[d])
		err = cmp.Or(err, editErr)
		return text, true
	}
	if file := e.files[name]; file != nil {
		content = file.Content(textOf)
		if len(e.appended[name]) > 0 && content != "" && !strings.HasSuffix(content, "\n") {
			content += file.Documents[0].Newline()
		}
	}
	return content + (&manifests.File{Documents: e.appended[name]}).Content(textOf), err
}
