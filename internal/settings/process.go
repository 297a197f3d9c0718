package settings

import (
	"cmp"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	uberzap "go.uber.org/zap"

	"github.com/go-logr/logr"
	"go.uber.org/zap/zapcore"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const (
	// LeaseName is the leader's Lease, in the operator's namespace.
	LeaseName = "secretscluster.onepassword.com"

	namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
	// mostVerbose stays short of the levels at which client-go logs the bodies of requests, Secrets included.
	mostVerbose = zapcore.Level(-5)
)

// Process is all that the operator's process is started with.
type Process struct {
	Settings
	Manager      manager.Options
	PrintVersion bool
	// InitialCluster is for kube.CreateInitial.
	InitialCluster string

	logging zap.Options
	http2   bool
}

// noVariable lists the flags that cannot be set through the environment.
var noVariable = []string{"version", config.KubeconfigFlagName}

// VisitFlags calls visit for each of the manager's flags, in order, with its variable if it has one.
func VisitFlags(visit func(f *flag.Flag, variable string)) {
	new(Process).flagSet().VisitAll(func(f *flag.Flag) {
		if slices.Contains(noVariable, f.Name) {
			visit(f, "")
		} else {
			visit(f, variableFor(f))
		}
	})
}

func (p *Process) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("manager", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	p.Bind(flags)
	p.logging.BindFlags(flags)
	config.RegisterFlags(flags)
	flags.BoolVar(&p.PrintVersion, "version", false, "Print the version and commit, and exit.")
	flags.StringVar(&p.Manager.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "The address of /healthz and /readyz.")
	flags.StringVar(&p.Manager.PprofBindAddress, "pprof-bind-address", "0",
		"The address of Go's profiler, or 0 for none. It has no authentication, so bind it to 127.0.0.1.")
	flags.BoolVar(&p.Manager.LeaderElection, "leader-elect", false, "Let only one replica at a time poll and write.")
	flags.StringVar(&p.InitialCluster, "initial-secretscluster", "", "A SecretsCluster to create at the start if it is missing, as JSON in base64. The Helm chart sets this.")
	bindMetrics(flags, &p.Manager.Metrics)
	flags.BoolVar(&p.http2, "enable-http2", false, "Serve metrics over HTTP/2 too.")
	for _, name := range []string{"webhook-cert-path", "webhook-cert-name", "webhook-cert-key", "webhook-port"} {
		flags.String(name, "", "Accepted for Kubebuilder's sake, and ignored: there are no webhooks.")
	}
	return flags
}

// Load reads the arguments and the environment. Given --help it writes the usage and returns flag.ErrHelp.
func Load(args []string, env Env, usage io.Writer) (*Process, error) {
	p := &Process{logging: zap.Options{StacktraceLevel: zapcore.PanicLevel}}
	flags := p.flagSet()
	err := Parse(flags, args, env, noVariable...)
	if errors.Is(err, flag.ErrHelp) {
		_, _ = fmt.Fprint(usage, "Usage:\n  manager [FLAG...]        run the operator\n"+
			"  manager render -f FILE   preview the Secrets of a manifest; see manager render --help\n\n"+
			"A flag can also be set as a variable: --cluster-proxy is CLUSTER_PROXY.\n\n")
		flags.SetOutput(usage)
		flags.PrintDefaults()
	}
	if err != nil {
		return nil, err
	}
	if p.PrintVersion {
		return p, nil
	}
	if err := p.Complete(env); err != nil {
		return nil, err
	}

	if p.Manager.Metrics.SecureServing {
		p.Manager.Metrics.FilterProvider = metricsFilter
	}
	if !p.http2 {
		p.Manager.Metrics.TLSOpts = []func(*tls.Config){func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }}
	}
	// Outside a cluster the file does not exist.
	mounted, _ := os.ReadFile(namespaceFile)
	p.Namespace = cmp.Or(p.Namespace, strings.TrimSpace(string(mounted)))
	if p.Manager.LeaderElection && p.Namespace == "" {
		return nil, errors.New("--leader-elect needs a namespace for its Lease; set POD_NAMESPACE")
	}
	p.Manager.LeaderElectionID, p.Manager.LeaderElectionNamespace = LeaseName, p.Namespace
	p.Manager.LeaderElectionReleaseOnCancel = true
	return p, nil
}

func bindMetrics(flags *flag.FlagSet, metrics *metricsserver.Options) {
	flags.StringVar(&metrics.BindAddress, "metrics-bind-address", "0", "The address of /metrics, such as :8443, or 0 for none.")
	flags.BoolVar(&metrics.SecureServing, "metrics-secure", true, "Serve metrics over HTTPS, and only to callers that RBAC allows.")
	flags.StringVar(&metrics.CertDir, "metrics-cert-path", "", "The directory of the metrics certificate. By default it is self-signed.")
	flags.StringVar(&metrics.CertName, "metrics-cert-name", "tls.crt", "The file name of the metrics certificate.")
	flags.StringVar(&metrics.KeyName, "metrics-cert-key", "tls.key", "The file name of the metrics certificate's key.")
}

// Logger returns the logger that the zap flags ask for.
func (p *Process) Logger(to io.Writer) logr.Logger {
	options := p.logging
	if options.Level != nil && options.Level.Enabled(mostVerbose) {
		options.Level = mostVerbose
	}
	return zap.New(zap.UseFlagOptions(&options), zap.WriteTo(to), zap.RawZapOpts(uberzap.WrapCore(func(core zapcore.Core) zapcore.Core { return lazyCore{core} })))
}

// lazyCore encodes a logger's values only once it logs. Each reconcile gets a logger of its own, and few use it.
type lazyCore struct{ zapcore.Core }

func (c lazyCore) With(fields []zapcore.Field) zapcore.Core {
	return lazyCore{zapcore.NewLazyWith(c.Core, fields)}
}
