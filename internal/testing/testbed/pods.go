package testbed

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/workload"
)

// PlayPods stands in for the controllers and the pods of a namespace's workloads, until stop is called. Whenever a workload
// has a new generation, its pods start with the present data of its Secrets, and become available if they accept each.
func (c *ControlPlane) PlayPods(ctx context.Context, namespace string, accepts func(data map[string]string) bool) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped, started := make(chan struct{}), map[types.UID]int64{}
	start := func(object runtime.Object) error {
		w, _ := workload.Of(object.(client.Object))
		if started[w.GetUID()] == w.GetGeneration() {
			return nil
		}
		available := true
		for _, secret := range w.Secrets() {
			data, _ := c.Data(ctx, namespace, secret)
			available = available && accepts(data)
		}
		generation := w.GetGeneration()
		if err := c.SetHealth(ctx, w, available); err != nil {
			return err
		}
		started[w.GetUID()] = generation
		return nil
	}
	go func() {
		defer close(stopped)
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			for _, kind := range workload.RollingKinds {
				if list := kind.NewList(); c.Client.List(ctx, list, client.InNamespace(namespace)) == nil {
					// What fails is tried again in the next round.
					_ = meta.EachListItem(list, start)
				}
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// SetHealth gives a workload the status of one whose pods are all up to date, and either all available or none.
func (c *ControlPlane) SetHealth(ctx context.Context, w workload.Workload, available bool) error {
	pods, format := w.Replicas(), `{"status":{"observedGeneration":%d,"replicas":%[2]d,"updatedReplicas":%[2]d,"readyReplicas":%[3]d,"availableReplicas":%[3]d}}`
	if w.Kind.Name == "DaemonSet" {
		pods, format = 2, `{"status":{"observedGeneration":%d,"desiredNumberScheduled":%[2]d,"currentNumberScheduled":%[2]d,"updatedNumberScheduled":%[2]d,"numberReady":%[3]d,"numberAvailable":%[3]d}}`
	}
	patch := fmt.Appendf(nil, format, w.GetGeneration(), pods, map[bool]int32{true: pods}[available])
	return c.Client.Status().Patch(ctx, w.Object, client.RawPatch(types.MergePatchType, patch))
}
