package controllers_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/glob"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
	"github.com/secretscluster/operator/internal/watcher"
)

// marker is in every secret value of the suite. After each spec, nothing that the operator said may hold it.
const marker = "s3cret"

// The values that specs rotate through.
const one, two, three = marker + "-1", marker + "-2", marker + "-3"

// dbPath is the item that every tenant starts with.
const dbPath = "vaults/Prod/items/db"

// quick is watcher.DefaultTiming, scaled down. The watcher's own tests run the real one on a fake clock.
var quick = watcher.Timing{
	FirstRetry: 20 * time.Millisecond, MaxRetry: 200 * time.Millisecond, Grace: 1500 * time.Millisecond,
	Outage: 9 * time.Second, Relist: time.Hour, Reread: 1000 * time.Hour, Upstream: 500 * time.Millisecond,
	WriteWait: 3 * time.Second, SourceWait: time.Second,
}

// world is what one spec has to itself.
type world struct {
	connect  *standin.Server
	settings settings.Settings
	timing   watcher.Timing
	config   *rest.Config
	tenants  []*tenant
	// dropsMemos has the operator go without its memo in every other reconcile of an item, at random.
	dropsMemos bool
	// scoped has the operator watch only the tenants' namespaces and not its own, each with a cache of its own.
	scoped bool

	log *testbed.Log
	// replica is the operator that start has started last.
	*replica
	// interceptor, if set, handles the operator's requests to the API server.
	interceptor atomic.Pointer[interceptor]
}

var (
	w *world
	// t is the first tenant.
	t          *tenant
	namespaces int
)

var _ = BeforeEach(func() {
	if !isOnEnvtest() {
		startFakeClock(suite)
	}
})

var _ = BeforeEach(func() {
	usePlane()
	w = &world{connect: standin.New(), timing: quick, config: asOperator, log: &testbed.Log{}, replica: &replica{stop: func() {}}}
	if isOnEnvtest() {
		Expect(w.connect.Listen()).To(Succeed())
	} else {
		w.connect.URL = "http://127.0.0.1:0"
	}
	w.settings = settings.Settings{
		Namespace: testbed.OperatorNamespace, Interval: 100 * time.Millisecond, ClusterProxy: w.connect.URL,
		SharedNamespaces: glob.List{"*"}, AllowedHosts: glob.List{"127.0.0.1"},
	}
	t = w.newTenant()
	DeferCleanup(func() {
		w.stop()
		// A stopped operator still sends the Events in its queue, which must not reach into the next spec.
		w.intercept(cutOff)
		w.connect.Close()
		GinkgoWriter.Print(w.log.String())
		defer w.removeWork()
		w.expectNothingLeaked()
	})
})

// removeWork leaves the next spec's operator, which may watch all namespaces, nothing to do in this one's.
func (w *world) removeWork() {
	if isOnEnvtest() {
		// The plugin takes a lease that is left over for an operator that is down.
		Expect(k8s.DeleteAllOf(ctx, &coordinationv1.Lease{}, client.InNamespace(testbed.OperatorNamespace))).To(Succeed())
	}
	for _, n := range w.tenants {
		for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.CronJob{},
			&opv1.OnePasswordItem{}, &opv1.OnePasswordPush{}, &opv1.SecretsCluster{}, &corev1.ServiceAccount{}} {
			if isOnEnvtest() {
				Expect(k8s.DeleteAllOf(ctx, kind, client.InNamespace(n.ns))).To(Succeed())
			}
		}
	}
}

// newTenant returns a namespace with an account that holds dbPath.
func (w *world) newTenant() *tenant {
	GinkgoHelper()
	namespaces++
	n := &tenant{ns: fmt.Sprintf("tenant-%d", namespaces), Account: w.connect.NewAccount()}
	n.db = n.Add("Prod", standin.NewItem("db", "username", "app", "password", one))
	create(testbed.NewNamespace(n.ns))
	w.tenants = append(w.tenants, n)
	return n
}

// newHome returns a namespace that the next operator takes for its own.
func (w *world) newHome() *tenant {
	GinkgoHelper()
	home := w.newTenant()
	w.settings.Namespace = home.ns
	return home
}

// share makes an account the operator-wide one.
func (w *world) share(account *standin.Account) {
	GinkgoHelper()
	token, err := credentials.ParseToken([]byte(account.Token))
	Expect(err).NotTo(HaveOccurred())
	w.settings.Shared = &connect.Config{URL: w.connect.URL, Token: token}
}

// start runs an operator, in place of the last and with nothing of its memory.
func (w *world) start() {
	GinkgoHelper()
	w.startWith(nil)
}

// startWith is start, with an interceptor that is in place from the first request.
func (w *world) startWith(i interceptor) {
	GinkgoHelper()
	w.stop()
	w.intercept(i)
	w.replica = w.launch(manager.Options{})
}

// startShared is start, with the first tenant's account as the operator-wide one.
func (w *world) startShared() {
	GinkgoHelper()
	w.share(t.Account)
	w.start()
}

func (w *world) expectNothingLeaked() {
	said := []string{w.log.String()}
	Expect(said[0]).NotTo(ContainSubstring("panic"))
	forbidden := []string{marker, base64.StdEncoding.EncodeToString([]byte(marker)), "localauthv2keykid"}
	for _, n := range w.tenants {
		said, forbidden = append(said, n.everythingButData()), append(forbidden, n.Token[len(n.Token)-30:])
		for _, item := range n.Written() {
			if generated := item.Get("generated"); generated != "" {
				forbidden = append(forbidden, generated)
			}
		}
	}
	for _, text := range forbidden {
		Expect(said).NotTo(ContainElement(ContainSubstring(text)), "a value, token or credential has leaked")
	}
}

// writesDuring returns the operator's writes while a function runs, as "VERB RESOURCE NAME".
func writesDuring(do func()) []string {
	GinkgoHelper()
	audit, began := plane.Audit(), time.Now()
	do()
	requests, err := audit.Requests(testbed.Request.Writes)
	Expect(err).NotTo(HaveOccurred())
	var writes []string
	for _, r := range requests {
		if r.Response.Code < http.StatusBadRequest && !sendsEventFromBefore(r, began) {
			writes = append(writes, r.Verb+" "+r.Resource()+" "+r.Object.Name)
		}
	}
	return writes
}

// sendsEventFromBefore reports whether a request creates an Event that was recorded before some time. Events are sent
// in the background, so one can arrive well after the status that a spec waited for. Its name ends with when it was
// recorded, in hexadecimal nanoseconds.
func sendsEventFromBefore(r testbed.Request, limit time.Time) bool {
	recorded, err := strconv.ParseInt(strings.TrimPrefix(path.Ext(r.Object.Name), "."), 16, 64)
	return r.Verb == "create" && r.Resource() == "events" && err == nil && time.Unix(0, recorded).Before(limit)
}
