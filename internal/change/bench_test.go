package change_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
)

// BenchmarkOneEdit plans one edit in each phase of its trial. Each reader has a Deployment of its own.
func BenchmarkOneEdit(b *testing.B) {
	for _, layout := range []string{"one-namespace", "firstIn"} {
		for _, phase := range []string{"choose", "soak", "release"} {
			for _, readers := range []int{200, 2000, 20000} {
				b.Run(fmt.Sprintf("%s/%s/%d", layout, phase, readers), func(b *testing.B) {
					timePlanning(b, scopeIn(b, phase, readers, layout == "firstIn"))
				})
			}
		}
	}
}

// BenchmarkManyEdits has a script rotate all the 1Password items of a namespace, each of which has one reader.
func BenchmarkManyEdits(b *testing.B) {
	for _, phase := range []string{"choose", "half-tried", "half-undone"} {
		for _, edits := range []int{200, 2000} {
			b.Run(fmt.Sprintf("%s/%d", phase, edits), func(b *testing.B) {
				timePlanning(b, manyEditsIn(b, phase, edits))
			})
		}
	}
}

// timePlanning does what the trial controller does for each plan.
func timePlanning(b *testing.B, scope change.Scope) {
	b.ReportAllocs()
	for b.Loop() {
		change.Decide(scope)
		table := change.VerdictsOf(scope.Readers)
		for _, r := range scope.Readers {
			verdicts := table.UndosFor(r)
			verdicts.Concern(&r.Item.Status)
			verdicts.KeptBy(&r.Item.Status)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(scope.Readers)), "ns/reader")
}

// manyEditsIn returns readers with an edit each. In "half-undone", the undo of the other half has ended.
func manyEditsIn(b *testing.B, phase string, edits int) change.Scope {
	s := &scene{WithT: NewWithT(b), Scope: scopeIn(b, "choose", edits, false)}
	for i, r := range s.Readers {
		status, id := &r.Item.Status, r.Item.Name
		readOwnItem(status, id)
		edit := []opv1.UndoneEdit{{ItemID: id, From: 1, To: 2, At: change.Stamp(monday)}}
		switch {
		case phase == "half-tried" && i%2 == 0:
			s.write(&s.Readers[i], change.Order{})
		case phase == "half-undone" && i%2 == 0:
			status.Undone, status.UndoneEdits, status.PendingChange = "digest", edit, nil
		case phase == "half-undone":
			status.LiftedEdits = edit
		}
	}
	return s.Scope
}

// scopeIn returns a trial in some phase. If it is spread, each reader has a namespace of its own.
func scopeIn(b *testing.B, phase string, readers int, spread bool) change.Scope {
	s := &scene{WithT: NewWithT(b), Scope: change.Scope{WatchedSince: monday.Add(-time.Hour), Now: monday}}
	first, namespace := deployment("first", 1), "staging"
	s.add(namespace, first)
	for i := 1; i < readers; i++ {
		name := fmt.Sprintf("app-%d", i)
		if spread {
			namespace = name
		}
		s.add(namespace, deployment(name, 2))
	}
	if phase == "choose" {
		return s.Scope
	}
	s.wait(0)
	first.report(0, 1, 1)
	s.wait(0)
	s.Expect(s.verdict("first")).To(Equal("soaking"))
	if phase == "release" {
		s.Now = s.Now.Add(soak)
		for len(change.Decide(s.Scope).Orders) == 1 {
			s.carryOut(&s.Readers[0], change.Decide(s.Scope).Orders[0])
		}
		s.Expect(len(change.Decide(s.Scope).Orders)).To(BeNumerically(">=", readers-1))
	}
	return s.Scope
}
