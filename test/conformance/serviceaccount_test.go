package main

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"
	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
)

// account is the fake SDK with the Delete that only this program may call, and perhaps with a flaw.
type account struct {
	*fakesdk.Account
	// flawed is the assumption that is wrong, and extra how many more requests each write takes.
	flawed *assumption
	extra  int
}

type items struct {
	sdk.ItemsAPI
	*account
}

type vaults struct {
	sdk.VaultsAPI
	*account
}

func (a *account) SignIn(ctx context.Context, token credentials.Token) (*sdk.Client, error) {
	client, err := a.Account.SignIn(ctx, token)
	if err == nil {
		client.ItemsAPI, client.VaultsAPI = items{client.ItemsAPI, a}, vaults{client.VaultsAPI, a}
	}
	return client, err
}

func (i items) Delete(ctx context.Context, vaultID, id string) error {
	return i.Remove(ctx, vaultID, id)
}

func (i items) Get(ctx context.Context, vaultID, id string) (sdk.Item, error) {
	item, err := i.ItemsAPI.Get(ctx, vaultID, id)
	if err != nil && i.flawed == sdkErrorTexts {
		err = errors.New("no such thing in " + scratch)
	}
	return item, err
}

func (i items) Put(ctx context.Context, item sdk.Item) (sdk.Item, error) {
	for range i.extra {
		if _, err := i.ItemsAPI.Get(ctx, item.VaultID, item.ID); err != nil {
			return sdk.Item{}, err
		}
	}
	if i.flawed == putKeepsRest && len(item.Tags) > 0 {
		item.Notes = ""
	}
	return i.ItemsAPI.Put(ctx, item)
}

func (v vaults) List(ctx context.Context, params ...sdk.VaultListParams) ([]sdk.VaultOverview, error) {
	listed, err := v.VaultsAPI.List(ctx, params...)
	for i := 0; v.flawed == vaultMoves && i < len(listed); i++ {
		listed[i].ContentVersion = 1
	}
	return listed, err
}

func newAccount() (*account, options) {
	a := &account{Account: fakesdk.New()}
	a.Titled(scratch, "")
	o := testOptions(map[string]string{"OP_SERVICE_ACCOUNT_TOKEN": a.Token.Reveal(), "VAULT": scratch})
	o.sdk, o.transport, o.wait, o.poll = a, a, 8*time.Second, 2*time.Second
	return a, o
}

// These tests run one after another, since they replace the default client's transport.

func TestAWholeRunWithAServiceAccount(t *testing.T) {
	g := NewWithT(t)
	a, o := newAccount()
	o.withOperator, o.wait, o.poll = true, time.Minute, 10*time.Second
	result := runWith(t, o)
	t.Log(result.text)
	g.Expect(result.err).To(Succeed())
	g.Expect(result.with(holds)).To(And(HaveLen(14), ContainElements(operatorSteps)))
	g.Expect(a.BusiestDay()).To(BeNumerically("<=", maxRequests))
	g.Expect(a.Count(scratch)).To(BeZero())
}

func TestTheFlawsOfAServiceAccount(t *testing.T) {
	for _, flawed := range []*assumption{sdkErrorTexts, vaultMoves, putKeepsRest} {
		a, o := newAccount()
		a.flawed = flawed
		result := runWith(t, o)
		NewWithT(t).Expect(result.with(fails)).To(ConsistOf(flawed), result.text)
		NewWithT(t).Expect(result.text).NotTo(ContainSubstring(scratch))
	}
}

func TestTheLimitOfRequestsLeavesRoomToCleanUp(t *testing.T) {
	g := NewWithT(t)
	a, o := newAccount()
	a.extra = 40
	result := runWith(t, o)
	g.Expect(result.err).To(Succeed(), result.text)
	g.Expect(result.text).To(ContainSubstring("has used its requests"))
	g.Expect(a.BusiestDay()).To(BeNumerically("~", maxRequests-forCleanup/2, forCleanup/2))
	g.Expect(a.Count(scratch)).To(BeZero())
}

func TestAReadOnlyServiceAccount(t *testing.T) {
	a, o := newAccount()
	a.SetFault(func(call string, _ int) int {
		if call == fakesdk.Create {
			return http.StatusForbidden
		}
		return http.StatusOK
	})
	NewWithT(t).Expect(runWith(t, o).with(holds)).To(ConsistOf(readOnlyGets403))
}
