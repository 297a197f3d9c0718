package render

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/sandbox"
)

// Result is the whole data of a Secret.
type Result struct {
	Data map[string][]byte
	// Warnings describe what was left out or may surprise.
	Warnings []string
	// Blanks, and the keys whose values in 1Password are empty, are not listed with allowEmptyValues.
	Blanks    []Blank
	EmptyKeys []string
}

// Blank is an item that should give field values or files, and has none.
type Blank struct {
	Item *onepassword.Item
	// InTemplate means that a template reads them, and so gives a result even without them.
	InTemplate bool
}

type fileKey struct{ vault, item, file string }

// fetcher gets the content of a file.
type fetcher func(*onepassword.Item, onepassword.File) (string, error)

type builder struct {
	*Inputs
	Result
	// size counts what is in Data, and the files that are on their way there.
	size int
	// resolved spares a template in a loop from searching, or converting a key, again.
	resolved map[onepassword.FieldRef]string
	// files holds each file's content once, however often it is asked for, and fileBytes counts them.
	files     map[fileKey]string
	fileBytes int
	// flat holds the values of from by key.
	flat       map[string]flatValue
	renameWork int
}

// Build returns all of the data, checked against the Secret's type and size limit, or none of it.
func (in *Inputs) Build() (Result, error) {
	p := in.plan
	if p.set != nil {
		defer p.set.Reset()
	}
	b := &builder{Inputs: in, Result: Result{Data: map[string][]byte{}}, resolved: map[onepassword.FieldRef]string{}, files: map[fileKey]string{}}
	if err := b.flatten(); err != nil {
		return Result{}, err
	}
	// One key's failure does not stop the others, so that all are reported, and their files fetched, at once.
	var errs []error
	if p.allFields && in.Primary != nil {
		b.noteRead(in.Primary, false)
		errs = append(errs, b.addWholeItem())
	}
	if p.allFields {
		errs = append(errs, b.addFlat())
	}
	for _, key := range slices.Sorted(maps.Keys(p.selectors)) {
		errs = append(errs, failure.At(dataPlace(key), b.addSelected(key, p.selectors[key])))
	}
	for _, key := range slices.Sorted(maps.Keys(p.templates)) {
		errs = append(errs, failure.At(templatePlace(key), b.addRendered(key, p.templates[key])))
	}
	err := failure.Join(errs...)
	if err == nil && !p.partial {
		err = CheckRequiredKeys(p.Type, b.Data)
	}
	if err != nil {
		return Result{}, err
	}
	if p.Type == corev1.SecretTypeTLS && !p.partial && !IsKeyPair(b.Data) {
		b.warn("tls.crt and tls.key are not a certificate and its key in PEM; correct them in 1Password")
	}
	if len(b.Data) == 0 {
		b.warn("the item has no values, so the Secret is empty")
	}
	slices.Sort(b.EmptyKeys)
	return b.Result, nil
}

// noteRead notes that the data depends on an item's fields or files, and not only on its URLs.
func (b *builder) noteRead(item *onepassword.Item, inTemplate bool) {
	hasValues := len(item.Files) > 0 || slices.ContainsFunc(item.Fields, func(f onepassword.Field) bool { return f.Value != "" && (inTemplate || !f.Derived) })
	if blank := (Blank{item, inTemplate}); !hasValues && !b.plan.allowEmpty && !slices.Contains(b.Blanks, blank) {
		b.Blanks = append(b.Blanks, blank)
	}
}

func (b *builder) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(b.Warnings, warning) {
		b.Warnings = append(b.Warnings, warning)
	}
}

// reserve counts bytes against the limit, before a file is downloaded for them.
func (b *builder) reserve(bytes int) error {
	if b.size += bytes; b.size > corev1.MaxSecretSize {
		return invalid("the data is larger than the 1 MiB that a Secret can hold; pick fewer keys with spec.data, or split it")
	}
	return nil
}

