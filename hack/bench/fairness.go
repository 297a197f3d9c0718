package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	quiet, busy = "quiet", "busy"
	slowReply   = 200 * time.Millisecond
	measureFor  = 20 * time.Second
)

// noise is what the busy tenant does.
type noise struct {
	name, about string
	// items exist before, with the path and the template that spec gives, and so do deployments that use the first.
	items, deployments int
	spec               func(i int) (title, template string)
	// changes are the settings of those items.
	changes *opv1.Changes
	// sameConnection puts both tenants on one, with slow replies. Otherwise each has its own.
	sameConnection bool
	// make is called again and again, for as long as the quiet tenant is measured.
	make func(ctx context.Context, t *tenants, round int) error
}

func ownItem(i int) (string, string) { return load.ItemName(i), "" }

// heavyTemplate is within every limit, and takes at least 0.3 s of CPU time.
const heavyTemplate = `{{ $list := printf "%01000d" 0 | replace "0" "- a\n" }}` +
	`{{ range 200 }}{{ $_ := print "list:\n" $list | fromYaml }}{{ end }}{{ .Fields.password }}`

var noises = []noise{
	{name: "fan-out", about: "edits one item that 2,000 OnePasswordItems use", items: 2000, spec: func(int) (string, string) { return "common", "" },
		make: func(ctx context.Context, t *tenants, _ int) error { return t.edit(ctx, 5*time.Second, "common") }},
	{name: "create", about: "creates 5,000 items", make: func(ctx context.Context, t *tenants, round int) error {
		return load.InParallel(5000, func(i int) error { return t.add(ctx, 5000*round+i, ownItem) })
	}},
	{name: "templates", about: "has 200 heavy templates, edits their item and refreshes one every second", items: 200,
		spec: func(int) (string, string) { return "common", heavyTemplate },
		make: func(ctx context.Context, t *tenants, _ int) error {
			return cmp.Or(t.refresh(ctx), t.edit(ctx, time.Second, "common"))
		}},
	{name: "rollouts", about: "rolls 500 Deployments for one Secret", items: 1, deployments: 500, spec: ownItem,
		make: func(ctx context.Context, t *tenants, _ int) error {
			return t.edit(ctx, 5*time.Second, load.ItemName(0))
		}},
	{name: "connection", about: "rotates 2,000 items on the same connection, at 200 ms a reply", items: 2000, spec: ownItem, sameConnection: true,
		make: func(ctx context.Context, t *tenants, _ int) error {
			t.editAll(2000)
			return pause(ctx, time.Minute)
		}},
	{name: "refresh", about: "refreshes the same item twice a second, at 200 ms a reply", items: 1, spec: func(int) (string, string) { return "db", "" }, sameConnection: true,
		make: func(ctx context.Context, t *tenants, _ int) error {
			return cmp.Or(t.refresh(ctx), pause(ctx, time.Second/2))
		}},
}

// tenants is a quiet one and a busy one, which both poll every second.
type tenants struct {
	*bench
	op                        *operator
	quietAccount, busyAccount *standin.Account
	changes                   *opv1.Changes
}

func (t *tenants) add(ctx context.Context, i int, spec func(int) (string, string)) error {
	title, template := spec(i)
	if title == load.ItemName(i) {
		t.busyAccount.Add("Prod", standin.NewItem(title, load.Fields()...))
	}
	item := testbed.NewItem(busy, load.ItemName(i), "op://Prod/"+title)
	item.Spec.Changes = t.changes
	if template != "" {
		item.Spec.Template = &opv1.SecretTemplate{Data: map[string]string{"password": template}}
	}
	return t.Create(ctx, item)
}

func (t *tenants) edit(ctx context.Context, thenWait time.Duration, title string) error {
	t.busyAccount.Set("Prod", title, "password", rand.Text())
	return pause(ctx, thenWait)
}

func (t *tenants) editAll(items int) {
	for i := range items {
		t.busyAccount.Set("Prod", load.ItemName(i), "password", rand.Text())
	}
}

func (t *tenants) refresh(ctx context.Context) error {
	return t.Client.Patch(ctx, testbed.NewItem(busy, load.ItemName(0), ""),
		client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, opv1.AnnotationRefresh, rand.Text())))
}

