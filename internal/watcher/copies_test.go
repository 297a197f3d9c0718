package watcher_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/watcher"
)

// These tests are about when the last copy of something is served, and when it is not.

// readTagged returns how many items have the tag "web".
func (f *fixture) readTagged(how refresh) (value string) {
	err := f.with(watcher.User{Name: "tagged"}, how, func(r *snapshot.Reading) error {
		items, err := r.Tagged(onepassword.Selection{Vault: "Prod", Tags: []string{"web"}})
		value = fmt.Sprint(len(items), " items")
		return err
	})
	return outcome(value, err)
}

func (f *fixture) addTagged(titles ...string) {
	for _, title := range titles {
		item := standin.NewItem(title, title, "v")
		item.Tags = []string{"web"}
		f.Add("Prod", item)
	}
	f.watcher.PollNow()
	for range 5 {
		pass(time.Second)
		f.readTagged(noRefresh)
	}
	f.Expect(f.readTagged(noRefresh)).To(Equal(fmt.Sprint(len(titles), " items")))
}

func failing(status int, only standin.Operation) standin.Fault {
	return standin.Fault{How: standin.Status, Status: status, Only: []standin.Operation{only}}
}

func TestARefreshDropsADeletedItemFromASelectionAtOnce(t *testing.T) {
	run(t, 5*time.Minute, 1, func(f *fixture) {
		f.addTagged("a", "b")
		f.Delete("Prod", "b")
		f.readTagged(refreshAll)
		pass(2 * time.Second)
		f.Expect(f.readTagged(noRefresh)).To(Equal("1 items"))
	})
}

func TestARefreshAsAnOutageBeginsLosesNoCopy(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		addDocument(f)
		f.addTagged("a", "b")
		content := f.awaitFile("d")
		f.Break(standin.Fault{How: standin.FirstSync})
		for second := range 60 {
			how := map[bool]refresh{true: refreshAll}[second == 0]
			f.readTagged(how)
			f.readFileIn(watcher.User{Name: "d"}, "doc", how)
			pass(time.Second)
		}
		f.Expect(f.readTagged(noRefresh)).To(Equal("2 items"))
		f.Expect(f.readFile("d")).To(HavePrefix(content))
	})
}

func TestAReadingDoesNotWakeItsOwnUser(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		addDocument(f)
		pass(2 * tick)
		f.awaitFile("d")
		f.Break(failing(http.StatusInternalServerError, standin.GetFile))
		f.readFileIn(watcher.User{Name: "d"}, "doc", refreshAll)
		for range 60 {
			pass(time.Second)
			f.takeWoken()
			f.readFile("d")
			f.Expect(f.takeWoken()).To(BeEmpty())
		}
	})
}

func TestALargeListIsReadAgainForAUserThatReturns(t *testing.T) {
	run(t, tick, 2, func(f *fixture) {
		for i := range onepassword.LargeVault {
			f.Add("Prod", standin.NewItem(fmt.Sprint("unused ", i), "k", "first"))
		}
		pass(3 * tick)
		f.watcher.Forget(watcher.User{Name: "0"})
		f.Edit("Prod", "0", func(i *standin.Item) { i.Title, i.Fields[0].Value = "retired", "retired" })
		f.Add("Prod", standin.NewItem("0", "k", "new"))
		pass(5 * time.Minute)
		for range 12 {
			f.Expect(f.read("0")).To(BeElementOf("pending", "new"))
			pass(time.Second)
		}
		f.Expect(f.read("0")).To(Equal("new"))
	})
}

func TestAnAcceptedOlderVersionHidesNoLaterFailure(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		f.Edit("Prod", "0", func(i *standin.Item) { i.Version, i.Fields[0].Value = 5, "fifth" })
		pass(2 * tick)
		f.read("0")
		f.readAs("other", "0")
		f.Edit("Prod", "0", func(i *standin.Item) { i.Version, i.Fields[0].Value = 1, "first" })
		pass(75 * time.Second)
		f.refresh(refreshAcceptOlder)
		pass(3 * tick)
		f.Expect(f.read("0")).To(Equal("first"))

		f.Break(failing(http.StatusInternalServerError, standin.GetItem))
		f.Set("Prod", "0", "k", "second")
		pass(time.Minute)
		f.Expect(f.read("0")).To(Equal("first " + opv1.ReasonConnectUnavailable))
		f.Heal()
		pass(time.Minute)
		f.Expect(f.read("0")).To(Equal("second"))
	})
}

func TestARevokedItemIsNotServedOnceItIsUnlisted(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		f.Break(failing(http.StatusForbidden, standin.GetItem))
		f.Set("Prod", "0", "k", "second")
		pass(time.Minute)
		f.Delete("Prod", "0")
		for range 5 {
			f.Expect(f.read("0")).To(BeElementOf(opv1.ReasonUnauthorized, opv1.ReasonItemNotFound))
			pass(tick)
		}
		f.Expect(f.read("0")).To(Equal(opv1.ReasonItemNotFound))
	})
}
