package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

type permission struct {
	ServiceAccountName string
	Rules              []rbacv1.PolicyRule
}

type installMode struct {
	Type      string
	Supported bool
}

// csv is what these specs need of a ClusterServiceVersion.
type csv struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Icon          []struct{ Base64Data string }
		InstallModes  []installMode
		RelatedImages []struct{ Image string }
		Install       struct {
			Spec struct {
				Permissions, ClusterPermissions []permission
				Deployments                     []struct{ Spec appsv1.DeploymentSpec }
			}
		}
		CustomResourceDefinitions struct {
			Owned []struct {
				Name                               string
				SpecDescriptors, StatusDescriptors []struct{ Path string }
			}
		}
	}
}

// grant creates a role and its binding as OLM does: in a namespace, or with "" for the whole cluster.
func grant(name, namespace, operatorNamespace string, p permission) {
	GinkgoHelper()
	meta := metav1.ObjectMeta{Name: name, Namespace: namespace}
	subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: operatorNamespace, Name: p.ServiceAccountName}}
	if namespace == "" {
		create(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: p.Rules},
			&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, Subjects: subjects})
		return
	}
	create(&rbacv1.Role{ObjectMeta: meta, Rules: p.Rules},
		&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}, Subjects: subjects})
}

// OLM itself cannot run here, so these specs do its part.
var _ = Describe("The OLM bundle", Ordered, Serial, func() {
	var bundle csv
	BeforeAll(func() {
		startPlane()
		text, err := os.ReadFile(testbed.Path("bundle", "manifests", "secretscluster.clusterserviceversion.yaml"))
		Expect(err).NotTo(HaveOccurred())
		Expect(yaml.Unmarshal(text, &bundle)).To(Succeed())
		for _, crd := range []string{"onepassworditems", "onepasswordpushes", "secretsclusters"} {
			kubectl("apply", "-f", "bundle/manifests/onepassword.com_"+crd+".yaml")
		}
		kubectl("wait", "--for=condition=Established", "crd", "--all")
	})

	DescribeTable("syncs its own examples, with rights in its targets only", func(mode, namespace, targets string) {
		Expect(bundle.Spec.InstallModes).To(ContainElement(installMode{mode, true}))
		install, watched := bundle.Spec.Install.Spec, strings.Split(targets, ",")
		tenants := slices.Clone(watched)
		if targets == "" {
			tenants = []string{"anywhere"}
		}
		for _, name := range slices.Compact(append([]string{namespace}, tenants...)) {
			create(testbed.NewNamespace(name))
		}
		create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: testbed.OperatorName}})
		for i, p := range install.ClusterPermissions {
			grant(fmt.Sprint(namespace, "-cluster-", i), "", namespace, p)
		}
		for i, p := range install.Permissions {
			for _, where := range slices.Compact(append([]string{namespace}, watched...)) {
				grant(fmt.Sprint(namespace, "-", i), where, namespace, p)
			}
		}
		pod := *install.Deployments[0].Spec.Template.DeepCopy()
		pod.Annotations = map[string]string{"olm.targetNamespaces": targets}
		op := runPod(namespace, pod)

		var examples []json.RawMessage
		Expect(json.Unmarshal([]byte(bundle.Metadata.Annotations["alm-examples"]), &examples)).To(Succeed())
		for _, tenant := range tenants {
			account := connect.NewAccount()
			account.Add("Prod", standin.NewItem("Postgres", "password", tenant))
			create(testbed.TenantObjects(tenant, account)[:2]...)
			for _, example := range examples {
				Expect(plane.Kubectl(string(example), "apply", "-n", tenant, "-f", "-")).Error().NotTo(HaveOccurred())
			}
			expectSynced(tenant)
		}
		// In OwnNamespace mode there is no other namespace to share with.
		if tenants[0] != namespace {
			expectSharing(namespace, tenants[0])
		}
		Expect(may(namespace, "get", "secrets", "default")).To(Equal(targets == ""))
		Expect(op.Log.String()).NotTo(ContainSubstring("forbidden"))
	},
		Entry("OwnNamespace", "OwnNamespace", "own", "own"),
		Entry("SingleNamespace", "SingleNamespace", "single", "s"),
		Entry("MultiNamespace", "MultiNamespace", "multi", "m1,m2"),
		Entry("AllNamespaces", "AllNamespaces", "all", ""),
	)

	It("says that it may not take its lease, and is not ready, as OLM v1 installs it for a single namespace", func() {
		const namespace, target = "v1-single", "v1-target"
		install := bundle.Spec.Install.Spec
		create(testbed.NewNamespace(namespace), testbed.NewNamespace(target),
			&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: testbed.OperatorName}})
		grantAll := func(where string) {
			for i, p := range install.Permissions {
				grant(fmt.Sprint(namespace, "-", i), where, namespace, p)
			}
		}
		grantAll(target)
		pod := *install.Deployments[0].Spec.Template.DeepCopy()
		pod.Annotations = map[string]string{"olm.targetNamespaces": target}
		op := runPod(namespace, pod)
		Eventually(op.Log.String).Should(ContainSubstring("may not take its Lease " + namespace + "/"))
		ready := func(op *operator) (string, error) { return testbed.Fetch(ctx, "http://"+op.probes+"/readyz") }
		_, err := ready(op)
		Expect(err).To(MatchError(ContainSubstring("500")))
		Expect(testbed.Fetch(ctx, "http://"+op.probes+"/healthz")).To(Equal("ok"), "a restart would not help")

		grantAll(namespace)
		Eventually(ready).WithArguments(op).Should(Equal("ok"))
		Eventually(ready).WithArguments(runPod(namespace, pod)).Should(Equal("ok"), "a replica that waits for the leader is ready")
	})

	It("brings the roles for users and for Prometheus, which OLM v1 does not make", func() {
		for _, role := range []string{"edit", "view", "metrics-reader"} {
			kubectl("apply", "-f", "bundle/manifests/"+system+"-secretscluster-"+role+"_rbac.authorization.k8s.io_v1_clusterrole.yaml")
		}
		Expect(plane.StartControllerManager("clusterrole-aggregation")).To(Succeed())
		kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
		kubectl("create", "clusterrolebinding", "scraper", "--clusterrole="+system+"-secretscluster-metrics-reader", "--user=scraper")
		Eventually(plane.Kubectl).WithArguments("", "auth", "can-i", "create", "onepassworditems", "--as=editor").Should(HavePrefix("yes"))
		kubectl("auth", "can-i", "get", "/metrics", "--as=scraper")
	})

	It("is labelled for each platform that the image is built for", func() {
		makefile, err := os.ReadFile(testbed.Path("Makefile"))
		Expect(err).NotTo(HaveOccurred())
		want := map[string]string{"operatorframework.io/os.linux": "supported"}
		for _, platform := range regexp.MustCompile(`linux/(\w+)`).FindAllStringSubmatch(string(makefile), -1) {
			want["operatorframework.io/arch."+platform[1]] = "supported"
		}
		Expect(bundle.Metadata.Labels).To(Equal(want))
	})

	It("lists every image for a mirror, has our icon, and describes only fields that exist", func() {
		container := bundle.Spec.Install.Spec.Deployments[0].Spec.Template.Spec.Containers[0]
		images := []string{container.Image}
		for _, variable := range container.Env {
			if strings.HasPrefix(variable.Name, "RELATED_IMAGE_") {
				images = append(images, variable.Value)
			}
		}
		Expect(images).To(HaveLen(4))
		Expect(container.Env).To(ContainElement(corev1.EnvVar{Name: "RELATED_IMAGE_GATEWAY", Value: container.Image}))
		Expect(bundle.Spec.RelatedImages).To(And(HaveLen(3), HaveEach(HaveField("Image", BeElementOf(images)))))
		Expect(os.ReadFile(testbed.Path("config", "manifests", "icon.svg"))).To(
			WithTransform(base64.StdEncoding.EncodeToString, Equal(bundle.Spec.Icon[0].Base64Data)))

		Expect(bundle.Spec.CustomResourceDefinitions.Owned).To(HaveLen(3))
		for _, crd := range bundle.Spec.CustomResourceDefinitions.Owned {
			kind, _, _ := strings.Cut(crd.Name, ".")
			for part, descriptors := range map[string][]struct{ Path string }{"spec": crd.SpecDescriptors, "status": crd.StatusDescriptors} {
				Expect(descriptors).NotTo(BeEmpty())
				for _, d := range descriptors {
					kubectl("explain", kind+"."+part+"."+d.Path)
				}
			}
		}
	})

	It("is generated without a change to its sources, and gives a catalog", func() {
		before := checksums()
		runMake("bundle", "catalog")
		Expect(checksums()).To(Equal(before))
		Expect(os.ReadFile(testbed.Path("dist", "catalog", "secretscluster", "catalog.yaml"))).To(And(
			ContainSubstring("schema: olm.package"), ContainSubstring("- name: "+bundle.Metadata.Name), ContainSubstring("operator-bundle:v"),
			ContainSubstring("kind: SecretsCluster"), ContainSubstring("connect-sync")))
	})
})
