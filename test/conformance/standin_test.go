package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/testing/standin"
)

const scratch = "Scratch of a team"

// exchange is a request to the stand-in, which a flaw may change, answer itself, or pass on.
type exchange struct {
	*http.Request
	account *standin.Account
	body    string
	next    func() (int, string)
}

func (e *exchange) is(method, pattern string) bool {
	return e.Method == method && regexp.MustCompile(pattern+"$").MatchString(e.URL.Path)
}

const aList, anItem = "/items", `/items/\w+`

// flaw is how a server differs from what we assume.
type flaw func(*exchange) (status int, body string)

func flawless(e *exchange) (int, string) { return e.next() }

// replying changes the replies to some reads.
func replying(pattern, old, replacement string) flaw {
	return func(e *exchange) (int, string) {
		status, body := e.next()
		if e.is(http.MethodGet, pattern) {
			body = regexp.MustCompile(old).ReplaceAllString(body, replacement)
		}
		return status, body
	}
}

// server is the stand-in with what only this program needs of Connect: a DELETE, and the ID of an editor.
type server struct {
	*standin.Account
	url string
}

func newServer(t *testing.T, flawed flaw) server {
	connect := standin.New()
	account := connect.NewAccount()
	account.AddVault(standin.Vault{Name: scratch})
	account.Add("Prod", standin.NewItem("db", "password", "real"))
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e := &exchange{Request: r, account: account, body: string(body)}
		e.next = func() (int, string) {
			// The stand-in shows a write only at a request.
			connect.ServeHTTP(httptest.NewRecorder(), listVaults(account))
			if id := path.Base(r.URL.Path); r.Method == http.MethodDelete && account.Has(scratch, id) {
				account.Delete(scratch, id)
				return http.StatusNoContent, ""
			}
			recorder := httptest.NewRecorder()
			r.Body = io.NopCloser(strings.NewReader(e.body))
			connect.ServeHTTP(recorder, r)
			return recorder.Code, strings.ReplaceAll(recorder.Body.String(), `"createdAt"`, `"lastEditedBy":"`+strings.Repeat("U", 26)+`","createdAt"`)
		}
		status, reply := flawed(e)
		w.Header().Set("1Password-Connect-Version", "1.8.2")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(listener.Close)
	return server{account, listener.URL}
}

func (s server) options() options {
	return testOptions(map[string]string{"OP_CONNECT_HOST": s.url, "OP_CONNECT_TOKEN": s.Token + "\n", "VAULT": scratch})
}

func testOptions(env map[string]string) options {
	return options{progress: io.Discard, wait: 2 * time.Second, poll: time.Second, env: func(name string) (string, bool) {
		value, set := env[name]
		return value, set
	}}
}

// titles returns those in the scratch vault.
func (s server) titles(g Gomega) (titles []string) {
	for _, item := range s.Written() {
		if s.Has(scratch, item.ID) {
			titles = append(titles, item.Title)
		}
	}
	g.Expect(json.Marshal(s.Titled("Prod", "db"))).To(ContainSubstring(`"version":1,`), "no other vault is touched")
	return titles
}

// outcome is what a run has printed.
type outcome struct {
	text string
	err  error
}

func runWith(t *testing.T, o options) outcome {
	var out bytes.Buffer
	o.out = &out
	err := run(t.Context(), o)
	return outcome{out.String(), err}
}

// with returns the assumptions that have a verdict.
func (o outcome) with(v verdict) (found []*assumption) {
	for _, a := range append(assumptions[:len(assumptions):len(assumptions)], operatorSteps...) {
		if regexp.MustCompile("(?m)^" + string(v) + " +" + regexp.QuoteMeta(a.text)).MatchString(o.text) {
			found = append(found, a)
		}
	}
	return found
}

func listVaults(account *standin.Account) *http.Request {
	request := httptest.NewRequest(http.MethodGet, "/v1/vaults", nil)
	request.Header.Set("Authorization", "Bearer "+account.Token)
	return request
}
