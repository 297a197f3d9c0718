package rollout

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// Trials plans for the readers of each edit with change.Decide, and keeps the result for the item reconciler to ask. It
// writes nothing. A request names a scope: a namespace, or a shared SecretsCluster with firstIn. A new item that waits for
// a trial has no source in its status yet, so it is in its namespace's scope and in each of the others.
type Trials struct {
	Cached cache.Cache
	Policy *workloads.RestartPolicy
	Rolled *workloads.Rolled
	Finder *workloads.Finder
	Items  Items
	// WakeItem queues the items that have something to do.
	WakeItem func(...reconcile.Request)
	// Recheck is how often an Argo Rollout on trial is read.
	Recheck time.Duration

	scopes kube.States[scope]
	// watchedSince is when this process first planned.
	watchedSince time.Time
	began        sync.Once
}

// scope is the last plan for one. All of it can be made again from the cache.
type scope struct {
	mu sync.Mutex
	// verdicts is valid once known is set.
	verdicts change.VerdictTable
	known    bool
	orders   map[client.ObjectKey]issued
	// active has the namespaces whose workloads matter.
	active map[string]bool
	// restUntil keeps a burst of events from taking more than a fifth of a core.
	restUntil time.Time
}

// issued is an order for one version of an item.
type issued struct {
	change.Order
	resourceVersion string
}

// Sources returns the events that start a reconcile.
func (t *Trials) Sources() []source.Source {
	mapped := handler.EnqueueRequestsFromMapFunc
	sources := []source.Source{
		t.Cached.Source(&opv1.OnePasswordItem{}, mapped(t.scopeIfActive)),
		t.Cached.Source(&opv1.SecretsCluster{}, mapped(t.scopesOfCluster), predicate.GenerationChangedPredicate{}),
	}
	for _, kind := range workload.RollingKinds {
		sources = append(sources, t.Cached.Source(kind.New().Object, mapped(t.scopesActiveFor)))
	}
	return sources
}

func (t *Trials) scopeIfActive(ctx context.Context, object client.Object) []reconcile.Request {
	item := object.(*opv1.OnePasswordItem)
	if !change.IsActive(&item.Status) && len(item.Status.LiftedEdits) == 0 && len(item.Status.PendingRollouts) == 0 {
		return nil
	}
	return t.scopesOfItem(ctx, item)
}

func (t *Trials) scopesOfItem(ctx context.Context, item *opv1.OnePasswordItem) []reconcile.Request {
	cluster, _ := t.Policy.ClusterOf(ctx, item.Namespace, &item.Status)
	requests := []reconcile.Request{{NamespacedName: t.scopeOf(item.Namespace, cluster)}}
	if change.AwaitsTrial(&item.Status) {
		requests = append(requests, t.scopesActiveFor(ctx, item)...)
	}
	return requests
}

// scopesOfCluster returns all that are known, and the ones that the items of a SecretsCluster may have moved to.
func (t *Trials) scopesOfCluster(_ context.Context, cluster client.Object) (requests []reconcile.Request) {
	t.scopes.Each(func(key client.ObjectKey, s *scope) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for namespace := range s.active {
			own := t.scopeOf(namespace, cluster.(*opv1.SecretsCluster))
			requests = append(requests, reconcile.Request{NamespacedName: key}, reconcile.Request{NamespacedName: own})
		}
	})
	return requests
}

