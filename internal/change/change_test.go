package change_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/workload"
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

// deployment takes some keys of the Secret "db", or all.
func deployment(name string, generation int64, replicas, available int32, keys ...string) workload.Workload {
	d := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: generation},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas},
		Status:     appsv1.DeploymentStatus{ObservedGeneration: generation, Replicas: replicas, UpdatedReplicas: replicas, AvailableReplicas: available},
	}
	source := &corev1.SecretVolumeSource{SecretName: "db"}
	for _, key := range keys {
		source.Items = append(source.Items, corev1.KeyToPath{Key: key})
	}
	d.Spec.Template.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Secret: source}}}
	w, _ := workload.Of(d)
	return w
}

func TestEachFieldOfAnItemOverridesItsSecretsCluster(t *testing.T) {
	g := NewWithT(t)
	g.Expect(change.PolicyOf(&opv1.OnePasswordItem{}, nil)).To(Equal(change.Policy{Soak: 30 * time.Second, Timeout: 5 * time.Minute, Undoes: true}))
	g.Expect(policy(t, "delay: 0, onFailure: Halt", "delay: 1m, soak: 1s, timeout: 2s, strategy: Staged, onFailure: Undo")).
		To(Equal(change.Policy{Soak: time.Second, Timeout: 2 * time.Second, Staged: true}))
}

