package watcher_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/watcher"
)

const slowReply = 200 * time.Millisecond

func TestANamespaceDoesNotWaitForAnothersReads(t *testing.T) {
	run(t, tick, 500, func(f *fixture) {
		quiet := func(title string) string { return f.readIn(watcher.User{Namespace: "quiet", Name: title}, title) }
		f.Add("Prod", standin.NewItem("own", "k", "first"))
		quiet("own")
		quiet("499")
		pass(2 * tick)
		f.server.SetLatency(slowReply)
		for i := range 500 {
			f.Set("Prod", fmt.Sprint(i), "k", "second")
		}
		f.Set("Prod", "own", "k", "second")
		before := f.Requests()[standin.GetItem]
		for quiet("own") != "second" || quiet("499") != "second" {
			pass(slowReply / 2)
		}
		f.Expect(f.Requests()[standin.GetItem] - before).To(BeNumerically("<=", 24))
		f.Expect(f.isQueued(watcher.User{Name: "0"})).To(BeTrue())
		pass(time.Minute)
		f.Expect(f.Requests()[standin.GetItem]-before).To(Equal(501), "an item of two namespaces is read once")
		f.server.SetLatency(0)
		pass(time.Second)
	})
}

func TestRefreshesNeitherWakeNorHoldUpOtherUsers(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		f.readAs("other", "0")
		f.refresh(refreshAll)
		f.Expect(f.readAs("other", "0")).To(Equal("first"))
		f.Expect(f.requestsIn(time.Second)[standin.GetItem]).To(Equal(1))
		f.Expect(f.takeWoken()).To(ConsistOf("0"))

		f.server.SetLatency(slowReply)
		f.Set("Prod", "0", "k", "second")
		for range 10 {
			f.refresh(refreshAll)
			pass(slowReply)
		}
		f.Expect(f.readAs("other", "0")).To(Equal("second"))
		f.server.SetLatency(0)
		pass(time.Second)
	})
}

func TestARefreshFindsAFileThatChangedWithoutItsVersion(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		addDocument(f)
		f.Expect(f.awaitFile("a")).To(Equal("first"))
		refresh := func() []string {
			f.takeWoken()
			f.readWith(watcher.User{Name: "refresher"}, "doc", refreshAll)
			pass(time.Second)
			return f.takeWoken()
		}
		f.Expect(refresh()).NotTo(ContainElement("a"))
		f.SetQuirks(standin.Quirks{FrozenVersion: true, FrozenContentVersion: true})
		f.Edit("Prod", "doc", func(i *standin.Item) { i.Files[0].Content = []byte("other") })
		f.Expect(refresh()).To(ContainElement("a"))
		f.Expect(f.readFile("a")).To(Equal("other"))
	})
}

func TestAFewItemsOfALargeVaultAreReadInPlaceOfItsList(t *testing.T) {
	run(t, tick, 2, func(f *fixture) {
		for i := range onepassword.LargeVault {
			f.Add("Prod", standin.NewItem(fmt.Sprint("unused ", i), "k", "first"))
		}
		pass(2 * tick)
		f.Set("Prod", "unused 0", "k", "second")
		f.Expect(f.requestsIn(2 * time.Minute)[standin.ListItems]).To(BeZero())
		f.Expect(f.takeWoken()).To(BeEmpty())

		f.Set("Prod", "0", "k", "second")
		f.Expect(f.requestsIn(tick)[standin.ListItems]).To(Equal(1))
		f.Expect(f.read("0")).To(Equal("second"))

		// What the last list has dropped is not taken for missing.
		f.Expect(f.read("unused 1999")).To(Equal("pending"))
		pass(time.Second)
		f.Expect(f.read("unused 1999")).To(Equal("first"))

		f.Edit("Prod", "0", func(i *standin.Item) { i.Title, i.Fields[0].Value = "renamed", "not for this path" })
		f.Edit("Prod", "unused 5", func(i *standin.Item) { i.Title, i.Fields[0].Value = "0", "successor" })
		f.Delete("Prod", "1")
		pass(4 * tick)
		f.Expect([]string{f.read("0"), f.read("1")}).To(Equal([]string{"successor", "ItemNotFound"}))
	})
}

func TestEachFailingItemIsRetriedInTurn(t *testing.T) {
	const items = 100
	run(t, tick, items, func(f *fixture) {
		f.Break(standin.Fault{How: standin.Status, Status: http.StatusInternalServerError, Only: []standin.Operation{standin.GetItem}})
		for i := range items {
			f.Set("Prod", fmt.Sprint(i), "k", "second")
		}
		pass(2 * time.Minute)
		f.Break(standin.Fault{How: standin.Status, Status: http.StatusInternalServerError, Only: []standin.Operation{standin.GetItem}, Except: f.Titled("Prod", "7")[0].ID})
		pass(30*time.Second + items*time.Second)
		f.Expect(f.read("7")).To(Equal("second"))
	})
}

func TestARefreshOfASharedFileEndsWhileTheListLags(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		addDocument(f)
		f.FreezeReplica()
		f.Edit("Prod", "doc", func(i *standin.Item) { i.Files[0].Content = []byte("second") })
		f.Expect([]string{f.awaitFile("other"), f.awaitFile("a")}).To(HaveEach("second"))
		f.Break(standin.Fault{How: standin.Lag, Only: []standin.Operation{standin.ListItems}})
		f.server.SetLatency(slowReply)
		pass(70 * time.Second)
		// The refresh comes during a poll, so that a read of the item which it did not ask for serves it.
		for polls := f.Requests()[standin.ListVaults]; polls == f.Requests()[standin.ListVaults]; {
			pass(slowReply / 20)
		}
		pass(slowReply / 2)
		f.readFileIn(watcher.User{Name: "a"}, "doc", refreshAll)
		pass(2 * time.Second)
		f.Expect(f.awaitFile("a")).To(Equal("second"))
		f.server.SetLatency(0)
		pass(time.Second)
	})
}
