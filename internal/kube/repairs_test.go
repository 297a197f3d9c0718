package kube_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/kube"
)

func TestRepairsSlowDownOnlyWhileTheyAreUndone(t *testing.T) {
	const quiet = 15 * time.Second
	g, start := NewWithT(t), time.Unix(1000, 0)
	var repairs kube.Repairs
	now, writes := start, 0
	fightUntil := func(end time.Duration) {
		for wait := repairs.Wait(now, quiet); now.Add(wait).Sub(start) < end; wait = repairs.Wait(now, quiet) {
			now = now.Add(wait)
			g.Expect(repairs.Wait(now, quiet)).To(BeZero())
			repairs.Repaired(now)
			writes++
		}
	}
	fightUntil(time.Millisecond)
	g.Expect(writes).To(Equal(10))
	fightUntil(10 * time.Second)
	g.Expect(writes).To(Equal(13))
	fightUntil(time.Hour)
	g.Expect(writes).To(BeNumerically("~", 75, 1))
	g.Expect(repairs.Contested()).To(BeTrue())

	repairs.Repaired(now)
	g.Expect(repairs.Settle(now.Add(quiet), quiet)).To(BeZero())
	g.Expect(repairs.Contested()).To(BeFalse())
	for range 100 {
		now = now.Add(quiet)
		g.Expect(repairs.Wait(now, quiet)).To(BeZero(), "an edit now and then is always repaired at once")
		repairs.Repaired(now)
	}
}
