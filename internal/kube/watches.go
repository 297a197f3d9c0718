package kube

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// Predicates that drop whole types of events.
var (
	NotCreated = predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}
	NotUpdated = predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
)

// UpdatedIf drops the updates that do not matter, and no other event.
func UpdatedIf[T client.Object](matters func(before, after T) bool) predicate.Funcs {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return matters(e.ObjectOld.(T), e.ObjectNew.(T)) }}
}
