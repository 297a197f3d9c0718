package controllers_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var onWrites = []standin.Operation{standin.CreateItem, standin.UpdateItem}

var _ = Describe("A generated value", func() {
	It("reaches an item that waits for it as soon as Connect serves it, long before the next poll", func() {
		t.writable("refreshInterval: 1h")
		t.SetWrites(standin.Writes{ShowsAfter: 700 * time.Millisecond})
		w.start()
		t.item("db", "data: {password: op://Backups/db/generated}")
		t.expectReason("db", opv1.ReasonItemNotFound)
		t.push("db", "db", "generate: {generated: {length: 40, characters: [Letters, Digits], exclude: 0O1l}}")
		t.expectPush("db", opv1.ReasonWriting)
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.stored("db")["generated"]).To(MatchRegexp(`^[a-km-zA-NP-Z2-9]{40}$`))
		t.expectPassword(t.stored("db")["generated"])
	})

	Context("that exists", func() {
		var first string
		BeforeEach(func() {
			t.writable("")
			t.FreezeReplica()
			w.start()
			t.push("db", "db", generateOne)
			t.expectPush("db", opv1.ReasonSynced)
			first = t.stored("db")["generated"]
		})

		It("outlasts a new recipe, a refresh, and a rebuilt cluster whose first lists lag", func() {
			edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.Generate["generated"] = opv1.Recipe{Length: 8} })
			t.refreshPush("db", "1")
			Eventually(now[opv1.OnePasswordPush](t, "db")).Should(HaveField("Status.LastRefresh", "1"))
			w.stop()
			remove(get[opv1.OnePasswordPush](t, "db"))
			t.Break(standin.Fault{How: standin.Lag, Only: []standin.Operation{standin.ListItems}, Times: 3})
			t.push("db", "db", generateOne)
			w.start()
			t.expectPush("db", opv1.ReasonSynced)
			Expect(t.stored("db")).To(Equal(data{"generated": first}))
			Expect(t.writesSent()).To(Equal(1))
		})

		DescribeTable("is made again only on a refresh that follows the report", func(lose func(), reason string) {
			lose()
			t.expectPush("db", reason, opv1.AnnotationRefresh)
			w.start()
			edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.Generate["generated"] = opv1.Recipe{Length: 20} })
			t.expectPush("db", reason)
			Consistently(t.writesSent).Should(Equal(1))
			t.refreshPush("db", "1")
			t.expectPush("db", opv1.ReasonSynced)
			Expect(t.Written()).To(HaveExactElements(HaveField("Fields", HaveLen(1)), HaveField("Fields", ConsistOf(HaveField("Value", HaveLen(20))))))
		},
			Entry("after its item was deleted", func() { t.Delete("Backups", "db") }, opv1.ReasonItemNotFound),
			Entry("after its item was archived", func() { t.Edit("Backups", "db", func(i *standin.Item) { i.State = "ARCHIVED" }) }, opv1.ReasonItemNotFound),
			Entry("after its field was emptied", func() { t.Set("Backups", "db", "generated", "") }, opv1.ReasonItemEdited),
		)

		It("is not made again by a refresh that came with a new spec while the operator was down", func() {
			w.stop()
			t.Delete("Backups", "db")
			edit(t, "db", func(p *opv1.OnePasswordPush) {
				p.Spec.Tags = []string{"new"}
				annotate(p, opv1.AnnotationRefresh, "1")
			})
			w.start()
			t.expectPush("db", opv1.ReasonItemNotFound)
			Consistently(t.writesSent).Should(Equal(1))
		})

		It("stays with its renamed item when the path names the vault by ID", func() {
			t.Edit("Backups", "db", func(i *standin.Item) { i.Title = "renamed" })
			edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.ItemPath = "vaults/" + p.Status.VaultID + "/items/db" })
			t.expectPush("db", opv1.ReasonSynced)
			Expect(t.writesSent()).To(Equal(1))
		})

		It("is not replaced by way of a replica that lacks it", func() {
			t.FreezeReplica()
			edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.Generate["second"] = opv1.Recipe{} })
			t.expectPush("db", opv1.ReasonSynced)
			w.stop()
			t.Break(standin.Fault{How: standin.Lag})
			w.start()
			t.expectPush("db", opv1.ReasonConnectUnavailable, "version 1")
			t.Heal()
			t.expectPush("db", opv1.ReasonSynced)
			Expect(t.writesSent()).To(Equal(2))
		})
	})
})

