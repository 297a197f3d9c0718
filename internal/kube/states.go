package kube

import (
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// States holds what one reconciler keeps about each object between two runs. All of it may be lost: it saves
// requests, and the cluster holds what is needed to be correct. An entry that several workers use needs
// its own lock.
type States[T any] struct {
	mu      sync.RWMutex
	entries map[client.ObjectKey]*T
}

// For returns an object's entry, which starts as the zero value.
func (s *States[T]) For(key client.ObjectKey) *T {
	if entry := s.Find(key); entry != nil {
		return entry
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[client.ObjectKey]*T{}
	}
	// Another worker may have been first.
	if s.entries[key] == nil {
		s.entries[key] = new(T)
	}
	return s.entries[key]
}

// Find returns an object's entry, or nil.
func (s *States[T]) Find(key client.ObjectKey) *T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries[key]
}

// Forget drops an object's entry.
func (s *States[T]) Forget(key client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, key)
}

// Each visits every entry. It may only read fields that are safe for concurrent use.
func (s *States[T]) Each(visit func(client.ObjectKey, *T)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for key, entry := range s.entries {
		visit(key, entry)
	}
}
