package controllers_test

import (
	"context"
	"fmt"
	"slices"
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

// Every right in the shipped role must have been used by some spec.
var _ = AfterSuite(func() {
	if config, _ := GinkgoConfiguration(); len(config.FocusStrings)+len(config.FocusFiles)+len(config.SkipStrings) > 0 || plane == nil {
		fmt.Println("SKIPPED: the checks for unused rights and for the health of every state, which need the whole suite")
		return
	}
	requests, err := allAudit.Requests(func(r testbed.Request) bool { return r.UserAgent == "secretscluster" })
	Expect(err).NotTo(HaveOccurred())
	var unused []string
	for _, rule := range shippedRole().Rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				if !slices.ContainsFunc(requests, func(r testbed.Request) bool { return r.Resource() == resource && r.Verb == verb }) {
					unused = append(unused, verb+" "+resource)
				}
			}
		}
	}
	Expect(unused).To(BeEmpty(), "rights that no spec needed")
	expectEveryReasonJudged()
})

func shippedRole() *rbacv1.ClusterRole {
	GinkgoHelper()
	role := &rbacv1.ClusterRole{}
	Expect(k8s.Get(ctx, client.ObjectKey{Name: "secretscluster-system-secretscluster-manager"}, role)).To(Succeed())
	return role
}
