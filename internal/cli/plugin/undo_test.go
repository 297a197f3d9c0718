package plugin

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
)

func TestASkippedReaderIsJudgedAsItIsAfterTheUndo(t *testing.T) {
	arrived := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	first := secretplan.Revision{}.Next(arrived.Add(-time.Hour))
	itemAt := func(revision secretplan.Revision) *opv1.OnePasswordItem {
		item := &opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "db"}}
		item.Status.Revision = revision.String()
		return item
	}
	for name, c := range map[string]struct {
		now  *opv1.OnePasswordItem
		want string
	}{
		"unchanged":              {itemAt(first), skipped},
		"written since the plan": {itemAt(first.Next(arrived.Add(time.Second))), failed},
		"deleted since the plan": {nil, skipped},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			api := fake.NewClientBuilder().WithScheme(kube.NewScheme())
			if c.now != nil {
				api.WithObjects(c.now)
			}
			reader := &undoing{Result: skipped, item: itemAt(first)}
			g.Expect(markKeepers(t.Context(), &liveCluster{Client: api.Build()}, []*undoing{reader}, arrived)).To(Succeed())
			g.Expect(reader.Result).To(Equal(c.want))
		})
	}
}
