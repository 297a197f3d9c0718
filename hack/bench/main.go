// Command bench measures the built operator against a real API server and the Connect stand-in.
// docs/performance.md gives the method. It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// workload is a number of items, spread evenly over namespaces, each of which has a vault of its own.
type workload struct {
	name       string
	items      int
	namespaces int
	// clusters gives each namespace a SecretsCluster, where otherwise all share one connection.
	clusters bool
}

var workloads = []workload{
	{name: "base", items: 1000, namespaces: 10},
	{name: "items", items: 10_000, namespaces: 10},
	{name: "clusters", items: 10_000, namespaces: 200, clusters: true},
	{name: "service-account", clusters: true},
}

type bench struct {
	workload
	*testbed.ControlPlane
	connect *standin.Server
	// accounts has one for each namespace. Without clusters they are all the same.
	accounts []*standin.Account

	idle     time.Duration
	profiles string
}

func main() {
	idle := flag.Duration("idle", time.Minute, "How long to measure the idle operator. Figures are scaled to a minute.")
	profiles := flag.String("profiles", "", "A directory for a CPU and a heap profile of the first sync, which then runs slower.")
	flag.Parse()
	log.SetLogger(logr.Discard())
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(workloads, func(w workload) bool { return w.name == name }) {
			exit(fmt.Errorf("there is no workload %q; use base, items or clusters", name))
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("%d cores, %s, %s/%s\n", runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	for _, w := range workloads {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), w.name) {
			if err := (&bench{workload: w, idle: *idle, profiles: *profiles}).run(ctx); err != nil {
				exit(err)
			}
		}
	}
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "error:", err)
	os.Exit(1)
}

func (b *bench) run(ctx context.Context) (err error) {
	connections := "one connection"
	if b.clusters {
		connections = "a SecretsCluster each"
	}
	fmt.Printf("\n%s: %d items in %d namespaces and vaults, with %s\n", b.name, b.items, b.namespaces, connections)
	if b.ControlPlane, err = testbed.Start(); err != nil {
		return err
	}
	b.connect = standin.New()
	b.connect.Latency = 2 * time.Millisecond
	defer func() {
		b.connect.Close()
		err = errors.Join(err, b.Stop())
	}()
	if err := errors.Join(b.connect.Listen(), b.Install()); err != nil {
		return err
	}
	if b.name == "service-account" {
		return b.serviceAccount(ctx)
	}
	if err := b.populate(ctx); err != nil {
		return err
	}
	floor, err := b.measureFloor(ctx)
	if err != nil {
		return err
	}
	return b.measure(ctx, floor)
}

// report prints a figure, and for the base workload whether it meets its target.
func (b *bench) report(what, format string, value, target float64) {
	verdict := ""
	if b.name == "base" && target >= 0 {
		verdict = map[bool]string{true: "met", false: "MISSED"}[value <= target] + fmt.Sprintf(", at most %g", target)
	}
	fmt.Printf("  %-42s %14s  %s\n", what, fmt.Sprintf(format, value), verdict)
}

const noTarget = -1
