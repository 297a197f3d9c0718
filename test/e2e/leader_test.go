package e2e

import (
	"fmt"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("A leader that is paused until another has taken over", func() {
	It("writes nothing when it resumes, so that each workload rolls once", func() {
		const namespace, items = "team-a", 10
		startPlane()
		Expect(plane.Install()).To(Succeed())
		account := connect.NewAccount()
		create(testbed.NewNamespace(namespace))
		for i := range items {
			name := fmt.Sprint("item-", i)
			account.Add("Prod", standin.NewItem(name, "password", "old"))
			create(testbed.NewItem(namespace, name, "op://Prod/"+name), newApp(namespace, name, name))
		}
		replica := func() *testbed.Process {
			return start(testbed.Operator{Args: []string{"--leader-elect"}, Env: sharedConnect(account)})
		}
		first := replica()
		expectSettled(namespace, items, 1)
		replica()

		Expect(syscall.Kill(first.PID, syscall.SIGSTOP)).To(Succeed())
		DeferCleanup(first.Kill)
		for i := range items {
			account.Set("Prod", fmt.Sprint("item-", i), "password", "new")
		}
		expectSettled(namespace, items, 2)

		// Its own view of 1Password stays old for as long as it runs.
		account.Break(standin.Fault{How: standin.Hang})
		audit := plane.Audit()
		Expect(syscall.Kill(first.PID, syscall.SIGCONT)).To(Succeed())
		Eventually(first.Running).Should(BeFalse(), "it exits when it finds that it has lost the lease")
		Expect(audit.Requests(func(r testbed.Request) bool {
			return r.Writes() && r.Object.Namespace == namespace && r.Resource() != "events" && r.Resource() != "onepassworditems/status"
		})).To(BeEmpty())
		Expect(rollouts(namespace)).To(And(HaveLen(items), HaveEach(int64(1))))
	})
})
