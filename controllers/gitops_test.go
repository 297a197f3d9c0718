package controllers_test

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	lua "github.com/yuin/gopher-lua"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// health is what Flux and Argo CD make of an object, as "KSTATUS ARGO". Flux's is from its own library. Argo CD's is
// from the script in the manual, in the interpreter that Argo CD uses.
func health(object client.Object) string {
	GinkgoHelper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	Expect(err).NotTo(HaveOccurred())
	flux, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	Expect(err).NotTo(HaveOccurred())

	manual, err := os.ReadFile(testbed.Path("docs", "gitops.md"))
	Expect(err).NotTo(HaveOccurred())
	var settings map[string]string
	Expect(yaml.Unmarshal(regexp.MustCompile("(?s)```yaml\n(resource.customizations.*?)```").FindSubmatch(manual)[1], &settings)).To(Succeed())
	// Argo CD opens no more than the base and table libraries.
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, content))
	Expect(state.DoString(settings["resource.customizations.health.onepassword.com_"+kindOf(object)])).To(Succeed())
	return fmt.Sprint(flux.Status, " ", state.GetField(state.Get(-1), "status"))
}

func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, entry := range value {
			table.RawSetString(key, toLua(state, entry))
		}
	case []any:
		for _, entry := range value {
			table.Append(toLua(state, entry))
		}
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	default:
		return lua.LNil
	}
	return table
}

// judged holds each KIND/REASON that some spec has brought about.
var judged = sets.New[string]()

// expectHealthForReason checks each state that a spec waits for, so that both tools see every real state.
func expectHealthForReason(object client.Object, reason string) {
	GinkgoHelper()
	want := "InProgress Degraded"
	switch reason {
	case opv1.ReasonSynced, opv1.ReasonConnected, opv1.ReasonChangePending:
		want = "Current Healthy"
	case opv1.ReasonRolloutHalted, opv1.ReasonUndone:
		want = "Failed Degraded"
	case opv1.ReasonConnecting, opv1.ReasonWriting, opv1.ReasonPodsUnavailable, opv1.ReasonSourceNotReady, opv1.ReasonTrialPending:
		want = "InProgress Progressing"
	}
	if cluster, ok := object.(*opv1.SecretsCluster); ok && cluster.Spec.Suspend {
		want = "InProgress Suspended"
	}
	if item, ok := object.(*opv1.OnePasswordItem); ok && change.StateOf(&item.Status).Failed() {
		want = "Failed Degraded"
	}
	if item, ok := object.(*opv1.OnePasswordItem); ok && item.Spec.Suspend {
		want = strings.Fields(want)[0] + " Suspended"
	}
	Expect(health(object)).To(Equal(want), "the health of a %s that is %s", kindOf(object), reason)
	judged.Insert(kindOf(object) + "/" + reason)
}

// expectEveryReasonJudged holds the manual's tables of Ready reasons against the states that the suite reached.
func expectEveryReasonJudged(reached sets.Set[string]) {
	manual, err := os.ReadFile(testbed.Path("docs", "operations.md"))
	Expect(err).NotTo(HaveOccurred())
	documented := sets.New[string]()
	for _, table := range regexp.MustCompile(`(?m)^\| (\w+) \| Cause .*\n((?:\|.*\n)+)`).FindAllStringSubmatch(string(manual), -1) {
		for row := range strings.Lines(table[2]) {
			for _, reason := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(strings.Split(row, "|")[1], -1) {
				documented.Insert(table[1] + "/" + reason[1])
			}
		}
	}
	Expect(sets.List(reached)).To(ConsistOf(sets.List(documented)))
}

var _ = Describe("Flux and Argo CD", func() {
	clusterHealth := func() string { return health(get[opv1.SecretsCluster](t, "main")) }
	itemHealth := func() string { return health(get[opv1.OnePasswordItem](t, "db")) }

	It("wait for an object that the operator has not seen, or not since its last change", func() {
		t.external("main", t.Account, "")
		t.item("db", "itemPath: "+dbPath)
		Expect([]string{clusterHealth(), itemHealth()}).To(HaveEach("InProgress Progressing"))
		t.Break(standin.Fault{How: standin.Hang})
		w.start()
		t.expectCluster(opv1.ReasonConnecting)
		t.Heal()
		t.expectCluster(opv1.ReasonConnected)
		t.expectReason("db", opv1.ReasonSynced)
		w.stop()
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Vaults = []string{"Prod"} })
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName = "other" })
		Expect([]string{clusterHealth(), itemHealth()}).To(HaveEach("InProgress Progressing"))
	})

	It("do not wait for an item that is suspended from the start", func() {
		w.start()
		t.item("db", "suspend: true, itemPath: "+dbPath)
		Eventually(itemHealth).Should(Equal("Current Suspended"))
	})

	DescribeTable("give up on a server that stays without pods past its progress deadline", func(condition string, age time.Duration) {
		w.start()
		create(testbed.TenantObjects(t.ns, t.Account)...)
		t.expectCluster(opv1.ReasonPodsUnavailable)
		Expect(plane.Kubectl("", "patch", "-n", t.ns, "deployment", server, "--subresource=status", "--type=merge", "-p", fmt.Sprintf(
			`{"status":{"observedGeneration":1,"conditions":[{"type":%q,"status":"False","lastTransitionTime":%q}]}}`, condition, time.Now().Add(-age).Format(time.RFC3339)),
		)).Error().NotTo(HaveOccurred())
		Eventually(clusterHealth).Should(Equal("Failed Degraded"))
		var watch *freezer
		Expect(withoutEvents(writesDuring(func() {
			watch = w.startWithLag("deployments")
			Eventually(t.requested).WithArguments(w.audit, server).Should(BeTrue())
			Consistently(clusterHealth).Should(Equal("Failed Degraded"))
		}))).To(BeEmpty())

		By("giving a new spec a deadline of its own, even while the cache holds the Deployment that failed")
		watch.freeze()
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Connect = &opv1.ConnectSpec{Version: "1.8.1"} })
		Eventually(now[appsv1.Deployment](t, server)).Should(HaveField("Generation", int64(2)))
		t.expectCluster(opv1.ReasonPodsUnavailable)
		Consistently(clusterHealth).Should(Equal("InProgress Progressing"))
		watch.thaw()
		Expect(plane.Kubectl("", "patch", "-n", t.ns, "deployment", server, "--subresource=status", "--type=merge", "-p",
			`{"status":{"observedGeneration":2,"conditions":[{"type":"Progressing","status":"True","reason":"ReplicaSetUpdated"}]}}`)).Error().NotTo(HaveOccurred())
		Consistently(clusterHealth).Should(Equal("InProgress Progressing"))
		t.podsAvailable(1)
		t.expectCluster(opv1.ReasonConnected)
	},
		Entry("in a rollout", "Progressing", time.Duration(0)),
		Entry("after its pods had run, with no event at the deadline", "Available", 10*time.Minute-3*time.Second),
	)
})
