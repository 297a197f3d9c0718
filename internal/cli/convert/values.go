package convert

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

// The functions in this file turn data and dataFrom into references and entries of from.

func (s strategies) decoding() (opv1.Encoding, error) {
	err := errors.Join(oneOf("conversionStrategy", s.ConversionStrategy, "Default"), oneOf("nullBytePolicy", s.NullBytePolicy, "Ignore"))
	if s.DecodingStrategy == "None" {
		return "", err
	}
	return opv1.Encoding(s.DecodingStrategy), err
}

func (r remoteRef) check() error {
	return errors.Join(oneOf("version", r.Version), oneOf("metadataPolicy", r.MetadataPolicy, "None"))
}

// pathOf writes an item's path in the short form, where that means the same.
func pathOf(ref onepassword.ItemRef) string {
	short := onepassword.Scheme + ref.Vault + "/" + ref.Item
	if parsed, err := onepassword.ParseItem(short); err == nil && parsed == ref {
		return short
	}
	return ref.String()
}

const filterStart = "(?s)^(?:("

// keep returns the rule that drops every field whose label does not match an expression.
func keep(expression string) opv1.RenameRule {
	return opv1.RenameRule{Match: filterStart + expression + ")|.*)$", To: "$1"}
}

// only returns the rule that drops every field but some.
func only(labels ...string) opv1.RenameRule {
	quoted := make([]string, len(labels))
	for i, label := range labels {
		quoted[i] = regexp.QuoteMeta(label)
	}
	return keep(strings.Join(quoted, "|"))
}

// filters reports whether an entry takes only some fields.
func filters(from opv1.ItemSource) bool {
	return len(from.Rename) > 0 && strings.HasPrefix(from.Rename[0].Match, filterStart)
}

func (b *itemBuilder) convertDataFrom() error {
	for _, entry := range b.in.DataFrom {
		if entry.SourceRef.GeneratorRef != nil {
			if err := b.addGenerator(entry); err != nil {
				return err
			}
			continue
		}
		store, err := b.useStore(entry.SourceRef)
		if err != nil {
			return err
		}
		var from opv1.ItemSource
		switch {
		case entry.Extract != nil:
			from, err = b.extract(store, *entry.Extract)
		case entry.Find != nil:
			from, err = b.find(store, entry)
		default:
			err = errors.New("an entry of dataFrom has neither extract nor find")
		}
		entries := []opv1.ItemSource{from}
		if err == nil && from.Decode == auto {
			entries, err = b.decideEntry(store, from)
		}
		rules, rulesErr := rulesOf(entry.Rewrite)
		if err = cmp.Or(err, rulesErr); err != nil {
			return err
		}
		for i := range entries {
			addRules(&entries[i], rules)
		}
		if len(b.in.DataFrom) == 1 && len(entries) == 1 && from.ItemPath != "" && reflect.DeepEqual(entries[0], opv1.ItemSource{ItemPath: from.ItemPath}) {
			ref, _ := onepassword.ParseItem(from.ItemPath)
			b.plain = &ref
		}
		b.out.Spec.From = append(b.out.Spec.From, entries...)
	}
	return nil
}

func (b *itemBuilder) extract(store *Store, remote remoteRef) (from opv1.ItemSource, err error) {
	from.Decode, err = remote.decoding()
	if err = cmp.Or(err, remote.check()); err != nil {
		return from, err
	}
	if store.environment != "" {
		// The key is ignored.
		from.Environment = opv1.EnvironmentID(store.environment)
		if remote.Property != "" {
			from.Rename = []opv1.RenameRule{only(remote.Property)}
		}
		return from, nil
	}
	if strings.HasPrefix(remote.Property, "file/") {
		return from, errors.New("extract with file/ has no equivalent; list each file under data, and convert it again")
	}
	if label := strings.TrimPrefix(remote.Property, "field/"); label != "" {
		from.Rename = []opv1.RenameRule{only(label)}
	}
	ref, _, err := b.locate(store, remote.Key)
	from.ItemPath = pathOf(ref)
	return from, err
}

