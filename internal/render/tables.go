package render

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/sandbox"
)

// groups are the names on the dot that lead to the parts of itemPath.
var groups = []string{"Fields", "Sections", "Files", "URLs"}

// rootTable is the dot of a template: the groups of itemPath, over the values of from.
func (b *builder) rootTable() *sandbox.Table {
	hasFrom, names := len(b.plan.from) > 0, groups
	var tables []*sandbox.Table
	if item := b.Primary; item != nil {
		fields := fieldParts(item)
		tables = []*sandbox.Table{
			b.partTable(".Fields", fields, false), b.sectionTable(fields),
			b.partTable(".Files", fileParts(item), false), b.partTable(".URLs", urlParts(item), false),
		}
	}
	hint := func(name string) string { return rootHint(name, tables) }
	if hasFrom {
		names = slices.Concat(groups[:len(tables)], slices.DeleteFunc(slices.Collect(maps.Keys(b.flat)), func(key string) bool { return b.flat[key].derived }))
		slices.Sort(names)
		names, hint = slices.Compact(names), flatHint
	}
	return &sandbox.Table{Title: "the item", Names: names, Hint: hint, Entries: len(b.Items), Get: func(name string) (sandbox.Value, error) {
		at := slices.Index(groups, name)
		switch {
		case at >= 0 && tables != nil:
			if name != "URLs" {
				b.noteRead(b.Primary, true)
			}
			return sandbox.Value{Table: tables[at], IsTable: true}, nil
		case at < 0 || hasFrom:
			return b.lookUpFlat(name)
		}
		return sandbox.Value{}, needsItemPath(name)
	}}
}

func flatHint(name string) string {
	return fmt.Sprintf(`no entry of from gives %q; for an optional value, write get . %[1]q | default "VALUE"`, name)
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// rootHint says how to write a name that was looked up on the dot, and not in one of its groups.
func rootHint(name string, tables []*sandbox.Table) string {
	if tables == nil {
		return fmt.Sprintf("set spec.itemPath and write .Fields.%s, or write op://VAULT/ITEM/%[1]s, or list the item under spec.from", name)
	}
	if at := slices.IndexFunc(groups, func(group string) bool { return strings.EqualFold(group, name) }); at >= 0 {
		return "write ." + groups[at]
	}
	holds := func(t *sandbox.Table) bool {
		return t != nil && slices.ContainsFunc(t.Names, func(n string) bool { return strings.EqualFold(n, name) })
	}
	group := groups[max(slices.IndexFunc(tables, holds), 0)]
	if !identifier.MatchString(name) {
		return fmt.Sprintf("write index .%s %q", group, name)
	}
	return fmt.Sprintf("write .%s.%s", group, name)
}

// partTable finds names by the rules of spec.data. Where labels repeat, range sees SECTION/LABEL, or else IDs.
func (b *builder) partTable(title string, parts []part, isSection bool) *sandbox.Table {
	labels, names := map[string]int{}, map[string]int{}
	for _, p := range parts {
		labels[p.label]++
		names[p.name()]++
	}
	nameOf := func(p part) string {
		switch {
		case labels[p.label] == 1:
			return cmp.Or(p.label, p.id)
		case names[p.name()] == 1:
			return p.name()
		}
		return p.id
	}
	return table(title, parts, nameOf, func(name string) (sandbox.Value, error) {
		matches := match(name, isSection, parts)
		if len(matches) == 0 {
			return sandbox.Value{}, sandbox.ErrMissing
		}
		found, err := only(b.Primary, matches)
		if err != nil {
			return sandbox.Value{}, err
		}
		text, err := found.read(b.Primary, b.fetch)
		return sandbox.Value{Text: text}, err
	})
}

func (b *builder) sectionTable(fields []part) *sandbox.Table {
	sections := map[string]*sandbox.Table{}
	return table(".Sections", fields, part.sectionName, func(name string) (sandbox.Value, error) {
		for i := 0; i < len(onepassword.Precisions) && sections[name] == nil; i++ {
			if parts := inSection(fields, onepassword.NewName(name), onepassword.Precisions[i]); len(parts) > 0 {
				sections[name] = b.partTable(fmt.Sprintf("section %q", parts[0].sectionName()), parts, true)
			}
		}
		if sections[name] == nil {
			return sandbox.Value{}, sandbox.ErrMissing
		}
		return sandbox.Value{Table: sections[name], IsTable: true}, nil
	})
}

func table(title string, parts []part, nameOf func(part) string, get func(string) (sandbox.Value, error)) *sandbox.Table {
	var names []string
	for _, p := range parts {
		if name := nameOf(p); name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return &sandbox.Table{Title: title, Names: slices.Compact(names), Get: get, Entries: len(parts)}
}
