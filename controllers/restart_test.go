package controllers_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

var _ = Describe("A restart changes no outcome:", func() {
	secrets := func() (string, error) { return plane.Kubectl("", "get", "secrets", "-n", t.ns, "-o", "name") }

	It("the same items go on in a namespace that is over its quota", func() {
		const synced, refused = 8, 24
		w.settings.NamespaceQuota = 1 << 20
		w.startShared()
		add := func(name, reason string) {
			t.Add("Prod", standin.NewItem(name, "password", one, "large", strings.Repeat("x", 115_000)))
			t.item(name, "itemPath: op://Prod/"+name)
			t.expectReason(name, reason)
		}
		for i := range synced {
			add(fmt.Sprint("synced-", i), opv1.ReasonSynced)
		}
		for i := range refused {
			add(fmt.Sprint("refused-", i), opv1.ReasonQuotaExceeded)
		}
		w.stop()
		for i := range synced {
			t.Set("Prod", fmt.Sprint("synced-", i), "password", two)
		}
		w.start()
		for i := range synced {
			Eventually(t.data).WithArguments(fmt.Sprint("synced-", i)).Should(HaveKeyWithValue("password", two))
		}
		Eventually(w.metric).WithArguments("items").Should(ConsistOf(float64(synced), float64(refused)))
		Expect(secrets()).NotTo(ContainSubstring("refused"))
	})

	DescribeTable("a Secret that the status has missed is released", func(policy opv1.DeletionPolicy, left string) {
		w.startShared()
		t.syncDB()
		w.intercept(only(requests(http.MethodPut, "/onepassworditems/db/status"), cutOff))
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName = "middle" })
		Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
		w.stop()
		copied := get[corev1.Secret](t, "middle")
		copied.Name, copied.UID, copied.ResourceVersion, copied.ManagedFields = "copy", "", "", nil
		create(copied)
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName, i.Spec.DeletionPolicy = "last", policy })
		w.start()
		t.expectReason("db", opv1.ReasonSynced)
		Expect(secrets()).To(Equal(left))
		if policy == opv1.DeletionPolicyRetain {
			Expect(get[corev1.Secret](t, "middle").OwnerReferences).To(BeEmpty())
		}
	},
		Entry("and stays under Retain", opv1.DeletionPolicyRetain, "secret/copy\nsecret/last\nsecret/middle\n"),
		Entry("and is deleted otherwise, unlike a user's copy of it", opv1.DeletionPolicyDelete, "secret/copy\nsecret/last\n"),
	)

	It("a Secret that was deleted for a change of type comes back with others' metadata, even without Connect", func() {
		w.startShared()
		t.syncDB()
		edit(t, "db", func(s *corev1.Secret) { s.Labels, s.Annotations["theirs"] = data{"theirs": "x"}, "y" })
		w.intercept(only(creates("db"), cutOff))
		editDB(func(i *opv1.OnePasswordItem) { i.Type = "example.com/other" })
		Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
		w.stop()
		t.Break(standin.Fault{How: standin.Drop})
		w.start()
		t.expectPassword(one)
		t.Heal()
		Eventually(now[corev1.Secret](t, "db")).Should(And(HaveField("Type", BeEquivalentTo("example.com/other")),
			HaveField("Labels", data{"theirs": "x"}), HaveField("Annotations", HaveKeyWithValue("theirs", "y"))))
		Eventually(secrets).Should(Equal("secret/db\n"))
	})

	DescribeTable("that copy has the values, and outlives the item where the Secret would", func(policy string, owners int) {
		w.startShared()
		t.item("db", "deletionPolicy: "+policy+", itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced)
		w.intercept(only(creates("db"), cutOff))
		editDB(func(i *opv1.OnePasswordItem) { i.Type = "example.com/other" })
		Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
		w.stop()
		name := "onepassword-replacing-" + string(get[opv1.OnePasswordItem](t, "db").UID)
		Expect(t.data(name)).To(HaveKeyWithValue("password", one))
		Expect(get[corev1.Secret](t, name).OwnerReferences).To(HaveLen(owners))
	}, Entry("under Retain", "Retain", 0), Entry("under Delete", "Delete", 1))

	It("a change of type goes without that copy where a quota has room for only one more Secret", onEnvtest, func() {
		w.startShared()
		t.syncDB()
		create(t.parse(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: two}, spec: {hard: {secrets: "2"}}}`))
		Eventually(now[corev1.ResourceQuota](t, "two")).Should(HaveField("Status.Used", Not(BeEmpty())))
		editDB(func(i *opv1.OnePasswordItem) { i.Type = "example.com/other" })
		Eventually(now[corev1.Secret](t, "db")).Should(HaveField("Type", BeEquivalentTo("example.com/other")))
		Eventually(secrets).Should(Equal("secret/db\n"))
	})

	It("a new item does not wait for a synced one whose source is not ready", func() {
		t.external("main", t.Account, "")
		w.settings.NamespaceQuota, w.timing.Grace = 1<<20, time.Minute
		w.start()
		t.syncDB()
		w.stop()
		create(t.manifest(opv1.KindSecretsCluster, "other", "spec: {}"))
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretsClusterRef = &opv1.SecretsClusterRef{Name: "other"} })
		t.item("new", "secretsClusterRef: {name: main}, itemPath: "+dbPath)
		w.start()
		t.expectReason("new", opv1.ReasonSynced)
	})

	It("a Secret whose metadata was stripped meanwhile is repaired", func() {
		w.startShared()
		t.syncDB()
		w.stop()
		edit(t, "db", func(s *corev1.Secret) {
			s.Annotations, s.OwnerReferences, s.Data = nil, nil, map[string][]byte{"other": []byte("x")}
		})
		w.start()
		t.expectPassword(one)
		Expect(get[corev1.Secret](t, "db").OwnerReferences).To(HaveLen(1))
	})

	DescribeTable("and a new token for the same data writes no Secret", func(policy string) {
		t.external("main", t.Account, "")
		w.start()
		t.item("db", "writePolicy: "+policy+", data: {password: op://Prod/db/password, user: op://Prod/db/username}")
		t.expectReason("db", opv1.ReasonSynced)
		before, digest := get[corev1.Secret](t, "db"), get[opv1.OnePasswordItem](t, "db").Status.DataDigest
		token := w.connect.NewAccount().Token
		w.connect.Grant(token, t.Account)
		t.store("main-token", "token", token)
		Eventually(now[opv1.OnePasswordItem](t, "db")).ShouldNot(HaveField("Status.DataDigest", digest))
		w.start()
		t.awaitChecked()
		t.refreshDB("once")
		Expect(get[corev1.Secret](t, "db").ResourceVersion).To(Equal(before.ResourceVersion))

		editDB(func(i *opv1.OnePasswordItem) { delete(i.Spec.Data, "user") })
		Eventually(t.data).WithArguments("db").Should(Equal(data{"password": one}))
	}, Entry("under Sync", "Sync"), Entry("under Merge", "Merge"))
})

var _ = Describe("A workload that the cache has missed at a change", func() {
	DescribeTable("is restarted", func(annotations, pod, patch string) {
		w.share(t.Account)
		var web app
		if patch != "" {
			web = t.app("Deployment", "web", annotations, pod)
		}
		watch := w.startWithLag("deployments")
		t.syncDB()
		watch.freeze()
		if patch != "" {
			Expect(plane.Kubectl("", "patch", "-n", t.ns, "deployment", "web", "--type=merge", "-p", patch)).Error().NotTo(HaveOccurred())
		} else {
			web = t.app("Deployment", "web", annotations, pod)
		}
		before := web.rollouts()
		t.rotate(two)
		Eventually(web.rollouts).Should(Equal(before + 1))
		watch.thaw()
		t.expectRollouts(map[app]int64{web: before + 1})
	},
		Entry("if it is new", optIn, usesDB, ""),
		Entry("if it has just opted in", "", usesDB, "metadata: {annotations: {"+optIn+"}}"),
		Entry("if it has just begun to use the Secret", optIn, "containers: [{name: app, image: app}]", "spec: {template: {spec: {"+usesDB+"}}}"),
	)
})
