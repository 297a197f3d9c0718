package watcher_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/watcher"
)

// These tests run the shipped periods against the stand-in on a fake clock, where an hour passes at once.

const tick = 5 * time.Second

type fixture struct {
	*WithT
	*standin.Account
	server  *standin.Server
	hub     *watcher.Hub
	watcher *watcher.Watcher
	dials   atomic.Int32

	mu    sync.Mutex
	woken []string

	healthChanges atomic.Int32
}

func (f *fixture) Wake(user watcher.User, _ watcher.Priority) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.woken = append(f.woken, user.Name)
}

func (f *fixture) HealthChanged(watcher.Key) { f.healthChanges.Add(1) }

func (*fixture) ConnectionChanged(watcher.Key, watcher.Priority) {}

func (f *fixture) takeWoken() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	woken := f.woken
	f.woken = nil
	return woken
}

// run starts a test with so many items "0", "1", … in vault Prod, each read by a user of its name.
func run(t *testing.T, interval time.Duration, items int, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := standin.New()
		defer server.Close()
		f := &fixture{WithT: NewWithT(t), Account: server.NewAccount(), server: server}
		for i := range items {
			f.Add("Prod", standin.NewItem(fmt.Sprint(i), "k", "first"))
		}
		token, err := credentials.ParseToken([]byte(f.Token))
		f.Expect(err).NotTo(HaveOccurred())
		f.hub = watcher.NewHub(watcher.DefaultTiming, connect.Hooks{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			f.dials.Add(1)
			return server.Dial(ctx, network, address)
		}}, f)
		defer f.hub.Remove(watcher.Shared)
		f.watcher, err = f.hub.Open(watcher.Shared, watcher.Origin{}, watcher.Config{
			Connect: connect.Config{URL: "http://connect.example", Token: token, InCluster: true}, Interval: interval,
		})
		f.Expect(err).NotTo(HaveOccurred())
		for i := range items {
			f.read(fmt.Sprint(i))
		}
		// Just past the second list of the vault.
		pass(interval + time.Millisecond)
		f.Expect(f.takeWoken()).To(HaveLen(items))
		test(f)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// read returns an item's value, with the reason of any failure after it, or "pending".
func (f *fixture) read(title string) string { return f.readAs(title, title) }

func (f *fixture) readAs(user, title string) string { return f.readIn(watcher.User{Name: user}, title) }

// begin starts a session. A user whose name starts with "synced" has written its Secret before.
func (f *fixture) begin(user watcher.User, refresh watcher.Refresh) *watcher.Session {
	session := f.watcher.Begin(user, refresh)
	if strings.HasPrefix(user.Name, "synced") {
		session.Written = []opv1.ItemVersion{{Version: 1}}
	}
	return session
}

func (f *fixture) readIn(user watcher.User, title string) string {
	session := f.begin(user, watcher.NoRefresh)
	defer session.End()
	item, err := session.Item(onepassword.ItemRef{Vault: "prod", Item: title})
	switch {
	case errors.Is(err, failure.ErrPending):
		return "pending"
	case err != nil:
		return failure.From(err).Reason
	case session.Stale != nil:
		return item.Fields[0].Value + " " + session.Stale.Reason
	}
	return item.Fields[0].Value
}

func (f *fixture) requestsIn(d time.Duration) standin.Requests {
	before := f.Requests()
	pass(d)
	after := f.Requests()
	for i := range after {
		after[i] -= before[i]
	}
	return after
}

// refresh asks for the item "0" to be read again.
func (f *fixture) refresh(how watcher.Refresh) {
	session := f.watcher.Begin(watcher.User{Name: "0"}, how)
	defer session.End()
	_, _ = session.Item(onepassword.ItemRef{Vault: "prod", Item: "0"})
}
