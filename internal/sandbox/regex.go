package sandbox

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"text/template"
)

// This file runs regular expressions at a cost that is known beforehand: one search takes at most the size of the compiled
// expression for each byte of the text.

// The limits. MaxPatterns and maxRegexWork hold for all templates of a Set together.
const (
	MaxPatternLength = 256
	MaxPatterns      = 32
	maxPatternSize   = 1000
	// maxClassBounds is room for six classes such as \pL.
	maxClassBounds = 8192
	maxRegexWork   = 50_000_000
)

// Pattern is a tenant's regular expression.
type Pattern struct {
	*regexp.Regexp
	// Size is what it costs for each byte of a text.
	Size int
}

// The errors of CompilePattern.
var (
	ErrPatternSyntax  = errors.New("is not a regular expression in RE2 syntax")
	ErrPatternComplex = errors.New("is too complex; use fewer counted repetitions and Unicode classes")
)

// CompilePattern refuses an expression that counted repetitions have made large.
func CompilePattern(expression string) (Pattern, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return Pattern{}, ErrPatternSyntax
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil || len(program.Inst) > maxPatternSize || classBounds(parsed) > maxClassBounds {
		return Pattern{}, ErrPatternComplex
	}
	// For an expression that starts with ^, Go builds a faster matcher, which copies a class for each counted repetition and so can take
	// megabytes. This start always matches, and prevents that.
	if strings.Contains(expression, "{") {
		expression = `(?:\b|\B)` + expression
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return Pattern{}, ErrPatternComplex
	}
	return Pattern{compiled, len(program.Inst)}, nil
}

func classBounds(expression *syntax.Regexp) int {
	count := len(expression.Rune)
	for _, sub := range expression.Sub {
		count += classBounds(sub)
	}
	return count
}

// regexes is what a Set has spent on them.
type regexes struct {
	compiled map[string]Pattern
	work     int64
}

func (x *regexes) funcs() template.FuncMap {
	return template.FuncMap{
		"regexMatch": func(expression, text string) (bool, error) {
			_, found, err := x.search(expression, text, 1)
			return len(found) > 0, err
		},
		"regexFind": func(expression, text string) (string, error) {
			found, err := x.findAll(expression, text, 1)
			return strings.Join(found, ""), err
		},
		"regexFindAll": x.findAll,
		"regexSplit": func(expression, text string, n int) ([]string, error) {
			pattern, _, err := x.search(expression, text, n)
			if err != nil {
				return nil, err
			}
			return pattern.Split(text, n), nil
		},
		"regexReplaceAll": x.replace,
		"regexReplaceAllLiteral": func(expression, text, replacement string) (string, error) {
			return x.replace(expression, text, strings.ReplaceAll(replacement, "$", "$$"))
		},
	}
}

func (x *regexes) compile(expression string) (Pattern, error) {
	pattern, known := x.compiled[expression]
	switch {
	case known:
		return pattern, nil
	case len(expression) > MaxPatternLength:
		return pattern, refuse("a regular expression has at most %d characters, and comes before the text", MaxPatternLength)
	case len(x.compiled) >= MaxPatterns:
		return pattern, refuse("the item's templates have more than %d regular expressions; use fewer", MaxPatterns)
	case x.compiled == nil:
		x.compiled = map[string]Pattern{}
	}
	pattern, err := CompilePattern(expression)
	if err != nil {
		return pattern, refuse("the first argument %v", err)
	}
	// Each group is copied along with each step.
	pattern.Size *= 1 + pattern.NumSubexp()/8
	x.compiled[expression] = pattern
	return pattern, nil
}

// search finds n matches, or all if n is negative. The search for each may read all of the text.
func (x *regexes) search(expression, text string, n int) (Pattern, []string, error) {
	pattern, err := x.compile(expression)
	if err != nil {
		return pattern, nil, err
	}
	each := int64(pattern.Size) * int64(len(text)+1)
	affordable := int(min((maxRegexWork-x.work)/each, MaxValue/entryCost))
	limited := n < 0 || n > affordable
	if limited {
		n = affordable
	}
	found := pattern.FindAllString(text, n)
	if x.work += each * int64(min(len(found)+1, n)); limited && len(found) == n {
		return pattern, nil, refuse("the item's regular expressions take too long for this much text; use simpler ones, or replace and splitList")
	}
	return pattern, found, nil
}

func (x *regexes) findAll(expression, text string, n int) ([]string, error) {
	_, found, err := x.search(expression, text, n)
	return found, err
}

func (x *regexes) replace(expression, text, replacement string) (string, error) {
	pattern, found, err := x.search(expression, text, -1)
	if err == nil {
		// No group is longer than its match.
		err = checkSize(len(text) + product(len(found), len(replacement)) + product(strings.Count(replacement, "$"), len(strings.Join(found, ""))))
	}
	if err != nil {
		return "", err
	}
	return pattern.ReplaceAllString(text, replacement), nil
}
