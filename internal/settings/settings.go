// Package settings reads the operator's flags and environment variables.
package settings

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/glob"
)

// Env looks up an environment variable, as os.LookupEnv does.
type Env func(name string) (string, bool)

func (e Env) get(name string) string {
	value, _ := e(name)
	return strings.TrimSpace(value)
}

// DefaultInterval is the refresh interval where neither a SecretsCluster nor POLLING_INTERVAL gives one.
const DefaultInterval = 5 * time.Second

// Settings configure the reconcilers.
type Settings struct {
	Shaping
	// Namespace is the operator's own. It may be empty outside a cluster.
	Namespace string
	// WatchNamespaces is empty where all are watched.
	WatchNamespaces []string
	Interval        time.Duration
	AutoRestart     bool
	// MaxRolloutsPerMinute is for each namespace, and so is NamespaceQuota, in bytes. 0 means no limit.
	MaxRolloutsPerMinute, NamespaceQuota int
	// TotalQuota is for all namespaces together. TuneMemory sets it.
	TotalQuota int

	// Shared is the operator-wide connection, if there is one.
	Shared *connect.Config
	// ServiceAccount is set if that connection is to be a gateway, which has yet to be started.
	ServiceAccount   *ServiceAccount
	DailyRequests    int
	SharedNamespaces glob.List
	AllowedHosts     glob.List
	ClusterProxy     string

	APIImage, SyncImage, GatewayImage string
	// Notices are to be logged once at the start.
	Notices []string
}

// Bind adds the reconcilers' flags to a set.
func (s *Settings) Bind(flags *flag.FlagSet) {
	s.Shaping.Bind(flags)
	s.SharedNamespaces = glob.List{"*"}
	flags.StringVar(&s.ClusterProxy, "cluster-proxy", "",
		"URL of an HTTP proxy through which an operator outside the cluster reaches the managed Connect servers.")
	s.NamespaceQuota = DefaultNamespaceQuota
	flags.Var((*bytesFlag)(&s.NamespaceQuota), "namespace-memory-quota", "The most memory that the items of one namespace may take, such as 128Mi, or 0 for no limit.")
	flags.IntVar(&s.MaxRolloutsPerMinute, "max-rollouts-per-minute", 0, "The most workloads to restart in one namespace in a minute, or 0 for no limit.")
	flags.IntVar(&s.DailyRequests, "daily-requests", wire.DefaultDailyRequests, "The most requests to 1Password in any 24 hours with OP_SERVICE_ACCOUNT_TOKEN.")
	flags.Var((*globs)(&s.AllowedHosts), "allowed-connect-hosts",
		"Comma-separated globs of the hosts that external.url may name. One without a port matches any port. The default is the host of OP_CONNECT_HOST.")
	flags.Var((*globs)(&s.SharedNamespaces), sharedNamespacesFlag,
		"Comma-separated globs of the namespaces that OP_CONNECT_TOKEN or OP_SERVICE_ACCOUNT_TOKEN may serve. Empty means none.")
}

// Complete reads the variables that have no flag, and checks the whole.
func (s *Settings) Complete(env Env) error {
	s.Namespace = env.get("POD_NAMESPACE")
	s.APIImage, s.SyncImage = env.get("RELATED_IMAGE_CONNECT_API"), env.get("RELATED_IMAGE_CONNECT_SYNC")
	s.GatewayImage = env.get("RELATED_IMAGE_GATEWAY")
	manageConnect, manageErr := boolean(env, "MANAGE_CONNECT")
	if manageConnect {
		s.Notices = append(s.Notices, "MANAGE_CONNECT has no effect, and the existing Connect server is left alone. "+
			"To have one managed, create a SecretsCluster in each namespace that needs it")
	}
	if s.MaxRolloutsPerMinute < 0 {
		return errors.New("--max-rollouts-per-minute is negative; write a number such as 10, or 0 for no limit")
	}
	var restartErr error
	s.AutoRestart, restartErr = boolean(env, "AUTO_RESTART")
	return errors.Join(manageErr, restartErr, s.readNamespaces(env), s.readInterval(env), s.readShared(env), s.checkProxy())
}