var _ = Describe("The writes of pushes", func() {
	BeforeEach(func() {
		t.writable("")
		create(testbed.NewSecret(t.ns, "db", "password", one))
	})
	late := standin.Writes{ShowsAfter: 1500 * time.Millisecond}

	DescribeTable("make no duplicate", func(disturb func()) {
		t.SetWrites(late)
		w.start()
		disturb()
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.Written()).To(HaveLen(1))
		Expect(get[opv1.OnePasswordPush](t, "db").Status.ItemID).To(Equal(t.Written()[0].ID))
	},
		Entry("after a lost reply", func() {
			t.Break(standin.Fault{How: standin.LoseReply, Only: onWrites, Times: 1})
			t.push("db", "db", generateOne)
		}),
		Entry("after a kill before the ID was recorded", func() {
			w.intercept(only(func(r *http.Request) bool { return r.Method == http.MethodPut && t.writesSent() > 0 }, cutOff))
			t.push("db", "db", generateOne)
			Eventually(t.Written).Should(HaveLen(1))
			Expect(get[opv1.OnePasswordPush](t, "db").Status).To(And(HaveField("PendingWrite", Not(BeNil())), HaveField("ItemID", "")))
			w.start()
		}),
		Entry("where it shows later than it should, whatever refresh came before", func() {
			t.SetWrites(standin.Writes{ShowsAfter: w.timing.WriteWait + 2*time.Second})
			t.push("db", "db", generateOne)
			Eventually(t.Written).Should(HaveLen(1))
			t.refreshPush("db", "1")
			t.expectPush("db", opv1.ReasonConnectUnavailable, "has accepted a write")
		}),
		Entry("where Connect is down for the time that the write has to show", func() {
			t.SetWrites(standin.Writes{ShowsAfter: w.timing.WriteWait + 2*time.Second})
			t.Break(standin.Fault{How: standin.LoseReply, Only: onWrites, Times: 1})
			t.push("db", "db", generateOne)
			Eventually(t.Written).Should(HaveLen(1))
			t.Break(standin.Fault{How: standin.Drop})
			Consistently(t.Written, w.timing.WriteWait+time.Second/2).Should(HaveLen(1))
			t.Heal()
		}),
		Entry("where the push is deleted and created again before its item shows", func() {
			t.push("db", "db", generateOne)
			Eventually(t.Written).Should(HaveLen(1))
			remove(get[opv1.OnePasswordPush](t, "db"))
			t.push("db", "db", generateOne)
		}),
	)

	It("are not sent while the intent cannot be recorded", func() {
		w.start()
		w.intercept(only(requests(http.MethodPut, "/onepasswordpushes/db/status"), cutOff))
		t.push("db", "db", generateOne)
		Consistently(t.writesSent).Should(BeZero())
		w.intercept(only(requests(http.MethodGet, "/secrets/db"), internalError))
		t.push("copy", "copy", "secretName: db")
		t.expectPush("copy", opv1.ReasonWriteFailed)
		t.expectPush("db", opv1.ReasonSynced)
	})

	It("are sent again, with the same values, once one that may have arrived has had its time to show", func() {
		w.start()
		t.Break(standin.Fault{How: standin.Status, Status: http.StatusInternalServerError, Only: onWrites, Times: 1})
		t.push("db", "db", generateOne)
		Eventually(t.writesSent).Should(Equal(1))
		digest := get[opv1.OnePasswordPush](t, "db").Status.PendingWrite.Digest
		Consistently(t.writesSent, w.timing.WriteWait/2).Should(Equal(1))
		t.SetWrites(late)
		Eventually(t.Written).Should(HaveLen(1))
		Expect(get[opv1.OnePasswordPush](t, "db").Status.PendingWrite.Digest).To(Equal(digest))
		t.expectPush("db", opv1.ReasonSynced)
	})

	It("are never repeated once accepted, however late they show", func() {
		w.start()
		t.push("db", "db", "secretName: db")
		t.expectPush("db", opv1.ReasonSynced)
		t.SetWrites(standin.Writes{ShowsAfter: w.timing.WriteWait + 2*time.Second})
		t.store("db", "password", two)
		t.expectPush("db", opv1.ReasonConnectUnavailable, "has accepted a write")
		By("keeping another push from putting back the copy from before")
		t.SetWrites(standin.Writes{})
		t.push("other", "db", "adopt: true, "+generateOne)
		t.expectPush("other", opv1.ReasonSynced)
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.stored("db")).To(HaveKeyWithValue("password", two))
		Expect(t.writesSent()).To(Equal(3))
	})

	It("go one at a time to a vault, also through two SecretsClusters, and are retried after a conflict", func() {
		other := w.newTenant()
		other.external("main", t.Account, "writableVaults: [Backups]")
		t.SetWrites(standin.Writes{Takes: 30 * time.Millisecond, ShowsAfter: 200 * time.Millisecond})
		t.Break(standin.Fault{How: standin.Status, Status: http.StatusConflict, Only: onWrites, Every: 3})
		const count = 12
		for i := range count {
			[]*tenant{t, other}[i%2].push(fmt.Sprint("p", i), fmt.Sprint(i), generateOne)
		}
		w.start()
		Eventually(w.metric).WithArguments("pushes").Should(Equal(map[string]float64{"true,Synced": count}))
		Expect(t.Written()).To(HaveLen(count))
		Expect(t.Conflicts()).To(BeZero())
	})

	It("end with the last state of the Secret, even if that is the first again", func() {
		w.start()
		t.push("db", "db", "secretName: db")
		t.expectPush("db", opv1.ReasonSynced)
		t.SetWrites(late)
		t.Break(standin.Fault{How: standin.LoseReply, Only: onWrites, Times: 1})
		t.store("db", "password", two)
		Eventually(t.Written).Should(HaveLen(2))
		t.store("db", "password", three)
		t.store("db", "password", one)
		Eventually(t.Written).Should(HaveLen(3))
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.stored("db")).To(Equal(data{"password": one}))
	})

	It("are not sent once the push has left their SecretsCluster", func() {
		second := w.connect.NewAccount()
		second.AddVault(standin.Vault{Name: "Backups"})
		t.external("second", second, "writableVaults: [Backups]")
		w.start()
		t.Break(standin.Fault{How: standin.Hang, Only: onWrites})
		t.push("first", "first", "secretsClusterRef: {name: main}, "+generateOne)
		Eventually(t.writesSent).Should(Equal(1))
		t.push("db", "db", "secretsClusterRef: {name: main}, secretName: db")
		t.expectPush("db", opv1.ReasonWriting)
		edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.SecretsClusterRef.Name = "second" })
		t.expectPush("db", opv1.ReasonSynced)
		t.Heal()
		t.expectPush("first", opv1.ReasonSynced)
		Expect([]int{len(t.Titled("Backups", "db")), len(second.Titled("Backups", "db"))}).To(Equal([]int{0, 1}))
	})

	It("hold up no reconciler while they hang, and are not sent once the vault is no longer writable", func() {
		w.start()
		t.Break(standin.Fault{How: standin.Hang, Only: onWrites})
		for i := range 6 {
			t.push(fmt.Sprint("p", i), fmt.Sprint(i), generateOne)
		}
		Eventually(w.metric).WithArguments("pushes").Should(HaveKeyWithValue("false,Writing", 6.0))
		Eventually(t.writesSent).Should(Equal(1))
		t.item("other", "itemPath: "+dbPath)
		t.expectReason("other", opv1.ReasonSynced)
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.WritableVaults = nil })
		Eventually(w.metric).WithArguments("pushes").Should(HaveKeyWithValue("false,VaultNotAllowed", 6.0))
		t.Heal()
		Consistently(t.writesSent).Should(Equal(1))
	})
})

