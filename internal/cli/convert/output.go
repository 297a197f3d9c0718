package convert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// SchemaURL returns where the JSON schema of one of the operator's kinds is published.
func SchemaURL(kind string) string {
	return "https://raw.githubusercontent.com/secretscluster/operator/main/config/schemas/onepassword.com/" + strings.ToLower(kind) + "_v1.json"
}

var schemaLine = regexp.MustCompile(`(?m)(^\s*#\s*yaml-language-server:\s*\$schema=)\S+`)

func withSchema(text string, object []byte) string {
	var kind metav1.TypeMeta
	_ = json.Unmarshal(object, &kind)
	return schemaLine.ReplaceAllString(text, "${1}"+SchemaURL(kind.Kind))
}

// JSON returns each new object.
func (r *Result) JSON() (objects []json.RawMessage) {
	for _, c := range r.Conversions {
		objects = append(objects, r.ObjectsOf(c)...)
	}
	return objects
}

// ObjectsOf returns the new objects of one conversion.
func (r *Result) ObjectsOf(c Conversion) (objects []json.RawMessage) {
	for _, object := range c.To {
		objects = append(objects, r.variables.ShowInJSON(object))
	}
	return objects
}

// YAML returns the new objects as one stream of documents.
func (r *Result) YAML() (string, error) {
	var stream strings.Builder
	for _, c := range r.Conversions {
		text, err := r.Documents(c)
		if err != nil {
			return "", err
		}
		stream.WriteString("---\n" + text)
	}
	return stream.String(), nil
}

// Documents writes a conversion's objects. The first gets the comments of the old document, and all get a schema
// line if that had one.
func (r *Result) Documents(c Conversion) (string, error) {
	var lines []string
	if !c.From.Document.IsList {
		lines = manifests.Lines(c.From.Document.Text)
	}
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, "\r\n") + "\n"
	}
	start := max(slices.IndexFunc(lines, func(line string) bool { return !manifests.IsComment(line) }), 0)
	end := len(lines)
	for end > start && (lines[end-1][0] == '#' || lines[end-1] == "\n") {
		end--
	}
	head, body, tail := strings.Join(lines[:start], ""), strings.Join(lines[start:end], ""), strings.Join(lines[end:], "")

	texts := make([]string, len(c.To))
	for i, object := range c.To {
		if i > 0 || c.KeepsOriginal {
			head, body, tail = schemaLine.FindString(head), "", ""
			if head != "" {
				head = strings.TrimSpace(head) + "\n"
			}
		}
		text, err := r.toYAML(object, body)
		if err != nil {
			return "", fmt.Errorf("%s: %w", c.From.Document.File.Name, err)
		}
		texts[i] = withSchema(head, object) + text + tail
	}
	return strings.Join(texts, "---\n"), nil
}

// Rewrite returns the new content of each file that has a conversion. All else in it stays byte for byte. An object
// that cannot be replaced in its file becomes a finding, and is taken out of Conversions.
func (r *Result) Rewrite() (map[*manifests.File]string, error) {
	r.Conversions = slices.DeleteFunc(r.Conversions, func(c Conversion) bool {
		inPlace := !c.From.Document.IsList && (!isJSON(c.From.Document) || (len(c.To) == 1 && !c.KeepsOriginal))
		if !inPlace {
			r.Findings = append(r.Findings, c.From.Error(errors.New("not replaced, as its List or JSON file cannot be rewritten in place; convert it without --write")))
		}
		return !inPlace
	})
	texts := map[*manifests.Document]string{}
	for _, c := range r.Conversions {
		if err := r.replace(c, texts); err != nil {
			return nil, err
		}
	}
	contents := map[*manifests.File]string{}
	for changed := range texts {
		contents[changed.File] = changed.File.Content(func(d *manifests.Document) (string, bool) { return cmp.Or(texts[d], d.Text), true })
	}
	return contents, nil
}

func isJSON(d *manifests.Document) bool { return json.Valid([]byte(d.Text)) }

func (r *Result) replace(c Conversion, texts map[*manifests.Document]string) error {
	d := c.From.Document
	text, err := r.Documents(c)
	if isJSON(d) {
		var indented bytes.Buffer
		err = json.Indent(&indented, r.variables.ShowInJSON(c.To[0]), "", "  ")
		text = indented.String() + "\n"
	}
	newline := d.Newline()
	texts[d] = strings.ReplaceAll(text, "\n", newline)
	if c.KeepsOriginal {
		texts[d] = strings.TrimSuffix(d.Text, newline) + newline + "---" + newline + texts[d]
	} else if at := slices.Index(d.File.Documents, d); at == 1 && len(d.File.Documents[0].Objects) == 0 && d.File.Documents[0].Err == nil {
		// The schema line may be above the file's first separator.
		texts[d.File.Documents[0]] = withSchema(d.File.Documents[0].Text, c.To[0])
	}
	return err
}
