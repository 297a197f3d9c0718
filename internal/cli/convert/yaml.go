package convert

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// The functions in this file write a new object as YAML, with the comments and the order of keys of the old one.

// moves maps paths of the old kinds to where their content is now. The first prefix that leads to a key wins.
var moves = [][2]string{
	{"/spec/target/template/data", "/spec/data"}, {"/spec/target/template/data", "/spec/template/data"},
	{"/spec/target/template/metadata", "/spec/template"}, {"/spec/target/template/type", "/type"}, {"/spec/target/template", "/spec/template"},
	{"/spec/target/name", "/spec/secretName"}, {"/spec/secretStoreRefs", "/spec/secretsClusterRef"}, {"/spec/secretStoreRef", "/spec/secretsClusterRef"},
	{"/spec/externalSecretSpec", "/spec"}, {"/spec/dataFrom", "/spec/from"}, {"/spec/selector", "/spec/secretName"}, {"", ""},
}

// layout is a new object as nodes.
type layout struct {
	variables *manifests.Variables
	root      *yaml.Node
	// keys holds each key, and each entry of a list, by its path.
	keys map[string]*yaml.Node
	// lines holds the line that a key had in the old document.
	lines map[*yaml.Node]int
	// quoteAll writes every text in the one style that can hold any.
	quoteAll bool
}

// toYAML writes an object. original is the document that it comes from, without the comments around it, or "".
func (r *Result) toYAML(object []byte, original string) (string, error) {
	want := r.variables.ShowInJSON(object)
	for _, quoteAll := range []bool{false, true} {
		l := &layout{variables: &r.variables, keys: map[string]*yaml.Node{}, lines: map[*yaml.Node]int{}, quoteAll: quoteAll}
		text, writeErr := l.write(object, original)
		// kubectl's parser decides whether the text means what it should.
		got, readErr := kyaml.YAMLToJSON([]byte(text + "\n"))
		if writeErr == nil && readErr == nil && sameJSON(got, want) {
			return withMissingComments(text, original, want), nil
		}
	}
	return "", errors.New("the result cannot be written as YAML; use -o json")
}

func sameJSON(a, b []byte) bool {
	var x, y map[string]any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

func (l *layout) write(object []byte, original string) (_ string, err error) {
	if l.root, err = l.build(json.NewDecoder(bytes.NewReader(object)), ""); err != nil {
		return "", err
	}
	// Go's types have the kind first.
	l.lines[l.keys["/apiVersion"]], l.lines[l.keys["/kind"]] = -2, -1
	var old yaml.Node
	if yaml.Unmarshal([]byte(original), &old) == nil && len(old.Content) == 1 {
		l.carryOver(old.Content[0], "")
	}
	l.sort(l.root, "")

	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(l.root), encoder.Close())
	return astralStandIn.ReplaceAllStringFunc(text.String(), func(standIn string) string {
		character, _ := hex.DecodeString(strings.Trim(standIn, "\ue000"))
		return string(character)
	}), err
}

// The YAML library takes emoji for unprintable, and would put a whole block that has one on a single line. So they
// pass through it in another form.
var astral, astralStandIn = regexp.MustCompile(`[\x{10000}-\x{10ffff}]`), regexp.MustCompile(`\x{e000}[0-9a-f]{8}\x{e000}`)

// build reads one JSON value, and keeps the order of its keys.
func (l *layout) build(decoder *json.Decoder, path string) (*yaml.Node, error) {
	token, err := decoder.Token()
	if text, isText := token.(string); isText {
		return l.scalar(text), nil
	}
	if _, opens := token.(json.Delim); !opens || err != nil {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, err
	}
	node := &yaml.Node{Kind: map[json.Token]yaml.Kind{json.Delim('{'): yaml.MappingNode, json.Delim('['): yaml.SequenceNode}[token]}
	for decoder.More() {
		var key *yaml.Node
		name := fmt.Sprint(len(node.Content))
		if node.Kind == yaml.MappingNode {
			if key, err = l.build(decoder, ""); err != nil {
				return nil, err
			}
			name, node.Content = key.Value, append(node.Content, key)
		}
		value, err := l.build(decoder, path+"/"+name)
		if err != nil {
			return nil, err
		}
		l.keys[path+"/"+name], node.Content = cmp.Or(key, value), append(node.Content, value)
	}
	_, err = decoder.Token()
	return node, err
}