var _ = DescribeTable("Random changes, kills, lost replies and late writes end with one item for each push, and no generated value changed", func(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	t.writable("")
	// Two pushes share each of the first two items.
	titles, values := []string{"a", "a", "b", "b", "c", "d", "e", "f"}, map[int]string{}
	name := func(i int) string { return fmt.Sprint("p", i) }
	add := func(i int) {
		values[i] = marker
		create(testbed.NewSecret(t.ns, name(i), "copied"+name(i), marker))
		t.push(name(i), titles[i], fmt.Sprintf("adopt: %t, secretName: %s, generate: {generated%[2]s: {}}", i < 4, name(i)))
	}
	faults := []standin.Fault{
		{How: standin.LoseReply, Only: onWrites}, {How: standin.LoseReply, Only: onWrites}, {How: standin.CutOff}, {How: standin.Drop}, {How: standin.HTML},
		{How: standin.Status, Status: http.StatusConflict, Only: onWrites}, {How: standin.FirstSync},
	}
	w.start()
	kills := 0
	for step := range 120 {
		switch i, roll := random.IntN(len(titles)), random.IntN(100); {
		case values[i] == "" && roll < 40:
			add(i)
		case values[i] != "" && roll < 45:
			values[i] = fmt.Sprint(marker, step)
			t.store(name(i), "copied"+name(i), values[i])
		case values[i] != "" && roll < 55:
			t.refreshPush(name(i), fmt.Sprint(step))
		case roll < 72:
			fault := faults[random.IntN(len(faults))]
			fault.Times = 1 + random.IntN(3)
			t.Break(fault)
		case roll < 88:
			t.SetWrites(standin.Writes{Takes: time.Duration(random.IntN(80)) * time.Millisecond, ShowsAfter: time.Duration(random.IntN(1500)) * time.Millisecond})
		default:
			// From now on nothing is recorded, as after SIGKILL, while the writes under way still land.
			w.intercept(only(requests(http.MethodPut, "/status"), cutOff))
			t.polls(1)
			w.start()
			kills++
		}
		t.polls(1)
	}
	t.Heal()
	Expect(kills).To(BeNumerically(">", 3), "choose a seed that kills")

	for i := range titles {
		if values[i] == "" {
			add(i)
		}
	}
	for i, title := range titles {
		Eventually(t.stored).WithArguments(title).Should(And(HaveKeyWithValue("copied"+name(i), values[i]), HaveKey("generated"+name(i))))
		t.expectPush(name(i), opv1.ReasonSynced)
		var generated []string
		for _, version := range t.Written() {
			if value := version.Get("generated" + name(i)); version.Title == title && (value != "" || len(generated) > 0) {
				generated = append(generated, value)
			}
		}
		Expect(generated).To(HaveEach(generated[0]), "the value of %s in each version since it was made", name(i))
	}
}, Entry("seed 1", uint64(1)), Entry("seed 2", uint64(2)))
