package manifests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file refuses the documents that are small as text and huge once they are decoded.

const (
	// maxDepth is well above that of the deepest CRDs, and maxLists above that of any List within Lists.
	maxDepth, maxLists = 200, 8
	// Aliases may make a document maxGrowth times as large, beyond aliasAllowance.
	maxGrowth, aliasAllowance = 20, 64 << 10
)

var (
	errTooDeep = fmt.Errorf("it is nested more than %d levels deep, or has more than %d lists of objects within each "+
		"other; name only the files with manifests", maxDepth, maxLists)
	errTooManyAliases = fmt.Errorf("its YAML aliases make it more than %d times as large; write the values out, "+
		"or name only the files with manifests", maxGrowth)
)

// checkAliases measures a document as it would be with its aliases written out. What cannot be parsed is for the
// decoder to report.
func checkAliases(text string) error {
	if !strings.Contains(text, "&") || !strings.Contains(text, "*") {
		return nil
	}
	left := aliasAllowance + maxGrowth*len(text)
	var fits func(node *yaml.Node, depth int) bool
	fits = func(node *yaml.Node, depth int) bool {
		left -= 1 + len(node.Value)
		if left < 0 || depth > maxDepth {
			return false
		}
		for _, child := range node.Content {
			if !fits(child, depth+1) {
				return false
			}
		}
		return node.Alias == nil || fits(node.Alias, depth+1)
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var root yaml.Node
		switch {
		case decoder.Decode(&root) != nil:
			return nil
		case fits(&root, 0):
		case left < 0:
			return errTooManyAliases
		default:
			return errTooDeep
		}
	}
}

// checkDepth takes valid JSON.
func checkDepth(value []byte) error {
	if bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= maxDepth {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	for depth := 0; depth <= maxDepth; {
		token, err := decoder.Token()
		if err != nil {
			return nil
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
	}
	return errTooDeep
}
