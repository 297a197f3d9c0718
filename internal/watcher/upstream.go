package watcher

import "github.com/secretscluster/operator/internal/connect"

// upstreamLoop reads the state of the server's link to 1Password, from the first good poll on. A lost link counts
// only if a second read, a grace period later, finds it lost too.
func (w *Watcher) upstreamLoop() {
	for suspected := false; ; {
		var paused bool
		w.locked(func() { paused = w.paused() })
		state, wait := connect.UpstreamUnknown, w.timing.Upstream
		if !paused {
			state = w.client.Upstream(w.ctx)
		}
		switch {
		case state == connect.UpstreamUnknown:
		case state == connect.UpstreamLost && !suspected:
			suspected, wait = true, w.timing.Grace
		default:
			suspected = state == connect.UpstreamLost
			w.locked(func() {
				w.upstream = state
				w.announceHealth()
			})
		}
		if !w.sleep(wait) {
			return
		}
	}
}