func boolean(env Env, name string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(cmp.Or(env.get(name), "false")))
	if err != nil {
		return false, fmt.Errorf("%s is %q; write true or false", name, env.get(name))
	}
	return value, nil
}

func (s *Settings) readNamespaces(env Env) error {
	text := env.get("WATCH_NAMESPACE")
	s.WatchNamespaces = slices.Compact(slices.Sorted(slices.Values(glob.Split(text))))
	invalid := func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }
	if (text != "" && len(s.WatchNamespaces) == 0) || slices.ContainsFunc(s.WatchNamespaces, invalid) {
		return fmt.Errorf("WATCH_NAMESPACE is %q; write namespace names with commas between them, or nothing for all", text)
	}
	return nil
}

func (s *Settings) readInterval(env Env) error {
	s.Interval = DefaultInterval
	text := env.get("POLLING_INTERVAL")
	if text == "" {
		return nil
	}
	seconds, err := strconv.ParseInt(text, 10, 32)
	if err != nil || seconds < 1 {
		return fmt.Errorf("POLLING_INTERVAL is %q; write a whole number of seconds, such as 30", text)
	}
	s.Interval = time.Duration(seconds) * time.Second
	return nil
}

func (s *Settings) readShared(env Env) error {
	var err error
	if s.Shared, err = SharedConnect(env); err != nil {
		return err
	}
	if err := s.readServiceAccount(env); err != nil {
		return err
	}
	for i, host := range s.AllowedHosts {
		if strings.Contains(host, "/") {
			return errors.New("--allowed-connect-hosts takes hosts, not URLs; write connect.example or *.example:8443")
		}
		s.AllowedHosts[i] = strings.ToLower(host)
	}
	if u, err := connect.ParseURL(env.get("OP_CONNECT_HOST")); err == nil && len(s.AllowedHosts) == 0 {
		s.AllowedHosts = glob.List{strings.ToLower(u.Hostname())}
	}
	return nil
}

// SharedConnect reads OP_CONNECT_HOST and OP_CONNECT_TOKEN. Without a token it returns nil.
func SharedConnect(env Env) (*connect.Config, error) {
	host, stored := env.get("OP_CONNECT_HOST"), env.get("OP_CONNECT_TOKEN")
	if _, err := connect.ParseURL(host); err != nil && host != "" {
		return nil, fmt.Errorf("OP_CONNECT_HOST %w", err)
	}
	switch {
	case stored == "":
		return nil, nil
	case host == "":
		return nil, errors.New("OP_CONNECT_TOKEN is set without OP_CONNECT_HOST; set both, or neither")
	}
	token, err := credentials.ParseToken([]byte(stored))
	if errors.Is(err, credentials.ErrServiceAccount) {
		return nil, fmt.Errorf("OP_CONNECT_TOKEN %w; set OP_SERVICE_ACCOUNT_TOKEN in its place", err)
	} else if err != nil {
		return nil, fmt.Errorf("OP_CONNECT_TOKEN %w; set it to a Connect access token", err)
	}
	return &connect.Config{URL: host, Token: token}, nil
}

func (s *Settings) checkProxy() error {
	if s.ClusterProxy == "" {
		return nil
	}
	if u, err := url.Parse(s.ClusterProxy); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("--cluster-proxy is not the URL of an HTTP proxy; write http://HOST:PORT")
	}
	return nil
}

// AllowsHost reports whether a tenant's token may be sent to this server.
func (s *Settings) AllowsHost(u *url.URL) bool {
	return s.AllowedHosts.Match(strings.ToLower(u.Hostname())) || s.AllowedHosts.Match(strings.ToLower(u.Host))
}
