package watcher_test

import (
	"cmp"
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

	"github.com/secretscluster/operator/internal/snapshot"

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
	records map[watcher.User]snapshot.Terms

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
		f := &fixture{WithT: NewWithT(t), Account: server.NewAccount(), server: server, records: map[watcher.User]snapshot.Terms{}}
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
		for i := range items {
			f.read(fmt.Sprint(i))
		}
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

// refresh is what a user asks for with a reading.
type refresh int

const (
	noRefresh refresh = iota
	refreshAll
	refreshAcceptOlder
)

// with makes one reading, and keeps a user's record as a reconciler would. A user whose name starts with "synced" has
// written its Secret before.
func (f *fixture) with(user watcher.User, how refresh, read func(*snapshot.Reading) error) error {
	terms := f.records[user]
	if terms.Namespace = user.Namespace; terms.Written == nil && strings.HasPrefix(user.Name, "synced") {
		terms.Written = []opv1.ItemVersion{{Version: 1}}
	}
	if how != noRefresh {
		terms.After, terms.AcceptOlder = watcher.Now(), how == refreshAcceptOlder
	}
	reading := f.watcher.Snapshot().Read(terms)
	err := read(reading)
	if err = cmp.Or(f.watcher.Want(user, reading), err); err == nil && reading.Stale == nil {
		terms.Written, terms.WrittenAt, terms.AcceptOlder = nil, time.Now(), false
		for _, asked := range reading.Asked {
			if item := asked.Item; item != nil {
				terms.Written = append(terms.Written, opv1.ItemVersion{VaultID: item.VaultID, ItemID: item.ID, Version: item.Version})
			}
		}
		// The write of the status brings another reading.
		reading.Terms = terms
		err = f.watcher.Want(user, reading)
	}
	f.records[user] = terms
	return err
}

func outcome(value string, err error) string {
	if errors.Is(err, failure.ErrPending) {
		return "pending"
	} else if err != nil {
		return failure.From(err).Reason
	}
	return value
}

func (f *fixture) readIn(user watcher.User, title string) string {
	return f.readWith(user, title, noRefresh)
}

func (f *fixture) readWith(user watcher.User, title string, how refresh) (value string) {
	err := f.with(user, how, func(r *snapshot.Reading) error {
		item, err := r.Item(onepassword.ItemRef{Vault: "prod", Item: title})
		if err == nil && len(item.Fields) > 0 {
			if value = item.Fields[0].Value; r.Stale != nil {
				value += " " + r.Stale.Reason
			}
		}
		return err
	})
	return outcome(value, err)
}

func (f *fixture) hasSeen(user watcher.User) bool {
	seen, _ := f.watcher.Seen(user)
	return seen
}

func (f *fixture) isQueued(user watcher.User) bool {
	_, queued := f.watcher.Seen(user)
	return queued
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
func (f *fixture) refresh(how refresh) { f.readWith(watcher.User{Name: "0"}, "0", how) }
