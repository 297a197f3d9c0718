package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// settleFor covers the second listing of each vault, and Events that are still being sent.
const settleFor = 12 * time.Second

func (b *bench) connectRequests() float64 {
	total := 0
	for _, account := range slices.Compact(slices.Clone(b.Accounts)) {
		total += account.Requests().Total()
	}
	return float64(total)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (b *bench) measure(ctx context.Context, floor time.Duration) error {
	op, err := b.startOperator()
	if err != nil {
		return err
	}
	steps := []func(context.Context, *operator) error{b.idleMinute, b.edits, b.memory, b.restart}
	if b.firstSyncOnly {
		steps = steps[2:3]
	}
	for _, step := range slices.Insert(steps, 0, func(ctx context.Context, op *operator) error { return b.firstSync(ctx, op, floor) }) {
		if err := step(ctx, op); err != nil {
			text := op.Log.String()
			return fmt.Errorf("%w\nThe end of the operator's log:\n%s", err, text[max(0, len(text)-2000):])
		}
	}
	return nil
}

func (b *bench) firstSync(ctx context.Context, op *operator, floor time.Duration) error {
	var meanwhile errgroup.Group
	if b.profiles != "" {
		meanwhile.Go(func() error {
			return op.profile(ctx, fmt.Sprintf("profile?seconds=%.0f", max(1, 1.5*floor.Seconds())), filepath.Join(b.profiles, b.name+"-cpu.pprof"))
		})
	}
	for i := 0; b.Own && i < b.Namespaces; i++ {
		// In turn, since asking for all at once would take from the API server what is being measured.
		if err := b.SetAvailable(ctx, b.Namespace(i), "main-connect", 1); err != nil {
			return err
		}
	}
	if err := op.awaitSynced(ctx, b.Items); err != nil {
		return err
	}
	requests := b.connectRequests()
	usage, err := op.usage()
	// The API server's own record of the last status write leaves out how often the metrics were asked.
	writes, auditErr := op.audit.Requests(func(r testbed.Request) bool { return r.Resource() == "onepassworditems/status" })
	if auditErr != nil || len(writes) < b.Items {
		return errors.Join(auditErr, errors.New("the audit log lacks the status writes"))
	}
	took := slices.MaxFunc(writes, func(a, b testbed.Request) int { return a.Answered.Compare(b.Answered) }).Answered.Sub(op.started)
	report("Floor", "%.1f s", floor.Seconds(), noTarget)
	report("First status write, from process start", "%.1f s", writes[0].Answered.Sub(op.started).Seconds(), noTarget)
	report("First sync, from process start", "%.1f s", took.Seconds(), noTarget)
	report("First sync, over the floor", "%.2f x", took.Seconds()/floor.Seconds(), map[bool]float64{false: 1.4, true: noTarget}[b.Own])
	report("First sync: the operator's CPU", "%.1f s", usage.cpuSeconds, noTarget)
	report("First sync: Connect requests", "%.0f", requests, b.baseOnly(1100))
	err = errors.Join(err, meanwhile.Wait(), b.checkReady(ctx))
	reconciles, countErr := op.reconciles(ctx)
	report("First sync: reconciles for each item", "%.2f", reconciles/float64(b.Items), map[bool]float64{false: 2.2, true: noTarget}[b.Own])
	return errors.Join(err, countErr)
}

// checkReady holds the operator's own count against the API server.
func (b *bench) checkReady(ctx context.Context) error {
	ready := 0
	for i := range b.Namespaces {
		var items opv1.OnePasswordItemList
		if err := b.Client.List(ctx, &items, client.InNamespace(b.Namespace(i))); err != nil {
			return err
		}
		for _, item := range items.Items {
			if item.Status.Ready().Reason == opv1.ReasonSynced {
				ready++
			}
		}
	}
	if ready != b.Items {
		return fmt.Errorf("only %d of %d items are Ready", ready, b.Items)
	}
	return nil
}

func (b *bench) idleMinute(ctx context.Context, op *operator) error {
	if err := pause(ctx, settleFor); err != nil {
		return err
	}
	audit, requests, logged := b.Audit(), b.connectRequests(), len(op.Log.String())
	before, beforeErr := op.usage()
	var pauseErr error
	if b.profiles == "" {
		pauseErr = pause(ctx, b.idle)
	} else {
		pauseErr = op.profile(ctx, fmt.Sprintf("profile?seconds=%.0f", b.idle.Seconds()), filepath.Join(b.profiles, b.name+"-idle.pprof"))
	}
	after, afterErr := op.usage()
	made, err := audit.Requests(func(r testbed.Request) bool { return !r.Routine() })

	minutes := b.idle.Minutes()
	report("Idle: Connect requests a minute", "%.0f", (b.connectRequests()-requests)/minutes, b.baseOnly(40))
	report("Idle: Kubernetes requests a minute", "%.0f", float64(len(made))/minutes, 0)
	report("Idle: CPU seconds a minute", "%.2f", (after.cpuSeconds-before.cpuSeconds)/minutes, map[bool]float64{false: 0.3, true: noTarget}[b.Own])
	report("Idle: bytes logged", "%.0f", float64(len(op.Log.String())-logged), 0)
	return errors.Join(beforeErr, pauseErr, afterErr, err)
}

// edits makes each edit as the last arrives, on the same connection. That is just after a poll, the worst time.
func (b *bench) edits(ctx context.Context, _ *operator) error {
	var worst time.Duration
	for n := range 5 {
		i, value, start := n*b.Namespaces, rand.Text(), time.Now()
		b.Accounts[0].Set(b.Vault(i), load.ItemName(i), "password", value)
		if err := b.AwaitValue(ctx, b.Namespace(i), load.ItemName(i), "password", value); err != nil {
			return err
		}
		worst = max(worst, time.Since(start))
	}
	report("Edit in Connect to Secret, worst of 5", "%.2f s", worst.Seconds(), 5.5)
	return nil
}

func (b *bench) memory(ctx context.Context, op *operator) error {
	usage, err := op.usage()
	report("Peak resident memory", "%.1f MiB", usage.peakMiB, cmp.Or(b.TargetMiB, noTarget))
	for _, name := range []string{"heap", "goroutine"} {
		if b.profiles != "" {
			err = cmp.Or(err, op.profile(ctx, name+"?gc=1", filepath.Join(b.profiles, b.name+"-"+name+".pprof")))
		}
	}
	if err == nil && usage.peakMiB > op.limitMiB {
		err = fmt.Errorf("that is over the shipped memory limit of %.0f MiB", op.limitMiB)
	}
	return err
}

func (b *bench) restart(ctx context.Context, old *operator) error {
	if err := errors.Join(pause(ctx, time.Second), old.Stop()); err != nil {
		return err
	}
	op, err := b.startOperator()
	if err != nil {
		return err
	}
	// Each Secret is read once, after which the operator has nothing left to find.
	if err := testbed.Await(ctx, 10*time.Minute, "the restarted operator to read each Secret", func() (bool, error) {
		reads, err := op.audit.Requests(func(r testbed.Request) bool { return r.Verb == "get" && r.Resource() == "secrets" })
		return len(reads) >= b.Items, errors.Join(err, pause(ctx, 200*time.Millisecond))
	}); err != nil {
		return err
	}
	took := time.Since(op.started)
	pauseErr := pause(ctx, settleFor)
	// The Event in the operator's own namespace is that of taking the lease.
	writes, auditErr := op.audit.Requests(func(r testbed.Request) bool { return r.Writes() && r.Object.Namespace != testbed.OperatorNamespace })
	usage, err := op.usage()
	report("Restart: all Secrets checked after", "%.1f s", took.Seconds(), noTarget)
	report("Restart: writes", "%.0f", float64(len(writes)), 0)
	report("Restart: peak resident memory", "%.1f MiB", usage.peakMiB, cmp.Or(b.TargetMiB, noTarget))
	return errors.Join(pauseErr, auditErr, err)
}
