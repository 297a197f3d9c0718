package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Error is a failed request. Its text is one of a fixed set, because a reply may echo a token or a value.
type Error struct {
	// Status is the HTTP status, or 0 where the status was not the problem.
	Status int
	// TooLarge means that the reply outgrew its cap.
	TooLarge bool
	Cause    string
	// Problem and NextTry come from a gateway.
	Problem wire.Problem
	NextTry time.Time
}

func (e *Error) Error() string { return e.Cause }

// ErrTimeout is a request that outlasted its deadline.
var ErrTimeout = &Error{Cause: "it did not answer in time"}

// ErrArchived is an item that its list showed, but that turns out to be archived or deleted.
var ErrArchived = &Error{Status: http.StatusNotFound, Cause: "the item is archived or deleted"}

var errMalformed = &Error{Cause: "the reply is not what Connect sends"}

func statusError(status int) *Error {
	cause := fmt.Sprintf("it answered %d %s", status, http.StatusText(status))
	switch {
	case status >= 300 && status < 400:
		cause += ", and redirects are not followed"
	case status == http.StatusRequestTimeout:
		cause += ", as it does during its first sync"
	}
	return &Error{Status: status, Cause: cause}
}

func tooLargeError(op operation) *Error {
	return &Error{TooLarge: true, Cause: fmt.Sprintf("the reply is larger than %d MiB", op.limit>>20)}
}

func networkError(err error) *Error {
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	netErr, isNet := errors.AsType[net.Error](err)
	cause := "the connection failed"
	switch {
	case unresolved:
		cause = "its host name does not resolve"
	case untrusted:
		cause = "its certificate is not trusted, has expired or is for another host"
	case notTLS:
		cause = "it does not speak HTTPS"
	case errors.Is(err, context.DeadlineExceeded), isNet && netErr.Timeout():
		return ErrTimeout
	case errors.Is(err, syscall.ECONNREFUSED):
		cause = "it refused the connection"
	case errors.Is(err, io.ErrUnexpectedEOF):
		cause = "the reply was cut off"
	}
	return &Error{Cause: cause}
}

// detailsOf returns the zero value for an error that is not a request's.
func detailsOf(err error) Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return *e
	}
	return Error{}
}

// StatusOf returns the HTTP status behind a failed request, or 0.
func StatusOf(err error) int { return detailsOf(err).Status }

// ExplainVaults turns a failure of Client.Vaults into one for a user.
func ExplainVaults(err error) *failure.Error { return explain("the vault list", err) }

// ExplainSummaries does so for Client.List.
func ExplainSummaries(vault onepassword.Vault, err error) *failure.Error {
	if detailsOf(err).TooLarge {
		return failure.New(opv1.ReasonConnectUnavailable, "vault %q is too large: %v; move the items that are in use to a smaller vault", vault.Name, err)
	}
	return explain(fmt.Sprintf("the items of vault %q", vault.Name), err)
}

// ExplainItem does so for Client.Item.
func ExplainItem(ref onepassword.ItemRef, err error) *failure.Error {
	if StatusOf(err) == http.StatusNotFound {
		return onepassword.ItemNotFound(ref)
	}
	return explain(fmt.Sprintf("item %q", ref.Item), err)
}

func explain(subject string, err error) *failure.Error {
	if f := explainProblem("read "+subject, err); f != nil {
		return f
	}
	switch StatusOf(err) {
	case http.StatusUnauthorized:
		return failure.New(opv1.ReasonUnauthorized,
			"Connect rejected the token (401); store a valid access token that was issued for this server")
	case http.StatusForbidden:
		return failure.New(opv1.ReasonUnauthorized,
			"Connect forbids reading %s (403); give the server and the token access in 1Password", subject)
	}
	return failure.New(opv1.ReasonConnectUnavailable,
		"cannot read %s from Connect: %v; check the server, its logs and the network to it", subject, err)
}

// Expired returns the failure for a token whose time is up, or nil.
func Expired(token credentials.Token) *failure.Error {
	expiry, expires := token.Expiry()
	if !expires || time.Now().Before(expiry) {
		return nil
	}
	return failure.New(opv1.ReasonUnauthorized,
		"the token expired at %s; issue a new access token and store it in place of this one", expiry.Format(time.RFC3339))
}

// ExplainFile turns a failure of Client.File into one for a user.
func ExplainFile(item *onepassword.Item, file onepassword.File, err error) *failure.Error {
	if detailsOf(err).TooLarge {
		return onepassword.FileTooLarge(item, file)
	}
	return explain(fmt.Sprintf("file %q of item %q", file.Name, item.Title), err)
}
