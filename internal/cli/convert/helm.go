package convert

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// A chart's template can be valid YAML. Its braces are then Helm's, and a conversion would take them for External Secrets'.

// ErrHelm is the reason for leaving one alone.
var ErrHelm = errors.New("this is a Helm template; convert the output of `helm template`, and put the result in the chart by hand")

var (
	helmObject = regexp.MustCompile(`\{\{(?:[^}]*[\s(]|-?)\$?\.(Values|Release|Chart|Capabilities)\.`)
	// escapedAction is how a chart passes braces on.
	escapedAction = regexp.MustCompile("\\{\\{-?\\s*(?:printf?\\s+)?[`\"']\\s*\\{\\{")
)

func inChart(file string) bool {
	for dir, _ := filepath.Abs(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "templates" {
			if _, err := os.Stat(filepath.Join(dir, "..", "Chart.yaml")); err == nil {
				return true
			}
		}
	}
	return false
}

func (s *source) checkNotHelm() error {
	if !strings.Contains(s.Document.Text, "{{") {
		return nil
	}
	var spec struct {
		Target             struct{ Template *secretTemplate }
		Template           *secretTemplate
		ExternalSecretSpec struct {
			Target struct{ Template *secretTemplate }
		}
	}
	_ = json.Unmarshal(s.spec, &spec)
	// External Secrets' own templates escape braces too, for a file that is a template in turn, but those also read a value.
	var escapes, reads bool
	for _, template := range []*secretTemplate{spec.Target.Template, spec.Template, spec.ExternalSecretSpec.Target.Template} {
		for _, text := range template.texts() {
			parsed, err := parseTemplate(text)
			escapes, reads = escapes || escapedAction.MatchString(text), reads || (err == nil && parsed.reads())
		}
	}
	if inChart(s.Document.File.Name) || helmObject.Match(s.JSON) || (escapes && !reads && !spec.Target.Template.mergesValues()) {
		return ErrHelm
	}
	return nil
}

// explainCharts rewords the findings for templates that are not valid YAML.
func (c *converter) explainCharts(input []*manifests.File) {
	for _, d := range manifests.Documents(input) {
		name := d.File.Name
		if d.Matters(Group) && (inChart(name) || helmObject.MatchString(d.Text)) {
			at := slices.IndexFunc(c.Findings, func(f manifests.Finding) bool { return f.File == name && f.Line == d.FirstLine() })
			c.Findings[at].Message = "not converted: " + ErrHelm.Error()
		}
	}
}
