package controllers

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/infra"
)

const caKey = "ca.crt"

// input is a key of a Secret that a spec names. Of several keys, the first that exists is read.
type input struct {
	secret string
	keys   []string
}

func inputFor(ref *opv1.SecretKeyRef, name string, keys ...string) input {
	chosen := ptr.Deref(ref, opv1.SecretKeyRef{})
	if chosen.Key != "" {
		keys = []string{chosen.Key}
	}
	return input{secret: cmp.Or(chosen.Name, name), keys: keys}
}

func tokenInput(cluster *opv1.SecretsCluster) input {
	return inputFor(cluster.Spec.TokenSecretRef, "onepassword-token", "token")
}

func credentialsInput(cluster *opv1.SecretsCluster) input {
	// op-session is the key in the official operator's own manifests.
	return inputFor(connectSpec(cluster).CredentialsSecretRef, "op-credentials", infra.CredentialsKey, "op-session")
}

func connectSpec(cluster *opv1.SecretsCluster) opv1.ConnectSpec {
	return ptr.Deref(cluster.Spec.Connect, opv1.ConnectSpec{})
}

func secretsOfCluster(cluster *opv1.SecretsCluster) []string {
	names := []string{infra.Name(cluster), tokenInput(cluster).secret}
	if external := cluster.Spec.External; external == nil {
		names = append(names, credentialsInput(cluster).secret)
	} else if external.CASecretRef != nil {
		names = append(names, external.CASecretRef.Name)
	}
	if spec := connectSpec(cluster).TLS; spec != nil {
		names = append(names, spec.SecretName)
	}
	return names
}

func (r *clusterRun) forgetUnnamedSecrets() {
	named := secretsOfCluster(r.cluster)
	maps.DeleteFunc(r.remembered.secrets, func(name string, _ *corev1.Secret) bool { return !slices.Contains(named, name) })
}

// secret returns a Secret, which must not be changed. It is read anew only when its metadata says so.
func (r *clusterRun) secret(ctx context.Context, name string) (*corev1.Secret, error) {
	key, seen := client.ObjectKey{Namespace: r.cluster.Namespace, Name: name}, secretMetadata()
	known := r.remembered.secrets[name]
	delete(r.remembered.secrets, name)
	if err := r.cached.Get(ctx, key, seen); err != nil {
		return nil, err
	}
	if known == nil || known.ResourceVersion != seen.ResourceVersion {
		known = &corev1.Secret{}
		if err := r.live.Get(ctx, key, known); err != nil {
			return nil, err
		}
		known.ManagedFields = nil
	}
	if r.remembered.secrets == nil {
		r.remembered.secrets = map[string]*corev1.Secret{}
	}
	r.remembered.secrets[name] = known
	return known, nil
}

// read returns an input's content, and the key that it was under.
func (r *clusterRun) read(ctx context.Context, in input, what string) (content []byte, key string, err error) {
	secret, err := r.secret(ctx, in.secret)
	if apierrors.IsNotFound(err) {
		return nil, "", failure.New(opv1.ReasonSecretNotFound,
			"Secret %q does not exist; create it with %s under the key %q", in.secret, what, in.keys[0])
	} else if err != nil {
		return nil, "", err
	}
	for _, key := range in.keys {
		if content, ok := secret.Data[key]; ok {
			return content, key, nil
		}
	}
	return nil, "", failure.New(opv1.ReasonSecretNotFound, "Secret %q has no key %q, only %s; store %s under that key",
		in.secret, in.keys[0], failure.Names(slices.Sorted(maps.Keys(secret.Data))), what)
}

func (r *clusterRun) token(ctx context.Context) (credentials.Token, error) {
	in := tokenInput(r.cluster)
	content, key, err := r.read(ctx, in, "the Connect access token")
	if err != nil {
		return credentials.Token{}, err
	}
	token, err := credentials.ParseToken(content)
	if err != nil {
		return token, failure.New(opv1.ReasonInvalidToken,
			"key %q of Secret %q %v; store a Connect access token there", key, in.secret, err)
	}
	return token, nil
}

func (r *clusterRun) credentials(ctx context.Context) ([]byte, error) {
	in := credentialsInput(r.cluster)
	content, key, err := r.read(ctx, in, "the server's credentials file")
	if err != nil {
		return nil, err
	}
	file, err := credentials.ParseFile(content)
	if err != nil {
		return nil, failure.New(opv1.ReasonInvalidCredentials,
			"key %q of Secret %q %v; store the 1password-credentials.json of your Connect server there", key, in.secret, err)
	}
	return file, nil
}

// certificate is a managed server's, with what the operator trusts to reach it.
type certificate struct {
	pair          []byte
	ca            string
	alsoSystemCAs bool
}

func (r *clusterRun) certificate(ctx context.Context) (certificate, error) {
	spec := connectSpec(r.cluster).TLS
	if spec == nil {
		return certificate{}, nil
	}
	cert, _, certErr := r.read(ctx, input{spec.SecretName, []string{corev1.TLSCertKey}}, "the server's certificate")
	key, _, keyErr := r.read(ctx, input{spec.SecretName, []string{corev1.TLSPrivateKeyKey}}, "the certificate's key")
	if err := cmp.Or(certErr, keyErr); err != nil {
		return certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return certificate{}, failure.New(opv1.ReasonInvalidCertificate,
			"tls.crt and tls.key of Secret %q are not a certificate and its key in PEM; store a matching pair", spec.SecretName)
	}
	if host := infra.Host(r.cluster); pair.Leaf.VerifyHostname(host) != nil {
		return certificate{}, failure.New(opv1.ReasonInvalidCertificate,
			"the certificate in Secret %q is not valid for %s; issue one with that DNS name", spec.SecretName, host)
	}

	// Without a CA the certificate is its own, or a public one's.
	found := certificate{pair: slices.Concat(cert, key), ca: string(cert), alsoSystemCAs: true}
	if ca := r.remembered.secrets[spec.SecretName].Data[caKey]; len(ca) > 0 {
		found.ca, found.alsoSystemCAs = string(ca), false
		return found, checkCA(ca, spec.SecretName, caKey)
	}
	return found, nil
}

func (r *clusterRun) externalCA(ctx context.Context) (string, error) {
	ref := r.cluster.Spec.External.CASecretRef
	if ref == nil {
		return "", nil
	}
	ca, key, err := r.read(ctx, inputFor(ref, "", caKey), "the CA's certificate")
	if err != nil {
		return "", err
	}
	return string(ca), checkCA(ca, ref.Name, key)
}

func checkCA(ca []byte, secret, key string) error {
	if !x509.NewCertPool().AppendCertsFromPEM(ca) {
		return failure.New(opv1.ReasonInvalidCertificate, "key %q of Secret %q holds no certificate in PEM; store the CA's there", key, secret)
	}
	return nil
}

func (r *clusterRun) checkHost() error {
	u, err := connect.ParseURL(r.cluster.Spec.External.URL)
	if err != nil {
		return failure.New(opv1.ReasonHostNotAllowed, "spec.external.url %v", err)
	}
	if !r.settings.AllowsHost(u) {
		return failure.New(opv1.ReasonHostNotAllowed,
			"the operator may not send a token to %s; ask its administrator to add the host to --allowed-connect-hosts",
			strings.ToLower(u.Hostname()))
	}
	return nil
}
