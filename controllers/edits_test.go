package controllers_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/workload"
)

const (
	readsPassword = "data: {password: op://Prod/db/password}"
	readsUsername = "data: {username: op://Prod/db/username}"
	allAtOnce     = "changes: {strategy: AllAtOnce}"
)

func usesSecrets(names ...string) string {
	return "containers: [{name: app, image: app, envFrom: [{secretRef: {name: " +
		strings.Join(names, "}}, {secretRef: {name: ") + "}}]}]"
}

// shareWithChanges starts an operator that serves the first tenant's account to all, and returns its namespace.
func shareWithChanges(changes string) *tenant {
	GinkgoHelper()
	home := w.newHome()
	home.external("main", t.Account, sharedWith("tenant-*")+", changes: {"+changes+"}")
	w.start()
	home.expectCluster(opv1.ReasonConnected)
	return home
}

// reader creates an item and waits for its Secret.
func (n *tenant) reader(name, spec string) {
	GinkgoHelper()
	n.item(name, spec)
	n.expectReason(name, opv1.ReasonSynced)
}

// appsWithItems creates Deployments that each read the password through an item of the same name.
func (n *tenant) appsWithItems(names ...string) (apps []app) {
	GinkgoHelper()
	for _, name := range names {
		n.reader(name, readsPassword)
		apps = append(apps, n.app("Deployment", name, optIn, usesSecrets(name)))
	}
	return apps
}

// requestOf asks an item for its first undo or refresh.
func (n *tenant) requestOf(name, annotation string) {
	GinkgoHelper()
	edit(n, name, func(i *opv1.OnePasswordItem) { annotate(i, annotation, "1") })
}

// expectReaders waits until some items have a reason, and their Secrets a password.
func (n *tenant) expectReaders(reason, password string, names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Eventually(n.data).WithArguments(name).Should(HaveKeyWithValue("password", password), name)
		n.expectReason(name, reason)
	}
}

// expectNeverChanged checks that some Secrets have had no other data than their first.
func (n *tenant) expectNeverChanged(names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Expect(get[corev1.Secret](n, name).Annotations).To(HaveKeyWithValue(opv1.AnnotationRevision, HavePrefix("1@")), name)
	}
}

// expectRestarts waits for the restarts of each workload, and checks that no more follow.
func expectRestarts(apps []app, want ...int64) {
	GinkgoHelper()
	restarts := func() (counts []int64) {
		for _, a := range apps {
			counts = append(counts, a.rollouts())
		}
		return counts
	}
	Eventually(restarts).Should(Equal(want))
	Consistently(restarts, 7*time.Second, 500*time.Millisecond).Should(Equal(want))
}

func savePassword(password string) { t.Set("Prod", "db", "password", password) }

