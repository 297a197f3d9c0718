// Command docs writes the manual's tables of fields and flags, from the CRDs and the manager's flag set.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/settings"
)

const (
	beginMarker = "<!-- BEGIN GENERATED -->\n"
	endMarker   = "<!-- END GENERATED -->\n"
)

// unexpanded lists how the paths end that have one of Kubernetes' types, whose own fields are left out.
var unexpanded = []string{".env", ".networkPolicy.from", ".resources"}

// named lists how the paths end whose own fields need only their names.
var named = []string{".pod", "SecretRef"}

// shownStatus has the fields of a status that a user reads. The others are the operator's records.
var shownStatus = []string{
	"budget", "changedKeys", "conditions", "copies", "endpoint", "expiresAt", "itemID", "lastChangeTime", "lastPushTime",
	"pendingChange", "pendingRollouts", "previous", "rotations", "secretsCluster", "staged", "tokenExpiresAt", "vaults",
}

const otherStatus = "\nThe other fields of `status` are the operator's own records, which `kubectl explain` describes.\n"

type schema = apiextensionsv1.JSONSchemaProps

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	crds, err := manifests.CRDs()
	if err != nil {
		return err
	}
	for _, crd := range crds {
		page := "docs/" + strings.ToLower(crd.Spec.Names.Kind) + ".md"
		if err := fill(page, fieldTable(crd.Spec.Names.Kind, *crd.Spec.Versions[0].Schema.OpenAPIV3Schema)); err != nil {
			return err
		}
	}
	return fill("docs/configuration.md", flagTable())
}

// fill replaces the text between a page's two markers.
func fill(page, table string) error {
	text, err := os.ReadFile(page) //nolint:gosec // The path is made from the name of a kind.
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(text), beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return fmt.Errorf("%s needs the lines %q and %q around its table", page, beginMarker, endMarker)
	}
	//nolint:gosec // These are public files of the repository.
	return os.WriteFile(page, []byte(before+beginMarker+"\n"+table+"\n"+endMarker+after), 0o644)
}

func flagTable() string {
	rows := []string{"| Flag | Variable | Default | Description |\n|---|---|---|---|\n"}
	settings.VisitFlags(func(f *flag.Flag, variable string) {
		// The page describes the logging flags together, and the webhook flags are ignored.
		if !strings.HasPrefix(f.Name, "zap-") && !strings.HasPrefix(f.Name, "webhook-") {
			rows = append(rows, row(code("--"+f.Name), code(variable), code(f.DefValue), f.Usage))
		}
	})
	return strings.Join(rows, "")
}

// fields collects the rows for one kind.
type fields struct {
	kind string
	rows []string
	// expanded holds the objects whose fields have rows, by path, so that a type that is used twice is listed once.
	expanded map[string]schema
}

func fieldTable(name string, kind schema) string {
	f := fields{kind: name, rows: []string{"| Field | Type | Description |\n|---|---|---|\n"}, expanded: map[string]schema{}}
	if secretType, ok := kind.Properties["type"]; ok {
		f.rows = append(f.rows, row(code("type"), secretType.Type, describe("type", secretType)))
	}
	f.add("spec", kind.Properties["spec"])
	for _, name := range shownStatus {
		if field, ok := kind.Properties["status"].Properties[name]; ok {
			_, _, typeName := elementOf(field)
			f.rows = append(f.rows, row(code("status."+name), typeName, describe(name, field)))
		}
	}
	return strings.Join(f.rows, "") + otherStatus
}

func (f *fields) add(parent string, object schema) {
	f.expanded[parent] = object
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field, path := object.Properties[name], parent+"."+name
		description := describe(name, field)
		if slices.Contains(object.Required, name) {
			description += " Required."
		}
		element, suffix, typeName := elementOf(field)
		summary, expand := f.summarize(path, element)
		f.rows = append(f.rows, row(code(path), typeName, description+summary))
		if expand {
			f.add(path+suffix, element)
		}
	}
}

// summarize returns a sentence that stands for an object's fields, or reports that they need rows.
func (f *fields) summarize(path string, object schema) (summary string, expand bool) {
	endsPath := func(end string) bool { return strings.HasSuffix(path, end) }
	switch earlier := f.find(object); {
	case len(object.Properties) == 0, slices.ContainsFunc(unexpanded, endsPath):
		return "", false
	case path == "spec.changes" && f.kind != opv1.KindSecretsCluster:
		return " See [its fields](secretscluster.md#fields).", false
	case earlier != "":
		return " It has the fields of " + code(earlier) + ".", false
	case slices.ContainsFunc(named, endsPath):
		names := slices.Sorted(maps.Keys(object.Properties))
		return " It has " + code(strings.Join(names, "`, `")) + ".", false
	}
	return "", true
}

// find returns the path of an expanded object with the same fields, if there is one.
func (f *fields) find(object schema) string {
	for path, earlier := range f.expanded {
		if reflect.DeepEqual(earlier.Properties, object.Properties) {
			return path
		}
	}
	return ""
}

// elementOf returns the element of a list or map, or else the field itself, with the suffix for its path.
func elementOf(field schema) (element schema, suffix, typeName string) {
	switch {
	case field.Items != nil:
		return *field.Items.Schema, "[]", "list"
	case field.AdditionalProperties != nil:
		return *field.AdditionalProperties.Schema, ".KEY", "map"
	case field.XIntOrString:
		// These are durations, whose only number is 0.
		return field, "", "string"
	}
	return field, "", field.Type
}

// describe turns the comment "name is the thing." into "The thing."
func describe(name string, field schema) string {
	text := strings.Join(strings.Fields(field.Description), " ")
	for _, prefix := range []string{name + " ", "is ", "are "} {
		text = strings.TrimPrefix(text, prefix)
	}
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}
