package manifests

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
)

// This file reads the manifests that a command is given, and keeps their text so that they can be rewritten.

// MaxSize is the size of the largest file.
const MaxSize = 64 << 20

// Stdin is the name of the file that "-" stands for.
const Stdin = "standard input"

// File is one input.
type File struct {
	Name      string
	Documents []*Document
	// Err is set where it cannot be read at all.
	Err error
	// HasBOM means that the file started with a byte order mark, which Documents leave out.
	HasBOM bool

	// Aliases are the other names that lead to it, through links.
	Aliases []string

	// Link is the link to a directory through which it was found, if any.
	Link string

	// walked means that it was found in a directory, and not named.
	walked bool
}

// Content joins the file's documents again. text gives each one's new text, and says whether it stays.
func (f *File) Content(text func(*Document) (string, bool)) string {
	var content strings.Builder
	if f.HasBOM {
		content.WriteString("\ufeff")
	}
	for _, d := range f.Documents {
		if text, stays := text(d); stays {
			content.WriteString(d.Separator + text)
		}
	}
	return content.String()
}

// Documents returns those of all the files.
func Documents(files []*File) (all []*Document) {
	for _, file := range files {
		all = append(all, file.Documents...)
	}
	return all
}

var lineBreak = regexp.MustCompile(`\r\n|\r|\n`)

// Newline returns the line break that the document uses.
func (d *Document) Newline() string { return cmp.Or(lineBreak.FindString(d.Text), "\n") }

// Document is the text between two separators. Joining each Separator and Text gives the file again.
type Document struct {
	File      *File
	Separator string
	Text      string
	// Line is the number of the first line of Text.
	Line    int
	Objects []Object
	// IsList means that Objects are the items of a List, or several JSON values.
	IsList bool
	Err    error
}

// Object is one Kubernetes object.
type Object struct {
	metav1.TypeMeta
	Namespace, Name string
	JSON            []byte
	Document        *Document
}

// Group returns the object's API group.
func (o Object) Group() string { return o.GroupVersionKind().Group }

// Dir returns the directory of the object's file.
func (o Object) Dir() string { return filepath.Dir(o.Document.File.Name) }

// FirstLine returns the number of the document's first line that is neither empty nor a comment.
func (d *Document) FirstLine() int {
	return d.Line + max(slices.IndexFunc(Lines(d.Text), func(line string) bool { return !IsComment(line) }), 0)
}

// IsEmpty reports whether the document has nothing but comments.
func (d *Document) IsEmpty() bool {
	return len(d.Objects) == 0 && !slices.ContainsFunc(Lines(d.Text), func(line string) bool { return !IsComment(line) })
}

// Matters reports whether a document that cannot be read is worth an error. A directory may hold other files with
// the same ending, such as a chart's templates, so there it must mention an API group.
func (d *Document) Matters(group string) bool {
	return d.Err != nil && (!d.File.walked || strings.Contains(d.Text, group+"/v"))
}

// IsComment reports whether a line is empty or a comment.
func IsComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

var line = regexp.MustCompile(`[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+`)

// Lines splits text after each line break.
func Lines(text string) []string { return line.FindAllString(text, -1) }

// ReadFiles reads files, the YAML and JSON files below directories, and with "-" the standard input. Each is read once.
func ReadFiles(paths []string, stdin io.Reader) []*File {
	var all []*File
	seen := map[string]*File{}
	for _, root := range paths {
		if root == "-" {
			all = append(all, parse(&File{Name: Stdin}, stdin))
			continue
		}
		for _, file := range walk(root) {
			resolved := realPath(file.Name)
			if first := seen[resolved]; first == nil {
				seen[resolved], all = file, append(all, loadFile(file))
			} else {
				first.Aliases = append(first.Aliases, file.Name)
			}
		}
	}
	return all
}

// Parse returns a file that has some content.
func Parse(name, content string) *File { return parse(&File{Name: name}, strings.NewReader(content)) }

