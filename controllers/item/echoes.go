package item

import (
	"slices"
	"sync"
)

// version is a resourceVersion of an item or of its Secret.
type version struct {
	ofSecret        bool
	resourceVersion string
}

// echoes tells the events of an item's own writes, which need no reconcile, from others. An event can arrive before the
// reply to its write, so during a reconcile all are held.
type echoes struct {
	mu      sync.Mutex
	holding bool
	held    []version
	// item and secret are the resourceVersions that the last reconcile has written, if any.
	item, secret string
}

func (e *echoes) hold() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.holding, e.item, e.secret = true, "", ""
}

func (e *echoes) expect(v version) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if v.ofSecret {
		e.secret = v.resourceVersion
	} else {
		e.item = v.resourceVersion
	}
}

func (e *echoes) isExpected(v version) bool {
	return v == version{true, e.secret} || v == version{false, e.item}
}

// absorb reports whether an event is taken care of.
func (e *echoes) absorb(v version) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.holding {
		e.held = append(e.held, v)
		return true
	}
	return e.isExpected(v)
}

// release wakes the item if one of the held events was not its own.
func (e *echoes) release(wake func()) {
	e.mu.Lock()
	others := slices.DeleteFunc(e.held, e.isExpected)
	e.holding, e.held = false, nil
	e.mu.Unlock()
	if len(others) > 0 {
		wake()
	}
}
