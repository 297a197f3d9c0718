package controllers_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func asksFor(path, name string) string {
	return fmt.Sprintf("%s: %q, %s: %q", opv1.AnnotationItemPath, path, opv1.AnnotationItemName, name)
}

var _ = Describe("Workload annotations", func() {
	const otherPath = "vaults/Prod/items/other"
	BeforeEach(func() {
		t.Add("Prod", standin.NewItem("other", "password", three))
		w.startShared()
	})
	expectOwners := func(names ...string) {
		GinkgoHelper()
		Eventually(func() (owners []string) {
			for _, owner := range get[opv1.OnePasswordItem](t, "db").OwnerReferences {
				owners = append(owners, owner.Name)
			}
			return owners
		}).Should(ConsistOf(names))
	}

	It("give one item that all kinds own jointly, and a Secret that goes with the last of them", onEnvtest, func() {
		last := t.app("Deployment", "web", asksFor(dbPath, "_DB!")+", "+optIn, plain)
		others := []app{
			t.app("StatefulSet", "set", asksFor(dbPath, "db"), plain), t.app("DaemonSet", "daemon", asksFor("op://prod/db", "db"), plain),
			t.app("CronJob", "cron", asksFor(dbPath, "db"), plain),
		}
		expectOwners("web", "set", "daemon", "cron")
		t.expectReason("db", opv1.ReasonSynced)
		t.rotate(two)
		t.expectRollouts(map[app]int64{last: 1, others[0]: 0})

		for _, a := range others {
			remove(a.Unstructured)
		}
		expectOwners("web")
		t.expectPassword(two)
		remove(last.Unstructured)
		Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
	})

	It("are read from the pod template too, and follow a new path", func() {
		t.app("Deployment", "web", "", plain)
		edit(t, "web", func(d *appsv1.Deployment) {
			d.Spec.Template.Annotations = data{opv1.AnnotationItemPath: dbPath, opv1.AnnotationItemName: "db"}
		})
		t.expectPassword(one)
		edit(t, "web", func(d *appsv1.Deployment) { d.Spec.Template.Annotations[opv1.AnnotationItemPath] = otherPath })
		t.expectPassword(three)
	})

	It("leave the Secret when they are removed, for a user's item to take over", func() {
		web := t.app("Deployment", "web", asksFor(dbPath, "db"), plain)
		uid := get[corev1.Secret](t, "db").UID
		edit(t, "web", func(d *appsv1.Deployment) { d.Annotations = nil })
		Eventually(gone[opv1.OnePasswordItem](t, "db")).Should(BeTrue())
		remove(web.Unstructured)
		Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
		t.syncDB()
		Expect(get[corev1.Secret](t, "db").UID).To(Equal(uid))
	})

	It("leave a name with the first that asked for it, and warn the second", func() {
		first := t.app("Deployment", "z-first", asksFor(dbPath, "db"), plain)
		t.expectPassword(one)
		t.app("Deployment", "a-second", asksFor(otherPath, "db"), plain)
		t.expectEvent(`Warning ItemPathConflict Deployment/a-second: .*"z-first"`)
		w.start()
		t.awaitChecked()
		Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
		expectOwners("z-first")
		remove(first.Unstructured)
		t.expectPassword(three)
	})

	It("yield to a user's own item, for as long as it exists", func() {
		t.syncDB()
		t.app("Deployment", "web", asksFor(otherPath, "db"), plain)
		Consistently(now[opv1.OnePasswordItem](t, "db")).Should(And(HaveField("Spec.ItemPath", dbPath), HaveField("OwnerReferences", BeEmpty())))
		remove(get[opv1.OnePasswordItem](t, "db"))
		t.expectPassword(three)
	})

	DescribeTable("yield to an item that a user applies over theirs", onEnvtest, func(flags ...string) {
		web := t.app("Deployment", "web", asksFor(dbPath, "db"), plain)
		t.expectPassword(one)
		manifest := "apiVersion: onepassword.com/v1\nkind: OnePasswordItem\nmetadata: {name: db}\nspec: {itemPath: " + dbPath + "}"
		Expect(plane.Kubectl(manifest, append([]string{"apply", "-n", t.ns, "-f", "-"}, flags...)...)).Error().NotTo(HaveOccurred())
		expectOwners()
		remove(web.Unstructured)
		t.rotate(two)
	}, Entry("on the client"), Entry("on the server", "--server-side"))

	It("yield their Secret to a user's item of another name, without deleting it", func() {
		t.app("Deployment", "web", asksFor(dbPath, "db"), plain)
		uid := get[corev1.Secret](t, "db").UID
		t.item("mine", "secretName: db, itemPath: "+otherPath)
		t.expectPassword(three)
		Expect(get[corev1.Secret](t, "db").UID).To(Equal(uid))
	})

	It("warn where a user's item of that name writes another Secret", func() {
		t.item("db", "secretName: elsewhere, itemPath: "+dbPath)
		t.app("Deployment", "web", asksFor(dbPath, "db"), plain)
		t.expectEvent("Warning ItemNameTaken Deployment/web")
	})

	It("leave alone a retained Secret of another 1Password item", func() {
		t.item("db", "deletionPolicy: Retain, itemPath: "+dbPath)
		t.expectPassword(one)
		remove(get[opv1.OnePasswordItem](t, "db"))
		t.app("Deployment", "web", asksFor(otherPath, "db"), plain)
		t.expectReason("db", opv1.ReasonSecretConflict)
		t.expectPassword(one)
	})

	It("warn of a wrong path or name", func() {
		t.app("Deployment", "path", asksFor("Prod/db", "db"), plain)
		t.app("Deployment", "name", asksFor(dbPath, "???"), plain)
		t.expectEvent("Warning InvalidAnnotation Deployment/path: .*vaults/VAULT/items/ITEM")
		t.expectEvent("Warning InvalidAnnotation Deployment/name")
	})

	It("never fill a Secret that merely carries them, nor take someone else's", func() {
		bait, theirs := testbed.NewSecret(t.ns, "bait"), testbed.NewSecret(t.ns, "db", "theirs", "x")
		bait.Annotations = data{opv1.AnnotationItemPath: dbPath, opv1.AnnotationItemName: "bait", opv1.AnnotationItemVersion: "0"}
		create(bait, theirs)
		t.app("Deployment", "web", asksFor(dbPath, "db"), plain)
		t.expectReason("db", opv1.ReasonSecretConflict)
		Consistently(t.data).WithArguments("bait").Should(BeEmpty())
	})
})
