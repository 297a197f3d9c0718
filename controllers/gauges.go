package controllers

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/controllers/copies"
	"github.com/secretscluster/operator/controllers/item"
	"github.com/secretscluster/operator/controllers/push"
	"github.com/secretscluster/operator/controllers/rollout"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/watcher"
)

// No label is named "namespace", which Prometheus sets to that of the operator's pod.
var (
	itemsDesc   = describe("items", "OnePasswordItems by the status and reason of their Ready condition.", "ready", "reason")
	pushesDesc  = describe("pushes", "OnePasswordPushes by the status and reason of their Ready condition.", "ready", "reason")
	changesDesc = describe("changes", "OnePasswordItems whose last change is pending, staged, halted or undone.", "state")
	watchedDesc = describe("namespace_watched",
		`1 while the operator can watch a namespace, and 0 while it lacks the rights. "*" stands for all.`, "watched_namespace")
	pushesWatchedDesc = describe("pushes_watched",
		"1 while the operator can watch a namespace's OnePasswordPushes, and 0 while it lacks their CRD or the rights.",
		"watched_namespace")

	upDesc = describe("connection_up",
		"1 while a connection answers or fails only briefly, and 0 in an outage or while it cannot be opened.", "connection")
	upstreamDesc = describe("connection_upstream_up", "1 while a connection's server has its link to 1Password, "+
		"and 0 while it serves only its local copy. Absent if that is not known.", "connection")
	lastPollDesc = describe("connection_last_poll_timestamp_seconds",
		"When a connection was last polled with success.", "connection")
	intervalDesc    = describe("connection_refresh_interval_seconds", "How often a connection is polled.", "connection")
	tokenExpiryDesc = describe("token_expiry_timestamp_seconds",
		"When a connection's token expires. Absent for one that does not.", "connection")
	budgetUsedDesc = describe("service_account_requests_used",
		"The requests that a service account's gateway has made to 1Password in the last 24 hours.", "connection")
	budgetLimitDesc = describe("service_account_daily_requests",
		"The most requests that a service account's gateway may make in any 24 hours.", "connection")

	// Only these series name objects. A healthy object has none unless it expires, so that their number stays small.
	unhealthyDesc = describe("object_unhealthy",
		"1 for each object that is not Ready or is suspended, and for each workload that cannot be restarted.",
		"kind", "object_namespace", "name", "reason")
	expiryDesc = describe("item_expiry_timestamp_seconds",
		"When the first value of a OnePasswordItem expires.", "object_namespace", "name", "key")
	expiringDesc = describe("item_expiring_from_timestamp_seconds",
		"When the warnings about that expiry begin.", "object_namespace", "name", "key")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(metricPrefix+name, help, labels, nil)
}

// gauges is a prometheus.Collector that reads live state at each scrape, so a deleted object leaves no series behind.
type gauges struct {
	items              *item.Reconciler
	pushes             *push.Reconciler
	copies             *copies.Reconciler
	rollouts           *rollout.Reconciler
	hub                *watcher.Hub
	caches, pushCaches cache.Cache
}

// Describe sends nothing, which makes this an unchecked collector.
func (*gauges) Describe(chan<- *prometheus.Desc) {}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	// A slow scrape must not hold a reconciler's lock.
	var found series
	found.addCounts(itemsDesc, g.items.CountByReason())
	found.addCounts(pushesDesc, g.pushes.CountByReason())
	for state, count := range g.items.CountByChange() {
		found.add(changesDesc, float64(count), state)
	}
	for namespace, open := range g.caches.Watched() {
		found.addBool(watchedDesc, open, namespace)
	}
	for namespace, open := range g.pushCaches.Watched() {
		found.addBool(pushesWatchedDesc, open, namespace)
	}
	for key, connection := range g.hub.All() {
		found.addConnection(key, connection)
	}
	for key, expiry := range g.items.Expiries() {
		found.add(expiryDesc, float64(expiry.At.Unix()), key.Namespace, key.Name, expiry.Key)
		found.add(expiringDesc, float64(expiry.From.Unix()), key.Namespace, key.Name, expiry.Key)
	}
	g.eachUnhealthy(func(kind string, key client.ObjectKey, reason string) {
		found.add(unhealthyDesc, 1, kind, key.Namespace, key.Name, reason)
	})
	for _, metric := range found {
		out <- metric
	}
}

func (g *gauges) eachUnhealthy(report kube.ReportUnhealthy) {
	g.items.EachUnhealthy(report)
	g.copies.EachUnhealthy(report)
	g.pushes.EachUnhealthy(report)
	g.rollouts.EachUnhealthy(report)
	// Only the leader has the cache.
	g.caches.Each(context.Background(), &opv1.SecretsClusterList{}, func(object client.Object) {
		ready := meta.FindStatusCondition(object.(*opv1.SecretsCluster).Status.Conditions, opv1.ConditionReady)
		if ready != nil && ready.Status != metav1.ConditionTrue {
			report(opv1.KindSecretsCluster, client.ObjectKeyFromObject(object), ready.Reason)
		}
	})
}

type series []prometheus.Metric

func (s *series) add(desc *prometheus.Desc, value float64, labels ...string) {
	*s = append(*s, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
}

func (s *series) addBool(desc *prometheus.Desc, holds bool, label string) {
	if holds {
		s.add(desc, 1, label)
	} else {
		s.add(desc, 0, label)
	}
}

func (s *series) addCounts(desc *prometheus.Desc, byReason map[string]int) {
	for reason, count := range byReason {
		s.add(desc, float64(count), strconv.FormatBool(kube.IsReady(reason)), reason)
	}
}

func (s *series) addConnection(key watcher.Key, connection watcher.Connection) {
	name := key.String()
	if key == watcher.Shared {
		name = "shared"
	}
	if connection.Watcher == nil {
		if connection.Failure.Reason != opv1.ReasonSuspended {
			s.add(upDesc, 0, name)
		}
		return
	}
	health := connection.Watcher.Health()
	answering := health.Answered && (health.Failure == nil || health.Failure.Tentative)
	s.addBool(upDesc, answering, name)
	s.add(intervalDesc, connection.Config.Interval.Seconds(), name)
	if linked := health.Upstream == connect.UpstreamActive; answering && (linked || health.Upstream == connect.UpstreamLost) {
		s.addBool(upstreamDesc, linked, name)
	}
	if health.Answered {
		s.add(lastPollDesc, float64(health.LastPoll.UnixMilli())/1000, name)
	}
	if health.Budget.Limit > 0 {
		s.add(budgetUsedDesc, float64(health.Budget.Used), name)
		s.add(budgetLimitDesc, float64(health.Budget.Limit), name)
	}
	if expiry, expires := connection.Config.Connect.Token.Expiry(); expires {
		s.add(tokenExpiryDesc, float64(expiry.Unix()), name)
	}
}
