package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"regexp"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// This file runs the built operator on a control plane of its own. That gets a made-up token, and reaches the target through
// a proxy in this process. So the real token is never on disk, and nothing that outlives a kill can use it.

const namespace = "conformance"

type cluster struct {
	*trial
	*testbed.ControlPlane
}

func (t *trial) checkOperator(ctx context.Context) {
	if t.main == "" || ctx.Err() != nil {
		return
	}
	t.say("Running the operator.")
	plane, err := testbed.Start()
	if err == nil {
		defer func() { _ = plane.Stop() }()
		c := cluster{t, plane}
		var stop func()
		if stop, err = c.start(ctx); stop != nil {
			defer stop()
		}
		if err == nil {
			c.checkReads(ctx)
			c.checkWrites(ctx)
		}
	}
	for i := 0; err != nil && i < len(operatorSteps); i++ {
		t.skip(operatorSteps[i], "the test control plane has not started; make demo shows why")
	}
}

// start runs the operator with a SecretsCluster for the scratch vault alone.
func (c cluster) start(ctx context.Context) (stop func(), _ error) {
	proxy := httptest.NewServer(http.HandlerFunc(c.forward))
	token, spec := standin.NewToken(time.Time{}), fmt.Sprintf("external: {url: %q}", proxy.URL)
	if c.config().Gateway {
		token, spec = fakesdk.NewToken("my.1password.com"), "serviceAccount: {}"
	}
	if err := errors.Join(c.Install(), c.Create(ctx, testbed.NewNamespace(namespace))); err != nil {
		return proxy.Close, err
	}
	operator, err := c.StartOperator(testbed.Operator{
		Args: []string{"--cluster-proxy=" + proxy.URL, "--allowed-connect-hosts=127.0.0.1"},
		Env:  []string{"RELATED_IMAGE_GATEWAY=unused"},
	})
	if err != nil {
		return proxy.Close, err
	}
	stop = func() {
		_ = operator.Stop()
		proxy.Close()
	}
	err = errors.Join(c.Create(ctx, testbed.NewSecret(namespace, "onepassword-token", "token", token)),
		c.apply(opv1.KindSecretsCluster, "main", "refreshInterval: 1s, defaultVault: "+c.vault.ID+
			", vaults: [$(VAULT)], writableVaults: [$(VAULT)], "+spec))
	if err == nil && c.config().Gateway {
		err = c.SetAvailable(ctx, namespace, "main-connect", 1)
	}
	return stop, err
}

// forward swaps the operator's token for the real one, and lets no request reach another vault.
func (c cluster) forward(w http.ResponseWriter, r *http.Request) {
	secret, key := "onepassword-token", "token"
	if c.config().Gateway {
		secret, key = "main-connect", infra.ClientTokenKey
	}
	// Without it, no token is right.
	data, _ := c.Data(r.Context(), namespace, secret)
	known := data[key] != "" && r.Header.Get("Authorization") == "Bearer "+data[key]
	inVault := regexp.MustCompile(`^/v1/vaults(/` + c.vault.ID + `/items(/\w+)?)?$`).MatchString(r.URL.Path)
	if r.URL.Path != "/health" && (!known || !inVault) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	// The client has accepted it.
	base, _ := connect.ParseURL(c.config().URL)
	(&httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(base)
			if known {
				p.Out.Header.Set("Authorization", "Bearer "+c.config().Token.Reveal())
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}).ServeHTTP(w, r)
}

func (c cluster) apply(kind, name, spec string) error {
	manifest := fmt.Sprintf("{apiVersion: onepassword.com/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
	_, err := c.Kubectl(manifest, "apply", "-n", namespace, "-f", "-")
	return err
}

var plainReason = regexp.MustCompile(`^[A-Za-z]{1,40}$`)

// expect waits for a condition. If that does not come, it gives the reason of an object, whose message may have names.
func (c cluster) expect(ctx context.Context, object string, done func() bool) error {
	err := testbed.Await(ctx, 2*c.wait, "", func() (bool, error) { return done(), nil })
	if err == nil {
		return nil
	}
	reason, _ := c.Kubectl("", "get", "-n", namespace, object, "-o=jsonpath={.status.conditions[0].reason}")
	if reason == opv1.ReasonRateLimited {
		return errBudget
	}
	reason = plainReason.FindString(strings.TrimSpace(reason))
	return finding(fmt.Sprintf("it did not happen in time, and the reason is %q", reason))
}

func (c cluster) secretValue(ctx context.Context, name, key string) string {
	// A missing Secret has no value.
	data, _ := c.Data(ctx, namespace, name)
	return data[key]
}

func (c cluster) checkReads(ctx context.Context) {
	item, err := c.client.Item(ctx, c.vault, onepassword.Summary{ID: c.main})
	if err == nil {
		err = c.apply(opv1.KindOnePasswordItem, "read", "itemPath: op://$(VAULT)/"+item.Title)
	}
	if err == nil {
		err = c.expect(ctx, "opi/read", func() bool { return c.secretValue(ctx, "read", "password") == valueOf(item, "password") })
	}
	if c.judge(operatorSyncs, err); err != nil {
		return
	}
	value := rand.Text()
	if c.editPassword(ctx, c.main, value) != nil {
		return
	}
	err = c.expect(ctx, "opi/read", func() bool { return c.secretValue(ctx, "read", "password") == value })
	c.judge(operatorFollows, err)
}

// checkWrites has an item read what a push writes, so that only the operator makes requests.
func (c cluster) checkWrites(ctx context.Context) {
	path, value := "itemPath: op://$(VAULT)/"+newTitle(), rand.Text()
	push := &opv1.OnePasswordPush{}
	isSynced := func() bool {
		err := c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "write"}, push)
		return err == nil && push.Status.Ready().Reason == opv1.ReasonSynced
	}
	err := errors.Join(c.Create(ctx, testbed.NewSecret(namespace, "source", "copied", value)),
		c.apply(opv1.KindOnePasswordPush, "write", path+", secretName: source, generate: {made: {}}"))
	if err == nil {
		err = c.expect(ctx, "oppush/write", isSynced)
	}
	if push.Status.ItemID != "" {
		c.created = append(c.created, push.Status.ItemID)
	}
	if err == nil {
		err = c.apply(opv1.KindOnePasswordItem, "back", path)
	}
	if err == nil {
		err = c.expect(ctx, "opi/back", func() bool { return c.secretValue(ctx, "back", "copied") == value })
	}
	first := c.secretValue(ctx, "back", "made")
	if err == nil {
		err = unless(first != "", "the generated value is missing")
	}
	if c.judge(operatorPushes, err); err != nil {
		return
	}
	_, err = c.Kubectl("", "annotate", "-n", namespace, "oppush/write", opv1.AnnotationRotate+"=now")
	if err == nil {
		err = c.expect(ctx, "oppush/write", func() bool { return c.secretValue(ctx, "back", "made") != first && isSynced() })
	}
	c.judge(operatorRotates, err)
}
