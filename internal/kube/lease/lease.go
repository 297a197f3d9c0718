// Package lease elects the leader, and stops its writes once the lease may have expired.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/secretscluster/operator/internal/failure"
)

// This file keeps a replica from writing once its leader's lease may have expired.
//
// Leader election alone does not: a process that was paused goes on working for up to the renew deadline
// after it resumes, while another replica has long been the leader.

// ErrLeaseExpired is the error of a write that was not sent.
var ErrLeaseExpired = fmt.Errorf("not writing, as the leader's lease may have expired: %w", failure.ErrOutdated)

// Lock is a Lease lock that knows when it was last renewed.
type Lock struct {
	resourcelock.LeaseLock
	// validFor must be shorter than the lease's duration, by the time that a write may take to arrive.
	validFor time.Duration
	renewed  atomic.Pointer[time.Time]
	rights   rights
}

// NewLock returns the lock for a Lease. It counts as held for the renew deadline after each renewal.
func NewLock(config *rest.Config, namespace, name string, renewDeadline time.Duration) (*Lock, error) {
	config = rest.AddUserAgent(rest.CopyConfig(config), "leader-election")
	// One request that hangs must not cost the lease.
	config.Timeout = max(renewDeadline/2, time.Second)
	leases, clientErr := coordinationclient.NewForConfig(config)
	host, hostErr := os.Hostname()
	return &Lock{validFor: renewDeadline, LeaseLock: resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Client: leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}, errors.Join(clientErr, hostErr)
}

// Create implements resourcelock.Interface.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(ctx, record, time.Now(), l.LeaseLock.Create(ctx, record))
}

// Update implements resourcelock.Interface.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(ctx, record, time.Now(), l.LeaseLock.Update(ctx, record))
}

// note counts from the start of the request, since no other replica can have seen the renewal earlier.
func (l *Lock) note(ctx context.Context, record resourcelock.LeaderElectionRecord, began time.Time, err error) error {
	l.noteRights(ctx, err, func(r *rights) { r.writeDenied = apierrors.IsForbidden(err) })
	if record.HolderIdentity != l.Identity() {
		l.renewed.Store(nil)
	} else if err == nil {
		l.renewed.Store(&began)
	}
	return err
}

// Held reports whether the process may write. It asks both clocks, because the monotonic one stands still while a machine is suspended.
func (l *Lock) Held() bool {
	renewed := l.renewed.Load()
	return renewed != nil && time.Since(*renewed) < l.validFor && time.Since(renewed.Round(0)) < l.validFor
}

// Guard returns a client that reads at any time, and writes only while the lease is held.
func (l *Lock) Guard(httpClient *http.Client) *http.Client {
	guarded := *httpClient
	guarded.Transport = guard{lock: l, next: cmp.Or(httpClient.Transport, http.DefaultTransport)}
	return &guarded
}

type guard struct {
	lock *Lock
	next http.RoundTripper
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || g.lock.Held() {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, ErrLeaseExpired
}
