package source

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// This file finds the fields of a SecretsCluster that would give more than their author meant. They give nothing.
//
// The CRD refuses an update that drops a limit, and server-side apply refuses a limit without a value. But client-side
// apply leaves such a limit out of a new object or rule, and only its copy of the manifest still shows it.

// emptied holds the limits that a manifest has without a value, as when their last entry is commented out.
type emptied struct {
	vaults, rules bool
	// inRules has the name of such a limit by the position of its rule.
	inRules map[int]string
}

// emptiedIn looks only at limits that the stored object lacks too, since another tool may have set them later.
func emptiedIn(cluster *opv1.SecretsCluster) (e emptied) {
	const null = "null"
	text := cluster.Annotations[corev1.LastAppliedConfigAnnotation]
	if !strings.Contains(text, null) {
		return e
	}
	var manifest struct {
		Spec struct {
			Vaults    json.RawMessage
			ShareWith struct{ Rules json.RawMessage }
		}
	}
	// What cannot be read shows no slip.
	_ = json.Unmarshal([]byte(text), &manifest)
	e.vaults = string(manifest.Spec.Vaults) == null && len(cluster.Spec.Vaults) == 0
	e.rules = string(manifest.Spec.ShareWith.Rules) == null
	if cluster.Spec.ShareWith == nil {
		return e
	}

	var applied []appliedRule
	_ = json.Unmarshal(manifest.Spec.ShareWith.Rules, &applied)
	e.inRules = map[int]string{}
	for i, stored := range cluster.Spec.ShareWith.Rules {
		switch rule := manifestOf(stored, applied); {
		case string(rule.Items) == null && stored.Items == nil:
			e.inRules[i] = "items"
		case string(rule.Except) == null && stored.Except == nil:
			e.inRules[i] = "except"
		}
	}
	return e
}

// appliedRule is a rule as its manifest has it.
type appliedRule struct {
	Namespaces, Vaults []string
	Items, Except      json.RawMessage
}

// manifestOf returns the applied rule that a stored one comes from, which a patch may have changed since.
func manifestOf(stored opv1.AccessRule, applied []appliedRule) (best appliedRule) {
	most := 0
	for _, rule := range applied {
		likeness := 0
		if slices.Equal(rule.Vaults, stored.Vaults) {
			likeness += 2
		}
		if slices.Equal(rule.Namespaces, stored.Namespaces) {
			likeness++
		}
		if likeness > most {
			best, most = rule, likeness
		}
	}
	return best
}

func isGlob(namespace string) bool { return strings.ContainsAny(namespace, "*?") }

// splitNamespaces returns the entries of shareWith.namespaces that get everything, and those that get nothing. Beside
// rules, a glob pattern is most likely left over from before them.
func splitNamespaces(cluster *opv1.SecretsCluster) (granted, ignored []string) {
	share := cluster.Spec.ShareWith
	if share == nil {
		return nil, nil
	}
	if share.Rules == nil && !emptiedIn(cluster).rules {
		return share.Namespaces, nil
	}
	for _, namespace := range share.Namespaces {
		if isGlob(namespace) {
			ignored = append(ignored, namespace)
		} else {
			granted = append(granted, namespace)
		}
	}
	return granted, ignored
}

// Slips describes each field of a SecretsCluster that grants nothing, with what to write.
func Slips(cluster *opv1.SecretsCluster) (slips []string) {
	e := emptiedIn(cluster)
	if e.vaults {
		slips = append(slips, `spec.vaults has no value, so it allows no vault; list them, or for all write vaults: ["*"]`)
	}
	if _, ignored := splitNamespaces(cluster); len(ignored) > 0 {
		slips = append(slips, fmt.Sprintf("beside rules, %s in shareWith.namespaces grants nothing; remove it, "+
			`and if those namespaces should get everything, write a rule for them with vaults: ["*"]`, failure.Names(ignored)))
	}
	advice := map[string]string{
		"items":  `list the titles, or for all write items: ["*"]`,
		"except": "list the namespaces, or for none write except: []",
	}
	for _, i := range slices.Sorted(maps.Keys(e.inRules)) {
		limit := e.inRules[i]
		slips = append(slips, fmt.Sprintf("%s.%s has no value, so the rule grants nothing; %s", ruleName(i), limit, advice[limit]))
	}
	return slips
}

// SameAccess reports whether two versions of a SecretsCluster are shared alike. A slip need not change the generation.
func SameAccess(a, b *opv1.SecretsCluster) bool {
	sameShare := equality.Semantic.DeepEqual(a.Spec.ShareWith, b.Spec.ShareWith)
	return sameShare && a.Spec.DefaultVault == b.Spec.DefaultVault && slices.Equal(Slips(a), Slips(b))
}
