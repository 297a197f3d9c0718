package controllers

import (
	"context"
	"fmt"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

// events tells of changes and failures, as an Event and as one line of the log.
//
// It uses core Events, whose recorder sends one at a time from a bounded queue. The manager's own starts
// a goroutine for each, which in an outage would be one for every item at once.
type events struct {
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	// routine rations the Events of first syncs. One for each of a thousand new items would add half as
	// many writes again to the API server.
	routine *rate.Limiter
}

func newEvents(mgr manager.Manager) (*events, error) {
	core, err := typedcorev1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{
		LRUCacheSize: 512, BurstSize: 100, QPS: 1.0 / 60,
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	return &events{
		broadcaster: broadcaster,
		recorder:    broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: component}),
		routine:     rate.NewLimiter(2, 25),
	}, nil
}

// Start implements manager.Runnable.
func (e *events) Start(ctx context.Context) error {
	<-ctx.Done()
	e.broadcaster.Shutdown()
	return nil
}

func (e *events) normal(ctx context.Context, about client.Object, reason, format string, args ...any) {
	e.record(ctx, about, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

func (e *events) warning(ctx context.Context, about client.Object, reason, format string, args ...any) {
	e.record(ctx, about, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

// firstSync is normal, but is only logged while very many items sync for the first time.
func (e *events) firstSync(ctx context.Context, about client.Object, reason, message string) {
	if e.routine.Allow() {
		e.record(ctx, about, corev1.EventTypeNormal, reason, message)
		return
	}
	logEvent(ctx, about, corev1.EventTypeNormal, reason, message)
}

func (e *events) record(ctx context.Context, about client.Object, eventType, reason, message string) {
	logEvent(ctx, about, eventType, reason, message)
	e.recorder.Event(about, eventType, reason, message)
}

func logEvent(ctx context.Context, about client.Object, eventType, reason, message string) {
	log.FromContext(ctx).Info(message, "type", eventType, "reason", reason, "object", client.ObjectKeyFromObject(about).String())
}
