package controllers_test

import (
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("The page on rebuilding a cluster", onEnvtest, func() {
	const certificate, database = "wildcard-tls", "shop-db"

	newCertificate := func() *corev1.Secret {
		cert, key := standin.NewCertificate("*.example")
		secret := testbed.NewSecret(t.ns, certificate, "tls.crt", string(cert), "tls.key", string(key))
		secret.Type = corev1.SecretTypeTLS
		return secret
	}
	// issue plays cert-manager, which issues a certificate only if its Secret is missing.
	issue := func() { Expect(client.IgnoreAlreadyExists(k8s.Create(ctx, newCertificate()))).To(Succeed()) }
	expectBackup := func() {
		GinkgoHelper()
		Eventually(func(g Gomega) {
			secret, encode := get[corev1.Secret](t, certificate), base64.StdEncoding.EncodeToString
			g.Expect(t.stored(certificate)).To(Equal(data{"tls.crt": encode(secret.Data["tls.crt"]), "tls.key": encode(secret.Data["tls.key"])}))
		}).Should(Succeed())
		for _, name := range []string{certificate, database} {
			t.expectPush(name, opv1.ReasonSynced)
			t.expectReason(name, opv1.ReasonSynced)
		}
	}
	tree := func() (objects []*unstructured.Unstructured) {
		for manifest := range strings.SplitSeq(strings.Join(manifestsIn("rebuild.md"), "---\n"), "---\n") {
			objects = append(objects, t.parse(manifest))
		}
		Expect(objects).To(HaveLen(5))
		return objects
	}
	// install applies the tree in a random order, and lets the operator see each object before the next.
	install := func(random *rand.Rand) {
		steps := []func(){t.inputs}
		for _, object := range tree() {
			steps = append(steps, func() {
				create(object)
				Eventually(func() (*unstructured.Unstructured, error) {
					return object, k8s.Get(ctx, client.ObjectKeyFromObject(object), object)
				}).Should(HaveField("Object", HaveKeyWithValue("status", HaveKeyWithValue("observedGeneration", int64(1)))))
			})
		}
		w.start()
		for _, at := range random.Perm(len(steps)) {
			steps[at]()
		}
		t.podsAvailable(1)
	}
	loseCluster := func() {
		w.stop()
		for _, object := range slices.Backward(tree()) {
			remove(object)
		}
		Expect(k8s.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(t.ns))).To(Succeed())
		Eventually(plane.Kubectl).WithArguments("", "get", "deploy,svc,sa,netpol", "-n", t.ns, "-o=name").Should(BeEmpty())
	}

	DescribeTable("has one tree for the first install and a rebuild, in any order", func(seed uint64, issuerIsFirst bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		t.AddVault(standin.Vault{Name: "Backups"})
		if issuerIsFirst {
			issue()
		}
		install(random)
		issue()
		expectBackup()
		before := []data{t.data(certificate), t.data(database)}
		Expect(before[1]).To(And(HaveKeyWithValue("username", "shop"), HaveKeyWithValue("password", MatchRegexp(`^[A-Za-z0-9]{32}$`))))

		loseCluster()
		if issuerIsFirst {
			issue()
		}
		install(random)
		if issuerIsFirst {
			t.expectPush(certificate, opv1.ReasonItemConflict, "rebuilt")
			blocks, err := testbed.ShellBlocks("docs/rebuild.md")
			Expect(err).NotTo(HaveOccurred())
			restore := blocks[slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, "delete secret") })]
			Expect(testbed.Run(plane.Command("bash", "-ec", strings.ReplaceAll(restore, "-n shop", "-n "+t.ns)))).Error().NotTo(HaveOccurred())
		}
		expectBackup()
		Expect([]data{t.data(certificate), t.data(database)}).To(Equal(before))
		Expect(t.writesSent()).To(Equal(2))

		By("backing up the next renewal")
		edit(t, certificate, func(s *corev1.Secret) { s.Data = newCertificate().Data })
		expectBackup()
	}, Entry("seed 1", uint64(1), false), Entry("seed 2", uint64(2), false), Entry("with a new certificate before the restore", uint64(3), true))
})
