// Package events reports changes and failures to users.
package events

import (
	"context"
	"fmt"
	"net/http"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Recorder reports each change or failure as an Event and as one line of the log.
//
// It uses core Events, whose recorder sends one at a time from a bounded queue. The manager's own starts
// a goroutine for each, which in an outage would be one for every item at once.
type Recorder struct {
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	// routine limits the Events of Routine. One for each of a thousand new items would add half as
	// many writes again to the API server.
	routine *rate.Limiter
}

// NewRecorder returns a Recorder whose Events name the component as their source. Add it to the manager.
func NewRecorder(config *rest.Config, httpClient *http.Client, scheme *runtime.Scheme, component string) (*Recorder, error) {
	core, err := typedcorev1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{
		LRUCacheSize: 512, BurstSize: 100, QPS: 1.0 / 60,
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	return &Recorder{
		broadcaster: broadcaster,
		recorder:    broadcaster.NewRecorder(scheme, corev1.EventSource{Component: component}),
		routine:     rate.NewLimiter(2, 25),
	}, nil
}

// Eventf records an Event as it is, for leader election.
func (e *Recorder) Eventf(about runtime.Object, eventType, reason, format string, args ...any) {
	e.recorder.Eventf(about, eventType, reason, format, args...)
}

// Start implements manager.Runnable.
func (e *Recorder) Start(ctx context.Context) error {
	<-ctx.Done()
	e.broadcaster.Shutdown()
	return nil
}

// Normal reports a change.
func (e *Recorder) Normal(ctx context.Context, about client.Object, reason, format string, args ...any) {
	e.record(ctx, about, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

// Warning reports a failure, or something that may surprise.
func (e *Recorder) Warning(ctx context.Context, about client.Object, reason, format string, args ...any) {
	e.record(ctx, about, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

// Routine is like Normal, for what happens to very many items at once. Past a rate it is only logged.
func (e *Recorder) Routine(ctx context.Context, about client.Object, reason, message string) {
	if e.routine.Allow() {
		e.record(ctx, about, corev1.EventTypeNormal, reason, message)
		return
	}
	logEvent(ctx, about, corev1.EventTypeNormal, reason, message)
}

func (e *Recorder) record(ctx context.Context, about client.Object, eventType, reason, message string) {
	logEvent(ctx, about, eventType, reason, message)
	e.recorder.Event(about, eventType, reason, message)
}

func logEvent(ctx context.Context, about client.Object, eventType, reason, message string) {
	log.FromContext(ctx).Info(message, "type", eventType, "reason", reason, "object", client.ObjectKeyFromObject(about).String())
}