var _ = Describe("An edit with several readers", func() {
	Context("in five applications with an item each", func() {
		names := []string{"db", "shop", "tasks", "users", "web"}
		var apps []app
		begin := func(changes string) {
			GinkgoHelper()
			shareWithChanges(changes)
			apps = t.appsWithItems(names...)
			t.playPods(apps...)
		}
		undoTypo := func() {
			GinkgoHelper()
			begin(staged)
			savePassword(wrong)
			t.expectReaders(opv1.ReasonUndone, one, names...)
		}

		It("reaches one if it is wrong, and all if it is right", func() {
			undoTypo()
			expectRestarts(apps, 2, 0, 0, 0, 0)
			t.expectNeverChanged(names[1:]...)
			savePassword(two)
			t.expectReaders(opv1.ReasonSynced, two, names...)
			expectRestarts(apps, 3, 1, 1, 1, 1)
		})

		It("keeps the others waiting under Halt, until the first recovers", func() {
			begin(staged + ", onFailure: Halt")
			savePassword(wrong)
			t.expectReason("db", opv1.ReasonRolloutHalted, "0 of 1 new pods became available in 4s")
			t.expectReason("web", opv1.ReasonChangePending, "Deployment/db, which has failed")
			expectRestarts(apps, 1, 0, 0, 0, 0)
			t.expectNeverChanged(names[1:]...)
			apps[0].setHealth(true)
			t.expectReaders(opv1.ReasonSynced, wrong, names...)
		})

		It("is undone in all by an undo of one that only waits", func() {
			begin(staged + ", onFailure: Halt")
			savePassword(wrong)
			t.expectReason("db", opv1.ReasonRolloutHalted)
			t.requestOf("web", opv1.AnnotationUndo)
			t.expectReaders(opv1.ReasonUndone, one, names...)
			expectRestarts(apps, 2, 0, 0, 0, 0)
			t.expectNeverChanged(names[1:]...)
		})

		It("is withheld from a new item after the undo, also by a new operator", func() {
			undoTypo()
			w.start()
			t.item("late", readsPassword)
			t.expectReason("late", opv1.ReasonUndone, "no earlier values")
			Expect(t.data("late")).To(BeNil())
			t.reader("user", readsUsername)
			savePassword(two)
			t.expectReaders(opv1.ReasonSynced, two, "late")
		})

		It("reaches only the same one again if it is followed by a second typo", func() {
			undoTypo()
			expectRestarts(apps, 2, 0, 0, 0, 0)
			savePassword(wrong + "-again")
			expectRestarts(apps, 4, 0, 0, 0, 0)
			t.expectReaders(opv1.ReasonUndone, one, names...)
			t.expectNeverChanged(names[1:]...)
		})

		It("reaches all after a refresh of any, if it turns out to be right", func() {
			begin(staged)
			t.rotate(two)
			t.expectReason("db", opv1.ReasonSynced, "must stay healthy")
			apps[0].setHealth(false)
			t.expectReaders(opv1.ReasonUndone, one, names...)
			expectRestarts(apps, 2, 0, 0, 0, 0)
			t.requestOf("web", opv1.AnnotationRefresh)
			t.expectReaders(opv1.ReasonSynced, two, names...)
			expectRestarts(apps, 3, 1, 1, 1, 1)
		})

		It("stays undone when the item that tried it is deleted", func() {
			undoTypo()
			remove(get[opv1.OnePasswordItem](t, "db"))
			w.start()
			expectRestarts(apps[1:], 0, 0, 0, 0)
			t.expectReaders(opv1.ReasonUndone, one, names[1:]...)
		})
	})

	Context("in staging and production", func() {
		var production *tenant
		var apps []app
		begin := func(changes string) {
			GinkgoHelper()
			production = w.newTenant()
			shareWithChanges(changes)
			apps = append(t.appsWithItems("db", "web"), production.appsWithItems("db", "web")...)
			t.playPods(apps[:2]...)
			production.playPods(apps[2:]...)
			savePassword(wrong)
		}

		It("has a trial in each without firstIn", func() {
			begin(staged)
			production.expectReaders(opv1.ReasonUndone, one, "db", "web")
			expectRestarts(apps, 2, 0, 2, 0)
		})

		It("has one trial in firstIn, whose verdict covers all namespaces and new ones", func() {
			begin(staged + ", firstIn: [" + t.ns + "]")
			production.expectReason("db", opv1.ReasonChangePending, fmt.Sprintf("a workload in namespace %q", t.ns))
			production.expectReaders(opv1.ReasonUndone, one, "db", "web")
			expectRestarts(apps, 2, 0, 0, 0)
			production.expectNeverChanged("db", "web")
			Expect(production.everythingButData()).NotTo(ContainSubstring("Deployment/db"))
			late := w.newTenant()
			late.item("db", readsPassword)
			late.expectReason("db", opv1.ReasonUndone)
			Expect(late.data("db")).To(BeNil())

			savePassword(two)
			expectRestarts(apps, 3, 1, 1, 1)
			production.expectReaders(opv1.ReasonSynced, two, "db", "web")
			late.expectReaders(opv1.ReasonSynced, two, "db")
		})

		It("holds an original and its copies back for the trial in firstIn", func() {
			production = w.newTenant()
			home := shareWithChanges(staged + ", firstIn: [" + t.ns + "]")
			home.reader("db", readsPassword+`, copyTo: {namespaces: ["tenant-*"]}`)
			apps = nil
			for _, n := range []*tenant{t, production} {
				create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: n.ns, Name: "default"}})
				n.expectReaders(opv1.ReasonSynced, one, "db")
				apps = append(apps, n.app("Deployment", "db", optIn, usesSecrets("db")))
				n.playPods(apps[len(apps)-1])
			}
			savePassword(wrong)
			production.expectReaders(opv1.ReasonUndone, one, "db")
			expectRestarts(apps, 2, 0)
			production.expectNeverChanged("db")
			home.expectNeverChanged("db")

			savePassword(two)
			expectRestarts(apps, 3, 1)
			home.expectReaders(opv1.ReasonSynced, two, "db")
		})

		It("has one trial for the whole cluster with a firstIn of *", func() {
			begin(staged + `, firstIn: ["*"]`)
			t.expectReaders(opv1.ReasonUndone, one, "db", "web")
			production.expectReaders(opv1.ReasonUndone, one, "db", "web")
			Eventually(func() int64 { return apps[0].rollouts() + apps[2].rollouts() }).Should(BeEquivalentTo(2))
			expectRestarts([]app{apps[1], apps[3]}, 0, 0)
		})

		It("is not undone in firstIn by an undo elsewhere", func() {
			begin(staged + ", onFailure: Halt, firstIn: [" + t.ns + "]")
			t.expectReason("db", opv1.ReasonRolloutHalted)
			production.requestOf("db", opv1.AnnotationUndo)
			production.expectReaders(opv1.ReasonUndone, one, "db", "web")
			expectRestarts(apps, 1, 0, 0, 0)
			t.expectReaders(opv1.ReasonRolloutHalted, wrong, "db")
		})
	})

	Context("of which some restart nothing", func() {
		var apps []app
		BeforeEach(func() {
			shareWithChanges(staged)
			t.reader("nightly", readsPassword)
			t.reader("manual", readsPassword)
			t.reader("eager", readsPassword+", "+allAtOnce)
			t.app("CronJob", "nightly", optIn, usesSecrets("nightly"))
			apps = append(t.appsWithItems("db"), t.app("Deployment", "manual", "", usesSecrets("manual")))
			t.playPods(apps...)
		})

		It("keeps a typo from a CronJob and from a Deployment that has not opted in", func() {
			savePassword(wrong)
			t.expectReason("nightly", opv1.ReasonChangePending, "Deployment/db")
			t.expectReaders(opv1.ReasonUndone, one, "db", "nightly", "manual")
			expectRestarts(apps, 2, 0)
			t.expectNeverChanged("nightly", "manual")
			savePassword(two)
			t.expectReaders(opv1.ReasonSynced, two, "db", "nightly", "manual")
			expectRestarts(apps, 3, 0)
		})

		It("leaves a reader that is not Staged out of an automatic undo", func() {
			savePassword(wrong)
			t.expectReaders(opv1.ReasonUndone, one, "db")
			expectRestarts(apps, 2, 0)
			t.expectReaders(opv1.ReasonSynced, wrong, "eager")
			t.requestOf("eager", opv1.AnnotationUndo)
			t.expectReaders(opv1.ReasonUndone, one, "eager")
		})

		It("takes that reader along in an undo by hand", func() {
			savePassword(wrong)
			t.expectPassword(wrong)
			undoDB("1")
			t.expectReaders(opv1.ReasonUndone, one, "db", "nightly", "manual", "eager")
		})
	})

	It("is undone and refreshed in the copies of an original", func() {
		copies := []*tenant{t, w.newTenant()}
		home := shareWithChanges("")
		for _, n := range copies {
			create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: n.ns, Name: "default"}})
		}
		expectCopies := func(reason, password string) {
			GinkgoHelper()
			for _, n := range append(copies, home) {
				n.expectReaders(reason, password, "db")
			}
		}
		home.item("db", readsPassword+`, copyTo: {namespaces: ["tenant-*"]}`)
		expectCopies(opv1.ReasonSynced, one)
		savePassword(wrong)
		expectCopies(opv1.ReasonSynced, wrong)
		home.requestOf("db", opv1.AnnotationUndo)
		expectCopies(opv1.ReasonUndone, one)
		home.refreshDB("1")
		expectCopies(opv1.ReasonSynced, wrong)
	})

	Context("that has a user name and a password in two Secrets", func() {
		var apps []app
		BeforeEach(func() {
			shareWithChanges(staged)
			t.reader("user", readsUsername)
			t.reader("db", readsPassword)
			both := usesSecrets("user", "db")
			apps = []app{t.app("Deployment", "a", optIn, both), t.app("Deployment", "b", optIn, both)}
			t.playPods(apps...)
		})
		saveLogin := func(password string) {
			t.Edit("Prod", "db", func(i *standin.Item) { i.Set("username", "renamed"); i.Set("password", password) })
		}

		It("restarts each workload once for both", func() {
			saveLogin(two)
			expectRestarts(apps, 1, 1)
			Expect(t.data("user")).To(Equal(data{"username": "renamed"}))
			Expect(t.data("db")).To(Equal(data{"password": two}))
		})

		It("undoes both again for a second typo", func() {
			saveLogin(wrong)
			expectRestarts(apps, 2, 0)
			savePassword(wrong + "-again")
			expectRestarts(apps, 4, 0)
			t.expectReaders(opv1.ReasonUndone, one, "db")
			Expect(t.data("user")).To(Equal(data{"username": "app"}))
		})

		It("undoes both for a typo in one, and lets both through once that is corrected", func() {
			saveLogin(wrong)
			t.expectReaders(opv1.ReasonUndone, one, "db")
			t.expectReason("user", opv1.ReasonUndone)
			Expect(t.data("user")).To(Equal(data{"username": "app"}))
			expectRestarts(apps, 2, 0)
			savePassword(two)
			expectRestarts(apps, 3, 1)
			Expect(t.data("user")).To(Equal(data{"username": "renamed"}))
			t.expectReaders(opv1.ReasonSynced, two, "db")
		})
	})

	It("lets a right change arrive that was in its soak when a typo came for the same workload", func() {
		t.Add("Prod", standin.NewItem("api", "key", one))
		shareWithChanges(staged)
		t.reader("api", "itemPath: op://Prod/api")
		t.reader("db", readsPassword)
		both := usesSecrets("api", "db")
		apps := []app{t.app("Deployment", "a", optIn, both), t.app("Deployment", "b", optIn, both)}
		t.playPods(apps...)
		t.Set("Prod", "api", "key", two)
		t.expectReason("api", opv1.ReasonSynced, "must stay healthy")
		savePassword(wrong)
		t.expectReaders(opv1.ReasonUndone, one, "db")
		expectRestarts(apps, 3, 1)
		t.expectReason("api", opv1.ReasonSynced, "in step")
		Expect(t.data("api")).To(Equal(data{"key": two}))
		Expect([]workload.Health{apps[0].health(), apps[1].health()}).To(HaveEach(workload.Healthy))
	})
})

