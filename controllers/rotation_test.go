package controllers_test

import (
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

const everyMinute = "generate: {generated: {rotateEvery: 1m, previousField: old}}"

func (n *tenant) requestRotation(value string) {
	GinkgoHelper()
	edit(n, "key", func(p *opv1.OnePasswordPush) { annotate(p, opv1.AnnotationRotate, value) })
}

// generatedValues returns the values that the field has had in the writes of pushes.
func (n *tenant) generatedValues() (values []string) {
	for _, item := range n.Written() {
		if value := item.Get("generated"); len(values) == 0 || values[len(values)-1] != value {
			values = append(values, value)
		}
	}
	return values
}

// expectRotations waits for the Secret to have the values that follow from exactly so many.
func (n *tenant) expectRotations(count int) {
	GinkgoHelper()
	Eventually(n.generatedValues, 2*time.Minute, time.Second/2).Should(HaveLen(count + 1))
	values := n.generatedValues()
	Eventually(n.data).WithArguments("key").Should(Equal(data{"generated": values[count], "old": values[max(count-1, 0)]}))
	n.expectPush("key", opv1.ReasonSynced)
	Consistently(n.generatedValues, 20*time.Second, time.Second).Should(Equal(values))
}

var _ = Describe("A value that rotates", func() {
	BeforeEach(func() {
		t.writable("refreshInterval: 2s")
		w.start()
		t.push("key", "key", everyMinute)
		t.item("key", "itemPath: op://Backups/key")
		t.expectRotations(0)
	})
	schedule := func() opv1.Rotation { return get[opv1.OnePasswordPush](t, "key").Status.Rotations[0] }

	It("keeps its schedule across a restart, with one write each time", func() {
		first := schedule()
		Expect(first.NextTime.Sub(first.LastTime.Time)).To(Equal(time.Minute))
		w.start()
		t.expectRotations(1)
		Expect(schedule().LastTime.Time).To(BeTemporally("~", first.NextTime.Time, time.Second))
		t.expectEvent(`Normal Rotated OnePasswordPush/key: Rotated the fields "generated" `)
		t.expectRotations(2)
		Expect(t.writesSent()).To(Equal(3))
	})

	DescribeTable("does so once", func(disturb func()) {
		disturb()
		t.expectRotations(1)
	},
		Entry("after a lost reply", func() { t.Break(standin.Fault{How: standin.LoseReply, Only: onWrites, Times: 1}) }),
		Entry("after a kill, with a write that shows too late", func() {
			t.SetWrites(standin.Writes{ShowsAfter: 3 * w.timing.WriteWait})
			w.intercept(only(func(r *http.Request) bool { return r.Method == http.MethodPut && t.writesSent() > 1 }, cutOff))
			Eventually(t.writesSent, time.Minute).Should(Equal(2))
			w.start()
			Eventually(t.writesSent, time.Minute).Should(Equal(3), "it is sent again")
		}),
		Entry("after an outage of several periods", func() {
			t.Break(standin.Fault{How: standin.Drop})
			Consistently(t.writesSent, 3*time.Minute, 5*time.Second).Should(Equal(1))
			t.Heal()
		}),
	)

	It("starts a new period when a person sets it", func() {
		first := schedule()
		t.Set("Backups", "key", "generated", two)
		Eventually(func() time.Time { return schedule().LastTime.Time }).Should(BeTemporally(">", first.LastTime.Add(15*time.Second)))
		Consistently(t.stored, 55*time.Second, time.Second).WithArguments("key").Should(HaveKeyWithValue("generated", two))
		Eventually(t.data, time.Minute).WithArguments("key").Should(And(HaveKeyWithValue("old", two), HaveKeyWithValue("generated", HaveLen(32))))
	})

	It("waits while the last rotation is pending or undone in an item", func() {
		edit(t, "key", func(i *opv1.OnePasswordItem) {
			i.Spec.Changes = &opv1.Changes{Delay: &opv1.Duration{}, KeepPrevious: &opv1.Duration{}}
			i.Spec.Changes.Delay.Duration.Duration, i.Spec.Changes.KeepPrevious.Duration.Duration = time.Hour, time.Hour
		})
		t.requestRotation("1")
		t.expectReason("key", opv1.ReasonChangePending)
		t.requestRotation("2")
		t.expectPush("key", opv1.ReasonRotationHeld, `OnePasswordItem "key" has a change that is pending`)
		Consistently(t.generatedValues, 70*time.Second, time.Second).Should(HaveLen(2))

		edit(t, "key", func(i *opv1.OnePasswordItem) { i.Spec.Changes.Delay = nil })
		t.expectRotations(2)
		edit(t, "key", func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationUndo, "1") })
		t.expectReason("key", opv1.ReasonUndone)
		Consistently(t.generatedValues, 70*time.Second, time.Second).Should(HaveLen(3))
		t.expectPush("key", opv1.ReasonRotationHeld, "undone")
	})

	It("waits until a workload has replaced its pods", func() {
		web := t.app("Deployment", "web", optIn, strings.ReplaceAll(usesDB, "db", "key"))
		t.requestRotation("1")
		Eventually(web.rollouts).Should(BeEquivalentTo(1))
		t.requestRotation("2")
		t.expectPush("key", opv1.ReasonRotationHeld, "Deployment/web, which still has older pods")
		web.setHealth(true)
		t.expectRotations(2)
	})

	It("is not rotated by the annotation that a push is created with, and goes on in a rebuilt cluster", func() {
		due := schedule().NextTime.Time
		w.stop()
		remove(get[opv1.OnePasswordPush](t, "key"))
		t.push("key", "key", "suspend: true, "+everyMinute)
		t.requestRotation("from Git")
		w.start()
		Eventually(now[opv1.OnePasswordPush](t, "key")).Should(HaveField("Status.ObservedGeneration", BeNumerically(">", 0)))
		edit(t, "key", func(p *opv1.OnePasswordPush) { p.Spec.Suspend = false })
		t.expectRotations(0)
		t.expectRotations(1)
		By("having left the first turn to the push that wrote the value")
		Expect(schedule().LastTime.Sub(due)).To(And(BeNumerically(">=", 2*w.timing.WriteWait), BeNumerically("<=", 6*w.timing.WriteWait)))
		due = schedule().NextTime.Time
		t.expectRotations(2)
		Expect(schedule().LastTime.Time).To(BeTemporally("~", due, time.Second))
	})
})

