package infra

import (
	"testing"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
)

func TestImage(t *testing.T) {
	for _, c := range []struct{ related, version, want string }{
		{"", "", "docker.io/1password/connect-api:" + DefaultVersion},
		{"", "1.8.1", "docker.io/1password/connect-api:1.8.1"},
		{"mirror.example/api@sha256:1", "", "mirror.example/api@sha256:1"},
		{"mirror.example/api@sha256:1", "1.8.1", "mirror.example/api:1.8.1"},
		{"mirror.example:5000/op/api:1.8.2@sha256:1", "1.8.1", "mirror.example:5000/op/api:1.8.1"},
		{"mirror.example:5000/api", "1.8.1", "mirror.example:5000/api:1.8.1"},
	} {
		server := Server{Cluster: &opv1.SecretsCluster{Spec: opv1.SecretsClusterSpec{Connect: &opv1.ConnectSpec{Version: c.version}}}}
		server.Platform.APIImage = c.related
		NewWithT(t).Expect(server.apiContainer().Image).To(Equal(c.want))
	}
}
