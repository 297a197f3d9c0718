package gateway_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/secretscluster/operator/internal/snapshot"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/gateway"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/watcher"
)

// These tests run the operator's watcher against a gateway, with the shipped periods, on a fake clock.

const (
	day  = 24 * time.Hour
	poll = wire.DefaultPollInterval
	// arrival is the time that a change may take: a poll of the gateway, and a few of the operator.
	arrival = poll + 2*tick
	// tick is longer than the operator's default, which only makes a day pass sooner.
	tick = 20 * time.Second
)

type calls = map[string]int

type fixture struct {
	*WithT
	*fakesdk.Account
	options   gateway.Options
	gateway   atomic.Pointer[gateway.Gateway]
	config    connect.Config
	hooks     connect.Hooks
	hub       *watcher.Hub
	watcher   *watcher.Watcher
	refreshed map[int]snapshot.Moment
	// spent is what the next operator finds in the status.
	spent wire.Hours

	items []onepassword.ItemRef
}

func (*fixture) Wake(watcher.User, watcher.Priority)             {}
func (*fixture) HealthChanged(watcher.Key)                       {}
func (*fixture) ConnectionChanged(watcher.Key, watcher.Priority) {}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.gateway.Load().ServeHTTP(w, r) }

func run(t *testing.T, options gateway.Options, test func(*fixture)) {
	t.Helper()
	t.Parallel()
	options.StateDir = t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		f, network := &fixture{WithT: NewWithT(t), Account: fakesdk.New(), options: options}, standin.New()
		f.config, f.hooks = connect.LocalGateway("http://gateway", f.Token), connect.Hooks{Dial: network.Dial}
		f.options.ServiceAccount, f.options.ClientToken, f.options.SDK, f.options.Transport = f.Token, f.config.Token, f.Account, f.Account
		f.options.PollInterval, f.options.DailyRequests = cmp.Or(options.PollInterval, poll), cmp.Or(options.DailyRequests, wire.DefaultDailyRequests)
		network.Route("gateway", f)
		f.hub = watcher.NewHub(watcher.DefaultTiming, f.hooks, f)
		f.restartGateway()
		defer func() {
			f.hub.Remove(watcher.Shared)
			network.Close()
			// A batch may still be waiting.
			time.Sleep(time.Minute)
			f.Expect(f.BusiestDay()).To(BeNumerically("<=", f.options.DailyRequests))
		}()
		test(f)
	})
}

func (f *fixture) restartGateway() {
	g, err := gateway.New(f.options)
	f.Expect(err).NotTo(HaveOccurred())
	f.gateway.Store(g)
}

// replacePod starts a gateway with an empty volume.
func (f *fixture) replacePod() {
	f.options.StateDir = ""
	f.restartGateway()
}

// fill adds items "0", "1", … in turn to so many vaults "v0", "v1", …, for the operator to use.
func (f *fixture) fill(items, vaults int) {
	for i := range items {
		ref := onepassword.ItemRef{Vault: fmt.Sprint("v", i%vaults), Item: fmt.Sprint(i)}
		f.Add(ref.Vault, fakesdk.NewItem(ref.Item, "password", "first"))
		f.items = append(f.items, ref)
	}
}

// startOperator starts a watcher with no memory, and lets it read every item.
func (f *fixture) startOperator() {
	f.hub.Remove(watcher.Shared)
	var err error
	f.refreshed = map[int]snapshot.Moment{}
	f.watcher, err = f.hub.Open(watcher.Shared, watcher.Origin{}, watcher.Config{Connect: f.config, Interval: tick, Spent: f.spent})
	f.Expect(err).NotTo(HaveOccurred())
	for i := range f.items {
		f.read(i, false)
	}
	pass(tick)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// read returns an item's first value, and then the failure that its status would have.
func (f *fixture) read(i int, refresh bool) string {
	if refresh {
		f.refreshed[i] = watcher.Now()
	}
	reading := f.watcher.Snapshot().Read(snapshot.Terms{After: f.refreshed[i]})
	item, err := reading.Item(f.items[i])
	f.Expect(f.watcher.Want(watcher.User{Name: fmt.Sprint(i)}, reading)).To(Succeed())
	switch failed := failure.From(err); {
	case failed != nil:
		return failed.Reason + ": " + failed.Message
	case err != nil:
		return "pending"
	case reading.Stale != nil:
		return item.Fields[0].Value + ", " + reading.Stale.Reason + ": " + reading.Stale.Message
	}
	return item.Fields[0].Value
}

func (f *fixture) value(i int) string { return f.read(i, false) }

// client returns a client that waits for each reply, with the first vault and its item "0".
func (f *fixture) client() (*connect.Client, onepassword.Vault, *onepassword.Item) {
	client, err := connect.New(f.config, f.hooks)
	f.Expect(err).NotTo(HaveOccurred())
	vaults, err := client.Vaults(context.Background())
	f.Expect(err).NotTo(HaveOccurred())
	list, err := client.List(context.Background(), vaults[0].ID, nil)
	f.Expect(err).NotTo(HaveOccurred())
	summary, _, _ := onepassword.NewIndex(list.Summaries).Find("0")
	item, err := client.Item(context.Background(), vaults[0], summary)
	f.Expect(err).NotTo(HaveOccurred())
	return client, vaults[0], item
}

// answer fails each request of some calls, or with none named of all.
func answer(status int, only ...string) fakesdk.Fault {
	return func(call string, _ int) int {
		if len(only) == 0 || slices.Contains(only, call) {
			return status
		}
		return http.StatusOK
	}
}
