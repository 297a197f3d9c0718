// Command demo shows the built operator at work on a real API server, with a stand-in for Connect.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	first, second = "team-a", "team-b"
	vault, title  = "Prod", "Postgres"
)

type demo struct {
	*testbed.ControlPlane
	connect  *standin.Server
	accounts map[string]*standin.Account
}

func main() {
	keep := flag.Bool("keep", false, "Stay up afterwards, until Ctrl-C.")
	flag.Parse()
	log.SetLogger(logr.Discard())
	// SIGPIPE is among them so that `make demo | head` cleans up too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, *keep)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, keep bool) (err error) {
	fmt.Println("Real:      a Kubernetes API server, and the operator with only its shipped RBAC.")
	fmt.Println("Simulated: 1Password Connect, by a stand-in, and the kubelet: no pod really runs.")
	d := &demo{connect: standin.New(), accounts: map[string]*standin.Account{}}
	if d.ControlPlane, err = testbed.Start(); err != nil {
		return err
	}
	defer func() {
		d.connect.Close()
		if err = errors.Join(err, d.Stop()); err == nil {
			fmt.Println("\nAll of the above was checked, and everything is cleaned up.")
		}
	}()
	if err := errors.Join(d.connect.Listen(), d.Install()); err != nil {
		return err
	}
	operator, err := d.StartOperator(testbed.Operator{Args: []string{"--cluster-proxy=" + d.connect.URL}})
	if err != nil {
		return err
	}

	steps := []func(context.Context) error{d.setUpTenants, d.syncItems, d.rotate, d.repair, d.generate, d.wrongValue}
	if keep {
		steps = append(steps, d.stayUp)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return fmt.Errorf("%w\nThe operator's log:\n%s", err, &operator.Log)
		}
	}
	return nil
}

// show prints what kubectl does, indented.
func (d *demo) show(args ...string) error {
	out, err := d.Kubectl("", args...)
	for line := range strings.Lines(out) {
		fmt.Print("   ", line)
	}
	return err
}

func (d *demo) awaitReady(kind string) error {
	_, err := d.Kubectl("", "wait", "--for=condition=Ready", "--timeout=60s", kind, "--all", "--all-namespaces")
	return err
}

func (d *demo) setUpTenants(ctx context.Context) error {
	fmt.Println("\n1. Each tenant creates two Secrets and a SecretsCluster with an empty spec.")
	for _, tenant := range []string{first, second} {
		d.accounts[tenant] = d.connect.NewAccount()
		d.accounts[tenant].Add(vault, standin.NewItem(title, "username", tenant, "password", passwordOf(tenant)))
		if err := d.Create(ctx, testbed.NewNamespace(tenant)); err != nil {
			return err
		}
		if err := d.Create(ctx, testbed.TenantObjects(tenant, d.accounts[tenant])...); err != nil {
			return err
		}
		if err := d.SetAvailable(ctx, tenant, "main-connect", 1); err != nil {
			return err
		}
	}
	if err := errors.Join(d.awaitReady("secretsclusters"), d.show("get", "secretsclusters", "--all-namespaces")); err != nil {
		return err
	}
	for _, tenant := range []string{first, second} {
		kinds, err := d.Kubectl("", "get", "-n", tenant, "deployment,service,serviceaccount,networkpolicy,secret", "main-connect",
			"-o", "jsonpath={.items[*].kind}")
		if err != nil {
			return err
		}
		fmt.Printf("   %s/main-connect: %s\n", tenant, strings.ReplaceAll(kinds, " ", ", "))
	}
	return nil
}

func passwordOf(tenant string) string { return "only-for-" + tenant }

func (d *demo) syncItems(ctx context.Context) error {
	path := fmt.Sprintf("vaults/%s/items/%s", vault, title)
	fmt.Printf("\n2. Both ask for %s, and each gets its own.\n", path)
	for _, tenant := range []string{first, second} {
		if err := d.Create(ctx, testbed.NewItem(tenant, "db", path)); err != nil {
			return err
		}
	}
	if err := errors.Join(d.awaitReady("onepassworditems"), d.show("get", "onepassworditems", "--all-namespaces")); err != nil {
		return err
	}
	return errors.Join(d.expect(ctx, first, passwordOf(first), time.Time{}), d.expect(ctx, second, passwordOf(second), time.Time{}))
}

func (d *demo) rotate(ctx context.Context) error {
	fmt.Printf("\n3. %s rotates its password in 1Password, which is polled every 5 s.\n", first)
	start := time.Now()
	d.accounts[first].Set(vault, title, "password", "rotated")
	return errors.Join(d.expect(ctx, first, "rotated", start), d.expect(ctx, second, passwordOf(second), time.Time{}))
}

func (d *demo) repair(ctx context.Context) error {
	fmt.Printf("\n4. Someone deletes %s's Secret, and it comes back.\n", second)
	start := time.Now()
	if err := d.Client.Delete(ctx, testbed.NewSecret(second, "db")); err != nil {
		return err
	}
	return d.expect(ctx, second, passwordOf(second), start)
}

func (d *demo) generate(ctx context.Context) error {
	fmt.Printf("\n5. %s has a password generated in 1Password, and syncs it to a Secret.\n", first)
	if _, err := d.Kubectl("", "patch", "-n", first, "secretscluster/main", "--type=merge", "-p", `{"spec":{"writableVaults":["`+vault+`"]}}`); err != nil {
		return err
	}
	path := "op://" + vault + "/Cache"
	push := &opv1.OnePasswordPush{
		ObjectMeta: metav1.ObjectMeta{Namespace: first, Name: "cache"},
		Spec:       opv1.OnePasswordPushSpec{ItemPath: path, Generate: map[string]opv1.Recipe{"password": {Length: 20}}},
	}
	if err := errors.Join(d.Create(ctx, push, testbed.NewItem(first, "cache", path)), d.awaitReady("onepasswordpushes")); err != nil {
		return err
	}
	password := d.accounts[first].Titled(vault, "Cache")[0].Get("password")
	if err := d.AwaitValue(ctx, first, "cache", "password", password); err != nil {
		return err
	}
	fmt.Printf("   %s and Secret %s/cache: password=%s\n", path, first, password)
	return nil
}

// expect waits for a password and prints it, with the time since a start if there is one.
func (d *demo) expect(ctx context.Context, tenant, password string, start time.Time) error {
	if err := d.AwaitValue(ctx, tenant, "db", "password", password); err != nil {
		return err
	}
	took := ""
	if !start.IsZero() {
		took = fmt.Sprintf("  (after %.2f s)", time.Since(start).Seconds())
	}
	fmt.Printf("   Secret %s/db: password=%s%s\n", tenant, password, took)
	return nil
}
