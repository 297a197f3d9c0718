// Package source decides which connection to 1Password an item reads through.
package source

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// DefaultName is the name of the SecretsCluster that is used where a namespace has several.
const DefaultName = "default"

// Source is a SecretsCluster in the item's namespace, or the operator's shared Connect. The zero value is none.
type Source struct {
	Cluster string
	Shared  bool
}

const (
	sharedText    = "shared"
	clusterPrefix = opv1.KindSecretsCluster + "/"
)

// Parse is the inverse of String. Other text gives the zero value.
func Parse(text string) Source {
	if name, ok := strings.CutPrefix(text, clusterPrefix); ok && len(validation.IsDNS1123Label(name)) == 0 {
		return Source{Cluster: name}
	}
	return Source{Shared: text == sharedText}
}

// String returns the value of the Secret's source annotation.
func (s Source) String() string {
	switch {
	case s.Cluster != "":
		return clusterPrefix + s.Cluster
	case s.Shared:
		return sharedText
	}
	return ""
}

// Title names the source in a message.
func (s Source) Title() string {
	if s.Shared {
		return "the shared Connect"
	}
	return fmt.Sprintf("SecretsCluster %q", s.Cluster)
}

// Available is the sources that exist for one namespace, whether or not they are ready.
type Available struct {
	Clusters []string
	// SharedExists means that the operator has a shared Connect, and SharedAllowed that this namespace may use one.
	SharedExists, SharedAllowed bool
}

func (a Available) has(s Source) bool {
	if s.Shared {
		return a.SharedExists && a.SharedAllowed
	}
	return slices.Contains(a.Clusters, s.Cluster)
}

// Choice is the source to read through.
type Choice struct {
	Source
	// Replaces is set where the recorded source is gone and the item does not name this one. The same names may
	// hold other values here, so the source may be used only if it gives the data that the Secret already has.
	Replaces *Source
}

// Select returns an item's source. recorded is the one that it last synced through, if any.
func Select(item *opv1.OnePasswordItem, available Available, recorded Source) (Choice, error) {
	if ref := item.Spec.SecretsClusterRef; ref != nil {
		if !slices.Contains(available.Clusters, ref.Name) {
			return Choice{}, notFound("this namespace has no SecretsCluster %q; create it, or correct spec.secretsClusterRef", ref.Name)
		}
		return Choice{Source: Source{Cluster: ref.Name}}, nil
	}

	var choice Choice
	switch clusters := available.Clusters; {
	case len(clusters) == 0:
		return selectShared(item, available, recorded)
	case len(clusters) == 1:
		choice.Cluster = clusters[0]
	case slices.Contains(clusters, DefaultName):
		choice.Cluster = DefaultName
	default:
		return Choice{}, failure.New(opv1.ReasonSourceAmbiguous,
			"this namespace has several SecretsClusters (%s); set spec.secretsClusterRef, or name one of them %s",
			failure.Names(slices.Sorted(slices.Values(clusters))), DefaultName)
	}
	if recorded != (Source{}) && !available.has(recorded) {
		choice.Replaces = &recorded
	}
	return choice, nil
}

func selectShared(item *opv1.OnePasswordItem, available Available, recorded Source) (Choice, error) {
	shared := Source{Shared: true}
	switch {
	case recorded.Cluster != "" && available.has(shared):
		return Choice{}, notFound("%s is gone, and an item that has used one never drops to the shared Connect by itself; create it again, "+
			`or allow the shared Connect with: kubectl -n %s patch opi %s --subresource=status --type=merge -p '{"status":{"secretsCluster":null}}'`,
			recorded.Title(), item.Namespace, item.Name)
	case recorded.Cluster != "":
		return Choice{}, notFound("%s is gone; create it again, or create another and name it in spec.secretsClusterRef", recorded.Title())
	case !available.SharedExists:
		return Choice{}, notFound("this namespace has no SecretsCluster; create one")
	case !available.SharedAllowed:
		return Choice{}, notFound("this namespace has no SecretsCluster, and is not among the operator's --shared-connect-namespaces; create one")
	}
	return Choice{Source: shared}, nil
}

// Mismatch is the failure for a replacement that does not give the Secret's data.
func (c Choice) Mismatch() *failure.Error {
	return failure.New(opv1.ReasonSourceNotFound, "%s, which this item last synced through, is gone, and %s does not give the same data; "+
		"restore the former source, or set spec.secretsClusterRef to {name: %s} to take the other data", c.Replaces.Title(), c.Title(), c.Cluster)
}

// Explain adds to a failure that it happened on a replacement, which the user may not know of.
func (c Choice) Explain(err error) error {
	if c.Replaces == nil {
		return err
	}
	return failure.At(fmt.Sprintf("%s is gone, so %s was tried", c.Replaces.Title(), c.Title()), err)
}

func notFound(format string, args ...any) error {
	return failure.New(opv1.ReasonSourceNotFound, format, args...)
}
