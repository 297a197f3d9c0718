package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/testing/load"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const teamCount, itemsPerTeam, copiedName = 200, 10, "registry"

func teamName(i int) string { return fmt.Sprint("team-", i) }

func (b *bench) teams(ctx context.Context) error {
	account := b.connect.NewAccount()
	b.Installation = &load.Installation{Workload: load.Workload{TargetMiB: 120}, Accounts: []*standin.Account{account}}
	b.env = append(b.env, "ALLOWED_CONNECT_HOSTS=127.0.0.1")
	if err := b.installTeams(ctx, account); err != nil {
		return err
	}
	op, err := b.startOperator()
	if err != nil {
		return err
	}
	if err := cmp.Or(op.awaitSynced(ctx, teamCount*(itemsPerTeam+1)+1), pause(ctx, settleFor)); err != nil {
		return err
	}
	// Each vault's first periodic list comes early, so that they are spread.
	if err := pause(ctx, time.Minute); err != nil {
		return err
	}
	before := b.connectRequests()
	if err := pause(ctx, b.idle); err != nil {
		return err
	}
	report("Idle: Connect requests beyond the lists", "%.0f", (b.connectRequests()-before)/b.idle.Minutes()-(teamCount+1), 40)

	var worst time.Duration
	for range 3 {
		took, err := b.rotateCopies(ctx, account)
		if err != nil {
			return err
		}
		worst = max(worst, took)
	}
	report("Edit to the last copy, worst of 3", "%.1f s", worst.Seconds(), (settings.DefaultInterval + 3*time.Second).Seconds())
	return b.memory(ctx, op)
}

func (b *bench) installTeams(ctx context.Context, account *standin.Account) error {
	teams := opv1.NamespaceSelection{Namespaces: []string{"team-*"}}
	account.Add("Common", standin.NewItem(copiedName, load.Fields()...))
	original := testbed.NewItem(testbed.OperatorNamespace, copiedName, "op://Common/"+copiedName)
	original.Spec.CopyTo = &teams
	return cmp.Or(load.InParallel(teamCount, func(i int) error {
		team := teamName(i)
		err := b.Create(ctx, testbed.NewNamespace(team), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: "default"}})
		for n := 0; n < itemsPerTeam && err == nil; n++ {
			account.Add(team, standin.NewItem(load.ItemName(n), load.Fields()...))
			err = b.Create(ctx, testbed.NewItem(team, load.ItemName(n), "op://"+team+"/"+load.ItemName(n)))
		}
		return err
	}), b.Create(ctx, original, testbed.NewSecret(testbed.OperatorNamespace, "onepassword-token", "token", account.Token), &opv1.SecretsCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: testbed.OperatorNamespace, Name: "default"},
		Spec: opv1.SecretsClusterSpec{External: &opv1.ExternalSpec{URL: b.connect.URL}, ShareWith: &opv1.ShareWith{Rules: []opv1.AccessRule{
			{NamespaceSelection: teams, Vaults: []string{opv1.NamespaceVariable}}, {NamespaceSelection: teams, Vaults: []string{"Common"}, Items: []string{"registry*"}},
		}}},
	}))
}

// rotateCopies edits the copied item just after a poll, and returns the time until the last write of a Secret.
func (b *bench) rotateCopies(ctx context.Context, account *standin.Account) (time.Duration, error) {
	polls := account.Requests()[standin.ListVaults]
	if err := testbed.Await(ctx, time.Minute, "a poll", func() (bool, error) { return account.Requests()[standin.ListVaults] > polls, nil }); err != nil {
		return 0, err
	}
	audit, began := b.Audit(), time.Now()
	account.Set("Common", copiedName, "password", standin.NewID())
	var last time.Time
	err := testbed.Await(ctx, time.Minute, "every copy", func() (bool, error) {
		err := pause(ctx, time.Second)
		writes, auditErr := audit.Requests(func(r testbed.Request) bool {
			return r.Writes() && r.Resource() == "secrets" && r.Object.Name == copiedName
		})
		if len(writes) > 0 {
			last = writes[len(writes)-1].Answered
		}
		return len(writes) > teamCount, cmp.Or(err, auditErr)
	})
	return last.Sub(began), err
}
