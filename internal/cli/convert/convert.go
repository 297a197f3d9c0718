// Package convert turns the manifests of External Secrets into the operator's. What would not give the same Secret
// is left alone, with the reason.
package convert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/render"
)

// Group is the API group of External Secrets.
const Group = "external-secrets.io"

// The kinds that are converted.
const (
	KindExternalSecret        = "ExternalSecret"
	KindClusterExternalSecret = "ClusterExternalSecret"
	KindPushSecret            = "PushSecret"
	KindStore                 = "SecretStore"
	KindClusterStore          = "ClusterSecretStore"
)

// GeneratorGroup is that of its generators.
const GeneratorGroup = "generators." + Group

// IsStore reports whether a kind is one of the two stores.
func IsStore(kind string) bool { return kind == KindStore || kind == KindClusterStore }

// ErrSkip leaves an object alone without a finding.
var ErrSkip = errors.New("skipped")

// ErrNoConnection is in the error of an object that can be converted once 1Password can be read.
var ErrNoConnection = errors.New("takes a connection")

// Options say how to convert, and how to reach what is not in the input.
type Options struct {
	// Refuse returns why an object is to be left alone, or ErrSkip, or nil.
	Refuse func(manifests.Object) error
	// Migration is set for `migrate`, which knows more, and takes the steps that would otherwise be warnings.
	Migration Migration
	// Layout is what kustomize makes of the input. Without one, that is worked out from the input alone.
	Layout *builds.Layout
	// Vault is where a migration saves generated passwords.
	Vault string
	// OperatorNamespace is where a ClusterSecretStore's successor goes.
	OperatorNamespace string
	// FindLive returns the JSON of each live store or generator that an object names, of which there is at least one.
	FindLive func(user manifests.Object, kind, name string) ([][]byte, error)
	// Connect returns a connection with a store's access.
	Connect func(*Store) (render.Source, error)
	// Observe returns what is known, beyond the input, of the Secret of an object and its item.
	Observe func(manifests.Object, *opv1.OnePasswordItem) Observed
	// ServiceNamespace returns the namespace of the only Service with a name, or "".
	ServiceNamespace func(name string) string
}

// Migration is what a migration knows of where the input is applied.
type Migration interface {
	// MayUse reports whether an object is applied where a store is.
	MayUse(user, store manifests.Object) bool
	// NamespacesOf returns those that an object is applied to.
	NamespacesOf(object manifests.Object) []string
	// Saving returns the name that an object's Secret has in the cluster, and the title of an item for its generated values.
	Saving(object manifests.Object, secret string, keys []string) (name, title string, _ error)
	// HasOtherToken reports whether the operator's namespace has another Secret with the name of a store's token.
	HasOtherToken(store manifests.Object) bool
}

// Observed is what a manifest does not show of its Secret.
type Observed struct {
	// EmptyKey means that one of its values is empty, and MergedInto that another ExternalSecret merges keys into it.
	EmptyKey, MergedInto bool
}

// Conversion is what takes the place of one object.
type Conversion struct {
	From manifests.Object
	// To holds the new objects as JSON, with their variables hidden.
	To [][]byte
	// KeepsOriginal marks a store that an object which was left alone still needs.
	KeepsOriginal bool
}

// Result is all that was converted, in the order of the input.
type Result struct {
	Conversions []Conversion
	Findings    []manifests.Finding
	// Errors has the cause for each object that was left alone.
	Errors map[*manifests.Document]error
	// Stores are those of the input.
	Stores []*Store

	variables manifests.Variables
}

type converter struct {
	Options
	*Result
	surroundings
	sources []*source
	// views holds the stores as the other objects use them.
	views map[string]*Store
}

// source is an object that is being converted.
type source struct {
	*converter
	manifests.Object
	meta  metav1.ObjectMeta
	spec  json.RawMessage
	notes []string
	// stillNeeded is set for a store.
	stillNeeded bool
}

// Convert converts every object of External Secrets in some files.
func Convert(input []*manifests.File, options Options) *Result {
	c := &converter{Options: options, Result: &Result{Errors: map[*manifests.Document]error{}}, views: map[string]*Store{}}
	var objects []manifests.Object
	objects, c.Findings = manifests.Objects(input, Group)
	c.explainCharts(input)
	if c.Layout == nil && len(input) > 0 {
		c.Layout = builds.Read(input, builds.RootOf(input[0].Name), builds.AppliersIn(input), Group)
		c.Findings = append(c.Findings, c.Layout.Findings...)
	}
	for _, object := range objects {
		if object.Group() == Group {
			c.sources = append(c.sources, c.newSource(object))
		}
	}
	c.survey(objects)

	// The stores come last, since they depend on what uses them.
	converted := make([]Conversion, len(c.sources))
	for _, stores := range []bool{false, true} {
		for i, s := range c.sources {
			if IsStore(s.Kind) == stores {
				converted[i] = s.convert()
			}
		}
	}
	c.Conversions = slices.DeleteFunc(converted, func(c Conversion) bool { return len(c.To) == 0 })
	return c.Result
}

