package connect

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/1Password/connect-sdk-go/connect"
	"github.com/opentracing/opentracing-go"
)

// The SDK always uses http.DefaultClient and takes no context. So each call gets an SDK client whose base
// URL is scheme://CALL, and the default transport hands that private scheme to bridge, which finds the
// call's context and connection. Other traffic on the default transport is not touched.
const scheme = "secretscluster-connect"

const userAgent = "secretscluster"

var (
	calls    sync.Map // call number → *call
	lastCall atomic.Uint64

	install = sync.OnceFunc(func() {
		// Without a registered tracer, the SDK starts a Jaeger one that sends to localhost.
		if !opentracing.IsGlobalTracerRegistered() {
			opentracing.SetGlobalTracer(opentracing.NoopTracer{})
		}
		http.DefaultTransport.(*http.Transport).RegisterProtocol(scheme, bridge{})
	})
)

// call is one request to Connect.
type call struct {
	ctx    context.Context
	client *Client
	op     operation

	status int
	body   *cappedBody
	err    *Error
}

// do runs a function that makes the call's request. Its error is always an *Error, since any other may quote
// the reply.
func (c *Client) do(ctx context.Context, op operation, request func(*call) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	this, start := &call{ctx: ctx, client: c, op: op}, time.Now()
	err := request(this)
	if this.body != nil {
		// The SDK leaves the body open where the version header is missing.
		_ = this.body.Close()
	}
	if err != nil && this.err == nil {
		this.err = errMalformed
	}
	if c.observe != nil {
		c.observe(op.name, this.statusLabel(), time.Since(start))
	}
	if err != nil {
		return this.err
	}
	return nil
}

// viaSDK runs one SDK method.
func viaSDK[T any](ctx context.Context, c *Client, op operation, method func(sdk.Client) (T, error)) (result T, err error) {
	install()
	err = c.do(ctx, op, func(this *call) (err error) {
		number := strconv.FormatUint(lastCall.Add(1), 10)
		calls.Store(number, this)
		defer calls.Delete(number)
		result, err = method(sdk.NewClientWithUserAgent(scheme+"://"+number, c.token.Reveal(), userAgent))
		return err
	})
	return result, err
}

func (c *call) statusLabel() string {
	if http.StatusText(c.status) == "" || (c.status == http.StatusOK && c.err != nil) {
		return "error"
	}
	return strconv.Itoa(c.status)
}

func (c *call) fail(err *Error) error {
	c.err = err
	return err
}

type bridge struct{}

func (bridge) RoundTrip(req *http.Request) (*http.Response, error) {
	found, ok := calls.Load(req.URL.Host)
	// The SDK's types lose part of an item, so none of its writes may ever be sent.
	if !ok || req.Method != http.MethodGet {
		return nil, errMalformed
	}
	c := found.(*call)
	resp, err := c.get(req.URL.EscapedPath(), req.Header)
	if err != nil || c.op != listVaults {
		return resp, err
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if refused := checkValueCount(body); refused != nil {
		return nil, c.fail(refused)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

func (c *call) get(path string, header http.Header) (*http.Response, error) {
	return c.send(http.MethodGet, path, header, nil)
}

// read returns the whole reply to a GET.
func (c *call) read(path string, header http.Header) ([]byte, error) {
	resp, err := c.get(path, header) //nolint:bodyclose // do closes it.
	if err != nil {
		return nil, err
	}
	return io.ReadAll(resp.Body)
}

// send lets nothing but a 200 through, so the SDK's client never sees a redirect to follow.
func (c *call) send(method, path string, header http.Header, body []byte) (*http.Response, error) {
	out, err := http.NewRequestWithContext(c.ctx, method, c.client.base.String()+path, bytes.NewReader(body))
	if err != nil {
		return nil, c.fail(errMalformed)
	}
	if out.Header = header; c.client.gateway {
		c.addHints(header)
	}
	resp, err := c.client.transport.RoundTrip(out)
	if err != nil {
		return nil, c.fail(networkError(err))
	}
	c.status = resp.StatusCode
	c.body = &cappedBody{ReadCloser: resp.Body, call: c, left: c.op.limit}
	if c.client.gateway {
		if special := c.readGatewayReply(resp); special != nil {
			return nil, c.fail(special)
		}
	}
	switch {
	case resp.StatusCode != http.StatusOK:
		// Reading a short reply to its end keeps the connection.
		_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
		return nil, c.fail(statusError(resp.StatusCode))
	case resp.ContentLength > c.op.limit:
		return nil, c.fail(tooLargeError(c.op))
	}
	resp.Body = c.body
	return resp, nil
}

// cappedBody fails a reply that outgrows its operation's limit, and notes why reading failed.
type cappedBody struct {
	io.ReadCloser
	call *call
	left int64
}

func (b *cappedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return 0, b.call.fail(tooLargeError(b.call.op))
	}
	if err != nil && err != io.EOF {
		return n, b.call.fail(networkError(err))
	}
	return n, err
}
