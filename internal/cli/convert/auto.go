package convert

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
)

// decodingStrategy: Auto decodes whatever happens to be valid base64, such as the password "abcd". The operator does not
// guess, so the conversion looks at today's values and writes down the result.

const auto opv1.Encoding = "Auto"

func encodingOf(value []byte) opv1.Encoding {
	if _, err := base64.StdEncoding.DecodeString(string(value)); err == nil {
		return opv1.EncodingBase64
	} else if _, err := base64.URLEncoding.DecodeString(string(value)); err == nil {
		return opv1.EncodingBase64URL
	}
	return ""
}

// read returns the data of an item with some spec.
func (b *itemBuilder) read(store *Store, spec opv1.OnePasswordItemSpec) (_ *render.Inputs, _ map[string][]byte, err error) {
	b.note("decodingStrategy: Auto is decided once, by today's values; each of them must stay encoded, or not encoded, as it is now")
	defer func() {
		if err != nil {
			err = fmt.Errorf("decodingStrategy: Auto depends on the values, so it %w, or Base64 or None in its place: %w",
				ErrNoConnection, err)
		}
	}()
	from, err := b.Connect(store)
	if err != nil {
		return nil, nil, err
	}
	plan, err := render.NewPlan(&opv1.OnePasswordItem{Spec: spec}, true)
	if err != nil {
		return nil, nil, err
	}
	inputs, err := plan.In(store.defaultVault()).Read(from)
	if err != nil {
		return nil, nil, err
	}
	result, err := inputs.Build()
	return inputs, result.Data, err
}

func (b *itemBuilder) decideValue(store *Store, value namedValue) (opv1.Encoding, error) {
	value.decode = ""
	spec := opv1.OnePasswordItemSpec{Data: map[string]opv1.FieldSelector{"k": opv1.FieldSelector(value.reference())}}
	if value.reference() == "" {
		from, err := value.asFrom("k")
		if err != nil {
			return "", err
		}
		spec = opv1.OnePasswordItemSpec{From: []opv1.ItemSource{from}}
	}
	_, data, err := b.read(store, spec)
	if len(data["k"]) == 0 {
		return "", err
	}
	return encodingOf(data["k"]), err
}

// decideEntry returns an entry for all the values, and then one that overrides it for those of each encoding.
func (b *itemBuilder) decideEntry(store *Store, from opv1.ItemSource) ([]opv1.ItemSource, error) {
	from.Decode = ""
	inputs, data, err := b.read(store, opv1.OnePasswordItemSpec{From: []opv1.ItemSource{from}})
	if err != nil {
		return nil, err
	}
	labels := map[opv1.Encoding][]string{}
	for _, label := range labelsOf(inputs.Items) {
		if value := data[render.FlatKey(label)]; len(value) > 0 {
			labels[encodingOf(value)] = append(labels[encodingOf(value)], label)
		}
	}
	entries := []opv1.ItemSource{from}
	for _, encoding := range slices.Sorted(maps.Keys(labels)) {
		from.Decode = encoding
		if len(labels) == 1 {
			return []opv1.ItemSource{from}, nil
		}
		if encoding != "" {
			from.Rename = []opv1.RenameRule{only(labels[encoding]...)}
			entries = append(entries, from)
		}
	}
	return entries, nil
}

func labelsOf(items []*onepassword.Item) (labels []string) {
	for _, item := range items {
		for _, field := range item.Fields {
			labels = append(labels, field.Label)
		}
		for _, file := range item.Files {
			labels = append(labels, file.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(labels)))
}
