// Package source decides which connection to 1Password an item reads through.
package source

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// DefaultName is the name of the SecretsCluster that is used where a namespace has several.
const DefaultName = "default"

// Source is a SecretsCluster, or the operator's shared Connect. The zero value is none.
type Source struct {
	Cluster string
	// Shared means that Cluster is in the operator's namespace, or without one, the shared Connect.
	Shared bool
}

// SharedConnect is the server and token of the operator's variables.
var SharedConnect = Source{Shared: true}

const (
	sharedText    = "shared"
	clusterPrefix = opv1.KindSecretsCluster + "/"
)

// Parse is the inverse of String. Other text gives the zero value.
func Parse(text string) Source {
	rest, shared := strings.CutPrefix(text, sharedText+"/")
	if name, ok := strings.CutPrefix(rest, clusterPrefix); ok && len(validation.IsDNS1123Label(name)) == 0 {
		return Source{Cluster: name, Shared: shared}
	}
	return Source{Shared: text == sharedText}
}

// String returns the value of the Secret's source annotation.
func (s Source) String() string {
	switch {
	case s == Source{}:
		return ""
	case s == SharedConnect:
		return sharedText
	case s.Shared:
		return sharedText + "/" + clusterPrefix + s.Cluster
	}
	return clusterPrefix + s.Cluster
}

// Title names the source in a message.
func (s Source) Title() string {
	switch {
	case s == SharedConnect:
		return "the shared Connect"
	case s.Shared:
		return fmt.Sprintf("shared SecretsCluster %q", s.Cluster)
	}
	return fmt.Sprintf("SecretsCluster %q", s.Cluster)
}

// lost says that the source no longer serves an item. A tenant is not told whether a shared one still exists.
func (s Source) lost() string {
	if s.Shared {
		return s.Title() + " no longer serves this namespace"
	}
	return s.Title() + " is gone"
}

// howToChoose is the step by which a user makes an item read through the source.
func (s Source) howToChoose(item *opv1.OnePasswordItem) string {
	if s == SharedConnect {
		return fmt.Sprintf(`allow the shared Connect with: kubectl -n %s patch opi %s --subresource=status --type=merge -p '{"status":{"secretsCluster":null}}'`,
			item.Namespace, item.Name)
	}
	return s.howToName("opi", item)
}

// howToName is the step by which a user names the source in an object, whose kind is given by its short name.
func (s Source) howToName(kind string, object metav1.Object) string {
	return fmt.Sprintf(`set spec.secretsClusterRef with: kubectl -n %s patch %s %s --type=merge -p '{"spec":{"secretsClusterRef":{"name":%q,"shared":%t}}}'`,
		object.GetNamespace(), kind, object.GetName(), s.Cluster, s.Shared)
}

// Available is the sources that exist for one namespace, whether or not they are ready.
type Available struct {
	// Clusters are the namespace's own SecretsClusters, and SharedClusters those that serve it.
	Clusters, SharedClusters []string
	// IsOperators means that the namespace is the operator's, so that its own SecretsClusters are the shared ones.
	IsOperators bool
	// SharingOff means that the operator cannot see its own namespace.
	SharingOff bool
	// SharedExists means that the operator has a shared Connect, and SharedAllowed that this namespace may use one.
	SharedExists, SharedAllowed bool
}

// Has reports whether the namespace can use a source.
func (a Available) Has(s Source) bool {
	switch {
	case s == SharedConnect:
		return a.SharedExists && a.SharedAllowed
	case s.Shared:
		return slices.Contains(a.SharedClusters, s.Cluster)
	}
	return slices.Contains(a.Clusters, s.Cluster)
}

// howToShare is what it takes for a shared SecretsCluster to serve the namespace.
func (a Available) howToShare() string {
	if a.SharingOff {
		return "ask the operator's administrator to let it watch its own namespace, without which nothing is shared"
	}
	return "ask the operator's administrator to add this namespace to the shareWith of one in the operator's namespace"
}
