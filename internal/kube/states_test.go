package kube_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/kube"
)

func TestWorkersGetOneStateForAKey(t *testing.T) {
	const workers, keys = 8, 20_000
	var states kube.States[atomic.Int32]
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for i := range keys {
				states.For(client.ObjectKey{Name: fmt.Sprint(i)}).Add(1)
			}
		})
	}
	running.Wait()
	total := 0
	states.Each(func(_ client.ObjectKey, count *atomic.Int32) { total += int(count.Load()) })
	NewWithT(t).Expect(total).To(Equal(workers * keys))
}
