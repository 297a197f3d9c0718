package source

import (
	"fmt"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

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
		return named(ref, available)
	}
	next, err := unnamed(available)
	lost := recorded != Source{} && !available.has(recorded)
	switch {
	case err != nil:
		return Choice{}, err
	case next == Source{}:
		return Choice{}, none(available, recorded)
	case lost && next.Shared && (!recorded.Shared || next == SharedConnect):
		return Choice{}, notFound("%s, and an item that has used it never drops to %s by itself; restore it, or %s",
			recorded.lost(), next.Title(), next.howToChoose(item))
	case lost:
		return Choice{Source: next, Replaces: &recorded}, nil
	}
	return Choice{Source: next}, nil
}

func named(ref *opv1.SecretsClusterRef, available Available) (Choice, error) {
	switch s := (Source{Cluster: ref.Name, Shared: ref.Shared && !available.IsOperators}); {
	case available.has(s):
		return Choice{Source: s}, nil
	case s.Shared:
		return Choice{}, notFound("no SecretsCluster %q is shared with this namespace; correct spec.secretsClusterRef, or %s", s.Cluster, available.howToShare())
	case slices.Contains(available.SharedClusters, s.Cluster):
		return Choice{}, notFound("this namespace has no SecretsCluster %q; for the shared one of that name, add shared: true to spec.secretsClusterRef", s.Cluster)
	}
	return Choice{}, notFound("this namespace has no SecretsCluster %q; create it, or correct spec.secretsClusterRef", ref.Name)
}

// unnamed returns the source of an item without secretsClusterRef, or the zero value.
func unnamed(available Available) (Source, error) {
	names, shared := available.Clusters, false
	if len(names) == 0 {
		names, shared = available.SharedClusters, true
	}
	switch {
	case len(names) == 0:
		return Source{Shared: available.has(SharedConnect)}, nil
	case len(names) == 1:
		return Source{Cluster: names[0], Shared: shared}, nil
	case slices.Contains(names, DefaultName):
		return Source{Cluster: DefaultName, Shared: shared}, nil
	}
	list := failure.Names(slices.Sorted(slices.Values(names)))
	if shared {
		return Source{}, failure.New(opv1.ReasonSourceAmbiguous,
			"several SecretsClusters are shared with this namespace (%s); set spec.secretsClusterRef to {name: NAME, shared: true}", list)
	}
	return Source{}, failure.New(opv1.ReasonSourceAmbiguous,
		"this namespace has several SecretsClusters (%s); set spec.secretsClusterRef, or name one of them %s", list, DefaultName)
}

func none(available Available, recorded Source) error {
	switch {
	case recorded.Cluster != "" && recorded.Shared:
		return notFound("%s, so the Secret stays as it is; create a SecretsCluster here, or %s", recorded.lost(), available.howToShare())
	case recorded.Cluster != "":
		return notFound("%s; create it again, or create another and name it in spec.secretsClusterRef", recorded.lost())
	case available.SharedExists:
		return notFound("this namespace has no SecretsCluster, and is not among the operator's --shared-connect-namespaces; create one, or %s",
			available.howToShare())
	}
	return notFound("this namespace has no SecretsCluster; create one, or %s", available.howToShare())
}

// Mismatch is the failure for a replacement that does not give the data of an item's Secret.
func (c Choice) Mismatch(item *opv1.OnePasswordItem) *failure.Error {
	return failure.New(opv1.ReasonSourceNotFound, "%s, and %s does not give the data that this item last synced; "+
		"restore the former source, or to take the other data, %s", c.Replaces.lost(), c.Title(), c.howToChoose(item))
}

// Explain adds to a failure what the user may not know of the source.
func (c Choice) Explain(err error) error {
	if f := failure.From(err); f != nil && f.Reason == opv1.ReasonUnauthorized && c.Source == SharedConnect {
		noted := *f
		noted.Message = failure.WithNotes(f.Message, "the token is the operator's OP_CONNECT_TOKEN or OP_SERVICE_ACCOUNT_TOKEN, so a new one needs a restart of the operator")
		err = &noted
	}
	if c.Replaces == nil {
		return err
	}
	return failure.At(fmt.Sprintf("%s, so %s was tried", c.Replaces.lost(), c.Title()), err)
}

func notFound(format string, args ...any) error {
	return failure.New(opv1.ReasonSourceNotFound, format, args...)
}

// SelectForPush returns a push's SecretsCluster. A push never uses the shared Connect, and leaves a SecretsCluster
// that is gone only for one that it names, since another may lead to another account.
func SelectForPush(push *opv1.OnePasswordPush, available Available) (Source, error) {
	onlyConnect := available.has(SharedConnect)
	available.SharedExists = false
	if ref := push.Spec.SecretsClusterRef; ref != nil {
		choice, err := named(ref, available)
		return choice.Source, err
	}
	next, err := unnamed(available)
	switch recorded := (Source{Cluster: push.Status.SecretsCluster, Shared: push.Status.Shared}); {
	case err != nil:
		return Source{}, err
	case next == Source{} && onlyConnect:
		return Source{}, notFound("a push never writes through the operator's OP_CONNECT_TOKEN; create a SecretsCluster with writableVaults, or %s",
			available.howToShare())
	case next == Source{}:
		return Source{}, notFound("no SecretsCluster serves this namespace; create one with writableVaults, or %s", available.howToShare())
	case recorded.Cluster != "" && !available.has(recorded):
		return Source{}, notFound("%s; restore it, or to write through %s, %s", recorded.lost(), next.Title(), next.howToName())
	}
	return next, nil
}
