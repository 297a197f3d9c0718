package main

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/standin"
)

// large measures the memory of one of load.Large, through its first sync and a rotation.
func (b *bench) large(ctx context.Context, w load.Workload) error {
	if err := b.install(ctx, w); err != nil {
		return err
	}
	op, err := b.startOperator()
	if err != nil {
		return err
	}
	if err := op.awaitSynced(ctx, w.Items); err != nil {
		return err
	}
	report("First sync, within a second", "%.0f s", time.Since(op.started).Seconds(), noTarget)
	if err := pause(ctx, settleFor); err != nil {
		return err
	}
	if w.Name == "vaults" {
		if err := b.unusedEdits(ctx, op); err != nil {
			return err
		}
	}
	if w.PastQuota {
		return b.memory(ctx, op)
	}
	value, start := rand.Text(), time.Now()
	b.Accounts[0].Set(w.Vault(0), load.ItemName(0), "password", value)
	err = b.AwaitValue(ctx, w.Namespace(0), load.ItemName(0), "password", value)
	report("Edit in Connect to Secret", "%.1f s", time.Since(start).Seconds(), noTarget)
	return errors.Join(err, b.memory(ctx, op))
}

func (b *bench) unusedEdits(ctx context.Context, op *operator) error {
	for i, account := range b.Accounts {
		account.Add(b.Vault(i), standin.NewItem("edited"))
	}
	before, err := op.usage()
	for i := 0; i < 20 && err == nil; i++ {
		for i, account := range b.Accounts {
			account.Set(b.Vault(i), "edited", "password", rand.Text())
		}
		err = pause(ctx, time.Second)
	}
	after, afterErr := op.usage()
	report("20 s of edits of an unused item: CPU", "%.2f s", after.cpuSeconds-before.cpuSeconds, 2)
	return errors.Join(err, afterErr)
}
