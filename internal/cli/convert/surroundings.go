package convert

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// surroundings is what the rest of the input means for one object.
type surroundings struct {
	// These are what an earlier run has converted, with their variables hidden.
	oldItems    []located[opv1.OnePasswordItem]
	oldPushes   []located[opv1.OnePasswordPush]
	oldClusters []located[opv1.SecretsCluster]

	configMaps []located[corev1.ConfigMap]
	// mergedInto holds the secretKey of each Secret that something merges keys into, and followed that of each token with an item.
	mergedInto, followed map[string]bool
}

type located[T any] struct {
	manifests.Object
	value *T
}

func appendDecoded[T any](all []located[T], object manifests.Object, variables *manifests.Variables) []located[T] {
	if value := new(T); json.Unmarshal(variables.Hide(object.JSON), value) == nil {
		return append(all, located[T]{object, value})
	}
	return all
}

func (c *converter) survey(objects []manifests.Object) {
	c.mergedInto, c.followed = map[string]bool{}, map[string]bool{}
	for _, object := range objects {
		switch object.Kind {
		case opv1.KindOnePasswordItem:
			c.oldItems = appendDecoded(c.oldItems, object, &c.variables)
		case opv1.KindOnePasswordPush:
			c.oldPushes = appendDecoded(c.oldPushes, object, &c.variables)
		case opv1.KindSecretsCluster:
			c.oldClusters = appendDecoded(c.oldClusters, object, &c.variables)
		case "ConfigMap":
			c.configMaps = appendDecoded(c.configMaps, object, &c.variables)
		}
	}
	for _, item := range c.oldItems {
		key := secretKey(item.Object, item.value.SecretName())
		c.followed[key], c.mergedInto[key] = true, c.mergedInto[key] || item.value.WritePolicy() == opv1.WritePolicyMerge
	}
	for _, s := range c.sources {
		if name, merges := s.target(); merges {
			c.mergedInto[secretKey(s.Object, name)] = true
		}
	}
}

// isBuilt reports whether something holds for any instance of the object.
func (s *source) isBuilt(holds func(builds.Instance) bool) bool {
	return slices.ContainsFunc(s.Layout.InstancesOf(s.Object), holds)
}

// target returns the name of an ExternalSecret's Secret, and whether it merges into that.
func (s *source) target() (name string, merges bool) {
	var spec externalSecretSpec
	if s.Kind != KindExternalSecret || json.Unmarshal(s.spec, &spec) != nil {
		return "", false
	}
	return cmp.Or(spec.Target.Name, s.meta.Name), strings.HasSuffix(spec.Target.CreationPolicy, "Merge")
}

// secretKey is the same for the objects that have the same Secret. Without a namespace, that takes the same directory.
func secretKey(object manifests.Object, name string) string {
	return cmp.Or(object.Namespace, object.Dir()+"/") + " " + name
}

// mayMeet reports whether two objects may be in the same namespace.
func mayMeet(a, b string) bool { return a == "" || b == "" || a == b }
