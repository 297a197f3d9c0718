package watcher_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/secretscluster/operator/internal/snapshot"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/watcher"
)

func TestAnIdleConnectionCostsAPollATickAndAListAMinute(t *testing.T) {
	run(t, tick, 100, func(f *fixture) {
		f.Expect(f.Requests()).To(Equal(standin.Requests{standin.ListVaults: 2, standin.ListItems: 2, standin.GetItem: 100}))
		requests := f.requestsIn(10 * time.Minute)
		f.Expect(requests[standin.ListVaults]).To(Equal(120))
		f.Expect(requests[standin.ListItems]).To(BeNumerically("~", 10, 1))
		f.Expect(requests[standin.GetItem]).To(BeZero())
		f.Expect(f.takeWoken()).To(BeEmpty())
	})
}

func TestAChangeCostsOneReadAndWakesOnlyItsUsers(t *testing.T) {
	run(t, tick, 10, func(f *fixture) {
		f.Set("Prod", "3", "k", "second")
		f.Expect(f.requestsIn(tick)).To(Equal(standin.Requests{standin.ListVaults: 1, standin.ListItems: 1, standin.GetItem: 1}))
		f.Expect(f.takeWoken()).To(ConsistOf("3"))
		f.Expect(f.hasSeen(watcher.User{Name: "3"})).To(BeFalse())
		f.Expect(f.read("3")).To(Equal("second"))
		f.Expect(f.hasSeen(watcher.User{Name: "3"})).To(BeTrue())
		f.Expect(f.requestsIn(tick)).To(Equal(standin.Requests{standin.ListVaults: 1, standin.ListItems: 1}), "one more list")
		f.Expect(f.requestsIn(tick)).To(Equal(standin.Requests{standin.ListVaults: 1}))
	})
}

func TestTheCountersAreBackedUp(t *testing.T) {
	for _, c := range []struct {
		quirks standin.Quirks
		within time.Duration
	}{
		{standin.Quirks{BareSummaries: true}, tick},
		{standin.Quirks{FrozenContentVersion: true}, time.Minute},
		{standin.Quirks{FrozenContentVersion: true, FrozenVersion: true}, 6 * time.Hour},
	} {
		run(t, tick, 1, func(f *fixture) {
			f.SetQuirks(c.quirks)
			for _, value := range []string{"second", "third"} {
				f.Set("Prod", "0", "k", value)
				pass(c.within)
				f.Expect(f.read("0")).To(Equal(value), "%+v", c.quirks)
			}
		})
	}
}

func TestTheFullReadsAreSpread(t *testing.T) {
	run(t, time.Minute, 200, func(f *fixture) {
		var perHalfHour []int
		for range 12 {
			perHalfHour = append(perHalfHour, f.requestsIn(30 * time.Minute)[standin.GetItem])
		}
		f.Expect(f.Requests()[standin.GetItem]).To(Equal(400))
		f.Expect(slices.Max(perHalfHour)).To(BeNumerically("<", 80))
	})
}

func TestAnItemIsMissingAfterThreeTicks(t *testing.T) {
	run(t, tick, 2, func(f *fixture) {
		f.Delete("Prod", "0")
		pass(2 * tick)
		f.Expect(f.read("0")).To(Equal("first"))
		pass(tick)
		f.Expect(f.read("0")).To(Equal(opv1.ReasonItemNotFound))
		f.Add("Prod", standin.NewItem("0", "k", "again"))
		pass(tick)
		f.Expect(f.read("0")).To(Equal("again"))
	})
}

func TestALaggingReplicaNeverTakesAnItemBack(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"edited":    func(f *fixture) { f.Set("Prod", "0", "k", "second") },
		"recreated": func(f *fixture) { f.Delete("Prod", "0"); f.Add("Prod", standin.NewItem("0", "k", "second")) },
	} {
		run(t, tick, 1, func(f *fixture) {
			f.FreezeReplica()
			change(f)
			pass(tick)
			f.Break(standin.Fault{How: standin.Lag, Every: 3})
			for range 60 {
				f.Expect(f.read("0")).To(Equal("second"), name)
				pass(tick)
			}
		})
	}
}

