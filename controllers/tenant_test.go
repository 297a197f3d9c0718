package controllers_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// tenant is a namespace and its 1Password account.
type tenant struct {
	ns string
	*standin.Account
	db standin.Item
}

type data = map[string]string

func create(objects ...client.Object) {
	GinkgoHelper()
	Expect(plane.Create(ctx, objects...)).To(Succeed())
}

func remove(objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(k8s.Delete(ctx, object)).To(Succeed())
	}
}

type pointerTo[T any] interface {
	*T
	client.Object
}

// get waits for an object.
func get[T any, P pointerTo[T]](n *tenant, name string) P {
	GinkgoHelper()
	object := P(new(T))
	Eventually(func() error { return k8s.Get(ctx, client.ObjectKey{Namespace: n.ns, Name: name}, object) }).Should(Succeed())
	return object
}

// now returns a function that gets an object, to poll with.
func now[T any, P pointerTo[T]](n *tenant, name string) func() P {
	return func() P { return get[T, P](n, name) }
}

// gone returns a function that says whether an object is absent, to poll with.
func gone[T any, P pointerTo[T]](n *tenant, name string) func() bool {
	return func() bool {
		return apierrors.IsNotFound(k8s.Get(ctx, client.ObjectKey{Namespace: n.ns, Name: name}, P(new(T))))
	}
}

func edit[T any, P pointerTo[T]](n *tenant, name string, change func(P)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object := get[T, P](n, name)
		change(object)
		return k8s.Update(ctx, object)
	})).To(Succeed())
}

// parse reads a manifest, for this namespace.
func (n *tenant) parse(manifest string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(manifest), object)).To(Succeed())
	object.SetNamespace(n.ns)
	return object
}

// manifest returns an object of one of our kinds, given the rest of it in YAML's flow style.
func (n *tenant) manifest(kind, name, rest string) *unstructured.Unstructured {
	GinkgoHelper()
	return n.parse(fmt.Sprintf("{apiVersion: onepassword.com/v1, kind: %s, metadata: {name: %s}, %s}", kind, name, rest))
}

// item creates a OnePasswordItem with a spec in YAML's flow style, without its braces.
func (n *tenant) item(name, spec string) {
	GinkgoHelper()
	create(n.manifest(opv1.KindOnePasswordItem, name, "spec: {"+spec+"}"))
}

// syncDB creates the item "db" and waits for its Secret.
func (n *tenant) syncDB() {
	GinkgoHelper()
	n.item("db", "itemPath: "+dbPath)
	n.expectReason("db", opv1.ReasonSynced)
}

// rotate changes the password of dbPath, and waits for it in the Secret "db".
func (n *tenant) rotate(password string) {
	GinkgoHelper()
	n.Set("Prod", "db", "password", password)
	n.expectPassword(password)
}

func (n *tenant) expectPassword(password string) {
	GinkgoHelper()
	Eventually(n.data).WithArguments("db").Should(HaveKeyWithValue("password", password))
}

// data returns a Secret's data, or nil if there is no such Secret.
func (n *tenant) data(name string) data {
	GinkgoHelper()
	found, err := plane.Data(ctx, n.ns, name)
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	return found
}

// expectReason waits for an item's Ready condition at its present generation.
func (n *tenant) expectReason(name, reason string, inMessage ...string) {
	GinkgoHelper()
	var item *opv1.OnePasswordItem
	Eventually(func(g Gomega) {
		item = get[opv1.OnePasswordItem](n, name)
		g.Expect(metav1.Condition(item.Status.Ready())).To(beCondition(item.Generation, reason, inMessage))
	}).Should(Succeed())
	expectHealthForReason(item, reason)
}

// expectCluster does so for the SecretsCluster "main".
func (n *tenant) expectCluster(reason string, inMessage ...string) {
	GinkgoHelper()
	var cluster *opv1.SecretsCluster
	Eventually(func(g Gomega) {
		cluster = get[opv1.SecretsCluster](n, "main")
		ready := ptr.Deref(meta.FindStatusCondition(cluster.Status.Conditions, opv1.ConditionReady), metav1.Condition{})
		g.Expect(ready).To(beCondition(cluster.Generation, reason, inMessage))
		if reason == opv1.ReasonConnected {
			g.Expect(cluster.Status.Conditions).NotTo(ContainElement(HaveField("Reason", opv1.ReasonConnecting)))
		}
	}).Should(Succeed())
	expectHealthForReason(cluster, reason)
}

func beCondition(generation int64, reason string, inMessage []string) types.GomegaMatcher {
	status := metav1.ConditionFalse
	switch reason {
	case opv1.ReasonSynced, opv1.ReasonConnected, opv1.ReasonChangePending:
		status = metav1.ConditionTrue
	case opv1.ReasonConnecting, opv1.ReasonWriting:
		status = metav1.ConditionUnknown
	}
	all := []types.GomegaMatcher{HaveField("Reason", reason), HaveField("Status", status), HaveField("ObservedGeneration", generation)}
	for _, text := range inMessage {
		all = append(all, HaveField("Message", ContainSubstring(text)))
	}
	return And(all...)
}

// inputs creates the two Secrets that a managed server needs.
func (n *tenant) inputs() {
	GinkgoHelper()
	create(testbed.TenantObjects(n.ns, n.Account)[:2]...)
}

// managed creates the SecretsCluster "main" with its two Secrets, and waits for it to be Ready.
func (n *tenant) managed(spec string) {
	GinkgoHelper()
	n.inputs()
	create(n.manifest(opv1.KindSecretsCluster, "main", "spec: {"+spec+"}"))
	n.podsAvailable(1)
	n.expectCluster(opv1.ReasonConnected)
}

