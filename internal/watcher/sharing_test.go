package watcher_test

import (
	"testing"
	"time"

	"github.com/secretscluster/operator/internal/snapshot"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/watcher"
)

// readFile returns the content of the only file of the item "doc" for a user, or the reason why there is none.
func (f *fixture) readFile(user string) string {
	return f.readFileIn(watcher.User{Name: user}, "doc", noRefresh)
}

func (f *fixture) readFileIn(user watcher.User, title string, how refresh) string {
	var content []byte
	err := f.with(user, how, func(r *snapshot.Reading) error {
		item, err := r.Item(onepassword.ItemRef{Vault: "Prod", Item: title})
		if err == nil {
			content, err = r.File(item, item.Files[0])
		}
		return err
	})
	return outcome(string(content), err)
}

// awaitFile reads as a reconciler would: once to ask for the item, and once for the file.
func (f *fixture) awaitFile(user string) string {
	return f.awaitFileIn(watcher.User{Name: user}, "doc")
}

func (f *fixture) awaitFileIn(user watcher.User, title string) string {
	for range 2 {
		f.readFileIn(user, title, noRefresh)
		pass(time.Second)
	}
	return f.readFileIn(user, title, noRefresh)
}

func addDocument(f *fixture) {
	f.Add("Prod", standin.Item{Title: "doc", Files: []standin.File{{Name: "pem", Content: []byte("first")}}})
}

func TestAFileIsReadOnceForEachVersionAndOnlyOnRequest(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		addDocument(f)
		f.Expect([]string{f.awaitFile("a"), f.awaitFile("b")}).To(HaveEach("first"))
		pass(10 * time.Minute)
		f.Expect(f.Requests()[standin.GetFile]).To(Equal(1))

		f.takeWoken()
		f.Edit("Prod", "doc", func(i *standin.Item) { i.Files[0].Content = []byte("second") })
		f.Expect(f.requestsIn(tick)[standin.GetFile]).To(BeZero())
		f.Expect(f.takeWoken()).To(ConsistOf("a", "b"))
		f.Expect([]string{f.readFile("a"), f.readFile("b")}).To(HaveEach("pending"), "never the former version's content")
		pass(time.Second)
		f.Expect(f.takeWoken()).To(ConsistOf("a", "b"))
		f.Expect([]string{f.readFile("a"), f.readFile("b")}).To(HaveEach("second"))
		f.Expect(f.Requests()[standin.GetFile]).To(Equal(2))
	})
}

func TestAFileThatIsLateIsReportedAndRetried(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		addDocument(f)
		f.Break(standin.Fault{How: standin.Status, Status: 500, Only: []standin.Operation{standin.GetFile}})
		f.Expect(f.awaitFile("a")).To(Equal(opv1.ReasonConnectUnavailable))
		f.takeWoken()
		pass(time.Minute)
		f.Expect(f.takeWoken()).To(ConsistOf("a"), "once, when the failure is confirmed")
		f.Heal()
		pass(31 * time.Second)
		f.Expect(f.takeWoken()).To(ConsistOf("a"))
		f.Expect(f.readFile("a")).To(Equal("first"))
	})
}

func TestTwoUsersOfOnePathShareItsReadsAndLeaveOneByOne(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		f.Expect(f.readAs("other", "0")).To(Equal("first"), "with no wait")
		f.Set("Prod", "0", "k", "second")
		f.Expect(f.requestsIn(tick)[standin.GetItem]).To(Equal(1))
		f.Expect(f.takeWoken()).To(ConsistOf("0", "other"))

		f.watcher.Forget(watcher.User{Name: "0"})
		f.Set("Prod", "0", "k", "third")
		pass(tick)
		f.Expect(f.takeWoken()).To(ConsistOf("other"))
		f.Expect(f.readAs("other", "0")).To(Equal("third"))

		f.watcher.Forget(watcher.User{Name: "other"})
		f.Set("Prod", "0", "k", "fourth")
		f.Expect(f.requestsIn(time.Minute)).To(Equal(standin.Requests{standin.ListVaults: 12}))
	})
}
