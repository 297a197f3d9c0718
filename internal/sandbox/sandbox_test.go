package sandbox_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/sandbox"
)

var fields = map[string]string{
	"user": "ada", "password": "s3cret", "odd": `a b+c/d@e:f"\é`, "empty": "", "json": `{"a":{"b":[1,"s3cret"]}}`,
	"braces": "{{ .Fields.password }} {{ op://V/I/f }}", "lines": "a\nb", "my-key": "dashed",
}

func render(text string) (string, error) {
	template, err := new(sandbox.Set).Parse(text)
	if err != nil {
		return "", err
	}
	table := &sandbox.Table{Title: ".Fields", Names: slices.Sorted(maps.Keys(fields)), Get: func(name string) (sandbox.Value, error) {
		if value, ok := fields[name]; ok {
			return sandbox.Value{Text: value}, nil
		}
		return sandbox.Value{}, sandbox.ErrMissing
	}}
	out, err := template.Execute(sandbox.Env{
		Root: &sandbox.Table{Title: "the item", Names: []string{"Fields", "Files"}, Get: func(name string) (sandbox.Value, error) {
			value, ok := map[string]*sandbox.Table{"Fields": table, "Files": nil}[name]
			if !ok {
				return sandbox.Value{}, sandbox.ErrMissing
			}
			return sandbox.Value{Table: value, IsTable: true}, nil
		}},
		Resolve: func(f onepassword.FieldRef) (string, error) { return "<" + f.Item.Item + ":" + f.Name + ">", nil },
	})
	return string(out), err
}

