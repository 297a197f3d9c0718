package workload_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/secretscluster/operator/internal/workload"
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

func TestEveryKindFindsItsPodTemplate(t *testing.T) {
	g := NewWithT(t)
	for _, kind := range workload.Kinds {
		w := kind.New()
		w.Template.Name = "found"
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(w.Object)
		g.Expect(err).NotTo(HaveOccurred())
		name, _, err := unstructured.NestedString(object, append(slices.Clone(kind.TemplatePath), "metadata", "name")...)
		g.Expect(name, err).To(Equal("found"), kind.Name)
		again, known := workload.Of(w.Object)
		g.Expect(known).To(BeTrue())
		g.Expect(again.Kind).To(BeIdenticalTo(workload.KindNamed(kind.Name)))
	}
}

func TestAnUnknownKindIsNoWorkload(t *testing.T) {
	g := NewWithT(t)
	_, known := workload.Of(&appsv1.ReplicaSet{})
	g.Expect(known).To(BeFalse())
	g.Expect(workload.KindNamed("ReplicaSet")).To(BeNil())
	g.Expect(workload.KindOfOwner(metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Deployment"})).To(BeNil())
}
