package controllers_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

const oneDay = 24 * time.Hour

func expiresAt() time.Time {
	if at := dbStatus().ExpiresAt; at != nil {
		return at.Time
	}
	return time.Time{}
}

// setToken gives the item "db" a JWT, and returns when that expires.
func (n *tenant) setToken(left time.Duration) time.Time {
	at := time.Now().Add(left).Truncate(time.Second)
	n.Set("Prod", "db", "token", standin.NewToken(at))
	return at
}

var _ = Describe("A value that expires", func() {
	It("is in the status and the metrics for as long as the Secret has it, with no request of its own", func() {
		at := t.setToken(100 * oneDay)
		w.startShared()
		t.syncDBWith("delay: 1h")
		Expect(dbStatus()).To(And(HaveField("ExpiresKey", "token"), HaveField("ExpiresAt.Time", BeTemporally("==", at))))
		gauge := func(name string) func() []float64 {
			return func() []float64 { return slices.Collect(maps.Values(w.metric(name))) }
		}
		Eventually(gauge("item_expiry_timestamp_seconds")).Should(ConsistOf(float64(at.Unix())))
		Expect(gauge("item_expiring_from_timestamp_seconds")()).To(ConsistOf(float64(at.Add(-14 * oneDay).Unix())))

		By("not counting a renewal that is held back")
		renewed := t.setToken(200 * oneDay)
		t.expectReason("db", opv1.ReasonChangePending)
		w.start()
		Consistently(expiresAt).Should(BeTemporally("==", at))
		t.refreshDB("1")
		Eventually(expiresAt).Should(BeTemporally("==", renewed))

		By("taking the item's own date, and none from a value that is no JWT")
		t.Edit("Prod", "db", func(i *standin.Item) {
			i.Fields = append(i.Fields, standin.Field{ID: "expires", Label: "expires", Type: "DATE", Value: fmt.Sprint(at.Unix())})
		})
		t.refreshDB("2")
		Eventually(dbStatus).Should(HaveField("ExpiresKey", "expires"))
		t.Set("Prod", "db", "expires", "0")
		t.Set("Prod", "db", "token", "eyJ.broken.")
		t.expectReason("db", opv1.ReasonChangePending)
		Expect(dbStatus().ExpiresKey).To(Equal("expires"))
		t.refreshDB("3")
		Eventually(expiresAt).Should(BeZero())
		t.expectReason("db", opv1.ReasonSynced)
		Eventually(gauge("item_expiry_timestamp_seconds")).Should(BeEmpty())
	})

	It("has its former date again after an undo", func() {
		set := func(password string, at time.Time) {
			t.Edit("Prod", "db", func(i *standin.Item) {
				i.Fields = []standin.Field{{ID: "password", Label: "password", Value: password}, {ID: "expires", Label: "expires", Type: "DATE", Value: fmt.Sprint(at.Unix())}}
			})
		}
		soon := time.Now().Add(3 * oneDay).Truncate(time.Second)
		set(one, soon)
		w.startShared()
		t.item("db", "data: {password: op://Prod/db/password}, changes: {keepPrevious: 1h}")
		Eventually(expiresAt).Should(BeTemporally("==", soon))
		set(two, soon.Add(365*oneDay))
		Eventually(expiresAt).Should(BeTemporally(">", soon))
		editDB(func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationUndo, "1") })
		t.expectReason("db", opv1.ReasonUndone)
		w.start()
		Consistently(expiresAt).Should(BeTemporally("==", soon))
	})

	It("gets a Warning each day from 14 days before, also while the item is suspended", func() {
		t.setToken(14*oneDay + time.Minute)
		t.external("main", t.Account, "refreshInterval: 24h")
		w.start()
		t.syncDB()
		edit(t, "db", func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
		warnings := func() int { return strings.Count(w.log.String(), "renew it in 1Password") }
		Consistently(warnings, 50*time.Second, time.Second).Should(BeZero())
		Eventually(warnings, time.Minute, time.Second).Should(Equal(1))
		t.expectEvent(`Warning Expiring OnePasswordItem/db: "token" of Secret "db" expires at `)
		edit(t, "db", func(i *opv1.OnePasswordItem) { i.Spec.Suspend = false })
		Consistently(warnings, time.Minute, time.Second).Should(Equal(1))

		t.setToken(time.Minute)
		t.refreshDB("1")
		Eventually(warnings, 2*time.Minute, time.Second).Should(Equal(3))
		t.expectEvent(`Warning Expired OnePasswordItem/db: `)
	})

	It("is listed by the plugin with the tokens, soonest first", onEnvtest, func() {
		var cli command
		t.Token = standin.NewToken(time.Now().Add(50 * oneDay))
		w.connect.Grant(t.Token, t.Account)
		t.external("main", t.Account, "")
		at := t.setToken(20 * oneDay)
		t.app("Deployment", "web", "", usesDB)
		w.start()
		t.syncDB()
		t.expectCluster(opv1.ReasonConnected)
		Expect(plane.Kubectl("", "get", "opi", "-n", t.ns)).To(ContainSubstring(at.UTC().Format(time.RFC3339)))
		Expect(cli.passes("expiring")).To(MatchRegexp(`19d +%s +onepassworditem/db +db +token +deployment/web\n.*49d +%[1]s +secretscluster/main`, t.ns))
		Expect(cli.passes("expiring -A --within 720h")).To(And(ContainSubstring("onepassworditem/db"), Not(ContainSubstring("secretscluster/"))))
		Expect(cli.passes("expiring --within 1h -o json")).To(MatchJSON("[]"))
		at = t.setToken(-time.Hour)
		Eventually(expiresAt).Should(BeTemporally("==", at))
		Expect(cli.finds("expiring --within 1h")).To(ContainSubstring("expired"))
		for _, line := range []string{"status", "why opi/db", "why deployment/web"} {
			Expect(cli.finds(line)).To(MatchRegexp(`Expired:? +"token" of Secret "db" expired at `))
		}
	})
})
