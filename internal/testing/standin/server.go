// Package standin is a stand-in for 1Password Connect, written from its API description: a real HTTP
// server with several tokens, request counts and faults. Tests, the demo and the benchmark share it. It is
// not linked into the operator.
package standin

import (
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const versionHeader = "1Password-Connect-Version"

// Server answers as Connect does, for any number of accounts. It is also an HTTP proxy that answers for
// every host itself, which is how it stands in for the Services of a cluster.
type Server struct {
	// URL is set by Listen.
	URL string

	latency atomic.Int64
	mux     *http.ServeMux
	strays  atomic.Int64
	open    atomic.Int64

	link         atomic.Pointer[Link]
	healthChecks atomic.Int64

	mu       sync.Mutex
	accounts map[string]*Account
	routes   map[string]http.Handler
	network
}

// New returns a server that does not listen yet.
func New() *Server {
	s := &Server{mux: http.NewServeMux(), accounts: map[string]*Account{}, routes: map[string]http.Handler{}}
	s.mux.HandleFunc("GET /v1/vaults", s.serve(ListVaults))
	s.mux.HandleFunc("GET /v1/vaults/{vault}/items", s.serve(ListItems))
	s.mux.HandleFunc("GET /v1/vaults/{vault}/items/{item}", s.serve(GetItem))
	s.mux.HandleFunc("GET /v1/vaults/{vault}/items/{item}/files/{file}/content", s.serve(GetFile))
	s.mux.HandleFunc("POST /v1/vaults/{vault}/items", s.serve(CreateItem))
	s.mux.HandleFunc("PUT /v1/vaults/{vault}/items/{item}", s.serve(UpdateItem))
	s.mux.HandleFunc("PATCH /v1/vaults/{vault}/items/{item}", s.serve(UpdateItem))
	s.mux.HandleFunc("GET /heartbeat", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(".")) })
	s.mux.HandleFunc("GET /health", s.serveHealth)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		s.strays.Add(1)
		writeError(w, http.StatusNotFound, "no such path")
	})
	return s
}

// NewAccount returns an empty account with a token that does not expire.
func (s *Server) NewAccount() *Account {
	a := &Account{Token: NewToken(time.Time{}), healed: make(chan struct{})}
	s.Grant(a.Token, a)
	return a
}

// Grant lets a token read an account.
func (s *Server) Grant(token string, account *Account) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accounts[token] = account
}

// SetLatency delays every reply.
func (s *Server) SetLatency(delay time.Duration) { s.latency.Store(int64(delay)) }

// Revoke makes a token fail with 401.
func (s *Server) Revoke(token string) { s.Grant(token, nil) }

// Strays counts the requests for paths that Connect does not have, with a query, or to delete an item.
func (s *Server) Strays() int { return int(s.strays.Load()) }

// Route leaves the requests for a host to another server, such as a gateway.
func (s *Server) Route(host string, to http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes[host] = to
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	other := s.routes[strings.Split(r.Host, ":")[0]]
	s.mu.Unlock()
	if other != nil {
		other.ServeHTTP(w, r)
		return
	}
	if r.Method == http.MethodConnect {
		s.tunnel(w, r)
		return
	}
	if r.URL.RawQuery != "" {
		s.strays.Add(1)
	}
	w.Header().Set(versionHeader, "1.8.2")
	w.Header().Set("Content-Type", "application/json")
	s.mux.ServeHTTP(w, r)
}

func (s *Server) serve(op Operation) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Duration(s.latency.Load()))
		s.mu.Lock()
		a := s.accounts[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		s.mu.Unlock()
		if a == nil {
			writeError(w, http.StatusUnauthorized, "Invalid token signature")
			return
		}

		a.mu.Lock()
		a.requests[op]++
		a.catchUp(false)
		fault, healed, vaults := a.draw(op, r.PathValue("item")), a.healed, a.vaults
		if fault.How == Lag {
			vaults = a.lagging
		}
		body, status := reply(op, r, vaults, a.quirks)
		if host, _, _ := net.SplitHostPort(r.Host); a.host != "" && a.host != host {
			status = http.StatusUnauthorized
		}
		a.mu.Unlock()
		if op >= CreateItem && status == http.StatusOK && slices.Contains([]Misbehaviour{"", LoseReply, CutOff, Lag}, fault.How) {
			body, status = a.write(r)
		}

		switch {
		case fault.misbehave(w, r, op, body, healed):
		case status != http.StatusOK:
			writeError(w, status, http.StatusText(status))
		default:
			_, _ = w.Write(body)
		}
	}
}

type vaultListing struct {
	ID             string    `json:"id"`
	Name           string    `json:"name"`
	ContentVersion int       `json:"contentVersion"`
	Items          int       `json:"items"`
	Type           string    `json:"type"`
	CreatedAt      time.Time `json:"createdAt"`
}

func reply(op Operation, r *http.Request, vaults []Vault, quirks Quirks) ([]byte, int) {
	if op == ListVaults {
		listings := make([]vaultListing, len(vaults))
		for i, v := range vaults {
			listings[i] = vaultListing{v.ID, v.Name, v.ContentVersion, len(v.Items), "USER_CREATED", v.CreatedAt}
		}
		return encode(listings)
	}
	at := slices.IndexFunc(vaults, func(v Vault) bool { return v.ID == r.PathValue("vault") })
	if at < 0 {
		return nil, http.StatusForbidden
	}
	items := vaults[at].Items
	if op == CreateItem {
		return nil, http.StatusOK
	}
	if op == ListItems {
		summaries := make([]Item, len(items))
		for i, item := range items {
			item.Sections, item.Fields, item.Files, item.Passkey = nil, nil, nil, false
			if quirks.BareSummaries {
				item.Version, item.CreatedAt, item.UpdatedAt = 0, time.Time{}, time.Time{}
			}
			if quirks.StatelessSummaries {
				item.State = ""
			}
			summaries[i] = item
		}
		return encode(summaries)
	}
	for i := range items {
		if items[i].ID == r.PathValue("item") {
			return replyWithItem(op, items[i], r.PathValue("file"))
		}
	}
	return nil, http.StatusNotFound
}

func replyWithItem(op Operation, item Item, fileID string) ([]byte, int) {
	item.Files, item.Passkey = slices.Clone(item.Files), false
	for i, file := range item.Files {
		if op == GetFile && file.ID == fileID {
			return file.Content, http.StatusOK
		}
		item.Files[i].Content = nil
	}
	if op == GetFile {
		return nil, http.StatusNotFound
	}
	return encode(item)
}

type apiError struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func encode[T []vaultListing | []Item | Item | apiError](value T) ([]byte, int) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, http.StatusInternalServerError
	}
	return body, http.StatusOK
}

func writeError(w http.ResponseWriter, status int, message string) {
	body, _ := encode(apiError{status, message})
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
