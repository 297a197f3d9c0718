package plugin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/workload"
)

// consumers holds, for each Secret, all that refers to it, as kind/NAME.
type consumers map[client.ObjectKey][]string

func (all consumers) add(kind string, object metav1.Object, secrets ...string) {
	for _, secret := range slices.Compact(slices.Sorted(slices.Values(secrets))) {
		key := client.ObjectKey{Namespace: object.GetNamespace(), Name: secret}
		all[key] = append(all[key], strings.ToLower(kind)+"/"+object.GetName())
	}
}

// Consumers returns those of a namespace, or with "" of all. warn gets each kind that cannot be listed.
func (c *liveCluster) Consumers(ctx context.Context, namespace string, warn func(kind string, err error)) (consumers, error) {
	workloads, err := c.Workloads(ctx, namespace)
	if err != nil {
		return nil, err
	}
	var accounts corev1.ServiceAccountList
	var jobs batchv1.JobList
	var pods corev1.PodList
	var ingresses networkingv1.IngressList
	for i, list := range []client.ObjectList{&accounts, &jobs, &pods, &ingresses} {
		if err := c.List(ctx, list, client.InNamespace(namespace)); err != nil {
			warn([]string{"ServiceAccounts", "Jobs", "Pods", "Ingresses"}[i], err)
		}
	}
	for i, job := range jobs.Items {
		if !isMadeBy(&job, "CronJob") {
			workloads = append(workloads, workload.OfJob(&jobs.Items[i]))
		}
	}
	for i, pod := range pods.Items {
		if !isMadeBy(&pod, "ReplicaSet", "StatefulSet", "DaemonSet", "Job") {
			workloads = append(workloads, workload.OfPod(&pods.Items[i]))
		}
	}

	all, inherited := consumers{}, map[client.ObjectKey][]string{}
	for _, account := range accounts.Items {
		inherited[client.ObjectKeyFromObject(&account)] = namesOf(account.ImagePullSecrets)
		all.add("ServiceAccount", &account, namesOf(account.ImagePullSecrets)...)
	}
	for _, w := range workloads {
		pull := namesOf(w.Template.Spec.ImagePullSecrets)
		if len(pull) == 0 {
			pull = inherited[accountOf(w)]
		}
		all.add(w.Kind.Name, w, append(w.Secrets(), pull...)...)
	}
	for _, ingress := range ingresses.Items {
		var secrets []string
		for _, tls := range ingress.Spec.TLS {
			secrets = append(secrets, tls.SecretName)
		}
		all.add("Ingress", &ingress, secrets...)
	}
	return all, nil
}

func isMadeBy(object metav1.Object, kinds ...string) bool {
	controller := metav1.GetControllerOf(object)
	return controller != nil && slices.Contains(kinds, controller.Kind)
}

func namesOf(references []corev1.LocalObjectReference) (names []string) {
	for _, reference := range references {
		if reference.Name != "" {
			names = append(names, reference.Name)
		}
	}
	return names
}

func accountOf(w workload.Workload) client.ObjectKey {
	return client.ObjectKey{Namespace: w.GetNamespace(), Name: cmp.Or(w.Template.Spec.ServiceAccountName, "default")}
}

// pullSecrets returns those of a workload's pods, which get their ServiceAccount's unless they name any.
func (c *liveCluster) pullSecrets(ctx context.Context, w workload.Workload) ([]string, error) {
	if own := namesOf(w.Template.Spec.ImagePullSecrets); len(own) > 0 {
		return own, nil
	}
	account := &corev1.ServiceAccount{}
	err := c.Get(ctx, accountOf(w), account)
	return namesOf(account.ImagePullSecrets), client.IgnoreNotFound(err)
}
