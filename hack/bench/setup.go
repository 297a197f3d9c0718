package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	unrelatedSecrets = 5000
	floorItems       = 1000
)

// whole returns the benchmark that takes every figure of a workload, beside many unrelated Secrets.
func whole(w load.Workload) benchmark {
	return benchmark{w.Name, w.About, func(b *bench, ctx context.Context) error {
		filler := strings.Repeat("x", 10_000)
		if err := cmp.Or(b.install(ctx, w), b.useManagedServers(ctx), load.InParallel(unrelatedSecrets, func(i int) error {
			return b.Create(ctx, testbed.NewSecret(w.Namespace(i), fmt.Sprintf("unrelated-%d", i), "blob", filler))
		})); err != nil {
			return err
		}
		floor, err := b.measureFloor(ctx)
		if err != nil {
			return err
		}
		return b.measure(ctx, floor)
	}}
}

// useManagedServers makes each SecretsCluster of the workload deploy its own server.
func (b *bench) useManagedServers(ctx context.Context) error {
	if !b.Own {
		return nil
	}
	return load.InParallel(b.Namespaces, func(i int) error {
		objects := testbed.TenantObjects(b.Namespace(i), b.Accounts[i])
		return cmp.Or(b.Create(ctx, objects[0]), b.Client.Patch(ctx, objects[2], client.RawPatch(types.MergePatchType, []byte(`{"spec":{"external":null}}`))))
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
	if err := load.InParallel(floorItems, func(i int) error {
		items[i] = testbed.NewItem(namespace, load.ItemName(i), "vaults/Floor/items/"+load.ItemName(i))
		return b.Create(ctx, items[i])
	}); err != nil {
		return 0, err
	}

	start := time.Now()
	err = load.InParallel(floorItems, func(i int) error {
		if err := bare.Create(ctx, testbed.NewSecret(namespace, load.ItemName(i), load.Fields()...)); err != nil {
			return err
		}
		items[i].Status.Conditions = []opv1.ItemCondition{{
			Type: opv1.ConditionReady, Status: metav1.ConditionTrue, Reason: opv1.ReasonSynced, LastTransitionTime: metav1.Now(),
		}}
		return bare.Status().Update(ctx, items[i])
	})
	floor := time.Since(start) * time.Duration(b.Items) / floorItems
	for _, kind := range []client.Object{&opv1.OnePasswordItem{}, &corev1.Secret{}} {
		if err == nil {
			err = b.Client.DeleteAllOf(ctx, kind, client.InNamespace(namespace))
		}
	}
	return floor, err
}
