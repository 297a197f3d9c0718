// Package gateway serves Connect's API from a cache, on top of a service account and within a budget of requests.
// It asks 1Password only when a client asks it, so a gateway without clients costs nothing.
//
// docs/contributing/architecture.md explains how it finds changes.
package gateway

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"
	"golang.org/x/time/rate"

	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/version"
)

// Options configure a Gateway.
type Options struct {
	ServiceAccount, ClientToken credentials.Token
	PollInterval                time.Duration
	DailyRequests               int
	// Environments are the IDs of those that clients may read.
	Environments []string
	// StateDir keeps the count of requests, and a pause, across restarts. Without it they are only in memory.
	StateDir string
	Log      *slog.Logger
	// SDK and Transport are replaced only by tests.
	SDK       SDK
	Transport http.RoundTripper
}

// SDK is the part of 1Password's SDK that comes before a client.
type SDK interface {
	SignIn(ctx context.Context, token credentials.Token) (*sdk.Client, error)
	// Alive reports whether the SDK's core still works. It makes no request.
	Alive() bool
}

// RealSDK is the one that reaches 1Password.
type RealSDK struct{}

func (RealSDK) SignIn(ctx context.Context, token credentials.Token) (*sdk.Client, error) {
	return sdk.NewClient(ctx, sdk.WithServiceAccountToken(token.Reveal()), sdk.WithIntegrationInfo("SecretsCluster", version.Version))
}

func (RealSDK) Alive() bool {
	return sdk.Secrets.ValidateSecretReference(context.Background(), "op://vault/item/field") == nil
}

// Gateway is an http.Handler for one service account.
type Gateway struct {
	http.Handler
	options Options
	account *account
	// refreshes bounds the calls that clients force, and writes their writes, so that no loop can use up the budget.
	refreshes, writes *rate.Limiter
	trial             trial

	// mu guards the rest, and all that it leads to. It is never held during a call.
	mu     sync.Mutex
	vaults map[string]*vault
	// forcedAt is when a client last forced a poll.
	polledAt, forcedAt time.Time
	// counter gives each change of a vault its content version. It starts at random, so that clients notice a restart.
	counter int
	batches
}

// New returns a gateway that has not signed in yet.
func New(options Options) (*Gateway, error) {
	account, err := newAccount(options)
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		options: options, account: account, counter: rand.N(1 << 30), //nolint:gosec // It only has to differ from the last.
		refreshes: rate.NewLimiter(rate.Every(day/time.Duration(options.DailyRequests/5)), options.DailyRequests/10),
		writes:    rate.NewLimiter(rate.Every(day/time.Duration(options.DailyRequests/25)), options.DailyRequests/25),
		batches:   batches{stored: make(chan struct{})},
	}
	g.Handler = g.routes()
	return g, nil
}

func (g *Gateway) locked(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}
