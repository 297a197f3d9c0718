package watcher

import "github.com/secretscluster/operator/internal/connect"

// upstreamLoop reads the state of the server's link to 1Password, from the first good poll on. A lost link counts
// only if a second read, a grace period later, finds it lost too. After several failed reads, the state is not known.
func (w *Watcher) upstreamLoop() {
	for suspected, unreadable := false, 0; ; {
		var paused bool
		w.change(func() { paused = w.paused() })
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
			w.change(func() { w.setUpstream(state) })
		}
		if !w.sleep(wait) {
			return
		}
	}
}

func (w *Watcher) setUpstream(state connect.Upstream) {
	w.state.Upstream = state
	if lost := state == connect.UpstreamLost; lost != w.state.LinkLost {
		w.state.LinkLost = lost
		for key := range w.users {
			w.wake(key, PriorityFailure)
		}
	}
}