func TestWhenPreviousDataIsKept(t *testing.T) {
	for changes, want := range map[string][2]bool{
		"": {false, true}, "keepPrevious: 1h": {true, true}, "keepPrevious: 0": {false, false}, "keepPrevious: 0s, strategy: Staged": {false, true},
	} {
		for i, restarts := range []bool{false, true} {
			NewWithT(t).Expect(policy(t, changes, "").KeepsPrevious(func() bool { return restarts })).To(Equal(want[i]), "%s, restarts: %t", changes, restarts)
		}
	}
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

func TestTheNextStepOfAStagedChange(t *testing.T) {
	healthy, down, scaled, before, idle := deployment("a", 2, 1, 1), deployment("a", 2, 1, 0), deployment("a", 3, 2, 1), deployment("a", 1, 1, 1), deployment("a", 3, 0, 0)
	ago := func(d time.Duration) metav1.MicroTime { return metav1.NewMicroTime(monday.Add(-d)) }
	started, late := opv1.StagedChange{StartedAt: ago(time.Minute)}, opv1.StagedChange{StartedAt: ago(5 * time.Minute)}
	soaking := opv1.StagedChange{StartedAt: ago(time.Hour), HealthySince: ago(10 * time.Second), HealthyGeneration: 2}
	soaked, failed := soaking, opv1.StagedChange{StartedAt: ago(time.Hour), Failed: true}
	soaked.HealthySince = ago(30 * time.Second)
	for name, c := range map[string]struct {
		changes string
		stage   opv1.StagedChange
		first   *workload.Workload
		alter   func(*change.Situation)
		want    string
	}{
		"not yet restarted":          {first: &before, alter: func(s *change.Situation) { s.Status.PendingRollouts = []opv1.WorkloadRef{before.Ref()} }, want: "wait 5m0s"},
		"never restarted":            {stage: opv1.StagedChange{ChosenAt: late.StartedAt}, first: &before, alter: func(s *change.Situation) { s.Status.PendingRollouts = []opv1.WorkloadRef{before.Ref()} }, want: "halt"},
		"soaked unwatched":           {stage: soaked, first: &healthy, alter: func(s *change.Situation) { s.WatchedSince = monday }, want: "wait 30s"},
		"scaled to zero while down":  {stage: started, first: &idle, want: "undo"},
		"opted out before a restart": {first: &healthy, want: "void"},
		"just restarted":             {first: &down, alter: func(s *change.Situation) { s.Restarted = true }, want: "wait 5m0s"},
		"a copy from before":         {stage: started, first: &before, want: "wait 4m0s"},
		"just healthy":               {stage: started, first: &healthy, want: "wait 30s"},
		"soaking":                    {stage: soaking, first: &healthy, want: "wait 20s"},
		"soaked":                     {stage: soaked, first: &healthy, want: "passed"},
		"down while soaking":         {stage: soaking, first: &down, want: "undo"},
		"scaled while soaking":       {stage: soaking, first: &scaled, want: "wait 5m0s"},
		"past the timeout":           {stage: late, first: &down, want: "undo"},
		"the same under Halt":        {changes: "onFailure: Halt", stage: late, first: &down, want: "halt"},
		"the same without a copy":    {stage: late, first: &down, alter: func(s *change.Situation) { s.Status.Previous = nil }, want: "halt"},
		"the same while suspended":   {stage: late, first: &down, alter: func(s *change.Situation) { s.Suspended = true }, want: "wait"},
		"soaked but unobserved":      {stage: soaked, first: &healthy, alter: func(s *change.Situation) { s.Unobserved = true }, want: "wait"},
		"soaked but asked to undo":   {stage: soaked, first: &healthy, alter: func(s *change.Situation) { s.Item.Annotations = map[string]string{opv1.AnnotationUndo: "1"} }, want: "undo"},
		"deleted":                    {stage: soaking, want: "void"},
		"scaled to zero":             {stage: soaking, first: &idle, want: "void"},
		"deleted after failing":      {changes: "onFailure: Halt", stage: failed, want: "halt"},
		"recovering":                 {changes: "onFailure: Halt", stage: failed, first: &healthy, want: "halt 30s"},
		"no longer staged":           {changes: "strategy: AllAtOnce", stage: failed, first: &down, want: "void"},
	} {
		c.stage.First = opv1.StagedWorkload{WorkloadRef: before.Ref(), Generation: 1}
		s := change.Situation{
			Policy: policy(t, c.changes, "strategy: Staged, keepPrevious: 0"), Item: &opv1.OnePasswordItem{}, First: c.first, Now: monday,
			Status: &opv1.OnePasswordItemStatus{Staged: &c.stage, Previous: &opv1.PreviousData{}},
		}
		if c.alter != nil {
			c.alter(&s)
		}
		step := change.Next(s)
		got := []string{"wait", "passed", "void"}[step.Verdict]
		if step.Undo {
			got = "undo"
		} else if step.Staged.IsHalted() && step.Verdict == change.Open {
			got = "halt"
		}
		if !step.Again.IsZero() {
			got += " " + step.Again.Sub(monday).String()
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
		NewWithT(t).Expect(step.DropPrevious).To(BeFalse(), name)
	}
}

func TestWhichWorkloadGoesFirst(t *testing.T) {
	with := func(w workload.Workload, alter func(*appsv1.Deployment)) workload.Workload {
		alter(w.Object.(*appsv1.Deployment))
		return w
	}
	canary := func(d *appsv1.Deployment) { d.Annotations = map[string]string{opv1.AnnotationCanary: "True"} }
	big, small := deployment("big", 1, 5, 5), deployment("small", 1, 2, 2)
	for want, other := range map[string]workload.Workload{
		"[smallest] [big small]":  deployment("smallest", 1, 1, 1),
		"[canary] [big small]":    with(deployment("canary", 1, 9, 9), canary),
		"[small sick] [big]":      with(deployment("sick", 1, 1, 0), canary),
		"[small] [big idle]":      deployment("idle", 1, 0, 0),
		"[small] [big paused]":    with(deployment("paused", 1, 1, 1), func(d *appsv1.Deployment) { d.Spec.Paused = true }),
		"[small] [big deploying]": with(deployment("deploying", 1, 1, 1), func(d *appsv1.Deployment) { d.Status.Replicas = 2 }),
		"[small] [big]":           deployment("unaffected", 1, 1, 1, "other"),
	} {
		c := change.Change{Secret: "db", Before: &opv1.OnePasswordItemStatus{}, Keys: []string{"password"}}
		order := c.Order(policy(t, "strategy: Staged", ""), []workload.Workload{big, other, small})
		var now, waiting []string
		for _, ref := range order.Now {
			now = append(now, ref.Name)
		}
		for _, entry := range order.Staged.Waiting {
			waiting = append(waiting, entry.Name)
		}
		NewWithT(t).Expect(fmt.Sprint(now, waiting)).To(Equal(want))
	}
}

// Workloads take random keys. Whichever key of a change is wrong, one workload gets it, and if none is, all get the change.
func TestAWrongValueReachesOneWorkload(t *testing.T) {
	g, staged, keys := NewWithT(t), policy(t, "strategy: Staged", ""), []string{"a", "b", "c", "d"}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func(least int) (chosen []string) {
			for _, i := range random.Perm(len(keys))[:least+random.IntN(3)] {
				chosen = append(chosen, keys[i])
			}
			return chosen
		}
		c := change.Change{Secret: "db", Before: &opv1.OnePasswordItemStatus{}, Keys: some(1)}
		all, affected, wrong := map[opv1.WorkloadRef]workload.Workload{}, 0, []string{append(c.Keys, "none")[random.IntN(len(c.Keys)+1)]}
		if seed%3 == 0 {
			// It is not known which keys have changed.
			c.Keys = nil
		}
		var users []workload.Workload
		for i := range 8 {
			w := deployment(fmt.Sprint(i), 1, 1+random.Int32N(3), 3, some(0)...)
			if all[w.Ref()], users = w, append(users, w); w.UseOf("db").Takes(c.Keys) {
				affected++
			}
		}
		restarted, broken := 0, 0
		for order := c.Order(staged, users); ; {
			for _, ref := range order.Now {
				if restarted++; wrong[0] != "none" && all[ref].UseOf("db").Takes(wrong) {
					broken++
				}
			}
			if order.Staged == nil || broken > 0 {
				break
			}
			var waiting []workload.Workload
			for _, entry := range order.Staged.Waiting {
				waiting = append(waiting, all[entry.WorkloadRef])
			}
			s := change.Situation{Policy: staged, Status: &opv1.OnePasswordItemStatus{SecretName: "db", Staged: order.Staged}, First: new(all[order.Staged.First.WorkloadRef])}
			order = s.Proceed(change.Passed, waiting)
		}
		g.Expect(broken).To(BeNumerically("<=", 1), "seed %d", seed)
		g.Expect(broken == 1 || restarted == affected).To(BeTrue(), "seed %d", seed)
	}
}

func TestStagedChangesNeverAllWaitForEachOther(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		stages := make([]*opv1.StagedChange, 1+random.IntN(4))
		for i := range stages {
			stages[i] = &opv1.StagedChange{}
			for n, name := range random.Perm(5)[:1+random.IntN(4)] {
				if entry := (opv1.StagedWorkload{WorkloadRef: opv1.WorkloadRef{Name: fmt.Sprint(name)}}); n == 0 {
					stages[i].First = entry
				} else {
					stages[i].Waiting = append(stages[i].Waiting, entry)
				}
			}
		}
		NewWithT(t).Expect(stages).To(ContainElement(Satisfy(func(s *opv1.StagedChange) bool { return !change.MustWait(s.First.WorkloadRef, stages) })), "seed %d", seed)
		for _, entry := range stages[0].Waiting {
			NewWithT(t).Expect(change.MustWait(entry.WorkloadRef, stages[:1])).To(BeTrue())
		}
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
