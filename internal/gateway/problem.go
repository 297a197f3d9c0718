package gateway

import (
	"errors"
	"net/http"
	"strings"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"crypto/sha256"

	"github.com/secretscluster/operator/internal/gateway/wire"
)

// problem is a failure as clients get it. It holds nothing of the SDK's text, which may quote a value.
type problem struct {
	Kind wire.Problem `json:"kind"`
	// Until is the time of the next try, and Strikes counts the failures in a row.
	Until   time.Time `json:"until"`
	Strikes int       `json:"strikes"`
	// uncertain marks a write that may have been carried out all the same.
	uncertain bool
	// content is that of the write which has failed.
	content [sha256.Size]byte
}

// holds reports whether the next try is still to come. It may be called on nil.
func (p *problem) holds() bool { return p != nil && time.Now().Before(p.Until) }

// after returns the next failure in a row, whose delay doubles from first to longest. It may be called on nil.
func (p *problem) after(kind wire.Problem, first, longest time.Duration) *problem {
	next := &problem{Kind: kind, Strikes: 1}
	if p != nil && p.Kind == kind {
		next.Strikes += p.Strikes
	}
	next.Until = time.Now().Add(min(first<<min(next.Strikes-1, 16), longest))
	return next
}

// The delays before a failed call is made again.
const (
	firstRetry   = 10 * time.Second
	firstPause   = 15 * time.Minute
	longestLimit = 2 * time.Hour
	longestDelay = 6 * time.Hour
)

// remembered returns what to keep of a failed call for one vault, item or file, so that asking again costs nothing.
// That is nil where only the account's pause is in the way.
func remembered(last, failed *problem) *problem {
	switch failed.Kind {
	case wire.RateLimited, wire.BudgetUsedUp, wire.SignInRefused:
		return nil
	case wire.Unreachable:
		return last.after(failed.Kind, firstRetry, longestDelay)
	}
	return last.after(failed.Kind, time.Minute, longestDelay)
}

// classify goes by what the transport saw, and then by the SDK's text, since few of its errors have a type.
func classify(err error, c *call, signingIn bool) wire.Problem {
	_, limited := errors.AsType[*sdk.RateLimitExceededError](err)
	says := func(text string) bool { return strings.Contains(strings.ToLower(err.Error()), text) }
	switch {
	case c.overBudget:
		return wire.BudgetUsedUp
	case limited, c.status == http.StatusTooManyRequests, says("rate limit exceeded"):
		return wire.RateLimited
	case c.status >= http.StatusInternalServerError:
		return wire.Unreachable
	case signingIn, c.status == http.StatusUnauthorized, says("not authenticated"):
		return wire.SignInRefused
	case c.status == http.StatusConflict, says("not up to date"), says("a conflict occurred"):
		return wire.Conflict
	case says("editing is not supported"):
		return wire.Unsupported
	case says("invalid user input"):
		return wire.InvalidInput
	case c.status == http.StatusForbidden, says("right permissions"):
		return wire.Forbidden
	case c.status == http.StatusNotFound, says("couldn't be found"):
		return wire.NotFound
	}
	return wire.Failed
}

var statuses = map[wire.Problem]int{
	wire.RateLimited: http.StatusTooManyRequests, wire.BudgetUsedUp: http.StatusTooManyRequests, wire.BudgetLow: http.StatusTooManyRequests,
	wire.SignInRefused: http.StatusUnauthorized, wire.Forbidden: http.StatusForbidden, wire.NotFound: http.StatusNotFound,
	wire.Conflict: http.StatusConflict, wire.Unsupported: http.StatusUnprocessableEntity,
	wire.InvalidInput: http.StatusUnprocessableEntity, wire.InvalidTags: http.StatusUnprocessableEntity, wire.RepeatedFields: http.StatusUnprocessableEntity,
	wire.Unreachable: http.StatusServiceUnavailable, wire.Failed: http.StatusBadGateway,
}
