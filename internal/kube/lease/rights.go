package lease

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// rights is what the API server has said about this replica's access to the Lease.
type rights struct {
	mu sync.Mutex
	// known means that a request has shown whether the replica can take part in the election.
	known                   bool
	readDenied, writeDenied bool
	// lastSeen is the Lease as it was last read.
	lastSeen []byte
}

// Get implements resourcelock.Interface.
func (l *Lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	// A Lease that is missing or free says nothing yet, since the write that follows may be denied.
	if apierrors.IsNotFound(err) || (err == nil && record.HolderIdentity == "") {
		l.rights.mu.Lock()
		defer l.rights.mu.Unlock()
		l.rights.readDenied = false
		return record, raw, err
	}
	l.noteRights(ctx, err, func(r *rights) {
		// Where another replica renews the Lease, this one makes no write that could show its rights are back.
		r.writeDenied = r.writeDenied && (err != nil || bytes.Equal(raw, r.lastSeen))
		r.readDenied, r.lastSeen = err != nil, raw
	})
	return record, raw, err
}

// noteRights applies the result of a request, unless that failed for another reason than its rights.
func (l *Lock) noteRights(ctx context.Context, err error, apply func(*rights)) {
	if err != nil && !apierrors.IsForbidden(err) {
		return
	}
	r := &l.rights
	r.mu.Lock()
	defer r.mu.Unlock()
	denied := r.readDenied || r.writeDenied
	apply(r)
	r.known = true
	if !denied && (r.readDenied || r.writeDenied) {
		log.FromContext(ctx).Error(l.deniedError(), "Not ready")
	}
}

func (l *Lock) deniedError() error {
	return fmt.Errorf("the operator may not take its Lease %s, so it cannot lead and nothing is synced; let its ServiceAccount create, get "+
		"and update leases in that namespace. With OLM v1, install it for all namespaces", l.Describe())
}

// Ready is a readiness check. It fails while the replica could never become the leader. One that waits for
// another's lease is ready.
func (l *Lock) Ready(*http.Request) error {
	r := &l.rights
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.readDenied || r.writeDenied:
		return l.deniedError()
	case !r.known:
		return errors.New("the operator has yet to reach its Lease")
	}
	return nil
}
