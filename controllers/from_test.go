package controllers_test

import (
	"encoding/base64"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/standin"
)

func tagged(title string, tags []string, labelsAndValues ...string) standin.Item {
	item := standin.NewItem(title, labelsAndValues...)
	item.Tags = tags
	return item
}

var _ = Describe("An item with from", func() {
	web := []string{"web", "prod"}
	setTags := func(title string, tags ...string) { t.Edit("Prod", title, func(i *standin.Item) { i.Tags = tags }) }

	It("puts several items in one Secret, and follows each", func() {
		t.Add("Prod", standin.NewItem("bucket", "S3_KEY", "k", "api key", "a", "password", two))
		t.Add("Prod", standin.NewItem("encoded", "blob", base64.StdEncoding.EncodeToString([]byte("\xff\x00"))))
		t.Add("Prod", standin.Item{Title: "keystore", Category: "DOCUMENT", Files: []standin.File{{Name: "store.p12", Content: []byte("file")}}})
		w.startShared()
		t.item("all", `from: [{itemPath: op://Prod/db, prefix: DB_}, {itemPath: op://Prod/bucket, rename: [{match: "^S3_(.*)", to: "AWS_$1"}]},
			{itemPath: op://Prod/encoded, decode: Base64}, {itemPath: op://Prod/keystore}]`)
		t.item("flat", `from: [{itemPath: op://Prod/db}, {itemPath: op://Prod/bucket}], template: {data: {URL: "{{ .username }}:{{ .password }}"}}`)
		want := data{"DB_username": "app", "DB_password": one, "AWS_KEY": "k", "api_key": "a", "password": two, "blob": "\xff\x00", "store.p12": "file"}
		Eventually(t.data).WithArguments("all").Should(Equal(want))
		Eventually(t.data).WithArguments("flat").Should(Equal(data{"URL": "app:" + two}))
		t.Set("Prod", "bucket", "password", three)
		Eventually(t.data).WithArguments("flat").Should(Equal(data{"URL": "app:" + three}))

		t.Set("Prod", "encoded", "blob", marker+"!")
		t.expectReason("all", opv1.ReasonInvalidSecret, `from[2]: "blob" of item "encoded" is not Base64`)
		Expect(t.data("all")).To(HaveKeyWithValue("blob", want["blob"]))
	})

	Context("and tags", func() {
		BeforeEach(func() {
			t.Add("Prod", tagged("a", web, "A", one, "notesPlain", ""))
			t.Add("Prod", tagged("b", web[:1], "B", two, "notesPlain", ""))
			w.share(t.Account)
		})
		selectWeb := func(want data) {
			GinkgoHelper()
			w.start()
			t.item("db", "from: [{vault: Prod, tags: [web, prod]}]")
			t.expectReason("db", opv1.ReasonSynced)
			Expect(t.data("db")).To(Equal(want))
		}

		It("follows items that gain or lose a tag or are deleted, and costs nothing while idle", func() {
			consumer := t.app("Deployment", "web", optIn, usesDB)
			selectWeb(data{"A": one})
			setTags("b", "Prod", "web", "more")
			Eventually(t.data).WithArguments("db").Should(Equal(data{"A": one, "B": two}))
			t.expectRollouts(map[app]int64{consumer: 1})

			t.polls(3)
			before := t.Requests()
			Expect(withoutEvents(writesDuring(func() { t.polls(5) }))).To(BeEmpty())
			Expect(t.Requests().Total() - t.Requests()[standin.ListVaults]).To(Equal(before.Total() - before[standin.ListVaults]))

			By("never taking the values of a version that has lost the tag")
			t.Edit("Prod", "a", func(i *standin.Item) { i.Tags, i.Fields[0].Value = nil, three })
			Eventually(t.data).WithArguments("db").Should(Equal(data{"B": two}))
			t.expectRollouts(map[app]int64{consumer: 2})

			t.Add("Prod", tagged("c", web, "C", three))
			Eventually(t.data).WithArguments("db").Should(Equal(data{"B": two, "C": three}))
			t.Delete("Prod", "b")
			Eventually(t.data).WithArguments("db").Should(Equal(data{"C": three}))
			t.Edit("Prod", "c", func(i *standin.Item) { i.State = "ARCHIVED" })
			t.expectReason("db", opv1.ReasonItemNotFound, `from[0]: no item in vault "Prod" has all of the tags "web", "prod"`)
			Expect(t.data("db")).To(Equal(data{"C": three}))
		})

		DescribeTable("keeps an item that a lagging replica does not show", func(gain func(), restart bool) {
			t.FreezeReplica()
			gain()
			selectWeb(data{"A": one, "B": two})
			revision := get[corev1.Secret](t, "db").Annotations[opv1.AnnotationRevision]
			if restart {
				w.stop()
			}
			t.Break(standin.Fault{How: standin.Lag, Only: []standin.Operation{standin.ListItems}, Times: 2})
			lists := t.Requests()[standin.ListItems]
			if restart {
				w.start()
			} else {
				t.Set("Prod", "db", "password", two)
			}
			Eventually(func() int { return t.Requests()[standin.ListItems] }).Should(BeNumerically(">", lists+2))
			t.polls(3)
			t.expectReason("db", opv1.ReasonSynced)
			Expect(get[corev1.Secret](t, "db").Annotations).To(HaveKeyWithValue(opv1.AnnotationRevision, revision))
		},
			Entry("as it lacks the tag there", func() { setTags("b", web...) }, false),
			Entry("as it lacks the tag there, after a restart", func() { setTags("b", web...) }, true),
			Entry("as it is new", func() { t.Add("Prod", tagged("new", web, "B", two)) }, false),
			Entry("as it is new, after a restart", func() { t.Add("Prod", tagged("new", web, "B", two)) }, true),
		)

		DescribeTable("does not take an item back from a replica where it still has the tag", func(restart bool) {
			setTags("b", web...)
			t.FreezeReplica()
			selectWeb(data{"A": one, "B": two})
			setTags("b")
			Eventually(t.data).WithArguments("db").Should(Equal(data{"A": one}))
			t.Break(standin.Fault{How: standin.Lag})
			if restart {
				w.start()
				t.awaitChecked()
			}
			t.polls(5)
			Expect(t.data("db")).To(Equal(data{"A": one}))
			t.Heal()
			setTags("b", web...)
			Eventually(t.data).WithArguments("db").Should(Equal(data{"A": one, "B": two}))
		}, Entry("while it runs", false), Entry("after a restart", true))

		It("repairs the Secret in an outage", func() {
			selectWeb(data{"A": one})
			t.Break(standin.Fault{How: standin.Drop})
			t.expectReason("db", opv1.ReasonConnectUnavailable)
			remove(get[corev1.Secret](t, "db"))
			Eventually(t.data).WithArguments("db").Should(Equal(data{"A": one}))
		})

		It("reports two items that give one key, and too many items before it reads them", func() {
			selectWeb(data{"A": one})
			t.Add("Prod", tagged("twin", web, "A", two))
			t.expectReason("db", opv1.ReasonFieldAmbiguous, `"twin"`, `both give the key "A"`)
			Expect(t.data("db")).To(Equal(data{"A": one}))

			reads := t.Requests()[standin.GetItem]
			for i := range onepassword.MaxSelected + 1 {
				t.Add("Large", tagged(fmt.Sprint(i), web, fmt.Sprint("K", i), one))
			}
			t.item("large", "from: [{vault: Large, tags: [web]}]")
			t.expectReason("large", opv1.ReasonInvalidSecret, "more than 100 items")
			Expect(t.Requests()[standin.GetItem]).To(Equal(reads))
			t.Delete("Large", "0")
			Eventually(t.data).WithArguments("large").Should(HaveLen(onepassword.MaxSelected))
		})
	})
})