var _ = Describe("The plugin's rotate", onEnvtest, func() {
	It("rotates the fields that are set up for it, and says what it waits for", func() {
		var cli command
		t.writable("")
		w.start()
		t.push("key", "key", "generate: {generated: {rotateEvery: 720h, previousField: old}, cookie: {bytes: 16, encoding: Base64}}")
		t.item("key", "itemPath: op://Backups/key")
		t.expectPush("key", opv1.ReasonSynced)
		t.expectReason("key", opv1.ReasonSynced)
		first := t.data("key")
		Expect(first).To(And(HaveLen(3), HaveKeyWithValue("cookie", HaveLen(24))))
		Expect(plane.Kubectl("", "get", "oppush", "-n", t.ns)).To(ContainSubstring(get[opv1.OnePasswordPush](t, "key").Status.Rotations[0].NextTime.UTC().Format(time.RFC3339)))

		cli.passes("suspend opi/key")
		Expect(cli.passes("rotate oppush/key")).To(MatchRegexp(`oppush/key +rotated +generated \(not "cookie"`))
		Expect(t.stored("key")).To(And(HaveKeyWithValue("old", first["generated"]), HaveKeyWithValue("cookie", first["cookie"])))
		cli.finds("rotate oppush/key --timeout=1ms")
		t.expectPush("key", opv1.ReasonRotationHeld, "has not synced")
		cli.passes("resume opi/key")
		Eventually(t.generatedValues).Should(HaveLen(3))

		t.push("disk", "disk", "generate: {generated: {bytes: 32}}")
		t.expectPush("disk", opv1.ReasonSynced)
		_, said, _ := cli.run("rotate oppush --all --timeout=1ms")
		Expect(said).To(ContainSubstring("oppush/disk in " + t.ns + " is left out"))

		t.push("copy", "copy", "secretName: key")
		Expect(cli.fails("rotate oppush/copy")).To(MatchError(ContainSubstring("nothing to rotate")))
		Expect(cli.fails("rotate op://Backups/key")).To(MatchError(ContainSubstring("takes pushes")))
		for recipe, want := range map[string]string{
			"rotateEvery: 30d": "720h", "rotateEvery: 59s": "at least 1m", "bytes: 32, length: 8": "either bytes", "encoding: Hex": "set bytes",
		} {
			Expect(k8s.Create(ctx, t.manifest(opv1.KindOnePasswordPush, "bad", "spec: {itemPath: op://V/I, generate: {g: {"+recipe+"}}}"))).To(MatchError(ContainSubstring(want)))
		}
	})
})