func TestAListThatBrieflyLacksTheOldestDoesNotSwitchToItsTwin(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		oldest := f.Add("Prod", standin.NewItem("placeholder"))
		f.Delete("Prod", oldest.ID)
		pass(time.Second)
		f.Add("Prod", standin.NewItem("twins", "k", "newer"))
		f.FreezeReplica()
		oldest.Title, oldest.Fields = "twins", standin.NewItem("", "k", "older").Fields
		f.Add("Prod", oldest)
		f.read("twins")
		pass(2 * tick)
		f.Break(standin.Fault{How: standin.Lag, Only: []standin.Operation{standin.ListItems}, Times: 2})
		f.Set("Prod", "0", "k", "moves the vault")
		for range 6 {
			f.Expect(f.read("twins")).To(Equal("older"))
			pass(tick)
		}
		f.Expect(f.Broken()).To(BeFalse())
	})
}

func TestAChangeArrivesFromReplicasThatTakeTurns(t *testing.T) {
	for _, every := range []int{2, 3} {
		for headStart := range every {
			run(t, tick, 1, func(f *fixture) {
				f.FreezeReplica()
				f.Break(standin.Fault{How: standin.Lag, Every: every})
				pass(time.Duration(headStart) * tick)
				f.Set("Prod", "0", "k", "second")
				pass(3 * tick)
				f.Expect(f.read("0")).To(Equal("second"), "every %d, after %d", every, headStart)
			})
		}
	}
}

func TestALaggingListDoesNotUndoASwapOfTitles(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		f.Add("Prod", standin.NewItem("next", "k", "second"))
		f.FreezeReplica()
		f.Edit("Prod", "0", func(i *standin.Item) { i.Title = "former" })
		f.Edit("Prod", "next", func(i *standin.Item) { i.Title = "0" })
		pass(tick)
		f.Break(standin.Fault{How: standin.Lag, Only: []standin.Operation{standin.ListItems, standin.GetItem}, Times: 2})
		for range 20 {
			f.Expect(f.read("0")).To(Equal("second"))
			pass(tick)
		}
	})
}

func TestARefreshReportsADeletedItemAtOnce(t *testing.T) {
	run(t, time.Hour, 1, func(f *fixture) {
		f.Delete("Prod", "0")
		f.refresh(refreshAll)
		pass(time.Second)
		f.Expect(f.read("0")).To(Equal(opv1.ReasonItemNotFound))
	})
}

func TestARefreshInAnOutageKeepsTheLastGoodCopy(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		f.Break(standin.Fault{How: standin.FirstSync})
		pass(time.Minute)
		f.refresh(refreshAll)
		pass(tick)
		f.Expect(f.read("0")).To(Equal("first ConnectUnavailable"))
	})
}

func TestReadsThatFailWhileTheVaultListWorksShowWithinAMinute(t *testing.T) {
	for _, op := range []standin.Operation{standin.ListItems, standin.GetItem} {
		run(t, tick, 100, func(f *fixture) {
			f.Break(standin.Fault{How: standin.Hang, Only: []standin.Operation{op}})
			for i := range 100 {
				f.Set("Prod", fmt.Sprint(i), "k", "second")
			}
			pass(56 * time.Second)
			for i := range 100 {
				f.Expect(f.read(fmt.Sprint(i))).To(Equal("first ConnectUnavailable"))
			}
			if op == standin.ListItems {
				f.Expect(f.watcher.Health().Failure).To(HaveField("Reason", opv1.ReasonConnectUnavailable))
			}
			f.Heal()
			pass(time.Minute)
			f.Expect(f.read("99")).To(Equal("second"))
			f.Expect(f.watcher.Health()).To(HaveField("Failure", BeNil()))
		})
	}
}

func TestABlipWakesNobody(t *testing.T) {
	for _, fault := range []standin.Fault{{How: standin.FirstSync}, {How: standin.Hang}, {How: standin.Status, Status: 403}, {How: standin.Empty}} {
		run(t, tick, 3, func(f *fixture) {
			f.Break(fault)
			pass(12 * time.Second)
			f.Heal()
			pass(2 * time.Minute)
			f.Expect(f.takeWoken()).To(BeEmpty(), string(fault.How))
		})
	}
}

