package controllers_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/testing/standin"
)

// pod creates one of the Deployment "web", whose container has a state.
func (n *tenant) pod(name, spec, state string, ready bool) {
	GinkgoHelper()
	pod := n.parse(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: web},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: %s, controller: true}]}, spec: {%s}}`, name, get[appsv1.ReplicaSet](n, "web").UID, spec))
	create(pod)
	Expect(k8s.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
		`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":%q}],"containerStatuses":[{"name":"app","image":"app","state":%s}]}}`,
		map[bool]string{true: "True", false: "False"}[ready], state)))).To(Succeed())
}

var _ = Describe("The plugin can be trusted:", onEnvtest, func() {
	var cli command
	var home *tenant
	BeforeEach(func() {
		home = w.newHome()
		Expect(plane.Kubectl("", "label", "namespace", t.ns, "pod-security.kubernetes.io/enforce-")).Error().NotTo(HaveOccurred())
		t.external("main", t.Account, "")
		w.start()
		t.syncDB()
	})

	It("why and status say that there is no leader", func() {
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: home.ns, Name: settings.LeaseName},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("a"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NowMicro())},
		}
		Expect(cli.passes("why opi/db")).To(MatchRegexp(`note +operator.*not checked`))
		create(lease)
		Expect(cli.passes("why opi/db")).NotTo(ContainSubstring("not checked"))
		lease.Spec.RenewTime.Time = time.Now().Add(-time.Hour)
		Expect(k8s.Update(ctx, lease)).To(Succeed())
		Expect(cli.finds("why opi/db")).To(MatchRegexp(`^broken +operator.*no leader`))
		operator := home.newApp("Deployment", "operator", "", plain)
		operator.SetLabels(infra.OperatorPodLabels)
		operator.Object["spec"].(map[string]any)["replicas"] = int64(0)
		create(operator.Unstructured)
		Expect(cli.finds("why opi/db")).To(MatchRegexp(`^broken +operator.*no leader.*scaled to 0`))
		Expect(cli.finds("status")).To(ContainSubstring("scaled to 0"))
	})

	It("why names a missing key, a missing pull Secret, and the reason of an item that has never synced", func() {
		t.app("Deployment", "key", "", takes("pasword"))
		Expect(cli.finds("why deployment/key")).To(MatchRegexp(`broken +Deployment/key +it needs the keys "pasword"`))
		t.app("Deployment", "optional", "", "containers: [{name: a, image: a, envFrom: [{secretRef: {name: absent, optional: true}}]}]")
		cli.passes("why deployment/optional")
		t.app("Deployment", "pull", "", usesDB+", imagePullSecrets: [{name: registry}]")
		Expect(cli.finds("why deployment/pull")).To(MatchRegexp(`broken +Secret/registry +it does not exist`))
		t.item("typo", "itemPath: op://Prod/bd")
		t.expectReason("typo", opv1.ReasonItemNotFound)
		t.app("Deployment", "new", optIn, "containers: [{name: a, image: a, envFrom: [{secretRef: {name: typo}}]}]")
		Expect(cli.finds("why deployment/new")).To(And(MatchRegexp(`broken +OnePasswordItem/typo +ItemNotFound`), Not(MatchRegexp("not be empty|present data"))))
	})

	It("why finds pods that crash since a change, and does not advise a restart after a rollback", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		t.refreshDB("with the workload")
		t.rotate(wrong)
		t.expectRollouts(map[app]int64{web: 1})
		rolled := get[appsv1.Deployment](t, "web")
		create(&appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: t.ns, Name: "web", Labels: data{"app": "web"}},
			Spec:       appsv1.ReplicaSetSpec{Selector: rolled.Spec.Selector, Template: rolled.Spec.Template},
		})
		t.pod("old", usesDB, `{"running":{"startedAt":"2020-01-01T00:00:00Z"}}`, true)
		t.pod("new", usesDB, `{"terminated":{"exitCode":1}}`, false)
		const crash = `broken +Pod/new +container app exits with code 1.*the data that Secret "db" got at.*onepassword undo`
		Expect(cli.finds("why deployment/web")).To(MatchRegexp(crash))
		Expect(cli.finds("why pod/new")).To(And(MatchRegexp(`ok +OnePasswordItem/db`), MatchRegexp(crash)))

		remove(get[corev1.Pod](t, "new"))
		edit(t, "web", func(d *appsv1.Deployment) { delete(d.Spec.Template.Annotations, opv1.AnnotationRollout) })
		for _, object := range []string{"deployment/web", "pod/old"} {
			Expect(cli.finds("why " + object)).To(And(MatchRegexp(`broken +Deployment/web .*rolled back.*do not restart it.*onepassword undo`), Not(ContainSubstring("restart it once"))))
		}
	})

	It("uses lists all that depends on an item, and says when there is no such item", func() {
		t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = []string{"web"} })
		t.app("Deployment", "pulls", "", plain+", imagePullSecrets: [{name: db}]")
		create(
			t.parse("{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {restartPolicy: Never, "+usesDB+"}}}}"),
			t.parse("{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {"+usesDB+"}}"),
			t.parse("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop}, spec: {rules: [{host: a.example}], tls: [{secretName: db}]}}"))
		t.item("kept", "deletionPolicy: Retain, itemPath: "+dbPath)
		t.expectReason("kept", opv1.ReasonSynced)
		remove(get[opv1.OnePasswordItem](t, "kept"))
		t.item("unsynced", "suspend: true, from: [{vault: Prod, tags: [web]}]")
		t.item("by-id", "suspend: true, itemPath: op://Prod/"+t.db.ID)
		Expect(cli.passes("uses op://Prod/db")).To(And(ContainSubstring("deployment/pulls,job/once,pod/bare,ingress/shop"),
			ContainSubstring("secret/kept"), ContainSubstring("onepassworditem/unsynced"), ContainSubstring("onepassworditem/by-id")))
		t.Add("Prod", standin.NewItem("Postgres", "password", one))
		Expect(cli.fails("uses op://Prod/Postgers")).To(MatchError(ContainSubstring(`has no item "Postgers" (did you mean "Postgres"?)`)))
		cli.passes("uses op://Prod/Postgres")
	})
})
