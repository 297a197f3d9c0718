package preview

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"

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

var lineNumber = regexp.MustCompile(`yaml: (line \d+):`)

func readStream(name string, in io.Reader) []manifest {
	var found []manifest
	documents := utilyaml.NewYAMLOrJSONDecoder(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), 4096)
	for n := 1; ; n++ {
		place := fmt.Sprintf("%s, document %d", name, n)
		var document json.RawMessage
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return found
		case err == nil:
			found = append(found, itemsIn(name, place, document)...)
			continue
		}
		// The parser's own message can quote the document, which may be a Secret.
		where := "it"
		if line := lineNumber.FindStringSubmatch(err.Error()); line != nil {
			where = "its " + line[1]
		}
		found = append(found, manifest{place: place, err: fmt.Errorf(
			"%s cannot be read as YAML or JSON; check the indentation, and put a template that starts with {{ in quotes", where)})
		if _, skippable := errors.AsType[utilyaml.YAMLSyntaxError](err); !skippable {
			return found
		}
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
	// A misspelt kind in our own group must not pass for another kind.
	ours := strings.HasPrefix(head.APIVersion, opv1.GroupVersion.Group+"/") && head.Kind != opv1.KindSecretsCluster
	if !ours && !strings.EqualFold(head.Kind, opv1.KindOnePasswordItem) {
		return nil
	}

	item := &opv1.OnePasswordItem{}
	unknown, err := kjson.UnmarshalStrict(object, item)
	if item.Name != "" {
		place = fmt.Sprintf("%s, %s", name, strings.TrimPrefix(item.Namespace+"/"+item.Name, "/"))
	}
	if err = errors.Join(append(unknown, err)...); err != nil {
		return []manifest{{place: place, err: fmt.Errorf("%w; `kubectl explain opi.spec` lists the fields", err)}}
	}
	return []manifest{{place: place, item: item, err: check(item, object)}}
}
