// Command schemas writes a JSON schema for each kind, for editors and kubeconform.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

func main() {
	if err := run("config/schemas"); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(root string) error {
	crds, err := manifests.CRDs()
	if err != nil {
		return err
	}
	for _, crd := range crds {
		version, dir := crd.Spec.Versions[0], filepath.Join(root, crd.Spec.Group)
		schema := strict(*version.Schema.OpenAPIV3Schema)
		schema.Schema, schema.Required = "http://json-schema.org/draft-04/schema#", append(schema.Required, "apiVersion", "kind", "metadata")
		for name, value := range map[string]string{"apiVersion": crd.Spec.Group + "/" + version.Name, "kind": crd.Spec.Names.Kind} {
			schema.Properties[name] = apiextensionsv1.JSONSchemaProps{Type: "string", Enum: []apiextensionsv1.JSON{{Raw: fmt.Appendf(nil, "%q", value)}}}
		}
		text, err := json.MarshalIndent(schema, "", " ")
		path := filepath.Join(dir, strings.ToLower(crd.Spec.Names.Kind)+"_"+version.Name+".json")
		//nolint:gosec // These are public files of the repository.
		if err = errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(path, append(text, '\n'), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// strict refuses unknown fields, as kubectl does, and leaves out the CEL rules, which only the API server reads.
func strict(schema apiextensionsv1.JSONSchemaProps) apiextensionsv1.JSONSchemaProps {
	schema.XValidations = nil
	for name, property := range schema.Properties {
		schema.Properties[name] = strict(property)
	}
	if schema.Items != nil {
		*schema.Items.Schema = strict(*schema.Items.Schema)
	}
	if values := schema.AdditionalProperties; values != nil && values.Schema != nil {
		*values.Schema = strict(*values.Schema)
	} else if len(schema.Properties) > 0 {
		schema.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: false}
	}
	return schema
}
