package sandbox

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"go.yaml.in/yaml/v2"
	kjson "sigs.k8s.io/json"
	kyaml "sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/failure"
)

var (
	comparisons = []string{"eq", "ne", "lt", "le", "gt", "ge"}
	encoders    = []string{"toJson", "toPrettyJson", "toRawJson", "toYaml", "dockerconfigjson"}
	// unwrapped are Go's own functions that allocate nothing, and the lookups of this package.
	unwrapped = []string{"and", "or", "not", "slice", "index", "len", "get", "hasKey", "op"}
)

// library holds the pure, deterministic functions. Each result is within a small multiple of the size of
// the arguments, or the function checks its size before making it.
var library = sync.OnceValue(func() template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	funcs := template.FuncMap{
		// Sprig's plain JSON functions and its b64dec hide a failure in their result.
		"toJson": all["mustToJson"], "toPrettyJson": all["mustToPrettyJson"], "toRawJson": all["mustToRawJson"],
		"fromJson": fromJSON, "b64dec": b64dec, "hexdec": hexdec, "toYaml": toYAML, "fromYaml": fromYAML, "filterPEM": filterPEM,
		"urlescape": urlescape, "dockerconfigjson": dockerconfigjson,
		"print": fmt.Sprint, "println": fmt.Sprintln, "printf": printf, "urlquery": template.URLQueryEscaper,
	}
	addSprig(funcs, all)
	return funcs
})

// budgeted returns the functions that spend a budget of their own, or need the run.
func (r *run) budgeted() template.FuncMap {
	funcs := template.FuncMap{"bcrypt": r.bcrypt, "htpasswd": r.htpasswd, "fail": r.fail}
	maps.Copy(funcs, r.set.keystoreFuncs())
	maps.Copy(funcs, r.set.regexes.funcs())
	return funcs
}

// Functions returns the names of all functions that a template may call, sorted.
var Functions = sync.OnceValue(func() []string {
	metered := slices.Collect(maps.Keys(signatures()))
	for name := range sprig.HermeticTxtFuncMap() {
		if plainName(name) != name && slices.Contains(metered, plainName(name)) {
			metered = append(metered, name)
		}
	}
	return slices.Sorted(slices.Values(slices.Concat(unwrapped, comparisons, metered)))
})

func (r *run) funcs() template.FuncMap {
	funcs := template.FuncMap{
		hookReference: r.reference, hookStep: r.step, hookWeigh: r.weigh, hookOutput: r.print, hookIndex: r.index,
		"len": length, "get": r.get, "hasKey": r.hasKey,
	}
	budgeted := sync.OnceValue(r.budgeted)
	for name := range r.functions {
		fn, ok := library()[plainName(name)]
		if !ok {
			fn, ok = budgeted()[plainName(name)]
		}
		if ok {
			funcs[name] = r.metered(plainName(name), reflect.ValueOf(fn))
		}
	}
	return funcs
}

// metered wraps a function so that its arguments and its result are charged for, and its own words of
// failure, which may quote a value, are dropped.
func (r *run) metered(name string, fn reflect.Value) func(...any) (any, error) {
	return func(args ...any) (result any, err error) {
		for i := range args {
			if _, isTable := args[i].(*Table); isTable && i == 0 && (name == "set" || name == "unset") {
				return nil, refuse("%s cannot change the dot or a group such as .Fields; make a copy with deepCopy first", name)
			}
			if args[i], err = r.open(args[i]); err != nil {
				return nil, err
			}
		}
		if err := r.charge(sizer{textOnly: slices.Contains(encoders, name)}, args...); err != nil {
			return nil, err
		}
		in, err := arguments(name, fn.Type(), args)
		if guard := guards[name]; err == nil && guard != nil {
			err = guard(r, args)
		}
		if err == nil {
			result, err = call(name, fn, in)
		}
		if err != nil {
			return nil, err
		}
		return result, r.charge(sizer{}, result)
	}
}

func call(name string, fn reflect.Value, in []reflect.Value) (result any, err error) {
	defer func() {
		// Sprig reports most failures with a panic.
		if recover() != nil || (err != nil && failure.From(err) == nil) {
			err = refuse("%s cannot handle its argument", name)
		}
	}()
	out := fn.Call(in)
	if len(out) == 2 && !out[1].IsNil() {
		return nil, out[1].Interface().(error)
	}
	if out[0].CanFloat() && (math.IsNaN(out[0].Float()) || math.IsInf(out[0].Float(), 0)) {
		return nil, refuse("%s gives no finite number; check its arguments", name)
	}
	return plain(out[0].Interface()), nil
}

// fail repeats its message only if that is written in the template.
func (r *run) fail(message string) (string, error) {
	if !r.literals[message] {
		message = "its message is not shown, as it may hold a value"
	}
	return "", refuse("the template calls fail: %.300q", message)
}

// checkCount fails unless a function takes that many arguments.
func checkCount(name string, fn reflect.Type, count int) error {
	least, most := fn.NumIn(), fn.NumIn()
	takes := strconv.Itoa(least)
	switch {
	case name == "htpasswd":
		least, takes = 2, "2 or 3"
	case fn.IsVariadic():
		least, most = least-1, math.MaxInt
		takes = "at least " + strconv.Itoa(least)
	}
	if count < least || count > most {
		return refuse("%s takes %s arguments, a piped one included, and has %d", name, takes, count)
	}
	return nil
}