var good = map[string]string{
	`{{ .Fields.user }}:{{ $.Fields.user }}:{{ (.Fields).user }}:{{ index .Fields "my-key" }}`: "ada:ada:ada:dashed",
	`{{ op://V/I/f }} {{op://V/My Item/live/secret key}} {{- op://V/I/a-b -}} .`:               "<I:f> <My Item:live/secret key><I:a-b>.",
	`{{ op "op://V/I/f" | upper }} {{ "op://V/I/f" | op }} {{ op://V/I/f | quote }}`:           `<I:F> <I:f> "<I:f>"`,
	`{{ op://V/Ada's "item"/f }} {{ "{{ op://V/I/f }}" }} {{/* {{ op://x }} it's */}}`:         `<Ada's "item":f> {{ op://V/I/f }} `,
	`{{ .Fields.braces }}`: fields["braces"],
	`{{ get .Fields "port" | default "5432" }} {{ .Fields.empty | default "x" }} {{ hasKey .Fields "port" }}`: "5432 x false",
	`{{ .Fields.odd | urlescape }}`: "a%20b%2Bc%2Fd%40e%3Af%22%5C%C3%A9",
	`{{ .Fields.user | b64enc }} {{ "YWRh" | b64dec }} {{ "" | sha256sum | printf "%.8s" }}`:                       "YWRh ada e3b0c442",
	`{{ " a " | trim }}{{ trimAll "$" "$b$" }}{{ trimPrefix "x" "xc" | title }}{{ replace "a" "d" "a" | squote }}`: "abC'd'",
	`k:{{ .Fields.lines | nindent 2 }}`:                                                                                                                                        "k:\n  a\n  b",
	`{{ dict "u" .Fields.user "l" (list 1 true) | toJson }}`:                                                                                                                   `{"l":[1,true],"u":"ada"}`,
	`{{ dict "n" "007" "u" .Fields.user | toYaml }}`:                                                                                                                           "\"n\": \"007\"\nu: ada",
	`{{ index (fromJson .Fields.json).a.b 1 }}`:                                                                                                                                "s3cret",
	`{{ range $k, $v := .Fields }}{{ if eq $v "ada" }}{{ $k }}{{ end }}{{ end }}`:                                                                                              "user",
	`{{ if .Files }}some{{ else }}none{{ end }} {{ len .Files }} {{ toJson .Files }} {{ with .Fields }}{{ .user }}{{ end }}`:                                                   "none 0 {} ada",
	`{{ define "t" }}[{{ .user }}]{{ end }}{{ template "t" .Fields }}{{ range 3 }}{{ . }}{{ end }}`:                                                                            "[ada]012",
	`{{ splitList "," "a,b" | join "+" }} {{ printf "%05d%%" 7 }} {{ slice .Fields.user 1 }} {{ 2 | lt 1 }}`:                                                                   "a+b 00007% da true",
	`{{ dockerconfigjson "r.example" "u" "p\"\\" }}`:                                                                                                                           `{"auths":{"r.example":{"auth":"dTpwIlw=","password":"p\"\\","username":"u"}}}`,
	`{{ (fromJson "{\"id\":1234567890123456789}").id }} {{ "a\u0085b" | toYaml }} {{ printf "%s%%!" "%!" }}`:                                                                   `1234567890123456789 "a\Nb" %!%!`,
	`{{ (fromYaml "a: &x {b: [1, yes, 007x]}\r\nc: *x\r\n").c.b | toJson }} {{ (fromYaml "\ufeffid: 1234567890123456789").id }}`:                                               `[1,true,"007x"] 1234567890123456789`,
	`{{ "junk\r\n-----BEGIN A-----\r\nQQ==\r\n-----END A-----\r\n-----BEGIN B-----\nQg==\n-----END B-----" | filterPEM "a" }}`:                                                 "-----BEGIN A-----\nQQ==\n-----END A-----\n",
	`{{ trunc 2 .Fields.user }} {{ trunc -1 .Fields.user }} {{ substr 1 2 "abc" }} {{ repeat 2 "ab" }} {{ nospace "é è" }} {{ snakecase "dbHost" }}`:                           "ad a b abab éè db_host",
	`{{ range untilStep 0 6 2 }}{{ . }}{{ end }} {{ until 2 | toJson }} {{ seq 3 1 }} {{ index (list "a" "b") (sub 2 1) }} {{ trunc (add 1 "1") "abc" }}`:                      "024 [0,1] 3 2 1 b ab",
	`{{ regexReplaceAll "(\\w+)@" "a@b c@d" "${1}:" }} {{ regexFind "\\d+" "a12b3" }} {{ regexMatch "^a" "ba" }} {{ mustRegexSplit ",+" "a,,b" -1 | last }}`:                   "a:b c:d 12 false b",
	`{{ regexFindAll "." "abc" 2 | toJson }} {{ regexReplaceAllLiteral "a" "aba" "$1" }} {{ regexFindAll "." "abc" 0 | len }}`:                                                 `["a","b"] $1b$1 0`,
	`{{ (split "." "a.b")._1 }} {{ list 2 1 2 | uniq | toJson }} {{ chunk 2 (list 1 2 3) | toJson }} {{ (urlParse "db://h:1/x").host }}`:                                       "b [2,1] [[1,2],[3]] h:1",
	`{{ $d := dict "b" 1 }}{{ $_ := set $d "a" 2 }}{{ $_ = merge $d (dict "a" 3 "c" 4) }}{{ keys $d | join "" }} {{ values $d | join "" }} {{ pick .Fields "user" | toJson }}`: `abc 214 {"user":"ada"}`,
	`{{ $a := dict }}{{ $b := dict "x" $a }}{{ merge $a $b $b | toJson }} {{ int "" | default 5 }} {{ divf 1 4 }} {{ "a" | b32enc | b32dec }}`:                                 `{"x":{}} 5 0.25 a`,
	"": "",
}

func TestRendering(t *testing.T) {
	for text, want := range good {
		NewWithT(t).Expect(render(text)).To(Equal(want), text)
	}
}

