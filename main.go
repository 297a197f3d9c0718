// Command manager is the SecretsCluster operator, and previews a manifest's Secrets with `manager render`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/secretscluster/operator/internal/kube/cache"

	// The auth plugins let a kubeconfig use OIDC when the operator runs outside a cluster.
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/secretscluster/operator/controllers"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/settings"

	"syscall"

	"github.com/secretscluster/operator/internal/version"
	"github.com/secretscluster/operator/internal/watcher"
)

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) > 0 && args[0] == "render" {
		return render(args[1:])
	}
	process, err := settings.Load(args, os.LookupEnv, os.Stdout)
	if err != nil {
		return err
	}
	if process.PrintVersion {
		fmt.Println(version.String())
		return nil
	}

	process.TuneMemory(os.LookupEnv)
	logger := process.Logger(os.Stderr)
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	logger.Info("Starting", "version", version.Version, "commit", version.Commit)
	for _, notice := range process.Notices {
		logger.Info(notice)
	}

	config, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("no cluster to run against; set KUBECONFIG or --kubeconfig: %w", err)
	}
	ctx := ctrl.SetupSignalHandler()
	if process.InitialCluster != "" {
		// This comes before the probes are served, so that `helm install --wait` ends only once the object exists.
		if err := kube.CreateInitial(ctx, config, process.InitialCluster); err != nil {
			return err
		}
	}
	if account := process.ServiceAccount; account != nil {
		// The gateway outlives the signal, so that reconcilers which are still running do not see an outage.
		url, err := settings.StartGateway(context.WithoutCancel(ctx), account, os.Stderr)
		if err != nil {
			return err
		}
		process.Shared = new(connect.LocalGateway(url, account.Token))
	}
	manager, err := controllers.NewManager(config, controllers.Options{
		Settings: process.Settings, Manager: process.Manager,
		Timing: watcher.DefaultTiming, ScopeRetry: cache.DefaultScopeRetry, Registry: metrics.Registry,
	})
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

// render replaces this process with cmd/render.
func render(args []string) error {
	program, err := settings.Beside("render")
	if err != nil {
		return err
	}
	return syscall.Exec(program, append([]string{program}, args...), os.Environ()) //nolint:gosec // It is part of this release.
}
