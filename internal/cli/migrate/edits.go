package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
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
	appended map[string][]string
	edited   map[*manifests.Document][]func(*editor)
	removed  map[*manifests.Document]bool
	touched  map[string]bool
}

func newEdits(r *Repository) *edits {
	e := &edits{
		files: map[string]*manifests.File{}, appended: map[string][]string{}, edited: map[*manifests.Document][]func(*editor){},
		removed: map[*manifests.Document]bool{}, touched: map[string]bool{},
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

// holds reports whether a file has an object with a name, or is about to get it.
func (e *edits) holds(name, object string) bool {
	file := cmp.Or(e.files[name], &manifests.File{})
	return slices.ContainsFunc(file.Documents, func(d *manifests.Document) bool { return len(d.Objects) == 1 && d.Objects[0].Name == object }) ||
		slices.ContainsFunc(e.appended[name], func(text string) bool { return slices.Contains(strings.Fields(text), object) })
}

func (e *edits) append(name, documents, newline string) {
	e.appended[name], e.touched[name] = append(e.appended[name], strings.ReplaceAll("---\n"+documents, "\n", newline)), true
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

// changes puts the operator's objects first, then the kustomizations, and the old objects last. So no file is listed that does not
// exist, and a run that is stopped leaves the old objects by which the next one knows what is left to do.
func (e *edits) changes(l *layout) (changes []Change, err error) {
	for _, name := range slices.Sorted(maps.Keys(e.touched)) {
		for i := 0; e.emptied(name) && i < len(l.includers[name]); i++ {
			k := l.includers[name][i]
			e.edit(k.document, func(editor *editor) { editor.removeEntry("resources", k.entryFor(name)) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.touched)) {
		c := Change{File: name, Action: Edit}
		switch k := l.byDir[filepath.Dir(name)]; {
		case e.files[name] == nil:
			c.Action = Create
		case e.emptied(name):
			c.Action, c.rank = Delete, 2
		case k != nil && k.file() == name:
			c.rank = 1
		case e.holdsOthers(name) && len(e.appended[name]) == 0:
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
	if file := e.files[name]; file != nil {
		content = file.Content(func(d *manifests.Document) (string, bool) {
			if len(e.edited[d]) == 0 || e.removed[d] {
				return d.Text, !e.removed[d]
			}
			text, editErr := edit(d, e.edited[d])
			err = cmp.Or(err, editErr)
			return text, true
		})
		if len(e.appended[name]) > 0 && content != "" && !strings.HasSuffix(content, "\n") {
			content += file.Documents[0].Newline()
		}
	}
	return content + strings.Join(e.appended[name], ""), err
}
