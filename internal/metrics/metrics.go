// Package metrics defines what the operator exports to Prometheus. No label holds an item's name, and the
// gauges are read from live state at each scrape, so a deleted object leaves no series behind.
package metrics

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/kube/workload"
	"github.com/secretscluster/operator/internal/watcher"
)

const prefix = "secretscluster_"

var (
	items = prometheus.NewDesc(prefix+"items",
		"OnePasswordItems by the status and reason of their Ready condition.", []string{"ready", "reason"}, nil)
	pushes = prometheus.NewDesc(prefix+"pushes",
		"OnePasswordPushes by the status and reason of their Ready condition.", []string{"ready", "reason"}, nil)
	pushesWatched = prometheus.NewDesc(prefix+"pushes_watched",
		"1 while the operator can watch a namespace's OnePasswordPushes, and 0 while it lacks their CRD or the rights.", []string{"watched_namespace"}, nil)
	up = prometheus.NewDesc(prefix+"connection_up",
		"1 while a connection answers or fails only briefly, and 0 in an outage or while it cannot be opened.", []string{"connection"}, nil)
	upstream = prometheus.NewDesc(prefix+"connection_upstream_up",
		"1 while a connection's server has its link to 1Password, and 0 while it serves only its local copy. Absent if that is not known.",
		[]string{"connection"}, nil)
	lastPoll = prometheus.NewDesc(prefix+"connection_last_poll_timestamp_seconds",
		"When a connection was last polled with success.", []string{"connection"}, nil)
	interval = prometheus.NewDesc(prefix+"connection_refresh_interval_seconds",
		"How often a connection is polled.", []string{"connection"}, nil)
	tokenExpiry = prometheus.NewDesc(prefix+"token_expiry_timestamp_seconds",
		"When a connection's token expires. Absent for one that does not.", []string{"connection"}, nil)
	budgetUsed = prometheus.NewDesc(prefix+"service_account_requests_used",
		"The requests that a service account's gateway has made to 1Password in the last 24 hours.", []string{"connection"}, nil)
	budgetLimit = prometheus.NewDesc(prefix+"service_account_daily_requests",
		"The most requests that a service account's gateway may make in any 24 hours.", []string{"connection"}, nil)
	// The label is not "namespace", which Prometheus sets to that of the operator's pod.
	watched = prometheus.NewDesc(prefix+"namespace_watched",
		`1 while the operator can watch a namespace, and 0 while it lacks the rights. "*" stands for all.`, []string{"watched_namespace"}, nil)
)

// Metrics is a prometheus.Collector. Set its functions before registering it.
type Metrics struct {
	// ItemsByReason and PushesByReason count objects by the reason of their Ready condition.
	ItemsByReason, PushesByReason func() map[string]int
	Connections                   func() map[watcher.Key]watcher.Connection
	// Namespaces says of each namespace whether it is being watched, and PushNamespaces whether its pushes are.
	Namespaces, PushNamespaces func() map[string]bool

	requests *prometheus.CounterVec
	latency  *prometheus.HistogramVec
	rollouts *prometheus.CounterVec
}

// New returns the metrics, with nothing counted.
func New() *Metrics {
	m := &Metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "connect_requests_total",
			Help: `Requests to Connect by operation and HTTP status. The status is "error" where no usable reply came.`,
		}, []string{"operation", "status"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "connect_request_duration_seconds", Help: "How long requests to Connect take.",
			Buckets: []float64{.005, .025, .1, .25, 1, 2.5, 5, 10, 15},
		}, []string{"operation"}),
		rollouts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "rollouts_total", Help: "Attempts to roll a workload, by its kind and the result.",
		}, []string{"kind", "result"}),
	}
	// increase() misses the first count of a series that did not exist before.
	for _, kind := range append(slices.Clone(workload.RollingKinds), workload.ArgoRollout) {
		m.rollouts.WithLabelValues(kind.Name, "success")
		m.rollouts.WithLabelValues(kind.Name, "failure")
	}
	return m
}

// ObserveRequest counts a request to Connect.
func (m *Metrics) ObserveRequest(operation, status string, took time.Duration) {
	m.requests.WithLabelValues(operation, status).Inc()
	m.latency.WithLabelValues(operation).Observe(took.Seconds())
}

// ObserveRollout counts an attempt to roll a workload.
func (m *Metrics) ObserveRollout(kind string, err error) {
	result := "success"
	if err != nil {
		result = "failure"
	}
	m.rollouts.WithLabelValues(kind, result).Inc()
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{items, pushes, pushesWatched, up, upstream, lastPoll, interval, tokenExpiry, budgetUsed, budgetLimit, watched} {
		out <- desc
	}
	m.requests.Describe(out)
	m.latency.Describe(out)
	m.rollouts.Describe(out)
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for desc, counts := range map[*prometheus.Desc]map[string]int{items: m.ItemsByReason(), pushes: m.PushesByReason()} {
		for reason, count := range counts {
			gauge(desc, float64(count), strconv.FormatBool(reason == opv1.ReasonSynced), reason)
		}
	}
	for desc, namespaces := range map[*prometheus.Desc]map[string]bool{watched: m.Namespaces(), pushesWatched: m.PushNamespaces()} {
		for namespace, open := range namespaces {
			gauge(desc, map[bool]float64{true: 1}[open], namespace)
		}
	}
	for key, connection := range m.Connections() {
		name := key.String()
		if key == watcher.Shared {
			name = "shared"
		}
		if connection.Watcher == nil {
			if connection.Failure.Reason != opv1.ReasonSuspended {
				gauge(up, 0, name)
			}
			continue
		}
		health, answering := connection.Watcher.Health(), 0.0
		if health.Answered && (health.Failure == nil || health.Failure.Tentative) {
			answering = 1
		}
		gauge(up, answering, name)
		gauge(interval, connection.Config.Interval.Seconds(), name)
		if value, known := map[connect.Upstream]float64{connect.UpstreamActive: 1, connect.UpstreamLost: 0}[health.Upstream]; known && answering == 1 {
			gauge(upstream, value, name)
		}
		if health.Answered {
			gauge(lastPoll, float64(health.LastPoll.UnixMilli())/1000, name)
		}
		if health.Budget.Limit > 0 {
			gauge(budgetUsed, float64(health.Budget.Used), name)
			gauge(budgetLimit, float64(health.Budget.Limit), name)
		}
		if expiry, expires := connection.Config.Connect.Token.Expiry(); expires {
			gauge(tokenExpiry, float64(expiry.Unix()), name)
		}
	}
	m.requests.Collect(out)
	m.latency.Collect(out)
	m.rollouts.Collect(out)
}