// scopesActiveFor returns those with a change in an object's namespace.
func (t *Trials) scopesActiveFor(_ context.Context, object client.Object) (requests []reconcile.Request) {
	t.scopes.Each(func(key client.ObjectKey, s *scope) {
		if key.Name == "" && key.Namespace != object.GetNamespace() {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.active[object.GetNamespace()] {
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
	})
	return requests
}

// scopeOf returns that of a namespace's readers of a SecretsCluster, which may be nil.
func (t *Trials) scopeOf(namespace string, cluster *opv1.SecretsCluster) client.ObjectKey {
	if len(change.FirstIn(cluster, t.Policy.Namespace)) > 0 {
		return client.ObjectKeyFromObject(cluster)
	}
	return client.ObjectKey{Namespace: namespace}
}

// OrderFor returns what an item is to do, or nil.
func (t *Trials) OrderFor(ctx context.Context, item *opv1.OnePasswordItem) *change.Order {
	if !change.IsActive(&item.Status) {
		return nil
	}
	for _, request := range t.scopesOfItem(ctx, item) {
		if order := t.scopes.For(request.NamespacedName).orderFor(item); order != nil {
			return order
		}
	}
	return nil
}

func (s *scope) orderFor(item *opv1.OnePasswordItem) *change.Order {
	s.mu.Lock()
	defer s.mu.Unlock()
	if order := s.orders[client.ObjectKeyFromObject(item)]; order.resourceVersion == item.ResourceVersion {
		return &order.Order
	}
	return nil
}

// VerdictsFor returns those that count for an item if it reads through a SecretsCluster, which is nil for the shared
// Connect. A copy also shares its original's.
func (t *Trials) VerdictsFor(ctx context.Context, item *opv1.OnePasswordItem, cluster *opv1.SecretsCluster) change.Verdicts {
	var verdicts change.Verdicts
	table := t.verdictsOf(ctx, t.scopeOf(item.Namespace, cluster))
	if len(table) > 0 {
		verdicts = table.For(item.Namespace, sourceName(cluster), change.PolicyOf(item, cluster))
	}
	original := client.ObjectKey{Namespace: t.Policy.Namespace, Name: item.Name}
	if secretplan.IsCopy(item, original.Namespace) && cluster != nil && cluster.Namespace == original.Namespace {
		if found, _ := kube.Find[opv1.OnePasswordItem](ctx, t.Cached, original.Namespace, original.Name); found != nil {
			verdicts = verdicts.WithOriginal(found, item.Namespace).Under(change.PolicyOf(item, cluster))
		}
	}
	if len(table) > 0 && !change.FirstIn(cluster, t.Policy.Namespace).Match(item.Namespace) {
		verdicts.OfFirstIn = table.For("", sourceName(cluster), change.PolicyOf(item, cluster)).Undone
	}
	return verdicts
}

func (t *Trials) verdictsOf(ctx context.Context, key client.ObjectKey) change.VerdictTable {
	s := t.scopes.For(key)
	s.mu.Lock()
	known, table := s.known, s.verdicts
	s.mu.Unlock()
	if known {
		return table
	}
	// An item must not get ahead of the first plan.
	table = change.VerdictsOf(t.readers(ctx, key))
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.known {
		s.known, s.verdicts = true, table
	}
	return s.verdicts
}

// IsAboutToChange reports whether an item has yet to act on its order or on a verdict.
func (t *Trials) IsAboutToChange(ctx context.Context, item *opv1.OnePasswordItem) bool {
	cluster, _ := t.Policy.ClusterOf(ctx, item.Namespace, &item.Status)
	order := t.OrderFor(ctx, item)
	acts := order != nil && (order.Write || order.Restore || len(order.Restart) > 0)
	return !item.Spec.Suspend && (acts || t.VerdictsFor(ctx, item, cluster).Concern(&item.Status))
}

func sourceName(cluster *opv1.SecretsCluster) string {
	if cluster == nil || cluster.Name == "" {
		return ""
	}
	return cluster.Namespace + "/" + cluster.Name
}

func (t *Trials) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	t.began.Do(func() { t.watchedSince = time.Now() })
	s, began := t.scopes.For(request.NamespacedName), time.Now()
	if rest := s.restUntil.Sub(began); rest > 0 {
		return reconcile.Result{RequeueAfter: rest}, nil
	}
	readers := t.readers(ctx, request.NamespacedName)
	// This comes before the workloads are read, so that no event of theirs is missed.
	carried := s.begin(readers)
	if err := t.addUsers(ctx, readers); err != nil {
		return reconcile.Result{RequeueAfter: t.Recheck}, nil //nolint:nilerr // The items report what cannot be read.
	}
	decide := func() change.Plan {
		return change.Decide(change.Scope{Readers: readers, WatchedSince: t.watchedSince, Now: time.Now()})
	}
	plan := decide()
	// The cache may lag, and a verdict cannot be taken back.
	if reread, err := t.readFirsts(ctx, readers, plan); err != nil {
		return reconcile.Result{RequeueAfter: t.Recheck}, nil //nolint:nilerr // Nothing is decided without them.
	} else if reread {
		plan = decide()
	}
	t.WakeItem(s.publish(readers, plan, carried, t.Items.IsCurrent)...)
	s.restUntil = time.Now().Add(min(4*time.Since(began), time.Second))

	again := plan.Again
	if slices.ContainsFunc(readers, triesArgoRollout) {
		// No event announces its health.
		again = change.Earliest(again, time.Now().Add(t.Recheck))
	}
	if again.IsZero() {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Until(again), time.Millisecond)}, nil
}

