package migrate

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// editor changes a YAML document so that a review shows only the lines that matter. Each change is made both to the lines and to the
// tree. Where the two then disagree, as in flow style, the tree is written anew, which keeps comments but not blank lines.
type editor struct {
	root    *yaml.Node
	lines   []string
	newline string
}

func edit(d *manifests.Document, changes []func(*editor)) (string, error) {
	var tree yaml.Node
	if err := yaml.Unmarshal([]byte(d.Text), &tree); err != nil || len(tree.Content) != 1 {
		return "", errors.New("it is not one YAML document")
	}
	e := &editor{root: tree.Content[0], lines: manifests.Lines(d.Text), newline: d.Newline()}
	if last := &e.lines[len(e.lines)-1]; !strings.HasSuffix(*last, e.newline) {
		*last += e.newline
	}
	for _, change := range changes {
		change(e)
	}
	var want, got map[string]any
	text := strings.Join(e.lines, "")
	if err := tree.Decode(&want); err != nil || (yaml.Unmarshal([]byte(text), &got) == nil && reflect.DeepEqual(want, got)) {
		return text, err
	}
	restoreAnchors(&tree, map[*yaml.Node]bool{})
	var encoded bytes.Buffer
	encoder := yaml.NewEncoder(&encoded)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&tree), encoder.Close())
	return strings.ReplaceAll(encoded.String(), "\n", e.newline), err
}

// restoreAnchors puts each anchored node that a change has removed in the place of its first alias.
func restoreAnchors(node *yaml.Node, seen map[*yaml.Node]bool) {
	seen[node] = true
	for at, inner := range node.Content {
		if inner.Alias != nil && !seen[inner.Alias] {
			node.Content[at] = inner.Alias
		}
		restoreAnchors(node.Content[at], seen)
	}
}

// child returns the position in a node's content of the value under a key or an index, or -1.
func child(node *yaml.Node, name string) int {
	if at, err := strconv.Atoi(name); node.Kind == yaml.SequenceNode && err == nil && at < len(node.Content) {
		return at
	}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == name {
			return i + 1
		}
	}
	return -1
}

// parentOf returns the node that holds the last key of a path, or nil.
func (e *editor) parentOf(path []string) *yaml.Node {
	node := e.root
	for _, name := range path[:len(path)-1] {
		at := child(node, name)
		if at < 0 {
			return nil
		}
		node = node.Content[at]
		if node.Alias != nil {
			node = node.Alias
		}
	}
	return node
}

// line returns the text of a node's line. What is added stays with the line before it, so numbers do not move.
func (e *editor) line(node *yaml.Node) *string {
	return &e.lines[min(max(node.Line, 1), len(e.lines))-1]
}

func (e *editor) indentOf(node *yaml.Node) string { return strings.Repeat(" ", max(node.Column-1, 0)) }

// like returns a text in the place and the style of a node.
func like(node *yaml.Node, value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Line: node.Line, Column: node.Column, Style: node.Style & yaml.DoubleQuotedStyle}
}

func (e *editor) set(path []string, value string) {
	parent, key := e.parentOf(path), path[len(path)-1]
	if parent == nil || len(parent.Content) == 0 {
		return
	}
	if at := child(parent, key); at >= 0 {
		old := parent.Content[at]
		line := []rune(*e.line(old))
		start := min(old.Column-1, len(line))
		*e.line(old) = string(line[:start]) + strings.Replace(string(line[start:]), old.Value, value, 1)
		parent.Content[at] = like(old, value)
		parent.Content[at].LineComment = old.LineComment
		return
	}
	last := parent.Content[len(parent.Content)-2]
	*e.line(last) += e.indentOf(last) + key + ": " + value + e.newline
	parent.Content = append(parent.Content, like(last, key), like(last, value))
}

func (e *editor) delete(path ...string) {
	if parent := e.parentOf(path); parent != nil {
		if at := child(parent, path[len(path)-1]); at > 0 {
			e.dropLines(parent.Content[at-1].Line, parent.Content[at])
			parent.Content = slices.Delete(parent.Content, at-1, at+1)
		}
	}
}

// dropLines removes those from a first one to the end of a node.
func (e *editor) dropLines(first int, node *yaml.Node) {
	for len(node.Content) > 0 {
		node = node.Content[len(node.Content)-1]
	}
	for at := first; at <= node.Line; at++ {
		line := e.line(&yaml.Node{Line: at})
		_, *line, _ = strings.Cut(*line, e.newline)
	}
}

// put sets a value of any shape, which has the document written anew.
func (e *editor) put(path []string, text []byte) {
	var value yaml.Node
	parent, key := e.parentOf(path), path[len(path)-1]
	if parent == nil || yaml.Unmarshal(text, &value) != nil {
		return
	}
	inBlocks(value.Content[0])
	if at := child(parent, key); at >= 0 {
		parent.Content[at] = value.Content[0]
		return
	}
	parent.Content = append(parent.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value.Content[0])
}

// inBlocks drops the style of JSON.
func inBlocks(node *yaml.Node) {
	node.Style = 0
	for _, inner := range node.Content {
		inBlocks(inner)
	}
}

// addEntry adds to a list at the top of the document, after a sibling, or else at its end.
func (e *editor) addEntry(key, sibling, entry string) {
	at := child(e.root, key)
	if at < 0 || len(e.root.Content[at].Content) == 0 {
		e.delete(key)
		// The new list is indented as resources is.
		indent := "  "
		if other := child(e.root, "resources"); other >= 0 && e.root.Content[other].Style == 0 {
			indent = e.indentOf(e.root.Content[other])
		}
		e.lines = append(e.lines, key+":"+e.newline+indent+"- "+entry+e.newline)
		first := e.root.Content[0]
		e.root.Content = append(e.root.Content, like(first, key), &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{like(first, entry)}})
		return
	}
	list := e.root.Content[at]
	at = slices.IndexFunc(list.Content, func(node *yaml.Node) bool { return node.Value == sibling })
	if at < 0 {
		at = len(list.Content) - 1
	}
	// Entries that were added after the same sibling keep their order.
	for at+1 < len(list.Content) && list.Content[at+1].Line == list.Content[at].Line && list.Content[at+1].Column == list.Content[at].Column {
		at++
	}
	before := list.Content[at]
	*e.line(before) += e.indentOf(list) + "- " + entry + e.newline
	list.Content = slices.Insert(list.Content, at+1, like(before, entry))
}

func (e *editor) removeEntry(key, entry string) {
	e.removeFrom([]string{key}, func(_ int, node *yaml.Node) bool { return node.Value == entry })
}

// removeAt removes the entries at some positions from a list.
func (e *editor) removeAt(path []string, positions []int) {
	e.removeFrom(path, func(at int, _ *yaml.Node) bool { return slices.Contains(positions, at) })
}

// removeFrom also removes a list that is then empty, apart from resources, which a kustomization may need.
func (e *editor) removeFrom(path []string, matches func(int, *yaml.Node) bool) {
	list := e.parentOf(append(slices.Clip(path), ""))
	if list == nil {
		return
	}
	var kept, removed []*yaml.Node
	for at, node := range list.Content {
		if matches(at, node) {
			removed = append(removed, node)
		} else {
			kept = append(kept, node)
		}
	}
	if len(kept) == 0 && path[0] != builds.Resources {
		e.delete(path...)
		return
	}
	for _, node := range removed {
		e.dropLines(node.Line, node)
	}
	list.Content = kept
}
