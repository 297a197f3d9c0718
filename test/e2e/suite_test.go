// Package e2e tests the built binary and the ways to install it, from the outside. Run it with
// `make test-e2e`. Each container of specs has a control plane of its own, on loopback. Two run at once, so
// one must be Serial if it writes to the repository, as to dist/, or inspects bin/ or the machine's processes.
package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const dbPath = "vaults/Prod/items/Postgres"

var (
	ctx     = context.Background()
	plane   *testbed.ControlPlane
	connect *standin.Server
)

func TestE2E(t *testing.T) {
	log.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "End to end")
}

// startPlane gives the current container an empty control plane and a stand-in.
func startPlane() {
	GinkgoHelper()
	var err error
	plane, err = testbed.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	connect = standin.New()
	Expect(connect.Listen()).To(Succeed())
	DeferCleanup(connect.Close)
}

func run(name string, args ...string) string {
	GinkgoHelper()
	out, err := testbed.Run(plane.Command(name, args...))
	Expect(err).NotTo(HaveOccurred(), out)
	return out
}

func kubectl(args ...string) string {
	GinkgoHelper()
	return run(testbed.Path("bin", "k8s", "kubectl"), args...)
}

func create(objects ...client.Object) {
	GinkgoHelper()
	Expect(plane.Create(ctx, objects...)).To(Succeed())
}

// may reports whether the operator of an install has a right in a namespace, or with "" in all.
func may(install, verb, resource, namespace string) bool {
	where := "--namespace=" + namespace
	if namespace == "" {
		where = "--all-namespaces"
	}
	// kubectl exits with 1 where the answer is no.
	answer, _ := plane.Kubectl("", "auth", "can-i", verb, resource, where, "--as=system:serviceaccount:"+install+":"+testbed.OperatorName)
	return strings.TrimSpace(answer) == "yes"
}

// objects reads a stream of manifests as JSON by KIND/NAMESPACE/NAME. It leaves out what may differ between
// the routes: the order of a Deployment's variables, and Helm's annotation that keeps a CRD.
func objects(manifests string) map[string]string {
	GinkgoHelper()
	found := map[string]string{}
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return found
		}
		Expect(err).NotTo(HaveOccurred())
		if object.GetKind() == "" {
			continue
		}
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "helm.sh/resource-policy")
		text, err := object.MarshalJSON()
		if object.GetKind() == "Deployment" {
			var deployment appsv1.Deployment
			Expect(yaml.UnmarshalStrict(text, &deployment)).To(Succeed())
			slices.SortFunc(deployment.Spec.Template.Spec.Containers[0].Env, func(a, b corev1.EnvVar) int { return strings.Compare(a.Name, b.Name) })
			text, err = json.Marshal(deployment)
		}
		Expect(err).NotTo(HaveOccurred())
		found[object.GetKind()+"/"+object.GetNamespace()+"/"+object.GetName()] = string(text)
	}
}

func expectSameObjects(got, want map[string]string) {
	GinkgoHelper()
	Expect(slices.Collect(maps.Keys(got))).To(ConsistOf(slices.Collect(maps.Keys(want))))
	for key := range want {
		Expect(got[key]).To(Equal(want[key]), key)
	}
}

// operator is the built binary, run as a kubelet would run the operator's pod.
type operator struct {
	*testbed.Process
	metrics, probes string
}

// runInstalled runs the Deployment that an install has put in a namespace.
func runInstalled(namespace string, moreEnv ...string) *operator {
	GinkgoHelper()
	deployment := &appsv1.Deployment{}
	Expect(plane.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: testbed.OperatorName}, deployment)).To(Succeed())
	return runPod(namespace, deployment.Spec.Template, moreEnv...)
}

// runPod keeps the pod's arguments and variables, but for its ports and the way to the cluster's Services.
func runPod(namespace string, pod corev1.PodTemplateSpec, moreEnv ...string) *operator {
	GinkgoHelper()
	container := pod.Spec.Containers[0]
	Expect(container.Command).To(ConsistOf("/manager"))
	o := testbed.Operator{Namespace: namespace, Env: []string{"CLUSTER_PROXY=" + connect.URL}}
	for _, variable := range container.Env {
		o.Env = append(o.Env, variable.Name+"="+resolve(namespace, pod, variable))
	}
	metrics, metricsErr := testbed.FreeAddress()
	probes, probesErr := testbed.FreeAddress()
	Expect(errors.Join(metricsErr, probesErr)).To(Succeed())
	for _, arg := range container.Args {
		o.Args = append(o.Args, strings.NewReplacer("=:8443", "="+metrics, "=:8081", "="+probes).Replace(arg))
	}
	o.Env = append(o.Env, moreEnv...)
	return &operator{Process: start(o), metrics: metrics, probes: probes}
}

