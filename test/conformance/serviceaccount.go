package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/gateway"
)

// A run makes at most maxRequests to 1Password, of which the last are kept for removing its items.
const maxRequests, forCleanup = 100, 8

// serviceAccount is a target. It has the real gateway in this process, which shares its sign-in.
type serviceAccount struct {
	gateway.SDK
	client    *sdk.Client
	settings  connect.Config
	transport http.RoundTripper
	requests  atomic.Int32
	stop      func()
}

// limitKey marks the calls that do not come from the gateway, and has their limit.
type limitKey struct{}

func within(ctx context.Context, limit int32) context.Context {
	// A context that ends would damage the SDK's core.
	return context.WithValue(context.WithoutCancel(ctx), limitKey{}, limit)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func openServiceAccount(ctx context.Context, token credentials.Token, o options) (*serviceAccount, error) {
	a, others := &serviceAccount{SDK: o.sdk, transport: o.transport}, http.DefaultClient.Transport
	// The SDK knows no other client.
	http.DefaultClient.Transport = roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Context().Value(limitKey{}) == nil {
			return others.RoundTrip(request)
		}
		return a.RoundTrip(request)
	})
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	a.stop = func() {
		cancel()
		http.DefaultClient.Transport = others
	}
	var err error
	if a.client, err = o.sdk.SignIn(within(ctx, maxRequests), token); err != nil {
		a.stop()
		return nil, finding("the service account cannot sign in; check the token, and the route to 1Password")
	}
	a.settings = connect.LocalGateway("", token)
	a.settings.URL, err = gateway.Serve(ctx, gateway.Options{
		ServiceAccount: token, ClientToken: a.settings.Token, SDK: a, Transport: a, PollInterval: o.poll,
		// RoundTrip has the real limit. This one would only slow the run down.
		DailyRequests: 1e6,
	})
	return a, err
}

// SignIn implements gateway.SDK.
func (a *serviceAccount) SignIn(context.Context, credentials.Token) (*sdk.Client, error) {
	return a.client, nil
}

// RoundTrip counts each request. It gives a status in place of an error, which would damage the SDK's core.
func (a *serviceAccount) RoundTrip(request *http.Request) (*http.Response, error) {
	limit, isOwn := request.Context().Value(limitKey{}).(int32)
	if !isOwn {
		limit = maxRequests - forCleanup
	}
	refusal := &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{}, Body: http.NoBody, Request: request}
	if a.requests.Add(1) > limit {
		a.requests.Add(-1)
		return refusal, nil
	}
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		refusal.StatusCode = http.StatusServiceUnavailable
		return refusal, nil //nolint:nilerr // See above.
	}
	return response, nil
}

func (a *serviceAccount) config() connect.Config { return a.settings }
func (a *serviceAccount) close()                 { a.stop() }

func (a *serviceAccount) describe() string {
	return fmt.Sprintf("Conformance of a service account, with %d requests to 1Password", a.requests.Load())
}

// explain drops the SDK's own text, which may quote an item.
func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "rate limit"):
		return errBudget
	}
	return finding("a call of the SDK has failed")
}

func (a *serviceAccount) create(ctx context.Context, vaultID, title string, _ bool) (string, error) {
	item, err := a.client.Items().Create(within(ctx, maxRequests-forCleanup), sdk.ItemCreateParams{
		Category: sdk.ItemCategoryServer, VaultID: vaultID, Title: title, Notes: new("Safe to delete."),
		Sections: []sdk.ItemSection{{ID: "details", Title: "Details"}},
		Fields: []sdk.ItemField{
			{ID: "password", Title: "password", FieldType: sdk.ItemFieldTypeConcealed, Value: rand.Text()},
			{ID: "other", Title: "other", FieldType: sdk.ItemFieldTypeEmail, Value: "a@example.com", SectionID: new("details")},
		},
	})
	return item.ID, explain(err)
}

func (a *serviceAccount) setPassword(ctx context.Context, vaultID, id, value string) error {
	ctx = within(ctx, maxRequests-forCleanup)
	item, err := a.client.Items().Get(ctx, vaultID, id)
	if err != nil {
		return explain(err)
	}
	item.Fields = slices.Clone(item.Fields)
	for i, field := range item.Fields {
		if field.ID == "password" {
			item.Fields[i].Value = value
		}
		// Put refuses the empty ID that Get gives.
		if field.SectionID != nil && *field.SectionID == "" {
			item.Fields[i].SectionID = nil
		}
	}
	_, err = a.client.Items().Put(ctx, item)
	return explain(err)
}

func (a *serviceAccount) remove(ctx context.Context, vaultID, id string) error {
	return explain(a.client.Items().Delete(within(ctx, maxRequests), vaultID, id))
}

func (a *serviceAccount) shape(ctx context.Context, vaultID, id string) ([]string, error) {
	item, err := a.client.Items().Get(within(ctx, maxRequests-forCleanup), vaultID, id)
	parts := []string{string(item.Category)}
	for _, field := range item.Fields {
		parts = append(parts, field.ID+" "+string(field.FieldType))
	}
	return parts, explain(err)
}

func (a *serviceAccount) list(ctx context.Context, vaultID string) (map[string]string, error) {
	items, err := a.client.Items().List(within(ctx, maxRequests), vaultID)
	titles := map[string]string{}
	for _, item := range items {
		titles[item.ID] = item.Title
	}
	return titles, explain(err)
}

func (a *serviceAccount) checkOwn(ctx context.Context, t *trial, _ string) {
	_, err := a.client.Items().Get(within(ctx, maxRequests-forCleanup), t.vault.ID, strings.ToLower(rand.Text()))
	if isBudget(explain(err)) {
		t.judge(sdkErrorTexts, errBudget)
		return
	}
	// The gateway looks for these words.
	t.judge(sdkErrorTexts, unless(err != nil && strings.Contains(err.Error(), "couldn't be found"), "it has another text"))
}
