package plugin

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/source"
)

// This file writes the sharing of init --share-with, so that it never outlasts or widens a manifest's.

// clientSideApply is the field manager of kubectl apply. Both kinds of apply remove its fields once a manifest lacks them.
const clientSideApply = "kubectl-client-side-apply"

func (s *setup) sharing() *opv1.ShareWith {
	return &opv1.ShareWith{Rules: []opv1.AccessRule{source.RuleForEverything(s.shareWith)}}
}

// replacesSharing reports whether --share-with takes the place of a SecretsCluster's sharing. Rules stay as they are,
// since someone may have written them.
func (s *setup) replacesSharing(existing *opv1.SecretsCluster) bool {
	share := existing.Spec.ShareWith
	switch {
	case len(s.shareWith) == 0:
		return false
	case share == nil:
		return true
	case share.Rules == nil:
		return !slices.Equal(share.Namespaces, s.shareWith)
	case equality.Semantic.DeepEqual(share, s.sharing()):
		return false
	}
	s.say("SecretsCluster %q has rules, so they stay as they are and --share-with is ignored.", existing.Name)
	return false
}

// clusterWrites returns the writes that make a SecretsCluster, which is empty if it does not exist, the next one. Its
// sharing is a write of its own, so that a later apply takes away only that.
func clusterWrites(existing, next *opv1.SecretsCluster) (writes []write) {
	unshared := next.DeepCopy()
	unshared.Spec.ShareWith = existing.Spec.ShareWith
	if !equality.Semantic.DeepEqual(existing, unshared) {
		writes = append(writes, write{before: existing, after: unshared.DeepCopy()})
	}
	if !equality.Semantic.DeepEqual(unshared, next) {
		noteSharingAsApplied(next)
		writes = append(writes, write{before: unshared, after: next, shares: true})
	}
	return writes
}

// noteSharingAsApplied puts shareWith in kubectl's copy of the last manifest.
func noteSharingAsApplied(cluster *opv1.SecretsCluster) {
	manifest := &unstructured.Unstructured{}
	manifest.SetGroupVersionKind(opv1.GroupVersion.WithKind(opv1.KindSecretsCluster))
	manifest.SetName(cluster.Name)
	manifest.SetNamespace(cluster.Namespace)
	// Without a copy that can be read, a new one begins.
	_ = json.Unmarshal([]byte(cluster.Annotations[corev1.LastAppliedConfigAnnotation]), &manifest.Object)
	spec, _ := manifest.Object["spec"].(map[string]any)
	if spec == nil {
		spec = map[string]any{}
	}
	spec["shareWith"] = cluster.Spec.ShareWith
	manifest.Object["spec"] = spec
	// What was just decoded encodes.
	text, _ := json.Marshal(manifest.Object)
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, corev1.LastAppliedConfigAnnotation, string(text))
}