func triesArgoRollout(r change.Reader) bool {
	return r.Item.Status.Staged != nil && r.Item.Status.Staged.First.Kind == workload.ArgoRollout.Name
}

// readers returns those of a scope in order, without their workloads. Their items must not be changed.
func (t *Trials) readers(ctx context.Context, key client.ObjectKey) (readers []change.Reader) {
	clusters := map[client.ObjectKey]*opv1.SecretsCluster{}
	visit := func(object client.Object) {
		item := object.(*opv1.OnePasswordItem)
		name := t.Policy.ClusterKey(item.Namespace, &item.Status)
		if clusters[name] == nil {
			clusters[name], _ = t.Policy.ClusterOf(ctx, item.Namespace, &item.Status)
		}
		cluster := clusters[name]
		belongs := t.scopeOf(item.Namespace, cluster) == key || change.AwaitsTrial(&item.Status)
		if !belongs || item.DeletionTimestamp != nil || !t.Cached.Watches(item.Namespace) {
			return
		}
		readers = append(readers, change.Reader{
			Item: new(*item), Policy: change.PolicyOf(item, cluster), Source: sourceName(cluster),
			TriesFirst: change.FirstIn(cluster, t.Policy.Namespace).Match(item.Namespace),
			Paused:     item.Spec.Suspend || cluster.Spec.Suspend || cluster.Name != name.Name,
		})
	}
	var items opv1.OnePasswordItemList
	if key.Name != "" {
		t.Cached.Each(ctx, &items, visit)
	} else if t.Cached.List(ctx, &items, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy) == nil {
		for i := range items.Items {
			visit(&items.Items[i])
		}
	}
	slices.SortFunc(readers, func(a, b change.Reader) int {
		return cmp.Or(strings.Compare(a.Item.Namespace, b.Item.Namespace), strings.Compare(a.Item.Name, b.Item.Name))
	})
	return readers
}

// addUsers completes the readers, if any of them has a change to plan for.
func (t *Trials) addUsers(ctx context.Context, readers []change.Reader) error {
	if !slices.ContainsFunc(readers, change.Reader.NeedsUsers) {
		return nil
	}
	for i := range readers {
		r := &readers[i]
		seen, queued := t.Items.HasSeen(client.ObjectKeyFromObject(r.Item))
		r.Unsettled, r.Queued = !seen || !t.Items.IsCurrent(r.Item), queued
		if !r.NeedsUsers() {
			continue
		}
		users, unlisted, err := t.Finder.Recent(ctx, r.Item.Namespace, cmp.Or(r.Item.Status.SecretName, r.Item.SecretName()))
		if err != nil {
			return err
		}
		r.ArgoUnlisted = unlisted
		for _, w := range users {
			decision, err := t.Policy.For(ctx, r.Item, &r.Item.Status)(w)
			if err != nil {
				return err
			}
			r.Users = append(r.Users, change.User{Workload: w, Rolls: decision.Roll, Restarted: t.Rolled.Has(r.Item, w)})
		}
	}
	return nil
}

