package connectpod

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/secretscluster/operator/internal/testing/standin"
)

const (
	firstSyncTakes = time.Second
	syncEvery      = 250 * time.Millisecond
)

type syncer struct {
	settings
	// mu is held during a first sync.
	mu sync.Mutex
}

// RunSync plays 1password/connect-sync.
func RunSync() error {
	s, err := readSettings()
	if err != nil {
		return err
	}
	//nolint:gosec // serve sets the timeout.
	return serve(&http.Server{Addr: s.httpAddress, Handler: standin.New()}, &http.Server{Addr: s.busAddress, Handler: &syncer{settings: s}})
}

// ServeHTTP takes a token from the bus, and answers when its first sync is done.
func (s *syncer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	authorization := r.Header.Get("Authorization")
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Stat(s.copyOf(authorization)); err == nil {
		return
	}
	time.Sleep(firstSyncTakes)
	if status := s.sync(authorization); status != http.StatusOK {
		w.WriteHeader(status)
		return
	}
	go func() {
		for range time.Tick(syncEvery) {
			s.sync(authorization)
		}
	}()
}

// sync brings a token's local copy up to date, and tells the API container how that went.
func (s *syncer) sync(authorization string) int {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	status, snapshot := post(ctx, os.Getenv(UpstreamVariable), authorization, s.credentials)
	if status == http.StatusUnauthorized {
		return status
	}
	link, file := standin.LinkLost, s.copyOf(authorization)
	if status == http.StatusOK && errors.Join(os.WriteFile(file+".new", snapshot, 0o600), os.Rename(file+".new", file)) == nil {
		link = standin.LinkActive
	}
	if told, _ := post(ctx, s.peer+"?link="+string(link), "", nil); told != http.StatusOK || link != standin.LinkActive {
		return http.StatusInternalServerError
	}
	return http.StatusOK
}
