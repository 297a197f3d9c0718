// Package convert turns the manifests of External Secrets into the operator's. What would not give the same Secret
// is left alone, with the reason.
package convert

import (
	"bytes"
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
	"github.com/secretscluster/operator/internal/cli/manifests"

	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Group is the API group of External Secrets.
const Group = "external-secrets.io"

const kindClusterStore, kindStore = "ClusterSecretStore", "SecretStore"

// Options say how to convert, and how to reach what is not in the input.
type Options struct {
	// ItemsOnly leaves the stores as they are.
	ItemsOnly bool
	// OperatorNamespace is where a ClusterSecretStore's successor goes.
	OperatorNamespace string
	// FindStore returns a store's JSON from the cluster. The namespace is empty where the manifest has none.
	FindStore func(kind, namespace, name string) ([]byte, error)
	// Connect returns a connection with a store's access.
	Connect func(*Store) (Items, error)
}

// Items reads items.
type Items interface {
	Item(onepassword.ItemRef) (*onepassword.Item, error)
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

	variables manifests.Variables
}

type converter struct {
	Options
	*Result
	stores  []*Store
	patches []patchTarget
	// fromCluster holds the stores that were looked for in the cluster.
	fromCluster map[string]*Store
}

// source is an object that is being converted.
type source struct {
	*converter
	manifests.Object
	meta  metav1.ObjectMeta
	spec  json.RawMessage
	notes []string
}

// Convert converts every object of External Secrets in some files.
func Convert(input []*manifests.File, options Options) *Result {
	c := &converter{Options: options, Result: &Result{}, fromCluster: map[string]*Store{}}
	var objects []manifests.Object
	objects, c.Findings = manifests.Objects(input, Group)
	c.patches = c.findPatches(input, objects)
	var sources []*source
	for _, object := range objects {
		if object.Group() == Group {
			sources = append(sources, c.newSource(object))
		}
	}

	// The stores come last, since they depend on what uses them.
	converted := make([]Conversion, len(sources))
	for _, stores := range []bool{false, true} {
		for i, s := range sources {
			if s.isStore() == stores && (!stores || !c.ItemsOnly) {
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
	if s.isStore() {
		c.stores = append(c.stores, newStore(object.Kind, s.meta, s.spec, s))
	}
	return s
}

func (s *source) isStore() bool { return s.Kind == kindStore || s.Kind == kindClusterStore }

func (s *source) convert() Conversion {
	conversion := Conversion{From: s.Object}
	var err error
	switch {
	case s.spec == nil:
		err = errors.New("it has no spec, or its metadata is not valid")
	case s.patchedAt() != "":
		err = fmt.Errorf("%s patches it; convert the output of `kustomize build` for each overlay, or merge the patch into it first", s.patchedAt())
	case s.Kind == "ExternalSecret":
		conversion.To, err = encoded(s.item())
	case s.Kind == "PushSecret":
		conversion.To, err = encoded(s.pushes())
	case s.isStore():
		own := s.stores[slices.IndexFunc(s.stores, func(store *Store) bool { return store.source == s })]
		if own.hasSuccessor() {
			s.note("its SecretsCluster is already in this file; remove the store once nothing uses it")
			break
		}
		conversion.To, err = encoded(s.cluster(own))
		if conversion.KeepsOriginal = own.stillNeeded; own.stillNeeded {
			s.note("the store stays beside its SecretsCluster, since objects that were not converted use it")
		}
	default:
		err = errors.New("the operator has no such kind; write an item or a push for each namespace")
	}
	for i := 0; i < len(conversion.To) && err == nil; i++ {
		_, errs := manifests.Check(conversion.To[i])
		err = errors.Join(errs...)
	}
	if err != nil {
		s.keepStores()
		// One reason is enough, and those of several keys are often the same.
		reason := s.variables.Show(failure.First(err))
		s.Findings = append(s.Findings, s.Error(errors.New("not converted: "+reason)))
		return Conversion{}
	}
	for _, note := range s.notes {
		s.Findings = append(s.Findings, s.Warnings(s.variables.Show(note))...)
	}
	return conversion
}

func encoded[T any](objects []T, err error) (texts [][]byte, _ error) {
	for i := 0; i < len(objects) && err == nil; i++ {
		var text []byte
		text, err = json.Marshal(objects[i])
		texts = append(texts, text)
	}
	return texts, err
}

// keepStores notes that every store which the object may name is still needed.
func (s *source) keepStores() {
	for _, store := range s.stores {
		if !s.isStore() && bytes.Contains(s.spec, fmt.Appendf(nil, "%q", store.Name)) {
			store.stillNeeded = true
		}
	}
}

func (s *source) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

func decodeSpec[T externalSecretSpec | pushSecretSpec](text []byte) (spec T, err error) {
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
