package connect

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"encoding/json"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

// This file is what a client does beyond Connect's API where its server is a gateway.

// GatewayTimeout leaves a gateway time to load the SDK and sign in.
const GatewayTimeout = 30 * time.Second

// LocalGateway returns the connection to a gateway on loopback, whose clients' token derives from its service account's.
func LocalGateway(url string, serviceAccount credentials.Token) Config {
	return Config{URL: url, Token: credentials.ClientToken([]byte(serviceAccount.Reveal())), Gateway: true, Timeout: GatewayTimeout}
}

// ErrNotYet means that a gateway is about to read the item, with others. Ask again shortly.
var ErrNotYet = &Error{Status: http.StatusAccepted, Cause: "the gateway is still reading it from 1Password"}

// Hints say how a gateway should read. Connect is not told of them.
type Hints struct {
	// NotBefore is the time of a refresh. The gateway then answers only with what it has read from 1Password since.
	NotBefore time.Time
	// NoWait asks for ErrNotYet in place of waiting for an item.
	NoWait bool
}

type hintsKey struct{}

// WithHints returns a context for requests with hints.
func WithHints(ctx context.Context, hints Hints) context.Context {
	return context.WithValue(ctx, hintsKey{}, hints)
}

// Budget returns what the gateway's last reply said of its budget.
func (c *Client) Budget() wire.Budget {
	if budget := c.budget.Load(); budget != nil {
		return *budget
	}
	return wire.Budget{}
}

// CountFrom makes the client tell a new gateway of the requests that earlier ones have made, starting with these.
// Call it before the first request.
func (c *Client) CountFrom(earlier wire.Hours) {
	c.passesCountOn = true
	c.budget.Store(&wire.Budget{Hours: earlier})
}

// TryToken returns the vaults that another token sees through the same server.
func (c *Client) TryToken(ctx context.Context, token credentials.Token) (vaults []onepassword.Vault, err error) {
	if !c.gateway {
		other := *c
		other.token = token
		return other.Vaults(ctx)
	}
	err = c.do(ctx, listVaults, func(this *call) error {
		resp, err := this.send(http.MethodPost, wire.PathTrial, c.header(), []byte(token.Reveal())) //nolint:bodyclose // do closes it.
		if err != nil {
			return err
		}
		return json.NewDecoder(resp.Body).Decode(&vaults)
	})
	return vaults, err
}

func (c *call) addHints(header http.Header) {
	if c.client.passesCountOn {
		header.Set(wire.HeaderHours, string(c.client.Budget().Hours))
	}
	hints, _ := c.ctx.Value(hintsKey{}).(Hints)
	if !hints.NotBefore.IsZero() {
		header.Set(wire.HeaderMaxAge, fmt.Sprint(time.Since(hints.NotBefore).Milliseconds(), "ms"))
	}
	if hints.NoWait {
		header.Set(wire.HeaderPrefer, wire.RespondAsync)
	}
}

// readGatewayReply returns nil unless the reply has a meaning that Connect's would not.
func (c *call) readGatewayReply(resp *http.Response) *Error {
	if budget, ok := wire.ParseBudget(resp.Header.Get(wire.HeaderBudget)); ok {
		budget.Hours = wire.NewHours(wire.Hours(resp.Header.Get(wire.HeaderHours)).Counts())
		if resp.Header.Get(wire.HeaderHours) == "" {
			// Only the sum is known.
			budget.Hours = wire.Spread(budget.Used, time.Now())
		}
		c.client.budget.Store(&budget)
	}
	problem := wire.Problem(resp.Header.Get(wire.HeaderProblem))
	switch {
	case resp.StatusCode == http.StatusAccepted:
		return ErrNotYet
	case problems[problem].reason != "":
		nextTry, _ := http.ParseTime(resp.Header.Get("Retry-After"))
		return &Error{Status: resp.StatusCode, Cause: problems[problem].cause, Problem: problem, NextTry: nextTry}
	case resp.StatusCode == http.StatusUnauthorized:
		// It is no fault of the user's token, and ends when the new pod is up.
		return &Error{Cause: "the gateway does not know the operator's token yet"}
	}
	return nil
}

var problems = map[wire.Problem]struct{ reason, cause, fix string }{
	wire.RateLimited: {opv1.ReasonRateLimited, "1Password has rate-limited the service account",
		"lower dailyRequests, or the use by other clients of the account"},
	wire.BudgetUsedUp: {opv1.ReasonRateLimited, "the service account's dailyRequests are used up", "raise them if your plan allows it, or raise pollInterval"},
	wire.BudgetLow: {opv1.ReasonRateLimited, "refreshes and writes have used their share of the service account's dailyRequests",
		"make fewer, or raise dailyRequests"},
	wire.SignInRefused: {opv1.ReasonUnauthorized, "1Password has refused the service account's sign-in", "store a valid token, which is tried at once"},
	wire.Forbidden: {opv1.ReasonUnauthorized, "1Password does not let the service account do that",
		"create a service account with that access to the vault, and store its token"},
	wire.Unreachable: {opv1.ReasonConnectUnavailable, "the gateway cannot reach 1Password", "check its logs, and its DNS, proxy and route to 1Password"},
	wire.Failed:      {opv1.ReasonConnectUnavailable, "the gateway's call to 1Password has failed", "check its logs"},
	wire.Unsupported: {opv1.ReasonItemConflict, "the item has fields that 1Password's SDK does not support, so a service account cannot edit it",
		"set another spec.itemPath"},
	wire.InvalidTags: {opv1.ReasonItemConflict, "1Password's SDK refuses tags that are not ASCII or are repeated", "correct them in spec.tags, or on the item in 1Password"},
	wire.RepeatedFields: {opv1.ReasonItemConflict, "several of the item's fields have the same ID, which 1Password's SDK refuses",
		"create those fields again in 1Password, or set another spec.itemPath"},
	wire.InvalidInput: {opv1.ReasonInvalidSecret, "1Password's SDK refuses it as invalid user input",
		"check that each value fits the type of its field, or set another spec.itemPath"},
}

// explainProblem returns nil unless a gateway has named a problem.
func explainProblem(action string, err error) *failure.Error {
	e := detailsOf(err)
	if e.Problem == "" {
		return nil
	}
	p := problems[e.Problem]
	f := failure.New(p.reason, "%s; %s", p.cause, p.fix)
	if e.Problem == wire.Forbidden || p.reason != opv1.ReasonRateLimited && p.reason != opv1.ReasonUnauthorized {
		f.Message = "cannot " + action + ": " + f.Message
	} else if !e.NextTry.IsZero() {
		// Only pauses have the time, since each new one is a status write for every item.
		f.Message += ". The next try is at " + e.NextTry.UTC().Format(time.RFC3339)
	}
	return f
}

// IsPause reports whether an error is a gateway's decision to wait, which no quick retry will change.
func IsPause(err error) bool {
	problem := detailsOf(err).Problem
	return problem == wire.SignInRefused || problems[problem].reason == opv1.ReasonRateLimited
}
