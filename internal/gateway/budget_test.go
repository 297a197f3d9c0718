package gateway_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/gateway"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/watcher"
)

func TestFirstSyncReadsInBatches(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1000, 10)
		f.Add("unused", fakesdk.NewItem("0"))
		f.startOperator()
		for i := range f.items {
			f.Expect(f.value(i)).To(Equal("first"))
		}
		f.Expect(f.TakeCalls()).To(Equal(calls{fakesdk.SignIn: 1, fakesdk.ListVaults: 1, fakesdk.ListItems: 10, fakesdk.GetAll: 20}))

		// The new gateway is filled at once, and not by one of the operator's slow rereads after the other.
		f.restartGateway()
		pass(2 * tick)
		f.Expect(fakesdk.Total(f.TakeCalls())).To(Equal(32))
	})
}

func TestAnIdleDayCostsOnlyPolls(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(20, 2)
		f.items = append(f.items, onepassword.ItemRef{Vault: "v0", Item: "missing"}, onepassword.ItemRef{Vault: "missing", Item: "0"})
		f.startOperator()
		f.TakeCalls()
		for range 4 {
			pass(day/4 - tick)
			f.startOperator()
		}
		f.Expect(f.TakeCalls()).To(And(HaveLen(1), HaveKeyWithValue(fakesdk.ListVaults, BeNumerically("~", 280, 8))))
		f.Expect([]string{f.value(0), f.value(20), f.value(21)}).To(HaveExactElements("first", HavePrefix("ItemNotFound"), HavePrefix("VaultNotFound")))
	})
}

func TestOnlyChangedItemsInUseAreRead(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(4, 2)
		f.Add("v0", fakesdk.NewItem("unused", "password", "first"))
		f.startOperator()
		f.TakeCalls()
		f.Set("v0", "0", "second")
		f.Set("v0", "2", "second")
		pass(arrival)
		f.Expect([]string{f.value(0), f.value(1), f.value(2)}).To(Equal([]string{"second", "first", "second"}))
		f.Expect(f.TakeCalls()).To(Equal(calls{fakesdk.ListVaults: 1, fakesdk.ListItems: 1, fakesdk.GetAll: 1}))
		f.Set("v0", "unused", "second")
		pass(poll)
		f.Expect(f.TakeCalls()).To(Equal(calls{fakesdk.ListVaults: 1, fakesdk.ListItems: 1}))
	})
}

func TestTwoEditsWithinOneSecond(t *testing.T) {
	run(t, gateway.Options{DailyRequests: 1000}, func(f *fixture) {
		f.fill(1, 1)
		f.startOperator()
		random := rand.New(rand.NewPCG(1, 2))
		for i := range 30 {
			// The refresh has the item listed and read between the edits, or as soon after as the gateway will.
			pass(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
			f.Set("v0", "0", "outdated")
			f.read(0, true)
			pass(time.Duration(random.IntN(999)) * time.Millisecond)
			f.Set("v0", "0", fmt.Sprint(i))
			pass(arrival)
			f.Expect(f.value(0)).To(Equal(fmt.Sprint(i)))
		}
	})
}

func TestRefreshesReachOnePasswordWithinTheirShare(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(2, 1)
		f.startOperator()
		f.TakeCalls()
		f.Set("v0", "0", "second")
		f.Expect(f.read(0, true)).To(Equal("pending"))
		pass(5 * time.Second)
		f.Expect(f.value(0)).To(Equal("second"))
		f.Expect(f.TakeCalls()).To(Equal(calls{fakesdk.ListVaults: 1, fakesdk.ListItems: 1, fakesdk.GetAll: 1}))

		for range 720 {
			f.read(0, true)
			pass(10 * time.Second)
		}
		f.Expect(f.watcher.Health().Budget.Used).To(BeNumerically("<", 150))
		f.Expect(f.value(0)).To(MatchRegexp(`^second, RateLimited: refreshes .* The next try is at \d`))
		f.Set("v0", "1", "second")
		pass(arrival)
		f.Expect(f.value(1)).To(Equal("second"), "other items go on")
		pass(time.Hour)
		f.Expect(f.value(0)).To(Equal("second"), "the last refresh is carried out in the end")
	})
}

func TestPollsSlowDownToFitTheBudget(t *testing.T) {
	run(t, gateway.Options{PollInterval: 10 * time.Second, DailyRequests: 100}, func(f *fixture) {
		f.fill(1, 1)
		f.startOperator()
		planned := f.watcher.Health().Budget.Interval
		f.Expect(planned).To(BeNumerically("~", day/70, time.Second))
		for !f.watcher.Health().Budget.Low() {
			f.restartGateway()
			pass(time.Minute)
		}
		f.Expect(f.watcher.Health()).To(And(HaveField("Failure", BeNil()), HaveField("Budget.Interval", BeNumerically(">", 5*planned))))
		f.Set("v0", "0", "last")
		pass(6 * time.Hour)
		f.Expect(f.value(0)).To(Equal("last"), "the reserve is for changes")
	})
}

