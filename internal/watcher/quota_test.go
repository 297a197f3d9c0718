package watcher_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/secretscluster/operator/internal/snapshot"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/watcher"
)

// ordinaryItems is how many fit the quota of these tests.
const quota, ordinaryItems = 1 << 20, 178

func withQuota(t *testing.T, test func(*fixture)) {
	t.Helper()
	run(t, tick, 1, func(f *fixture) {
		f.hub.SetQuota(quota)
		test(f)
	})
}

func in(namespace, name string) watcher.User { return watcher.User{Namespace: namespace, Name: name} }

func (f *fixture) addFile(title string, size int) {
	item := standin.NewItem(title, "k", "first")
	item.Files = []standin.File{{Name: "pem", Content: make([]byte, size)}}
	f.Add("Prod", item)
}

// await reads the item with a user's name, once the Watcher has had time for it.
func (f *fixture) await(user watcher.User) string {
	f.readIn(user, user.Name)
	pass(2 * tick)
	return f.readIn(user, user.Name)
}

func (f *fixture) fill(namespace string) {
	for i := 0; f.readIn(in(namespace, fmt.Sprint("filler ", i)), "0") != opv1.ReasonQuotaExceeded; i++ {
		f.Expect(i).To(BeNumerically("<=", ordinaryItems))
	}
}

func TestItemsThatArriveAllAtOnceFillTheQuota(t *testing.T) {
	withQuota(t, func(f *fixture) {
		const items = 2 * ordinaryItems
		for i := range items {
			f.Add("Prod", standin.NewItem(fmt.Sprint("new ", i), "k", "first"))
		}
		readAll := func() map[string]int {
			results := map[string]int{}
			for i := range items {
				results[f.readIn(in("a", fmt.Sprint("new ", i)), fmt.Sprint("new ", i))]++
			}
			return results
		}
		readAll()
		f.Expect(f.requestsIn(2 * tick)[standin.GetItem]).To(BeNumerically("<=", ordinaryItems))
		f.Expect(readAll()).To(Equal(map[string]int{"first": ordinaryItems, opv1.ReasonQuotaExceeded: items - ordinaryItems}))
		f.Expect(f.readIn(in("a", "synced before the restart"), "0")).To(Equal("first"))
	})
}

func TestEachItemOfASelectionCounts(t *testing.T) {
	withQuota(t, func(f *fixture) {
		const users, each = 10, 100
		for i := range users * each {
			item := standin.NewItem(fmt.Sprint(i), "k", "first")
			item.Tags = []string{fmt.Sprint(i % users)}
			f.Add("Tagged", item)
		}
		selectAll := func() map[string]int {
			pass(2 * tick)
			results := map[string]int{}
			for i := range users {
				var items []*onepassword.Item
				err := f.with(in("a", fmt.Sprint(i)), noRefresh, func(r *snapshot.Reading) (err error) {
					items, err = r.Tagged(onepassword.Selection{Vault: "Tagged", Tags: []string{fmt.Sprint(i)}})
					return err
				})
				results[outcome(fmt.Sprint(len(items)), err)]++
			}
			return results
		}
		selectAll()
		selectAll()
		f.Expect(selectAll()).To(Equal(map[string]int{"100": 2, opv1.ReasonQuotaExceeded: users - 2}))
		f.Expect(f.readIn(in("a", "small"), "0")).To(Equal("first"), "those that are refused hold no room")
	})
}

func TestAFileRotatesInANamespaceAtItsQuota(t *testing.T) {
	withQuota(t, func(f *fixture) {
		f.addFile("doc", 30_000)
		f.Expect(f.awaitFileIn(in("a", "synced"), "doc")).To(HaveLen(30_000))
		f.fill("a")
		f.Edit("Prod", "doc", func(i *standin.Item) { i.Files[0].Content = make([]byte, 60_000) })
		pass(tick)
		f.Expect(f.awaitFileIn(in("a", "synced"), "doc")).To(HaveLen(60_000))
	})
}

