package watcher

import "github.com/secretscluster/operator/internal/connect"

// upstreamLoop reads the state of the server's link to 1Password, from the first good poll on. A lost link counts
// only if a second read, a grace period later, finds it lost too. After several failed reads, the state is not known.
func (w *Watcher) upstreamLoop() {
	for suspected, unreadable := false, 0; ; {
		var paused bool
		w.locked(func() { paused = w.paused() })
		state, wait := connect.UpstreamUnknown, w.timing.Upstream
		if !paused {
			state = w.client.Upstream(w.ctx)
		}
		if unreadable++; state != connect.UpstreamUnreadable {
			unreadable = 0
		} else if unreadable >= failuresToConfirm {
			state = connect.UpstreamHidden
		}
		switch {
		case state == connect.UpstreamUnknown, state == connect.UpstreamUnreadable:
		case state == connect.UpstreamLost && !suspected:
			suspected, wait = true, w.timing.Grace
		default:
			suspected = state == connect.UpstreamLost
			w.locked(func() { w.setUpstream(state) })
		}
		if !w.sleep(wait) {
			return
		}
	}
}

func (w *Watcher) setUpstream(state connect.Upstream) {
	w.upstream = state
	if lost := state == connect.UpstreamLost; lost != w.reportedLost {
		w.reportedLost = lost
		for key := range w.users {
			w.wake(key, PriorityFailure)
		}
	}
	w.announceHealth()
}

// UpstreamLost reports whether the server has lost its link to 1Password, or returns what the caller presumes while
// that is not known yet. All users are woken when the answer changes.
func (w *Watcher) UpstreamLost(presumed bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reportedLost = w.reportedLost || (presumed && w.upstream == connect.UpstreamUnknown)
	return w.reportedLost
}
