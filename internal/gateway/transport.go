package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/secretscluster/operator/internal/credentials"
)

// The SDK sends its requests through http.DefaultClient, with the context of the call. Any error from there damages
// its core, and 22 destroy it. So it gets a status in place of each error, and a body that cannot fail.

const (
	requestTimeout = 30 * time.Second
	// maxReply is the size at which the core's own reading fails.
	maxReply = 50 << 20
)

func init() { http.DefaultClient.Transport = shield{} }

// call is one call of the SDK.
type call struct {
	account *account
	// requests counts what was sent, and status and cause describe the last.
	requests, status int
	cause            error
	overBudget       bool
}

type callKey struct{}

type shield struct{}

func (shield) RoundTrip(request *http.Request) (*http.Response, error) {
	c, ours := request.Context().Value(callKey{}).(*call)
	if !ours && !credentials.IsOnePasswordHost(request.URL.Hostname()) {
		return http.DefaultTransport.RoundTrip(request)
	}
	response := &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{}, Body: http.NoBody, Request: request}
	if !ours {
		// It would not be counted.
		return response, nil
	}
	c.cause = c.send(request, response)
	if c.overBudget {
		response.StatusCode = http.StatusTooManyRequests
	}
	c.status = response.StatusCode
	return response, nil
}

// send fills in the response only once all of it has arrived.
func (c *call) send(request *http.Request, into *http.Response) error {
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	// This client follows redirects, so that the SDK's never does.
	response, err := (&http.Client{Transport: c}).Do(request.WithContext(ctx))
	if err != nil {
		// The wrapper repeats the URL.
		return errors.Unwrap(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if err == nil {
		response.Header.Del("Location")
		into.StatusCode, into.Header, into.Body = response.StatusCode, response.Header, io.NopCloser(bytes.NewReader(body))
	}
	return err
}

// RoundTrip counts each real request.
func (c *call) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" || !credentials.IsOnePasswordHost(request.URL.Hostname()) {
		return nil, errors.New("a redirect leads away from 1Password")
	}
	if err := c.account.spend(); err != nil {
		c.overBudget = errors.Is(err, errUsedUp)
		return nil, err
	}
	c.requests++
	return c.account.transport.RoundTrip(request)
}
