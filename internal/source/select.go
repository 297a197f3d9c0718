package source

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// Choice is the source to read through.
type Choice struct {
	Source
	// Replaces is the recorded source, where the item leaves that and does not name this one. The same names may
	// hold other values here, so the source may be used only if it gives the data that the Secret already has.
	Replaces *Source
	// Preferred is the source that a new item would get, where this one stays with its recorded source instead.
	Preferred Source
}

// Select returns an item's source. recorded is the one that it last synced through, if any. The item stays with that,
// except that it leaves a shared source for its namespace's first SecretsCluster.
func Select(item *opv1.OnePasswordItem, available Available, recorded Source) (Choice, error) {
	if ref := item.Spec.SecretsClusterRef; ref != nil {
		return named(ref, available)
	}
	next, err := unnamed(available)
	switch serves := available.Has(recorded); {
	case serves && (err != nil || next == recorded):
		return Choice{Source: recorded}, nil
	case serves && recorded.Shared && !next.Shared:
		return Choice{Source: next}, nil
	case serves:
		return Choice{Source: recorded, Preferred: next}, nil
	case err != nil:
		return Choice{}, err
	case next == Source{}:
		return Choice{}, none(available, recorded)
	case recorded == Source{}:
		return Choice{Source: next}, nil
	case next.Shared && (!recorded.Shared || next == SharedConnect):
		return Choice{}, notFound("%s, and an item that has used it never drops to %s by itself; restore it, or %s",
			recorded.lost(), next.Title(), next.howToChoose(item))
	}
	return Choice{Source: next, Replaces: &recorded}, nil
}

// Only returns what would be available if there were just the source that an item names or has recorded.
func Only(item *opv1.OnePasswordItem, recorded Source) Available {
	only := cmp.Or(recorded, SharedConnect)
	if ref := item.Spec.SecretsClusterRef; ref != nil {
		only = Source{Cluster: ref.Name, Shared: ref.Shared}
	}
	switch {
	case only == SharedConnect:
		return Available{SharedExists: true, SharedAllowed: true}
	case only.Shared:
		return Available{SharedClusters: []string{only.Cluster}}
	}
	return Available{Clusters: []string{only.Cluster}}
}

// MoveToPreferred returns the choice of the preferred source, which must then give the same data.
func (c Choice) MoveToPreferred() Choice { return Choice{Source: c.Preferred, Replaces: &c.Source} }

// Note says why the item does not use the source that a new one would, or is empty.
func (c Choice) Note(item *opv1.OnePasswordItem) string {
	if c.Preferred == (Source{}) {
		return ""
	}
	return fmt.Sprintf("the item stays with %s until %s gives the same data; to move it now, %s", c.Title(), c.Preferred.Title(), c.Preferred.howToChoose(item))
}

// Wait returns how much longer a new CreateOnce item waits before it uses a shared source that it does not name, and
// the failure until then. It would keep those values for good, and its namespace's own SecretsCluster may be just
// about to be applied.
func (c Choice) Wait(item *opv1.OnePasswordItem, recorded Source, period time.Duration, now time.Time) (time.Duration, error) {
	// The time of creation is cut off at the second.
	left := item.CreationTimestamp.Add(period + time.Second).Sub(now)
	if left <= 0 || !c.Shared || item.WritePolicy() != opv1.WritePolicyCreateOnce || item.Spec.SecretsClusterRef != nil || recorded == c.Source {
		return 0, nil
	}
	return left, failure.New(opv1.ReasonSourceNotReady, "waiting %s for a SecretsCluster in this namespace, before the Secret is created once from %s", period, c.Title())
}

func named(ref *opv1.SecretsClusterRef, available Available) (Choice, error) {
	switch s := (Source{Cluster: ref.Name, Shared: ref.Shared && !available.IsOperators}); {
	case available.Has(s):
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
		return Source{Shared: available.Has(SharedConnect)}, nil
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

// SelectForPush returns a push's SecretsCluster. Another may lead to another account, so a push stays with the one that
// it has recorded, and begins with a shared one only if it names it. It never uses the shared Connect.
func SelectForPush(push *opv1.OnePasswordPush, available Available) (Source, error) {
	onlyConnect := available.Has(SharedConnect)
	available.SharedExists = false
	if ref := push.Spec.SecretsClusterRef; ref != nil {
		choice, err := named(ref, available)
		return choice.Source, err
	}
	recorded := Source{Cluster: push.Status.SecretsCluster, Shared: push.Status.Shared}
	if available.Has(recorded) {
		return recorded, nil
	}
	switch next, err := unnamed(available); {
	case err != nil:
		return Source{}, err
	case next == Source{} && onlyConnect:
		return Source{}, notFound("a push never writes through the operator's OP_CONNECT_TOKEN; create a SecretsCluster with writableVaults, or %s",
			available.howToShare())
	case next == Source{}:
		return Source{}, notFound("no SecretsCluster serves this namespace; create one with writableVaults, or %s", available.howToShare())
	case recorded.Cluster != "":
		return Source{}, notFound("%s; restore it, or to write through %s, %s", recorded.lost(), next.Title(), next.howToName("oppush", push))
	case next.Shared:
		return Source{}, notFound("this namespace has no SecretsCluster, and a push writes through a shared one only if it names it, since other "+
			"namespaces can read what it writes; create one, or to write through %s, %s", next.Title(), next.howToName("oppush", push))
	default:
		return next, nil
	}
}
