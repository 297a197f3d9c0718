package controllers

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
)

// This file exports the only series that name objects. A healthy object has none, so that their number stays small.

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
func unhealthyClusters(caches kube.Cache) func(kube.ReportUnhealthy) {
	return func(report kube.ReportUnhealthy) {
		caches.Each(context.Background(), &opv1.SecretsClusterList{}, func(object client.Object) {
			ready := meta.FindStatusCondition(object.(*opv1.SecretsCluster).Status.Conditions, opv1.ConditionReady)
			if ready != nil && ready.Status != metav1.ConditionTrue {
				report(opv1.KindSecretsCluster, client.ObjectKeyFromObject(object), ready.Reason)
			}
		})
	}
}
