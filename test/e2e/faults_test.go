package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("The built operator", Ordered, func() {
	const namespace, items = "team-a", 200
	var account *standin.Account
	operatorWith := func(args ...string) *testbed.Process {
		return start(testbed.Operator{Args: args, Env: sharedConnect(account)})
	}
	setAll := func(value string) {
		for i := range items {
			account.Edit("Prod", fmt.Sprint(i), func(item *standin.Item) { item.Set("a", value); item.Set("b", value) })
		}
	}
	// holding counts the Secrets with a value, and checks that each one is whole.
	holding := func(value string) int {
		var secrets corev1.SecretList
		Expect(plane.Client.List(ctx, &secrets, client.InNamespace(namespace))).To(Succeed())
		count := 0
		for _, secret := range secrets.Items {
			if strings.Contains(secret.Name, "-previous-") {
				Expect(secret.Data).To(HaveKeyWithValue("b", secret.Data["a"]))
				continue
			}
			Expect(secret.Data).To(And(HaveLen(2), HaveEach(secret.Data["a"])))
			if string(secret.Data["a"]) == value {
				count++
			}
		}
		return count
	}
	expectAll := func(value string) {
		GinkgoHelper()
		Eventually(holding, 2*time.Minute).WithArguments(value).Should(Equal(items))
		Eventually(func(g Gomega) {
			var list opv1.OnePasswordItemList
			g.Expect(plane.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
			g.Expect(list.Items).To(HaveEach(HaveField("Status.Conditions", ConsistOf(HaveField("Reason", opv1.ReasonSynced)))))
		}).Should(Succeed())
	}

	BeforeAll(func() {
		startPlane()
		Expect(plane.Install()).To(Succeed())
		account = connect.NewAccount()
		create(testbed.NewNamespace(namespace))
		for i := range items {
			account.Add("Prod", standin.NewItem(fmt.Sprint(i), "a", "first", "b", "first"))
			create(testbed.NewItem(namespace, fmt.Sprint("item-", i), fmt.Sprint("op://Prod/", i)))
		}
	})

	It("leaves only whole Secrets when it is killed mid-sync, and finishes after a restart", func() {
		for _, value := range []string{"first", "second"} {
			setAll(value)
			// Every tenth read hangs, so the sync cannot finish before the kill.
			account.Break(standin.Fault{How: standin.Hang, Only: []standin.Operation{standin.GetItem}, Every: 10})
			op := operatorWith()
			Eventually(holding).WithArguments(value).WithPolling(5 * time.Millisecond).Should(BeNumerically(">", 0))
			op.Kill()
			Expect(holding(value)).To(BeNumerically("<", items))
			account.Heal()
			op = operatorWith()
			expectAll(value)
			Expect(op.Stop()).To(Succeed())
		}
	})

	It("outlives a restart of the API server, and writes what changed meanwhile", func() {
		op := operatorWith()
		setAll("third")
		expectAll("third")
		Expect(plane.RestartAPIServer(func() {
			reads := account.Requests()[standin.GetItem]
			setAll("fourth")
			Eventually(func() int { return account.Requests()[standin.GetItem] }).Should(BeNumerically(">=", reads+items))
		})).To(Succeed())
		expectAll("fourth")
		kubectl("delete", "secret", "item-0", "-n", namespace)
		expectAll("fourth")
		Expect(op.Running()).To(BeTrue())
	})

	It("notices that etcd was restored from a copy", func() {
		setAll("before the copy")
		op := operatorWith()
		expectAll("before the copy")
		restore, err := plane.BackUp()
		Expect(err).NotTo(HaveOccurred())
		setAll("after the copy")
		expectAll("after the copy")
		Expect(restore()).To(Succeed())
		Eventually(holding, time.Minute).WithArguments("after the copy").Should(Equal(items))
		create(testbed.NewNamespace("later"), testbed.NewItem("later", "new", "op://Prod/0"))
		Expect(plane.AwaitValue(ctx, "later", "new", "a", "after the copy")).To(Succeed())
		kubectl("delete", "opi", "new", "-n", "later")
		expectAll("after the copy")
		Expect(op.Running()).To(BeTrue())
	})

	It("polls only as the leader, and hands over when stopped or killed", func() {
		replicas := []*testbed.Process{operatorWith("--leader-elect"), operatorWith("--leader-elect"), operatorWith("--leader-elect")}
		leads := func(p *testbed.Process) bool { return strings.Contains(p.Log.String(), `"msg":"Watching"`) }
		for round, end := range []func(*testbed.Process){func(p *testbed.Process) { Expect(p.Stop()).To(Succeed()) }, (*testbed.Process).Kill, nil} {
			Eventually(func() bool { return slices.ContainsFunc(replicas, leads) }).Should(BeTrue())
			value := fmt.Sprint("leader-", round)
			setAll(value)
			expectAll(value)

			reads := account.Requests()[standin.GetItem]
			setAll(value + "-again")
			expectAll(value + "-again")
			Expect(account.Requests()[standin.GetItem]-reads).To(Equal(items), "one replica reads each item once")
			if at := slices.IndexFunc(replicas, leads); end != nil {
				end(replicas[at])
				replicas = slices.Delete(replicas, at, at+1)
			}
		}
	})
})
