package migrate

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

func TestEditor(t *testing.T) {
	add := func(e *editor) { e.addEntry("resources", "a", "b"); e.addEntry("resources", "a", "c") }
	replace := func(e *editor) { e.addEntry("resources", "a", "b"); e.removeEntry("resources", "a") }
	pin := func(e *editor) { e.addEntry("transformers", "", "t") }
	retain := func(e *editor) { e.set([]string{"spec", "policy"}, "Retain") }
	for _, c := range []struct {
		change        func(*editor)
		before, after string
	}{
		{add, "# Top\nresources:\n    - a # one\n\n    - z", "# Top\nresources:\n    - a # one\n    - b\n    - c\n\n    - z\n"},
		{add, "resources: [a, z] # all\n", "resources: [a, b, c, z] # all\n"},
		{replace, "resources:\n- 'a'\n\nkind: K\n", "resources:\n- b\n\nkind: K\n"},
		{pin, "resources:\n- a\n", "resources:\n- a\ntransformers:\n- t\n"},
		{pin, "transformers:\n  - s\n\nresources:\n  - a\n", "transformers:\n  - s\n  - t\n\nresources:\n  - a\n"},
		{pin, "transformers: []\nresources:\n  - a\n", "resources:\n  - a\ntransformers:\n  - t\n"},
		{retain, "spec: {name: Delete,   policy: \"Delete\"} # Delete\n", "spec: {name: Delete,   policy: \"Retain\"} # Delete\n"},
		{retain, "spec:\n  other: &p Delete\n  policy: *p\n", "spec:\n  other: &p Delete\n  policy: Retain\n"},
		{retain, "spec:\n  policy: &p Delete\n  other: *p\n", "spec:\n  policy: Retain\n  other: &p Delete\n"},
		{func(e *editor) { e.removeAt([]string{"on"}, []int{0}) }, "on:\n  - a: &n x\n  - b: *n\n  - c: *n\n", "on:\n  - b: &n x\n  - c: *n\n"},
		{retain, "spec:\n    name: a\n\nkind: K\n", "spec:\n    name: a\n    policy: Retain\n\nkind: K\n"},
		{func(e *editor) { e.delete("spec", "adopt") }, "spec: {adopt: true, a: b}\n", "spec: {a: b}\n"},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			saved := func(text string) string { return strings.ReplaceAll(text, "\n", newline) }
			NewWithT(t).Expect(edit(&manifests.Document{Text: saved(c.before)}, []func(*editor){c.change})).To(Equal(saved(c.after)))
		}
	}
}
