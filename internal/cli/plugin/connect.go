package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/preview"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
)

type sourceKey struct {
	namespace string
	source    source.Source
	// reader is set for the view that a namespace has of the source.
	reader string
}

// memo holds the first result for each key, even if that is an error.
type memo[K comparable, V any] map[K]func() (V, error)

func (m memo[K, V]) get(key K, load func() (V, error)) (V, error) {
	if m[key] == nil {
		m[key] = sync.OnceValues(load)
	}
	return m[key]()
}

// orUseVariables is the way around any failure to reach Connect through the cluster.
const orUseVariables = "or set OP_CONNECT_HOST and OP_CONNECT_TOKEN, or OP_SERVICE_ACCOUNT_TOKEN"

// SourceOf returns a connection to the source that the operator would use for an item.
func (c *liveCluster) SourceOf(ctx context.Context, item *opv1.OnePasswordItem) (*preview.Source, error) {
	available, err := c.Sources(ctx, item.Namespace)
	if err != nil {
		return nil, err
	}
	// An item that is applied stays with its recorded source. Otherwise this finds no record.
	applied := &opv1.OnePasswordItem{}
	_ = c.Get(ctx, client.ObjectKeyFromObject(item), applied)
	choice, err := source.Select(item, available.Available, secretplan.LastRecord(applied, nil).Source)
	operator := c.OperatorFor(item.Namespace)
	// The operator may see a shared SecretsCluster that this user cannot.
	if available.SharingOff && (err != nil || choice.Shared) {
		return nil, fmt.Errorf("you may not list the SecretsClusters in the operator's namespace %q, which may serve this item; "+
			"get that right, name the namespace with --operator-namespace, %s", operator.Namespace, orUseVariables)
	} else if err != nil {
		return nil, err
	}

	key := sourceKey{namespace: item.Namespace, source: choice.Source}
	if choice.Shared {
		key.namespace = operator.Namespace
	}
	from, err := c.sources.get(key, func() (*preview.Source, error) {
		if choice.Source == source.SharedConnect {
			return c.openShared(ctx, operator)
		}
		return c.Open(ctx, available.Objects[choice.Source])
	})
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w; fix that, %s", choice.Title(), err, orUseVariables)
	}
	key.reader = item.Namespace
	return c.sources.get(key, func() (*preview.Source, error) {
		view := from.With(available.Terms(choice.Source).Access)
		view.DefaultVault = source.DefaultVault("", available.Objects[choice.Source], item.Namespace)
		return view, nil
	})
}

// Open returns a connection with a SecretsCluster's token.
func (c *liveCluster) Open(ctx context.Context, cluster *opv1.SecretsCluster) (*preview.Source, error) {
	// The operator's allow-list decides where a token may be sent, and the status shows its verdict.
	ready := readyOf(cluster)
	if cluster.Spec.External != nil && (ready.ObservedGeneration != cluster.Generation ||
		!slices.Contains([]string{opv1.ReasonConnected, opv1.ReasonConnectUnavailable, opv1.ReasonUnauthorized}, ready.Reason)) {
		return nil, fmt.Errorf("the operator has not accepted its host yet (%s)", cmp.Or(ready.Message, "it has no status"))
	}
	config, input := connect.Config{URL: infra.Endpoint(cluster)}, infra.TokenInput(cluster)
	if cluster.Spec.ServiceAccount != nil {
		config.Gateway, config.Timeout, input = true, connect.GatewayTimeout, infra.Input{Secret: infra.Name(cluster), Keys: []string{infra.ClientTokenKey}}
	}
	token, err := c.read(ctx, cluster.Namespace, input)
	ca := infra.CAInput(cluster)
	if name := infra.TLSSecret(cluster); name != "" {
		ca, config.AlsoSystemCAs = infra.Input{Secret: name, Keys: []string{infra.CAKey, corev1.TLSCertKey}}, true
	}
	if err == nil && ca.Secret != "" {
		config.CA, err = c.read(ctx, cluster.Namespace, ca)
	}
	if err != nil {
		return nil, err
	}
	return c.dial(ctx, config, token, source.Vaults(cluster), c.OperatorFor(cluster.Namespace).Namespace)
}

func (c *liveCluster) openShared(ctx context.Context, operator *liveOperator) (*preview.Source, error) {
	if operator.Shared.Gateway {
		return nil, errors.New("the operator's own gateway is reachable only within its pod")
	}
	token, err := c.sharedToken(ctx, operator)
	if err != nil {
		return nil, err
	}
	return c.dial(ctx, connect.Config{URL: operator.Shared.URL}, token, nil, operator.Namespace)
}

// sharedToken returns the operator's OP_CONNECT_TOKEN.
func (c *liveCluster) sharedToken(ctx context.Context, operator *liveOperator) (string, error) {
	if from := operator.sharedToken.ValueFrom; from != nil && from.SecretKeyRef != nil {
		return c.read(ctx, operator.Namespace, infra.Input{Secret: from.SecretKeyRef.Name, Keys: []string{from.SecretKeyRef.Key}})
	}
	return operator.sharedToken.Value, nil
}

// OpenService returns a connection to a server that must be a Service of the cluster. It is for an address that only
// a file vouches for, which must not get a token sent to any host that it likes.
func (c *liveCluster) OpenService(ctx context.Context, address, namespace string, in infra.Input) (*preview.Source, error) {
	if _, inCluster := serviceOf(address, namespace); !inCluster {
		return nil, errors.New("its server is not a Service of this cluster")
	}
	token, err := c.read(ctx, namespace, in)
	if err != nil {
		return nil, err
	}
	return c.dial(ctx, connect.Config{URL: address}, token, nil, namespace)
}

func (c *liveCluster) read(ctx context.Context, namespace string, in infra.Input) (string, error) {
	if err := in.Check(); err != nil {
		return "", err
	}
	secret, err := c.Secret(ctx, namespace, in.Secret)
	if err != nil {
		return "", err
	}
	for _, key := range in.Keys {
		if content := secret.Data[key]; len(content) > 0 {
			return string(content), nil
		}
	}
	return "", fmt.Errorf("there is no key %q in Secret %s/%s", in.Keys[0], namespace, in.Secret)
}

// dial reaches a Service by port-forward, and any other host directly. A short name is looked up in a namespace.
func (c *liveCluster) dial(ctx context.Context, config connect.Config, token string, vaults []string, namespace string) (_ *preview.Source, err error) {
	if config.Token, err = credentials.ParseToken([]byte(token)); err != nil {
		return nil, fmt.Errorf("its token %w", err)
	}
	var hooks connect.Hooks
	if service, inCluster := serviceOf(config.URL, namespace); inCluster {
		local, err := c.forward(ctx, service)
		if err != nil {
			return nil, err
		}
		config.InCluster = true
		hooks.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, local)
		}
	}
	from, err := preview.NewSource(config, vaults, hooks)
	if err == nil {
		context.AfterFunc(ctx, from.Close)
	}
	return from, err
}

// planOf returns what an item reads, with the default vault that it has in the cluster.
func (c *liveCluster) planOf(ctx context.Context, item *opv1.OnePasswordItem) (*render.Plan, error) {
	plan, err := render.NewPlan(item, false)
	if err != nil || !plan.UsesDefaultVault() {
		return plan, err
	}
	// Without a source, only the item's own counts.
	available, _ := c.Sources(ctx, item.Namespace)
	choice, _ := source.Select(item, available.Available, secretplan.LastRecord(item, nil).Source)
	return plan.In(source.DefaultVault(item.Spec.DefaultVault, available.Objects[choice.Source], item.Namespace)), nil
}