func (b *itemBuilder) find(store *Store, entry dataFrom) (from opv1.ItemSource, err error) {
	find := entry.Find
	if from.Decode, err = find.decoding(); err != nil {
		return from, err
	}
	if find.Name != nil && find.Name.Regexp != ".*" && store.environment == "" {
		from.Rename = []opv1.RenameRule{keep(".*(?:" + find.Name.Regexp + ").*")}
	}
	switch {
	case store.environment != "":
		from.Environment = opv1.EnvironmentID(store.environment)
		return from, nil
	case len(find.Tags) > 0 && (find.Path == "" || !store.sdk):
		// With tags, only the first vault is searched, and the path is ignored.
		from.Vault, from.Tags = store.written(0), slices.Sorted(maps.Keys(find.Tags))
		b.note("find compared tags exactly, and from ignores their case")
	case find.Path != "" && len(find.Tags) == 0 && len(store.vaults) == 1:
		from.ItemPath = pathOf(onepassword.ItemRef{Vault: store.written(0), Item: find.Path})
	default:
		return from, errors.New("this find searches whole vaults, which has no equivalent; tag the items, or list them with extract")
	}
	if !store.sdk {
		b.note("find took the first of two fields with the same label, where from reports FieldAmbiguous")
	}
	b.note("find also gave the attachments of its items, and from gives only a Document's; run diff to see whether any is missing")
	return from, nil
}

var (
	wholeName  = []string{"(.*)", "^(.*)", "(.*)$", "^(.*)$", "(.+)", "^(.+)$"}
	aroundName = regexp.MustCompile(`^([^{}$]*)\{\{\s*\.value\s*\}\}([^{}$]*)$`)
	prefixing  = regexp.MustCompile(`^([^$]+)\$(?:1|\{1\})$`)
)

// asRules writes a transform without ${1}, which Flux would take for a variable.
func (r rewrite) asRules() (rules []opv1.RenameRule, _ error) {
	switch {
	case len(r.Merge) > 0, (r.Regexp == nil) == (r.Transform == nil):
	case r.Regexp != nil:
		return []opv1.RenameRule{{Match: r.Regexp.Source, To: r.Regexp.Target}}, nil
	case aroundName.MatchString(r.Transform.Template):
		around := aroundName.FindStringSubmatch(r.Transform.Template)
		if around[2] != "" {
			rules = append(rules, opv1.RenameRule{Match: "$", To: around[2]})
		}
		if around[1] != "" {
			rules = append(rules, opv1.RenameRule{Match: wholeName[0], To: around[1] + "$1"})
		}
		return rules, nil
	}
	return nil, errors.New("a rewrite with merge, or a transform that calls a function, has no equivalent; write it as a regexp, and convert it again")
}

func rulesOf(rewrites []rewrite) (all []opv1.RenameRule, _ error) {
	for _, r := range rewrites {
		rules, err := r.asRules()
		if err != nil {
			return nil, err
		}
		all = append(all, rules...)
	}
	return all, nil
}

func addRules(from *opv1.ItemSource, all []opv1.RenameRule) {
	for i, rule := range all {
		if prefix := prefixing.FindStringSubmatch(rule.To); prefix != nil && i == len(all)-1 && slices.Contains(wholeName, rule.Match) {
			from.Prefix = prefix[1]
		} else {
			from.Rename = append(from.Rename, rule)
		}
	}
}

// namedValue is an entry of data.
type namedValue struct {
	field  onepassword.FieldRef
	decode opv1.Encoding
	// isFile means that the field is a file, although its item may be no Document.
	isFile bool
	// qualified means that the field's name has a section or an option, and so is no label.
	qualified bool
}

