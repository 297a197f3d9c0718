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
	// dead is closed when the SDK's core has failed for good. Only a new process gets another.
	dead chan struct{}

	// turn is full while someone may make calls. It guards client.
	turn   chan struct{}
	client *sdk.Client

	// mu guards the rest.
	mu     sync.Mutex
	ledger *ledger
	// A poll costs the requests of the vault list, and one for each Environment in use.
	pollCost, environments int
	// calledAt is when the client last made a call.
	polledAt, calledAt time.Time
}

// sessionIdle is a little less than the time without calls after which the SDK signs in again by itself.
const sessionIdle = 25 * time.Minute

func newAccount(options Options) (_ *account, err error) {
	options.SDK, options.Log = cmp.Or[SDK](options.SDK, RealSDK{}), cmp.Or(options.Log, slog.New(slog.DiscardHandler))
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

func (a *account) inherit(earlier wire.Hours) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ledger.inherit(earlier)
}

func (a *account) countEnvironments(inUse int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.environments = inUse
}

func (a *account) hours() wire.Hours {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ledger.hours()
}

func (a *account) budget() wire.Budget {
	a.mu.Lock()
	defer a.mu.Unlock()
	b := wire.Budget{Used: a.ledger.used(), Limit: a.options.DailyRequests}
	b.Interval = pace(a.options.PollInterval, a.pollCost+a.environments, b)
	if !a.polledAt.IsZero() {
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

// mayCall returns why no call may be made now, or nil.
func (a *account) mayCall() *problem {
	if failed := a.failure(); failed.holds() {
		return failed
	}
	if a.isDead() {
		return &problem{Kind: wire.Failed}
	}
	return nil
}

func (a *account) isDead() bool {
	select {
	case <-a.dead:
		return true
	default:
		return false
	}
}

// call makes one call, after signing in if need be. It needs the turn.
func (a *account) call(name string, use func(context.Context, *sdk.Client) error) *problem {
	if failed := a.mayCall(); failed != nil {
		return failed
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
	c, err := a.run(run)
	if err == nil {
		a.noteSuccess(name, c.requests)
		// A sign-in does not show that the calls after it work.
		if name != signIn {
			a.pause(nil)
		}
		return nil
	}
	if a.hasDied(name) {
		return &problem{Kind: wire.Failed}
	}
	failed := a.noteFailure(name, classify(err, c, name == signIn))
	a.options.Log.Warn("A call to 1Password has failed", "call", name, "problem", failed.Kind, "status", c.status, "cause", c.cause)
	return failed
}

// run counts the requests of a function's calls.
func (a *account) run(calls func(context.Context) error) (*call, error) {
	c := &call{account: a}
	// A context that ends would be a transport error.
	return c, calls(context.WithValue(context.Background(), callKey{}, c))
}

func (a *account) noteSuccess(name string, requests int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if name == listVaults {
		// Taking a sign-in for the cost of each poll would stretch the polls until each really needs one.
		a.polledAt = time.Now()
		if time.Since(a.calledAt) < sessionIdle {
			a.pollCost = max(requests, 1)
		}
	}
	a.calledAt = time.Now()
}

// hasDied reports whether a call that has failed has destroyed the SDK's core.
func (a *account) hasDied(name string) bool {
	if a.options.SDK.Alive() {
		return false
	}
	a.options.Log.Error("The SDK's core has failed, so the gateway must restart", "call", name)
	close(a.dead)
	return true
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
