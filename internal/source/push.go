package source

import (
	opv1 "github.com/secretscluster/operator/api/v1"
)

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
