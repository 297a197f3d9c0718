package controllers

import (
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// memory holds what a reconciler remembers of each object between two runs. All of it may be lost: it
// saves requests, and the cluster holds what is needed to be correct. An entry is only used by the
// reconcile of its own key, except for fields that say otherwise.
type memory[T any] struct {
	mu      sync.RWMutex
	entries map[client.ObjectKey]*T
}

// of returns an object's entry, which starts as the zero value.
func (m *memory[T]) of(key client.ObjectKey) *T {
	if entry := m.find(key); entry != nil {
		return entry
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[client.ObjectKey]*T{}
	}
	m.entries[key] = new(T)
	return m.entries[key]
}

func (m *memory[T]) find(key client.ObjectKey) *T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.entries[key]
}

func (m *memory[T]) forget(key client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

func (m *memory[T]) each(visit func(*T)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, entry := range m.entries {
		visit(entry)
	}
}
