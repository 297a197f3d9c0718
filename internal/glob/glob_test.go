package glob_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/glob"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		patterns, name string
		want           bool
	}{
		{"*", "example.com/key", true},
		{"ex*y", "example.com/key", true},
		{" a , team-? ", "team-b", true},
		{"team", "team-b", false},
		{"*.example", "connect.example.attacker.test", false},
		{"a.example", "axexample", false},
		{"[::1]:8080", "[::1]:8080", true},
		{"[ab]", "a", false},
		{"", "", false},
	} {
		NewWithT(t).Expect(glob.Split(c.patterns).Match(c.name)).To(Equal(c.want), "%q against %q", c.patterns, c.name)
	}
}
