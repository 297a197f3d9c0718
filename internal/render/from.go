package render

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/sandbox"
)

// fromEntry is a checked entry of spec.from. It has a path or a selection.
type fromEntry struct {
	path      onepassword.ItemRef
	selection onepassword.Selection
	names     naming
	decode    opv1.Encoding
}

func (e fromEntry) byTags() bool { return e.selection.Vault != "" }

func (p *Plan) addFrom(spec opv1.ItemSource) (err error) {
	entry := fromEntry{selection: onepassword.Selection{Vault: spec.Vault, Tags: spec.Tags}, decode: cmp.Or(spec.Decode, opv1.EncodingNone)}
	switch has := [...]bool{spec.ItemPath != "", spec.Vault != "", len(spec.Tags) > 0, spec.Environment != ""}; has {
	case [...]bool{true, false, false, false}:
		if entry.path, err = onepassword.ParseItem(spec.ItemPath); err != nil {
			return failure.New(opv1.ReasonItemNotFound, "%v", err)
		}
		p.need(entry.path)
	case [...]bool{false, true, true, false}:
	case [...]bool{false, false, false, true}:
		entry.path = onepassword.Environment(string(spec.Environment))
		p.need(entry.path)
	default:
		return invalid("write either {itemPath: op://VAULT/ITEM}, {vault: VAULT, tags: [TAG]} or {environment: ID}")
	}
	if entry.decode != opv1.EncodingNone && encodings[entry.decode] == nil {
		return invalid("decode is None, Base64 or Base64URL")
	}
	entry.names, err = newNaming(spec.Rename, spec.Prefix)
	p.from = append(p.from, entry)
	return err
}

// flatValue is a field or file that from gives. It is downloaded and decoded only if it is used.
type flatValue struct {
	part
	item  *onepassword.Item
	entry int
}

func (v flatValue) empty() bool { return v.file == nil && v.value == "" }

// flatten gives each value of from its key.
func (b *builder) flatten() error {
	b.flat = map[string]flatValue{}
	var errs []error
	for i := range b.plan.from {
		values, err := b.valuesOf(i)
		errs = append(errs, failure.At(fromPlace(i), err))
		// A derived field gives no key, so it must not hide one.
		maps.DeleteFunc(values, func(key string, v flatValue) bool {
			other, taken := b.flat[key]
			return v.derived && taken && !other.derived
		})
		maps.Copy(b.flat, values)
	}
	return failure.Join(errs...)
}

func (b *builder) valuesOf(entry int) (map[string]flatValue, error) {
	values := map[string]flatValue{}
	for _, item := range b.fromItems[entry] {
		parts := fieldParts(item)
		if item.IsDocument {
			parts = fileParts(item)
		}
		for _, p := range parts {
			key, err := b.plan.from[entry].names.keyFor(item.Title, p.label, &b.renameWork)
			if err != nil {
				return nil, err
			}
			value := flatValue{part: p, item: item, entry: entry}
			// Nearly every item has an empty notes field, so only values can clash.
			switch other, taken := values[key]; {
			case key == "":
			case len(key) > validation.DNS1123SubdomainMaxLength:
				b.warn("%.100q of item %q is left out, as its key would be longer than 253 characters; rename it", p.name(), item.Title)
			case taken && value.derived && !other.derived:
			case !taken || other.empty() || other.derived:
				values[key] = value
			case !value.empty():
				return nil, clash(key, other, value)
			}
		}
	}
	return values, nil
}

func clash(key string, a, b flatValue) error {
	if a.item == b.item {
		return failure.New(opv1.ReasonFieldAmbiguous, "%q and %q of item %q both give the key %q; rename one in 1Password, "+
			"or pick them with spec.data as op://VAULT/ITEM/SECTION/FIELD", a.name(), b.name(), a.item.Title, key)
	}
	return failure.New(opv1.ReasonFieldAmbiguous, "items %q and %q both give the key %q; rename one of the fields, "+
		"or add prefix: $(TITLE)_", a.item.Title, b.item.Title, key)
}

// encodings leave out the padding, which not every tool writes.
var encodings = map[opv1.Encoding]*base64.Encoding{opv1.EncodingBase64: base64.RawStdEncoding, opv1.EncodingBase64URL: base64.RawURLEncoding}

func (b *builder) readFlat(v flatValue, fetch fetcher) (string, error) {
	text, err := v.read(v.item, fetch)
	decode := b.plan.from[v.entry].decode
	if err != nil || decode == opv1.EncodingNone {
		return text, err
	}
	// A value that was pasted into a one-line field has spaces where its line breaks were.
	decoded, err := encodings[decode].DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	if err != nil {
		return "", invalid("%s: %q of item %q is not %s; store it encoded, or remove decode", fromPlace(v.entry), v.name(), v.item.Title, decode)
	}
	return string(decoded), nil
}

// addFlat puts the values of from into the Secret, except under the keys of data and template.data.
func (b *builder) addFlat() error {
	b.noteFlatRead(false)
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(b.flat)) {
		if b.flat[key].derived || !b.isFree(key, key) {
			continue
		}
		value, err := b.readFlat(b.flat[key], b.fetchForKey)
		if err == nil && (value != "" || b.plan.keepEmpty) {
			err = b.put(key, value)
		}
		errs = append(errs, err)
	}
	return failure.Join(errs...)
}

func (b *builder) noteFlatRead(inTemplate bool) {
	for _, item := range slices.Concat(b.fromItems...) {
		b.noteRead(item, inTemplate)
	}
}

// lookUpFlat is {{ .KEY }}.
func (b *builder) lookUpFlat(key string) (sandbox.Value, error) {
	value, found := b.flat[key]
	if !found {
		// An item that has lost all its fields may be why.
		b.noteFlatRead(true)
		return sandbox.Value{}, sandbox.ErrMissing
	}
	b.noteRead(value.item, true)
	text, err := b.readFlat(value, b.fetch)
	return sandbox.Value{Text: text}, err
}
