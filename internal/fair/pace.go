package fair

import (
	"maps"
	"sync"
	"time"
)

// Pace spaces out something that each namespace does. It may be nil, and then nothing waits.
type Pace struct {
	every time.Duration

	mu   sync.Mutex
	next map[string]time.Time
}

// PerMinute returns the pace for so many a minute, or nil for 0.
func PerMinute(count int) *Pace {
	if count <= 0 {
		return nil
	}
	return &Pace{every: time.Minute / time.Duration(count), next: map[string]time.Time{}}
}

// Wait returns how long it is until the namespace may go on.
func (p *Pace) Wait(namespace string) time.Duration {
	if p == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(time.Until(p.next[namespace]), 0)
}

// Take reports whether the namespace may go on now, and if so counts that.
func (p *Pace) Take(namespace string) bool {
	if p == nil {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(p.next, func(_ string, at time.Time) bool { return !at.After(now) })
	_, waits := p.next[namespace]
	if !waits {
		p.next[namespace] = now.Add(p.every)
	}
	return !waits
}
