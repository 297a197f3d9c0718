// Package manifests finds the operator's objects in a command's input, and checks them without a cluster.
package manifests

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/pushplan"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
)

// Manifest is an object that has passed its checks. At most one of its kinds is set.
type Manifest struct {
	Object
	Item    *opv1.OnePasswordItem
	Push    *opv1.OnePasswordPush
	Cluster *opv1.SecretsCluster
}

// Load returns the operator's objects that would be accepted, and findings for the others. With variables, the
// ${VARIABLES} that Flux fills in count as valid, and the result holds placeholders for them.
func Load(input []*File, variables bool) (valid []Manifest, findings []Finding) {
	objects, findings := Objects(input, opv1.GroupVersion.Group)
	for _, object := range objects {
		if !object.mayBeOurs() {
			continue
		}
		m, errs := Check(object.JSON)
		if hidden := (&Variables{}); len(errs) > 0 && variables {
			m, errs = Check(hidden.Hide(object.JSON))
			errs = withoutVariables(errs, hidden)
		}
		for _, err := range errs {
			findings = append(findings, object.Error(err))
		}
		if m.Object = object; len(errs) == 0 {
			valid = append(valid, m)
		}
	}
	return valid, findings
}

// mayBeOurs reports whether an object is of the operator's API, or looks like a misspelling of it, which must not pass for
// someone else's.
func (o Object) mayBeOurs() bool {
	group, _, _ := strings.Cut(strings.ToLower(o.APIVersion), "/")
	near := func(kind string) bool {
		return levenshtein.ComputeDistance(strings.ToLower(o.Kind), strings.ToLower(kind)) <= 2
	}
	return levenshtein.ComputeDistance(group, opv1.GroupVersion.Group) <= 3 ||
		slices.ContainsFunc([]string{opv1.KindOnePasswordItem, opv1.KindOnePasswordPush, opv1.KindSecretsCluster}, near)
}

// withoutVariables drops the errors about a value that is nothing but a variable, such as a duration or a number.
func withoutVariables(errs []error, hidden *Variables) []error {
	var kept []error
	for _, err := range errs {
		if found := wholeValue.FindStringSubmatch(err.Error()); found == nil || !IsHidden(found[1]) {
			kept = append(kept, errors.New(hidden.Show(err.Error())))
		}
	}
	return kept
}

var wholeValue = regexp.MustCompile(`value: "(\w+)"`)

// Check validates an object against its CRD, and then makes the operator's own checks that need no connection.
func Check(text []byte) (m Manifest, errs []error) {
	stored, errs := Admit(text)
	var kind metav1.TypeMeta
	if len(errs) > 0 || json.Unmarshal(stored, &kind) != nil {
		return m, errs
	}
	var err error
	switch kind.Kind {
	case opv1.KindOnePasswordItem:
		if err = json.Unmarshal(stored, &m.Item); err == nil {
			plan, planErr := render.NewPlan(m.Item, false)
			if planErr == nil {
				planErr = plan.Foresee()
			}
			_, metadataErr := secretplan.WantedMetadata(m.Item, secretplan.MetadataDefaults{})
			err = cmp.Or(planErr, metadataErr, change.Check(m.Item.Spec.Changes))
		}
	case opv1.KindSecretsCluster:
		if err = json.Unmarshal(stored, &m.Cluster); err == nil {
			err = change.Check(m.Cluster.Spec.Changes)
		}
	case opv1.KindOnePasswordPush:
		if err = json.Unmarshal(stored, &m.Push); err == nil {
			err = pushplan.CheckSpec(m.Push)
		}
	}
	if err != nil {
		errs = append(errs, err)
	}
	return m, errs
}

// RepeatedKeys returns an error for each document that may hold one of the operator's objects, and has a key twice. kubectl
// takes the last, and kustomize refuses it.
func RepeatedKeys(input []*File) (findings []Finding) {
	for _, d := range Documents(input) {
		mayBeOurs := strings.Contains(d.Text, opv1.GroupVersion.Group+"/") || slices.ContainsFunc(d.Objects, Object.mayBeOurs)
		if d.Err != nil || !mayBeOurs {
			continue
		}
		if err := d.RepeatedKey(); err != nil {
			findings = append(findings, Finding{File: d.File.Name, Line: d.FirstLine(), Message: err.Error()})
		}
	}
	return findings
}

// RepeatedKey fails if the document has a key twice.
func (d *Document) RepeatedKey() error {
	var content any
	if repeated, ok := errors.AsType[*yaml.TypeError](yaml.Unmarshal([]byte(d.Text), &content)); ok {
		return errors.New(repeated.Errors[0] + " of this document; keep one, or if these are two objects, put --- between them")
	}
	return nil
}

// groupInBraces finds a group of a regular expression, such as ${1}, unless it is escaped for Flux.
var groupInBraces = regexp.MustCompile(`[^$](\$\{\d+\})`)

// Warnings returns what may surprise about valid manifests, alone or together.
func Warnings(all []Manifest) []Finding {
	var findings []Finding
	writers := map[string]Manifest{}
	for _, m := range all {
		if m.Item == nil {
			continue
		}
		wanted, _ := secretplan.WantedMetadata(m.Item, secretplan.MetadataDefaults{})
		findings = append(findings, m.Warnings(wanted.Warnings...)...)
		if group := groupInBraces.FindSubmatch(m.JSON); group != nil {
			findings = append(findings, m.Warnings(fmt.Sprintf("under a Flux Kustomization with postBuild, "+
				"%s is taken for a variable; there, write $%[1]s", group[1]))...)
		}
		// Only a warning, since the input may hold the overlays of several clusters.
		secret := m.Item.Namespace + "/" + m.Item.SecretName()
		if other, taken := writers[secret]; taken && (m.Item.WritePolicy() != opv1.WritePolicyMerge || other.Item.WritePolicy() != opv1.WritePolicyMerge) {
			findings = append(findings, m.Warnings(fmt.Sprintf("its Secret is also that of %s:%d; in one namespace that is a SecretConflict",
				other.Document.File.Name, other.Document.FirstLine()))...)
		}
		writers[secret] = m
	}
	return findings
}