func (b *builder) put(key, value string) error {
	if err := b.reserve(len(value)); err != nil {
		return err
	}
	if b.Data[key] = []byte(value); value == "" && !b.plan.allowEmpty {
		b.EmptyKeys = append(b.EmptyKeys, key)
	}
	return nil
}

// fetchForKey fetches a file that is to be a value of the Secret, unless it cannot fit.
func (b *builder) fetchForKey(item *onepassword.Item, file onepassword.File) (string, error) {
	if file.Size > onepassword.MaxFileSize {
		return "", onepassword.FileTooLarge(item, file)
	}
	size := max(file.Size, 0)
	if err := b.reserve(size); err != nil {
		return "", err
	}
	content, err := b.fetch(item, file)
	if err == nil {
		b.size -= size
	}
	return content, err
}

// fetch fetches a file of which a template may use only a little.
func (b *builder) fetch(item *onepassword.Item, file onepassword.File) (string, error) {
	key := fileKey{item.VaultID, item.ID, file.ID}
	if content, ok := b.files[key]; ok {
		return content, nil
	}
	if file.Size > onepassword.MaxFileSize {
		return "", onepassword.FileTooLarge(item, file)
	}
	if b.fileBytes+file.Size > sandbox.MaxBytesHandled {
		return "", failure.New(opv1.ReasonTemplateError, "more than %d MiB of files are read; use fewer", sandbox.MaxBytesHandled>>20)
	}
	content, err := b.source.File(item, file)
	if err != nil {
		return "", err
	}
	b.files[key], b.fileBytes = string(content), b.fileBytes+len(content)
	return b.files[key], nil
}

func (b *builder) addSelected(key string, field onepassword.FieldRef) error {
	value, err := b.resolve(field, b.fetchForKey)
	switch {
	case err != nil:
		return err
	case value == "" && !b.plan.keepEmpty:
		return failure.New(opv1.ReasonFieldNotFound, "%q of item %q is empty; fill it in, or set spec.includeEmptyKeys",
			field.Name, b.byPath[field.Item].Title)
	}
	return b.put(key, value)
}

func (b *builder) resolve(field onepassword.FieldRef, fetch fetcher) (string, error) {
	if value, ok := b.resolved[field]; ok {
		return value, nil
	}
	item := b.byPath[field.Item]
	found, err := selectPart(item, field.Name)
	if err != nil {
		return "", err
	}
	value, err := found.read(item, fetch)
	if err == nil && field.OpenSSH {
		if value, err = toOpenSSH(value); err != nil {
			return "", invalid("%q of item %q %v", field.Name, item.Title, err)
		}
	}
	if err == nil {
		b.resolved[field] = value
	}
	return value, err
}

func (b *builder) addRendered(key string, template *sandbox.Template) error {
	// Nothing more is rendered for a Secret that is too large already.
	if err := b.reserve(0); err != nil {
		return err
	}
	// A template that reads nothing is a literal, and so never stands for a missing value.
	literal, root := true, b.rootTable()
	get := root.Get
	root.Get = func(name string) (sandbox.Value, error) {
		literal = false
		return get(name)
	}
	value, err := template.Execute(sandbox.Env{Root: root, Held: b.Held[key], Seed: b.plan.seed + "/" + key, Resolve: func(field onepassword.FieldRef) (string, error) {
		literal = false
		value, err := b.resolve(field, b.fetch)
		if value == "" {
			b.noteRead(b.byPath[field.Item], true)
		}
		return value, err
	}})
	switch {
	case err != nil:
		return err
	case len(value) == 0 && literal:
		b.Data[key] = []byte{}
		return nil
	case len(value) == 0 && !b.plan.keepEmpty:
		return failure.New(opv1.ReasonTemplateError, "the result is empty; fill in its fields, or set spec.includeEmptyKeys")
	case template.BareReference:
		b.warn("%s has op:// outside braces or in quotes, where it stays as it is; write {{ op://… }} to get the value", templatePlace(key))
	}
	return b.put(key, string(value))
}

func invalid(format string, args ...any) error {
	return failure.New(opv1.ReasonInvalidSecret, format, args...)
}
