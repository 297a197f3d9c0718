// Package load describes large installations. The benchmark measures the operator under each, and the test node shows
// that none of them gets its pod killed.
package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// Workers is how many requests are made at once.
const Workers = 16

// InParallel calls a function for 0 to n-1.
func InParallel(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(Workers)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// Workload is a number of items, spread evenly over namespaces, each of which has a vault of its own.
type Workload struct {
	Name, About       string
	Items, Namespaces int
	// Own gives each namespace a SecretsCluster and an account, where otherwise all use OP_CONNECT_TOKEN.
	Own bool
	// Scoped lists the namespaces in WATCH_NAMESPACE.
	Scoped bool
	// Unused is how many more items each vault has, and FileSize the size of each used item's file.
	Unused, FileSize int
	// Deployments is how many unrelated ones of 18 kB there are.
	Deployments int
	// PastQuota gives each item a value of 900 kB, so that most get QuotaExceeded.
	PastQuota bool
	// TargetMiB is the most peak memory that the operator should need.
	TargetMiB float64
}

// Large holds the workloads that are about memory.
var Large = []Workload{
	{Name: "vaults", About: "10 tenants, each using one item of a 20,000-item vault", Items: 10, Namespaces: 10, Own: true, Unused: 19_999, TargetMiB: 120},
	{Name: "huge-vault", About: "100 items used of a 100,000-item vault", Items: 100, Namespaces: 1, Unused: 99_900},
	{Name: "namespaces", About: "WATCH_NAMESPACE with 200 namespaces of one item each", Items: 200, Namespaces: 200, Scoped: true, TargetMiB: 180},
	{Name: "deployments", About: "10 items beside 3,000 unrelated Deployments of 18 kB", Items: 10, Namespaces: 10, Deployments: 3000, TargetMiB: 110},
	{Name: "files", About: "300 files of 900 kB in 10 namespaces", Items: 300, Namespaces: 10, FileSize: 900_000, TargetMiB: 200},
	{Name: "quota", About: "Two namespaces with 250 values of 900 kB each, which is past their quotas", Items: 500, Namespaces: 2, PastQuota: true},
	{Name: "items", About: "10,000 items in 10 namespaces and vaults, on one connection", Items: 10_000, Namespaces: 10, TargetMiB: 120},
}

// Installation is a Workload in a cluster.
type Installation struct {
	Workload
	// Accounts has one for each namespace. Without Own they are all the same.
	Accounts []*standin.Account
	url      string
}

// Namespace returns that of the i-th item.
func (w Workload) Namespace(i int) string { return fmt.Sprintf("%s-%d", w.Name, i%w.Namespaces) }

// Vault returns that of the i-th item.
func (w Workload) Vault(i int) string { return fmt.Sprintf("Vault %d", i%w.Namespaces) }

// ItemName is the title of the i-th item, and the name of its objects.
func ItemName(i int) string { return fmt.Sprintf("item-%d", i) }

// Fields returns the labels and values of an ordinary item.
func Fields() []string {
	return []string{"username", rand.Text(), "password", rand.Text(), "host", rand.Text(), "port", "5432", "database", rand.Text()}
}

// Install creates the workload's objects, and its items in a stand-in that the operator reaches at a URL.
func (w Workload) Install(ctx context.Context, plane *testbed.ControlPlane, connect *standin.Server, url string) (*Installation, error) {
	in := &Installation{Workload: w, url: url}
	for i := range w.Namespaces {
		if w.Own || i == 0 {
			in.Accounts = append(in.Accounts, connect.NewAccount())
		} else {
			in.Accounts = append(in.Accounts, in.Accounts[0])
		}
		in.Accounts[i].AddVault(standin.Vault{Name: w.Vault(i), Items: unused(w.Unused)})
	}
	return in, cmp.Or(
		InParallel(w.Namespaces, func(i int) error {
			if err := plane.Create(ctx, testbed.NewNamespace(w.Namespace(i))); err != nil || !w.Own {
				return err
			}
			return Connect(ctx, plane, w.Namespace(i), url, in.Accounts[i], nil)
		}),
		InParallel(w.Deployments, func(i int) error {
			return plane.Create(ctx, NewDeployment(w.Namespace(i), fmt.Sprint("unrelated-", i), 18_000, ""))
		}),
		InParallel(w.Items, func(i int) error {
			item := standin.NewItem(ItemName(i), Fields()...)
			if w.PastQuota {
				item.Set("large", strings.Repeat("x", 900_000))
			}
			if w.FileSize > 0 {
				item.Files = []standin.File{{Name: "file", Content: make([]byte, w.FileSize)}}
				_, _ = rand.Read(item.Files[0].Content)
			}
			in.Accounts[i%w.Namespaces].Add(w.Vault(i), item)
			return plane.Create(ctx, testbed.NewItem(w.Namespace(i), ItemName(i), "vaults/"+w.Vault(i)+"/items/"+ItemName(i)))
		}))
}

// Connect gives a namespace a SecretsCluster for a stand-in's account.
func Connect(ctx context.Context, plane *testbed.ControlPlane, namespace, url string, account *standin.Account, interval *metav1.Duration) error {
	return plane.Create(ctx, testbed.NewSecret(namespace, "onepassword-token", "token", account.Token), &opv1.SecretsCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"},
		Spec:       opv1.SecretsClusterSpec{External: &opv1.ExternalSpec{URL: url}, RefreshInterval: interval},
	})
}

// unused returns items whose entries in a list are about as long as real ones.
func unused(count int) []standin.Item {
	items := make([]standin.Item, count)
	for i := range items {
		items[i] = standin.Item{
			Title: fmt.Sprint("An unused item with a title of some length ", i), Category: "LOGIN", Tags: []string{"team/platform", "production"},
			URLs: []standin.URL{{Label: "website", Href: "https://" + standin.NewID() + ".example.com/account/sign-in", Primary: true}},
		}
	}
	return items
}

// AllNamespaces returns the workload's namespaces.
func (w Workload) AllNamespaces() []string {
	names := make([]string, w.Namespaces)
	for i := range names {
		names[i] = w.Namespace(i)
	}
	return names
}

// Env returns the operator's variables for the installation's connection.
func (in *Installation) Env() []string {
	return []string{"OP_CONNECT_HOST=" + in.url, "OP_CONNECT_TOKEN=" + in.Accounts[0].Token}
}
