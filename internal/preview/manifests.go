package preview

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/validation"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// manifest is a OnePasswordItem from the input, or what is wrong at some place in it.
type manifest struct {
	place string
	item  *opv1.OnePasswordItem
	err   error
}

func manifests(paths []string, stdin io.Reader) []manifest {
	var all []manifest
	for _, path := range paths {
		if path == "-" {
			all = append(all, readStream("standard input", stdin)...)
		} else {
			all = append(all, readPath(path)...)
		}
	}
	return all
}

func readPath(root string) []manifest {
	var found []manifest
	// The separator makes the walk follow a link to a directory.
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator)
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case entry.IsDir(), path != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)):
			return nil
		default:
			var file *os.File
			if file, err = os.Open(path); err == nil { //nolint:gosec // The user named it.
				found = append(found, readStream(path, file)...)
				err = file.Close()
			}
		}
		if err != nil {
			found = append(found, manifest{place: path, err: err})
		}
		return nil
	})
	return found
}

func readStream(name string, in io.Reader) []manifest {
	var found []manifest
	documents := utilyaml.NewYAMLReader(bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop))))
	for n := 1; ; n++ {
		place := fmt.Sprintf("%s, document %d", name, n)
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return found
		} else if err != nil {
			return append(found, manifest{place: place, err: err})
		}
		asJSON, err := yaml.YAMLToJSON(document)
		if err != nil {
			// The parser's message can quote the document, which may be a Secret.
			line, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "yaml: "), ":")
			if !strings.HasPrefix(line, "line ") {
				line = "this"
			}
			found = append(found, manifest{place: place, err: fmt.Errorf(
				"%s is not valid YAML; check the indentation, and put a template that starts with {{ in quotes", line)})
			continue
		}
		items := itemsIn(name, place, asJSON)
		if _, err := yaml.YAMLToJSONStrict(document); err != nil && len(items) > 0 {
			items = []manifest{{place: place, err: errors.New("a key is given twice; keep one")}}
		}
		found = append(found, items...)
	}
}

// itemsIn returns the object if it is an item, or the items in it if it is a list.
func itemsIn(name, place string, object []byte) []manifest {
	var head struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}
	// What does not have this shape is not for the preview.
	_ = kjson.UnmarshalCaseSensitivePreserveInts(object, &head)
	if strings.HasSuffix(head.Kind, "List") {
		var found []manifest
		for _, entry := range head.Items {
			found = append(found, itemsIn(name, place, entry)...)
		}
		return found
	}
	if !strings.EqualFold(head.Kind, opv1.KindOnePasswordItem) {
		return nil
	}

	item := &opv1.OnePasswordItem{}
	unknown, err := kjson.UnmarshalStrict(object, item)
	if item.Name != "" {
		place = fmt.Sprintf("%s, %s", name, strings.TrimPrefix(item.Namespace+"/"+item.Name, "/"))
	}
	if err = errors.Join(append(unknown, err)...); err != nil {
		return []manifest{{place: place, err: fmt.Errorf("%w; docs/onepassworditem.md lists the fields", err)}}
	}
	return []manifest{{place: place, item: item, err: check(item)}}
}

// check makes those of the API server's checks that rendering does not repeat.
func check(item *opv1.OnePasswordItem) error {
	policy := item.Spec.DeletionPolicy
	switch {
	case item.APIVersion != opv1.GroupVersion.String() || item.Kind != opv1.KindOnePasswordItem:
		return fmt.Errorf("write apiVersion: %s and kind: %s", opv1.GroupVersion, opv1.KindOnePasswordItem)
	case len(validation.IsDNS1123Subdomain(item.Name)) > 0 || len(validation.IsDNS1123Subdomain(item.SecretName())) > 0:
		return errors.New("metadata.name and spec.secretName take lower-case letters, digits, '-' and '.'")
	case policy != "" && policy != opv1.DeletionPolicyDelete && policy != opv1.DeletionPolicyRetain:
		return errors.New("spec.deletionPolicy is Delete or Retain")
	case item.Spec.SecretsClusterRef != nil && item.Spec.SecretsClusterRef.Name == "":
		return errors.New("spec.secretsClusterRef needs a name")
	}
	return nil
}
