package controllers_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// interceptor answers a request of the operator in place of the API server, or passes it on to next.
type interceptor func(r *http.Request, next http.RoundTripper) (*http.Response, error)

type interceptedTransport struct {
	world *world
	next  http.RoundTripper
}

func (t interceptedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if intercept := t.world.interceptor.Load(); intercept != nil && *intercept != nil {
		return (*intercept)(r, t.next)
	}
	return t.next.RoundTrip(r)
}

// intercept replaces the interceptor. With nil, all requests get through.
func (w *world) intercept(i interceptor) { w.interceptor.Store(&i) }

// only limits an interceptor to some requests.
func only(matches func(*http.Request) bool, i interceptor) interceptor {
	return func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if matches(r) {
			return i(r, next)
		}
		return next.RoundTrip(r)
	}
}

// requests matches a method and the end of a path, except in dry runs.
func requests(method, pathEnd string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return r.Method == method && strings.HasSuffix(r.URL.Path, pathEnd) && !r.URL.Query().Has("dryRun")
	}
}

// creates matches the creation of a Secret, except in dry runs.
func creates(name string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		if !requests(http.MethodPost, "/secrets")(r) {
			return false
		}
		body, err := r.GetBody()
		Expect(err).NotTo(HaveOccurred())
		encoded, err := io.ReadAll(body)
		Expect(err).NotTo(HaveOccurred())
		secret := &corev1.Secret{}
		return runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), encoded, secret) == nil && secret.Name == name
	}
}

var errCutOff = errors.New("cut off by the test")

// cutOff fails a request as a crash or a broken network would.
func cutOff(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, errCutOff }

// loseReply lets the API server carry out a request, and then fails it.
func loseReply(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	if response, err := next.RoundTrip(r); err == nil {
		_ = response.Body.Close()
	}
	return nil, errCutOff
}

func hang(r *http.Request, _ http.RoundTripper) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

// startWithLag is start, with a cache that learns nothing of one resource while the returned freezer is frozen.
func (w *world) startWithLag(resource string) *freezer {
	GinkgoHelper()
	watches := &freezer{}
	w.startWith(only(requests(http.MethodGet, "/"+resource), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && r.URL.Query().Has("watch") {
			response.Body = freezableBody{response.Body, watches}
		}
		return response, err
	}))
	DeferCleanup(watches.thaw)
	return watches
}

type freezableBody struct {
	io.ReadCloser
	*freezer
}

func (b freezableBody) Read(p []byte) (int, error) {
	defer b.wait()
	return b.ReadCloser.Read(p)
}

// answer replies with an error whose message quotes a value, as the API server's may.
func answer(code int, reason metav1.StatusReason) interceptor {
	return answerWith(code, reason, "failed for "+one)
}

// overQuota is for a request that holds no value.
var overQuota = answerWith(http.StatusForbidden, metav1.StatusReasonForbidden, "exceeded quota")

func answerWith(code int, reason metav1.StatusReason, message string) interceptor {
	return func(*http.Request, http.RoundTripper) (*http.Response, error) {
		reply := httptest.NewRecorder()
		reply.Header().Set("Content-Type", "application/json")
		reply.WriteHeader(code)
		err := json.NewEncoder(reply).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code), Reason: reason,
			Message: message,
		})
		return reply.Result(), err
	}
}

var internalError = answer(http.StatusInternalServerError, metav1.StatusReasonInternalError)
