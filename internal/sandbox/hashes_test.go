package sandbox_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"

	"github.com/secretscluster/operator/internal/sandbox"
)

func renderOver(text, held, seed string) (string, error) {
	template, err := new(sandbox.Set).Parse(text)
	if err != nil {
		return "", err
	}
	out, err := template.Execute(sandbox.Env{Held: []byte(held), Seed: seed})
	return string(out), err
}

func othersHash(g *WithT, password string) string {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	g.Expect(err).NotTo(HaveOccurred())
	return string(hash)
}

func TestAHashStaysWhileItMatches(t *testing.T) {
	g := NewWithT(t)
	a, b, alsoA := othersHash(g, "a"), strings.Replace(othersHash(g, "b"), "$2a$", "$2y$", 1), othersHash(g, "a")
	for _, c := range []struct{ text, held, want string }{
		{`{{ htpasswd "u" "a" }},{{ htpasswd "v" "b" }}`, "v:" + b + "\r\nu:" + a, "u:" + a + ",v:" + b},
		{`{{ htpasswd "u" "a" }}`, "mu:" + alsoA + "\nu:" + a, "u:" + a},
		{`{{ bcrypt "a" }} {{ bcrypt "a" }}`, a + " " + alsoA, a + " " + alsoA},
		{`{{ bcrypt "b" | quote }}`, `["` + a + `","` + b + `"]`, `"` + b + `"`},
	} {
		g.Expect(renderOver(c.text, c.held, "")).To(Equal(c.want), c.text)
	}
	// Comparing with the last would take days.
	for _, held := range []string{"", b, strings.Replace(a, "$04$", "$31$", 1)} {
		hash, err := renderOver(`{{ bcrypt "a" }}`, held, "")
		g.Expect(hash, err).To(HavePrefix("$2a$10$"))
		g.Expect(bcrypt.CompareHashAndPassword([]byte(hash), []byte("a"))).To(Succeed())
	}
}

func TestANewHashIsTheSameAtEachRenderingAndNowhereElse(t *testing.T) {
	g := NewWithT(t)
	const text = `{{ htpasswd "u" "a" | replace "$2a$" "$2y$" }} {{ bcrypt "a" | b64enc }}`
	first, err := renderOver(text, "", "one")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(renderOver(text, first, "one")).To(Equal(first))
	g.Expect(renderOver(`{{ htpasswd "u" "a" }}`, "", "two")).NotTo(ContainSubstring(first[9:31]))
}

func TestANewHashStaysWhenItMoves(t *testing.T) {
	g := NewWithT(t)
	first, err := renderOver(`{{ bcrypt "b" }} {{ htpasswd "u" "c" }}`, "", "one")
	g.Expect(err).NotTo(HaveOccurred())
	moved, err := renderOver(`{{ bcrypt "a" }} {{ bcrypt "b" }} u:{{ bcrypt "c" }}`, first, "one")
	g.Expect(moved, err).To(HaveSuffix(" " + first))
	g.Expect(renderOver(`{{ bcrypt "a" }} {{ bcrypt "b" }} u:{{ bcrypt "c" }}`, moved, "one")).To(Equal(moved))
}

func TestHashesCountAgainstTheLimits(t *testing.T) {
	g, held := NewWithT(t), ""
	for range sandbox.MaxHashes {
		held += othersHash(g, "a")
	}
	text := `{{ range %d }}{{ bcrypt "a" }}{{ end }}`
	g.Expect(renderOver(fmt.Sprintf(text, sandbox.MaxHashes), held, "")).To(Equal(held))
	g.Expect(renderOver(fmt.Sprintf(text, sandbox.MaxHashes+1), held, "")).Error().To(MatchError(ContainSubstring("more than 20 passwords")))
}

func TestTheFormsOfExternalSecrets(t *testing.T) {
	g := NewWithT(t)
	held := "u:" + othersHash(g, "a")
	for text, want := range map[string]string{
		`{{ htpasswd "u" "a" "bcrypt" }}`: held,
		`{{ htpasswd "u" "abc" "sha" }}`:  "u:{SHA}qZk+NkcGgWq6PiVxeFDCbJzQ2J0=",
		`{{ "6869" | hexdec }}`:           "hi",
	} {
		g.Expect(renderOver(text, held, "")).To(Equal(want), text)
	}
	for _, text := range []string{`{{ htpasswd "u" "a" "md5" }}`, `{{ htpasswd "u" "" "sha" }}`, `{{ hexdec "x" }}`} {
		g.Expect(renderOver(text, "", "")).Error().To(HaveOccurred(), text)
	}
}

func TestAWrongNumberOfArgumentsIsKnownBeforehand(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string]string{
		`{{ htpasswd "u" }}`:                   "htpasswd takes 2 or 3 arguments",
		`{{ "x" | htpasswd "u" "a" "sha" }}`:   "and has 4",
		`{{ if false }}{{ trunc 3 }}{{ end }}`: "trunc takes 2 arguments",
		`{{ upper (printf) }}`:                 "printf takes at least 1",
		`{{ "a" | htpasswd "u" | upper }}`:     "",
	} {
		template, err := new(sandbox.Set).Parse(text)
		g.Expect(err).NotTo(HaveOccurred())
		if want == "" {
			g.Expect(template.Miscall).To(Succeed())
		} else {
			g.Expect(template.Miscall).To(MatchError(ContainSubstring(want)))
		}
	}
}