func TestRestartsDoNotRenewTheBudget(t *testing.T) {
	run(t, gateway.Options{DailyRequests: 100}, func(f *fixture) {
		f.fill(1, 1)
		f.startOperator()
		for range 60 {
			f.restartGateway()
			pass(time.Minute)
		}
		f.Expect(f.BusiestDay()).To(Equal(100))
		f.Expect(f.value(0)).To(MatchRegexp(`^first, RateLimited: .*dailyRequests are used up.*next try is at 2000-01-02T00:0`))
		f.Set("v0", "0", "second")
		pass(day)
		f.Expect(f.value(0)).To(Equal("second"))
	})
}

func TestNewPodsDoNotRenewTheBudget(t *testing.T) {
	run(t, gateway.Options{DailyRequests: 100}, func(f *fixture) {
		f.fill(1, 1)
		f.startOperator()
		for i := range 60 {
			f.replacePod()
			if i%10 == 0 {
				// A new operator has the count from the status.
				f.spent = f.watcher.Health().Budget.Hours
				f.startOperator()
			}
			pass(time.Minute)
		}
		f.Expect(f.BusiestDay()).To(Equal(100))
		f.Set("v0", "0", "second")
		pass(day + time.Hour)
		f.Expect(f.value(0)).To(Equal("second"))
	})
}

func TestAPodThatIsReplacedTwiceADayKeepsPolling(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.spent = wire.Spread(288, time.Now())
		f.startOperator()
		f.Expect(f.watcher.Health().Budget.Used).To(Equal(288 + f.BusiestDay()))
		for i := range 4 {
			f.replacePod()
			pass(12 * time.Hour)
			f.Set("v0", "0", fmt.Sprint(i))
			pass(arrival)
			f.Expect(f.value(0)).To(Equal(fmt.Sprint(i)))
		}
	})
}

func TestASignInAfterAnIdleTimeIsNotTheCostOfEachPoll(t *testing.T) {
	run(t, gateway.Options{DailyRequests: 200}, func(f *fixture) {
		f.fill(1, 1)
		f.startOperator()
		planned := f.watcher.Health().Budget.Interval
		f.hub.Remove(watcher.Shared)
		pass(time.Hour)
		f.startOperator()
		pass(2 * time.Hour)
		f.Expect(f.watcher.Health().Budget.Interval).To(Equal(planned))
	})
}

func TestAnotherTokenIsTriedWithinTheBudget(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.startOperator()
		client, vault, _ := f.client()
		f.TakeCalls()
		wrong := fakesdk.New().Token
		for range 240 {
			f.Expect(client.TryToken(context.Background(), wrong)).Error().To(MatchError(ContainSubstring("refused")))
			pass(15 * time.Second)
		}
		f.Expect(f.TakeCalls()[fakesdk.SignIn]).To(BeNumerically("<=", 4))
		f.Expect(f.value(0)).To(Equal("first"), "the gateway's own token is not paused")
		f.Expect(client.TryToken(context.Background(), f.Grant())).To(ConsistOf(HaveField("ID", vault.ID)))
	})
}

func TestFailuresAreProbedRarely(t *testing.T) {
	for name, c := range map[string]struct {
		fault fakesdk.Fault
		// state is what the item shows meanwhile, and most bounds the calls of 12 hours.
		state string
		most  int
	}{
		"a rate limit":       {answer(http.StatusTooManyRequests), `^first, RateLimited: 1Password has rate-limited.*next try is at`, 10},
		"a revoked token":    {answer(http.StatusUnauthorized), `^Unauthorized: 1Password has refused.*next try is at`, 10},
		"no network":         {answer(0), `^first, ConnectUnavailable: .*cannot reach 1Password`, 150},
		"a forbidden vault":  {answer(http.StatusForbidden, fakesdk.ListItems), `^Unauthorized: cannot read the items of vault "v0"`, 160},
		"a vault that fails": {answer(http.StatusInternalServerError, fakesdk.ListItems), `^first, ConnectUnavailable`, 170},
		"an item that fails": {answer(http.StatusBadRequest, fakesdk.GetAll), `^first, ConnectUnavailable: cannot read item "0"`, 160},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, gateway.Options{}, func(f *fixture) {
				f.fill(1, 1)
				f.startOperator()
				f.TakeCalls()
				f.SetFault(c.fault)
				f.Set("v0", "0", "second")
				pass(12 * time.Hour)
				f.Expect(f.value(0)).To(MatchRegexp(c.state))
				f.Expect(fakesdk.Total(f.TakeCalls())).To(BeNumerically("<=", c.most))
				f.SetFault(nil)
				pass(6*time.Hour + arrival)
				f.Expect(f.value(0)).To(Equal("second"))
			})
		})
	}
}

