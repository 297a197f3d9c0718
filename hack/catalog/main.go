// Command catalog prints a file-based OLM catalog of bundle/. It reads the bundle from disk, so the
// bundle's image need not be pushed yet.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	packageName = "secretscluster"
	csvPath     = "bundle/manifests/secretscluster.clusterserviceversion.yaml"
)

type csv struct {
	Metadata struct {
		Name        string            `json:"name"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec map[string]json.RawMessage `json:"spec"`
}

// blob has the fields of the schemas olm.package, olm.channel and olm.bundle.
type blob struct {
	Schema         string          `json:"schema"`
	Name           string          `json:"name"`
	Package        string          `json:"package,omitempty"`
	DefaultChannel string          `json:"defaultChannel,omitempty"`
	Icon           json.RawMessage `json:"icon,omitempty"`
	Entries        []entry         `json:"entries,omitempty"`
	Image          string          `json:"image,omitempty"`
	Properties     []property      `json:"properties,omitempty"`
	RelatedImages  []relatedImage  `json:"relatedImages,omitempty"`
}

type entry struct {
	Name      string `json:"name"`
	SkipRange string `json:"skipRange"`
}

type property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

type relatedImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

func main() {
	version := flag.String("version", "", "The bundle's version.")
	image := flag.String("image", "", "The bundle's image.")
	channel := flag.String("channel", "stable", "The channel.")
	flag.Parse()
	if err := run(*version, *image, *channel); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(version, image, channel string) error {
	var c csv
	text, err := os.ReadFile(csvPath)
	if err := errors.Join(err, yaml.Unmarshal(text, &c)); err != nil {
		return fmt.Errorf("run make bundle first: %w", err)
	}
	if c.Metadata.Name != packageName+".v"+version {
		return fmt.Errorf("bundle/ holds %s; run make bundle VERSION=%s first", c.Metadata.Name, version)
	}
	var icons []json.RawMessage
	var related []relatedImage
	properties, err := propertiesOf(c, version)
	if err := errors.Join(err, json.Unmarshal(c.Spec["icon"], &icons), json.Unmarshal(c.Spec["relatedImages"], &related)); err != nil {
		return err
	}

	for _, b := range []blob{
		{Schema: "olm.package", Name: packageName, DefaultChannel: channel, Icon: icons[0]},
		// Each release upgrades any earlier one, so the catalog needs no history.
		{Schema: "olm.channel", Name: channel, Package: packageName, Entries: []entry{{c.Metadata.Name, "<" + version}}},
		{
			Schema: "olm.bundle", Name: c.Metadata.Name, Package: packageName, Image: image,
			Properties: properties, RelatedImages: append(related, relatedImage{Image: image}),
		},
	} {
		text, err := yaml.Marshal(b)
		if err != nil {
			return err
		}
		fmt.Printf("---\n%s", text)
	}
	return nil
}

func propertiesOf(c csv, version string) ([]property, error) {
	var crds struct {
		Owned []struct{ Name, Kind, Version string }
	}
	crdsErr := json.Unmarshal(c.Spec["customresourcedefinitions"], &crds)
	properties := []property{{"olm.package", fmt.Appendf(nil, `{"packageName":%q,"version":%q}`, packageName, version)}}
	for _, crd := range crds.Owned {
		_, group, _ := strings.Cut(crd.Name, ".")
		properties = append(properties, property{"olm.gvk", fmt.Appendf(nil, `{"group":%q,"kind":%q,"version":%q}`, group, crd.Kind, crd.Version)})
	}

	// This is what a console shows before the bundle is pulled.
	annotations, annotationsErr := json.Marshal(c.Metadata.Annotations)
	metadata := map[string]json.RawMessage{"annotations": annotations, "crdDescriptions": c.Spec["customresourcedefinitions"]}
	for _, key := range []string{"description", "displayName", "installModes", "keywords", "links", "maturity", "minKubeVersion", "provider"} {
		metadata[key] = c.Spec[key]
	}
	value, err := json.Marshal(metadata)
	return append(properties, property{"olm.csv.metadata", value}), errors.Join(crdsErr, annotationsErr, err)
}
