package controllers

import (
	"slices"
	"strconv"
	"time"

	"github.com/secretscluster/operator/internal/kube"

	"github.com/secretscluster/operator/controllers/item"

	"github.com/prometheus/client_golang/prometheus"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/watcher"
	"github.com/secretscluster/operator/internal/workload"
)

// This file defines what the operator exports to Prometheus. No label here holds an item's name, and the
// gauges are read from live state at each scrape, so a deleted object leaves no series behind.

const metricPrefix = "secretscluster_"

var (
	itemsDesc = prometheus.NewDesc(metricPrefix+"items",
		"OnePasswordItems by the status and reason of their Ready condition.", []string{"ready", "reason"}, nil)
	pushesDesc = prometheus.NewDesc(metricPrefix+"pushes",
		"OnePasswordPushes by the status and reason of their Ready condition.", []string{"ready", "reason"}, nil)
	changesDesc = prometheus.NewDesc(metricPrefix+"changes",
		"OnePasswordItems whose last change is pending, staged, halted or undone.", []string{"state"}, nil)
	pushesWatchedDesc = prometheus.NewDesc(metricPrefix+"pushes_watched",
		"1 while the operator can watch a namespace's OnePasswordPushes, and 0 while it lacks their CRD or the rights.", []string{"watched_namespace"}, nil)
	upDesc = prometheus.NewDesc(metricPrefix+"connection_up",
		"1 while a connection answers or fails only briefly, and 0 in an outage or while it cannot be opened.", []string{"connection"}, nil)
	upstreamDesc = prometheus.NewDesc(metricPrefix+"connection_upstream_up",
		"1 while a connection's server has its link to 1Password, and 0 while it serves only its local copy. Absent if that is not known.",
		[]string{"connection"}, nil)
	lastPollDesc = prometheus.NewDesc(metricPrefix+"connection_last_poll_timestamp_seconds",
		"When a connection was last polled with success.", []string{"connection"}, nil)
	intervalDesc = prometheus.NewDesc(metricPrefix+"connection_refresh_interval_seconds",
		"How often a connection is polled.", []string{"connection"}, nil)
	tokenExpiryDesc = prometheus.NewDesc(metricPrefix+"token_expiry_timestamp_seconds",
		"When a connection's token expires. Absent for one that does not.", []string{"connection"}, nil)
	budgetUsedDesc = prometheus.NewDesc(metricPrefix+"service_account_requests_used",
		"The requests that a service account's gateway has made to 1Password in the last 24 hours.", []string{"connection"}, nil)
	budgetLimitDesc = prometheus.NewDesc(metricPrefix+"service_account_daily_requests",
		"The most requests that a service account's gateway may make in any 24 hours.", []string{"connection"}, nil)
	// The label is not "namespace", which Prometheus sets to that of the operator's pod.
	watchedDesc = prometheus.NewDesc(metricPrefix+"namespace_watched",
		`1 while the operator can watch a namespace, and 0 while it lacks the rights. "*" stands for all.`, []string{"watched_namespace"}, nil)
)

// exporter is a prometheus.Collector. Set its functions before registering it.
type exporter struct {
	// ItemsByReason and PushesByReason count objects by the reason of their Ready condition.
	ItemsByReason, PushesByReason func() map[string]int
	// ItemsByChange counts items by the state of their last change.
	ItemsByChange func() map[string]int
	Connections   func() map[watcher.Key]watcher.Connection
	// Namespaces says of each namespace whether it is being watched, and PushNamespaces whether its pushes are.
	Namespaces, PushNamespaces func() map[string]bool

	requests *prometheus.CounterVec
	latency  *prometheus.HistogramVec
	rollouts *prometheus.CounterVec
	changes  *prometheus.CounterVec
}