func TestAPauseOutlivesARestart(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.SetLimits(1, 1000)
		for range 10 {
			f.restartGateway()
			f.startOperator()
		}
		f.Expect(f.TakeCalls()).To(Equal(calls{fakesdk.SignIn: 1}))
		f.Expect(f.value(0)).To(HavePrefix("RateLimited"))
	})
}

func TestABriefOutageIsNotReported(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.startOperator()
		failed := false
		f.SetFault(func(string, int) (status int) {
			status, failed = map[bool]int{true: http.StatusOK}[failed], true
			return status
		})
		for range 2 * arrival / time.Second {
			pass(time.Second)
			f.Expect(f.watcher.Health()).To(HaveField("Failure", BeNil()))
		}
		f.Expect(f.TakeCalls()[fakesdk.ListVaults]).To(BeNumerically(">", 2))
	})
}

func TestOnlyItsClientsAreServed(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		// Not even the service account's own token is accepted.
		client, err := connect.New(connect.Config{URL: f.config.URL, Token: f.Token}, f.hooks)
		f.Expect(err).NotTo(HaveOccurred())
		_, err = client.Vaults(context.Background())
		f.Expect(connect.StatusOf(err)).To(Equal(http.StatusUnauthorized))
		f.Expect(f.TakeCalls()).To(BeEmpty())
	})
}

func TestItemsThatAreCreatedOverTimeShareBatches(t *testing.T) {
	for apart, most := range map[time.Duration]int{50 * time.Millisecond: 60, 400 * time.Millisecond: 100} {
		t.Run(apart.String(), func(t *testing.T) {
			run(t, gateway.Options{}, func(f *fixture) {
				f.startOperator()
				f.fill(1000, 10)
				f.restartGateway()
				pass(tick)
				f.TakeCalls()
				for i := range f.items {
					f.value(i)
					pass(apart)
				}
				pass(20 * time.Minute)
				for i := range f.items {
					f.Expect(f.value(i)).To(Equal("first"))
				}
				made := f.TakeCalls()
				f.Expect(made[fakesdk.GetAll] + made[fakesdk.ListItems]).To(BeNumerically("<=", most))
			})
		})
	}
}

func TestManyRefreshesShareCalls(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(100, 2)
		f.startOperator()
		f.TakeCalls()
		for i := range f.items {
			f.read(i, true)
			pass(100 * time.Millisecond)
		}
		pass(time.Minute)
		for i := range f.items {
			f.Expect(f.value(i)).To(Equal("first"))
		}
		f.Expect(fakesdk.Total(f.TakeCalls())).To(BeNumerically("<=", 20))
	})
}

func TestManyFailingItemsAreRetriedTogether(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(100, 1)
		f.SetFault(answer(http.StatusBadRequest, fakesdk.GetAll))
		f.startOperator()
		pass(time.Hour)
		f.Expect(f.TakeCalls()[fakesdk.GetAll]).To(BeNumerically("<=", 14))
	})
}

func TestBusyVaultsDoNotUseUpTheBudget(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(10, 10)
		for _, ref := range f.items {
			f.Add(ref.Vault, fakesdk.NewItem("unused", "password", "first"))
		}
		f.startOperator()
		for range day / poll {
			for _, ref := range f.items {
				f.Set(ref.Vault, "unused", "edited")
			}
			pass(poll)
			f.Expect(f.watcher.Health()).To(HaveField("Failure", BeNil()))
		}
	})
}

func TestANetworkErrorDoesNotHideAnEarlierFailure(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.startOperator()
		f.SetFault(answer(http.StatusTooManyRequests))
		pass(arrival)
		f.SetFault(answer(0))
		for range 200 {
			pass(5 * time.Second)
			f.Expect(f.watcher.Health()).NotTo(HaveField("Failure", BeNil()))
		}
	})
}

func TestNothingIsSentThatCannotBeCounted(t *testing.T) {
	run(t, gateway.Options{}, func(f *fixture) {
		f.fill(1, 1)
		f.startOperator()
		sent := f.BusiestDay()
		f.Expect(os.RemoveAll(f.options.StateDir)).To(Succeed())
		pass(time.Hour)
		f.Expect([]int{f.BusiestDay(), f.watcher.Health().Budget.Used}).To(HaveEach(sent))
		f.Expect(os.Mkdir(f.options.StateDir, 0o700)).To(Succeed())
		pass(arrival)
		f.Expect(f.value(0)).To(Equal("first"))
	})
}
