package gateway_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/gateway"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/watcher"
)

func environmentIDs(count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprintf("%026d", i))
	}
	return ids
}

func (f *fixture) useEnvironments(ids ...string) {
	for _, id := range ids {
		f.SetEnvironment(id, "PASSWORD", "first")
		f.items = append(f.items, onepassword.Environment(id))
	}
	f.startOperator()
}

func TestOnlyEnvironmentsInUseArePolled(t *testing.T) {
	ids := environmentIDs(5)
	run(t, gateway.Options{Environments: ids, DailyRequests: 1000}, func(f *fixture) {
		f.useEnvironments(ids[0])
		f.Expect(f.value(0)).To(Equal("first"))
		f.SetEnvironment(ids[0], "PASSWORD", "second")
		pass(arrival)
		f.Expect(f.value(0)).To(Equal("second"))

		f.TakeCalls()
		pass(10 * poll)
		f.Expect(f.TakeCalls()).To(And(HaveLen(2), HaveKeyWithValue(fakesdk.ListVaults, BeNumerically("~", 10, 1)), HaveKeyWithValue(fakesdk.GetVariables, BeNumerically("~", 10, 1))))

		f.SetEnvironment(ids[0], "PASSWORD", "third")
		f.read(0, true)
		pass(tick)
		f.Expect(f.value(0)).To(Equal("third"), "a refresh does not wait for the poll")

		f.watcher.Forget(watcher.User{Name: "0"})
		pass(2 * poll)
		f.TakeCalls()
		pass(10 * poll)
		f.Expect(f.TakeCalls()).NotTo(HaveKey(fakesdk.GetVariables))
	})
}

func TestEnvironmentsStretchThePollsOfAnIdleDay(t *testing.T) {
	ids := environmentIDs(10)
	run(t, gateway.Options{Environments: ids}, func(f *fixture) {
		f.useEnvironments(ids...)
		pass(day)
		f.Expect(f.BusiestDay()).To(BeNumerically("<", 420), "the reserve of the default budget is left")
		f.SetEnvironment(ids[9], "PASSWORD", "second")
		pass(time.Hour)
		f.Expect(f.value(9)).To(Equal("second"))
	})
}

func TestAnEnvironmentThatFails(t *testing.T) {
	ids := environmentIDs(2)
	run(t, gateway.Options{Environments: ids, DailyRequests: 1000}, func(f *fixture) {
		f.items = []onepassword.ItemRef{onepassword.Environment(ids[1])}
		f.useEnvironments(ids[0])
		pass(arrival)
		f.Expect(f.value(0)).To(HavePrefix("ItemNotFound"))
		f.Expect(f.value(1)).To(Equal("first"), "another is not affected")

		f.SetFault(answer(http.StatusTeapot, fakesdk.GetVariables))
		pass(2 * arrival)
		f.Expect(f.value(1)).To(HavePrefix("first, ConnectUnavailable"), "a copy that may be stale is reported")
		f.SetFault(nil)
		f.SetEnvironment(ids[1], "PASSWORD", "new")
		pass(time.Hour)
		f.Expect([]string{f.value(0), f.value(1)}).To(HaveExactElements("new", "first"))
	})
}
