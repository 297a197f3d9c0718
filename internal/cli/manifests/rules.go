package manifests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/source"
)

// Refusals returns an error for each path that the SecretsClusters among some manifests would not allow. namespace is that of
// the items and pushes that name none. A SecretsCluster with shareWith is taken to be in the operator's namespace.
func Refusals(all []Manifest, namespace string) (findings []Finding) {
	var clusters []*opv1.SecretsCluster
	for _, m := range all {
		if m.Cluster != nil {
			cluster := m.Cluster.DeepCopy()
			if cluster.Namespace == "" {
				cluster.Namespace = map[bool]string{false: namespace, true: "the operator's"}[cluster.Spec.ShareWith != nil]
			}
			clusters = append(clusters, cluster)
		}
	}
	for _, m := range all {
		var err error
		if m.Item != nil {
			err = checkItem(clusters, m.Item, cmp.Or(m.Namespace, namespace))
		} else if m.Push != nil {
			path, _ := onepassword.ParseItem(m.Push.Spec.ItemPath)
			err = checkPaths(clusters, cmp.Or(m.Namespace, namespace), m.Push.Spec.SecretsClusterRef, []onepassword.ItemRef{path}, onepassword.Read, onepassword.Write)
		}
		if err != nil {
			findings = append(findings, m.Error(err))
		}
	}
	return findings
}

func checkItem(clusters []*opv1.SecretsCluster, item *opv1.OnePasswordItem, namespace string) error {
	plan, err := render.NewPlan(item, false)
	if err != nil {
		return err
	}
	paths := slices.Clone(plan.Paths())
	for _, selection := range plan.Selections() {
		paths = append(paths, onepassword.ItemRef{Vault: selection.Vault})
	}
	errs := []error{checkPaths(clusters, namespace, item.Spec.SecretsClusterRef, paths, onepassword.Read)}
	if copyTo := item.Spec.CopyTo; copyTo != nil {
		ref := item.Spec.SecretsClusterRef.DeepCopy()
		if ref != nil {
			ref.Shared = true
		}
		for _, target := range copyTo.Namespaces {
			if !strings.ContainsAny(target, "*?") && source.Selects(*copyTo, target) {
				errs = append(errs, checkPaths(clusters, target, ref, paths, onepassword.Read))
			}
		}
	}
	return failure.Join(errs...)
}

// checkPaths passes where the source is not among the clusters, or where a variable decides. The input may hold the overlays
// of several Kubernetes clusters, so one SecretsCluster of the chosen name that allows the paths is enough.
func checkPaths(clusters []*opv1.SecretsCluster, namespace string, ref *opv1.SecretsClusterRef, paths []onepassword.ItemRef, rights ...onepassword.Right) (refusal error) {
	var available source.Available
	candidates := map[source.Source][]*opv1.SecretsCluster{}
	for _, cluster := range clusters {
		from, names := source.Source{Cluster: cluster.Name}, &available.Clusters
		if cluster.Namespace != namespace {
			named := ref != nil && ref.Shared && ref.Name == cluster.Name && cluster.Spec.ShareWith != nil
			if namespace == "" || (!named && !source.Serves(cluster, cluster.Namespace, namespace)) {
				continue
			}
			from.Shared, names = true, &available.SharedClusters
		}
		if candidates[from] = append(candidates[from], cluster); len(candidates[from]) == 1 {
			*names = append(*names, cluster.Name)
		}
	}
	choice, _ := source.Select(&opv1.OnePasswordItem{Spec: opv1.OnePasswordItemSpec{SecretsClusterRef: ref}}, available, source.Source{})
	for _, cluster := range candidates[choice.Source] {
		var errs []error
		for _, path := range paths {
			for _, right := range rights {
				if !hasVariable(fmt.Sprint(namespace, path, cluster.Spec.Vaults, cluster.Spec.WritableVaults, cluster.Spec.ShareWith)) {
					errs = append(errs, source.CheckNames(cluster, namespace, right, path))
				}
			}
		}
		if refusal = failure.Join(errs...); refusal == nil {
			break
		}
	}
	return refusal
}
