package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// awaitRollouts waits until each of the busy tenant's Deployments has rolled, and returns how many did so twice.
func (t *tenants) awaitRollouts(ctx context.Context, thenWait time.Duration) (twice int, _ error) {
	var all appsv1.DeploymentList
	list := func() error { return t.Client.List(ctx, &all, client.InNamespace(busy)) }
	err := cmp.Or(testbed.Await(ctx, 5*time.Minute, "the rollouts", func() (bool, error) {
		err := cmp.Or(pause(ctx, time.Second), list())
		return !slices.ContainsFunc(all.Items, func(d appsv1.Deployment) bool { return d.Generation == 1 }), err
	}), pause(ctx, thenWait), list())
	return len(slices.DeleteFunc(all.Items, func(d appsv1.Deployment) bool { return d.Generation == 2 })), err
}

func (b *bench) manyRollouts(ctx context.Context) error {
	t, err := b.twoTenants(ctx, noise{items: 1, deployments: 500, spec: ownItem})
	if err != nil {
		return err
	}
	audit := b.Audit()
	t.editAll(1)
	_, err = t.awaitRollouts(ctx, settleFor)
	made, auditErr := audit.Requests(func(r testbed.Request) bool { return !r.Routine() })
	report("API requests", "%.0f", float64(len(made)), 1600)
	report("Of them conflicts", "%.0f", float64(len(slices.DeleteFunc(made, func(r testbed.Request) bool { return r.Response.Code != http.StatusConflict }))), noTarget)
	return cmp.Or(err, auditErr)
}

func (b *bench) pairs(ctx context.Context) error {
	const items, deployments = 2000, 100
	t, err := b.twoTenants(ctx, noise{items: items, spec: ownItem, sameConnection: true})
	if err = cmp.Or(err, load.InParallel(deployments, func(i int) error {
		web := load.NewDeployment(busy, fmt.Sprint("web-", i), 0, load.ItemName(i))
		pod := &web.Spec.Template.Spec
		pod.InitContainers = load.NewDeployment(busy, "", 0, load.ItemName(deployments+i)).Spec.Template.Spec.Containers
		pod.InitContainers[0].Name = "init"
		return b.Create(ctx, web)
	})); err != nil {
		return err
	}
	t.editAll(items)
	// By then every item has been read.
	twice, err := t.awaitRollouts(ctx, 30*time.Second)
	report("Deployments that rolled twice", "%.0f", float64(twice), 0)
	return err
}
