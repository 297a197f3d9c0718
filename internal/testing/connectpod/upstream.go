package connectpod

import (
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/secretscluster/operator/internal/testing/standin"
)

// Upstream plays 1Password for the sync containers, and takes the writes of the API containers.
type Upstream struct {
	// servers maps a credentials file to its *standin.Account.
	servers sync.Map
	// cutOff holds the accounts whose servers cannot reach 1Password.
	cutOff sync.Map
	writes *standin.Server
}

// NewUpstream returns one that knows no server.
func NewUpstream() *Upstream { return &Upstream{writes: standin.New()} }

// NewCredentials returns a credentials file with which a server can sync an account, given the account's token.
func (u *Upstream) NewCredentials(account *standin.Account) []byte {
	credentials := standin.NewCredentials()
	u.servers.Store(string(credentials), account)
	u.writes.Grant(account.Token, account)
	return credentials
}

// Revoke makes a credentials file useless.
func (u *Upstream) Revoke(credentials []byte) { u.servers.Delete(string(credentials)) }

// CutOff sets whether an account's servers fail to reach 1Password.
func (u *Upstream) CutOff(account *standin.Account, cut bool) { u.cutOff.Store(account, cut) }

func (u *Upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		u.writes.ServeHTTP(w, r)
		return
	}
	credentials, _ := io.ReadAll(r.Body)
	found, _ := u.servers.Load(string(credentials))
	account, known := found.(*standin.Account)
	if !known || r.Header.Get("Authorization") != "Bearer "+account.Token {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	snapshot, err := account.Snapshot()
	if cut, _ := u.cutOff.Load(account); err != nil || cut == true {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write(snapshot)
}