func TestFilesCountOnlyForNamespacesThatUseThem(t *testing.T) {
	withQuota(t, func(f *fixture) {
		last := ""
		for i := range 30 {
			title := fmt.Sprint("doc ", i)
			f.addFile(title, 60_000)
			f.Expect(f.await(in("fields", title))).To(Equal("first"))
			last = f.awaitFileIn(in("files", title), title)
		}
		f.Expect(last).To(Equal(opv1.ReasonQuotaExceeded))
		f.Add("Prod", standin.NewItem("own", "k", strings.Repeat("x", 700_000)))
		f.Expect(f.await(in("fields", "own"))).To(HaveLen(700_000))

		// A download that takes no time could end before the earlier wake-ups are discarded.
		f.server.SetLatency(time.Millisecond)
		f.Expect(f.readFileIn(in("other", "a"), "doc 29", noRefresh)).To(Equal("pending"), "not another namespace's refusal")
		f.takeWoken()
		pass(time.Second)
		f.Expect(f.takeWoken()).To(ContainElement("a"))
		f.Expect(f.readFileIn(in("other", "a"), "doc 29", noRefresh)).To(HaveLen(60_000))
	})
}

func TestARefusedItemIsReadAgainOnlyIfItMayFit(t *testing.T) {
	withQuota(t, func(f *fixture) {
		for _, title := range []string{"fits", "shared", "shrinks"} {
			f.Add("Prod", standin.NewItem(title, "k", strings.Repeat("x", 600_000)))
		}
		f.Expect(f.await(in("a", "fits"))).To(HaveLen(600_000))
		f.Expect([]string{f.await(in("a", "shared")), f.await(in("a", "shrinks"))}).To(HaveEach(opv1.ReasonQuotaExceeded))
		f.Expect(f.requestsIn(time.Hour)[standin.GetItem]).To(BeZero())

		f.Set("Prod", "shrinks", "k", "small")
		f.Expect(f.await(in("a", "shrinks"))).To(Equal("small"))
		f.Expect(f.readIn(in("b", "shared"), "shared")).To(Equal("pending"), "not another namespace's refusal")
		f.Expect(f.await(in("b", "shared"))).To(HaveLen(600_000))
	})
}

func TestOneNamespaceLeavesRoomForAnothersLargeFiles(t *testing.T) {
	withQuota(t, func(f *fixture) {
		const size = 1 << 20
		for i := range 33 {
			f.addFile(fmt.Sprint("doc ", i), size)
			f.Expect(f.awaitFileIn(in("a", fmt.Sprint(i)), fmt.Sprint("doc ", i))).To(HaveLen(size))
		}
		f.Expect(f.readFileIn(in("a", "32"), "doc 32", noRefresh)).To(Equal("pending"))
		f.Expect(f.isQueued(in("a", "32"))).To(BeTrue())
		f.addFile("doc", size)
		f.awaitFileIn(in("b", "doc"), "doc")
		f.Expect(f.readFileIn(in("b", "doc"), "doc", noRefresh)).To(HaveLen(size))

		// A file that it no longer uses leaves it room, although another namespace still does.
		f.awaitFileIn(in("b", "0"), "doc 0")
		f.watcher.Forget(in("a", "0"))
		f.awaitFileIn(in("a", "31"), "doc 31")
		f.Expect(f.readFileIn(in("a", "31"), "doc 31", noRefresh)).To(HaveLen(size))
	})
}

func TestTheLargestNamespaceIsRefusedFirstWhenAllMemoryRunsOut(t *testing.T) {
	withQuota(t, func(f *fixture) {
		f.hub.SetLimit(quota * 3 / 2)
		admitted := func(namespace string) (count int) {
			for f.readIn(in(namespace, fmt.Sprint("filler ", count)), "0") != opv1.ReasonQuotaExceeded {
				count++
			}
			return count
		}
		first, second := admitted("a"), admitted("b")
		f.Expect(first).To(Equal(ordinaryItems))
		f.Expect(second).To(BeNumerically(">", 0))
		f.Expect(first + second).To(BeNumerically("<", ordinaryItems*3/2))
		f.Expect(f.readIn(in("small", "new"), "0")).To(Equal("first"))
		f.Expect(f.readIn(in("b", "one more"), "0")).To(Equal(opv1.ReasonQuotaExceeded))
		f.Expect(f.readIn(in("b", "synced before"), "0")).To(Equal("first"))
	})
}
