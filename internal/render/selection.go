package render

import (
	"cmp"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// part is a field, URL or file of an item.
type part struct {
	id, label string
	section   onepassword.Section
	value     string
	derived   bool
	file      *onepassword.File
	// names are what a selector is compared with.
	names struct{ id, label, sectionID, sectionLabel onepassword.Name }
}

func withNames(parts []part) []part {
	for i, p := range parts {
		names := &parts[i].names
		names.id, names.label = onepassword.NewName(p.id), onepassword.NewName(p.label)
		sectionID, sectionLabel := p.section.Names()
		names.sectionID, names.sectionLabel = onepassword.NewName(sectionID), onepassword.NewName(sectionLabel)
	}
	return parts
}

// name is what a selector calls the part.
func (p part) name() string {
	if id, _ := p.section.Names(); id == "" {
		return cmp.Or(p.label, p.id)
	}
	return p.sectionName() + "/" + cmp.Or(p.label, p.id)
}

func (p part) sectionName() string {
	id, label := p.section.Names()
	return cmp.Or(label, id)
}

func (p part) read(item *onepassword.Item, fetch fetcher) (string, error) {
	if p.file == nil {
		return p.value, nil
	}
	return fetch(item, *p.file)
}

func fieldParts(item *onepassword.Item) []part {
	parts := make([]part, 0, len(item.Fields))
	for _, f := range item.Fields {
		if !f.IsStamp() {
			parts = append(parts, part{id: f.ID, label: f.Label, section: f.Section, value: f.Value, derived: f.Derived})
		}
	}
	return withNames(parts)
}

// urlParts returns one URL for each label: the primary one, else the last.
func urlParts(item *onepassword.Item) []part {
	var parts []part
	position, primary := map[string]int{}, map[string]bool{}
	for _, url := range item.URLs {
		at, seen := position[url.Label]
		switch {
		case url.Label == "":
		case !seen:
			position[url.Label] = len(parts)
			parts = append(parts, part{label: url.Label, value: url.Href})
		case url.Primary || !primary[url.Label]:
			parts[at].value = url.Href
		}
		primary[url.Label] = primary[url.Label] || url.Primary
	}
	return withNames(parts)
}

func fileParts(item *onepassword.Item) []part {
	parts := make([]part, len(item.Files))
	for i, f := range item.Files {
		parts[i] = part{id: f.ID, label: f.Name, section: f.Section, file: &item.Files[i]}
	}
	return withNames(parts)
}

// selectPart finds LABEL or SECTION/LABEL. As in a whole item, fields override URLs, and those override files.
func selectPart(item *onepassword.Item, name string) (part, error) {
	groups := [][]part{fieldParts(item), urlParts(item), fileParts(item)}
	if matches := match(name, false, groups...); len(matches) > 0 {
		return only(item, matches)
	}
	// Last, a name may be the key that from gives a label, so that {{ .api_key }} can be written as a reference.
	for _, group := range groups {
		if matches := filter(group, func(p part) bool { return FlatKey(p.label) == name }); len(matches) > 0 {
			return only(item, matches)
		}
	}
	var names []string
	for _, p := range slices.Concat(groups...) {
		names = append(names, p.name())
	}
	return part{}, failure.New(opv1.ReasonFieldNotFound, "item %q has no field, file or URL %q; use one of %s",
		item.Title, name, failure.Names(names))
}

// maxSlashes bounds the places at which a name is tried as SECTION/LABEL.
const maxSlashes = 8

// match returns the best matches from the first group that has any.
func match(name string, sectionChosen bool, groups ...[]part) []part {
	type sectionAndLabel struct{ section, label onepassword.Name }
	var splits []sectionAndLabel
	for at := 0; at < len(name) && len(splits) < maxSlashes; at++ {
		if name[at] == '/' {
			splits = append(splits, sectionAndLabel{onepassword.NewName(name[:at]), onepassword.NewName(name[at+1:])})
		}
	}
	whole := onepassword.NewName(name)
	for _, precision := range onepassword.Precisions {
		for _, group := range groups {
			matches := named(group, whole, precision, sectionChosen)
			for i := 0; len(matches) == 0 && i < len(splits); i++ {
				matches = named(inSection(group, splits[i].section, precision), splits[i].label, precision, true)
			}
			if len(matches) > 0 {
				return matches
			}
		}
	}
	return nil
}

// named returns the best of the parts with this label or ID. Once a section is chosen, being in it is no drawback.
func named(parts []part, name onepassword.Name, precision onepassword.Precision, sectionChosen bool) []part {
	return onepassword.Best(parts, func(p part) (onepassword.Candidate, bool) {
		c := onepassword.Candidate{ByLabel: precision.Match(p.names.label, name), HasValue: p.value != "" || p.file != nil}
		if !sectionChosen {
			c.Section = p.section
		}
		return c, c.ByLabel || precision.Match(p.names.id, name)
	})
}

func inSection(parts []part, section onepassword.Name, precision onepassword.Precision) []part {
	return filter(parts, func(p part) bool {
		return precision.Match(p.names.sectionLabel, section) || precision.Match(p.names.sectionID, section)
	})
}

func only(item *onepassword.Item, matches []part) (part, error) {
	if len(matches) == 1 {
		return matches[0], nil
	}
	names, ids := make([]string, len(matches)), make([]string, len(matches))
	for i, p := range matches {
		names[i], ids[i] = p.name(), p.id
	}
	return part{}, failure.New(opv1.ReasonFieldAmbiguous, "item %q has several matches, %s; name the section, or use one of the IDs %s",
		item.Title, failure.Names(names), failure.Names(ids))
}

func filter(parts []part, keep func(part) bool) []part {
	var kept []part
	for _, p := range parts {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	return kept
}
