package controllers_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// externalSecretsCases holds manifests with the Secret that External Secrets 2.9.0 produced for each.
type externalSecretsCases struct {
	Vaults map[string][]standin.Item
	Stores []json.RawMessage
	Cases  []struct {
		Manifest json.RawMessage
		Secret   struct {
			Name string
			Type corev1.SecretType
			Data map[string][]byte
		}
	}
}

var _ = Describe("Converting from External Secrets", onEnvtest, func() {
	var recorded externalSecretsCases
	var home *tenant
	var env data
	var stores string
	BeforeEach(func() {
		text, err := os.ReadFile("testdata/external-secrets.json")
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Unmarshal(text, &recorded)).To(Succeed())
		home, stores = w.newHome(), ""
		for name, items := range recorded.Vaults {
			for i := range items {
				items[i].Category = cmp.Or(items[i].Category, "SERVER")
			}
			home.AddVault(standin.Vault{Name: name, Items: items})
		}
		for _, store := range recorded.Stores {
			stores += "---\n" + strings.ReplaceAll(string(store), "http://connect.example:8080", w.connect.URL) + "\n"
		}
		env = data{"OP_CONNECT_HOST": w.connect.URL, "OP_CONNECT_TOKEN": home.Token}
		create(testbed.NewSecret(home.ns, "connect-token", "token", home.Token))
		w.start()
	})
	apply := func(manifests, namespace string) {
		GinkgoHelper()
		Expect(plane.Kubectl(manifests, "apply", "-n", namespace, "-f", "-")).Error().NotTo(HaveOccurred())
	}

	It("adopts each recorded Secret, and gives its type and bytes again", func() {
		apply(command{stdin: stores}.passes("convert -f -"), home.ns)
		Expect(plane.Kubectl("", "wait", "-n", home.ns, "--for=condition=Ready", "opsc/one", "opsc/two")).Error().NotTo(HaveOccurred())
		Expect(recorded.Cases).NotTo(BeEmpty())
		for _, c := range recorded.Cases {
			name, want := t.parse(string(c.Manifest)).GetName(), c.Secret
			By(name)
			live := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: t.ns, Name: want.Name}, Type: want.Type, Data: want.Data}
			create(live)
			converted := command{stdin: stores + "---\n" + string(c.Manifest), env: env}.passes("convert --items-only -f -")
			Expect(command{stdin: converted}.passes("diff -f -")).To(ContainSubstring(": same"))

			apply(converted, t.ns)
			t.expectReason(name, opv1.ReasonSynced)
			Expect(get[corev1.Secret](t, want.Name).UID).To(Equal(live.UID))
			remove(live)
			Eventually(now[corev1.Secret](t, want.Name)).Should(And(HaveField("UID", Not(Equal(live.UID))), HaveField("Type", want.Type), HaveField("Data", want.Data)))
		}
	})

	It("gives a push that writes what the ExternalSecret restores", func() {
		cert, key := standin.NewCertificate("shop.example")
		create(testbed.NewSecret(t.ns, "issued", "tls.crt", string(cert), "tls.key", string(key)))
		converted := command{stdin: stores + `---
apiVersion: external-secrets.io/v1alpha1
kind: PushSecret
metadata: {name: backup}
spec:
  secretStoreRefs: [{name: one, kind: ClusterSecretStore}]
  selector: {secret: {name: issued}}
  template: {engineVersion: v2, data: {tls.crt: '{{ index . "tls.crt" | b64enc }}', tls.key: '{{ index . "tls.key" | b64enc }}'}}
  data:
  - match: {secretKey: &crt tls.crt, remoteRef: {remoteKey: site-tls, property: *crt}}
  - match: {secretKey: tls.key, remoteRef: {remoteKey: site-tls, property: tls.key}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: restored}
spec:
  secretStoreRef: {name: one, kind: ClusterSecretStore}
  dataFrom: [{extract: {key: site-tls, decodingStrategy: Base64}}]
`}.passes("convert -f -")
		for _, document := range strings.Split(converted, "---\n")[1:] {
			apply(document, map[bool]string{true: home.ns, false: t.ns}[strings.Contains(document, "kind: SecretsCluster")])
		}
		t.expectPush("backup", opv1.ReasonSynced)
		Eventually(t.data).WithArguments("restored").Should(Equal(t.data("issued")))
	})

	It("finds a store in the cluster", func() {
		installCRD("external-secrets.io", "v1", "SecretStore")
		manifest := command{stdin: `{"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "metadata": {"name": "db"},
			"spec": {"secretStoreRef": {"name": "local"}, "dataFrom": [{"extract": {"key": "db"}}]}}`}
		Expect(manifest.finds("convert -f -")).To(ContainSubstring(`SecretStore "local" is not in the input`))
		create(t.parse(fmt.Sprintf("{apiVersion: external-secrets.io/v1, kind: SecretStore, metadata: {name: local}, "+
			"spec: {provider: {onepassword: {connectHost: %q, vaults: {Prod: 1}}}}}", w.connect.URL)))
		Expect(manifest.passes("convert -f -")).To(ContainSubstring("itemPath: op://Prod/db"))
	})
})
