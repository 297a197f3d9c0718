package controllers_test

import (
	"context"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
)

// fakeClock is a bubble of testing/synctest that lasts for one spec. Ginkgo runs each node of a spec in a goroutine of
// its own, so they are handed to the bubble one by one. Its time stands still between them.
type fakeClock struct {
	nodes chan func()
	// ended gets the value that each node has panicked with, or nil, and then that of the bubble itself.
	ended chan any
	// stopping is set by the spec's last node.
	stopping bool
}

// clock is nil while the time is real.
var clock *fakeClock

func startFakeClock(t *testing.T) {
	c, now := &fakeClock{nodes: make(chan func()), ended: make(chan any, 1)}, time.Now()
	go c.run(func() {
		synctest.Test(t, func(*testing.T) {
			time.Sleep(time.Until(now))
			for node := range c.nodes {
				c.run(node)
			}
		})
	})
	clock = c
	DeferCleanup(func() { c.stopping = true })
}

func (c *fakeClock) run(node func()) {
	defer func() { c.ended <- recover() }()
	node()
}

// onTheSpecsClock is around every node.
func onTheSpecsClock(ctx context.Context, body func(context.Context)) {
	c := clock
	if c == nil {
		body(ctx)
		return
	}
	c.nodes <- func() { body(ctx) }
	if failure := c.await(); failure != nil {
		panic(failure)
	}
	if c.stopping {
		clock = nil
		close(c.nodes)
		// synctest panics over the goroutines that are left, such as those of a manager that never led.
		c.await()
	}
}

func (c *fakeClock) await() any {
	select {
	case failure := <-c.ended:
		return failure
	case <-time.After(3 * time.Minute):
		clock = nil
		_ = pprof.Lookup("goroutine").WriteTo(GinkgoWriter, 2)
		Fail("the fake clock stands still, as it does while a goroutine waits for a mutex or a socket, or never waits")
		return nil
	}
}
