package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	workers          = 16
	unrelatedSecrets = 5000
	floorItems       = 1000
)

func inParallel(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func (b *bench) namespace(i int) string { return fmt.Sprintf("tenant-%d", i%b.namespaces) }
func (b *bench) vault(i int) string     { return fmt.Sprintf("Vault %d", i%b.namespaces) }
func itemName(i int) string             { return fmt.Sprintf("item-%d", i) }

func fields() []string {
	return []string{"username", rand.Text(), "password", rand.Text(), "host", rand.Text(), "port", "5432", "database", rand.Text()}
}

func (b *bench) populate(ctx context.Context) error {
	for i := range b.namespaces {
		objects := []client.Object{testbed.NewNamespace(b.namespace(i))}
		if b.clusters || i == 0 {
			b.accounts = append(b.accounts, b.connect.NewAccount())
		} else {
			b.accounts = append(b.accounts, b.accounts[0])
		}
		if b.clusters {
			objects = append(objects, testbed.TenantObjects(b.namespace(i), b.accounts[i])...)
		}
		if err := b.Create(ctx, objects...); err != nil {
			return err
		}
	}
	filler := strings.Repeat("x", 10_000)
	if err := inParallel(unrelatedSecrets, func(i int) error {
		return b.Create(ctx, testbed.NewSecret(b.namespace(i), fmt.Sprintf("unrelated-%d", i), "blob", filler))
	}); err != nil {
		return err
	}
	return inParallel(b.items, func(i int) error {
		b.accounts[i%b.namespaces].Add(b.vault(i), standin.NewItem(itemName(i), fields()...))
		return b.Create(ctx, testbed.NewItem(b.namespace(i), itemName(i), "vaults/"+b.vault(i)+"/items/"+itemName(i)))
	})
}

// measureFloor times a bare client, with the operator's identity, at one Secret create and one status write
// an item. It does so for floorItems items, which it removes again, and scales that to the workload.
func (b *bench) measureFloor(ctx context.Context) (time.Duration, error) {
	const namespace = "floor"
	config, err := b.As(testbed.OperatorNamespace, testbed.OperatorName)
	if err != nil {
		return 0, err
	}
	bare, err := client.New(config, client.Options{Scheme: b.Client.Scheme(), Mapper: b.Client.RESTMapper()})
	if err != nil {
		return 0, err
	}
	if err := b.Create(ctx, testbed.NewNamespace(namespace)); err != nil {
		return 0, err
	}
	items := make([]*opv1.OnePasswordItem, floorItems)
	if err := inParallel(floorItems, func(i int) error {
		items[i] = testbed.NewItem(namespace, itemName(i), "vaults/Floor/items/"+itemName(i))
		return b.Create(ctx, items[i])
	}); err != nil {
		return 0, err
	}

	start := time.Now()
	err = inParallel(floorItems, func(i int) error {
		if err := bare.Create(ctx, testbed.NewSecret(namespace, itemName(i), fields()...)); err != nil {
			return err
		}
		items[i].Status.Conditions = []opv1.ItemCondition{{
			Type: opv1.ConditionReady, Status: metav1.ConditionTrue, Reason: opv1.ReasonSynced, LastTransitionTime: metav1.Now(),
		}}
		return bare.Status().Update(ctx, items[i])
	})
	floor := time.Since(start) * time.Duration(b.items) / floorItems
	for _, kind := range []client.Object{&opv1.OnePasswordItem{}, &corev1.Secret{}} {
		if err == nil {
			err = b.Client.DeleteAllOf(ctx, kind, client.InNamespace(namespace))
		}
	}
	return floor, err
}
