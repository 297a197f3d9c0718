package change_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
)

// monday is noon UTC on a day in winter.
var monday = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("{"+text+"}"), value)).To(Succeed())
	return value
}

func policy(t *testing.T, own, inherited string) change.Policy {
	t.Helper()
	return change.PolicyOf(&opv1.OnePasswordItem{Spec: opv1.OnePasswordItemSpec{Changes: parse[opv1.Changes](t, own)}},
		&opv1.SecretsCluster{Spec: opv1.SecretsClusterSpec{Changes: parse[opv1.Changes](t, inherited)}})
}

func TestEachFieldOfAnItemOverridesItsSecretsCluster(t *testing.T) {
	g := NewWithT(t)
	g.Expect(change.PolicyOf(&opv1.OnePasswordItem{}, nil)).To(Equal(change.Policy{Soak: 30 * time.Second, Timeout: 5 * time.Minute, Undoes: true, KeepPrevious: 24 * time.Hour}))
	g.Expect(policy(t, "delay: 0, onFailure: Halt", "delay: 1m, soak: 1s, timeout: 2s, strategy: Staged, onFailure: Undo")).
		To(Equal(change.Policy{Soak: time.Second, Timeout: 2 * time.Second, Staged: true, KeepPrevious: 24 * time.Hour}))
}

func TestWhenAChangeIsDue(t *testing.T) {
	window := func(schedule, rest string) string {
		return fmt.Sprintf("windows: [{schedule: %q, %s}]", schedule, rest)
	}
	for changes, want := range map[string]string{
		"":                                           "Mon Jan 4 12:00",
		"delay: 90m":                                 "Mon Jan 4 13:30",
		window("0 12 * * *", "duration: 1m"):         "Mon Jan 4 12:00",
		window("0 10 * * *", "duration: 2h"):         "Tue Jan 5 10:00",
		window("0 22 * * 0", "duration: 15h"):        "Mon Jan 4 12:00",
		window("0 2 * * 7", "duration: 1h"):          "Sun Jan 10 02:00",
		window(" 0  2 * * SAT,Sun ", "duration: 1h"): "Sat Jan 9 02:00",
		window("@Daily", "duration: 1h"):             "Tue Jan 5 00:00",
		window("0 0 20 * 3", "duration: 1h"):         "Wed Jan 6 00:00",
		window("0 2 * * 1-5", "duration: 2h, timeZone: ' Europe/Berlin'"): "Tue Jan 5 01:00",
		// The clocks skip that hour, and the window opens in the next.
		window("30 2 28 3 *", "duration: 1h, timeZone: Europe/Berlin"):                              "Sun Mar 28 01:30",
		"delay: 2h, " + window("0 11 * * *", "duration: 2h"):                                        "Tue Jan 5 11:00",
		`windows: [{schedule: "0 20 * * *", duration: 1h}, {schedule: "0 15 * * *", duration: 1h}]`: "Mon Jan 4 15:00",
	} {
		NewWithT(t).Expect(policy(t, changes, "").Due(monday, monday).UTC().Format("Mon Jan 2 15:04")).To(Equal(want), changes)
	}
	NewWithT(t).Expect(policy(t, "windows: []", window("0 2 * * *", "duration: 1h")).Due(monday, monday)).To(Equal(monday))
}

func TestAWindowThatCannotBeReadNeverOpens(t *testing.T) {
	for window, want := range map[string]string{
		`schedule: "0 25 * * *"`: "cannot be read", `schedule: "@sometimes"`: "cannot be read", `schedule: "0 2 30 2 *"`: "never comes up",
		`schedule: "TZ=UTC"`: "cannot be read", `schedule: ""`: "cannot be read",
		`schedule: "* * * * *", timeZone: Berlin`: "IANA name", `schedule: "* * * * *", timeZone: Local`: "IANA name", `schedule: "* * * * *", timeZone: ../x`: "IANA name",
	} {
		g, p := NewWithT(t), policy(t, `windows: [{schedule: "* * * * *", duration: 1h}, {duration: 1h, `+window+"}]", "")
		g.Expect(p.Invalid).To(MatchError(And(ContainSubstring("windows[1]"), ContainSubstring(want))), window)
		g.Expect(p.Due(monday, monday)).To(BeZero())
	}
}

func TestAWindowOpensOnceWhenTheClocksChange(t *testing.T) {
	for _, c := range []struct{ schedule, zone, from, opens string }{
		{"0 0 * * *", "America/Santiago", "2027-09-04T12:00:00Z", "2027-09-05T04:00:00Z"},
		{"30 23 * * *", "America/Santiago", "2027-04-03T12:00:00Z", "2027-04-04T02:30:00Z"},
		{"30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "2027-03-28T01:30:00Z"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "2027-10-31T00:30:00Z"},
		{"30 2 * * *", "America/New_York", "2027-03-13T12:00:00Z", "2027-03-14T07:30:00Z"},
	} {
		g := NewWithT(t)
		windows := []opv1.Window{{Schedule: c.schedule, TimeZone: c.zone, Duration: metav1.Duration{Duration: time.Hour}}}
		policy := change.PolicyOf(&opv1.OnePasswordItem{Spec: opv1.OnePasswordItemSpec{Changes: &opv1.Changes{Windows: windows}}}, nil)
		from, fromErr := time.Parse(time.RFC3339, c.from)
		opens, opensErr := time.Parse(time.RFC3339, c.opens)
		g.Expect(errors.Join(fromErr, opensErr)).To(Succeed())
		g.Expect(policy.Due(from, from)).To(BeTemporally("==", opens), "%v", c)
		for now := from; now.Before(from.Add(24 * time.Hour)); now = now.Add(5 * time.Minute) {
			isOpen := !now.Before(opens) && now.Before(opens.Add(time.Hour))
			g.Expect(policy.Due(from, now).Equal(now)).To(Equal(isOpen), "%v at %s", c, now)
		}
	}
}
