package watcher_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/secretscluster/operator/internal/snapshot"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/standin"
)

const largeFile = 70_000

// reports reads the files of some items as a template does, up to the first that it lacks. It returns whether that is
// for a confirmed outage.
func (f *fixture) reports(user string, titles ...string) bool {
	failed := failure.From(f.with(in("a", user), noRefresh, func(r *snapshot.Reading) error {
		items, errs := make([]*onepassword.Item, len(titles)), make([]error, len(titles))
		for i, title := range titles {
			items[i], errs[i] = r.Item(onepassword.ItemRef{Vault: "Prod", Item: title})
		}
		err := failure.Join(errs...)
		for i := 0; i < len(items) && err == nil; i++ {
			_, err = r.File(items[i], items[i].Files[0])
		}
		return err
	}))
	return failed != nil && failed.Reason == opv1.ReasonConnectUnavailable && !failed.Tentative
}

// reconcileFor runs a function for each user that is woken, and returns those for which it was ever true.
func (f *fixture) reconcileFor(d time.Duration, reconcile func(user string) bool) sets.Set[string] {
	found := sets.New[string]()
	for end := time.Now().Add(d); time.Now().Before(end); pass(100 * time.Millisecond) {
		for user := range sets.New(f.takeWoken()...) {
			if reconcile(user) {
				found.Insert(user)
			}
		}
	}
	return found
}

func TestAFailingFileIsReportedBehindOneThatIsNotKept(t *testing.T) {
	run(t, tick, 1, func(f *fixture) {
		for i := range 8 {
			f.addFile(fmt.Sprint("kept ", i), 1<<20)
			f.awaitFileIn(in("a", fmt.Sprint(i)), fmt.Sprint("kept ", i))
		}
		f.addFile("large", largeFile)
		f.addFile("small", 100)
		reconcile := func(user string) bool { return user == "both" && f.reports(user, "large", "small") }
		reconcile("both")
		f.Expect(f.reconcileFor(2*tick, reconcile)).To(BeEmpty())
		f.Break(standin.Fault{How: standin.Status, Status: http.StatusInternalServerError, Only: []standin.Operation{standin.GetFile}, Except: f.Titled("Prod", "large")[0].ID})
		f.Edit("Prod", "small", func(i *standin.Item) { i.Files[0].Content = []byte("second") })
		f.Expect(f.reconcileFor(time.Minute, reconcile)).To(HaveKey("both"))
	})
}

func TestDownloadsThatHangAreReported(t *testing.T) {
	const files = 100
	for size, within := range map[int]time.Duration{100: time.Minute, largeFile: 2 * time.Minute} {
		run(t, tick, 1, func(f *fixture) {
			reconcile := func(user string) bool { return f.reports(user, user) }
			for i := range files {
				f.addFile(fmt.Sprint("doc ", i), size)
				reconcile(fmt.Sprint("doc ", i))
			}
			f.Expect(f.reconcileFor(6*tick, reconcile)).To(BeEmpty())
			f.Break(standin.Fault{How: standin.Hang, Only: []standin.Operation{standin.GetFile}})
			for i := range files {
				f.Edit("Prod", fmt.Sprint("doc ", i), func(i *standin.Item) { i.Files[0].Content = make([]byte, size+1) })
			}
			f.Expect(f.reconcileFor(within, reconcile)).To(HaveLen(files))
		})
	}
}

func TestARefreshDuringADownloadDoesNotHoldUpItsUser(t *testing.T) {
	run(t, time.Hour, 1, func(f *fixture) {
		const download = 3 * time.Second
		addDocument(f)
		f.watcher.PollNow()
		f.readFile("quiet")
		pass(time.Second)
		f.server.SetLatency(download)
		f.Expect(f.readFile("quiet")).To(Equal("pending"))
		pass(time.Millisecond)

		f.server.SetLatency(0)
		f.readWith(in("busy", "refresher"), "doc", refreshAll)
		pass(time.Second)
		f.takeWoken()
		f.server.SetLatency(download)
		pass(download - time.Second)
		f.Expect(f.takeWoken()).To(ContainElement("quiet"))
		f.Expect(f.readFile("quiet")).To(Equal("first"))
		pass(download)
	})
}
