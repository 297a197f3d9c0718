package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	stagedApps   = 1000
	trialTimeout = 30 * time.Second
)

// Each restart is a generation of an application's Deployment.
const (
	original int64 = iota + 1
	withWrongValue
	restored
	withRightValue
)

// manyTrials has a script give all applications of a namespace a wrong password, and then a right one.
func (b *bench) manyTrials(ctx context.Context) error {
	changes := &opv1.Changes{Strategy: opv1.StrategyStaged, Timeout: &metav1.Duration{Duration: trialTimeout}}
	t, err := b.twoTenants(ctx, noise{items: stagedApps, spec: ownItem, changes: changes})
	if err != nil {
		return err
	}
	err = load.InParallel(stagedApps, func(i int) error {
		web := load.NewDeployment(busy, fmt.Sprint("web-", i), 0, load.ItemName(i))
		web.Spec.Paused, web.Spec.Replicas = false, new(int32(1))
		return b.Create(ctx, web)
	})
	if err != nil {
		return err
	}
	if err := t.runDeploymentsUntil(ctx, original); err != nil {
		return err
	}

	first, err := t.passwords(ctx)
	if err != nil {
		return err
	}
	before, beforeErr := t.op.usage()
	for _, stage := range []struct {
		name       string
		edits      int
		generation int64
	}{
		{"Wrong edits to the last trial", stagedApps, withWrongValue},
		{"From then to the last undo", 0, restored},
		{"Right edits to the last trial", stagedApps, withRightValue},
	} {
		start := time.Now()
		t.editAll(stage.edits)
		if err := t.runDeploymentsUntil(ctx, stage.generation); err != nil {
			return err
		}
		report(stage.name, "%.0f s", time.Since(start).Seconds(), noTarget)
		if stage.generation != restored {
			continue
		}
		now, err := t.passwords(ctx)
		if err != nil {
			return err
		}
		if !slices.Equal(now, first) {
			return errors.New("a Secret does not have its first password back")
		}
	}
	after, afterErr := t.op.usage()
	report("CPU time", "%.0f s", after.cpuSeconds-before.cpuSeconds, noTarget)
	report("Peak resident memory", "%.0f MiB", after.peakMiB, t.op.limitMiB)
	return cmp.Or(beforeErr, afterErr)
}

// passwords returns those in the busy tenant's Secrets.
func (t *tenants) passwords(ctx context.Context) ([]string, error) {
	all := make([]string, stagedApps)
	err := load.InParallel(stagedApps, func(i int) error {
		data, err := t.Data(ctx, busy, load.ItemName(i))
		all[i] = data["password"]
		return err
	})
	return all, err
}

// runDeploymentsUntil stands in for the controller of the busy tenant's Deployments, until all have some generation.
func (t *tenants) runDeploymentsUntil(ctx context.Context, generation int64) error {
	return testbed.Await(ctx, 10*time.Minute, fmt.Sprint("generation ", generation), func() (bool, error) {
		var all appsv1.DeploymentList
		if err := cmp.Or(pause(ctx, time.Second), t.Client.List(ctx, &all, client.InNamespace(busy))); err != nil {
			return false, err
		}
		done := true
		for _, web := range all.Items {
			if web.Generation > generation {
				return false, fmt.Errorf("%s was restarted too often", web.Name)
			}
			done = done && web.Generation == generation
		}
		return done, load.InParallel(len(all.Items), func(i int) error { return t.reportPods(ctx, &all.Items[i]) })
	})
}

// reportPods leaves the old pod running beside a new one that has the wrong value.
func (t *tenants) reportPods(ctx context.Context, web *appsv1.Deployment) error {
	if web.Status.ObservedGeneration == web.Generation {
		return nil
	}
	patch := client.MergeFrom(web.DeepCopy())
	web.Status = appsv1.DeploymentStatus{
		ObservedGeneration: web.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
	}
	if web.Generation == withWrongValue {
		web.Status.Replicas = 2
	}
	return t.Client.Status().Patch(ctx, web, patch)
}
