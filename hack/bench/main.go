// Command bench measures the built operator against a real API server and the Connect stand-in.
// docs/contributing/benchmarks.md gives the method. It reads /proc, so it needs Linux.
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
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// benchmark is one run, on a control plane of its own.
type benchmark struct {
	name, about string
	run         func(*bench, context.Context) error
}

func benchmarks() []benchmark {
	all := []benchmark{
		whole(load.Workload{Name: "base", About: "1,000 items in 10 namespaces and vaults, on one connection", Items: 1000, Namespaces: 10, TargetMiB: 80}),
		whole(load.Workload{Name: "clusters", About: "10,000 items in 200 namespaces, with a managed SecretsCluster each", Items: 10_000, Namespaces: 200, Own: true}),
	}
	for _, w := range load.Large {
		if w.Name == "items" {
			all = append(all, whole(w))
		} else {
			all = append(all, benchmark{w.Name, w.About, func(b *bench, ctx context.Context) error { return b.large(ctx, w) }})
		}
	}
	all = append(all, whole(load.Workload{
		Name: "many", About: "30,000 items on one connection", Items: 30_000, Namespaces: 10, TargetMiB: 384,
	}))
	all = append(all, whole(load.Workload{
		Name: "most", About: "40,000 items on one connection, the most that the shipped memory limit admits", Items: 40_000, Namespaces: 10, TargetMiB: 384,
	}))
	for _, n := range noises {
		all = append(all, benchmark{"fair-" + n.name, "A quiet tenant, while another " + n.about, func(b *bench, ctx context.Context) error { return b.fairness(ctx, n) }})
	}
	return append(all,
		benchmark{"rollouts", "One Secret that 500 Deployments use", (*bench).manyRollouts},
		benchmark{"pairs", "100 Deployments with two Secrets each, among 2,000 items that rotate at 200 ms a reply", (*bench).pairs},
		benchmark{"trials", "1,000 staged applications that all get a wrong password, and then a right one", (*bench).manyTrials},
		benchmark{"teams", "200 namespaces with 10 items each under rules, and one item copied to all", (*bench).teams},
		benchmark{"service-account", "1,000 items in 10 vaults, through a gateway", (*bench).serviceAccount})
}

type bench struct {
	*load.Installation
	*testbed.ControlPlane
	connect *standin.Server
	// env is added to the operator's variables.
	env []string

	name, binary  string
	idle          time.Duration
	profiles      string
	firstSyncOnly bool
}

func main() {
	idle := flag.Duration("idle", time.Minute, "How long to measure the idle operator. Figures are scaled to a minute.")
	profiles := flag.String("profiles", "", "A directory for Go's profiles of the operator, which then runs slower.")
	firstSyncOnly := flag.Bool("first-sync", false, "Measure only the first sync and its memory, as when tuning it.")
	binary := flag.String("manager", "", "Another build of the operator to measure, in place of bin/manager.")
	flag.Parse()
	log.SetLogger(logr.Discard())
	var names []string
	for _, b := range benchmarks() {
		names = append(names, b.name)
	}
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			exit(fmt.Errorf("there is no workload %q; use one of %s", name, strings.Join(names, ", ")))
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("%d cores, %s, %s/%s\n", runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	for _, chosen := range benchmarks() {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), chosen.name) {
			b := &bench{name: chosen.name, binary: *binary, idle: *idle, profiles: *profiles, firstSyncOnly: *firstSyncOnly}
			if err := b.run(ctx, chosen); err != nil {
				exit(err)
			}
		}
	}
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "error:", err)
	os.Exit(1)
}

func (b *bench) run(ctx context.Context, chosen benchmark) (err error) {
	fmt.Printf("\n%s: %s\n", chosen.name, chosen.about)
	if b.ControlPlane, err = testbed.Start(); err != nil {
		return err
	}
	b.connect = standin.New()
	b.connect.SetLatency(2 * time.Millisecond)
	defer func() {
		b.connect.Close()
		err = errors.Join(err, b.Stop())
	}()
	if err := errors.Join(b.connect.Listen(), b.Install()); err != nil {
		return err
	}
	return chosen.run(b, ctx)
}

// install creates a workload, and gives the operator its variables.
func (b *bench) install(ctx context.Context, w load.Workload) (err error) {
	b.Installation, err = w.Install(ctx, b.ControlPlane, b.connect, b.connect.URL)
	if b.env = append(b.env, b.Env()...); w.Scoped {
		b.env = append(b.env, "WATCH_NAMESPACE="+strings.Join(w.AllNamespaces(), ","))
	}
	return err
}

// report prints a figure, and whether it meets its target.
func report(what, format string, value, target float64) {
	verdict := ""
	if target >= 0 {
		verdict = map[bool]string{true: "met", false: "MISSED"}[value <= target] + fmt.Sprintf(", at most %g", target)
	}
	fmt.Printf("  %-42s %14s  %s\n", what, fmt.Sprintf(format, value), verdict)
}

const noTarget = -1

// baseOnly returns a target that holds only for the base workload.
func (b *bench) baseOnly(target float64) float64 {
	if b.name != "base" {
		return noTarget
	}
	return target
}