var _ = Describe("While an edit is undone", func() {
	var web app
	BeforeEach(func() {
		t.Add("Prod", standin.NewItem("api", "key", one))
		web = t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
		t.reader("db", "data: {username: op://Prod/db/username, password: op://Prod/db/password, key: op://Prod/api/key}, "+
			"changes: {"+staged+"}")
		t.playPods(web)
		savePassword(wrong)
		t.expectReaders(opv1.ReasonUndone, one, "db")
		expectRestarts([]app{web}, 2)
	})
	expectData := func(username, password, key string) {
		GinkgoHelper()
		want := data{"username": username, "password": password, "key": key}
		Eventually(t.data).WithArguments("db").Should(Equal(want))
		Consistently(t.data, 7*time.Second, 250*time.Millisecond).WithArguments("db").Should(Equal(want))
	}

	It("an edit of another field arrives without it", func() {
		t.Set("Prod", "db", "username", "renamed")
		expectData("renamed", one, one)
		t.expectReason("db", opv1.ReasonUndone, `"password"`)
		Expect(web.rollouts()).To(BeEquivalentTo(3))
	})

	It("an edit of another 1Password item arrives without it, and outlasts the next typo", func() {
		t.Set("Prod", "api", "key", two)
		expectData("app", one, two)
		t.rotate(wrong + "-again")
		expectData("app", one, two)
		t.expectReason("db", opv1.ReasonUndone)
	})

	It("a typo in another 1Password item is undone too, and each undo ends by itself", func() {
		t.Set("Prod", "api", "key", wrong+"-key")
		expectRestarts([]app{web}, 4)
		expectData("app", one, one)
		t.Set("Prod", "api", "key", two)
		expectData("app", one, two)
		savePassword(three)
		expectData("app", three, two)
		t.expectReason("db", opv1.ReasonSynced)
	})

	It("a new tag and then a new token do not bring it back", func() {
		t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = []string{"x"} })
		t.settle()
		newToken()
		expectData("app", one, one)
		t.expectReason("db", opv1.ReasonUndone)
		Expect(web.rollouts()).To(BeEquivalentTo(2))
	})
})

