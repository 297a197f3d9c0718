package onepassword

// Candidate is a field, file or URL that a name matches by its label or its ID.
type Candidate struct {
	ByLabel, HasValue bool
	Section           Section
}

// rank is lower for a better match. A label comes before an ID, unless the label is in a named section and the ID's
// field has a value.
func (c Candidate) rank() int {
	// Of two that are otherwise equal, a built-in field wins, which has no section at all.
	custom := 0
	sectionID, sectionLabel := c.Section.Names()
	if sectionID != "" {
		custom = 1
	}
	switch {
	case c.ByLabel && sectionLabel == "":
		return custom
	case !c.ByLabel && c.HasValue:
		return 2 + custom
	case c.ByLabel:
		return 4
	}
	return 5 + custom
}

// Best returns the parts that a name matches best. Reads and pushes share it, so that both mean the same field.
func Best[T any](parts []T, match func(T) (Candidate, bool)) []T {
	var best []T
	var bestRank int
	for _, part := range parts {
		switch candidate, matches := match(part); {
		case !matches:
		case len(best) == 0 || candidate.rank() < bestRank:
			best, bestRank = []T{part}, candidate.rank()
		case candidate.rank() == bestRank:
			best = append(best, part)
		}
	}
	return best
}