var wrong = map[string]string{
	"a\n{{ op://V/I/f }} {{ .Fields.pasword }}":        `line 2, column 28: .Fields has no "pasword", only "braces"`,
	`{{ index .Fields "nope" }}`:                       `no "nope"`,
	`{{ .Files.nope }}`:                                `no "nope"`,
	`{{ .fields.user }}`:                               `only "Fields", "Files"`,
	`{{ .Fields.Get }} `:                               `no "Get"`,
	`{{ .Fields }}`:                                    "toJson",
	`{{ .Fields.my-key }}`:                             "write a name with other characters",
	"\n\n{{ if }}":                                     "line 3",
	`{{ op://V/I }}`:                                   "line 1, column 4",
	`{{ op "op://V/I/f?attribute=otp" }}`:              "attribute=otp",
	`{{ op (printf "op://V/%s/f" .Fields.password) }}`: "written out",
	`{{ round "NaN" 2 }}`:                              "round gives no finite number",
	`{{ round 1 400 }}`:                                "round gives no finite number",
	`{{ mulf 1e308 10 }}`:                              "mulf gives no finite number",
	`{{ float64 "-Inf" | int }}`:                       "float64 gives no finite number",
	`{{ upper }}`:                                      "upper takes 1 arguments",

	// Each of these would put something else than was meant in the Secret.
	`{{ printf "%d" .Fields.password }}`:    "do not fit",
	`{{ printf "%s:%s" .Fields.password }}`: "do not fit",
	`{{ list (b64dec "/w==") | toJson }}`:   "UTF-8",
	`{{ .Fields | get "port" }}`:            "group first",

	`{{ add 1 .Fields.password }}`:           "argument 2 is not a number",
	`{{ atoi "8080\n" }}`:                    "trim",
	`{{ set .Fields "a" "b" }}`:              "deepCopy",
	`{{ bcrypt .Fields.empty }}`:             "1 to 72 bytes",
	`{{ repeat 73 "x" | bcrypt }}`:           "1 to 72 bytes",
	`{{ htpasswd "a\nb" .Fields.password }}`: "line break",
	`{{ fail "set a port" }}`:                "set a port",

	// Each of these would show the value in text/template's or a library's own message.
	`{{ index .Fields .Fields.password }}`:             "no entry of that name",
	`{{ (fromJson .Fields.json).a.nope }}`:             `no "nope"`,
	`{{ range .Fields.password }}{{ end }}`:            "range needs",
	`{{ .Fields.password.x }}`:                         `no "x"`,
	`{{ fromJson .Fields.password }}`:                  "not JSON",
	`{{ print "a: [" .Fields.password | fromYaml }}`:   "not YAML",
	`{{ filterPEM "CERTIFICATE" .Fields.password }}`:   "no PEM block",
	`{{ pkcs12key .Fields.password }}`:                 "not a PKCS#12 file",
	`{{ b64dec .Fields.password }}`:                    "not base64",
	`{{ eq (list .Fields.password) (list 1) }}`:        "line 1",
	`{{ eq .Fields.password 1 }}`:                      "cannot be compared",
	`{{ indent .Fields.password "" }}`:                 "must be of type int",
	`{{ slice .Fields.password 99 }}`:                  "outside",
	`{{ slice "a" .Fields.password }}`:                 "line 1",
	`{{ fail .Fields.password }}`:                      "not shown",
	`{{ print ":" .Fields.password | urlParse }}`:      "cannot handle",
	`{{ first .Fields.password }}`:                     "cannot handle",
	`{{ div 1 0 }}`:                                    "cannot handle",
	`{{ b32dec .Fields.password }}`:                    "cannot handle",
	`{{ regexMatch (print "(" .Fields.password) "" }}`: "RE2",
	`{{ template "nope" .Fields.password }}`:           "no template",

	// Each of these would not end, or would take all memory.
	`{{ range 9999999999999 }}{{ end }}`:                                                     "steps",
	`{{ range 999 }}{{ range 999 }}{{ range 999 }}{{ end }}{{ end }}{{ end }}`:               "steps",
	`{{ define "a" }}{{ template "b" }}{{ end }}{{ define "b" }}{{ template "a" }}{{ end }}`: "recursion",
	`{{ repeat 999999999999 "x" }}`:                                                          "larger than 2 MiB",
	`{{ untilStep 0 9223372036854775807 4611686018427387904 }}`:                              "numbers up to",
	`{{ seq -99999999 0 }}`:                                                                  "numbers up to",
	`{{ chunk 0 (list 1) }}`:                                                                 "size from 1",
	`{{ until 30000 | uniq }}`:                                                               "handle more than",
	`{{ $d := dict }}{{ set $d "d" $d }}`:                                                    "nested",
	`{{ regexMatch "(a{40}){25}" "a" }}`:                                                     "too complex",
	`{{ range 99 }}{{ regexMatch (toString .) "" }}{{ end }}`:                                "regular expressions",
	`{{ regexFindAll "a*b|a" (repeat 30000 "a") -1 }}`:                                       "take too long",
	`{{ regexReplaceAll "a+" (repeat 9999 "a") (repeat 999 "$0") }}`:                         "larger than 2 MiB",
	megabyte + `{{ wrapWith 1 $x "a b c d" }}`:                                               "larger than 2 MiB",
	megabyte + `{{ split "" $x }}`:                                                           "larger than 2 MiB",
	`{{ printf "%999999999d" 1 }}`:                                                           "width",
	`{{ printf "%.*f" 999999999 1.0 }}`:                                                      "width",
	`{{ printf "%999v" (list 1) }}`:                                                          "text and numbers",
	`{{ indent 999999999 "x" }}`:                                                             "indent must be",
	`{{ $x := "xx" }}{{ range 99 }}{{ $x = print $x $x }}{{ end }}`:                          "larger than 2 MiB",
	`{{ $x := "xx" }}{{ range 99 }}{{ $x = replace "" $x $x }}{{ end }}`:                     "larger than 2 MiB",
	`{{ $x := "xx" }}{{ range 999 }}{{ $x = b64enc $x }}{{ end }}`:                           "MiB",
	`{{ $x := "xx" }}{{ range 999 }}{{ $x = quote $x }}{{ end }}`:                            "MiB",
	`{{ $x := list }}{{ range 99 }}{{ $x = list $x $x }}{{ end }}`:                           "larger than 2 MiB",
	`{{ $x := list }}{{ range 99 }}{{ $x = list $x }}{{ end }}`:                              "nested",
	megabyte + `{{ printf "%[1]s%[1]s%[1]s" $x }}`:                                           "larger than 2 MiB",
	megabyte + `{{ print "a: &a '" $x "'\nb: [*a, *a, *a]" | fromYaml }}`:                    "larger than 2 MiB",
	`{{ $y := "a0: &a0 x\n" }}{{ $p := 0 }}{{ range $i := list 1 2 3 4 5 6 7 8 9 }}{{ $a := print "*a" $p "," }}{{ $y = print $y "a" $i ": &a" $i " [" $a $a $a $a $a $a $a $a "]\n" }}{{ $p = $i }}{{ end }}{{ fromYaml $y }}`: "fromYaml",
	megabyte + `{{ splitList "" $x }}`:                                   "larger than 2 MiB",
	megabyte + `{{ join $x (list 1 2 3) }}`:                              "larger than 2 MiB",
	megabyte + `{{ replace " " "\n" $x | indent 1000 }}`:                 "larger than 2 MiB",
	megabyte + `{{ replace " " "[" $x | fromJson }}`:                     "larger than 2 MiB",
	megabyte + `{{ range 999 }}{{ if eq $x $x }}{{ end }}{{ end }}`:      "handle more than",
	megabyte + `{{ $x }}{{ $x }}`:                                        "output is larger",
	`{{ range 9999 }}` + strings.Repeat("x", 1000) + `{{ end }}`:         "output is larger",
	strings.Repeat("{{ if 1 }}", 300) + strings.Repeat("{{ end }}", 300): "nested",
	strings.Repeat("{{ $a := 1 }}", 501):                                 "variables",
	strings.Repeat("{{/*}}", 5000) + strings.Repeat("a", 220_000):        "unclosed comment",
	"{{ list " + strings.Repeat("($a:=1) ", 16_000) + "}}":               "variables",
	strings.Repeat("{{ 1 }}", 5001):                                      "actions",
	strings.Repeat("x", 256<<10+1):                                       "longer than",
}