func TestAnOutageShowsWithinAMinuteAndCostsTheSameForAnyNumberOfItems(t *testing.T) {
	for _, interval := range []time.Duration{time.Second, tick, 30 * time.Second, 50 * time.Second} {
		for _, how := range []standin.Misbehaviour{standin.Hang, standin.FirstSync} {
			run(t, interval, 50, func(f *fixture) {
				f.Break(standin.Fault{How: how})
				pass(56 * time.Second)
				f.Expect(f.read("0")).To(Equal("first ConnectUnavailable"), "%s every %s", how, interval)
				f.Expect(f.watcher.Health().Failure).To(HaveField("Tentative", false))
				f.Expect(f.takeWoken()).To(HaveLen(50))

				pass(time.Minute)
				f.Expect(f.requestsIn(10 * time.Minute).Total()).To(BeNumerically("<=", 40))
				f.Expect(f.takeWoken()).To(BeEmpty())
				f.Set("Prod", "0", "k", "second")
				f.Heal()
				pass(max(30*time.Second, interval))
				f.Expect(f.read("0")).To(Equal("second"))
			})
		}
	}
}

func TestRetriesOfFailingItemsAreRationedPerConnection(t *testing.T) {
	run(t, tick, 200, func(f *fixture) {
		f.Break(standin.Fault{How: standin.Status, Status: 500, Only: []standin.Operation{standin.GetItem}})
		for i := range 200 {
			f.Set("Prod", fmt.Sprint(i), "k", "second")
		}
		pass(time.Minute)
		for i := range 200 {
			f.Expect(f.read(fmt.Sprint(i))).To(Equal("first ConnectUnavailable"))
		}
		f.Expect(f.requestsIn(time.Minute)[standin.GetItem]).To(BeNumerically("<=", 61))
		f.Heal()
		pass(31 * time.Second)
		for i := range 200 {
			f.Expect(f.read(fmt.Sprint(i))).To(Equal("second"))
		}
	})
}

func TestARejectedTokenIsNotServedFromMemory(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		f.Break(standin.Fault{How: standin.Status, Status: 401})
		pass(2 * tick)
		f.Expect(f.read("0")).To(Equal(opv1.ReasonUnauthorized))
	})
}

func TestWhatNobodyUsesIsNotWatched(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		f.watcher.Forget(watcher.User{Name: "0"})
		f.Set("Prod", "0", "k", "second")
		f.Expect(f.requestsIn(2 * time.Minute)).To(Equal(standin.Requests{standin.ListVaults: 24}))
	})
}

func TestAnArchivedItemGivesWayToALiveOne(t *testing.T) {
	for _, quirks := range []standin.Quirks{{}, {StatelessSummaries: true}} {
		run(t, tick, 2, func(f *fixture) {
			f.SetQuirks(quirks)
			f.Add("Prod", standin.Item{Title: "Postgres", State: "ARCHIVED", Fields: standin.NewItem("", "k", "archived").Fields})
			pass(time.Second)
			f.Add("Prod", standin.NewItem("Postgres", "k", "live"))
			f.read("Postgres")
			f.Edit("Prod", "0", func(i *standin.Item) { i.State = "ARCHIVED" })
			pass(4 * tick)
			f.Expect([]string{f.read("Postgres"), f.read("0")}).To(HaveExactElements("live", opv1.ReasonItemNotFound), "%+v", quirks)
			f.Expect(f.requestsIn(10 * time.Minute)[standin.GetItem]).To(BeZero())
			f.Edit("Prod", "0", func(i *standin.Item) { i.State = "" })
			pass(tick)
			f.Expect(f.read("0")).To(Equal("first"))
		})
	}
}

