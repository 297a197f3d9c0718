package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/plugin"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	staging, production       = "staging", "production"
	original, typo, corrected = "original", "typo", "corrected"
)

// Each application is a Deployment, a OnePasswordItem and a Secret of one name.
var apps = []client.ObjectKey{
	{Namespace: staging, Name: "api"}, {Namespace: staging, Name: "web"},
	{Namespace: production, Name: "api"}, {Namespace: production, Name: "web"}, {Namespace: production, Name: "worker"},
}

const sharedCluster = `{apiVersion: onepassword.com/v1, kind: SecretsCluster, metadata: {name: main}, spec: {
  shareWith: {namespaces: [staging, production]},
  changes: {strategy: Staged, firstIn: [staging], soak: 2s, timeout: 3s}}}`

const appDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, annotations: {%[2]s: "true"}},
  spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
    spec: {containers: [{name: app, image: app, envFrom: [{secretRef: {name: %[1]s}}]}]}}}}`

// tally counts the applications in each state.
type tally struct {
	restarted, healthy int
	// The Secrets that have each password.
	original, typo, corrected int
	// The items that report each reason.
	synced, pending, undone int
}

func (d *demo) wrongValue(ctx context.Context) error {
	fmt.Printf("\n6. Five applications in %s and %s read one password, each through a OnePasswordItem of its own.\n",
		staging, production)
	fmt.Printf("   Their shared SecretsCluster has changes: {strategy: Staged, firstIn: [%s]}.\n", staging)
	account, err := d.setUpApps(ctx)
	if err != nil {
		return err
	}
	for _, namespace := range []string{staging, production} {
		defer d.PlayPods(ctx, namespace, func(data map[string]string) bool { return data["password"] != typo })()
	}
	secrets, err := d.watchPasswords(ctx)
	if err != nil {
		return err
	}
	defer secrets.Stop()

	for _, scene := range []struct {
		password, text string
		want           tally
	}{
		{"", "", tally{healthy: 5, original: 5, synced: 5}},
		{typo, "A wrong one is saved:", tally{restarted: 1, healthy: 4, original: 4, typo: 1, synced: 1, pending: 4}},
		{"", "The edit is undone:", tally{restarted: 1, healthy: 5, original: 5, undone: 5}},
		{corrected, "A right one is saved:", tally{restarted: 5, healthy: 5, corrected: 5, synced: 5}},
	} {
		if scene.password != "" {
			account.Set(vault, title, "password", scene.password)
		}
		var got tally
		err := testbed.Await(ctx, time.Minute, fmt.Sprintf("%q", scene.want), func() (_ bool, err error) {
			got, err = d.countApps(ctx, secrets)
			return got == scene.want, err
		})
		if err != nil {
			return fmt.Errorf("%w; the last count was %q", err, got)
		}
		if scene.text != "" {
			fmt.Printf("   %-21s %s\n", scene.text, got)
		}
		if got.undone > 0 {
			if err := d.showUndone(ctx); err != nil {
				return err
			}
		}
	}
	if held := secrets.heldTypo.UnsortedList(); len(held) != 1 || held[0].Namespace != staging {
		return fmt.Errorf("only one Secret in %s may get the wrong password, but these got it: %v", staging, held)
	}
	return nil
}

// setUpApps returns the account that the shared SecretsCluster reads.
func (d *demo) setUpApps(ctx context.Context) (*standin.Account, error) {
	const system = testbed.OperatorNamespace
	account := d.connect.NewAccount()
	account.Add(vault, standin.NewItem(title, "password", original))
	err := errors.Join(
		d.Create(ctx, testbed.NewNamespace(staging), testbed.NewNamespace(production)),
		d.Create(ctx, testbed.TenantObjects(system, account)...))
	if err != nil {
		return nil, err
	}
	if _, err := d.Kubectl(sharedCluster, "apply", "-n", system, "-f", "-"); err != nil {
		return nil, err
	}
	if err := errors.Join(d.SetAvailable(ctx, system, "main-connect", 1), d.awaitReady("secretsclusters")); err != nil {
		return nil, err
	}
	for _, app := range apps {
		if err := d.Create(ctx, testbed.NewItem(app.Namespace, app.Name, "op://"+vault+"/"+title)); err != nil {
			return nil, err
		}
		if err := d.AwaitValue(ctx, app.Namespace, app.Name, "password", original); err != nil {
			return nil, err
		}
		manifest := fmt.Sprintf(appDeployment, app.Name, opv1.AnnotationAutoRestart)
		if _, err := d.Kubectl(manifest, "apply", "-n", app.Namespace, "-f", "-"); err != nil {
			return nil, err
		}
	}
	return account, nil
}

// passwordWatch sees every version of the applications' Secrets. Polling could miss a value that is soon replaced.
type passwordWatch struct {
	watch.Interface
	current  map[client.ObjectKey]string
	heldTypo sets.Set[client.ObjectKey]
}

func (d *demo) watchPasswords(ctx context.Context) (*passwordWatch, error) {
	watcher, err := client.NewWithWatch(d.Config, client.Options{})
	if err != nil {
		return nil, err
	}
	w := &passwordWatch{current: map[client.ObjectKey]string{}, heldTypo: sets.New[client.ObjectKey]()}
	for _, app := range apps {
		w.current[app] = ""
	}
	// With an old etcd, a watch that starts at the latest version times out.
	fromCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	w.Interface, err = watcher.Watch(ctx, &corev1.SecretList{}, fromCache)
	return w, err
}

// catchUp reads the events that have arrived.
func (w *passwordWatch) catchUp() error {
	for {
		select {
		case event := <-w.ResultChan():
			secret, ok := event.Object.(*corev1.Secret)
			if !ok {
				return fmt.Errorf("the watch of Secrets has ended: %v", event.Object)
			}
			key := client.ObjectKeyFromObject(secret)
			if _, isApp := w.current[key]; !isApp {
				continue
			}
			w.current[key] = string(secret.Data["password"])
			if w.current[key] == typo {
				w.heldTypo.Insert(key)
			}
		case <-time.After(10 * time.Millisecond):
			return nil
		}
	}
}

func (d *demo) countApps(ctx context.Context, secrets *passwordWatch) (tally, error) {
	if err := secrets.catchUp(); err != nil {
		return tally{}, err
	}
	var restarted, healthy int
	passwords, reasons := map[string]int{}, map[string]int{}
	for _, key := range apps {
		app, item := &appsv1.Deployment{}, &opv1.OnePasswordItem{}
		if err := errors.Join(d.Client.Get(ctx, key, app), d.Client.Get(ctx, key, item)); err != nil {
			return tally{}, err
		}
		if app.Spec.Template.Annotations[opv1.AnnotationRollout] != "" {
			restarted++
		}
		if app.Status.ObservedGeneration == app.Generation && app.Status.AvailableReplicas > 0 {
			healthy++
		}
		passwords[secrets.current[key]]++
		reasons[item.Status.Ready().Reason]++
	}
	return tally{
		restarted: restarted, healthy: healthy,
		original: passwords[original], typo: passwords[typo], corrected: passwords[corrected],
		synced: reasons[opv1.ReasonSynced], pending: reasons[opv1.ReasonChangePending], undone: reasons[opv1.ReasonUndone],
	}, nil
}

func (t tally) String() string {
	list := func(names []string, counts ...int) string {
		var parts []string
		for i, count := range counts {
			if count > 0 {
				parts = append(parts, fmt.Sprintf("%d %s", count, names[i]))
			}
		}
		return strings.Join(parts, ", ")
	}
	passwords := list([]string{typo, original, corrected}, t.typo, t.original, t.corrected)
	reasons := list([]string{opv1.ReasonSynced, opv1.ReasonChangePending, opv1.ReasonUndone}, t.synced, t.pending, t.undone)
	return fmt.Sprintf("%d restarted, %d healthy. Secrets: %s. Items: %s.", t.restarted, t.healthy, passwords, reasons)
}

// showUndone prints the one line that the plugin's status has for all the readers of the edit.
func (d *demo) showUndone(ctx context.Context) error {
	var out strings.Builder
	args := []string{"status", "-A", "--kubeconfig", d.Kubeconfig, "--cache-dir", filepath.Join(d.Dir, "kubectl")}
	err := plugin.Run(ctx, args, genericiooptions.IOStreams{Out: &out, ErrOut: &out}, os.LookupEnv)
	if err != nil && !errors.Is(err, plugin.ErrFinding) {
		return err
	}
	var undone []string
	for line := range strings.Lines(out.String()) {
		if strings.Contains(line, opv1.ReasonUndone) {
			undone = append(undone, line)
		}
	}
	if len(undone) != 1 {
		return fmt.Errorf("the plugin's status should have one line for the undone edit:\n%s", &out)
	}
	fmt.Printf("   $ kubectl onepassword status -A | grep %s\n   %s", opv1.ReasonUndone, undone[0])
	return nil
}