const megabyte = `{{ $x := printf "%1000s" "" }}{{ range 10 }}{{ $x = print $x $x }}{{ end }}`

func TestErrorsSayWhereAndNeverTheValue(t *testing.T) {
	for text, want := range wrong {
		_, err := render(text)
		NewWithT(t).Expect(failure.From(err)).To(And(Not(BeNil()), HaveField("Reason", opv1.ReasonTemplateError),
			HaveField("Message", And(ContainSubstring(want), Not(ContainSubstring("s3cret"))))), "%.100s", text)
	}
}

func TestTheBudgetIsSharedByAnItemsTemplates(t *testing.T) {
	g, set := NewWithT(t), &sandbox.Set{}
	template, err := set.Parse(fmt.Sprintf("{{ range %d }}{{ end }}", sandbox.MaxSteps*2/3))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(template.Execute(sandbox.Env{})).Error().NotTo(HaveOccurred())
	g.Expect(template.Execute(sandbox.Env{})).Error().To(MatchError(ContainSubstring("steps")))
}

func TestOnlyTheDocumentedFunctionsExist(t *testing.T) {
	g := NewWithT(t)
	for name := range strings.FieldsSeq("env expandenv now date getHostByName randAlpha uuidv4 genPrivateKey shuffle randInt encryptAES derivePassword mustToDate call html _step") {
		g.Expect(render("{{ if false }}{{ "+name+" }}{{ end }}")).Error().To(MatchError(ContainSubstring("not available")), name)
	}
	manual, err := os.ReadFile("../../docs/templates.md")
	g.Expect(err).NotTo(HaveOccurred())
	for _, name := range sandbox.Functions() {
		g.Expect(string(manual)).To(MatchRegexp("(?i)`"+strings.TrimPrefix(name, "must")+"[` ]"), name)
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seeds := range []map[string]string{good, wrong} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) { expectBounded(NewWithT(t), text) })
}

