// Package fakesdk stands in for 1Password's SDK and the service behind it, with its rate limits. Like the real SDK, it
// sends its requests through http.DefaultClient, so a gateway counts them. They never leave the process.
package fakesdk

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/secretscluster/operator/internal/credentials"
)

// The names of the calls.
const (
	SignIn       = "SignIn"
	ListVaults   = "Vaults.List"
	ListItems    = "Items.List"
	Get          = "Items.Get"
	GetAll       = "Items.GetAll"
	ReadFile     = "Files.Read"
	Create       = "Items.Create"
	Put          = "Items.Put"
	GetVariables = "Environments.GetVariables"
)

// costs holds how many requests a call makes, where that is not one. They are estimates.
var costs = map[string]int{SignIn: 3, ListItems: 2, Create: 2, Put: 2}

// sessionIdle is the time without calls after which the SDK signs in again, within the next call.
const sessionIdle = 30 * time.Minute

// Account is a gateway.SDK, and the http.RoundTripper that answers its requests.
type Account struct {
	// Token is one of the right shape, which opens nothing real.
	Token credentials.Token

	mu           sync.Mutex
	vaults       []*vault
	files        map[string][]byte
	environments map[string][]sdk.EnvironmentVariable
	calls        map[string]int
	requests     []time.Time
	// hourly and daily are the rate limits.
	hourly, daily int
	fault         Fault
	// otherTokens sign in too.
	otherTokens []credentials.Token
	// calledAt is the time of the last call, and refusals holds the errors of the next writes.
	calledAt time.Time
	refusals []string
}

type vault struct {
	sdk.VaultOverview
	items []sdk.Item
}

// Fault returns the status for a call's request, counted from 0. It returns 0 for a network error.
type Fault func(call string, request int) int

// New returns an empty account with the limits of the smallest plan.
func New() *Account {
	token, err := credentials.ParseServiceAccount([]byte(NewToken("my.1password.com")))
	if err != nil {
		panic(err)
	}
	return &Account{Token: token, files: map[string][]byte{}, environments: map[string][]sdk.EnvironmentVariable{}, calls: map[string]int{}, hourly: 1000, daily: 1000}
}

// NewToken returns an invented token, which is good enough for the real SDK to try to sign in.
func NewToken(host string) string {
	key := base64.RawURLEncoding.EncodeToString([]byte(rand.Text() + "abcdef"))
	return "ops_" + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil,
		`{"signInAddress":%q,"email":"test@1passwordserviceaccounts.com","secretKey":"A3-AAAAAA-BBBBBB-CCCCC-DDDDD-EEEEE-FFFFF","srpX":%[2]q,`+
			`"muk":{"alg":"A256GCM","ext":true,"k":%[3]q,"key_ops":["encrypt","decrypt"],"kty":"oct","kid":"mp"},`+
			`"userAuth":{"method":"SRPg-4096","alg":"PBES2g-HS256","iterations":650000,"salt":%[4]q},`+
			`"throttleSecret":{"seed":%[2]q,"uuid":%[5]q},"deviceUuid":%[6]q}`,
		host, strings.Repeat("ab", 32), key, strings.Repeat("A", 22), rand.Text(), newID()))
}

func newID() string { return strings.ToLower(rand.Text()) }

func (a *Account) locked(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

// SetFault replaces the fault, which may be nil.
func (a *Account) SetFault(fault Fault) { a.locked(func() { a.fault = fault }) }

// Grant returns another token that signs in.
func (a *Account) Grant() credentials.Token {
	token := New().Token
	a.locked(func() { a.otherTokens = append(a.otherTokens, token) })
	return token
}

// RefuseWrites makes the next writes fail, each with one of these texts.
func (a *Account) RefuseWrites(texts ...string) { a.locked(func() { a.refusals = texts }) }

// SetLimits replaces the rate limits.
func (a *Account) SetLimits(hourly, daily int) {
	a.locked(func() { a.hourly, a.daily = hourly, daily })
}

// TakeCalls returns how often each call was made since the last time.
func (a *Account) TakeCalls() (calls map[string]int) {
	a.locked(func() { calls, a.calls = a.calls, map[string]int{} })
	return calls
}

// Total sums up a result of TakeCalls.
func Total(calls map[string]int) (total int) {
	for count := range maps.Values(calls) {
		total += count
	}
	return total
}

// BusiestDay returns the most requests that have arrived within any 24 hours.
func (a *Account) BusiestDay() (most int) {
	a.locked(func() {
		for i, at := range a.requests {
			most = max(most, i+1-a.before(at.Add(-24*time.Hour)))
		}
	})
	return most
}

func (a *Account) before(at time.Time) int {
	count, _ := slices.BinarySearchFunc(a.requests, at, time.Time.Compare)
	return count
}

// RoundTrip implements http.RoundTripper.
func (a *Account) RoundTrip(request *http.Request) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, status := time.Now(), http.StatusOK
	a.requests = append(a.requests, now)
	if all := len(a.requests); all-a.before(now.Add(-time.Hour)) > a.hourly || all-a.before(now.Add(-24*time.Hour)) > a.daily {
		status = http.StatusTooManyRequests
	} else if a.fault != nil {
		status = a.fault(strings.TrimPrefix(request.URL.Path, "/"), len(request.URL.RawQuery))
	}
	if status == 0 {
		return nil, errors.New("the network is down")
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody, Request: request}, nil
}

var texts = map[int]string{
	http.StatusTooManyRequests: "rate limit exceeded", http.StatusUnauthorized: "not authenticated", http.StatusForbidden: "you lack the right permissions",
}

// call makes a call, with a new sign-in if the session has been idle.
func (a *Account) call(ctx context.Context, name string, effect func() error) error {
	var idle time.Duration
	a.locked(func() { a.calls[name], idle, a.calledAt = a.calls[name]+1, time.Since(a.calledAt), time.Now() })
	if name != SignIn && idle > sessionIdle {
		if err := a.send(ctx, SignIn, func() error { return nil }); err != nil {
			return err
		}
	}
	return a.send(ctx, name, effect)
}

// send makes a call's requests. Its effect comes with the first, so a later one that fails loses only the reply.
func (a *Account) send(ctx context.Context, name string, effect func() error) (err error) {
	for i := 0; i < max(costs[name], 1) && err == nil; i++ {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://fake.1password.com/"+name+"?"+strings.Repeat("n", i), nil)
		response, sendErr := http.DefaultClient.Do(request)
		if sendErr != nil {
			panic("a transport error would damage the SDK's core")
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("error: %s", texts[response.StatusCode])
		}
		if i == 0 {
			a.locked(func() { err = effect() })
		}
	}
	return err
}

// SignIn implements gateway.SDK.
func (a *Account) SignIn(ctx context.Context, token credentials.Token) (*sdk.Client, error) {
	if err := a.call(ctx, SignIn, func() error {
		if token != a.Token && !slices.Contains(a.otherTokens, token) {
			return errors.New("invalid service account token")
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return &sdk.Client{VaultsAPI: vaults{Account: a}, ItemsAPI: items{account: a}, EnvironmentsAPI: environments{a}}, nil
}

// Alive implements gateway.SDK.
func (*Account) Alive() bool { return true }