var _ = Describe("A workload that does not recover after an undo", func() {
	It("is named with the command that helps, until it has recovered", func() {
		shareWithChanges(staged)
		t.reader("db", readsPassword)
		set := t.app("StatefulSet", "set", optIn, usesDB)
		t.playPods(set)
		savePassword(wrong)
		Eventually(set.rollouts).Should(BeEquivalentTo(2))
		Eventually(set.health).Should(Equal(workload.Healthy))
		set.setHealth(false)
		t.expectReason("db", opv1.ReasonUndone, "StatefulSet/set has not recovered", "the edit may be right", "delete pod")
		set.setHealth(true)
		Eventually(func() string { return dbStatus().Ready().Message }).ShouldNot(ContainSubstring("has not recovered"))
	})
})

var _ = Describe("Reloader's annotations", func() {
	const auto = `reloader.stakater.com/auto: "true"`
	secretAnnotations := func() data { return get[corev1.Secret](t, "db").Annotations }
	ignored := HaveKeyWithValue(workload.AnnotationReloaderIgnore, "true")

	DescribeTable("of a Staged item's workload", func(annotations, pod, more string, restarts bool) {
		web := t.app("Deployment", "web", annotations, pod)
		shareWithChanges(staged)
		t.reader("db", readsPassword+more)
		t.playPods(web)
		t.rotate(two)
		if restarts {
			expectRestarts([]app{web}, 1)
			Expect(secretAnnotations()).To(ignored)
		} else {
			expectRestarts([]app{web}, 0)
			Expect(secretAnnotations()).NotTo(ignored)
		}
	},
		Entry("opt in with auto", auto, usesDB, "", true),
		Entry("opt in with auto for Secrets", "secret."+auto, usesDB, "", true),
		Entry("opt in by a pattern, without a use", `secret.reloader.stakater.com/reload: "x, d."`, plain, "", true),
		Entry("opt in with search and match", `reloader.stakater.com/search: "true"`, usesDB,
			`, template: {annotations: {reloader.stakater.com/match: "true"}}`, true),
		Entry("do nothing with search alone", `reloader.stakater.com/search: "true"`, usesDB, "", false),
		Entry("do nothing for a part of the name", `secret.reloader.stakater.com/reload: "d,("`, usesDB, "", false),
		Entry("do nothing with auto for ConfigMaps", "configmap."+auto, usesDB, "", false),
		Entry("do nothing for an excluded Secret", auto+`, secrets.exclude.reloader.stakater.com/reload: "x,db"`,
			usesDB, "", false),
		Entry("give way to an opt-out", auto+", "+optOut, usesDB, "", false),
		Entry("are left to Reloader under AllAtOnce", auto, usesDB, ", "+allAtOnce, false),
	)

	It("let a typo reach one workload, and have the Secret ignored only while they ask for it", func() {
		shareWithChanges(staged)
		t.reader("db", readsPassword)
		Expect(secretAnnotations()).NotTo(ignored)
		apps := []app{t.app("Deployment", "a", auto, usesDB), t.app("Deployment", "b", auto, usesDB)}
		Eventually(secretAnnotations).Should(ignored)
		t.playPods(apps...)
		savePassword(wrong)
		t.expectReaders(opv1.ReasonUndone, one, "db")
		expectRestarts(apps, 2, 0)
		Expect(secretAnnotations()).To(ignored)

		remove(apps[0].Unstructured)
		Consistently(secretAnnotations).Should(ignored)
		apps[1].patch(`{"metadata":{"annotations":null}}`)
		Eventually(secretAnnotations).ShouldNot(ignored)
	})

	It("have a new Secret ignored from its first write", func() {
		shareWithChanges(staged)
		t.app("Deployment", "web", auto, usesDB)
		t.reader("db", readsPassword)
		Expect(get[corev1.Secret](t, "db").Annotations).To(HaveKey(workload.AnnotationReloaderIgnore))
	})

	It("go back to Reloader when the item stops being Staged", func() {
		home := shareWithChanges(staged)
		t.reader("db", readsPassword)
		t.app("Deployment", "web", auto, usesDB)
		Eventually(secretAnnotations).Should(ignored)
		edit(home, "main", func(c *opv1.SecretsCluster) { c.Spec.Changes = nil })
		Eventually(secretAnnotations).ShouldNot(ignored)
	})
})

