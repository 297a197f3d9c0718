package controllers_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// rival is another controller, which applies a merge patch whenever an object lacks what it wants. It returns
// the function that stops it.
func (n *tenant) rival(list client.ObjectList, name, patch string, content func(client.Object) bool) func() {
	GinkgoHelper()
	watching, err := client.NewWithWatch(plane.Config, client.Options{Scheme: k8s.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	changes, err := watching.Watch(ctx, list, client.InNamespace(n.ns), client.MatchingFields{"metadata.name": name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	Expect(err).NotTo(HaveOccurred())
	var running sync.WaitGroup
	running.Go(func() {
		for change := range changes.ResultChan() {
			if object, ok := change.Object.(client.Object); ok && !content(object) {
				// It may be deleted meanwhile.
				_ = k8s.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner("rival"))
			}
		}
	})
	stop := func() {
		changes.Stop()
		running.Wait()
	}
	DeferCleanup(stop)
	return stop
}

// rivalKey is the key that rivalForSecret keeps adding.
const rivalKey = "theirs"

func (n *tenant) rivalForSecret(name string) func() {
	GinkgoHelper()
	return n.rival(&corev1.SecretList{}, name, `{"stringData":{"`+rivalKey+`":"x"}}`, func(o client.Object) bool {
		return o.(*corev1.Secret).Data[rivalKey] != nil
	})
}

func count(writes []string, write string) int {
	return len(slices.DeleteFunc(slices.Clone(writes), func(w string) bool { return w != write }))
}

var _ = Describe("Another writer", func() {
	It("that keeps adding a key is named, slows the repairs down, and delays no rotation (eso#3817)", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
		t.syncDB()
		var stop func()
		Expect(len(writesDuring(func() {
			stop = t.rivalForSecret("db")
			t.expectReason("db", opv1.ReasonSecretContested, `field manager "rival"`, "writePolicy: Merge")
			Consistently(now[opv1.OnePasswordItem](t, "db"), 4*time.Second).Should(HaveField("Status.Conditions", ConsistOf(HaveField("Reason", opv1.ReasonSecretContested))))
		}))).To(BeNumerically("<=", 20))

		By("writing a change at once, and putting back the Secret if it is deleted")
		Expect(count(writesDuring(func() { t.rotate(two) }), "update secrets db")).To(BeNumerically("<=", 2))
		t.expectRollouts(map[app]int64{web: 1})
		stop()
		remove(get[corev1.Secret](t, "db"))
		t.expectReason("db", opv1.ReasonSynced)
		Expect(t.data("db")).To(Equal(data{"username": "app", "password": two}))
	})

	It("keeps its labels and annotations on a managed server's pods", func() {
		w.start()
		t.managed("connect: {pod: {annotations: {ours: x}}}")
		t.rival(&appsv1.DeploymentList{}, server, `{"spec":{"template":{"metadata":{"labels":{"theirs":"x"},"annotations":{"theirs":"x"}}}}}`,
			func(o client.Object) bool { return o.(*appsv1.Deployment).Spec.Template.Annotations["theirs"] != "" })
		Eventually(now[appsv1.Deployment](t, server)).Should(HaveField("Generation", int64(2)))
		Consistently(now[appsv1.Deployment](t, server)).Should(HaveField("Generation", int64(2)))
		edit(t, "main", func(c *opv1.SecretsCluster) { c.Spec.Connect = nil })
		Eventually(serverPod).Should(And(HaveField("Labels", HaveKey("theirs")), HaveField("Annotations", And(HaveKey("theirs"), Not(HaveKey("ours"))))))
	})

	It("that keeps changing a managed server's object is reported", func() {
		w.start()
		t.managed("")
		var stop func()
		Expect(count(writesDuring(func() {
			stop = t.rival(&appsv1.DeploymentList{}, server, `{"spec":{"replicas":3}}`, func(o client.Object) bool { return *o.(*appsv1.Deployment).Spec.Replicas == 3 })
			t.expectCluster(opv1.ReasonResourceConflict, `keeps changing Deployment "main-connect"`)
		}), "update deployments "+server)).To(BeNumerically("<=", 12))
		stop()
		t.expectCluster(opv1.ReasonConnected)
	})

	It("that mutates each write of a managed server causes no loop, and hides no edit", func() {
		var writes atomic.Int32
		// As a mutating policy would, with a result that differs each time.
		w.start()
		w.intercept(only(func(r *http.Request) bool {
			return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/deployments")
		}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			body, err := io.ReadAll(r.Body)
			body = bytes.ReplaceAll(body, []byte("connect-api:1.8.2"), fmt.Appendf(nil, "connect-api:%05d", writes.Load()+1))
			r = r.Clone(r.Context())
			r.Body = io.NopCloser(bytes.NewReader(body))
			response, sendErr := next.RoundTrip(r)
			// A write that was based on a lagging cache is refused, and does not count.
			if sendErr == nil && response.StatusCode < http.StatusBadRequest {
				writes.Add(1)
			}
			return response, errors.Join(err, sendErr)
		}))
		t.managed("")
		t.podsAvailable(2)
		Consistently(writes.Load).Should(BeEquivalentTo(1))
		edit(t, server, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[1].Image = "edited" })
		Eventually(serverPod).Should(HaveField("Spec.Containers", HaveExactElements(HaveField("Image", HaveSuffix(":00002")), HaveField("Image", HaveSuffix(":1.8.2")))))
	})

	DescribeTable("that points the Service elsewhere gets no token while the repair fails", func(fault interceptor, reason string) {
		w.start()
		t.managed("")
		t.syncDB()
		w.intercept(only(requests(http.MethodPut, "/services/"+server), fault))
		edit(t, server, func(s *corev1.Service) { s.Spec.Selector = data{"app": "elsewhere"} })
		Eventually(w.metric).WithArguments("connection_up").Should(HaveKeyWithValue(t.ns+"/main", 0.0))
		Eventually(w.connect.Connections).Should(BeZero())
		before := t.Requests()
		t.expectCluster(reason)
		t.expectReason("db", opv1.ReasonSourceNotReady)
		Expect(t.Requests()).To(Equal(before))
		w.intercept(nil)
		t.rotate(two)
	},
		Entry("by a refusal", interceptor(refusal), opv1.ReasonResourceRefused),
		Entry("with no connection", interceptor(cutOff), opv1.ReasonWriteFailed),
		Entry("with no answer", interceptor(hang), opv1.ReasonWriteFailed),
	)
})

func refusal(r *http.Request, _ http.RoundTripper) (*http.Response, error) {
	reply := httptest.NewRecorder()
	http.Error(reply, "no "+r.Method, http.StatusForbidden)
	return reply.Result(), nil
}
