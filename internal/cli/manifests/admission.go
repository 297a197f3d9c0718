package manifests

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/config/crd"
)

// This file checks an object as the API server would on its creation, with the API server's own code and
// the generated CRDs: unknown fields, the schema and the CEL rules.

// schemaKind is one CRD, ready to validate with.
type schemaKind struct {
	schema    *structural.Structural
	validator schemavalidation.SchemaValidator
	rules     *cel.Validator
}

// CRDs returns the generated CRDs.
func CRDs() ([]apiextensionsv1.CustomResourceDefinition, error) {
	names, err := fs.Glob(crd.Files, "bases/*")
	all := make([]apiextensionsv1.CustomResourceDefinition, len(names))
	for i, name := range names {
		text, readErr := crd.Files.ReadFile(name)
		err = errors.Join(err, readErr, yaml.Unmarshal(text, &all[i]))
	}
	return all, err
}

var schemaKinds = sync.OnceValues(func() (map[string]schemaKind, error) {
	definitions, err := CRDs()
	all := map[string]schemaKind{}
	for i := 0; i < len(definitions) && err == nil; i++ {
		all[definitions[i].Spec.Names.Kind], err = newSchemaKind(definitions[i].Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
	return all, err
})

func newSchemaKind(external *apiextensionsv1.JSONSchemaProps) (k schemaKind, err error) {
	props := &apiextensions.JSONSchemaProps{}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(external, props, nil); err != nil {
		return k, err
	}
	if k.schema, err = structural.NewStructural(props); err != nil {
		return k, err
	}
	k.rules = cel.NewValidator(k.schema, true, celconfig.PerCallLimit)
	k.validator, _, err = schemavalidation.NewSchemaValidator(props)
	return k, err
}

// Admit returns an object's JSON as the API server would store it, without its status, and each reason for which
// it would be refused.
func Admit(text []byte) (stored []byte, refusals []error) {
	object := &unstructured.Unstructured{}
	all, err := schemaKinds()
	if err = errors.Join(err, kjson.UnmarshalCaseSensitivePreserveInts(text, &object.Object)); err != nil {
		return nil, []error{err}
	}
	k, known := all[object.GetKind()]
	if !known || object.GetAPIVersion() != opv1.GroupVersion.String() {
		return nil, []error{fmt.Errorf("write apiVersion: %s and one of the kinds %s", opv1.GroupVersion, strings.Join(slices.Sorted(maps.Keys(all)), ", "))}
	}
	delete(object.Object, "status")
	for _, path := range pruning.PruneWithOptions(object.Object, k.schema, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		refusals = append(refusals, fmt.Errorf("unknown field %q; `kubectl explain %s` lists the fields", path, strings.ToLower(object.GetKind())))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, k.schema)
	defaulting.Default(object.Object, k.schema)

	refusals = append(refusals, checkMetadata(text)...)
	errs := slices.Concat(schemavalidation.ValidateCustomResource(nil, object.Object, k.validator), listtype.ValidateListSetsAndMaps(nil, k.schema, object.Object))
	// The rules rely on the types, and on the name.
	if len(errs) == 0 && object.GetName() != "" {
		errs, _ = k.rules.Validate(context.Background(), nil, k.schema, object.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	for _, err := range errs {
		refusals = append(refusals, errors.New(strings.TrimPrefix(err.Error(), "<nil>: ")))
	}
	delete(object.Object, "status")
	if stored, err = json.Marshal(object.Object); err != nil {
		refusals = append(refusals, err)
	}
	slices.SortFunc(refusals, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return stored, refusals
}

func checkMetadata(text []byte) []error {
	var object struct {
		Metadata json.RawMessage `json:"metadata"`
	}
	var meta metav1.ObjectMeta
	if kjson.UnmarshalCaseSensitivePreserveInts(text, &object) != nil || object.Metadata == nil {
		return []error{errors.New("metadata.name is missing")}
	}
	errs, err := kjson.UnmarshalStrict(object.Metadata, &meta)
	if err != nil {
		errs = append(errs, err)
	}
	for i := range errs {
		errs[i] = fmt.Errorf("metadata: %w", errs[i])
	}
	// kubectl and the GitOps tools fill in a namespace that is left out.
	meta.Namespace = cmp.Or(meta.Namespace, metav1.NamespaceDefault)
	for _, err := range apivalidation.ValidateObjectMeta(&meta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")) {
		errs = append(errs, err)
	}
	return errs
}