var _ = Describe("A restart that another tool reverts", func() {
	revert := func(name string) {
		GinkgoHelper()
		Eventually(func() error {
			d := get[appsv1.Deployment](t, name)
			delete(d.Spec.Template.Annotations, opv1.AnnotationRollout)
			return k8s.Update(ctx, d, client.FieldOwner("knative"))
		}).Should(Succeed())
	}

	It("is reported and not repeated", func() {
		shareWithChanges("")
		apps := t.appsWithItems("db")
		t.playPods(apps...)
		t.rotate(two)
		expectRestarts(apps, 1)
		revert("db")
		t.expectEvent(`Warning RolloutReverted Deployment/db: .* has reverted the restart of Deployment/db for Secret "db"`)
		t.expectEvent(`Warning RolloutReverted OnePasswordItem/db`)
		expectRestarts(apps, 2)
	})

	It("halts a trial, though the old pods are healthy", func() {
		shareWithChanges(staged)
		apps := t.appsWithItems("db", "web")
		t.playPods(apps...)
		savePassword(wrong)
		Eventually(apps[0].health).Should(Equal(workload.Unhealthy))
		revert("db")
		t.expectReason("db", opv1.ReasonRolloutHalted, "its restart was reverted")
		time.Sleep(time.Second)
		apps[0].setHealth(true)
		expectRestarts(apps, 2, 0)
		t.expectReaders(opv1.ReasonRolloutHalted, wrong, "db")
		t.expectNeverChanged("web")
	})
})

