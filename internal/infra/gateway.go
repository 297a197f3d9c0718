package infra

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/version"
)

// The keys of a gateway's owned Secret, beside DigestKeyKey.
const (
	ServiceAccountKey = "service-account-token"
	// ClientTokenKey holds what the operator and the plugin send to the gateway.
	ClientTokenKey = "token"
)

const operatorRepository = "ghcr.io/secretscluster/operator"

// gatewayContainer keeps its count of requests in the data volume, which outlives the container.
func (s Server) gatewayContainer() corev1.Container {
	spec := s.Cluster.Spec.ServiceAccount
	// The SDK's core takes about 160 MiB to load, and keeps 70.
	c := s.container("gateway", resources(spec.Resources, "128Mi", "384Mi"), s.scheme(), s.port())
	c.Image = cmp.Or(spec.Image, s.Platform.GatewayImage, operatorRepository+":"+version.Version)
	interval := wire.DefaultPollInterval
	if spec.PollInterval != nil {
		interval = spec.PollInterval.Duration
	}
	c.Command, c.Args = []string{"/gateway"}, []string{
		fmt.Sprint("--listen=:", s.port()), "--state-dir=" + dataPath,
		"--token-file=" + credentialsPath + "/" + ServiceAccountKey, "--client-token-file=" + credentialsPath + "/" + ClientTokenKey,
		fmt.Sprint("--poll-interval=", interval), fmt.Sprint("--daily-requests=", ptr.Deref(spec.DailyRequests, wire.DefaultDailyRequests)),
	}
	for _, id := range spec.Environments {
		c.Args = append(c.Args, "--environment="+string(id))
	}
	if limit := c.Resources.Limits.Memory().Value(); limit > 0 && !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "GOMEMLIMIT" }) {
		c.Env = append(c.Env, corev1.EnvVar{Name: "GOMEMLIMIT", Value: fmt.Sprint(limit / 4 * 3)})
	}
	if spec.TLS != nil {
		c.Args = append(c.Args, "--tls-cert-file="+tlsPath+"/"+corev1.TLSCertKey, "--tls-key-file="+tlsPath+"/"+corev1.TLSPrivateKeyKey)
	}
	return s.serving(c)
}
