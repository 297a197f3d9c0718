package settings

import (
	"errors"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// DefaultNamespaceQuota has room for about 21,000 ordinary items.
	DefaultNamespaceQuota = 128 << 20
	// GatewayMemory is the part of the pod's memory that a gateway in it may take.
	GatewayMemory = 192 << 20
	// gcPercent trades CPU time for a smaller heap. A small heap may grow by minGrowth, or it would be collected all the time.
	gcPercent, minGrowth = 30, 12 << 20
)

// bytesFlag is a size as Kubernetes writes it.
type bytesFlag int

func (b *bytesFlag) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}

func (b *bytesFlag) Set(text string) error {
	size, err := resource.ParseQuantity(text)
	// A number without a unit, or 128m, would refuse every item.
	*b = bytesFlag(size.Value())
	if err != nil || (*b != 0 && *b < 1<<20) {
		return errors.New("write a size of at least 1Mi, such as 128Mi, or 0")
	}
	return nil
}

// TuneMemory sets Go's memory limit to 80% of the container's, which leaves room for what Go does not count. GOMEMLIMIT
// and GOGC override it. Two thirds are for items.
func (s *Settings) TuneMemory(env Env) {
	if env.get("GOGC") == "" {
		paceCollector()
	}
	limit, err := strconv.Atoi(env.get("MEMORY_LIMIT"))
	if err != nil || limit <= 0 {
		return
	}
	if s.ServiceAccount != nil {
		limit = max(limit-GatewayMemory, limit/2)
	}
	if env.get("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(limit) / 5 * 4)
	}
	if s.NamespaceQuota > 0 {
		s.TotalQuota = limit / 3 * 2
	}
}

// paceCollector sets GOGC for the heap as it is now, and again after each collection.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(gcPercent, int(100*minGrowth/max(live[0].Value.Uint64(), minGrowth)))) //nolint:gosec // It is at most 100.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