// signatures has the type of each function that is wrapped, by its plain name.
var signatures = sync.OnceValue(func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, funcs := range []template.FuncMap{library(), (&run{Template: &Template{set: &Set{}}}).budgeted()} {
		for name, fn := range funcs {
			types[name] = reflect.TypeOf(fn)
		}
	}
	return types
})

func arguments(name string, fn reflect.Type, args []any) ([]reflect.Value, error) {
	if err := checkCount(name, fn, len(args)); err != nil {
		return nil, err
	}
	fixed := fn.NumIn()
	if fn.IsVariadic() {
		fixed--
	}
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		want := fn.In(min(i, fn.NumIn()-1))
		if i >= fixed {
			want = want.Elem()
		}
		if n, isSum := arg.(int64); isSum && want.Kind() == reflect.Int {
			args[i] = int(n)
		}
		switch in[i] = reflect.ValueOf(args[i]); {
		case arg == nil && want.Kind() == reflect.Interface:
			in[i] = reflect.Zero(want)
		case arg == nil || !in[i].Type().AssignableTo(want):
			return nil, refuse("argument %d of %s must be of type %s", i+1, name, want)
		}
	}
	return in, nil
}

func b64dec(text string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return "", refuse("the argument of b64dec is not base64")
	}
	return string(decoded), nil
}

func hexdec(text string) (string, error) {
	decoded, err := hex.DecodeString(text)
	if err != nil {
		return "", refuse("the argument of hexdec is not hexadecimal")
	}
	return string(decoded), nil
}

func fromJSON(text string) (any, error) {
	if err := checkSize(entryCost * (strings.Count(text, ",") + strings.Count(text, "[") + strings.Count(text, "{"))); err != nil {
		return nil, err
	}
	var value any
	if kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &value) != nil {
		return nil, refuse("the argument of fromJson is not JSON")
	}
	return value, nil
}

// fromYAML gives the values that fromJSON would give for the same document.
func fromYAML(text string) (any, error) {
	entries := 0
	for _, starter := range []string{"\n", "\r", ",", "[", "{", "- ", "? "} {
		entries += strings.Count(text, starter)
	}
	if err := checkSize(entryCost * entries); err != nil {
		return nil, err
	}
	// Aliases share their text here, so what they come to can be measured before it is written out.
	var parsed any
	if yaml.Unmarshal([]byte(text), &parsed) != nil {
		return nil, refuse("the argument of fromYaml is not YAML")
	}
	if err := (&sizer{textOnly: true}).add(parsed, 0); err != nil {
		return nil, err
	}
	asJSON, err := kyaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	var value any
	err = kjson.UnmarshalCaseSensitivePreserveInts(asJSON, &value)
	return value, err
}

func toYAML(value any) (string, error) {
	text, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(text), "\n"), err
}

// urlescape leaves only the characters that mean nothing in any part of a URL.
func urlescape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func dockerconfigjson(server, user, password string) (string, error) {
	text, err := json.Marshal(map[string]map[string]map[string]string{"auths": {server: {
		"username": user, "password": password, "auth": base64.StdEncoding.EncodeToString([]byte(user + ":" + password)),
	}}})
	return string(text), err
}

var (
	verbOptions = regexp.MustCompile(`%%|%[-+# 0-9.*\[\]]*`)
	number      = regexp.MustCompile(`[0-9]+`)
)

func printf(format string, args ...any) (string, error) {
	longest, blanks := 0, slices.Clone(args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			longest, blanks[i] = max(longest, len(arg)), ""
		case []any, []string, map[string]any:
			// A width would apply to each entry.
			return "", refuse("printf takes text and numbers; pass a list through join or toJson first")
		}
	}
	if strings.Count(format, "%") > MaxWidth {
		return "", refuse("printf takes a format with at most %d verbs", MaxWidth)
	}
	verbs := verbOptions.FindAllString(format, -1)
	// With %[1]s, the arguments can be printed many times over.
	repeats := slices.ContainsFunc(verbs, func(options string) bool { return strings.Contains(options, "[") })
	size := 0
	for _, options := range verbs {
		if len(options) > 32 || strings.Contains(options, "*") {
			return "", refuse("printf takes a width only as a number up to %d", MaxWidth)
		}
		for _, digits := range number.FindAllString(options, -1) {
			width, err := strconv.Atoi(digits)
			if err != nil || width > MaxWidth {
				return "", refuse("printf takes a width only as a number up to %d", MaxWidth)
			}
			size += width
		}
		if repeats {
			size += longest
		}
		if err := checkSize(size); err != nil {
			return "", err
		}
	}
	// fmt would write its complaint into the Secret. Blanks keep a value that holds "%!" from looking like one.
	if strings.Contains(fmt.Sprintf(strings.ReplaceAll(format, "%%", ""), blanks...), "%!") {
		return "", refuse("the verbs of printf do not fit its arguments; every field is text, which takes %%s")
	}
	return fmt.Sprintf(format, args...), nil
}

// product is a × b, or just over the limit where that would be larger.
func product(a, b int) int {
	if b > 0 && a > MaxValue/b {
		return MaxValue + 1
	}
	return a * b
}
