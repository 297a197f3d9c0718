package change_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
)

func TestAnEditIsOnTrialOnceItIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		alter   func(*change.Reader)
		onTrial int
	}{
		"due":       {func(*change.Reader) {}, 1},
		"delayed":   {func(r *change.Reader) { r.Item.Status.PendingChange.DueAt = metav1.MicroTime{} }, 0},
		"suspended": {func(r *change.Reader) { r.Paused = true }, 0},
		"unstaged":  {func(r *change.Reader) { r.Policy.Staged = false }, 0},
		"with an undo": {func(r *change.Reader) {
			r.Item.Status.Undone, r.Item.Status.Conditions[0].Reason = "digest", opv1.ReasonUndone
		}, 1},
		"failing": {func(r *change.Reader) { r.Item.Status.Conditions[0].Reason = opv1.ReasonWriteFailed }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			reader := readerFor("shop", deployment("web", 1), "password")
			staged := reader.Policy
			c.alter(&reader)
			table := change.VerdictsOf([]change.Reader{reader})
			g := NewWithT(t)
			g.Expect(table.For("shop", "", staged).OnTrial).To(HaveLen(c.onTrial))
			g.Expect(table.For("other", "", staged).OnTrial).To(BeEmpty())
		})
	}
}

func TestADueEditDoesNotWaitForAWindowInFirstIn(t *testing.T) {
	staging := readerFor("staging", deployment("web", 1), "password")
	staging.Item.Status.PendingChange.DueAt = metav1.MicroTime{}
	production := readerFor("shop", deployment("web", 1), "password")
	table := change.VerdictsOf([]change.Reader{staging, production})
	NewWithT(t).Expect(table.For("shop", "", production.Policy).OnTrial).To(BeEmpty())
}

func TestARecordedTrialSaysWhichFieldsAreUnproven(t *testing.T) {
	tried := readerFor("shop", deployment("api", 1), "apikey")
	status := &tried.Item.Status
	status.Staged = &opv1.StagedChange{Fields: status.PendingChange.Fields}
	status.Items, status.PendingChange = versions(2), nil
	waiting := readerFor("shop", deployment("web", 1), "password")
	table := change.VerdictsOf([]change.Reader{tried, waiting})
	onTrial := table.For("shop", "", waiting.Policy).OnTrial
	NewWithT(t).Expect(onTrial).To(HaveExactElements(HaveField("Fields", []string{"apikey"})))
}
