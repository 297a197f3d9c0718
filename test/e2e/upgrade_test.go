package e2e

import (
	"fmt"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("An upgrade", func() {
	for _, commit := range testbed.Releases {
		It("from release "+commit+" keeps every Secret and rolls nothing, and the next change rolls each application once", func() {
			upgradeFrom(commit)
		})
	}
	// The first release had none of these.
	for _, commit := range testbed.Releases[1:] {
		It("from release "+commit+" goes on with pushes, sharing, merged and adopted Secrets, and writes to none of them", func() {
			upgradeWritersFrom(commit)
		})
	}
	for _, commit := range testbed.Releases[2:] {
		It("from release "+commit+" goes on with rules, copies, a rotation and changes under way, with no write or restart", func() {
			upgradeTeamsFrom(commit)
		})
	}
})

// secretsByName returns each Secret's UID and data.
func secretsByName() map[string]corev1.Secret {
	GinkgoHelper()
	var list corev1.SecretList
	Expect(plane.Client.List(ctx, &list)).To(Succeed())
	found := map[string]corev1.Secret{}
	for _, s := range list.Items {
		found[s.Namespace+"/"+s.Name] = corev1.Secret{ObjectMeta: metav1.ObjectMeta{UID: s.UID, OwnerReferences: s.OwnerReferences}, Data: s.Data}
	}
	return found
}

// installRelease starts a control plane with a release's CRDs and role, and returns the release's binary.
func installRelease(commit string) string {
	GinkgoHelper()
	release := GinkgoT().TempDir()
	Expect(testbed.BuildRelease(commit, release)).To(Succeed())
	startPlane()
	Expect(plane.InstallFrom(release)).To(Succeed())
	return filepath.Join(release, "bin", "manager")
}

func upgradeFrom(commit string) {
	const own, shared, items = "team-own", "team-shared", 6
	binary := installRelease(commit)

	By("syncing through the release")
	accounts := map[string]*standin.Account{own: newTenant(own), shared: connect.NewAccount()}
	accounts[shared].Add("Prod", standin.NewItem("Postgres", "password", shared))
	create(testbed.NewNamespace(shared), testbed.NewItem(shared, "db", dbPath))
	for namespace := range accounts {
		retained, asking := testbed.NewItem(namespace, "retained", dbPath), newApp(namespace, "asking", "generated")
		retained.Spec.DeletionPolicy = opv1.DeletionPolicyRetain
		asking.Annotations[opv1.AnnotationItemPath], asking.Annotations[opv1.AnnotationItemName] = dbPath, "generated"
		create(retained, asking, newApp(namespace, "web", "db"), newApp(namespace, "keeper", "retained"))
	}
	rotate := func(version int64) {
		GinkgoHelper()
		for namespace, account := range accounts {
			account.Set("Prod", "Postgres", "password", fmt.Sprint(namespace, version))
		}
		expectSettled("", items, version)
		Expect(rollouts("")).To(And(HaveLen(items), HaveEach(version-1)))
	}
	operator := testbed.Operator{
		Binary: binary, Args: []string{"--leader-elect", "--cluster-proxy=" + connect.URL},
		Env: sharedConnect(accounts[shared]),
	}
	old := start(operator)
	expectSynced(own)
	expectSettled("", items, 1)
	rotate(2)
	before := secretsByName()
	transitions := func() string {
		return kubectl("get", "opsc,opi", "-A", "-o=jsonpath={.items[*].status.conditions[?(@.type==\"Ready\")].lastTransitionTime}")
	}
	transitionsBefore := transitions()

	By("upgrading the CRDs but for the pushes', and then the binary")
	Expect(plane.Install()).To(Succeed())
	kubectl("delete", "crd", "onepasswordpushes.onepassword.com")
	Expect(old.Stop()).To(Succeed())
	operator.Binary = ""
	Eventually(start(operator).Log.String).Should(ContainSubstring("OnePasswordPushes are not handled yet"))
	for namespace, source := range map[string]string{own: "SecretsCluster/main", shared: "shared"} {
		for _, name := range []string{"db", "retained", "generated"} {
			Eventually(func() (map[string]string, error) {
				secret := &corev1.Secret{}
				err := plane.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
				return secret.Annotations, err
			}).Should(HaveKeyWithValue(opv1.AnnotationSource, source))
		}
	}
	// An edit is repaired by the digest that the release stored, and so is no change either.
	kubectl("patch", "secret", "db", "-n", own, "-p", `{"stringData":{"password":"edited"}}`)
	expectPassword(own, own+"2")
	Consistently(rollouts, 2*time.Second).WithArguments("").Should(HaveEach(int64(1)))
	Expect(secretsByName()).To(Equal(before))
	Expect(transitions()).To(Equal(transitionsBefore), "Ready has not flapped")

	By("changing each item")
	rotate(3)
	for namespace := range accounts {
		expectPassword(namespace, namespace+"3")
	}
}
