package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/gateway"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// scaledPoll stands for the default poll interval, so that a day takes five minutes.
const scaledPoll = time.Second

// serviceAccount counts the calls that a real gateway makes to a fake SDK, for 1,000 items in 10 vaults.
func (b *bench) serviceAccount(ctx context.Context) error {
	const namespace, items, vaults = "tenant", 1000, 10
	account := fakesdk.New()
	account.SetLimits(1e6, 1e6)
	if err := errors.Join(b.Create(ctx, testbed.NewNamespace(namespace), testbed.NewSecret(namespace, "onepassword-token", "token", account.Token.Reveal()),
		&opv1.SecretsCluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"},
			Spec:       opv1.SecretsClusterSpec{ServiceAccount: &opv1.ServiceAccountSpec{}, RefreshInterval: &metav1.Duration{Duration: scaledPoll}},
		}), load.InParallel(items, func(i int) error {
		account.Add(fmt.Sprint(i%vaults), fakesdk.NewItem(load.ItemName(i), "password", rand.Text()))
		return b.Create(ctx, testbed.NewItem(namespace, load.ItemName(i), fmt.Sprintf("op://%d/%s", i%vaults, load.ItemName(i))))
	})); err != nil {
		return err
	}
	op, err := b.startOperator()
	if err != nil {
		return err
	}
	// The Deployment comes after the Secret.
	if err := b.SetAvailable(ctx, namespace, "main-connect", 0); err != nil {
		return err
	}
	mounted, secretErr := b.Data(ctx, namespace, "main-connect")
	clientToken, tokenErr := credentials.ParseToken([]byte(mounted[infra.ClientTokenKey]))
	g, err := gateway.New(gateway.Options{
		ServiceAccount: account.Token, ClientToken: clientToken, SDK: account, Transport: account, PollInterval: scaledPoll * 9 / 10, DailyRequests: 1e6,
	})
	b.connect.Route("main-connect."+namespace+".svc", g)
	if err := errors.Join(secretErr, tokenErr, err, b.SetAvailable(ctx, namespace, "main-connect", 1), op.awaitSynced(ctx, items)); err != nil {
		return err
	}
	report("First sync: SDK calls, with its polls", "%.0f", float64(fakesdk.Total(account.TakeCalls())), 60)

	if err := pause(ctx, 24*time.Hour/wire.DefaultPollInterval*scaledPoll); err != nil {
		return err
	}
	report("An idle day: SDK calls", "%.0f", float64(fakesdk.Total(account.TakeCalls())), 300)

	account.Set("0", load.ItemName(0), "rotated")
	err = b.AwaitValue(ctx, namespace, load.ItemName(0), "password", "rotated")
	calls := account.TakeCalls()
	report("A rotation: SDK calls beside the polls", "%.0f", float64(fakesdk.Total(calls)-calls[fakesdk.ListVaults]), noTarget)
	return err
}
