package controllers_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secretscluster/operator/internal/testing/testbed"
)

// The suite shares one control plane. Each spec has namespaces, a stand-in and an operator of its own, and
// that operator holds only the shipped RBAC.
var (
	ctx        = context.Background()
	plane      *testbed.ControlPlane
	k8s        client.Client
	asOperator *rest.Config
	allAudit   *testbed.Audit
)

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Controllers")
}

var _ = BeforeSuite(func() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	var err error
	plane, err = testbed.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	k8s, allAudit = plane.Client, plane.Audit()
	Expect(plane.Install()).To(Succeed())
	Expect(plane.StartControllerManager("garbagecollector", "namespace", "resourcequota", "clusterrole-aggregation")).To(Succeed())
	asOperator, err = plane.As(testbed.OperatorNamespace, testbed.OperatorName)
	Expect(err).NotTo(HaveOccurred())
})

// The suite may run in several processes, each with a control plane of its own. They report what their specs have used.
const (
	shippedRights = "rights in the shipped role"
	usedRights    = "rights that were used"
	judgedReasons = "reasons whose health was judged"
)

var _ = AfterSuite(func() {
	if plane == nil {
		return
	}
	requests, err := allAudit.Requests(func(r testbed.Request) bool { return r.UserAgent == "secretscluster" })
	Expect(err).NotTo(HaveOccurred())
	shipped, used := sets.New[string](), sets.New[string]()
	for _, request := range requests {
		used.Insert(request.Verb + " " + request.Resource())
	}
	for _, rule := range shippedRole().Rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				shipped.Insert(verb + " " + resource)
			}
		}
	}
	for name, values := range map[string]sets.Set[string]{shippedRights: shipped, usedRights: used, judgedReasons: judged} {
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
	Expect(k8s.Get(ctx, client.ObjectKey{Name: "secretscluster-system-secretscluster-manager"}, role)).To(Succeed())
	return role
}