func TestAVersionThatGoesBackIsReportedAndThenAcceptedOnRequest(t *testing.T) {
	for _, c := range []struct {
		quirks standin.Quirks
		title  string
	}{{title: "0"}, {standin.Quirks{FrozenContentVersion: true}, "0"}, {title: "former title"}} {
		run(t, tick, 1, func(f *fixture) {
			f.Edit("Prod", "0", func(i *standin.Item) { i.Version = 5; i.Set("k", "fifth") })
			pass(2 * tick)
			f.read("0")
			f.SetQuirks(c.quirks)
			f.Edit("Prod", "0", func(i *standin.Item) { i.Version, i.Title = 1, c.title; i.Set("k", "first") })
			f.refresh(refreshAll)
			pass(75 * time.Second)
			f.Expect(f.read("0")).To(Equal("fifth ConnectUnavailable"), "%+v", c)
			f.refresh(refreshAcceptOlder)
			pass(3 * tick)
			f.Expect(f.read("0")).To(Equal(map[bool]string{true: "first", false: opv1.ReasonItemNotFound}[c.title == "0"]), "%+v", c)
		})
	}
}

func TestAVersionThatGoesBackIsReportedEvenIfNoCounterMoves(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		f.Edit("Prod", "0", func(i *standin.Item) { i.Version = 5 })
		pass(2 * tick)
		f.read("0")
		// Just after one of the lists that come every minute, which is the worst time.
		for f.requestsIn(tick)[standin.ListItems] == 0 {
			continue
		}
		f.SetQuirks(standin.Quirks{FrozenContentVersion: true})
		f.Edit("Prod", "0", func(i *standin.Item) { i.Version = 1 })
		pass(75 * time.Second)
		f.Expect(f.read("0")).To(Equal("first ConnectUnavailable"))
	})
}

func TestARecoveryBetweenTwoPollsIsAnnounced(t *testing.T) {
	run(t, time.Hour, 1, func(f *fixture) {
		f.Break(standin.Fault{How: standin.Status, Status: 500, Only: []standin.Operation{standin.ListItems}})
		before := f.healthChanges.Load()
		f.refresh(refreshAll)
		pass(time.Minute)
		f.Expect(f.watcher.Health().Failure).To(HaveField("Tentative", false))
		f.Expect(f.healthChanges.Load()).To(Equal(before + 1))
		f.Heal()
		f.Expect(f.requestsIn(5 * time.Minute)[standin.ListVaults]).To(BeZero())
		f.Expect(f.watcher.Health()).To(HaveField("Failure", BeNil()))
		f.Expect(f.healthChanges.Load()).To(Equal(before + 2))
	})
}

func TestAUserHasNotSeenTheSnapshotWhileAReadMayChangeIt(t *testing.T) {
	run(t, tick, 2, func(f *fixture) {
		f.Break(standin.Fault{How: standin.Hang, Only: []standin.Operation{standin.ListItems}})
		f.Set("Prod", "1", "k", "second")
		pass(tick)
		f.Expect(f.hasSeen(watcher.User{Name: "0"})).To(BeFalse())
		f.Heal()
		pass(time.Second)
		f.Expect([]bool{f.hasSeen(watcher.User{Name: "0"}), f.hasSeen(watcher.User{Name: "1"})}).To(HaveExactElements(true, false))
		f.Expect(f.takeWoken()).To(ConsistOf("1"))
	})
}

func TestANewWatcherDoesNotGoBackToAnItemThatWasReplaced(t *testing.T) {
	for lists, want := range map[int]string{2: "second", 100: "first"} {
		run(t, tick, 1, func(f *fixture) {
			f.watcher.Forget(watcher.User{Name: "0"})
			f.FreezeReplica()
			f.Delete("Prod", "0")
			next := f.Add("Prod", standin.NewItem("0", "k", "second"))
			f.Break(standin.Fault{How: standin.Lag, Only: []standin.Operation{standin.ListItems}, Times: lists})
			if want == "first" {
				// The step back is real, so it is followed once three lists have shown it.
				f.Break(standin.Fault{How: standin.Lag})
			}
			f.records[watcher.User{Name: "0"}] = snapshot.Terms{Written: []opv1.ItemVersion{{VaultID: next.Vault.ID, ItemID: next.ID, Version: 1}}, WrittenAt: time.Now()}
			f.Expect(f.read("0")).To(Equal("pending"))
			pass(time.Second)
			f.Expect(f.read("0")).To(Equal(opv1.ReasonItemNotFound), "which is tentative")
			pass(2 * tick)
			f.Expect(f.read("0")).To(Equal(want))
		})
	}
}
