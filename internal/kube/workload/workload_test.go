package workload_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/secretscluster/operator/internal/kube/workload"
)

func TestSecretName(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string]string{
		"db": "db", "a.b--c": "a.b--c", "My  Secret_1!": "my-secret-1", "-.x.-": "x", "a_.b": "a.b", "パス": "",
		strings.Repeat("a", 252) + "_b": strings.Repeat("a", 252),
	} {
		g.Expect(workload.SecretName(text)).To(Equal(want), text)
	}

	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("aZ0-_. é")
	for range 2000 {
		text := make([]rune, random.IntN(300))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		if name := workload.SecretName(string(text)); name != "" {
			g.Expect(validation.IsDNS1123Subdomain(name)).To(BeEmpty(), string(text))
			g.Expect(workload.SecretName(name)).To(Equal(name))
		}
	}
}
