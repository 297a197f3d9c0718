package push

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/watcher"
)

const (
	// tries is how often a job sends a write that Connect refuses as a conflict.
	tries = 4
	// listsToCreate is how many lists must lack a title before it is created, since a replica may lag.
	listsToCreate = 3
)

// writeResult is how a job ended.
type writeResult struct {
	// ItemID is set where Connect has confirmed the write.
	ItemID string
	// Err is connect.ErrChanged if the item is not as the job expects, and errStopped if the job was not carried out.
	Err error
	// Uncertain means that the write may have been carried out in spite of Err.
	Uncertain bool
}

// errStopped means that a job was cancelled, its connection closed, or the process no longer leads.
var errStopped = errors.New("the write was not sent")

// writeJob is a write of this process, which has its item reserved.
type writeJob struct {
	writer *Writer
	target writeTarget
	before *claim

	ref   onepassword.ItemRef
	vault onepassword.Vault
	// base is the item that edit was made for. Without one, the item of ref is created.
	base *onepassword.Item
	edit onepassword.Edit
	// unlessTagged keeps the item from being created if one of any title has this tag. It may be empty.
	unlessTagged string

	// recorded is its entry in the status.
	recorded opv1.PendingWrite
	madeFor  inputs
	// written is the push's record once the write is accepted.
	written *opv1.PushedState

	client *connect.Client
	// cancel keeps a started job from sending anything more. A write that is on its way is not cut off.
	cancel context.CancelFunc
	// result is nil while the job runs.
	result atomic.Pointer[writeResult]
}

// Start carries out the write in the background, and then calls done.
func (j *writeJob) Start(connection *watcher.Watcher, done func()) {
	wanted, cancel := context.WithCancel(context.Background())
	j.cancel = cancel
	connection.Go(func(open context.Context, client *connect.Client) {
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		j.client = client
		result := j.run(wanted, open)
		if result.Err != nil && !result.Uncertain && cmp.Or(wanted.Err(), open.Err()) != nil {
			result.Err = errStopped
		}
		j.writer.endClaim(j, result.Err == nil || result.Uncertain)
		j.result.Store(&result)
		done()
	})
}

func (j *writeJob) title() string { return onepassword.Normalize(j.ref.Item) }

// run makes the write. wanted ends all but a write that is on its way, and open ends that too.
func (j *writeJob) run(wanted, open context.Context) (result writeResult) {
	if j.base == nil {
		if err := j.confirmAbsence(wanted); err != nil {
			return writeResult{Err: err}
		}
	}
	for try := 1; ; try++ {
		result.Err = j.writer.inTurn(wanted, j.vault.ID, func() error {
			write, err := j.prepare(wanted)
			if err != nil {
				return err
			}
			if cmp.Or(wanted.Err(), open.Err()) != nil || !j.writer.Leads() {
				return errStopped
			}
			// A server with a long timeout of its own must not hold up the vault.
			ctx, cancel := context.WithTimeout(open, connect.DefaultTimeout)
			defer cancel()
			result.ItemID, err = j.client.Send(ctx, write)
			result.Uncertain = err != nil && !connect.Refused(err)
			return err
		})
		if try == tries || !j.conflicted(result.Err) || !pause(wanted, wait.Jitter(j.writer.Pause, float64(try))) {
			return result
		}
	}
}

// conflicted includes the 400 that updates are reported to get, most likely while Connect's copy is behind.
func (j *writeJob) conflicted(err error) bool {
	status := connect.StatusOf(err)
	return status == http.StatusConflict || (status == http.StatusBadRequest && j.base != nil && !connect.Final(j.edit, err))
}

// prepare looks at Connect once more, right before the write.
func (j *writeJob) prepare(ctx context.Context) (connect.Write, error) {
	ctx, cancel := context.WithTimeout(ctx, connect.DefaultTimeout)
	defer cancel()
	if j.base != nil {
		return j.client.PrepareUpdate(ctx, j.base, j.edit)
	}
	if err := j.checkAbsent(ctx); err != nil {
		return connect.Write{}, err
	}
	return connect.PrepareCreate(j.vault.ID, j.title(), j.edit)
}

// confirmAbsence reads all the lists but the last, which prepare reads.
func (j *writeJob) confirmAbsence(ctx context.Context) error {
	for range listsToCreate - 1 {
		if err := j.writer.inTurn(ctx, j.vault.ID, func() error { return j.checkAbsent(ctx) }); err != nil {
			return err
		}
		// The next list then comes over a new connection, and so perhaps from another replica.
		j.client.Close()
		if !pause(ctx, j.writer.Pause) {
			return errStopped
		}
	}
	return nil
}

func (j *writeJob) checkAbsent(ctx context.Context) error {
	needs, tagged := onepassword.NewNeeds(j.title()), onepassword.Selection{Tags: []string{j.unlessTagged}}
	needs.AddSelection(tagged)
	list, err := j.client.List(ctx, j.vault.ID, needs)
	if err != nil {
		return err
	}
	index := onepassword.NewIndex(list.Summaries)
	for {
		summary, _, found := index.Find(j.title())
		if selected, _ := index.Select(tagged); j.unlessTagged != "" && len(selected) > 0 {
			summary, found = selected[0], true
		}
		if !found {
			return nil
		}
		if _, err := j.client.Item(ctx, j.vault, summary); !errors.Is(err, connect.ErrArchived) {
			return connect.ErrChanged
		}
		index = index.Without(summary.ID)
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
