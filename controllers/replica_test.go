package controllers_test

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/secretscluster/operator/controllers"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// replica is one running operator.
type replica struct {
	registry *prometheus.Registry
	// audit holds the requests since it started.
	audit   *testbed.Audit
	elected <-chan struct{}
	// exited is closed when it has ended, as it does by itself when it loses its lease.
	exited chan struct{}
	stop   func()
	// apiServer and connect freeze its connections.
	apiServer, connect freezer
}

// launch runs an operator beside any others.
func (w *world) launch(options manager.Options) *replica {
	GinkgoHelper()
	r := &replica{registry: prometheus.NewRegistry(), audit: plane.Audit(), exited: make(chan struct{})}
	restConfig := rest.CopyConfig(w.config)
	dialAPIServer, dialConnect := restConfig.Dial, w.connect.Dial
	if isOnEnvtest() {
		dialAPIServer, dialConnect = new(net.Dialer).DialContext, new(net.Dialer).DialContext
	}
	restConfig.Dial = r.apiServer.around(dialAPIServer)
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return interceptedTransport{w, next} })
	options.Logger, options.Metrics = zap.New(zap.WriteTo(w.log)), metricsserver.Options{BindAddress: "0"}
	options.Controller = config.Controller{SkipNameValidation: new(true)}
	operator := w.settings
	for _, n := range w.tenants {
		if w.scoped && n.ns != operator.Namespace {
			operator.WatchNamespaces = append(operator.WatchNamespaces, n.ns)
		}
	}
	var dropMemo func() bool
	if w.dropsMemos {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 0))
		dropMemo = func() bool {
			mu.Lock()
			defer mu.Unlock()
			return random.IntN(2) == 0
		}
	}
	mgr, err := controllers.NewManager(restConfig, controllers.Options{
		Settings: operator, Timing: w.timing, ScopeRetry: 200 * time.Millisecond, Registry: r.registry, Manager: options,
		DialConnect: r.connect.around(dialConnect), DropMemo: dropMemo,
	})
	Expect(err).NotTo(HaveOccurred())
	r.elected = mgr.Elected()
	running, cancel := context.WithCancel(ctx)
	go func() {
		defer close(r.exited)
		err = mgr.Start(running)
	}()
	r.stop = sync.OnceFunc(func() {
		r.resume()
		cancel()
		Eventually(r.exited).Should(BeClosed())
		if !options.LeaderElection {
			Expect(err).NotTo(HaveOccurred())
		}
	})
	DeferCleanup(r.stop)
	return r
}

// launchCandidate runs an operator with leader election, and a lease that expires after three seconds.
func (w *world) launchCandidate() *replica {
	GinkgoHelper()
	return w.launch(manager.Options{
		LeaderElection: true, LeaderElectionID: settings.LeaseName, LeaderElectionNamespace: testbed.OperatorNamespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 new(3 * time.Second), RenewDeadline: new(2 * time.Second), RetryPeriod: new(200 * time.Millisecond),
	})
}

// pause stops all of the replica's traffic, which is what others see of SIGSTOP.
func (r *replica) pause() {
	r.apiServer.freeze()
	r.connect.freeze()
}

func (r *replica) resume() {
	r.apiServer.thaw()
	r.connect.thaw()
}

// freezer dials connections on which nothing is sent or received while it is frozen.
type freezer struct{ thawed atomic.Pointer[chan struct{}] }

func (f *freezer) freeze() { f.thawed.CompareAndSwap(nil, new(make(chan struct{}))) }

func (f *freezer) thaw() {
	if thawed := f.thawed.Swap(nil); thawed != nil {
		close(*thawed)
	}
}

func (f *freezer) wait() {
	if thawed := f.thawed.Load(); thawed != nil {
		<-*thawed
	}
}

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

func (f *freezer) around(dial dialer) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return freezableConn{conn, f}, nil
	}
}

type freezableConn struct {
	net.Conn
	*freezer
}

func (c freezableConn) Read(p []byte) (int, error) {
	defer c.wait()
	return c.Conn.Read(p)
}

func (c freezableConn) Write(p []byte) (int, error) {
	c.wait()
	return c.Conn.Write(p)
}

// metric returns the values of a metric's series, by their labels' values joined with commas.
func (r *replica) metric(name string) map[string]float64 {
	GinkgoHelper()
	families, err := r.registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	values := map[string]float64{}
	for _, family := range families {
		if family.GetName() != "secretscluster_"+name {
			continue
		}
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			values[strings.Join(labels, ",")] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return values
}