func loadFile(file *File) *File {
	if file.Err != nil {
		return file
	}
	opened, err := os.Open(file.Name)
	if file.Err = err; err != nil {
		return file
	}
	defer func() { _ = opened.Close() }()
	return parse(file, opened)
}

var separator = regexp.MustCompile(`^(?:---|\.\.\.)[ \t]*(?:#.*)?\s*$`)

func parse(file *File, in io.Reader) *File {
	raw, err := io.ReadAll(io.LimitReader(in, MaxSize+1))
	if len(raw) > MaxSize {
		err = fmt.Errorf("it is larger than %d MiB; split it, or name only the files with manifests", MaxSize>>20)
	}
	var text []byte
	if err == nil {
		text, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), raw)
	}
	if file.Err = err; err != nil {
		return file
	}
	file.HasBOM = !bytes.Equal(raw, text)

	lines, start := Lines(string(text)), 0
	for end := 0; end <= len(lines); end++ {
		if end < len(lines) && !separator.MatchString(lines[end]) {
			continue
		}
		d := &Document{File: file, Text: strings.Join(lines[start:end], ""), Line: start + 1}
		if start > 0 {
			d.Separator = lines[start-1]
		}
		d.decode()
		file.Documents, start = append(file.Documents, d), end+1
	}
	return file
}

var lineNumber = regexp.MustCompile(`yaml: line (\d+):`)

func (d *Document) decode() {
	d.Err = checkAliases(d.Text)
	if d.Err != nil {
		return
	}
	for decoder := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(d.Text), 4096); ; {
		var value json.RawMessage
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF):
			d.IsList = d.IsList || len(d.Objects) > 1
			return
		case err != nil:
			// The parser's own message can quote the document, which may be a Secret.
			where := "it"
			if found := lineNumber.FindStringSubmatch(err.Error()); found != nil {
				within, _ := strconv.Atoi(found[1])
				where = fmt.Sprint("line ", d.Line+within-1)
			}
			d.Objects, d.Err = nil, fmt.Errorf("%s cannot be read as YAML or JSON; check the indentation, "+
				"that the file is UTF-8, and that a template which starts with {{ is in quotes", where)
			return
		}
		d.Err = checkDepth(value)
		if d.Err == nil {
			d.add(value, metav1.TypeMeta{}, 0)
		}
		if d.Err != nil {
			d.Objects = nil
			return
		}
	}
}

// add takes in a value that is within some lists. An entry of a typed list may leave out its type.
func (d *Document) add(value []byte, implied metav1.TypeMeta, lists int) {
	if lists > maxLists {
		d.Err = errTooDeep
		return
	}
	var entries []json.RawMessage
	if json.Unmarshal(value, &entries) == nil && len(entries) > 0 {
		d.IsList = true
		for _, entry := range entries {
			d.add(entry, metav1.TypeMeta{}, lists+1)
		}
		return
	}
	var head struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"metadata"`
		Items []json.RawMessage `json:"items"`
	}
	// What does not have this shape is not an object.
	_ = kjson.UnmarshalCaseSensitivePreserveInts(value, &head)
	if head.TypeMeta == (metav1.TypeMeta{}) && implied.Kind != "" {
		var fields map[string]json.RawMessage
		if json.Unmarshal(value, &fields) == nil && fields != nil {
			// Strings, and what was just decoded, always encode.
			fields["apiVersion"], _ = json.Marshal(implied.APIVersion)
			fields["kind"], _ = json.Marshal(implied.Kind)
			value, _ = json.Marshal(fields)
			head.TypeMeta = implied
		}
	}
	if kind, isList := strings.CutSuffix(head.Kind, "List"); isList {
		d.IsList = true
		for _, entry := range head.Items {
			d.add(entry, metav1.TypeMeta{APIVersion: head.APIVersion, Kind: kind}, lists+1)
		}
	} else if head.Kind != "" || head.APIVersion != "" {
		d.Objects = append(d.Objects, Object{TypeMeta: head.TypeMeta, Namespace: head.Metadata.Namespace, Name: head.Metadata.Name, JSON: value, Document: d})
	}
}
