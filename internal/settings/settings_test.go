package settings_test

import (
	"bytes"
	"io"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/secretscluster/operator/internal/glob"
	"github.com/secretscluster/operator/internal/settings"
)

// load takes a command line, with its variables in front as in a shell.
func load(line string) (*settings.Process, error) {
	env, args := map[string]string{}, strings.Fields(line)
	for len(args) > 0 && strings.Contains(args[0], "=") && args[0][0] != '-' {
		name, value, _ := strings.Cut(args[0], "=")
		env[name], args = value, args[1:]
	}
	return settings.Load(args, func(name string) (string, bool) { value, set := env[name]; return value, set }, io.Discard)
}

const shared = "OP_CONNECT_HOST=http://Connect.example:8080 OP_CONNECT_TOKEN=s3cret "

func TestSettings(t *testing.T) {
	for line, want := range map[string]types.GomegaMatcher{
		"": And(HaveField("Interval", 5*time.Second), HaveField("WatchNamespaces", BeEmpty()), HaveField("Shared", BeNil()),
			HaveField("AllowedHosts", BeEmpty()), HaveField("SharedNamespaces", glob.List{"*"}), HaveField("Propagate.Labels", BeEmpty())),
		"POLLING_INTERVAL=600 AUTO_RESTART=tRUE WATCH_NAMESPACE=b,a,b,": And(
			HaveField("Interval", 10*time.Minute), HaveField("AutoRestart", true), HaveField("WatchNamespaces", []string{"a", "b"})),
		shared:                       And(HaveField("Shared.URL", "http://Connect.example:8080"), HaveField("AllowedHosts", glob.List{"connect.example"})),
		"NAMESPACE_MEMORY_QUOTA=1Gi": HaveField("NamespaceQuota", 1<<30),
		shared + "OP_SERVICE_ACCOUNT_TOKEN=ops_x":             HaveField("Notices", ConsistOf(ContainSubstring("ignored"))),
		"MANAGE_CONNECT=true":                                 HaveField("Notices", ConsistOf(ContainSubstring("SecretsCluster"))),
		"CLUSTER_PROXY=http://a:1":                            HaveField("ClusterProxy", "http://a:1"),
		"CLUSTER_PROXY=http://a:1 --cluster-proxy=http://b:2": HaveField("ClusterProxy", "http://b:2"),
		"SHARED_CONNECT_NAMESPACES=":                          HaveField("SharedNamespaces", BeEmpty()),
		"ALLOW_EMPTY_VALUES= VERSION=1":                       And(HaveField("AllowEmptyValues", false), HaveField("PrintVersion", false)),
		"--propagate-labels --allow-empty-values":             And(HaveField("Propagate.Labels", glob.List{"*"}), HaveField("AllowEmptyValues", true)),
		"--propagate-labels team,a/*":                         HaveField("Propagate.Labels", glob.List{"team", "a/*"}),
		"PROPAGATE_LABELS=* --propagate-labels=false":         HaveField("Propagate.Labels", BeEmpty()),
		"POD_NAMESPACE=ops --leader-elect --enable-annotations --metrics-bind-address=:8080 --metrics-secure=false --enable-http2 " +
			"--health-probe-bind-address=:9 --zap-log-level=debug --zap-devel --zap-encoder=console": And(
			HaveField("Propagate.Annotations", glob.List{"*"}), HaveField("Manager.LeaderElectionNamespace", "ops"),
			HaveField("Manager.Metrics.FilterProvider", BeNil())),
	} {
		NewWithT(t).Expect(load(line)).To(want, line)
	}
}

func TestWrongSettingsSayWhatToWrite(t *testing.T) {
	for line, want := range map[string]string{
		"POLLING_INTERVAL=5s": "whole number of seconds", "POLLING_INTERVAL=0": "whole number of seconds", "AUTO_RESTART=yes": "true or false",
		"WATCH_NAMESPACE=*": "namespace names", "WATCH_NAMESPACE=,": "namespace names", "ALLOW_EMPTY_VALUES=maybe": "--allow-empty-values",
		"OP_SERVICE_ACCOUNT_TOKEN=ops_s3cret":                  "cut off or damaged",
		"NAMESPACE_MEMORY_QUOTA=128":                           "--namespace-memory-quota does not take",
		"MAX_ROLLOUTS_PER_MINUTE=-1":                           "is negative",
		"OP_CONNECT_TOKEN=s3cret":                              "set both",
		"OP_CONNECT_HOST=http://a OP_CONNECT_TOKEN=ops_s3cret": "service account",
		"OP_CONNECT_HOST=http://user:s3cret@a":                 "no user, password",
		"--allowed-connect-hosts=https://a":                    "hosts, not URLs",
		"--cluster-proxy=a:1":                                  "http://HOST:PORT",
		"rendr":                                                "unexpected argument",
	} {
		NewWithT(t).Expect(load(line)).Error().To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("s3cret")))), line)
	}
}

func TestAllowedHosts(t *testing.T) {
	g := NewWithT(t)
	p, err := load("--allowed-connect-hosts=*.Example.com,b.test:8443")
	g.Expect(err).NotTo(HaveOccurred())
	for address, want := range map[string]bool{
		"https://A.example.com:1": true, "https://b.test:8443": true, "https://b.test": false,
		"https://example.com.evil.test": false, "https://evil.test/a.example.com": false,
	} {
		u, err := url.Parse(address)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(p.AllowsHost(u)).To(Equal(want), address)
	}
}

func TestNoLogLevelReachesRequestBodies(t *testing.T) {
	g := NewWithT(t)
	p, err := load("--zap-log-level=10")
	g.Expect(err).NotTo(HaveOccurred())
	logger := p.Logger(&bytes.Buffer{})
	g.Expect(logger.V(5).Enabled()).To(BeTrue())
	g.Expect(logger.V(6).Enabled()).To(BeFalse())
}
