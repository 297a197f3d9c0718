package sandbox

import (
	"cmp"
	"encoding/base32"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

// This file takes the functions of Sprig that are deterministic and can be bounded.

// linear are those whose work and result are within a small multiple of the size of their arguments.
const linear = `b64enc b32enc sha1sum sha256sum sha512sum adler32sum regexQuoteMeta urlParse urlJoin base dir clean ext isAbs
	trim trimPrefix trimSuffix upper lower title untitle swapcase snakecase camelcase kebabcase quote squote cat plural
	initials trunc substr abbrev abbrevboth wrap contains hasPrefix hasSuffix toString toStrings
	default empty coalesce ternary all any kindOf kindIs typeOf typeIs typeIsLike deepEqual
	list tuple first last rest initial append push prepend concat reverse compact has
	dict pick omit pluck dig set unset deepCopy`

// A guard looks at the arguments of one of Sprig's other functions, which have the right types, before it is called.
type guard func(r *run, args []any) error

var guards = map[string]guard{
	"repeat": func(_ *run, args []any) error { return checkSize(product(args[0].(int), len(args[1].(string)))) },
	"wrapWith": func(_ *run, args []any) error {
		return checkSize(product(1+2*len(args[2].(string))/max(args[0].(int), 1), len(args[1].(string))))
	},
	"replace": func(_ *run, args []any) error {
		old, replacement, text := args[0].(string), args[1].(string), args[2].(string)
		return checkSize(len(text) + product(strings.Count(text, old), len(replacement)))
	},
	"trimAll": func(_ *run, args []any) error {
		// Each character of the text is looked for among these.
		if len(args[0].(string)) > MaxWidth/4 {
			return refuse("trimAll takes at most %d characters to trim, and then the text", MaxWidth/4)
		}
		return nil
	},
	"join": func(_ *run, args []any) error {
		if _, isText := args[1].(string); isText {
			return nil
		}
		// What has no length is joined as a list of one.
		entries, _ := length(args[1])
		return checkSize(product(entries, len(args[0].(string))))
	},
	"split": splitting, "splitn": splitting, "splitList": splitting,
	"indent": indenting, "nindent": indenting,
	"chunk": func(_ *run, args []any) error {
		if size := args[0].(int); size < 1 || size > MaxSteps {
			return refuse("chunk takes a size from 1 to %d, and then the list", MaxSteps)
		}
		return nil
	},
	"until": span, "untilStep": span, "seq": span,
	"uniq": pairwise, "without": pairwise,
	"add": integers, "add1": integers, "sub": integers, "mul": integers, "div": integers, "mod": integers, "max": integers, "min": integers,
	"biggest": integers, "duration": integers, "int": integers, "int64": integers,
	"atoi":      numbers(func(text string) error { _, err := strconv.Atoi(text); return err }),
	"toDecimal": numbers(func(text string) error { _, err := strconv.ParseInt(text, 8, 64); return err }),
	"addf":      decimals, "add1f": decimals, "subf": decimals, "mulf": decimals, "divf": decimals, "maxf": floats, "minf": floats,
	"float64": floats, "floor": floats, "ceil": floats, "round": floats,
}

// addSprig adds them to a library. Those that it writes out would otherwise follow the order of a map, damage text or hide a failure.
func addSprig(funcs, all template.FuncMap) {
	for _, name := range slices.AppendSeq(strings.Fields(linear), maps.Keys(guards)) {
		funcs[name] = all[name]
	}
	funcs["nospace"] = func(text string) string { return strings.Join(strings.Fields(text), "") }
	funcs["b32dec"] = func(text string) (string, error) {
		decoded, err := base32.StdEncoding.DecodeString(text)
		return string(decoded), err
	}
	funcs["sortAlpha"] = func(list any) []string {
		return slices.Sorted(slices.Values(all["toStrings"].(func(any) []string)(list)))
	}
	funcs["keys"] = func(dicts ...map[string]any) (keys []string) {
		for _, dict := range dicts {
			keys = append(keys, slices.Sorted(maps.Keys(dict))...)
		}
		return keys
	}
	funcs["values"] = func(dict map[string]any) (values []any) {
		for _, key := range slices.Sorted(maps.Keys(dict)) {
			values = append(values, dict[key])
		}
		return values
	}
	for name, strict := range map[string]string{"merge": "mustMerge", "mergeOverwrite": "mustMergeOverwrite"} {
		funcs[name] = merging(all[strict].(func(map[string]any, ...map[string]any) (any, error)), all["deepCopy"].(func(any) any))
	}
}

// merging merges copies, since maps that share a part could become a cycle on the way.
func merging(merge func(map[string]any, ...map[string]any) (any, error), deepCopy func(any) any) func(map[string]any, ...map[string]any) (any, error) {
	return func(into map[string]any, others ...map[string]any) (any, error) {
		for i := range others {
			others[i] = deepCopy(others[i]).(map[string]any)
		}
		merged, err := merge(deepCopy(into).(map[string]any), others...)
		if err == nil {
			maps.Copy(into, merged.(map[string]any))
		}
		return into, err
	}
}

// plainName returns the function that one such as mustFirst stands for. Here every failure is an error, so the two are the same.
func plainName(name string) string {
	if rest, isStrict := strings.CutPrefix(name, "must"); isStrict && rest != "" {
		return strings.ToLower(rest[:1]) + rest[1:]
	}
	return name
}

func splitting(_ *run, args []any) error {
	separator, text := args[0].(string), args[len(args)-1].(string)
	return checkSize(product(strings.Count(text, separator), entryCost))
}

func indenting(_ *run, args []any) error {
	width, text := args[0].(int), args[1].(string)
	if width < 0 || width > MaxWidth {
		return refuse("an indent must be from 0 to %d", MaxWidth)
	}
	return checkSize(product(width, strings.Count(text, "\n")))
}

// span keeps a list of numbers short, and far from an overflow.
func span(_ *run, args []any) error {
	const limit = MaxValue / entryCost / 2
	if slices.ContainsFunc(args, func(n any) bool { return n.(int) < -limit || n.(int) > limit }) {
		return refuse("until, untilStep and seq take numbers up to %d", limit)
	}
	return nil
}

// pairwise charges for comparing each entry with all others.
func pairwise(r *run, args []any) error {
	var size sizer
	entries, _ := length(args[0])
	if err := size.add(args, 0); err != nil {
		return err
	}
	return r.handle(int(min(int64(entries)*int64(size.total), MaxBytesHandled+1)))
}

var (
	integers = numbers(func(text string) error { _, err := strconv.ParseInt(text, 0, 64); return err })
	floats   = numbers(func(text string) error { _, err := strconv.ParseFloat(text, 64); return err })
)

// decimals charges for exact arithmetic, in which a number can have hundreds of digits.
func decimals(r *run, args []any) error { return cmp.Or(floats(r, args), r.handle(len(args)*4096)) }

// maxOperands bounds the digits of an exact product.
const maxOperands = 16

// numbers refuses the text that Sprig would take for 0. Empty text stays 0, so that default works.
func numbers(parse func(string) error) guard {
	return func(_ *run, args []any) error {
		if len(args) > maxOperands {
			return refuse("a calculation takes at most %d numbers", maxOperands)
		}
		for i, arg := range args {
			if text, isText := arg.(string); isText && text != "" && parse(text) != nil {
				return refuse("argument %d is not a number of the right kind; pass text with spaces through trim first", i+1)
			}
		}
		return nil
	}
}

// plain gives a result one of the types that the limits and lookups know.
func plain(value any) any {
	switch typed := value.(type) {
	case []int, [][]any:
		from := reflect.ValueOf(value)
		list := make([]any, from.Len())
		for i := range list {
			list[i] = from.Index(i).Interface()
		}
		return list
	case map[string]string:
		dict := make(map[string]any, len(typed))
		for key, text := range typed {
			dict[key] = text
		}
		return dict
	}
	return value
}
