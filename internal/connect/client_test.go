package connect_test

import (
	"context"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/testing/standin"
)

type fixture struct {
	*WithT
	server  *standin.Server
	account *standin.Account
	client  *connect.Client
	vault   onepassword.Vault
	summary onepassword.Summary
	dialled []string
}

func newFixture(t *testing.T, config connect.Config) *fixture {
	f := &fixture{WithT: NewWithT(t), server: standin.New()}
	f.account = f.server.NewAccount()
	stored := f.account.Add("Prod", standin.Item{
		Title: "db", Sections: []standin.Section{{ID: "s", Label: "Replica"}},
		Fields: []standin.Field{{ID: "password", Label: "p", Value: "v", Section: standin.Section{ID: "s"}}},
		Files:  []standin.File{{ID: "f", Name: "pem", Content: []byte("content"), ContentPath: "@elsewhere.example/steal"}},
	})
	f.vault, f.summary = onepassword.Vault{ID: stored.Vault.ID, Name: "Prod"}, onepassword.Summary{ID: stored.ID, Title: "db"}
	var err error
	config.URL = "http://connect.example/"
	config.Token, err = credentials.ParseToken([]byte(f.account.Token))
	f.Expect(err).NotTo(HaveOccurred())
	f.client, err = connect.New(config, connect.Hooks{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		f.dialled = append(f.dialled, address)
		return f.server.Dial(ctx, network, address)
	}})
	f.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { f.client.Close(); f.server.Close() })
	return f
}

func TestAnItemAndItsFileAreReadByIDs(t *testing.T) {
	f := newFixture(t, connect.Config{InCluster: true})
	item, err := f.client.Item(t.Context(), f.vault, f.summary)
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(item.Fields).To(ConsistOf(onepassword.Field{ID: "password", Label: "p", Value: "v", Section: onepassword.NewSection("s", "Replica")}))
	f.Expect(f.client.File(t.Context(), item, item.Files[0])).To(BeEquivalentTo("content"))
	f.Expect(f.dialled).To(ConsistOf("connect.example:80"), "one connection, and content_path is not followed")
}

func TestEveryWrongReplyIsAnErrorThatQuotesNothing(t *testing.T) {
	for fault, want := range map[*standin.Fault]string{
		{How: standin.Status, Status: 401}: "401", {How: standin.Status, Status: 502}: "502",
		{How: standin.Hang}: "in time", {How: standin.Drop}: "connection failed", {How: standin.HTML}: "not what Connect sends",
		{How: standin.CutOff}: "", {How: standin.Nulls}: "", {How: standin.Redirect}: "redirects are not followed", {How: standin.Endless}: "larger than",
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, connect.Config{InCluster: true})
			item, err := f.client.Item(t.Context(), f.vault, f.summary)
			f.Expect(err).NotTo(HaveOccurred())
			f.account.Break(*fault)
			_, vaultsErr := f.client.Vaults(t.Context())
			_, listErr := f.client.List(t.Context(), f.vault.ID, nil)
			_, itemErr := f.client.Item(t.Context(), f.vault, f.summary)
			_, fileErr := f.client.File(t.Context(), item, item.Files[0])
			f.Expect([]error{vaultsErr, listErr, itemErr, fileErr}).To(HaveEach(
				MatchError(And(ContainSubstring(want), Not(ContainSubstring("eyJ"))))), string(fault.How))
			f.Expect(f.server.Strays()).To(BeZero())
		})
	}
}

func TestARequestEndsWithItsDeadlineOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, connect.Config{InCluster: true})
		f.account.Break(standin.Fault{How: standin.Hang})
		start := time.Now()
		f.Expect(f.client.Vaults(t.Context())).Error().To(MatchError(connect.ErrTimeout))
		f.Expect(time.Since(start)).To(Equal(connect.DefaultTimeout))

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		f.Expect(f.client.Vaults(ctx)).Error().To(HaveOccurred())
		f.Expect(time.Since(start)).To(Equal(connect.DefaultTimeout + time.Second))
	})
}

// Go reads the proxy variables once, so every other test here marks its server as in the cluster.
func TestOnlyServersOutsideTheClusterHonourHTTPProxy(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://egress.example:3128")
	t.Setenv("NO_PROXY", "nothing.example")
	for want, config := range map[string]connect.Config{
		"egress.example:3128":  {ClusterProxy: "http://cluster.example:8001"},
		"connect.example:80":   {InCluster: true},
		"cluster.example:8001": {InCluster: true, ClusterProxy: "http://cluster.example:8001"},
	} {
		f := newFixture(t, config)
		f.Expect(f.client.Vaults(t.Context())).To(HaveLen(1))
		f.Expect(f.dialled).To(ConsistOf(want))
		f.Expect(http.DefaultClient.Transport).To(BeNil(), "other traffic is not touched")
	}
}

func TestAReplyOfVeryManyEntriesIsRefusedInLittleMemory(t *testing.T) {
	many := func(entry string, count int) string { return "[" + strings.Repeat(entry+",", count) + entry + "]" }
	list := func(f *fixture) error { _, err := f.client.List(t.Context(), f.vault.ID, nil); return err }
	item := func(f *fixture) error { _, err := f.client.Item(t.Context(), f.vault, f.summary); return err }
	vaults := func(f *fixture) error { _, err := f.client.Vaults(t.Context()); return err }
	for _, c := range []struct {
		body, want string
		read       func(*fixture) error
	}{
		{many("{}", 5_000_000), "entries that are not items", list},
		{many(`{"id":"`+standin.NewID()+`"}`, 400_000), "more than 200000 items", list},
		{`{"fields":` + many("{}", 1_300_000) + "}", "more than 100000 values", item},
		{many("{}", 340_000), "more than 100000 values", vaults},
	} {
		f := newFixture(t, connect.Config{InCluster: true})
		f.account.Break(standin.Fault{How: standin.Body, Body: c.body})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f.Expect(c.read(f)).To(MatchError(ContainSubstring(c.want)))
		runtime.ReadMemStats(&after)
		// All that was ever allocated, which unlike the peak does not depend on timing.
		f.Expect(after.TotalAlloc-before.TotalAlloc).To(BeNumerically("<", 150<<20), c.want)
	}
}

func TestItemLists(t *testing.T) {
	const failed = -1
	entry := func(rest string) string { return `{"id":"` + standin.NewID() + `"` + rest + "}" }
	for body, want := range map[string]int{
		"[]": 0, "null\n": 0, "null x": failed, "{}": failed, "[" + entry(""): failed, "[" + entry("") + "}": failed, "[" + entry("") + "]x": failed,
		"[" + entry("") + ",null,{}]\n": 1, "[" + entry(`,"state":"ARCHIVED"`) + "," + entry(`,"state":"DELETED"`) + "]": 0,
		"[" + entry(`,"trashed":true`) + "," + entry(`,"state":"ACTIVE"`) + "]": 1,
	} {
		f := newFixture(t, connect.Config{InCluster: true})
		f.account.Break(standin.Fault{How: standin.Body, Body: body})
		if want == failed {
			f.Expect(f.client.List(t.Context(), f.vault.ID, nil)).Error().To(HaveOccurred(), body)
		} else {
			f.Expect(f.client.List(t.Context(), f.vault.ID, nil)).To(HaveField("Summaries", HaveLen(want)), body)
		}
	}
}
