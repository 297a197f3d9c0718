package controllers_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	server         = "main-connect"
	credentialsKey = "1password-credentials.json"
)

func serverPod() corev1.PodTemplateSpec { return get[appsv1.Deployment](t, server).Spec.Template }

// expectAdmitted has the API server judge the server's pod in a restricted namespace.
func expectAdmitted() {
	GinkgoHelper()
	Expect(dryRun(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: t.ns, Name: "probe"}, Spec: serverPod().Spec})()).To(Succeed())
}

func variable(name, value string) corev1.EnvVar { return corev1.EnvVar{Name: name, Value: value} }

var _ = Describe("A managed server", func() {
	It("is deployed from an empty spec, and is Ready once its pods are available and a read has succeeded", onEnvtest, func() {
		w.start()
		create(testbed.TenantObjects(t.ns, t.Account)...)
		t.item("db", "itemPath: "+dbPath)
		t.expectCluster(opv1.ReasonPodsUnavailable)
		t.expectReason("db", opv1.ReasonSourceNotReady, "no available pod")
		Expect(t.Requests().Total()).To(BeZero())

		t.podsAvailable(1)
		Expect(plane.Kubectl("", "wait", "-n", t.ns, "--for=condition=Ready", "opsc/main", "opi/db")).Error().NotTo(HaveOccurred())
		t.expectCluster(opv1.ReasonConnected)
		cluster := get[opv1.SecretsCluster](t, "main")
		Expect(cluster.Status.Endpoint).To(Equal("http://main-connect." + t.ns + ".svc:8080"))
		Expect(cluster.Status.Vaults).To(HaveValue(BeEquivalentTo(1)))
		Expect(cluster.Status.Conditions).To(And(HaveLen(4), HaveEach(HaveField("Status", metav1.ConditionTrue))))
		Expect(cluster.Spec).To(BeZero(), "no default may be stored")
		Expect(cluster.Finalizers).To(BeEmpty())
		for _, object := range []client.Object{
			get[appsv1.Deployment](t, server), get[corev1.Service](t, server), get[corev1.ServiceAccount](t, server),
			get[networkingv1.NetworkPolicy](t, server), get[corev1.Secret](t, server),
		} {
			Expect(metav1.IsControlledBy(object, cluster)).To(BeTrue())
		}
		Expect(gone[policyv1.PodDisruptionBudget](t, server)()).To(BeTrue())
		t.expectEvent(`Normal Created SecretsCluster/main: Created Deployment`)

		pod := serverPod().Spec
		expectAdmitted()
		Expect(pod.AutomountServiceAccountToken).To(HaveValue(BeFalse()))
		Expect(pod.SecurityContext.RunAsUser).To(HaveValue(BeEquivalentTo(999)))
		Expect(pod.Containers).To(HaveExactElements(
			And(HaveField("Image", "docker.io/1password/connect-api:1.8.2"), HaveField("Env", ContainElements(
				variable("OP_HTTP_PORT", "8080"), variable("OP_BUS_PORT", "11220"), variable("OP_BUS_PEERS", "localhost:11221"),
				variable("XDG_DATA_HOME", "/config"), variable("OP_SESSION", "/etc/connect/credentials/"+credentialsKey)))),
			And(HaveField("Image", "docker.io/1password/connect-sync:1.8.2"), HaveField("Env", ContainElements(
				variable("OP_HTTP_PORT", "8081"), variable("OP_BUS_PORT", "11221"), variable("OP_BUS_PEERS", "localhost:11220"))))))
		Expect(get[networkingv1.NetworkPolicy](t, server).Spec.Ingress[0].From).To(HaveExactElements(
			And(HaveField("NamespaceSelector", BeNil()), HaveField("PodSelector.MatchLabels", BeEmpty())),
			HaveField("NamespaceSelector.MatchLabels", HaveKeyWithValue(corev1.LabelMetadataName, testbed.OperatorNamespace))))

		t.podsAvailable(0)
		t.expectCluster(opv1.ReasonPodsUnavailable)
	})

	It("follows the whole spec, removes what is no longer asked for, and needs no write after a restart", onEnvtest, func() {
		w.settings.APIImage, w.settings.SyncImage = "mirror.example/api@sha256:1", "mirror.example/sync@sha256:2"
		w.start()
		t.managed(`connect: {replicas: 2, logLevel: debug, syncTimeout: 30s, version: 1.9.0,
			sync: {image: own.example/sync:1, resources: {limits: {memory: 1024Mi, cpu: "0.5"}}},
			env: [{name: https_proxy, value: "http://proxy:3128"}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}],
			networkPolicy: {from: [{ipBlock: {cidr: 192.0.2.0/24}}]},
			pod: {labels: {team: a, app.kubernetes.io/name: mine}, annotations: {note: hello}, nodeSelector: {disk: ssd},
				tolerations: [{key: spot, operator: Exists}], imagePullSecrets: [{name: pull}], securityContext: {runAsUser: 1234}}}`)
		pod := serverPod()
		expectAdmitted()
		Expect(pod.Labels).To(And(HaveKeyWithValue("team", "a"), HaveKeyWithValue("app.kubernetes.io/name", "onepassword-connect")))
		Expect(pod.Annotations).To(HaveKeyWithValue("note", "hello"))
		Expect(pod.Spec).To(And(HaveField("NodeSelector", HaveKey("disk")), HaveField("Tolerations", HaveLen(1)),
			HaveField("ImagePullSecrets", HaveLen(1)), HaveField("TopologySpreadConstraints", HaveLen(2)),
			HaveField("SecurityContext.RunAsUser", HaveValue(BeEquivalentTo(1234)))))
		Expect(pod.Spec.Containers).To(HaveExactElements(HaveField("Image", "mirror.example/api:1.9.0"), HaveField("Image", "own.example/sync:1")))
		Expect(pod.Spec.Containers).To(HaveEach(HaveField("Env", ContainElements(variable("OP_LOG_LEVEL", "debug"), HaveField("Name", "https_proxy")))))
		Expect(pod.Spec.Containers[0].Env).To(ContainElement(variable("OP_SYNC_TIMEOUT", "30s")))
		Expect(pod.Spec.Containers[1].Resources.Limits.Memory().String()).To(Equal("1Gi"))
		Expect(get[networkingv1.NetworkPolicy](t, server).Spec.Ingress[0].From).To(HaveLen(3))
		Expect(get[policyv1.PodDisruptionBudget](t, server).Spec.MaxUnavailable.IntValue()).To(Equal(1))
		t.syncDB()
		t.expectEvent("Normal Created OnePasswordItem/db")
		w.stop()
		Expect(writesDuring(func() { w.start(); t.polls(10) })).To(BeEmpty())

		edit(t, "main", func(c *opv1.SecretsCluster) {
			c.Spec.Connect = &opv1.ConnectSpec{NetworkPolicy: opv1.NetworkPolicySpec{Enabled: new(false)}}
		})
		Eventually(gone[policyv1.PodDisruptionBudget](t, server)).Should(BeTrue())
		Eventually(gone[networkingv1.NetworkPolicy](t, server)).Should(BeTrue())
		Expect(serverPod()).To(And(HaveField("Labels", Not(HaveKey("team"))), HaveField("Annotations", Not(HaveKey("note"))),
			HaveField("Spec.Containers", HaveExactElements(HaveField("Image", w.settings.APIImage), HaveField("Image", w.settings.SyncImage)))))
	})

	It("is put back when edited or deleted, without rolling its pods", onEnvtest, func() {
		w.start()
		t.managed("connect: {replicas: 2}")
		pod, credentials := serverPod(), t.data(server)
		edit(t, server, func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Env = append(d.Spec.Template.Spec.Containers[0].Env, variable("ADDED", "x"))
		})
		edit(t, server, func(s *corev1.Service) { s.Spec.Selector["added"], s.Spec.Type = "x", corev1.ServiceTypeNodePort })
		edit(t, server, func(a *corev1.ServiceAccount) { a.AutomountServiceAccountToken = nil })
		edit(t, server, func(p *networkingv1.NetworkPolicy) { p.Spec.Ingress[0].From = nil })
		edit(t, server, func(p *policyv1.PodDisruptionBudget) { p.Spec.MaxUnavailable.IntVal = 2 })
		t.store(server, credentialsKey, "{}")
		expectWhole := func() {
			GinkgoHelper()
			Eventually(serverPod).Should(Equal(pod))
			Eventually(now[corev1.Service](t, server)).Should(And(HaveField("Spec.Selector", HaveLen(2)), HaveField("Spec.Type", corev1.ServiceTypeClusterIP)))
			Eventually(now[corev1.ServiceAccount](t, server)).Should(HaveField("AutomountServiceAccountToken", Not(BeNil())))
			Eventually(now[networkingv1.NetworkPolicy](t, server)).Should(HaveField("Spec.Ingress", ConsistOf(HaveField("From", HaveLen(2)))))
			Eventually(now[policyv1.PodDisruptionBudget](t, server)).Should(HaveField("Spec.MaxUnavailable.IntVal", int32(1)))
			Eventually(t.data).WithArguments(server).Should(Equal(credentials))
		}
		expectWhole()

		Expect(plane.Kubectl("", "delete", "-n", t.ns, "--wait=false", "deploy,svc,sa,netpol,pdb,secret", server)).Error().NotTo(HaveOccurred())
		expectWhole()
		Expect(plane.Kubectl("", "rollout", "restart", "-n", t.ns, "deploy", server)).Error().NotTo(HaveOccurred())
		Consistently(serverPod).Should(HaveField("Annotations", HaveKey("kubectl.kubernetes.io/restartedAt")))
	})

	It("leaves a Service of its name that is not its own, and sends no token there", func() {
		foreign := t.parse(`{apiVersion: v1, kind: Service, metadata: {name: main-connect}, spec: {ports: [{port: 8080}]}}`)
		create(foreign)
		w.start()
		create(testbed.TenantObjects(t.ns, t.Account)...)
		t.expectCluster(opv1.ReasonResourceConflict, `Service "main-connect"`)
		Consistently(gone[appsv1.Deployment](t, server)).Should(BeTrue())
		Expect(get[corev1.Service](t, server).ResourceVersion).To(Equal(foreign.GetResourceVersion()))
		Expect(t.Requests().Total()).To(BeZero())

		remove(foreign)
		t.podsAvailable(1)
		t.expectCluster(opv1.ReasonConnected)

		By("stopping when the Service is no longer its own")
		t.syncDB()
		edit(t, server, func(s *corev1.Service) { s.OwnerReferences = nil })
		t.expectReason("db", opv1.ReasonSourceNotReady)
		Consistently(t.Requests).Should(Equal(t.Requests()))
	})

	It("reports a pod that the API server refuses", onEnvtest, func() {
		w.start()
		t.inputs()
		create(t.manifest(opv1.KindSecretsCluster, "main", `spec: {connect: {pod: {labels: {"not a key": x}}}}`))
		t.expectCluster(opv1.ReasonResourceRefused, "Deployment", "not a key")
	})

	It("warns when new pods do not come up while an old one answers", func() {
		w.start()
		t.managed("")
		Expect(plane.Kubectl("", "patch", "-n", t.ns, "deployment", server, "--subresource=status", "--type=merge", "-p",
			`{"status":{"conditions":[{"type":"Progressing","status":"False","message":"timed out progressing"}]}}`)).Error().NotTo(HaveOccurred())
		t.expectCluster(opv1.ReasonConnected, "timed out progressing")
		t.expectEvent("Warning RolloutStuck")
	})

	It("has no fixed uid on OpenShift", onEnvtest, func() {
		crd := `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
metadata: {name: securitycontextconstraints.security.openshift.io}, spec: {group: security.openshift.io, scope: Cluster,
  names: {kind: SecurityContextConstraints, plural: securitycontextconstraints},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
		groups := func() (string, error) { return plane.Kubectl("", "get", "--raw", "/apis") }
		Expect(plane.Kubectl(crd, "apply", "-f", "-")).Error().NotTo(HaveOccurred())
		DeferCleanup(func() {
			Expect(plane.Kubectl(crd, "delete", "-f", "-")).Error().NotTo(HaveOccurred())
			Eventually(groups).ShouldNot(ContainSubstring("openshift"))
		})
		Eventually(groups).Should(ContainSubstring("openshift"))
		w.start()
		t.managed("")
		Expect(serverPod().Spec.SecurityContext).To(And(HaveField("RunAsUser", BeNil()), HaveField("RunAsGroup", BeNil()), HaveField("FSGroup", BeNil())))
		expectAdmitted()
	})

	It("serves TLS, and rolls when the certificate changes", func() {
		host := server + "." + t.ns + ".svc"
		cert, key := standin.NewCertificate("elsewhere.example")
		create(testbed.NewSecret(t.ns, "tls", "tls.crt", string(cert), "tls.key", string(key)))
		w.start()
		t.inputs()
		create(t.manifest(opv1.KindSecretsCluster, "main", "spec: {connect: {tls: {secretName: tls}}}"))
		t.expectCluster(opv1.ReasonInvalidCertificate, host)

		issue := func(withCA bool) {
			cert, key := standin.NewCertificate(host)
			Expect(w.connect.ServeTLS(host, cert, key)).To(Succeed())
			edit(t, "tls", func(s *corev1.Secret) {
				if s.Data["tls.crt"], s.Data["tls.key"] = cert, key; withCA {
					s.Data["ca.crt"] = cert
				}
			})
		}
		issue(false)
		t.podsAvailable(1)
		t.syncDB()
		Eventually(now[opv1.SecretsCluster](t, "main")).Should(HaveField("Status.Endpoint", "https://"+host+":8443"))
		Expect(get[corev1.Service](t, server).Spec.Ports).To(ConsistOf(HaveField("Port", int32(8443))))
		before := serverPod()
		Expect(before.Spec.Containers).To(HaveExactElements(
			HaveField("ReadinessProbe.HTTPGet.Scheme", corev1.URISchemeHTTPS), HaveField("ReadinessProbe.HTTPGet.Scheme", corev1.URISchemeHTTP)))
		issue(true)
		Eventually(serverPod).ShouldNot(HaveField("Annotations", before.Annotations))
		t.rotate(two)
	})

	It("goes with its SecretsCluster, and leaves the user's Secrets and the synced ones", onEnvtest, func() {
		w.start()
		t.managed("")
		t.syncDB()
		remove(get[opv1.SecretsCluster](t, "main"))
		Eventually(func() (string, error) {
			return plane.Kubectl("", "get", "-n", t.ns, "deploy,svc,sa,netpol,secret", "-o", "name")
		}).
			Should(Equal("secret/db\nsecret/onepassword-token\nsecret/op-credentials\n"))
		t.expectReason("db", opv1.ReasonSourceNotFound)
	})

	It("is removed when the spec turns to an external one", onEnvtest, func() {
		w.start()
		t.managed("")
		t.BindTo("")
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.External = &opv1.ExternalSpec{URL: w.connect.URL} })
		t.expectCluster(opv1.ReasonConnected)
		Eventually(func() (string, error) {
			return plane.Kubectl("", "get", "-n", t.ns, "deploy,svc,sa,netpol,secret", "-o", "name")
		}).
			ShouldNot(ContainSubstring(server))
	})
})

var _ = Describe("Credentials and tokens", func() {
	BeforeEach(func() { w.start() })

	It("deploys alike from every form of the credentials, and rolls only when they change (connect#62)", func() {
		t.managed("")
		plain, generation := t.data(server)[credentialsKey], get[appsv1.Deployment](t, server).Generation
		encoded := base64.StdEncoding.EncodeToString([]byte(plain))
		for _, form := range []string{encoded, encoded[:76] + "\r\n" + encoded[76:] + "\r\n", "\ufeff" + strings.ReplaceAll(plain, ",", ",\r\n  ")} {
			audit := plane.Audit()
			t.store("op-credentials", credentialsKey, form)
			Eventually(t.requested).WithArguments(audit, "op-credentials").Should(BeTrue())
			t.expectCluster(opv1.ReasonConnected)
			Expect(t.data(server)).To(HaveKeyWithValue(credentialsKey, plain))
		}
		Expect(get[appsv1.Deployment](t, server).Generation).To(Equal(generation))

		rotated := standin.NewCredentials()
		edit(t, "op-credentials", func(s *corev1.Secret) { s.Data = map[string][]byte{"op-session": rotated} })
		Eventually(now[appsv1.Deployment](t, server)).Should(HaveField("Generation", generation+1))
		Expect(t.data(server)).To(HaveKeyWithValue(credentialsKey, string(rotated)))
	})

	It("names what is wrong before it deploys anything, and goes on once it is corrected (connect#18)", onEnvtest, func() {
		create(t.manifest(opv1.KindSecretsCluster, "main", "spec: {}"))
		t.expectCluster(opv1.ReasonSecretNotFound, "onepassword-token")
		create(testbed.NewSecret(t.ns, "onepassword-token", "Token", "ops_"+marker))
		t.expectCluster(opv1.ReasonSecretNotFound, `no key "token"`, `"Token"`)
		t.store("onepassword-token", "token", "ops_"+marker)
		t.expectCluster(opv1.ReasonInvalidToken, "service account")
		t.store("onepassword-token", "token", "OP_CONNECT_TOKEN="+t.Token)
		t.expectCluster(opv1.ReasonInvalidToken, "env file")
		t.store("onepassword-token", "token", t.Token)
		t.expectCluster(opv1.ReasonSecretNotFound, "op-credentials")
		create(testbed.NewSecret(t.ns, "op-credentials", credentialsKey, `{"type": "`+marker+`"}`))
		t.expectCluster(opv1.ReasonInvalidCredentials, "lacks", "encCredentials")
		t.expectEvent("Warning InvalidCredentials")
		Expect(plane.Kubectl("", "get", "-n", t.ns, "deploy,svc,sa,netpol,secret", "-o", "name")).NotTo(ContainSubstring(server))

		t.store("op-credentials", credentialsKey, string(standin.NewCredentials()))
		t.podsAvailable(1)
		t.syncDB()

		By("leaving a running server alone when they break again")
		t.store("op-credentials", credentialsKey, "")
		t.expectCluster(opv1.ReasonInvalidCredentials, "empty")
		edit(t, server, func(s *corev1.Service) {
			s.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "elsewhere.invalid"}
		})
		Eventually(now[corev1.Service](t, server)).Should(HaveField("Spec.Type", corev1.ServiceTypeClusterIP))
		Expect(t.data(server)).To(HaveKeyWithValue(credentialsKey, Not(BeEmpty())))
		t.rotate(two)
	})

	It("uses a new token at once, newline and all, with no restart (sdk#73)", func() {
		t.managed("")
		t.syncDB()
		generation := get[appsv1.Deployment](t, server).Generation
		w.connect.Revoke(t.Token)
		t.expectCluster(opv1.ReasonUnauthorized, "401")
		t.expectReason("db", opv1.ReasonUnauthorized)
		Expect(meta.IsStatusConditionTrue(get[opv1.SecretsCluster](t, "main").Status.Conditions, opv1.ConditionConnectAvailable)).To(BeTrue())
		t.expectPassword(one)

		next := standin.NewToken(time.Time{})
		w.connect.Grant(next, t.Account)
		t.store("onepassword-token", "token", next+"\n")
		t.expectCluster(opv1.ReasonConnected)
		t.rotate(two)
		Expect(get[appsv1.Deployment](t, server).Generation).To(Equal(generation))
	})

	It("warns of a token that is about to expire, and then says that it has (connect#54)", func() {
		expiry := time.Now().Add(6 * time.Second).Truncate(time.Second)
		t.Token = standin.NewToken(expiry)
		w.connect.Grant(t.Token, t.Account)
		t.external("main", t.Account, "refreshInterval: 1h")
		t.item("db", "itemPath: "+dbPath)
		t.expectEvent("Warning TokenExpiring")
		t.expectCluster(opv1.ReasonUnauthorized, "expired")
		t.expectReason("db", opv1.ReasonUnauthorized, "expired")
		Expect(get[opv1.SecretsCluster](t, "main").Status.TokenExpiresAt.Time).To(BeTemporally("==", expiry))
		Expect(w.metric("token_expiry_timestamp_seconds")).To(HaveKeyWithValue(t.ns+"/main", float64(expiry.Unix())))
	})

	It("is not Ready while /health is 200 and reads fail (connect#93)", onEnvtest, func() {
		t.Break(standin.Fault{How: standin.FirstSync})
		t.external("main", t.Account, "")
		t.expectCluster(opv1.ReasonConnectUnavailable)
		Expect(testbed.Fetch(ctx, w.connect.URL+"/health")).Error().NotTo(HaveOccurred())
		t.Heal()
		t.expectCluster(opv1.ReasonConnected)
	})
})

var _ = Describe("A SecretsCluster", func() {
	It("reports a lost link to 1Password in a condition and a metric, while its items stay Synced and say so", func() {
		upstream := func() []metav1.Condition { return get[opv1.SecretsCluster](t, "main").Status.Conditions[3:] }
		w.start()
		t.external("main", t.Account, "")
		t.syncDB()
		t.expectCluster(opv1.ReasonConnected)
		Expect(w.metric("connection_upstream_up")).To(Equal(map[string]float64{t.ns + "/main": 1}))

		w.connect.SetLink(standin.LinkLost)
		t.expectCluster(opv1.ReasonConnected, "lost its link")
		t.expectEvent("Warning UpstreamUnreachable SecretsCluster/main")
		Expect(upstream()).To(ConsistOf(And(HaveField("Type", opv1.ConditionUpstreamAvailable), HaveField("Status", metav1.ConditionFalse))))
		Expect(w.metric("connection_upstream_up")).To(Equal(map[string]float64{t.ns + "/main": 0}))
		t.expectReason("db", opv1.ReasonSynced, "changes do not arrive")
		Expect(withoutEvents(writesDuring(func() {
			w.start()
			Consistently(upstream, 2*time.Second).Should(ConsistOf(HaveField("Status", metav1.ConditionFalse)))
		}))).To(BeEmpty())

		w.connect.SetLink(standin.LinkHidden)
		Eventually(upstream).Should(ConsistOf(HaveField("Reason", opv1.ReasonHealthUnknown)))
		Expect(w.metric("connection_upstream_up")).To(BeEmpty())
		w.connect.SetLink(standin.LinkActive)
		Eventually(upstream).Should(ConsistOf(HaveField("Status", metav1.ConditionTrue)))
		t.expectReason("db", opv1.ReasonSynced, "in step with 1Password")
	})

	It("does not repeat a token that is pasted as the name of a key", func() {
		pasted := standin.NewToken(time.Time{})
		create(testbed.NewSecret(t.ns, "onepassword-token", "token", t.Token), t.manifest(opv1.KindSecretsCluster, "main", "spec: {tokenSecretRef: {key: "+pasted+"}}"))
		w.start()
		t.item("db", "itemPath: "+dbPath)
		t.expectCluster(opv1.ReasonInvalidToken, "This looks like a token")
		t.expectReason("db", opv1.ReasonSourceNotReady, "This looks like a token")
		t.expectEvent("Warning InvalidToken")
		remove(get[opv1.SecretsCluster](t, "main"))
		Expect(w.log.String() + t.everythingButData()).NotTo(ContainSubstring(pasted[40:70]))
	})

	It("sends no token to a host that is not allowed", func() {
		w.settings.AllowedHosts = []string{"*.example"}
		w.start()
		t.external("main", t.Account, "")
		t.expectCluster(opv1.ReasonHostNotAllowed, "127.0.0.1", "--allowed-connect-hosts")
		Consistently(t.Requests).Should(BeZero())
	})

	It("trusts an external server's CA only where it is given", onEnvtest, func() {
		url, ca, err := w.connect.ListenTLS()
		Expect(err).NotTo(HaveOccurred())
		w.start()
		create(testbed.NewSecret(t.ns, "onepassword-token", "token", t.Token), testbed.NewSecret(t.ns, "ca", "ca.crt", "not PEM"),
			t.manifest(opv1.KindSecretsCluster, "main", fmt.Sprintf("spec: {external: {url: %q}}", url)))
		t.expectCluster(opv1.ReasonConnectUnavailable, "certificate")
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.External.CASecretRef = &opv1.SecretKeyRef{Name: "ca"} })
		t.expectCluster(opv1.ReasonInvalidCertificate)
		t.store("ca", "ca.crt", string(ca))
		t.expectCluster(opv1.ReasonConnected)
	})

	It("serves only the vaults on its list", func() {
		other := t.Add("Other", standin.NewItem("db", "password", two))
		w.start()
		t.external("main", t.Account, "vaults: [prod]")
		t.syncDB()
		t.item("named", "itemPath: vaults/Other/items/db")
		t.item("referenced", fmt.Sprintf("data: {p: op://%s/db/password}", other.Vault.ID))
		t.expectReason("named", opv1.ReasonVaultNotAllowed)
		t.expectReason("referenced", opv1.ReasonVaultNotAllowed)
		t.expectCluster(opv1.ReasonConnected)
		Expect(get[opv1.SecretsCluster](t, "main").Status.Vaults).To(HaveValue(BeEquivalentTo(1)))

		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Vaults = []string{other.Vault.ID} })
		t.expectReason("named", opv1.ReasonSynced)
		t.expectReason("db", opv1.ReasonVaultNotAllowed)
		t.expectPassword(one)
	})

	It("does nothing while suspended", func() {
		w.start()
		t.managed("")
		t.syncDB()
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Suspend = true })
		t.expectCluster(opv1.ReasonSuspended)
		t.expectReason("db", opv1.ReasonSourceNotReady, "suspended")
		t.Set("Prod", "db", "password", two)
		remove(get[corev1.ServiceAccount](t, server))
		Consistently(t.Requests).Should(Equal(t.Requests()))
		Expect(gone[corev1.ServiceAccount](t, server)()).To(BeTrue())

		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Suspend = false })
		t.expectPassword(two)
		get[corev1.ServiceAccount](t, server)
	})
})