// readFirsts replaces each first workload on which a plan has a verdict with the API server's, and reports whether it has.
func (t *Trials) readFirsts(ctx context.Context, readers []change.Reader, plan change.Plan) (bool, error) {
	read := map[opv1.WorkloadRef]*workload.Workload{}
	for i, order := range plan.Orders {
		item := readers[i].Item
		staged := item.Status.Staged
		if staged == nil || staged.First.Name == "" || !order.Judges(staged) {
			continue
		}
		kind := workload.KindNamed(staged.First.Kind)
		if _, known := read[staged.First.WorkloadRef]; known || kind == nil {
			continue
		}
		w, err := t.Finder.Get(ctx, kind, client.ObjectKey{Namespace: item.Namespace, Name: staged.First.Name}, true)
		if client.IgnoreNotFound(err) != nil {
			return false, err
		}
		read[staged.First.WorkloadRef] = &w
	}
	for i := range readers {
		if staged := readers[i].Item.Status.Staged; staged != nil && read[staged.First.WorkloadRef] != nil {
			readers[i].ReplaceFirst(*read[staged.First.WorkloadRef])
		}
	}
	return len(read) > 0, nil
}

// begin notes the namespaces that matter. A restart that was ordered may be on its way into a status, so it is planned
// with as if it were there, and returned.
func (s *scope) begin(readers []change.Reader) map[int]change.Order {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active = map[string]bool{}
	carried := map[int]change.Order{}
	for i, r := range readers {
		if change.IsActive(&r.Item.Status) {
			s.active[r.Item.Namespace] = true
		}
		last := s.orders[client.ObjectKeyFromObject(r.Item)]
		if last.resourceVersion == r.Item.ResourceVersion && len(last.Restart) > 0 {
			r.Item.Status, carried[i] = *r.Item.Status.DeepCopy(), last.Order
			last.ApplyTo(&r.Item.Status)
		}
	}
	return carried
}

// publish keeps a plan, and returns the items that have news.
func (s *scope) publish(readers []change.Reader, plan change.Plan, carried map[int]change.Order,
	isCurrent func(*opv1.OnePasswordItem) bool,
) (news []reconcile.Request) {
	// Those orders stand until they are carried out.
	maps.Copy(plan.Orders, carried)
	verdicts, orders := change.VerdictsOf(readers), map[client.ObjectKey]issued{}
	s.mu.Lock()
	defer s.mu.Unlock()
	newVerdicts := !equality.Semantic.DeepEqual(verdicts, s.verdicts)
	for i, r := range readers {
		key := client.ObjectKeyFromObject(r.Item)
		order, has := plan.Orders[i]
		if has {
			orders[key] = issued{order, r.Item.ResourceVersion}
		}
		// A reconcile that the reader's status does not show yet has had the old verdicts.
		concerned := newVerdicts && (!isCurrent(r.Item) || isConcerned(r, verdicts))
		if concerned || (has && !reflect.DeepEqual(orders[key], s.orders[key])) {
			news = append(news, reconcile.Request{NamespacedName: key})
		}
	}
	s.known, s.verdicts, s.orders = true, verdicts, orders
	return news
}

// isConcerned reports whether new verdicts may change what a reader writes or reports.
func isConcerned(r change.Reader, table change.VerdictTable) bool {
	status := &r.Item.Status
	if status.Ready().Reason == opv1.ReasonUndone || change.AwaitsTrial(status) {
		return true
	}
	verdicts := table.UndosFor(r)
	return verdicts.Concern(status) || verdicts.KeptBy(status)
}