func (c *converter) newSource(object manifests.Object) *source {
	var parts struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     json.RawMessage   `json:"spec"`
	}
	s := &source{converter: c, Object: object}
	// Without a spec, the conversion fails.
	if kjson.UnmarshalCaseSensitivePreserveInts(c.variables.Hide(object.JSON), &parts) == nil {
		s.meta, s.spec = parts.Metadata, parts.Spec
	}
	if IsStore(s.Kind) {
		c.Stores = append(c.Stores, newStore(object.Kind, s.meta, s.spec, s))
	}
	return s
}

func (s *source) convert() Conversion {
	err := s.Refuse(s.Object)
	if errors.Is(err, ErrSkip) {
		s.keepStores()
		return Conversion{}
	}
	var texts [][]byte
	if err = cmp.Or(err, s.Document.RepeatedKey(), s.checkNotHelm()); err == nil {
		texts, err = s.checkedSuccessors()
	}
	if err != nil {
		s.keepStores()
		s.Errors[s.Document] = err
		// One reason is enough, and those of several keys are often the same.
		reason := s.variables.Show(failure.First(err))
		s.Findings = append(s.Findings, s.Error(errors.New("not converted: "+reason)))
		return Conversion{}
	}
	for _, note := range s.notes {
		s.Findings = append(s.Findings, s.Warnings(s.variables.Show(note))...)
	}
	return Conversion{From: s.Object, To: texts, KeepsOriginal: s.stillNeeded}
}

// successors returns the objects that take its place.
func (s *source) successors() ([]metav1.Object, error) {
	switch broken := s.Layout.BrokenAbove(s.Document.File.Name); {
	case s.spec == nil:
		return nil, errors.New("it has no spec, or its metadata is not valid")
	case broken != "":
		return nil, fmt.Errorf("%s may patch it, and cannot be built", broken)
	case s.Layout.PatchedBy(s.Object) != "":
		return nil, s.errPatched()
	case s.Kind == KindExternalSecret:
		return s.itemAndPush()
	case s.Kind == KindClusterExternalSecret:
		return s.copiedItem()
	case s.Kind == KindPushSecret:
		return s.pushes()
	case IsStore(s.Kind):
		return s.convertStore()
	}
	return nil, errors.New("the operator has no such kind; write an item or a push for each namespace")
}

// checkedSuccessors returns their JSON, unless a cluster would refuse one.
func (s *source) checkedSuccessors() (texts [][]byte, _ error) {
	objects, err := s.successors()
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		text, err := json.Marshal(object)
		if err != nil {
			return nil, err
		}
		if _, errs := manifests.Check(text); len(errs) > 0 {
			return nil, errors.Join(errs...)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// errPatched is for an object that a patch selects. That is written for the old kind, so it would then match nothing, or the
// wrong fields.
func (s *source) errPatched() error {
	advice := "convert the output of `kustomize build` for each overlay, or merge the patch into it first"
	if IsStore(s.Kind) {
		advice = fmt.Sprintf("write the SecretsCluster %q beside it, and patch that, with each environment's vault as defaultVault",
			ClusterName(s.Name))
	}
	return fmt.Errorf("%s patches it or reads from it; %s", s.Layout.PatchedBy(s.Object), advice)
}

// keepStores notes that every store which the object may name is still needed. A migration keeps the stores anyway.
func (s *source) keepStores() {
	for _, store := range s.Stores {
		if s.Migration == nil && !IsStore(s.Kind) && bytes.Contains(s.spec, fmt.Appendf(nil, "%q", store.Name)) {
			store.source.stillNeeded = true
		}
	}
}

func (s *source) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

// todo notes a step that the user has to take, unless `migrate` takes it.
func (s *source) todo(format string, args ...any) {
	if s.Migration == nil {
		s.note(format, args...)
	}
}

func decodeSpec[T externalSecretSpec | clusterExternalSecretSpec | pushSecretSpec | passwordSpec](text []byte) (spec T, err error) {
	unknown, err := kjson.UnmarshalStrict(text, &spec)
	if err = errors.Join(append(unknown, err)...); err != nil {
		err = fmt.Errorf("its spec is not understood: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return spec, err
}

// newMeta returns the metadata that a person wrote, without what the cluster and External Secrets have added.
func (s *source) newMeta() metav1.ObjectMeta {
	annotations := maps.Clone(s.meta.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, "force-sync")
	return metav1.ObjectMeta{Name: s.meta.Name, Namespace: s.meta.Namespace, Labels: s.meta.Labels, Annotations: annotations}
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: opv1.GroupVersion.String(), Kind: kind}
}

// oneOf fails unless a field is unset or has one of the values that can be converted.
func oneOf(field, value string, values ...string) error {
	if value != "" && !slices.Contains(values, value) {
		return fmt.Errorf("%s: %s has no equivalent", field, value)
	}
	return nil
}

// unset fails if a field is there that cannot be converted.
func unset(field string, value json.RawMessage, advice string) error {
	if len(value) > 0 && !slices.Contains([]string{"null", "{}", "[]"}, string(value)) {
		return fmt.Errorf("%s has no equivalent; %s", field, advice)
	}
	return nil
}
