package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const root = "../.."

var (
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInName  = regexp.MustCompile(`[^-\w ]`)
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	runbookURL = regexp.MustCompile(`runbook_url: \S+/blob/main/([^#]+)#(\S+)`)
)

func read(g Gomega, file string) string {
	text, err := os.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// anchorsOf returns the names that GitHub gives a page's headings.
func anchorsOf(g Gomega, page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(read(g, page), -1) {
		words := notInName.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func pages(g Gomega) (all []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, err := filepath.Glob(filepath.Join(root, pattern))
		g.Expect(found, err).NotTo(BeEmpty())
		all = append(all, found...)
	}
	return all
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	g := NewWithT(t)
	for _, page := range pages(g) {
		for _, match := range link.FindAllStringSubmatch(read(g, page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			g.Expect(target).To(BeAnExistingFile(), page)
			if anchor != "" {
				g.Expect(anchorsOf(g, target)).To(ContainElement(anchor), "%s links to %s", page, target)
			}
		}
	}
}

func TestEveryAlertLeadsToItsSection(t *testing.T) {
	g := NewWithT(t)
	alerts := strings.Split(read(g, filepath.Join(root, "config/components/monitoring/alerts.yaml")), "- alert: ")[1:]
	g.Expect(alerts).NotTo(BeEmpty())
	for _, alert := range alerts {
		name := strings.ToLower(strings.Fields(alert)[0])
		url := runbookURL.FindStringSubmatch(alert)
		g.Expect(url).To(HaveExactElements(Not(BeEmpty()), Not(BeEmpty()), name))
		g.Expect(anchorsOf(g, filepath.Join(root, url[1]))).To(ContainElement(name))
	}
}

func TestEveryFieldHasAType(t *testing.T) {
	g := NewWithT(t)
	for _, page := range pages(g) {
		g.Expect(read(g, page)).NotTo(MatchRegexp("(?m)^\\| `(spec|status)[^`]*` \\|  \\|"))
	}
}
