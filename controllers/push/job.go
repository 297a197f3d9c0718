package push

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/onepassword"
)

const (
	// tries is how often a job sends a write that Connect refuses as a conflict.
	tries = 4
	// listsToCreate is how many lists must lack a title before it is created, since a replica may lag.
	listsToCreate = 3
)

// connection lends its client for as long as it is open.
type connection interface {
	Go(func(context.Context, *connect.Client))
}

// writeRequest is one write.
type writeRequest struct {
	Vault onepassword.Vault
	// Base is the item that Edit was made for. Without one, an item with Title is created.
	Base  *onepassword.Item
	Title string
	// UnlessTagged keeps the item from being created if one of any title has this tag. It may be empty.
	UnlessTagged string
	Edit         onepassword.Edit
}

// writeResult is how a job ended.
type writeResult struct {
	// ItemID is set where Connect has confirmed the write.
	ItemID string
	// Err is connect.ErrChanged if the item is not as the request expects, and ErrStopped if the job was not carried out.
	Err error
	// Uncertain means that the write may have been carried out in spite of Err.
	Uncertain bool
}

// errStopped means that a job was cancelled, its connection closed, or the process no longer leads.
var errStopped = errors.New("the write was not sent")

// writeJob is a write that has its item reserved.
type writeJob struct {
	writer *Writer
	target writeTarget
	before *claim

	cancel context.CancelFunc
	result atomic.Pointer[writeResult]
}

// Drop gives up a job that was not started.
func (j *writeJob) Drop() { j.writer.endClaim(j, false) }

// Cancel keeps a started job from sending anything more. A write that is on its way is not cut off.
func (j *writeJob) Cancel() { j.cancel() }

// Result returns nil while the job runs.
func (j *writeJob) Result() *writeResult { return j.result.Load() }

// Start carries out the request in the background, and then calls done.
func (j *writeJob) Start(connection connection, request writeRequest, done func()) {
	wanted, cancel := context.WithCancel(context.Background())
	j.cancel = cancel
	connection.Go(func(open context.Context, client *connect.Client) {
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		result := (&jobAttempt{writeJob: j, writeRequest: request, client: client}).run(wanted, open)
		if result.Err != nil && !result.Uncertain && cmp.Or(wanted.Err(), open.Err()) != nil {
			result.Err = errStopped
		}
		j.writer.endClaim(j, result.Err == nil || result.Uncertain)
		j.result.Store(&result)
		done()
	})
}

type jobAttempt struct {
	*writeJob
	writeRequest
	client *connect.Client
}

// run makes the write. wanted ends all but a write that is on its way, and open ends that too.
func (a *jobAttempt) run(wanted, open context.Context) (result writeResult) {
	if a.Base == nil {
		if err := a.confirmAbsence(wanted); err != nil {
			return writeResult{Err: err}
		}
	}
	for try := 1; ; try++ {
		result.Err = a.writer.inTurn(wanted, a.Vault.ID, func() error {
			write, err := a.prepare(wanted)
			if err != nil {
				return err
			}
			if cmp.Or(wanted.Err(), open.Err()) != nil || !a.writer.Leads() {
				return errStopped
			}
			// A server with a long timeout of its own must not hold up the vault.
			ctx, cancel := context.WithTimeout(open, connect.DefaultTimeout)
			defer cancel()
			result.ItemID, err = a.client.Send(ctx, write)
			result.Uncertain = err != nil && !connect.Refused(err)
			return err
		})
		if try == tries || !a.conflicted(result.Err) || !pause(wanted, wait.Jitter(a.writer.Pause, float64(try))) {
			return result
		}
	}
}

// conflicted includes the 400 that updates are reported to get, most likely while Connect's copy is behind.
func (a *jobAttempt) conflicted(err error) bool {
	status := connect.StatusOf(err)
	return status == http.StatusConflict || (status == http.StatusBadRequest && a.Base != nil && !connect.Final(a.Edit, err))
}

// prepare looks at Connect once more, right before the write.
func (a *jobAttempt) prepare(ctx context.Context) (connect.Write, error) {
	ctx, cancel := context.WithTimeout(ctx, connect.DefaultTimeout)
	defer cancel()
	if a.Base != nil {
		return a.client.PrepareUpdate(ctx, a.Base, a.Edit)
	}
	if err := a.checkAbsent(ctx); err != nil {
		return connect.Write{}, err
	}
	return connect.PrepareCreate(a.Vault.ID, a.Title, a.Edit)
}

// confirmAbsence reads all the lists but the last, which prepare reads.
func (a *jobAttempt) confirmAbsence(ctx context.Context) error {
	for range listsToCreate - 1 {
		if err := a.writer.inTurn(ctx, a.Vault.ID, func() error { return a.checkAbsent(ctx) }); err != nil {
			return err
		}
		// The next list then comes over a new connection, and so perhaps from another replica.
		if a.client.Close(); !pause(ctx, a.writer.Pause) {
			return errStopped
		}
	}
	return nil
}

func (a *jobAttempt) checkAbsent(ctx context.Context) error {
	needs, tagged := onepassword.NewNeeds(a.Title), onepassword.Selection{Tags: []string{a.UnlessTagged}}
	needs.AddSelection(tagged)
	list, err := a.client.List(ctx, a.Vault.ID, needs)
	for index := onepassword.NewIndex(list.Summaries); err == nil; {
		summary, _, found := index.Find(a.Title)
		if selected, _ := index.Select(tagged); a.UnlessTagged != "" && len(selected) > 0 {
			summary, found = selected[0], true
		}
		if !found {
			return nil
		}
		if _, err = a.client.Item(ctx, a.Vault, summary); errors.Is(err, connect.ErrArchived) {
			index, err = index.Without(summary.ID), nil
		} else {
			err = connect.ErrChanged
		}
	}
	return err
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
