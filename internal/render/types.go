package render

import (
	"crypto/tls"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/secretscluster/operator/internal/failure"
)

// checkTypeAllowed refuses the types by which whoever writes a Secret gains access to the cluster.
func checkTypeAllowed(t corev1.SecretType) error {
	if t == corev1.SecretTypeServiceAccountToken || t == corev1.SecretTypeBootstrapToken {
		return invalid("a Secret of type %s grants access to the cluster, so it is not synced; use Opaque", t)
	}
	return nil
}

var requiredKeys = map[corev1.SecretType][]string{
	corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
	corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
	corev1.SecretTypeDockercfg:        {corev1.DockerConfigKey},
	corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
	corev1.SecretTypeBasicAuth:        {corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey},
}

// CheckRequiredKeys makes the API server's checks first, to name what is missing without quoting a value.
func CheckRequiredKeys(t corev1.SecretType, data map[string][]byte) error {
	var missing []string
	for _, key := range requiredKeys[t] {
		value, ok := data[key]
		if !ok || (t == corev1.SecretTypeSSHAuth && len(value) == 0) {
			missing = append(missing, key)
			continue
		}
		var object map[string]json.RawMessage
		if (t == corev1.SecretTypeDockerConfigJson || t == corev1.SecretTypeDockercfg) && json.Unmarshal(value, &object) != nil {
			return invalid("type %s needs a JSON object under %q; the template function dockerconfigjson builds one", t, key)
		}
	}
	// Either of its two keys is enough for basic-auth.
	if len(missing) == 0 || (t == corev1.SecretTypeBasicAuth && len(missing) == 1) {
		return nil
	}
	return invalid("type %s needs %s, and the Secret would have %s; map what is missing with spec.data",
		t, failure.Names(missing), failure.Names(slices.Sorted(maps.Keys(data))))
}

// IsKeyPair reports whether the data of a TLS Secret holds a certificate and its key.
func IsKeyPair(data map[string][]byte) bool {
	_, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	return err == nil
}