func (n *tenant) podsAvailable(pods int) {
	GinkgoHelper()
	Expect(plane.SetAvailable(ctx, n.ns, "main-connect", pods)).To(Succeed())
}

// external creates a SecretsCluster that uses the stand-in directly, with an account's token.
func (n *tenant) external(name string, account *standin.Account, more string) {
	GinkgoHelper()
	create(testbed.NewSecret(n.ns, name+"-token", "token", account.Token), n.manifest(opv1.KindSecretsCluster, name,
		fmt.Sprintf("spec: {tokenSecretRef: {name: %s-token}, external: {url: %q}, %s}", name, w.connect.URL, more)))
}

func (n *tenant) store(secret, key, value string) {
	GinkgoHelper()
	edit(n, secret, func(s *corev1.Secret) { s.Data[key] = []byte(value) })
}

// refreshDB gives the refresh annotation of the item "db" a value, and waits until that is carried out.
func (n *tenant) refreshDB(value string) {
	GinkgoHelper()
	edit(n, "db", func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationRefresh, value) })
	Eventually(now[opv1.OnePasswordItem](n, "db")).Should(HaveField("Status.LastRefresh", value))
}

// runAdvice runs the command that an item's message ends with.
func (n *tenant) runAdvice(name string) {
	GinkgoHelper()
	runCommandIn(get[opv1.OnePasswordItem](n, name).Status.Ready().Message)
}

func runCommandIn(message string) {
	GinkgoHelper()
	_, arguments, found := strings.Cut(message, "with: kubectl ")
	Expect(found).To(BeTrue())
	// The shell splits the words, and takes the time from the spec's clock.
	words, err := testbed.Run(plane.Command("bash", "-c", fmt.Sprintf(`date() { echo %d; }; printf '%%s\n' %s`, time.Now().UnixMilli(), arguments)))
	Expect(err).NotTo(HaveOccurred())
	Expect(plane.Kubectl("", strings.Split(strings.TrimSpace(words), "\n")...)).Error().NotTo(HaveOccurred())
}

// requested reports whether the operator has read or written a Secret since an audit began.
func (n *tenant) requested(audit *testbed.Audit, secret string) bool {
	GinkgoHelper()
	found, err := audit.Requests(func(r testbed.Request) bool {
		return r.Resource() == "secrets" && r.Object.Namespace == n.ns && r.Object.Name == secret
	})
	Expect(err).NotTo(HaveOccurred())
	return len(found) > 0
}

// awaitChecked waits until the running operator has looked at the Secret "db".
func (n *tenant) awaitChecked() {
	GinkgoHelper()
	Eventually(n.requested).WithArguments(w.audit, "db").Should(BeTrue())
}

// polls waits until the account has been polled some more times. It is for specs about the polls themselves.
func (n *tenant) polls(count int) {
	GinkgoHelper()
	want := n.Requests()[standin.ListVaults] + count
	Eventually(func() int { return n.Requests()[standin.ListVaults] }).Should(BeNumerically(">=", want))
}

// events returns the namespace's Events as "TYPE REASON KIND/NAME: MESSAGE".
func (n *tenant) events() []string {
	GinkgoHelper()
	var list corev1.EventList
	Expect(k8s.List(ctx, &list, client.InNamespace(n.ns))).To(Succeed())
	lines := make([]string, len(list.Items))
	for i, e := range list.Items {
		lines[i] = fmt.Sprintf("%s %s %s/%s: %s", e.Type, e.Reason, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Message)
	}
	return lines
}

func (n *tenant) expectEvent(pattern string) {
	GinkgoHelper()
	Eventually(n.events).Should(ContainElement(MatchRegexp(pattern)))
}

// everythingButData is all in the namespace that the operator may have written, less the Secrets' data.
func (n *tenant) everythingButData() string {
	GinkgoHelper()
	secrets := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	all := n.events()
	for _, list := range []client.ObjectList{secrets, &opv1.OnePasswordItemList{}, &opv1.OnePasswordPushList{}, &opv1.SecretsClusterList{}, &appsv1.DeploymentList{}} {
		Expect(k8s.List(ctx, list, client.InNamespace(n.ns))).To(Succeed())
		text, err := json.Marshal(list)
		Expect(err).NotTo(HaveOccurred())
		all = append(all, string(text))
	}
	return strings.Join(all, "\n")
}

// refuse installs an admission policy for this namespace that refuses the requests for which a CEL
// expression holds, and waits until it refuses the probe. It returns the function that removes it.
func (n *tenant) refuse(resource, when, message string, probe func() error) func() {
	GinkgoHelper()
	manifests := fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [%[2]s]}]
  validations: [{expression: %[3]q, messageExpression: %[4]q}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, n.ns, resource, "!("+when+")", message)
	Expect(plane.Kubectl(manifests, "apply", "-f", "-")).Error().NotTo(HaveOccurred())
	Eventually(probe).Should(MatchError(ContainSubstring("ValidatingAdmissionPolicy")))
	return func() {
		GinkgoHelper()
		Expect(plane.Kubectl(manifests, "delete", "-f", "-")).Error().NotTo(HaveOccurred())
	}
}

// dryRun returns a probe that tries to create an object.
func dryRun(object client.Object) func() error {
	return func() error { return k8s.Create(ctx, object.DeepCopyObject().(client.Object), client.DryRunAll) }
}
