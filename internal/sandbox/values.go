package sandbox

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// Table is a group of named values, such as .Fields. Its values are fetched when they are asked for, so
// that a file which no template uses is never downloaded. An empty Table must be nil, to be false in an if.
type Table struct {
	// Title is what an error calls the table.
	Title string
	// Names are what range and toJson see, and what an error offers.
	Names []string
	// Get may know more names, such as IDs. It returns ErrMissing for the rest.
	Get func(name string) (Value, error)
	// Entries is how many entries Get searches, which a lookup is charged for.
	Entries int
	// Hint, if set, says what to write in place of a missing name that the template spells out.
	Hint func(name string) string
}

// Value is an entry of a Table: text, or with IsTable another Table.
type Value struct {
	Text    string
	Table   *Table
	IsTable bool
}

// ErrMissing is what Table.Get returns for a name that it does not have.
var ErrMissing = errors.New("missing")

func (v Value) unwrap() any {
	if v.IsTable {
		return v.Table
	}
	return v.Text
}

// find looks up one name or position. What is not there is ErrMissing.
func (r *run) find(in, key any) (any, error) {
	name, isName := key.(string)
	if err := r.handle(len(name)); err != nil {
		return nil, err
	}
	switch in := in.(type) {
	case *Table:
		if in != nil && isName {
			if err := r.handle(in.Entries); err != nil {
				return nil, err
			}
			value, err := in.Get(name)
			return value.unwrap(), err
		}
	case map[string]any:
		if value, ok := in[name]; ok && isName {
			return value, nil
		}
	case []any, []string:
		list, i := reflect.ValueOf(in), reflect.ValueOf(key)
		if i.CanInt() && i.Int() >= 0 && i.Int() < int64(list.Len()) {
			return list.Index(int(i.Int())).Interface(), nil
		}
	}
	return nil, ErrMissing
}

// index is the lookup behind .A.B and index alike.
func (r *run) index(in any, keys ...any) (any, error) {
	for _, key := range keys {
		found, err := r.find(in, key)
		if errors.Is(err, ErrMissing) {
			err = r.missing(in, key)
		}
		if err != nil {
			return "", r.failOrSkip(err)
		}
		in = found
	}
	return in, nil
}

func (r *run) missing(in, key any) error {
	// A key that was computed may be a value.
	what := "entry of that name or position"
	name, _ := key.(string)
	if r.literals[name] {
		what = fmt.Sprintf("%q", name)
	}
	const hint = `for an optional one, write get .Fields "NAME" | default "VALUE"`
	if table, ok := in.(*Table); ok && table != nil {
		if table.Hint != nil && r.literals[name] {
			return refuse("%s; the dot holds only %s", table.Hint(name), failure.Names(table.Names))
		}
		return refuse("%s has no %s, only %s; %s", table.Title, what, failure.Names(table.Names), hint)
	}
	return refuse("there is no %s here; %s", what, hint)
}

// get is Sprig's: empty text for what is missing.
func (r *run) get(in any, name string) (any, error) {
	found, err := r.find(in, name)
	if errors.Is(err, ErrMissing) {
		return "", nil
	}
	return found, err
}

func (r *run) hasKey(in any, name string) (bool, error) {
	_, err := r.find(in, name)
	if errors.Is(err, ErrMissing) {
		return false, nil
	}
	if failure.Has(err, opv1.ReasonFieldAmbiguous) {
		return true, nil
	}
	return true, err
}

func length(of any) (int, error) {
	switch of := of.(type) {
	case *Table:
		if of == nil {
			return 0, nil
		}
		return len(of.Names), nil
	case string, map[string]any, []any, []string:
		return reflect.ValueOf(of).Len(), nil
	}
	return 0, refuse("len needs text, a list or a group such as .Fields")
}

