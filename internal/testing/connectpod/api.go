package connectpod

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/secretscluster/operator/internal/testing/standin"
)

type api struct {
	settings
	syncTimeout time.Duration
	server      *standin.Server
	writes      http.Handler
	accounts    sync.Map // Authorization header → *standin.Account
}

// RunAPI plays 1password/connect-api.
func RunAPI() error {
	s, err := readSettings()
	if err != nil {
		return err
	}
	upstream, err := url.Parse(os.Getenv(UpstreamVariable))
	if err != nil {
		return err
	}
	a := &api{settings: s, server: standin.New(), writes: httputil.NewSingleHostReverseProxy(upstream)}
	a.server.SetLink(standin.LinkUnused)
	if a.syncTimeout, err = time.ParseDuration(cmp.Or(os.Getenv("OP_SYNC_TIMEOUT"), "10s")); err != nil {
		return err
	}
	if os.Getenv(LingerVariable) != "" {
		signal.Ignore(syscall.SIGTERM)
	}

	public := &http.Server{Addr: s.httpAddress, Handler: a} //nolint:gosec // serve sets the timeout.
	if file := os.Getenv("OP_TLS_CERT_FILE"); file != "" {
		// Read once, since the real one may not reload it.
		pair, err := tls.LoadX509KeyPair(file, os.Getenv("OP_TLS_KEY_FILE"))
		if err != nil {
			return err
		}
		public.Addr = ":" + cmp.Or(os.Getenv("OP_HTTPS_PORT"), "8443")
		public.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	bus := func(_ http.ResponseWriter, r *http.Request) {
		a.server.SetLink(standin.Link(r.URL.Query().Get("link")))
	}
	return serve(public, &http.Server{Addr: s.busAddress, Handler: http.HandlerFunc(bus)}) //nolint:gosec // As above.
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		if status := a.load(r.Context(), r.Header.Get("Authorization")); status != http.StatusOK {
			http.Error(w, http.StatusText(status), status)
			return
		}
		if r.Method != http.MethodGet {
			// A write goes to 1Password, and shows here with the next sync.
			a.writes.ServeHTTP(w, r)
			return
		}
	}
	a.server.ServeHTTP(w, r)
}

// load reads a token's local copy, and waits for the first sync if there is none.
func (a *api) load(ctx context.Context, authorization string) int {
	if _, err := os.Stat(a.copyOf(authorization)); err != nil {
		ctx, cancel := context.WithTimeout(ctx, a.syncTimeout)
		defer cancel()
		if status, _ := post(ctx, a.peer, authorization, nil); status != http.StatusOK {
			return cmp.Or(status, http.StatusRequestTimeout)
		}
	}
	account, known := a.accounts.Load(authorization)
	if !known {
		account, _ = a.accounts.LoadOrStore(authorization, a.server.NewAccount())
	}
	a.server.Grant(strings.TrimPrefix(authorization, "Bearer "), account.(*standin.Account))
	snapshot, err := os.ReadFile(a.copyOf(authorization))
	if err != nil || account.(*standin.Account).Restore(snapshot) != nil {
		return http.StatusInternalServerError
	}
	return http.StatusOK
}
