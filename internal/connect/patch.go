package connect

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/secretscluster/operator/internal/onepassword"
)

// patchStep is an operation of a PATCH.
type patchStep struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

const opAdd, opReplace = "add", "replace"

func encode[T string | []string | newField | object | []json.RawMessage](value T) json.RawMessage {
	// These types always encode, as all raw JSON here has been decoded or encoded before.
	text, _ := json.Marshal(value)
	return text
}

var plainID = regexp.MustCompile(`^[-.\w]+$`)

// asPatch returns the steps of an edit. addressable is false if it changes a field that its ID alone does not identify.
func asPatch(base *onepassword.Item, edit onepassword.Edit) (patch []patchStep, addressable bool) {
	for _, field := range edit.Fields {
		withID := slices.DeleteFunc(slices.Clone(base.Fields), func(f onepassword.Field) bool { return f.ID != field.ID })
		switch path := "/fields/" + field.ID + "/value"; {
		case positionOf(field, base) < 0:
			patch = append(patch, patchStep{opAdd, "/fields", encode(concealed(field))})
		case !plainID.MatchString(field.ID) || len(withID) != 1:
			return nil, false
		case withID[0].Value == "":
			// Connect's JSON has no value to replace there.
			patch = append(patch, patchStep{opAdd, path, encode(field.Value)})
		default:
			patch = append(patch, patchStep{opReplace, path, encode(field.Value)})
		}
	}
	if len(base.Tags) == 0 && len(edit.Tags) > 0 {
		return append(patch, patchStep{opAdd, "/tags", encode(edit.Tags)}), true
	}
	for i, tag := range edit.Tags {
		patch = append(patch, patchStep{opAdd, fmt.Sprint("/tags/", len(base.Tags)+i), encode(tag)})
	}
	return patch, true
}

func onlyReplaces(patch []patchStep) bool {
	return !slices.ContainsFunc(patch, func(step patchStep) bool { return step.Op != opReplace })
}

// positionOf returns where an item has a field of an edit, or -1 if the field is new.
func positionOf(field onepassword.Field, item *onepassword.Item) int {
	return slices.IndexFunc(item.Fields, func(f onepassword.Field) bool {
		return f.ID == field.ID && f.Label == field.Label && f.Section == field.Section
	})
}