func (b *itemBuilder) convertData() error {
	for _, entry := range b.in.Data {
		store, err := b.useStore(entry.SourceRef)
		if err = cmp.Or(err, entry.RemoteRef.check()); err != nil {
			return err
		}
		var value namedValue
		switch {
		case store.environment != "":
			value.field = onepassword.FieldRef{Item: onepassword.Environment(store.environment), Name: entry.RemoteRef.Key}
		case store.sdk:
			value, err = b.sdkValue(store, entry.RemoteRef.Key)
		default:
			value, err = b.connectValue(store, entry.RemoteRef)
		}
		// It changes only the names of keys, and secretKey gives this one's.
		entry.RemoteRef.ConversionStrategy = ""
		if err == nil {
			value.decode, err = entry.RemoteRef.decoding()
		}
		if err == nil && value.decode == auto {
			value.decode, err = b.decideValue(store, value)
		}
		if err != nil {
			return err
		}
		b.named[entry.SecretKey] = value
		delete(b.generated, entry.SecretKey)
	}
	return nil
}

// sdkValue reads a key of the SDK provider, which ignores the property.
func (b *itemBuilder) sdkValue(store *Store, key string) (namedValue, error) {
	field, err := onepassword.ParseReference(onepassword.Scheme + store.written(0) + "/" + key)
	if err == nil && field.OpenSSH {
		field.Name, field.OpenSSH = field.Name+"?ssh-format=openssh", false
		b.note("?ssh-format=openssh gives the same key in other bytes, so the item cannot adopt the Secret; let it replace the data with: "+
			"kubectl annotate secret %s %s=%s", b.out.SecretName(), opv1.AnnotationOwner, b.out.Name)
	}
	return namedValue{field: field, qualified: strings.ContainsAny(field.Name, "/?")}, err
}

func (b *itemBuilder) connectValue(store *Store, remote remoteRef) (namedValue, error) {
	ref, item, err := b.locate(store, remote.Key)
	value := namedValue{field: onepassword.FieldRef{Item: ref}}
	value.field.Name, value.isFile = strings.CutPrefix(remote.Property, "file/")
	if !value.isFile {
		value.field.Name = strings.TrimPrefix(remote.Property, "field/")
	}
	switch {
	case err != nil, value.field.Name != "":
	case item != nil && len(item.Files) > 0 && (value.isFile || (item.IsDocument && remote.Property == "")):
		value.field.Name = item.Files[0].Name
	case value.isFile:
		err = errors.New("the property file/ takes whichever file comes first; name the file, and convert it again")
	default:
		value.field.Name = "password"
		if item == nil && remote.Property == "" {
			b.note("%q has no property, so its password is used; if it is a Document, write the name of its file in place of that", remote.Key)
		}
	}
	return value, err
}

// asFrom returns the entry of from that gives the value under a key.
func (v namedValue) asFrom(key string) (opv1.ItemSource, error) {
	if v.isFile || v.qualified {
		return opv1.ItemSource{}, fmt.Errorf("%q can only be read through a reference here; write this item by hand", v.field.Name)
	}
	from := opv1.ItemSource{Rename: []opv1.RenameRule{only(v.field.Name)}, Decode: v.decode}
	if key != v.field.Name {
		from.Rename = append(from.Rename, opv1.RenameRule{Match: "(?s).+", To: key})
	}
	if item := v.field.Item; item.IsEnvironment() {
		from.Environment = opv1.EnvironmentID(item.Item)
	} else {
		from.ItemPath = pathOf(item)
	}
	return from, nil
}

// reference returns the value as op://, or "" if it has to go through from.
func (v namedValue) reference() string {
	name, option, hasOption := strings.Cut(v.field.Name, "?ssh-format=")
	text := v.field.Item.Reference() + "/" + name
	parsed, err := onepassword.ParseReference(text)
	writable := err == nil && parsed == onepassword.FieldRef{Item: v.field.Item, Name: name}
	if !writable || v.field.Item.IsEnvironment() || v.decode == opv1.EncodingBase64URL {
		return ""
	} else if hasOption {
		return text + "?ssh-format=" + option
	}
	return text
}

// expression returns the value as a template writes it. It needs a reference, or else an Environment under from.
func (v namedValue) expression() string {
	text := fmt.Sprintf("op %q", v.reference())
	if v.field.Item.IsEnvironment() {
		text = "$." + v.field.Name
	}
	if v.decode == opv1.EncodingBase64 {
		return text + " | b64dec"
	}
	return text
}
