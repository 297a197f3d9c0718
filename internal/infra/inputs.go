package infra

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
)

// CAKey is the key of a CA's certificate in a Secret.
const CAKey = "ca.crt"

// Input is a key of a Secret that a SecretsCluster names. Of several keys, the first that exists is read.
type Input struct {
	Secret string
	Keys   []string
}

func inputFor(ref *opv1.SecretKeyRef, name string, keys ...string) Input {
	chosen := ptr.Deref(ref, opv1.SecretKeyRef{})
	if chosen.Key != "" {
		keys = []string{chosen.Key}
	}
	return Input{Secret: cmp.Or(chosen.Name, name), Keys: keys}
}

// Check fails if a token was pasted in place of the key's name, which no message may then repeat.
func (in Input) Check() error {
	if !slices.ContainsFunc(in.Keys, credentials.LooksLikeToken) {
		return nil
	}
	return failure.New(opv1.ReasonInvalidToken, "the spec names a key of Secret %q. This looks like a token, and not like the name of a key; "+
		"revoke it, since everyone who may read the spec can see it. Store a new token in that Secret, and write only its key's name in the spec", in.Secret)
}

// TokenInput says where the token is.
func TokenInput(cluster *opv1.SecretsCluster) Input {
	return inputFor(cluster.Spec.TokenSecretRef, "onepassword-token", "token")
}

// CredentialsInput says where a managed server's credentials file is.
func CredentialsInput(cluster *opv1.SecretsCluster) Input {
	// op-session is the key in the official operator's own manifests.
	return inputFor(Server{Cluster: cluster}.spec().CredentialsSecretRef, "op-credentials", CredentialsKey, "op-session")
}

// CAInput says where an external server's CA is. Its Secret is empty where the spec names none.
func CAInput(cluster *opv1.SecretsCluster) Input {
	return inputFor(ptr.Deref(cluster.Spec.External, opv1.ExternalSpec{}).CASecretRef, "", CAKey)
}

// TLSSecret names the Secret with a managed server's certificate, or is empty.
func TLSSecret(cluster *opv1.SecretsCluster) string {
	return ptr.Deref(Server{Cluster: cluster}.spec().TLS, opv1.TLSSpec{}).SecretName
}

// Secrets names all the Secrets that a SecretsCluster reads or owns.
func Secrets(cluster *opv1.SecretsCluster) []string {
	names := []string{Name(cluster), TokenInput(cluster).Secret, CAInput(cluster).Secret, TLSSecret(cluster)}
	if RunsConnect(cluster) {
		names = append(names, CredentialsInput(cluster).Secret)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
