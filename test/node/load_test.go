package node_test

import (
	"flag"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/node"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var largeWorkloads = flag.Bool("large-workloads", false, "Add the benchmark of the large workloads, as `make bench-node` does.")

func operatorContainer() corev1.ContainerStatus {
	GinkgoHelper()
	for _, pod := range operatorPods() {
		if pod.DeletionTimestamp == nil && len(pod.Status.ContainerStatuses) > 0 {
			return pod.Status.ContainerStatuses[0]
		}
	}
	return corev1.ContainerStatus{}
}

// handled reports whether each of a workload's items has its Secret, or is past the quota where that is the point.
func handled(w load.Workload) bool {
	GinkgoHelper()
	Expect(operatorContainer().RestartCount).To(BeZero())
	return !slices.ContainsFunc(w.AllNamespaces(), func(namespace string) bool {
		var items opv1.OnePasswordItemList
		Expect(cluster.Client.List(ctx, &items, client.InNamespace(namespace))).To(Succeed())
		return slices.ContainsFunc(items.Items, func(item opv1.OnePasswordItem) bool {
			reason := item.Status.Ready().Reason
			return reason != opv1.ReasonSynced && (reason != opv1.ReasonQuotaExceeded || !w.PastQuota)
		})
	})
}

// expectNoWorkloadKillsTheOperator points the installed operator at one large workload after the other.
func expectNoWorkloadKillsTheOperator() {
	const host, operator = node.Address + ":9001", "deployment/" + testbed.OperatorName
	connect := standin.New()
	listener, err := net.Listen("tcp", host)
	Expect(err).NotTo(HaveOccurred())
	go func() { _ = http.Serve(listener, connect) }()
	Expect(kubectl("get", "-n", system, operator, "-o=jsonpath={..limits.memory}")).To(Equal("384Mi"))

	for _, w := range load.Large {
		By(w.About)
		installed, err := w.Install(ctx, cluster.ControlPlane, connect, "http://"+host)
		Expect(err).NotTo(HaveOccurred())
		kubectl(append([]string{"set", "env", "-n", system, operator, "WATCH_NAMESPACE=" + strings.Join(w.AllNamespaces(), ",")}, installed.Env()...)...)
		awaitOperator()
		Eventually(handled, 10*time.Minute, 3*time.Second).WithArguments(w).Should(BeTrue())
		installed.Accounts[0].Set(w.Vault(0), load.ItemName(0), "username", "rotated")
		if !w.PastQuota {
			Expect(cluster.AwaitValue(ctx, w.Namespace(0), load.ItemName(0), "username", "rotated")).To(Succeed())
		}
		Expect(operatorContainer()).To(And(HaveField("RestartCount", BeZero()), HaveField("Ready", true)))
	}

	By("showing that the node does enforce a limit")
	kubectl("patch", "-n", system, operator, "-p", `{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}`)
	kubectl("set", "resources", "-n", system, operator, "--requests=memory=32Mi", "--limits=memory=32Mi")
	Eventually(operatorContainer).Should(HaveField("LastTerminationState.Terminated", And(Not(BeNil()), HaveField("ExitCode", int32(137)))))
}
