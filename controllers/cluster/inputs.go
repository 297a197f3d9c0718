package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
)

// inputs are what the Secrets that a spec names amount to.
type inputs struct {
	config connect.Config
	server infra.Server
	// endpointErr is what is wrong with the server's address or certificate.
	tokenErr, credentialsErr, endpointErr error
}

func (r *run) readInputs(ctx context.Context) inputs {
	r.forgetUnnamedSecrets()
	in := inputs{config: connect.Config{URL: infra.Endpoint(r.cluster)}, server: infra.Server{Cluster: r.cluster.DeepCopy(), Platform: r.Platform}}
	in.config.Token, in.tokenErr = r.token(ctx)
	if r.cluster.Spec.External != nil {
		if in.endpointErr = r.checkHost(); in.endpointErr == nil {
			in.config.CA, in.endpointErr = r.externalCA(ctx)
		}
		return in
	}
	in.endpointErr = r.readCertificate(ctx, &in)
	in.config.InCluster, in.config.ClusterProxy = true, r.Settings.ClusterProxy
	if infra.RunsConnect(r.cluster) {
		in.server.Credentials, in.credentialsErr = r.credentials(ctx)
		in.config.Timeout = infra.SyncTimeout(r.cluster) + 5*time.Second
		return in
	}
	// The service account's token goes only to the gateway's pod.
	key, keyErr := r.loadDigestKey(ctx)
	in.server.Credentials, in.tokenErr = []byte(in.config.Token.Reveal()), cmp.Or(in.tokenErr, keyErr)
	in.config.Token, in.config.Gateway, in.config.Timeout = credentials.ClientToken(key), true, connect.GatewayTimeout
	return in
}

func (r *run) forgetUnnamedSecrets() {
	named := infra.Secrets(r.cluster)
	maps.DeleteFunc(r.secrets, func(name string, _ *corev1.Secret) bool { return !slices.Contains(named, name) })
}

// secret returns a Secret, which must not be changed. It is read again only when its metadata says so.
func (r *run) secret(ctx context.Context, name string) (*corev1.Secret, error) {
	key, seen := client.ObjectKey{Namespace: r.cluster.Namespace, Name: name}, cache.SecretMetadata()
	known := r.secrets[name]
	delete(r.secrets, name)
	if err := r.Cached.Get(ctx, key, seen); err != nil {
		return nil, err
	}
	if known == nil || known.ResourceVersion != seen.ResourceVersion {
		known = &corev1.Secret{}
		if err := r.Live.Get(ctx, key, known); apierrors.IsNotFound(err) {
			return nil, err
		} else if err != nil {
			return nil, kube.SecretFailure(opv1.ReasonResourceRefused, name, err)
		}
		known.ManagedFields = nil
	}
	r.secrets[name] = known
	return known, nil
}

// read returns an input's content, and the key that it was under.
func (r *run) read(ctx context.Context, in infra.Input, what string) (content []byte, key string, err error) {
	if err := in.Check(); err != nil {
		return nil, "", err
	}
	secret, err := r.secret(ctx, in.Secret)
	if apierrors.IsNotFound(err) {
		return nil, "", failure.New(opv1.ReasonSecretNotFound,
			"Secret %q does not exist; create it with %s under the key %q", in.Secret, what, in.Keys[0])
	} else if err != nil {
		return nil, "", err
	}
	for _, key := range in.Keys {
		if content, ok := secret.Data[key]; ok {
			return content, key, nil
		}
	}
	return nil, "", failure.New(opv1.ReasonSecretNotFound, "Secret %q has no key %q, only %s; store %s under that key",
		in.Secret, in.Keys[0], failure.Names(slices.Sorted(maps.Keys(secret.Data))), what)
}

func (r *run) token(ctx context.Context) (credentials.Token, error) {
	in, what, parse := infra.TokenInput(r.cluster), "a Connect access token", credentials.ParseToken
	if r.cluster.Spec.ServiceAccount != nil {
		what, parse = "a service account token", credentials.ParseServiceAccount
	}
	content, key, err := r.read(ctx, in, what)
	if err != nil {
		return credentials.Token{}, err
	}
	token, err := parse(content)
	if err != nil {
		other := map[error]string{
			credentials.ErrServiceAccount: ", or set spec.serviceAccount: {} to use this one", credentials.ErrConnectToken: ", or remove spec.serviceAccount to use Connect",
		}
		return token, failure.New(opv1.ReasonInvalidToken, "key %q of Secret %q %v; store %s there%s", key, in.Secret, err, what, other[err])
	}
	return token, nil
}

func (r *run) credentials(ctx context.Context) ([]byte, error) {
	in := infra.CredentialsInput(r.cluster)
	content, key, err := r.read(ctx, in, "the server's credentials file")
	if err != nil {
		return nil, err
	}
	file, err := credentials.ParseFile(content)
	if err != nil {
		return nil, failure.New(opv1.ReasonInvalidCredentials,
			"key %q of Secret %q %v; store the 1password-credentials.json of your Connect server there", key, in.Secret, err)
	}
	return file, nil
}

// readCertificate adds a managed server's certificate, and what the operator trusts to reach it.
func (r *run) readCertificate(ctx context.Context, in *inputs) error {
	name := infra.TLSSecret(r.cluster)
	if name == "" {
		return nil
	}
	cert, _, certErr := r.read(ctx, infra.Input{Secret: name, Keys: []string{corev1.TLSCertKey}}, "the server's certificate")
	key, _, keyErr := r.read(ctx, infra.Input{Secret: name, Keys: []string{corev1.TLSPrivateKeyKey}}, "the certificate's key")
	if err := cmp.Or(certErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return failure.New(opv1.ReasonInvalidCertificate,
			"tls.crt and tls.key of Secret %q are not a certificate and its key in PEM; store a matching pair", name)
	}
	if host := infra.Host(r.cluster); pair.Leaf.VerifyHostname(host) != nil {
		return failure.New(opv1.ReasonInvalidCertificate,
			"the certificate in Secret %q is not valid for %s; issue one with that DNS name", name, host)
	}

	in.server.Certificate = slices.Concat(cert, key)
	if ca := r.secrets[name].Data[infra.CAKey]; len(ca) > 0 {
		in.config.CA = string(ca)
		return checkCA(ca, name, infra.CAKey)
	}
	// Without a CA the certificate is its own, or a public one's.
	in.config.CA, in.config.AlsoSystemCAs = string(cert), true
	return nil
}

func (r *run) externalCA(ctx context.Context) (string, error) {
	in := infra.CAInput(r.cluster)
	if in.Secret == "" {
		return "", nil
	}
	ca, key, err := r.read(ctx, in, "the CA's certificate")
	if err != nil {
		return "", err
	}
	return string(ca), checkCA(ca, in.Secret, key)
}

func checkCA(ca []byte, secret, key string) error {
	if !x509.NewCertPool().AppendCertsFromPEM(ca) {
		return failure.New(opv1.ReasonInvalidCertificate, "key %q of Secret %q holds no certificate in PEM; store the CA's there", key, secret)
	}
	return nil
}

func (r *run) checkHost() error {
	u, err := connect.ParseURL(r.cluster.Spec.External.URL)
	if err != nil {
		return failure.New(opv1.ReasonHostNotAllowed, "spec.external.url %v", err)
	}
	if !r.Settings.AllowsHost(u) {
		return failure.New(opv1.ReasonHostNotAllowed,
			"the operator may not send a token to %s; ask its administrator to add the host to --allowed-connect-hosts",
			strings.ToLower(u.Hostname()))
	}
	return nil
}