// twoTenants starts the operator, and waits until it has synced what exists before a noise.
func (b *bench) twoTenants(ctx context.Context, n noise) (*tenants, error) {
	t := &tenants{bench: b, quietAccount: b.connect.NewAccount(), busyAccount: b.connect.NewAccount(), changes: n.changes}
	b.env = []string{"POLLING_INTERVAL=1", "OP_CONNECT_HOST=" + b.connect.URL, "OP_CONNECT_TOKEN=" + t.busyAccount.Token}
	err := b.Create(ctx, testbed.NewNamespace(quiet), testbed.NewNamespace(busy), testbed.NewItem(quiet, "db", "op://Prod/db"), load.NewDeployment(quiet, "web", 0, "db"))
	if n.sameConnection {
		t.quietAccount = t.busyAccount
	} else {
		err = cmp.Or(err, load.Connect(ctx, b.ControlPlane, quiet, b.connect.URL, t.quietAccount, &metav1.Duration{Duration: time.Second}))
	}
	t.quietAccount.Add("Prod", standin.NewItem("db", load.Fields()...))
	t.busyAccount.Add("Prod", standin.NewItem("common", load.Fields()...))
	if err := cmp.Or(err,
		load.InParallel(n.items, func(i int) error { return t.add(ctx, i, n.spec) }),
		load.InParallel(n.deployments, func(i int) error {
			return b.Create(ctx, load.NewDeployment(busy, fmt.Sprint("web-", i), 0, load.ItemName(0)))
		}),
	); err != nil {
		return nil, err
	}
	if t.op, err = b.startOperator(); err == nil {
		err = t.op.awaitSynced(ctx, n.items+1)
	}
	if n.sameConnection {
		b.connect.SetLatency(slowReply)
	}
	return t, err
}

func (b *bench) fairness(ctx context.Context, n noise) error {
	t, err := b.twoTenants(ctx, n)
	if err != nil {
		return err
	}
	if usage, _ := t.op.usage(); n.name == "templates" {
		report("CPU time for each template", "%.2f s", usage.cpuSeconds/float64(n.items), noTarget)
	}
	noisy, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		var err error
		for round := 0; err == nil; round++ {
			err = n.make(noisy, t, round)
		}
		ended <- err
	}()

	worst := map[string]time.Duration{}
	err = pause(ctx, 2*time.Second)
	rounds := 0
	for start := time.Now(); time.Since(start) < measureFor && err == nil; rounds++ {
		// Without the pause, each edit would come at the same moment between two polls.
		err = cmp.Or(pause(ctx, time.Duration(rounds%5)*time.Second/5), t.measureQuiet(ctx, rounds, worst))
	}
	if stop(); !errors.Is(<-ended, context.Canceled) {
		return errors.New("the busy tenant has stopped early")
	}
	for _, what := range []string{"Rotation", "Rollout, from the edit", "New item", "Repair"} {
		report(fmt.Sprintf("%s, worst of %d", what, rounds), "%.1f s", worst[what].Seconds(), 3)
	}
	return err
}

func (t *tenants) measureQuiet(ctx context.Context, round int, worst map[string]time.Duration) error {
	value, name, start := rand.Text(), fmt.Sprint("new-", round), time.Now()
	note := func(what string, err error) error {
		worst[what] = max(worst[what], time.Since(start))
		return err
	}
	t.quietAccount.Set("Prod", "db", "password", value)
	if err := cmp.Or(
		note("Rotation", t.AwaitValue(ctx, quiet, "db", "password", value)),
		note("Rollout, from the edit", testbed.Await(ctx, 2*time.Minute, "the rollout", func() (bool, error) {
			web := &appsv1.Deployment{}
			err := t.Client.Get(ctx, client.ObjectKey{Namespace: quiet, Name: "web"}, web)
			return web.Generation == int64(round+2), err
		})),
	); err != nil {
		return err
	}
	start = time.Now()
	t.quietAccount.Add("Prod", standin.NewItem(name, "password", value))
	if err := note("New item", cmp.Or(t.Create(ctx, testbed.NewItem(quiet, name, "op://Prod/"+name)), t.AwaitValue(ctx, quiet, name, "password", value))); err != nil {
		return err
	}
	start = time.Now()
	return note("Repair", cmp.Or(t.Client.Delete(ctx, testbed.NewSecret(quiet, name)), t.AwaitValue(ctx, quiet, name, "password", value)))
}
