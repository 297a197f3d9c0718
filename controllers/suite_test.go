package controllers_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/testing/testbed"
)

// Each spec has namespaces, a stand-in and an operator of its own. By default it runs on a fake clock, with an API server in
// memory. A spec with the label onEnvtest shares a real control plane, in which the operator holds only the shipped RBAC.
var (
	ctx        = context.Background()
	plane      *testbed.ControlPlane
	k8s        client.Client
	asOperator *rest.Config

	onEnvtest = Label("envtest")
	// fakeClockOnly is for the specs that wait for hours.
	fakeClockOnly = Label("fake-clock")
	allOnEnvtest  = flag.Bool("all-on-envtest", false, "Run every spec on envtest, which checks the API server in memory against the real one.")

	suite *testing.T
	// envtestPlane is started by the first spec that needs it.
	envtestPlane *testbed.ControlPlane
)

func TestControllers(t *testing.T) {
	suite = t
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	// One of them sleeps by the time since the last error, which may have been on another clock.
	utilruntime.ErrorHandlers = nil
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Controllers", AroundNode(onTheSpecsClock))
}

func isOnEnvtest() bool {
	labels := CurrentSpecReport().Labels()
	return slices.Contains(labels, onEnvtest[0]) || (*allOnEnvtest && !slices.Contains(labels, fakeClockOnly[0]))
}

// usePlane gives the spec its control plane.
func usePlane() {
	var err error
	if !isOnEnvtest() {
		plane, err = testbed.StartInMemory()
		DeferCleanup(plane.Stop)
	} else if plane = envtestPlane; plane == nil {
		plane, err = testbed.Start()
		Expect(err).NotTo(HaveOccurred())
		envtestPlane = plane
		Expect(plane.Install()).To(Succeed())
		// The garbage collector would need 30 s to learn of a kind that comes later.
		Expect(plane.Kubectl(testbed.ForeignCRD("external-secrets.io", "v1", "ExternalSecret", "Namespaced"), "apply", "-f", "-")).Error().NotTo(HaveOccurred())
		Eventually(plane.Kubectl).WithArguments("", "get", "externalsecrets", "-o=name").Should(BeEmpty())
		err = plane.StartControllerManager("garbagecollector", "namespace", "resourcequota", "clusterrole-aggregation")
	}
	Expect(err).NotTo(HaveOccurred())
	k8s = plane.Client
	asOperator, err = plane.As(testbed.OperatorNamespace, testbed.OperatorName)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(noteRights, plane.Audit())
}

// The suite may run in several processes, each with a control plane of its own. They report what their specs have used.
const (
	shippedRights = "rights in the shipped role"
	usedRights    = "rights that were used"
	judgedReasons = "reasons whose health was judged"
)

var used = sets.New[string]()

// noteRights stands in for RBAC where the API server has none.
func noteRights(audit *testbed.Audit) {
	requests, err := audit.Requests(func(r testbed.Request) bool { return r.UserAgent == "secretscluster" })
	Expect(err).NotTo(HaveOccurred())
	hasRBAC := isOnEnvtest()
	for _, request := range requests {
		right := request.Verb + " " + request.Resource()
		// The lease has a Role of its own, and the operator goes on where it may not read a namespace.
		if used.Insert(right); !hasRBAC && request.Resource() != "leases" && right != "get namespaces" && !shipped().Has(right) {
			Fail("the shipped role lacks the right to " + right)
		}
	}
}

var shipped = sync.OnceValue(func() sets.Set[string] {
	rights := sets.New[string]()
	for _, rule := range shippedRole().Rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				rights.Insert(verb + " " + resource)
			}
		}
	}
	return rights
})

var _ = AfterSuite(func() {
	if envtestPlane != nil {
		Expect(envtestPlane.Stop()).To(Succeed())
	}
	for name, values := range map[string]sets.Set[string]{shippedRights: shipped(), usedRights: used, judgedReasons: judged} {
		for value := range values {
			AddReportEntry(name, value, ReportEntryVisibilityNever)
		}
	}
})

var _ = ReportAfterSuite("Every right was needed, and every documented reason was reached", func(report Report) {
	if report.PreRunStats.SpecsThatWillRun < report.PreRunStats.TotalSpecs {
		fmt.Println("SKIPPED: the checks for unused rights and for the health of every state, which need the whole suite")
		return
	}
	reported := map[string]sets.Set[string]{shippedRights: {}, usedRights: {}, judgedReasons: {}}
	for _, spec := range report.SpecReports {
		for _, entry := range spec.ReportEntries {
			if values, known := reported[entry.Name]; known {
				values.Insert(entry.StringRepresentation())
			}
		}
	}
	Expect(reported[shippedRights]).NotTo(BeEmpty())
	Expect(reported[shippedRights].Difference(reported[usedRights])).To(BeEmpty(), "rights that no spec needed")
	expectEveryReasonJudged(reported[judgedReasons])
})

func shippedRole() *rbacv1.ClusterRole {
	GinkgoHelper()
	role := &rbacv1.ClusterRole{}
	manifest, err := os.ReadFile(testbed.Path("config", "rbac", "role.yaml"))
	Expect(errors.Join(err, yaml.Unmarshal(manifest, role))).To(Succeed())
	return role
}
