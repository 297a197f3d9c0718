package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("The manual", func() {
	DescribeTable("works on one cluster, from page to page, with the shipped role", func(withReadme bool) {
		startPlane()
		Expect(plane.Install()).To(Succeed())
		Expect(plane.StartControllerManager("garbagecollector", "serviceaccount")).To(Succeed())
		start(testbed.Operator{Args: []string{"--cluster-proxy=" + connect.URL}})
		account, dir := connect.NewAccount(), GinkgoT().TempDir()
		account.Add("Prod", standin.NewItem("Postgres", "password", "of all"))
		account.Add("Common", standin.NewItem("registry-pull", "username", "robot", "password", "pull"))
		account.Add("team-a", standin.NewItem("Postgres", "password", "of a"))
		account.Add("team-b", standin.NewItem("Postgres", "password", "of b"))
		Expect(os.WriteFile(filepath.Join(dir, infra.CredentialsKey), standin.NewCredentials(), 0o600)).To(Succeed())
		follow := func(page, containing string) string {
			GinkgoHelper()
			blocks, err := testbed.ShellBlocks(page)
			blocks = slices.DeleteFunc(blocks, func(block string) bool { return !strings.Contains(block, containing) })
			Expect(blocks, err).NotTo(BeEmpty())
			cmd := plane.Command("bash", "-euo", "pipefail", "-c", `PATH="$PATH:`+testbed.Path("bin")+`"`+"\n"+strings.Join(blocks, "\n"))
			cmd.Dir, cmd.Env = dir, append(cmd.Env, "OP_CONNECT_TOKEN="+account.Token)
			out, err := testbed.Run(cmd)
			Expect(err).NotTo(HaveOccurred(), out)
			return out
		}
		var kubelet errgroup.Group
		kubelet.Go(func() error { return plane.SetAvailable(ctx, system, "default-connect", 1) })

		if withReadme {
			By("following both setups of the README")
			kubelet.Go(func() error { return plane.SetAvailable(ctx, "team-a", "main-connect", 1) })
			follow("README.md", "kubectl onepassword init")
			expectPassword("team-b", "of all")
		} else {
			create(testbed.NewNamespace("team-b"))
		}

		By("setting up teams")
		Expect(follow("docs/teams.md", "")).To(And(
			MatchRegexp(`shared/SecretsCluster/default +write +team-a +\* +shareWith.rules\[0\] +team-\*`),
			MatchRegexp(`read +Common +registry-\* +shareWith.rules\[1\]`)))
		Expect(kubelet.Wait()).To(Succeed())
		expectPassword("team-a", "of a")
		Eventually(plane.Data).WithArguments(ctx, "team-a", "registry").Should(
			HaveKeyWithValue(".dockerconfigjson", ContainSubstring("robot")))
		Expect(may(system, "get", "namespaces", "")).To(BeFalse())
		expectField(system, "opsc/default", `.status.conditions[?(@.type=="Shared")].message`, Equal("no other namespace gets everything"))
		const shared = ", secretsClusterRef: {name: default, shared: true}"
		for namespace, vault := range map[string]string{"team-a": "team-b", "team-b": "team-a"} {
			apply(namespace, opv1.KindOnePasswordItem, "theirs", "itemPath: op://"+vault+"/Postgres"+shared)
			apply(namespace, opv1.KindOnePasswordPush, "theirs", "generate: {x: {}}, itemPath: op://"+vault+"/planted"+shared)
			expectReason(namespace, "opi/theirs", opv1.ReasonVaultNotAllowed)
			expectReason(namespace, "oppush/theirs", opv1.ReasonVaultNotAllowed)
		}
		if withReadme {
			expectReason("team-b", "opi/db", opv1.ReasonVaultNotAllowed)
			expectPassword("team-b", "of all")
		}

		By("rotating a key")
		Expect(follow("docs/rotation.md", "")).To(MatchRegexp(`oppush/session +rotated`))
		first := account.Written()[0].Get("key")
		Eventually(plane.Data).WithArguments(ctx, "team-a", "session").Should(And(
			HaveKeyWithValue("PREVIOUS_SESSION_KEY", first), HaveKeyWithValue("SESSION_KEY", And(HaveLen(64), Not(Equal(first))))))

		kubectl("delete", "-n", system, "opi/registry")
		Eventually(names("-n", "team-a", "secrets")).Should(And(ContainElement("secret/db"), Not(ContainElement("secret/registry"))))
	}, Entry("from the README on", true), Entry("from the page on teams on", false))
})
