package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func TestTheAssumptionsAreThoseOfTheManual(t *testing.T) {
	g := NewWithT(t)
	page, err := os.ReadFile(testbed.Path("docs", "contributing", "verification.md"))
	g.Expect(err).NotTo(HaveOccurred())
	rows := []string{"| Assumption | If it is wrong |\n|---|---|\n"}
	for _, a := range assumptions {
		rows = append(rows, fmt.Sprintf("| %s | %s |\n", a.text, a.ifWrong))
	}
	g.Expect(string(page)).To(HaveSuffix(strings.Join(rows, "")))
}

func TestAWholeRunAgainstTheStandIn(t *testing.T) {
	g, s := NewWithT(t), newServer(t, flawless)
	s.SetWrites(standin.Writes{ShowsAfter: 200 * time.Millisecond})
	s.Add(scratch, standin.NewItem(newTitle(), "left", "by a run that was killed"))
	o := s.options()
	o.withOperator, o.wait = true, 30*time.Second
	result := runWith(t, o)
	t.Log(result.text)
	g.Expect(result.err).To(Succeed())
	g.Expect(result.with(holds)).To(And(HaveLen(17), ContainElements(operatorSteps)))
	g.Expect(s.titles(g)).To(BeEmpty())
	g.Expect(runWith(t, s.options()).err).To(Succeed(), "the vault is empty again")
}

// after changes an item once a request has written it.
func after(method string, change func(*standin.Item)) flaw {
	return func(e *exchange) (int, string) {
		status, body := e.next()
		if e.is(method, anItem) && status == http.StatusOK {
			e.account.Edit(scratch, path.Base(e.URL.Path), change)
		}
		return status, body
	}
}

func refusing(status int, when func(*exchange) bool) flaw {
	return func(e *exchange) (int, string) {
		if when(e) {
			// A careless proxy might repeat all of the request.
			return status, fmt.Sprint(e.Header, e.URL, e.body, scratch)
		}
		return e.next()
	}
}

var flaws = map[*assumption]flaw{
	healthNamesLink: replying("/health", `"(sync|1Password)"`, `"other"`),
	vaultMoves:      replying("/vaults", `"contentVersion":\d+`, `"contentVersion":1`),
	itemMoves:       replying(aList, `"version":\d+,|,"updatedAt":"[^"]*"`, ""),
	tagsShow:        replying(aList, `"tags":\[[^]]*\],`, ""),
	editorIsAnID:    replying(anItem, `UUUU+`, "someone@example.com"),
	createdAtStays:  after(http.MethodPut, func(i *standin.Item) { i.CreatedAt = time.Now() }),
	putKeepsRest:    after(http.MethodPut, func(i *standin.Item) { i.Sections = nil }),
	patchKeepsRest: after(http.MethodPatch, func(i *standin.Item) {
		if i.Category != "LOGIN" {
			i.URLs = append(i.URLs, standin.URL{Href: "https://example.org"})
		}
	}),
	patchAdds:       refusing(http.StatusBadRequest, func(e *exchange) bool { return strings.Contains(e.body, `"op":"add"`) }),
	readOnlyGets403: refusing(http.StatusBadRequest, func(e *exchange) bool { return e.Method != http.MethodGet }),
	writesWork:      refusing(http.StatusConflict, func(e *exchange) bool { return e.Method == http.MethodPut }),
	writesShow:      refusing(http.StatusNotFound, func(e *exchange) bool { return e.is(http.MethodGet, anItem) }),
	deletedAreGone:  refusing(http.StatusNoContent, func(e *exchange) bool { return e.Method == http.MethodDelete }),
	refusalsAreTrue: func(e *exchange) (int, string) {
		valid, _, invalid := strings.Cut(e.body, `, {"op": "replace", "path": "/fields/missing`)
		if invalid {
			e.body = valid + "]"
			e.next()
			return http.StatusBadRequest, ""
		}
		return e.next()
	},
}

// expectSafe checks a report for all that the server knows.
func (s server) expectSafe(g Gomega, result outcome) {
	secrets := []string{s.Token, scratch, s.url, "someone@"}
	for _, item := range s.Written() {
		secrets = append(secrets, item.ID, item.Title, item.Vault.ID, item.Fields[0].Value)
	}
	for _, secret := range secrets {
		g.Expect(fmt.Sprint(result.text, result.err)).NotTo(ContainSubstring(secret))
	}
}

func TestEachCheckFailsWhereItsAssumptionIsWrong(t *testing.T) {
	for _, a := range assumptions {
		if a.hidden != "" || a == sdkErrorTexts {
			continue
		}
		t.Run(a.text, func(t *testing.T) {
			t.Parallel()
			g, s := NewWithT(t), newServer(t, flaws[a])
			result := runWith(t, s.options())
			g.Expect(result.err).To(MatchError(errFails), result.text)
			want := []*assumption{a}
			if a == readOnlyGets403 {
				// The reply could as well be for a token that may write.
				want = append(want, writesWork)
			}
			g.Expect(result.with(fails)).To(ConsistOf(want), result.text)
			g.Expect(result.text).To(ContainSubstring("this means: " + a.ifWrong))
			s.expectSafe(g, result)
		})
	}
}

