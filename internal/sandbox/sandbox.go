// Package sandbox runs tenants' Go templates in a process that all tenants share. A template reaches
// nothing but the data it is given, its work, memory and output are bounded, and its errors hold no value.
//
// text/template has no hooks for this, so a parsed template is rewritten (rewrite.go) to call this
// package at every step, lookup and output, and its functions are wrapped (funcs.go). Values are `any`
// here because text/template has no other type for them.
package sandbox

import (
	"bytes"
	"text/template"
	"text/template/parse"

	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// The limits. Those on steps, bytes handled and source hold for all templates of a Set together.
const (
	MaxSource       = 256 << 10
	MaxActions      = 5000
	MaxSteps        = 100_000
	MaxBytesHandled = 16 << 20
	MaxValue        = 2 << 20
	MaxOutput       = 1 << 20
	MaxWidth        = 1024
	MaxVariables    = 500
	MaxDefines      = 50
	MaxNesting      = 200
	MaxValueDepth   = 20
)

// slots bounds how many templates are parsed or run at once, and so what they can hold in memory between them.
var slots = make(chan struct{}, 4)

const rootName = "template"

// Set is the templates of one Secret, which share one budget. It is for one goroutine at a time.
type Set struct {
	source, actions int
	steps, bytes    int
	iterations      int
	// keystores holds each PKCS#12 file that was opened, under its password and content.
	keystores map[[2]string]KeystoreContent
	hashes    hashes
	regexes   regexes
}

// Reset ends a rendering, so that the next has the whole budget.
func (s *Set) Reset() { *s = Set{source: s.source, actions: s.actions} }

// Template is a parsed template of a Set.
type Template struct {
	set   *Set
	trees map[string]*parse.Tree
	// References are the secret references in the template, whether or not they are reached.
	References []onepassword.FieldRef
	// RootNames are the names that it looks up on its first dot, as in .NAME.
	RootNames []string
	// BareReference means that the text holds op:// outside braces or in quotes, where it stays as it is.
	BareReference bool
	// Miscall is the error of the first call with a wrong number of arguments. It counts only if that is reached.
	Miscall error

	// literals are the names written in the template. Only those may be repeated in an error.
	literals  map[string]bool
	functions map[string]bool
}

// Env is all that a template can reach.
type Env struct {
	Root *Table
	// Resolve returns the value of one of the template's References.
	Resolve func(onepassword.FieldRef) (string, error)
	// Held is what the Secret has under the template's key, and Seed is unique to that key. Only password hashes use them.
	Held []byte
	Seed string
}

// HashesPasswords reports whether the template's result depends on Env.Held.
func (t *Template) HashesPasswords() bool { return t.functions["bcrypt"] || t.functions["htpasswd"] }

// Parse checks a template and makes it ready to run.
func (s *Set) Parse(text string) (*Template, error) {
	if s.source += len(text); s.source > MaxSource {
		return nil, refuse("the item's templates are longer than %d KiB; move fixed text to a ConfigMap", MaxSource>>10)
	}
	slots <- struct{}{}
	defer func() { <-slots }()

	t := &Template{set: s, trees: map[string]*parse.Tree{}, literals: map[string]bool{}, functions: map[string]bool{}}
	text, err := t.replaceInjections(text)
	if err != nil {
		return nil, err
	}
	tree := parse.New(rootName)
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", t.trees); err != nil {
		return nil, parseError(err)
	}
	return t, t.rewrite()
}

// Execute renders the template. An error of the Env is returned with the position added.
//
// text/template stops at the first error. To name every wrong lookup, the template runs again with those that
// failed so far as empty text.
func (t *Template) Execute(env Env) ([]byte, error) {
	slots <- struct{}{}
	defer func() { <-slots }()

	r := &run{Template: t, env: env}
	errs := []error{r.execute()}
	if errs[0] == nil {
		return append([]byte{}, r.output.Bytes()...), nil
	}
	for r.failedLookup != "" && len(errs) < failure.MaxJoined {
		r = &run{Template: t, env: env, skipped: append(r.skipped, r.failedLookup)}
		// Any other error may only follow from the empty text.
		if err := r.execute(); r.failedLookup != "" {
			errs = append(errs, err)
		}
	}
	return nil, failure.Join(errs...)
}

// run is one execution of a template.
type run struct {
	*Template
	env    Env
	output bytes.Buffer
	// failedLookup is the message of the lookup that ended this execution, and skipped has those of earlier ones.
	failedLookup string
	skipped      []string
	// bcrypts counts the calls of that function.
	bcrypts int
}

func (r *run) execute() error {
	runnable := template.New(rootName).Funcs(r.funcs())
	for name, tree := range r.trees {
		if _, err := runnable.AddParseTree(name, tree); err != nil {
			return execError(err)
		}
	}
	if err := runnable.Execute(r, r.env.Root); err != nil {
		return execError(err)
	}
	return nil
}

// Write takes the output. Its limit is checked before each action's write too, where there is a position.
func (r *run) Write(p []byte) (int, error) {
	if err := r.checkOutput(len(p)); err != nil {
		return 0, err
	}
	return r.output.Write(p)
}

func (r *run) checkOutput(more int) error {
	if r.output.Len()+more > MaxOutput {
		return refuse("the output is larger than the %d MiB that a Secret can hold", MaxOutput>>20)
	}
	return nil
}