// open turns a Table into a plain map, as functions and range need it.
func (r *run) open(value any) (any, error) {
	table, ok := value.(*Table)
	if !ok {
		return value, nil
	}
	entries := map[string]any{}
	if table == nil {
		return entries, nil
	}
	for _, name := range table.Names {
		entry, err := r.find(table, name)
		if err == nil {
			entries[name], err = r.open(entry)
		}
		if text, ok := entry.(string); ok && err == nil {
			err = r.handle(len(text))
		}
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// entryCost is what an entry of a list or map counts as, in bytes.
const entryCost = 32

// sizer adds up the size of values as they would be written out, so a list that holds another twice
// counts it twice. It stops at the limit.
type sizer struct {
	total int
	// textOnly refuses bytes that JSON and YAML would silently replace.
	textOnly bool
}

func (s *sizer) add(value any, depth int) error {
	if depth > MaxValueDepth {
		return refuse("a value is nested more than %d deep", MaxValueDepth)
	}
	var err error
	switch value := value.(type) {
	case string:
		if s.textOnly && !utf8.ValidString(value) {
			return refuse("JSON and YAML hold only UTF-8 text; pass other bytes through b64enc first")
		}
		// YAML indents each line of a nested text.
		s.total += len(value) + 2*depth*strings.Count(value, "\n")
	case []string:
		for i := 0; i < len(value) && err == nil; i++ {
			err = s.entry("", value[i], depth)
		}
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			err = s.entry("", value[i], depth)
		}
	case map[string]any:
		for key, entry := range value {
			if err = s.entry(key, entry, depth); err != nil {
				break
			}
		}
	case map[any]any:
		for key, entry := range value {
			if err = s.entry(fmt.Sprint(key), entry, depth); err != nil {
				break
			}
		}
	}
	if err != nil {
		return err
	}
	return checkSize(s.total)
}

func (s *sizer) entry(key string, value any, depth int) error {
	s.total += entryCost + len(key)
	return s.add(value, depth+1)
}

func checkSize(size int) error {
	if size > MaxValue {
		return refuse("a value would be larger than %d MiB", MaxValue>>20)
	}
	return nil
}

// weigh opens a value and charges for its size.
func (r *run) weigh(value any) (any, error) {
	value, err := r.open(value)
	if err != nil {
		return nil, err
	}
	return value, r.charge(sizer{}, value)
}

func (r *run) charge(size sizer, values ...any) error {
	for _, value := range values {
		if err := size.add(value, 0); err != nil {
			return err
		}
	}
	return r.handle(size.total)
}

func (r *run) handle(bytes int) error {
	if r.set.bytes += bytes; r.set.bytes > MaxBytesHandled {
		return refuse("the item's templates handle more than %d MiB in all; look for a value that grows in a loop", MaxBytesHandled>>20)
	}
	return nil
}

func (r *run) step(nodes int) (string, error) {
	if r.set.steps += nodes; r.set.steps > MaxSteps {
		return "", refuse("the item's templates take more than %d steps; shorten the loops", MaxSteps)
	}
	return "", nil
}

// print checks what an action is about to write.
func (r *run) print(value any) (any, error) {
	switch value := value.(type) {
	case nil:
		return nil, refuse("there is nothing to print here; give it a default")
	case *Table, map[string]any:
		return nil, refuse("this is a group of values; pick one of them, or pipe it to toJson or toYaml")
	case string:
		if err := r.checkOutput(len(value)); err != nil {
			return nil, err
		}
	}
	return value, r.charge(sizer{}, value)
}

func (r *run) reference(n int) (string, error) {
	if n < 0 || n >= len(r.References) {
		return "", refuse("there is no such reference")
	}
	value, err := r.env.Resolve(r.References[n])
	return value, r.failOrSkip(err)
}

// failOrSkip returns the failure of a lookup, or nil if an earlier execution has already found it.
func (r *run) failOrSkip(err error) error {
	f := failure.From(err)
	if f == nil || f.Tentative {
		return err
	}
	if slices.Contains(r.skipped, f.Message) {
		// Making its message is work too.
		return r.handle(len(f.Message))
	}
	r.failedLookup = f.Message
	return err
}
