package secretplan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

func TestAFoldChangesOnlyItsItemsPart(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	secret := &corev1.Secret{Data: map[string][]byte{"theirs": []byte("x")}}
	parts, revisions := map[string]map[string][]byte{}, map[string]string{}
	for step := range 300 {
		item, wanted := fmt.Sprint("item-", random.IntN(3)), map[string][]byte{}
		for range random.IntN(4) {
			wanted[fmt.Sprint(item, "-", random.IntN(5))] = fmt.Append(nil, step)
		}
		view := secretplan.ViewOf(item, secret, wanted)
		g.Expect(view.Data).To(HaveLen(len(parts[item])))
		g.Expect(view.Annotations[opv1.AnnotationRevision]).To(Equal(revisions[item]))

		view.Data, parts[item], revisions[item] = wanted, wanted, fmt.Sprint(step)
		metav1.SetMetaDataAnnotation(&view.ObjectMeta, opv1.AnnotationRevision, revisions[item])
		secret = secretplan.Fold(item, secret, view, nil)
		want := map[string][]byte{"theirs": []byte("x")}
		for _, part := range parts {
			maps.Copy(want, part)
		}
		g.Expect(secret.Data).To(Equal(want))
		g.Expect(secret.Annotations).To(HaveLen(1))
	}
}
