// Package preview is `manager render`: it shows the Secrets that manifests would give, with no cluster.
package preview

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secret/metadata"
	"github.com/secretscluster/operator/internal/secret/record"
	"github.com/secretscluster/operator/internal/secret/render"
	"github.com/secretscluster/operator/internal/settings"
)

// mask stands for any value, so that it does not tell the length either.
const mask = "********"

const usage = `Usage: manager render -f FILE [-f FILE...] [--reveal]

Shows the Secret that each OnePasswordItem would give, read from OP_CONNECT_HOST with OP_CONNECT_TOKEN.
It needs no cluster, skips other kinds, and exits with 1 if any item or file has an error.

`

// Command is the command with its surroundings.
type Command struct {
	Env      settings.Env
	In       io.Reader
	Out, Err io.Writer
}

type request struct {
	settings.Shaping
	paths  []string
	reveal bool
}

// Run renders every item that it can, and fails if any has an error.
func (c Command) Run(args []string) error {
	r, err := c.parse(args)
	if err != nil {
		return err
	}
	source, err := newSource(c.Env)
	if err != nil {
		return err
	}
	defer source.client.Close()

	rendered, failed := 0, 0
	writers := map[string]manifest{}
	for _, m := range manifests(r.paths, c.In) {
		var text []byte
		var warnings []string
		if err = m.err; err == nil {
			text, warnings, err = r.render(m.item, source)
			// Only a warning, since the input may hold the overlays of several clusters.
			secret := m.item.Namespace + "/" + m.item.SecretName()
			if other, taken := writers[secret]; taken && (m.item.WritePolicy() != opv1.WritePolicyMerge || other.item.WritePolicy() != opv1.WritePolicyMerge) {
				warnings = append(warnings, "its Secret is also that of "+other.place+"; in one namespace that is a SecretConflict")
			}
			writers[secret] = m
		}
		for _, warning := range warnings {
			c.say("%s: warning: %s", m.place, warning)
		}
		if err != nil {
			if f := failure.From(err); f != nil {
				err = fmt.Errorf("%s: %w", f.Reason, f)
			}
			c.say("%s: %v", m.place, err)
			failed++
			continue
		}
		if _, err := fmt.Fprintf(c.Out, "---\n%s", text); err != nil {
			return err
		}
		rendered++
	}
	if failed > 0 {
		return fmt.Errorf("%d rendered, %d failed", rendered, failed)
	}
	if rendered == 0 {
		c.say("The input holds no OnePasswordItem.")
	}
	return nil
}

func (c Command) say(format string, args ...any) { _, _ = fmt.Fprintf(c.Err, format+"\n", args...) }

func (c Command) parse(args []string) (*request, error) {
	r := &request{}
	flags := flag.NewFlagSet("render", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	r.Bind(flags)
	flags.BoolVar(&r.reveal, "reveal", false, "Show the values instead of "+mask+".")
	flags.Func("f", "A YAML or JSON `file`, a directory of them, or - for standard input. May be repeated.", func(path string) error {
		r.paths = append(r.paths, path)
		return nil
	})

	// The shell makes `-f a.yaml b.yaml` of `-f *.yaml`.
	var spelled []string
	afterFile := false
	for i, arg := range args {
		isPath := arg == "-" || arg == "" || arg[0] != '-'
		if afterFile && isPath {
			spelled = append(spelled, "-f")
		}
		afterFile = isPath && (afterFile || (i > 0 && args[i-1] == "-f"))
		spelled = append(spelled, arg)
	}
	// No variable may reveal values.
	err := settings.Parse(flags, spelled, c.Env, "f", "reveal")
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, _ = io.WriteString(c.Out, usage)
		flags.SetOutput(c.Out)
		flags.PrintDefaults()
	case err == nil && len(r.paths) == 0:
		err = errors.New("name a manifest with -f FILE, or use -f - for standard input")
	}
	return r, err
}

func (r *request) render(item *opv1.OnePasswordItem, source *source) (text []byte, warnings []string, err error) {
	plan, err := render.NewPlan(item, r.AllowEmptyValues)
	if err != nil {
		return nil, nil, err
	}
	meta, err := metadata.Wanted(item, r.Propagate)
	if err != nil {
		return nil, nil, err
	}
	source.warnings = nil
	inputs, err := plan.Read(source)
	if err != nil {
		return nil, nil, err
	}
	result, err := inputs.Build()
	if err != nil {
		return nil, source.warnings, err
	}

	secret := corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Name: item.SecretName(), Namespace: item.Namespace, Labels: meta.Labels, Annotations: meta.Annotations,
		},
		Type: plan.Type, StringData: map[string]string{}, Data: map[string][]byte{},
	}
	if item.Spec.Immutable {
		secret.Immutable = new(true)
	}
	record.SetVersions(&secret.ObjectMeta, inputs.Versions(), inputs.Primary != nil)
	for key, value := range result.Data {
		switch {
		case !r.reveal:
			secret.StringData[key] = mask
		case survivesYAML(value):
			secret.StringData[key] = string(value)
		default:
			secret.Data[key] = value
		}
	}
	text, err = yaml.Marshal(secret)
	return text, slices.Concat(source.warnings, result.Warnings, meta.Warnings), err
}

// survivesYAML reports whether a value can be shown as text, byte for byte.
func survivesYAML(value []byte) bool {
	var back string
	text, err := yaml.Marshal(string(value))
	return utf8.Valid(value) && err == nil && yaml.Unmarshal(text, &back) == nil && back == string(value)
}
