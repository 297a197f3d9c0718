package change_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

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

func TestTheTableStaysTheSameWhenADueEditIsWritten(t *testing.T) {
	s := &scene{WithT: NewWithT(t), Scope: change.Scope{Now: monday}}
	for _, name := range []string{"api", "web"} {
		s.add("shop", deployment(name, 1))
		readOwnItem(s.status(name), name)
	}
	before := change.VerdictsOf(s.Readers)
	s.write(&s.Readers[1], change.Order{})
	s.Expect(before.For("shop", "", s.Readers[0].Policy).OnTrial).To(HaveLen(2))
	s.Expect(change.VerdictsOf(s.Readers)).To(Equal(before))
}

func TestEachEndedUndoIsLeftOutWhateverTheOrderOfTheItems(t *testing.T) {
	editsOf := func(itemIDs ...string) (edits []opv1.UndoneEdit) {
		for _, id := range itemIDs {
			edits = append(edits, opv1.UndoneEdit{ItemID: id, From: 1, To: 2, At: change.Stamp(monday)})
		}
		return edits
	}
	verdicts := change.Verdicts{Undone: editsOf("d", "a", "c", "b")}
	verdicts = verdicts.With(change.Verdicts{Lifted: editsOf("d", "b")})
	verdicts = verdicts.With(change.Verdicts{Lifted: editsOf("a")})
	NewWithT(t).Expect(verdicts.Under(change.Policy{}).Undone).To(Equal(editsOf("c")))
}

func TestAReaderIsJudgedAlikeByTheUndosOfItsOwnItems(t *testing.T) {
	g := NewWithT(t)
	concerned, kept := 0, 0
	for seed := range uint64(300) {
		readers := randomReaders(rand.New(rand.NewPCG(seed, 0)))
		table := change.VerdictsOf(readers)
		for _, r := range readers {
			status := &r.Item.Status
			all, own := table.For(r.Item.Namespace, r.Source, r.Policy), table.UndosFor(r)
			g.Expect(own.Concern(status)).To(Equal(all.Concern(status)), "seed %d", seed)
			g.Expect(own.KeptBy(status)).To(Equal(all.KeptBy(status)), "seed %d", seed)
			if all.Concern(status) {
				concerned++
			}
			if all.KeptBy(status) {
				kept++
			}
		}
	}
	g.Expect(min(concerned, kept)).To(BeNumerically(">", 50), "too few readers had a verdict to act on")
}

// randomReaders returns some whose statuses may name another 1Password item in each of their parts.
func randomReaders(random *rand.Rand) (readers []change.Reader) {
	id := func() string { return strconv.Itoa(random.IntN(4)) }
	at := func() metav1.MicroTime { return change.Stamp(monday.Add(time.Duration(random.IntN(3)) * time.Minute)) }
	version := func() []opv1.ItemVersion { return []opv1.ItemVersion{{ItemID: id(), Version: 1 + random.Int64N(3)}} }
	fieldsOf := func(versions []opv1.ItemVersion) []opv1.ChangedField {
		return []opv1.ChangedField{{Key: "password", ItemID: versions[0].ItemID, Field: "password"}}
	}
	edits := func() []opv1.UndoneEdit {
		from := 1 + random.Int64N(2)
		edit := opv1.UndoneEdit{ItemID: id(), From: from, To: from + 1, At: at(), Automatic: random.IntN(2) == 0}
		return []opv1.UndoneEdit{edit}[:random.IntN(2)]
	}
	for range 8 {
		r := readerFor([]string{"staging", "shop", "blog"}[random.IntN(3)], deployment("web", 1))
		r.Policy.Staged = random.IntN(4) > 0
		status := &r.Item.Status
		status.Items, status.UndoneEdits, status.LiftedEdits = version(), edits(), edits()
		status.PendingChange.Items = version()
		status.PendingChange.Fields = fieldsOf(status.PendingChange.Items)
		status.Previous = &opv1.PreviousData{Edits: version(), ReplacedAt: at()}
		status.Previous.Fields = fieldsOf(status.Previous.Edits)
		readers = append(readers, r)
	}
	return readers
}