func (l *layout) scalar(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: l.variables.Show(text), Style: yaml.DoubleQuotedStyle}
	var plain map[string]any
	switch {
	// A variable may be filled in with a number.
	case l.quoteAll, manifests.IsHidden(text):
	case strings.Contains(text, "\n"):
		node.Style = yaml.LiteralStyle
		node.Value = astral.ReplaceAllStringFunc(node.Value, func(character string) string { return fmt.Sprintf("\ue000%x\ue000", character) })
	case kyaml.Unmarshal([]byte("k: "+node.Value), &plain) == nil && plain["k"] == node.Value:
		node.Style = 0
	case strings.ContainsAny(text, `"\`):
		node.Style = yaml.SingleQuotedStyle
	}
	return node
}

// carryOver gives the new keys the comments and the lines of the old ones.
func (l *layout) carryOver(node *yaml.Node, path string) {
	for i := 0; i < len(node.Content); i++ {
		key, name := node.Content[i], fmt.Sprint(i)
		if node.Kind == yaml.MappingNode {
			name, i = key.Value, i+1
		}
		value := node.Content[i]
		if at := slices.IndexFunc(value.Content, func(n *yaml.Node) bool { return n.Value == "secretKey" }); path == "/spec/data" && at >= 0 && at+1 < len(value.Content) {
			// The list becomes a map.
			name = value.Content[at+1].Value
		}
		target, exact := l.successor(path + "/" + name)
		if exact && l.lines[target] == 0 {
			l.lines[target] = key.Line
		}
		for _, old := range slices.Compact([]*yaml.Node{key, value}) {
			if exact && target.Kind == yaml.ScalarNode && target.LineComment == "" {
				target.LineComment, old.LineComment = old.LineComment, ""
			}
			target.HeadComment = joinComments(target.HeadComment, old.HeadComment, old.LineComment)
			target.FootComment = joinComments(target.FootComment, old.FootComment)
		}
		l.carryOver(value, path+"/"+name)
	}
}

func joinComments(comments ...string) string {
	return strings.Join(slices.DeleteFunc(comments, func(c string) bool { return c == "" }), "\n")
}

// successor returns the new key for an old path, or else for the nearest one above it.
func (l *layout) successor(path string) (_ *yaml.Node, exact bool) {
	for within := path; within != ""; within = within[:strings.LastIndex(within, "/")] {
		for _, move := range moves {
			if rest, moved := strings.CutPrefix(within, move[0]); moved && l.keys[move[1]+rest] != nil {
				return l.keys[move[1]+rest], within == path
			}
		}
	}
	return l.keys["/spec"], false
}

// sort puts the keys that a person chose back in their order.
func (l *layout) sort(node *yaml.Node, path string) {
	if node.Kind != yaml.MappingNode {
		return
	}
	pairs := slices.Collect(slices.Chunk(slices.Clone(node.Content), 2))
	rank := func(pair []*yaml.Node) int { return cmp.Or(l.lines[pair[0]], math.MaxInt) }
	switch path {
	case "":
		rank = func(pair []*yaml.Node) int { return min(l.lines[pair[0]], 0) }
	case "/spec":
		rank = func(pair []*yaml.Node) int {
			return map[string]int{"secretsClusterRef": -2, "secretName": -1}[pair[0].Value]
		}
	}
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return cmp.Compare(rank(a), rank(b)) })
	node.Content = slices.Concat(pairs...)
	for _, pair := range pairs {
		l.sort(pair[1], path+"/"+pair[0].Value)
	}
}

// withMissingComments puts first any line of comment that the YAML library has lost on the way.
func withMissingComments(text, original string, values []byte) string {
	var missing strings.Builder
	for _, line := range manifests.Lines(original) {
		line = strings.TrimSpace(line)
		// A line of a template may look like a comment too.
		quoted, _ := json.Marshal(line)
		if strings.HasPrefix(line, "#") && !strings.Contains(text, line) && !bytes.Contains(values, bytes.Trim(quoted, `"`)) {
			missing.WriteString(line + "\n")
		}
	}
	return missing.String() + text
}
