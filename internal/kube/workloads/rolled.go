package workloads

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/workload"
)

// Rolled remembers which workloads this process has rolled for each item's present revision, since another tool may
// remove the mark from a pod template before the item has seen it.
type Rolled struct {
	mu    sync.Mutex
	items map[client.ObjectKey]rolled
}

type rolled struct {
	revision  string
	workloads sets.Set[types.UID]
}

// Note notes that a workload has rolled for the revision in an item's status.
func (r *Rolled) Note(item *opv1.OnePasswordItem, w workload.Workload) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.items == nil {
		r.items = map[client.ObjectKey]rolled{}
	}
	key := client.ObjectKeyFromObject(item)
	if r.items[key].revision != item.Status.Revision {
		r.items[key] = rolled{item.Status.Revision, sets.New[types.UID]()}
	}
	r.items[key].workloads.Insert(w.GetUID())
}

// Has reports whether a workload has rolled for the revision in an item's status.
func (r *Rolled) Has(item *opv1.OnePasswordItem, w workload.Workload) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	done := r.items[client.ObjectKeyFromObject(item)]
	return w.HasRolledFor(&item.Status) || (done.revision == item.Status.Revision && done.workloads.Has(w.GetUID()))
}

// Forget drops an item that is gone.
func (r *Rolled) Forget(item client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.items, item)
}