// newExporter returns the metrics, with nothing counted.
func newExporter() *exporter {
	m := &exporter{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "connect_requests_total",
			Help: `Requests to Connect by operation and HTTP status. The status is "error" where no usable reply came.`,
		}, []string{"operation", "status"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: metricPrefix + "connect_request_duration_seconds", Help: "How long requests to Connect take.",
			Buckets: []float64{.005, .025, .1, .25, 1, 2.5, 5, 10, 15},
		}, []string{"operation"}),
		rollouts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "rollouts_total", Help: "Attempts to roll a workload, by its kind and the result.",
		}, []string{"kind", "result"}),
		changes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "change_results_total", Help: "Changes of a Secret's data that were written, halted or undone, or whose previous data was not kept.",
		}, []string{"result"}),
	}
	// increase() misses the first count of a series that did not exist before.
	for _, kind := range append(slices.Clone(workload.RollingKinds), workload.ArgoRollout) {
		m.rollouts.WithLabelValues(kind.Name, "success")
		m.rollouts.WithLabelValues(kind.Name, "failure")
	}
	for _, result := range item.Results {
		m.changes.WithLabelValues(result)
	}
	return m
}

// ObserveChange counts what has become of a change.
func (m *exporter) ObserveChange(result string) { m.changes.WithLabelValues(result).Inc() }

// ObserveRequest counts a request to Connect.
func (m *exporter) ObserveRequest(operation, status string, took time.Duration) {
	m.requests.WithLabelValues(operation, status).Inc()
	m.latency.WithLabelValues(operation).Observe(took.Seconds())
}

// ObserveRollout counts an attempt to roll a workload.
func (m *exporter) ObserveRollout(kind string, err error) {
	result := "success"
	if err != nil {
		result = "failure"
	}
	m.rollouts.WithLabelValues(kind, result).Inc()
}

// Describe implements prometheus.Collector.
func (m *exporter) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{itemsDesc, pushesDesc, changesDesc, pushesWatchedDesc, upDesc, upstreamDesc, lastPollDesc, intervalDesc, tokenExpiryDesc, budgetUsedDesc, budgetLimitDesc, watchedDesc} {
		out <- desc
	}
	m.requests.Describe(out)
	m.latency.Describe(out)
	m.rollouts.Describe(out)
	m.changes.Describe(out)
}

// Collect implements prometheus.Collector.
func (m *exporter) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for desc, counts := range map[*prometheus.Desc]map[string]int{itemsDesc: m.ItemsByReason(), pushesDesc: m.PushesByReason()} {
		for reason, count := range counts {
			gauge(desc, float64(count), strconv.FormatBool(kube.IsReady(reason)), reason)
		}
	}
	for state, count := range m.ItemsByChange() {
		gauge(changesDesc, float64(count), state)
	}
	for desc, namespaces := range map[*prometheus.Desc]map[string]bool{watchedDesc: m.Namespaces(), pushesWatchedDesc: m.PushNamespaces()} {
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
				gauge(upDesc, 0, name)
			}
			continue
		}
		health, answering := connection.Watcher.Health(), 0.0
		if health.Answered && (health.Failure == nil || health.Failure.Tentative) {
			answering = 1
		}
		gauge(upDesc, answering, name)
		gauge(intervalDesc, connection.Config.Interval.Seconds(), name)
		if value, known := map[connect.Upstream]float64{connect.UpstreamActive: 1, connect.UpstreamLost: 0}[health.Upstream]; known && answering == 1 {
			gauge(upstreamDesc, value, name)
		}
		if health.Answered {
			gauge(lastPollDesc, float64(health.LastPoll.UnixMilli())/1000, name)
		}
		if health.Budget.Limit > 0 {
			gauge(budgetUsedDesc, float64(health.Budget.Used), name)
			gauge(budgetLimitDesc, float64(health.Budget.Limit), name)
		}
		if expiry, expires := connection.Config.Connect.Token.Expiry(); expires {
			gauge(tokenExpiryDesc, float64(expiry.Unix()), name)
		}
	}
	m.requests.Collect(out)
	m.latency.Collect(out)
	m.rollouts.Collect(out)
	m.changes.Collect(out)
}
