package watcher

import "time"

// A connection that is kept alive stays with one pod. That pod may be terminating, and then serves a copy that
// no longer follows 1Password, while the other replicas never see a token and stay empty. The operator has no
// rights on pods, so all it can do is to open new connections through the Service.

const (
	// warmUpsPerReplica makes it very unlikely that a Service which picks at random misses a replica.
	warmUpsPerReplica = 10
	maxWarmUps        = 100
)

// PodsChanged says that the server's pods have changed, and how many are available. The Watcher then warms
// them up, polls, and for a while uses a new connection for each poll.
func (w *Watcher) PodsChanged(replicas int) {
	w.change(func() {
		if w.warmUpsLeft == 0 {
			w.running.Go(w.warmUp)
		}
		w.reconnectUntil = time.Now().Add(w.timing.Outage)
		w.replicas, w.warmUpsLeft = replicas, min(max(replicas, 1)*warmUpsPerReplica, maxWarmUps)
	})
	w.PollNow()
}

// warmUp spreads its requests over some seconds, as a Service takes a moment to learn of a new pod.
func (w *Watcher) warmUp() {
	for left := 1; left > 0 && w.sleep(w.timing.spacing()); {
		w.change(func() {
			w.warmUpsLeft--
			// The polls reach an only replica.
			if left = w.warmUpsLeft; w.replicas > 1 {
				w.running.Go(func() { w.client.WarmUp(w.ctx) })
			}
		})
	}
	w.PollNow()
}

// reconnectIfDue closes the idle connections before a poll: always while pods are changing, and otherwise once
// in a while, since the operator does not see the pods of a server that it does not manage.
func (w *Watcher) reconnectIfDue() {
	if now := time.Now(); now.Before(w.reconnectUntil) || now.Sub(w.reconnectedAt) >= w.timing.Outage {
		w.reconnectedAt = now
		w.client.Close()
	}
}

// sleep returns false if the Watcher stops first.
func (w *Watcher) sleep(d time.Duration) bool {
	select {
	case <-w.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
