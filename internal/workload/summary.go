package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Summary collects what one change of a Secret does to the workloads that use it, for an Event.
type Summary struct {
	// rolling and staying hold the workloads' keys under their Decision.Why.
	rolling, staying map[string][]string
}

// Add notes the decision for a workload.
func (s *Summary) Add(w Workload, d Decision) {
	groups := &s.staying
	if d.Roll {
		groups = &s.rolling
	}
	if *groups == nil {
		*groups = map[string][]string{}
	}
	(*groups)[d.Why] = append((*groups)[d.Why], w.Key())
}

// String returns "" if no workload was added.
func (s *Summary) String() string {
	return strings.TrimSpace(sentences("Rolling", s.rolling) + sentences("Not rolling", s.staying))
}

// maxNamed keeps an Event short.
const maxNamed = 10

func sentences(verb string, groups map[string][]string) string {
	var text strings.Builder
	for _, why := range slices.Sorted(maps.Keys(groups)) {
		keys := slices.Sorted(slices.Values(groups[why]))
		fmt.Fprintf(&text, "%s %s", verb, strings.Join(keys[:min(len(keys), maxNamed)], ", "))
		if len(keys) > maxNamed {
			fmt.Fprintf(&text, " and %d more", len(keys)-maxNamed)
		}
		if why != "" {
			fmt.Fprintf(&text, " (%s)", why)
		}
		text.WriteString(". ")
	}
	return text.String()
}
