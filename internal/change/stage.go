package change

import (
	"cmp"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/workload"
)

// Order is which workloads restart now, and which wait.
type Order struct {
	Now []opv1.WorkloadRef
	// Staged is nil if no workload is on trial.
	Staged *opv1.StagedChange
}

// AllAtOnce returns the order in which no workload waits.
func AllAtOnce(workloads []workload.Workload) (o Order) {
	for _, w := range workloads {
		o.Now = append(o.Now, w.Ref())
	}
	return o
}

// Order returns the order for the workloads that use the Secret and may be restarted.
func (c Change) Order(policy Policy, users []workload.Workload) Order {
	affected := slices.DeleteFunc(slices.Clone(users), func(w workload.Workload) bool { return !c.Affects(w) })
	if !policy.Staged || c.Restores {
		return AllAtOnce(affected)
	}
	before, keys := c.Before.Staged, c.Keys
	if before != nil {
		keys = union(before.Keys, keys)
	}
	// The first workload of an earlier change keeps that role, so that a second wrong value reaches no second workload.
	if before == nil || !slices.ContainsFunc(users, func(w workload.Workload) bool { return w.Ref() == before.First.WorkloadRef && w.ReplacesPods() }) {
		return stageAnew(affected, keys, before)
	}
	o := Order{Staged: before.DeepCopy()}
	if at := slices.IndexFunc(affected, func(w workload.Workload) bool { return w.Ref() == before.First.WorkloadRef }); at >= 0 {
		o = Order{[]opv1.WorkloadRef{before.First.WorkloadRef}, &opv1.StagedChange{First: entryFor(affected[at], nil)}}
		affected = slices.Delete(affected, at, at+1)
	}
	unhealthy, others := splitUnhealthy(affected)
	o.Now, o.Staged.Keys, o.Staged.Waiting = append(o.Now, unhealthy...), keys, entriesFor(others, before)
	return o
}

func stageAnew(affected []workload.Workload, keys []string, before *opv1.StagedChange) Order {
	unhealthy, others := splitUnhealthy(affected)
	o := choose(others, others, keys, before)
	o.Now = append(o.Now, unhealthy...)
	return o
}

// splitUnhealthy sets apart the workloads that restart at once, since the change may be their fix.
func splitUnhealthy(all []workload.Workload) (unhealthy []opv1.WorkloadRef, others []workload.Workload) {
	for _, w := range all {
		if w.Health() == workload.Unhealthy {
			unhealthy = append(unhealthy, w.Ref())
		} else {
			others = append(others, w)
		}
	}
	return unhealthy, others
}

// Proceed returns the order for the waiting workloads once a stage has its verdict. A first workload proves only the keys
// that it takes, so each other key that is in use gets a first workload of its own.
func (s Situation) Proceed(verdict Verdict, waiting []workload.Workload) Order {
	stage, secret := s.Status.Staged, s.Status.SecretName
	keys := stage.Keys
	if s.Policy.Staged && verdict == Passed {
		if len(keys) == 0 {
			keys = keysOf(waiting, secret)
		}
		proven := s.First.UseOf(secret)
		keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return proven.Takes([]string{key}) })
	}
	if !s.Policy.Staged || (verdict == Passed && len(keys) == 0) {
		return AllAtOnce(waiting)
	}
	// One that has become unhealthy meanwhile would fail for a cause of its own.
	candidates := slices.DeleteFunc(slices.Clone(waiting), func(w workload.Workload) bool {
		return !w.UseOf(secret).Takes(keys) || w.Health() == workload.Unhealthy
	})
	return choose(candidates, waiting, keys, stage)
}

// keysOf returns the keys that some workloads take, for a change in which any may have changed. It has one more, which only
// those take that take all.
func keysOf(workloads []workload.Workload, secret string) []string {
	keys := []string{"*"}
	for _, w := range workloads {
		keys = append(keys, w.UseOf(secret).Keys...)
	}
	return union(keys, keys)
}

// Decision says what an order means for one of those workloads.
func (c Change) Decision(o Order, w workload.Workload) workload.Decision {
	switch now := slices.Contains(o.Now, w.Ref()); {
	case IsWaiting(o.Staged, w.Ref()):
		return workload.Decision{Roll: true, Why: "once " + workload.Key(o.Staged.First.WorkloadRef) + " has stayed healthy"}
	case !now && c.Restores:
		return workload.Decision{Why: "its pods have this data"}
	case !now:
		return workload.Decision{Why: "it uses no key that has changed"}
	case o.Staged == nil:
		return workload.Decision{Roll: true, Why: w.Caveat()}
	case o.Staged.First.WorkloadRef == w.Ref():
		return workload.Decision{Roll: true, Why: strings.TrimSuffix("first, "+w.Caveat(), ", ")}
	}
	return workload.Decision{Roll: true, Why: "at once, since it was unhealthy before"}
}

// Join returns the order for workloads that need the present revision, and that were found late.
func (s Situation) Join(late []workload.Workload) Order {
	stage := s.Status.Staged.DeepCopy()
	switch {
	case stage == nil && s.Policy.Staged && s.Status.Undone == "":
		return stageAnew(late, nil, nil)
	case stage == nil:
		return AllAtOnce(late)
	}
	for _, w := range late {
		if w.Ref() != stage.First.WorkloadRef && !IsWaiting(stage, w.Ref()) {
			stage.Waiting = append(stage.Waiting, entryFor(w, nil))
		}
	}
	return Order{Staged: stage}
}

// choose has the best candidate restart, and the rest of all wait. Without one, there is nothing to wait for.
func choose(candidates, all []workload.Workload, keys []string, before *opv1.StagedChange) Order {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(w workload.Workload) bool { return !w.ReplacesPods() })
	if len(candidates) == 0 {
		return AllAtOnce(all)
	}
	first := slices.MinFunc(candidates, func(a, b workload.Workload) int {
		return cmp.Or(slices.Compare(rank(a), rank(b)), compareNames(a, b))
	})
	others := slices.DeleteFunc(slices.Clone(all), func(w workload.Workload) bool { return w.Ref() == first.Ref() })
	return Order{[]opv1.WorkloadRef{first.Ref()}, &opv1.StagedChange{First: entryFor(first, nil), Waiting: entriesFor(others, before), Keys: keys}}
}

// rank is lowest for the best first workload. An Argo Rollout comes last, since it restarts without a spare pod.
func rank(w workload.Workload) []int32 {
	unless := map[bool]int32{false: 1}
	return []int32{
		unless[w.Health() == workload.Healthy], unless[w.IsCanary()], unless[w.Kind.Name == "Deployment"], unless[w.Kind != workload.ArgoRollout], w.Replicas(),
	}
}

func compareNames(a, b workload.Workload) int {
	return strings.Compare(workload.Key(a.Ref()), workload.Key(b.Ref()))
}

// entryFor keeps the entry of a workload that has been waiting before.
func entryFor(w workload.Workload, before *opv1.StagedChange) opv1.StagedWorkload {
	if entry := waitingEntry(before, w.Ref()); entry != nil {
		return *entry
	}
	return opv1.StagedWorkload{WorkloadRef: w.Ref(), Generation: w.GetGeneration()}
}

func entriesFor(workloads []workload.Workload, before *opv1.StagedChange) (entries []opv1.StagedWorkload) {
	for _, w := range slices.SortedFunc(slices.Values(workloads), compareNames) {
		entries = append(entries, entryFor(w, before))
	}
	return entries
}
