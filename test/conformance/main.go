// Command conformance tests the operator's assumptions against a user's own Connect server or service account, and then runs
// the operator against that. Run it with `make conformance`.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/secretscluster/operator/internal/gateway"
	"github.com/secretscluster/operator/internal/settings"
)

// options are the same in every real run.
type options struct {
	env           settings.Env
	out, progress io.Writer
	// wait is how long a write may take to show, and poll how often 1Password is asked through a service account.
	wait, poll   time.Duration
	withOperator bool
	// sdk and transport stand in for 1Password in tests.
	sdk       gateway.SDK
	transport http.RoundTripper
}

var errFails = errors.New("an assumption fails")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, options{
		env: os.LookupEnv, out: os.Stdout, progress: os.Stderr, wait: time.Minute, poll: 10 * time.Second,
		withOperator: true, sdk: gateway.RealSDK{}, transport: http.DefaultTransport,
	})
	stop()
	if errors.Is(err, errFails) {
		os.Exit(1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context, o options) error {
	log.SetLogger(logr.Discard())
	vault, _ := o.env("VAULT")
	config, connectErr := settings.SharedConnect(o.env)
	account, accountErr := settings.ServiceAccountFrom(o.env)
	switch err := cmp.Or(connectErr, accountErr); {
	case err != nil:
		return err
	case config == nil && account == nil:
		return errors.New("set OP_CONNECT_HOST and OP_CONNECT_TOKEN, or OP_SERVICE_ACCOUNT_TOKEN")
	case strings.TrimSpace(vault) == "":
		return errors.New("name an empty vault that the token may write to, as in: make conformance VAULT=Scratch")
	}
	t := &trial{options: o, report: report{results: map[*assumption]result{}}}
	var err error
	if config != nil {
		t.target, err = openConnect(*config)
	} else {
		t.target, err = openServiceAccount(ctx, account.Token, o)
	}
	if err != nil {
		return err
	}
	defer t.close()
	if err := t.prepare(ctx, strings.TrimSpace(vault)); err != nil {
		return err
	}
	t.checkAPI(ctx)
	if o.withOperator {
		t.checkOperator(ctx)
	}
	// An interrupt must not keep the items from being removed.
	cleanupErr := t.removeOwn(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		return cmp.Or(cleanupErr, errors.New("it was interrupted; the next run removes any item that is left"))
	}
	failed, err := t.print(o.out, t.describe())
	if failed {
		return cmp.Or(cleanupErr, errFails)
	}
	return cmp.Or(cleanupErr, err)
}
