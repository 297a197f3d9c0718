package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"

	sdk "github.com/1password/onepassword-sdk-go"
	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
)

// answer is a reply, or without a status a network error.
type answer struct {
	status   int
	location string
	body     io.Reader
}

// refuser answers every request within the process.
type refuser struct {
	requests int
	answer
}

func (r *refuser) RoundTrip(*http.Request) (*http.Response, error) {
	if r.requests++; r.status == 0 {
		return nil, errors.New("the network is down")
	}
	return &http.Response{StatusCode: r.status, Header: http.Header{"Location": {r.location}}, Body: io.NopCloser(cmp.Or[io.Reader](r.body, http.NoBody))}, nil
}

// It is one test, since the process has one core, which its end destroys. It is not parallel for that reason too.
func TestTheRealCore(t *testing.T) {
	g, network, token := NewWithT(t), &refuser{}, fakesdk.New().Token
	gateway, err := New(Options{ServiceAccount: token, DailyRequests: 100_000, Transport: network})
	g.Expect(err).NotTo(HaveOccurred())
	tryToSignIn := func() wire.Problem {
		gateway.account.pause(nil)
		return gateway.account.call(listVaults, func(context.Context, *sdk.Client) error { return errors.New("it has signed in") }).Kind
	}
	heartbeat := func() int {
		recorder := httptest.NewRecorder()
		gateway.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/heartbeat", nil))
		return recorder.Code
	}

	failures := []answer{
		{}, {status: http.StatusOK, body: iotest.ErrReader(io.ErrUnexpectedEOF)},
		{status: http.StatusFound, location: "https://my.1password.com/loop"}, {status: http.StatusFound, location: "::"},
	}
	for i := range 1000 {
		network.answer = failures[i%len(failures)]
		g.Expect(tryToSignIn()).To(Equal(wire.Unreachable), "failure %d", i)
	}
	for status, want := range map[int]wire.Problem{http.StatusUnauthorized: wire.SignInRefused, http.StatusTooManyRequests: wire.RateLimited} {
		network.answer = answer{status: status}
		g.Expect(tryToSignIn()).To(Equal(want))
	}
	g.Expect(heartbeat()).To(Equal(http.StatusOK))
	g.Expect(gateway.account.budget().Used).To(And(Equal(network.requests), BeNumerically(">=", 1000)))

	// Without the shield, the same failures destroy the core.
	network.answer, http.DefaultClient.Transport = answer{}, network
	defer func() { http.DefaultClient.Transport = shield{} }()
	for i := 0; i < 100 && heartbeat() == http.StatusOK; i++ {
		tryToSignIn()
	}
	g.Expect(heartbeat()).To(Equal(http.StatusInternalServerError))
}
