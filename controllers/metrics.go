package controllers

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/secretscluster/operator/controllers/item"
	"github.com/secretscluster/operator/internal/workload"
)

const metricPrefix = "secretscluster_"

// counters are the metrics of what has happened. No label here holds an item's name.
type counters struct {
	requests, rollouts, changes *prometheus.CounterVec
	latency                     *prometheus.HistogramVec
}

// newCounters registers them, with nothing counted.
func newCounters(registry prometheus.Registerer) *counters {
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, labels)
	}
	c := &counters{
		requests: counter("connect_requests_total",
			`Requests to Connect by operation and HTTP status. The status is "error" where no usable reply came.`,
			"operation", "status"),
		rollouts: counter("rollouts_total", "Attempts to roll a workload, by its kind and the result.", "kind", "result"),
		changes: counter("change_results_total",
			"Changes of a Secret's data that were written, halted or undone, or whose previous data was not kept.", "result"),
		latency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: metricPrefix + "connect_request_duration_seconds", Help: "How long requests to Connect take.",
			Buckets: []float64{.005, .025, .1, .25, 1, 2.5, 5, 10, 15},
		}, []string{"operation"}),
	}
	// increase() misses the first count of a series that did not exist before.
	for _, kind := range append(slices.Clone(workload.RollingKinds), workload.ArgoRollout) {
		c.rollouts.WithLabelValues(kind.Name, "success")
		c.rollouts.WithLabelValues(kind.Name, "failure")
	}
	for _, result := range item.Results {
		c.changes.WithLabelValues(result)
	}
	return c
}

func (c *counters) countChange(result string) { c.changes.WithLabelValues(result).Inc() }

func (c *counters) countRequest(operation, status string, took time.Duration) {
	c.requests.WithLabelValues(operation, status).Inc()
	c.latency.WithLabelValues(operation).Observe(took.Seconds())
}

func (c *counters) countRollout(kind string, err error) {
	result := "success"
	if err != nil {
		result = "failure"
	}
	c.rollouts.WithLabelValues(kind, result).Inc()
}
