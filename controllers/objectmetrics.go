package controllers

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/render"
)

// This file exports the only series that name objects. A healthy object has none unless it expires, so that their number stays small.

// The label is not "namespace", which Prometheus sets to that of the operator's pod.
var unhealthyDesc = prometheus.NewDesc(metricPrefix+"object_unhealthy",
	"1 for each object that is not Ready or is suspended, and for each workload that cannot be restarted.", []string{"kind", "object_namespace", "name", "reason"}, nil)

// unhealthyObjects is a prometheus.Collector.
type unhealthyObjects []func(kube.ReportUnhealthy)

func (unhealthyObjects) Describe(out chan<- *prometheus.Desc) { out <- unhealthyDesc }

func (all unhealthyObjects) Collect(out chan<- prometheus.Metric) {
	// A slow scrape must not hold a reconciler's lock.
	var found []prometheus.Metric
	for _, each := range all {
		each(func(kind string, key client.ObjectKey, reason string) {
			found = append(found, prometheus.MustNewConstMetric(unhealthyDesc, prometheus.GaugeValue, 1, kind, key.Namespace, key.Name, reason))
		})
	}
	for _, metric := range found {
		out <- metric
	}
}

// unhealthyClusters reads the cache, which only the leader has.
func unhealthyClusters(caches cache.Cache) func(kube.ReportUnhealthy) {
	return func(report kube.ReportUnhealthy) {
		caches.Each(context.Background(), &opv1.SecretsClusterList{}, func(object client.Object) {
			ready := meta.FindStatusCondition(object.(*opv1.SecretsCluster).Status.Conditions, opv1.ConditionReady)
			if ready != nil && ready.Status != metav1.ConditionTrue {
				report(opv1.KindSecretsCluster, client.ObjectKeyFromObject(object), ready.Reason)
			}
		})
	}
}

var (
	expiryLabels = []string{"object_namespace", "name", "key"}
	expiryDesc   = prometheus.NewDesc(metricPrefix+"item_expiry_timestamp_seconds", "When the first value of a OnePasswordItem expires.", expiryLabels, nil)
	expiringDesc = prometheus.NewDesc(metricPrefix+"item_expiring_from_timestamp_seconds", "When the warnings about that expiry begin.", expiryLabels, nil)
)

// expiringItems is a prometheus.Collector.
type expiringItems func() map[client.ObjectKey]render.Expiry

func (expiringItems) Describe(out chan<- *prometheus.Desc) {
	out <- expiryDesc
	out <- expiringDesc
}

func (all expiringItems) Collect(out chan<- prometheus.Metric) {
	for key, expiry := range all() {
		out <- prometheus.MustNewConstMetric(expiryDesc, prometheus.GaugeValue, float64(expiry.At.Unix()), key.Namespace, key.Name, expiry.Key)
		out <- prometheus.MustNewConstMetric(expiringDesc, prometheus.GaugeValue, float64(expiry.From.Unix()), key.Namespace, key.Name, expiry.Key)
	}
}