func start(o testbed.Operator) *testbed.Process {
	GinkgoHelper()
	process, err := plane.StartOperator(o)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		_ = process.Stop()
		GinkgoWriter.Print(onFailure(process.Log.String()))
	})
	return process
}

func onFailure(text string) string {
	if !CurrentSpecReport().Failed() {
		return ""
	}
	return text[max(0, len(text)-5000):]
}

func resolve(namespace string, pod corev1.PodTemplateSpec, variable corev1.EnvVar) string {
	GinkgoHelper()
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value
	case from.ResourceFieldRef != nil:
		Expect(from.ResourceFieldRef.Resource).To(Equal("limits.memory"))
		return pod.Spec.Containers[0].Resources.Limits.Memory().AsDec().String()
	case from.SecretKeyRef != nil:
		data, err := plane.Data(ctx, namespace, from.SecretKeyRef.Name)
		Expect(err).NotTo(HaveOccurred())
		return data[from.SecretKeyRef.Key]
	case from.FieldRef.FieldPath == "metadata.namespace":
		return namespace
	default:
		Expect(from.FieldRef.FieldPath).To(Equal("metadata.annotations['olm.targetNamespaces']"))
		return pod.Annotations["olm.targetNamespaces"]
	}
}

// newTenant creates a namespace with a SecretsCluster and the item "db", whose password is its name.
func newTenant(namespace string) *standin.Account {
	GinkgoHelper()
	account := connect.NewAccount()
	account.Add("Prod", standin.NewItem("Postgres", "password", namespace))
	Expect(client.IgnoreAlreadyExists(plane.Create(ctx, testbed.NewNamespace(namespace)))).To(Succeed())
	create(append(testbed.TenantObjects(namespace, account), testbed.NewItem(namespace, "db", dbPath))...)
	return account
}

// shareFrom gives the operator's namespace the Secrets of a managed server, and a tenant the item "shared".
func shareFrom(namespace, tenant string) {
	GinkgoHelper()
	account := connect.NewAccount()
	account.Add("Prod", standin.NewItem("Postgres", "password", "from "+namespace))
	item := testbed.NewItem(tenant, "shared", dbPath)
	item.Spec.SecretsClusterRef = &opv1.SecretsClusterRef{Name: "default", Shared: true}
	create(append(testbed.TenantObjects(namespace, account)[:2], item)...)
	account.BindTo("default-connect." + namespace + ".svc")
}

// expectShared plays the kubelet for the shared server, and waits for the Secret of shareFrom.
func expectShared(namespace, tenant string) {
	GinkgoHelper()
	Expect(plane.SetAvailable(ctx, namespace, "default-connect", 1)).To(Succeed())
	Expect(plane.AwaitValue(ctx, tenant, "shared", "password", "from "+namespace)).To(Succeed())
}

// expectSharing shares a managed SecretsCluster with a tenant, and checks that it serves there.
func expectSharing(namespace, tenant string) {
	GinkgoHelper()
	shareFrom(namespace, tenant)
	create(&opv1.SecretsCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"},
		Spec:       opv1.SecretsClusterSpec{ShareWith: &opv1.ShareWith{Namespaces: []string{tenant}}},
	})
	expectShared(namespace, tenant)
}

// expectSynced plays the kubelet for a tenant's server, and waits for its Secret.
func expectSynced(namespace string) {
	GinkgoHelper()
	Expect(plane.SetAvailable(ctx, namespace, "main-connect", 1)).To(Succeed())
	expectPassword(namespace, namespace)
}

func expectPassword(namespace, password string) {
	GinkgoHelper()
	Expect(plane.AwaitValue(ctx, namespace, "db", "password", password)).To(Succeed())
}

// webSpec returns the spec of a namespace's Deployment "web".
func webSpec(namespace string) appsv1.DeploymentSpec {
	GinkgoHelper()
	web := &appsv1.Deployment{}
	Expect(plane.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "web"}, web)).To(Succeed())
	return web.Spec
}

// expectRollout waits until "web" has rolled for a password, and returns its annotation. It looks for that password's
// revision, since the rollout for an earlier one, such as the Secret's first, may still be on its way.
func expectRollout(namespace, password string) string {
	GinkgoHelper()
	expectPassword(namespace, password)
	secret := &corev1.Secret{}
	Expect(plane.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "db"}, secret)).To(Succeed())
	rolled := "db=" + secret.Annotations[opv1.AnnotationRevision]
	Eventually(webSpec).WithArguments(namespace).
		Should(HaveField("Template.Annotations", HaveKeyWithValue(opv1.AnnotationRollout, rolled)))
	return rolled
}

func names(args ...string) func() []string {
	return func() []string { return strings.Fields(kubectl(append([]string{"get", "--output=name"}, args...)...)) }
}

// clusterScoped lists the cluster roles and bindings of all installs.
var clusterScoped = names("clusterroles,clusterrolebindings", "--selector=app.kubernetes.io/name=secretscluster")
