package e2e

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("The page on several teams", func() {
	It("works from start to end, with the shipped role", func() {
		startPlane()
		Expect(plane.Install()).To(Succeed())
		Expect(plane.StartControllerManager("garbagecollector", "serviceaccount")).To(Succeed())
		start(testbed.Operator{Args: []string{"--cluster-proxy=" + connect.URL}})
		account, dir := connect.NewAccount(), GinkgoT().TempDir()
		account.Add("Common", standin.NewItem("registry-pull", "username", "robot", "password", "pull"))
		account.Add("team-a", standin.NewItem("Postgres", "password", "of a"))
		account.Add("team-b", standin.NewItem("Postgres", "password", "of b"))
		Expect(os.WriteFile(filepath.Join(dir, infra.CredentialsKey), standin.NewCredentials(), 0o600)).To(Succeed())
		blocks, err := testbed.ShellBlocks("docs/teams.md")
		Expect(err).NotTo(HaveOccurred())
		kubelet := make(chan error, 1)
		go func() { kubelet <- plane.SetAvailable(ctx, system, "default-connect", 1) }()

		cmd := plane.Command("bash", "-euo", "pipefail", "-c", `PATH="$PATH:`+testbed.Path("bin")+`"`+"\n"+strings.Join(blocks, "\n"))
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "OP_CONNECT_TOKEN="+account.Token)
		out, err := testbed.Run(cmd)
		Expect(err).NotTo(HaveOccurred(), out)
		Expect(<-kubelet).To(Succeed())
		Expect(out).To(And(
			MatchRegexp(`shared/SecretsCluster/default +write +team-a +\* +shareWith.rules\[0\] +team-\*`), MatchRegexp(`read +Common +registry-\* +shareWith.rules\[1\]`)))
		expectPassword("team-a", "of a")
		Expect(plane.Data(ctx, "team-a", "registry")).To(HaveKeyWithValue(".dockerconfigjson", ContainSubstring("robot")))
		Expect(may(system, "get", "namespaces", "")).To(BeFalse())

		create(testbed.NewItem("team-a", "theirs", "op://team-b/Postgres"))
		kubectl("wait", "-n", "team-a", "--for=jsonpath={.status.conditions[0].reason}=VaultNotAllowed", "opi/theirs")
		kubectl("delete", "-n", system, "opi/registry")
		Eventually(names("-n", "team-a", "secrets")).Should(ConsistOf("secret/db"))
	})
})
