package settings

import (
	"errors"
	"runtime/debug"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// DefaultNamespaceQuota has room for about 18,000 ordinary items.
	DefaultNamespaceQuota = 128 << 20
	// GatewayMemory is the part of the pod's memory that a gateway in it may take.
	GatewayMemory = 192 << 20
	// gcPercent trades a little CPU time for a smaller heap.
	gcPercent = 30
)

// bytesFlag is a size as Kubernetes writes it.
type bytesFlag int

func (b *bytesFlag) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}

func (b *bytesFlag) Set(text string) error {
	size, err := resource.ParseQuantity(text)
	// A number without a unit, or 128m, would refuse every item.
	if *b = bytesFlag(size.Value()); err != nil || (*b != 0 && *b < 1<<20) {
		return errors.New("write a size of at least 1Mi, such as 128Mi, or 0")
	}
	return nil
}

// TuneMemory sets Go's memory limit to 80% of the container's, which leaves room for what Go does not count. GOMEMLIMIT
// and GOGC override it. Two thirds are for items.
func (s *Settings) TuneMemory(env Env) {
	if env.get("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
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
