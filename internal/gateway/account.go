package gateway

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/secretscluster/operator/internal/gateway/wire"
)

// account makes the SDK's calls one at a time, within the budget, and pauses while 1Password refuses them.
type account struct {
	options   Options
	transport http.RoundTripper
	dead      chan struct{}

	// turn is full while someone may make calls. It guards client.
	turn   chan struct{}
	client *sdk.Client

	// mu guards the rest.
	mu       sync.Mutex
	ledger   *ledger
	pollCost int
	polledAt time.Time
}

func newAccount(options Options) (_ *account, err error) {
	options.SDK, options.Log = cmp.Or[SDK](options.SDK, realSDK{}), cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	a := &account{options: options, transport: cmp.Or(options.Transport, http.DefaultTransport), dead: make(chan struct{}), turn: make(chan struct{}, 1), pollCost: 1}
	path := ""
	if options.StateDir != "" {
		// Each token has a file of its own.
		path = filepath.Join(options.StateDir, fmt.Sprintf("secretscluster-gateway-%x.json", options.ServiceAccount.MAC().Sum(nil)[:8]))
	}
	a.ledger, err = openLedger(path)
	return a, err
}

func (a *account) spend() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ledger.spend(a.options.DailyRequests)
}

func (a *account) budget() wire.Budget {
	a.mu.Lock()
	defer a.mu.Unlock()
	b := wire.Budget{Used: a.ledger.used(), Limit: a.options.DailyRequests}
	if b.Interval = pace(a.options.PollInterval, a.pollCost, b); !a.polledAt.IsZero() {
		b.Interval = max(b.Interval, min(a.ledger.caughtUp(b.Limit).Sub(a.polledAt), longestLimit))
	}
	return b
}

// withLeft returns a problem that holds until so many requests are left.
func (a *account) withLeft(kind wire.Problem, left int) *problem {
	a.mu.Lock()
	defer a.mu.Unlock()
	return &problem{Kind: kind, Until: a.ledger.downTo(a.options.DailyRequests - left)}
}

// usedUp waits for more than one request, which might not be enough to finish a call.
func (a *account) usedUp() *problem { return a.withLeft(wire.BudgetUsedUp, a.options.DailyRequests/10) }

// failure returns why the last call has failed for the whole account, or why the next would. It is nil if all is well.
func (a *account) failure() *problem {
	a.mu.Lock()
	pause := a.ledger.Pause
	a.mu.Unlock()
	if !pause.holds() && a.budget().Left() == 0 {
		return a.pause(a.usedUp())
	}
	return pause
}

func (a *account) pause(next *problem) *problem {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ledger.Pause != next {
		a.ledger.Pause = next
		// If the file cannot be written, spend refuses the next request.
		_ = a.ledger.save()
	}
	return next
}

// inTurn runs a function that may make calls. The context ends only the wait for the turn.
func (a *account) inTurn(ctx context.Context, run func() *problem) *problem {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
		return run()
	case <-ctx.Done():
		return &problem{Kind: wire.Unreachable}
	}
}

// The names of the calls, for the log.
const signIn, listVaults = "sign in", "list vaults"

// call makes one call, after signing in if need be. It needs the turn.
func (a *account) call(name string, use func(context.Context, *sdk.Client) error) *problem {
	if failed := a.failure(); failed.holds() {
		return failed
	}
	select {
	case <-a.dead:
		return &problem{Kind: wire.Failed}
	default:
	}
	if a.client == nil {
		if failed := a.attempt(signIn, func(ctx context.Context) (err error) {
			a.client, err = a.options.SDK.SignIn(ctx, a.options.ServiceAccount)
			return err
		}); failed != nil {
			return failed
		}
		// Loading the core takes more than twice the memory that it keeps.
		debug.FreeOSMemory()
	}
	return a.attempt(name, func(ctx context.Context) error { return use(ctx, a.client) })
}

func (a *account) attempt(name string, run func(context.Context) error) *problem {
	c := &call{account: a}
	// A context that ends would be a transport error.
	err := run(context.WithValue(context.Background(), callKey{}, c))
	if err == nil {
		if name == listVaults {
			a.mu.Lock()
			a.pollCost, a.polledAt = max(c.requests, 1), time.Now()
			a.mu.Unlock()
		}
		// A sign-in does not show that the calls after it work.
		if name != signIn {
			a.pause(nil)
		}
		return nil
	}
	if !a.options.SDK.Alive() {
		a.options.Log.Error("The SDK's core has failed, so the gateway must restart", "call", name)
		close(a.dead)
		return &problem{Kind: wire.Failed}
	}
	failed := a.noteFailure(name, classify(err, c, name == signIn))
	a.options.Log.Warn("A call to 1Password has failed", "call", name, "problem", failed.Kind, "status", c.status, "cause", c.cause)
	return failed
}

// noteFailure pauses the account, unless the failure is that of one vault, item or file.
func (a *account) noteFailure(name string, kind wire.Problem) *problem {
	last, interval := a.failure(), a.budget().Interval
	switch {
	case kind == wire.BudgetUsedUp:
		return a.pause(a.usedUp())
	case kind == wire.RateLimited:
		return a.pause(last.after(kind, firstPause, longestLimit))
	case kind == wire.SignInRefused && name != signIn && last == nil:
		// The session may only have expired.
		a.client = nil
		return a.pause(last.after(wire.Unreachable, firstRetry, interval))
	case kind == wire.SignInRefused:
		a.client = nil
		return a.pause(last.after(kind, firstPause, longestDelay))
	case kind == wire.Unreachable, name == listVaults:
		next := last.after(kind, firstRetry, interval)
		if last != nil && last.Kind != kind {
			// It is no blip if the account was failing already.
			next.Strikes += blips
		}
		return a.pause(next)
	}
	return &problem{Kind: kind}
}
