// Package wire is what the gateway adds to Connect's API. Its clients import this package, and not the SDK.
package wire

import (
	"fmt"
	"time"
)

// The defaults and limits of a gateway's settings.
const (
	DefaultPollInterval  = 5 * time.Minute
	MinPollInterval      = 10 * time.Second
	DefaultDailyRequests = 500
	MinDailyRequests     = 50
)

// The headers of a request.
const (
	// HeaderMaxAge is a duration. It asks for a copy that was read from 1Password no longer ago, and is safe to repeat.
	HeaderMaxAge = "Gateway-Max-Age"
	// HeaderPrefer with RespondAsync asks for 202 in place of waiting for an item. A client can then ask for all
	// its items at once, which lets the gateway read them in batches.
	HeaderPrefer = "Prefer"
	RespondAsync = "respond-async"
	// HeaderBaseVersion is the version of the item that a write was made for.
	HeaderBaseVersion = "Gateway-Base-Version"
)

// HeaderHours is an Hours. In a reply it is the gateway's count. In a request it is the last count that the operator
// has seen, from which a new pod starts.
const HeaderHours = "Gateway-Hours"

// PathTrial takes a POST of another service account token, and answers with the vaults that it sees.
const PathTrial = "/gateway/trial"

// The headers of a reply.
const (
	// HeaderProblem is a Problem. Retry-After then has the date of the next try, if that is known.
	HeaderProblem = "Gateway-Problem"
	// HeaderBudget is a Budget.
	HeaderBudget = "Gateway-Budget"
)

// PurposeDerived marks a field that the SDK has in another form, such as an item's notes.
const PurposeDerived = "DERIVED"

// Problem is why the gateway cannot answer.
type Problem string

// The problems.
const (
	RateLimited   Problem = "rate-limited"
	BudgetUsedUp  Problem = "budget-used-up"
	BudgetLow     Problem = "budget-low"
	SignInRefused Problem = "sign-in-refused"
	Unreachable   Problem = "unreachable"
	Forbidden     Problem = "forbidden"
	NotFound      Problem = "not-found"
	Conflict      Problem = "conflict"
	Unsupported   Problem = "unsupported"
	Failed        Problem = "failed"

	InvalidInput   Problem = "invalid-input"
	InvalidTags    Problem = "invalid-tags"
	RepeatedFields Problem = "repeated-fields"
)

// IsRefusal reports whether a write was refused for its content, so that the same write would be refused again.
func (p Problem) IsRefusal() bool {
	return p == Unsupported || p == InvalidInput || p == InvalidTags || p == RepeatedFields
}

// Budget is a gateway's use of 1Password. The zero value means that it is not known.
type Budget struct {
	// Used counts the HTTP requests of the last 24 hours.
	Used, Limit int
	// Interval is the present time between polls.
	Interval time.Duration
	Hours    Hours
}

// Reserve is the part of the budget that refreshes may not use, and within which polls slow down.
func (b Budget) Reserve() int { return b.Limit / 5 }

// Left returns how many requests may still be made.
func (b Budget) Left() int { return max(b.Limit-b.Used, 0) }

// Low reports whether the reserve is being used.
func (b Budget) Low() bool { return b.Left() < b.Reserve() }

const budgetFormat = "used=%d limit=%d interval=%d"

func (b Budget) String() string {
	return fmt.Sprintf(budgetFormat, b.Used, b.Limit, b.Interval/time.Second)
}

// ParseBudget is the inverse of String.
func ParseBudget(text string) (Budget, bool) {
	var used, limit, seconds int32
	_, err := fmt.Sscanf(text, budgetFormat, &used, &limit, &seconds)
	return Budget{Used: int(used), Limit: int(limit), Interval: time.Duration(seconds) * time.Second}, err == nil
}