func expectBounded(g *WithT, text string) {
	out, err := render(text)
	g.Expect(len(out)).To(BeNumerically("<=", sandbox.MaxOutput), text)
	if err != nil {
		g.Expect(failure.From(err)).To(HaveField("Reason", opv1.ReasonTemplateError), text)
		g.Expect(strings.Contains(err.Error(), "s3cret") && !strings.Contains(text, "cret")).To(BeFalse(), err.Error())
		return
	}
	g.Expect(render(text)).To(Equal(out), "%s gives the same output each time", text)
}

func TestEveryFunctionEndsWithAnyArguments(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	arguments := []string{
		`""`, `.Fields.password`, `"aB\xff é_1\n"`, `"1e308"`, "0", "1", "-1", "9223372036854775807", "-9223372036854775808", "1.5", "true", "nil",
		`(list)`, `(list 1 "a" (list 2))`, `(dict "a" (dict "b" 1) "c" 2)`, `.Fields`,
	}
	for _, name := range sandbox.Functions() {
		for i := 0; i < 60 && name != "bcrypt" && name != "htpasswd"; i++ {
			words := []string{"{{", name}
			for range random.IntN(4) {
				words = append(words, arguments[random.IntN(len(arguments))])
			}
			expectBounded(g, strings.Join(words, " ")+" | toString }}")
		}
	}
}