func TestAFieldThatIsNoLongerConcealedCounts(t *testing.T) {
	reveal := func(i *standin.Item) { i.Fields[0].Type = "STRING" }
	result := runWith(t, newServer(t, after(http.MethodPut, reveal)).options())
	NewWithT(t).Expect(result.with(fails)).To(ConsistOf(putKeepsRest), result.text)
}

func TestAWriteThatIsRefusedOnceIsNoFailure(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusConflict, http.StatusInternalServerError} {
		var writes atomic.Int32
		g, s := NewWithT(t), newServer(t, refusing(status, func(e *exchange) bool {
			return e.Method != http.MethodGet && writes.Add(1)%2 == 1
		}))
		result := runWith(t, s.options())
		g.Expect(result.err).To(Succeed(), result.text)
		g.Expect(result.with(holds)).To(ContainElements(writesWork, putKeepsRest, deletedAreGone))
		g.Expect(s.titles(g)).To(BeEmpty())
	}
}

func TestEachStepOfTheOperatorCanFail(t *testing.T) {
	// The operator's requests come after the first DELETE, which ends the other checks.
	late := func(status int, when func(*exchange) bool) flaw {
		var began atomic.Bool
		return refusing(status, func(e *exchange) bool {
			return !began.CompareAndSwap(false, e.Method == http.MethodDelete) && when(e)
		})
	}
	var edited atomic.Value
	for a, flawed := range map[*assumption]flaw{
		operatorSyncs: late(http.StatusInternalServerError, func(e *exchange) bool { return e.is(http.MethodGet, anItem) }),
		operatorFollows: late(http.StatusInternalServerError, func(e *exchange) bool {
			if e.Method == http.MethodPatch {
				edited.CompareAndSwap(nil, e.URL.Path)
			}
			return e.Method == http.MethodGet && edited.Load() == e.URL.Path
		}),
		operatorPushes:  late(http.StatusBadRequest, func(e *exchange) bool { return e.Method == http.MethodPost }),
		operatorRotates: late(http.StatusBadRequest, func(e *exchange) bool { return strings.Contains(e.body, "made") && e.Method != http.MethodPost }),
	} {
		t.Run(a.text, func(t *testing.T) {
			t.Parallel()
			g, s := NewWithT(t), newServer(t, flawed)
			o := s.options()
			o.withOperator, o.wait = true, 10*time.Second
			result := runWith(t, o)
			g.Expect(result.with(fails)).To(ContainElement(a), result.text)
			g.Expect(operatorSteps).To(ContainElements(result.with(fails)), result.text)
			g.Expect(s.titles(g)).To(BeEmpty())
			s.expectSafe(g, result)
		})
	}
}

func TestAReadOnlyToken(t *testing.T) {
	g, s := NewWithT(t), newServer(t, flawless)
	s.SetWrites(standin.Writes{ReadOnly: true})
	result := runWith(t, s.options())
	g.Expect(result.err).To(Succeed())
	g.Expect(result.with(holds)).To(ConsistOf(healthNamesLink, readOnlyGets403))
	g.Expect(result.text).To(ContainSubstring("this token may only read"))
}

func TestWhatItRefuses(t *testing.T) {
	g, s := NewWithT(t), newServer(t, flawless)
	s.Add(scratch, standin.NewItem(titlePrefix+"of a person"))
	own := s.Add(scratch, standin.NewItem(newTitle()))
	for want, env := range map[string][3]string{
		"has not made":        {s.url, s.Token, strings.ToUpper(scratch)},
		"sees 0 vaults":       {s.url, s.Token, "Other"},
		"name an empty vault": {s.url, s.Token, " "},
		"answered 401":        {s.url, standin.NewToken(time.Time{}), scratch},
		"ends in /v1":         {s.url + "/v1", s.Token, scratch},
		"set OP_CONNECT_HOST": {"", "", scratch},
	} {
		result := runWith(t, testOptions(map[string]string{"OP_CONNECT_HOST": env[0], "OP_CONNECT_TOKEN": env[1], "VAULT": env[2]}))
		g.Expect(result.err).To(MatchError(ContainSubstring(want)))
		s.expectSafe(g, result)
	}
	g.Expect(s.Written()).To(BeEmpty())
	g.Expect(s.Has(scratch, own.ID)).To(BeTrue(), "nothing is deleted in a vault that it refuses")
}

func TestAnInterruptRemovesTheItems(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	g, s := NewWithT(t), newServer(t, func(e *exchange) (int, string) {
		if e.Method == http.MethodPost {
			interrupt()
		}
		return e.next()
	})
	s.SetWrites(standin.Writes{ShowsAfter: 300 * time.Millisecond})
	g.Expect(run(ctx, s.options())).To(MatchError(ContainSubstring("interrupted")))
	g.Eventually(s.Written).Should(HaveLen(1))
	g.Expect(s.titles(g)).To(BeEmpty())
}
