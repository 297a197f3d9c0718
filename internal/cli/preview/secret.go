package preview

import (
	"cmp"
	"fmt"
	"io"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/settings"
)

// mask stands for any value, so that it does not tell the length either.
const mask = "********"

// Result is what an item would write.
type Result struct {
	Secret    *corev1.Secret
	EmptyKeys []string
	Warnings  []string
}

// Build reads an item's inputs, and builds its Secret as the operator would. held is the live Secret's data, if that is known.
func Build(item *opv1.OnePasswordItem, shaping settings.Shaping, from *Source, held map[string][]byte) (Result, error) {
	plan, planErr := render.NewPlan(item, shaping.AllowEmptyValues)
	wanted, metadataErr := secretplan.WantedMetadata(item, shaping.Propagate)
	if err := cmp.Or(planErr, metadataErr); err != nil {
		return Result{}, err
	}
	// An item that is applied keeps to the 1Password items that its status records.
	last := secretplan.LastRecord(item, nil)
	inputs, err := plan.In(from.VaultOf(item)).Read(last.PathsThrough(from, last.Source, item, false))
	result := Result{Warnings: from.warnings}
	from.warnings = nil
	if err != nil {
		return result, err
	}
	inputs.Held = held
	content, err := inputs.Build()
	result.EmptyKeys = content.EmptyKeys
	result.Warnings = append(result.Warnings, content.Warnings...)
	result.Secret = &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: item.SecretName(), Namespace: item.Namespace, Labels: wanted.Labels, Annotations: wanted.Annotations},
		Type:       plan.Type, Data: content.Data,
	}
	if item.Spec.Immutable {
		result.Secret.Immutable = new(true)
	}
	secretplan.SetVersions(&result.Secret.ObjectMeta, inputs.Versions(), inputs.Primary != nil)
	return result, err
}

// readable returns a Secret with its values as text where they can be, and masked unless they are to be revealed.
func readable(secret *corev1.Secret, reveal bool) *corev1.Secret {
	shown := secret.DeepCopy()
	shown.StringData, shown.Data = map[string]string{}, map[string][]byte{}
	for key, value := range secret.Data {
		switch {
		case !reveal:
			shown.StringData[key] = mask
		case survivesYAML(value):
			shown.StringData[key] = string(value)
		default:
			shown.Data[key] = value
		}
	}
	return shown
}

// survivesYAML reports whether a value can be shown as text, byte for byte.
func survivesYAML(value []byte) bool {
	var back string
	text, err := yaml.Marshal(string(value))
	return utf8.Valid(value) && err == nil && yaml.Unmarshal(text, &back) == nil && back == string(value)
}

// SourceOf returns the connection that an item reads through.
type SourceOf func(*opv1.OnePasswordItem) (*Source, error)

// Announce tells each source what some manifests are about to read from it.
func Announce(all []manifests.Manifest, sourceOf SourceOf) {
	for _, m := range all {
		if m.Item == nil {
			continue
		}
		plan, planErr := render.NewPlan(m.Item, false)
		if from, err := sourceOf(m.Item); planErr == nil && err == nil {
			from.Announce(plan.In(from.VaultOf(m.Item)))
		}
	}
}

// Render builds the readable Secret of each item among some manifests, and has findings for the rest.
func Render(input []*manifests.File, reveal bool, sourceOf SourceOf,
	shapingOf func(*opv1.OnePasswordItem) settings.Shaping,
) ([]*corev1.Secret, []manifests.Finding) {
	all, findings := manifests.Load(input, false)
	findings = append(findings, manifests.Warnings(all)...)
	var secrets []*corev1.Secret
	Announce(all, sourceOf)
	for _, m := range all {
		if m.Item == nil {
			continue
		}
		var result Result
		from, err := sourceOf(m.Item)
		if err == nil {
			result, err = Build(m.Item, shapingOf(m.Item), from, nil)
		}
		if findings = append(findings, m.Warnings(result.Warnings...)...); err != nil {
			findings = append(findings, m.Error(err))
		} else {
			secrets = append(secrets, readable(result.Secret, reveal))
		}
	}
	return secrets, findings
}

// Print writes Secrets as YAML to out and findings to errOut, and fails if any of those is an error.
func Print(secrets []*corev1.Secret, findings []manifests.Finding, out, errOut io.Writer) error {
	for _, secret := range secrets {
		text, err := yaml.Marshal(secret)
		if err == nil {
			_, err = fmt.Fprintf(out, "---\n%s", text)
		}
		if err != nil {
			return err
		}
	}
	for _, finding := range findings {
		_, _ = fmt.Fprintln(errOut, finding)
	}
	if failed := manifests.CountErrors(findings); failed > 0 {
		return fmt.Errorf("%d rendered, %d failed", len(secrets), failed)
	}
	if len(secrets) == 0 {
		_, _ = fmt.Fprintln(errOut, "The input holds no OnePasswordItem.")
	}
	return nil
}
