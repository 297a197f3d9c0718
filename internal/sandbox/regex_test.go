package sandbox_test

import (
	"regexp"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/sandbox"
)

func TestAPatternIsSmallAndMeansTheSame(t *testing.T) {
	g := NewWithT(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	g.Expect(sandbox.CompilePattern(`^[\pL\pN]{990}$`)).Error().NotTo(HaveOccurred())
	runtime.ReadMemStats(&after)
	g.Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 2<<20))
	g.Expect(sandbox.CompilePattern(strings.Repeat(`\pL`, 80))).Error().To(MatchError(sandbox.ErrPatternComplex))

	for _, expression := range []string{`^a{2}`, `(?i)A{1,2}|(b)$`, `b{0}`, `(?m)^.{2}`, `\Qa{`} {
		pattern, err := sandbox.CompilePattern(expression)
		g.Expect(err).NotTo(HaveOccurred())
		for _, text := range []string{"", "aaab", "é a{\nb b"} {
			g.Expect(pattern.FindAllStringSubmatchIndex(text, -1)).To(Equal(regexp.MustCompile(expression).FindAllStringSubmatchIndex(text, -1)), expression)
		}
	}
}
