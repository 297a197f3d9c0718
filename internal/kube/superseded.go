package kube

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Superseded remembers the resourceVersion that a reconciler's last status write has replaced.
type Superseded struct {
	resourceVersion string
	at              time.Time
}

// CacheDelay is how long a reconciler waits for the cache to show its write. A restore of etcd can undo that write.
const CacheDelay = 5 * time.Second

// Note takes in a write.
func (s *Superseded) Note(before, after client.Object) {
	if before.GetResourceVersion() != after.GetResourceVersion() {
		*s = Superseded{before.GetResourceVersion(), time.Now()}
	}
}

// Is reports whether the cache has yet to see that write.
func (s *Superseded) Is(cached client.Object) bool {
	return cached.GetResourceVersion() == s.resourceVersion && time.Since(s.at) < CacheDelay
}

// Wait returns how long to wait for that before asking again, or 0. It grows with the time that has passed.
func (s *Superseded) Wait(cached client.Object) time.Duration {
	if !s.Is(cached) {
		return 0
	}
	passed := time.Since(s.at)
	return min(max(passed, 5*time.Millisecond), CacheDelay-passed+time.Millisecond)
}