var _ = Describe("The plugin, for an edit with several readers,", onEnvtest, func() {
	var cli command
	begin := func(changes string) {
		GinkgoHelper()
		t.external("main", t.Account, "changes: {"+changes+"}")
		w.start()
		t.playPods(t.appsWithItems("db", "web")...)
	}

	It("shows one line, and undoes the edit in the readers that wait", func() {
		begin("strategy: Staged, timeout: 1s, onFailure: Halt")
		t.reader("nightly", readsPassword)
		savePassword(wrong)
		t.expectReason("db", opv1.ReasonRolloutHalted)
		t.expectReason("web", opv1.ReasonChangePending)
		t.expectReason("nightly", opv1.ReasonChangePending)
		status := cli.finds("status")
		Expect(status).To(MatchRegexp(
			`onepassworditem/db and 2 more +RolloutHalted +the same edit reaches .*/web \(ChangePending\)`))
		Expect(strings.Count(status, "onepassworditem/")).To(Equal(1))

		cli.passes("undo op://Prod/db")
		t.expectReaders(opv1.ReasonUndone, one, "db", "web", "nightly")
		t.expectNeverChanged("web", "nightly")
		Expect(cli.finds("status")).To(MatchRegexp(`onepassworditem/db and 2 more +Undone`))
	})

	It("has undo exit with 1 while a reader keeps the edit", func() {
		begin("")
		t.reader("forgetful", readsPassword+", changes: {keepPrevious: 0}")
		savePassword(wrong)
		t.expectReaders(opv1.ReasonSynced, wrong, "db", "web", "forgetful")
		Expect(cli.finds("undo op://Prod/db")).To(And(
			MatchRegexp(`onepassworditem/web +undone`), MatchRegexp(`onepassworditem/forgetful +failed +it may keep the edit`)))
		t.expectReaders(opv1.ReasonUndone, one, "db", "web")
		cli.finds("undo op://Prod/db")
	})

	It("says whether Reloader or the operator restarts a workload", func() {
		w.startShared()
		t.reader("left", readsPassword)
		t.reader("taken", readsPassword+", changes: {"+staged+"}")
		for name, want := range map[string]string{"left": "Reloader restarts it", "taken": "in place of Reloader"} {
			t.app("Deployment", name, `reloader.stakater.com/auto: "true"`, usesSecrets(name)).setHealth(true)
			Expect(cli.passes("why deployment/" + name)).To(ContainSubstring(want))
		}
		t.app("Deployment", "opted-out", `reloader.stakater.com/auto: "true", `+optOut, usesSecrets("taken")).setHealth(true)
		Eventually(cli.passes).WithArguments("why deployment/opted-out").Should(ContainSubstring("Reloader is told to ignore"))
	})

	It("names the keys that an undo has restored, and no others", func() {
		w.startShared()
		t.syncDB()
		t.rotate(wrong)
		t.settle()
		t.Set("Prod", "db", "username", "renamed")
		t.settle()
		Expect(cli.passes("undo opi/db")).To(And(
			MatchRegexp(`what it had under "username" until .*keeps any earlier edit`), Not(ContainSubstring(`"password"`))))
		Expect(t.data("db")).To(Equal(data{"username": "app", "password": wrong}))
	})
})
