// Package connectpod plays Connect's two containers on a node, with the stand-in behind them. Like the real
// ones, they exit unless their pod gives them what they need, and hold no data until a request with a token
// sets off a first sync.
package connectpod

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// The variables that the real images do not have.
const (
	// UpstreamVariable is the URL of an Upstream, and is set in the image.
	UpstreamVariable = "STANDIN_UPSTREAM"
	// LingerVariable makes the API container go on serving after SIGTERM, until it is killed. Which of the two the
	// real one does is not known.
	LingerVariable = "STANDIN_LINGER"
)

// settings are what both containers need.
type settings struct {
	credentials []byte
	dataDir     string
	// httpAddress and busAddress are to listen on, and peer is the other container's bus.
	httpAddress, busAddress, peer string
}

func readSettings() (settings, error) {
	s := settings{
		dataDir:     filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), "/home/opuser"), ".op"),
		httpAddress: ":" + cmp.Or(os.Getenv("OP_HTTP_PORT"), "8080"),
		busAddress:  ":" + os.Getenv("OP_BUS_PORT"), peer: "http://" + os.Getenv("OP_BUS_PEERS"),
	}
	if os.Getenv("OP_BUS_PORT") == "" || os.Getenv("OP_BUS_PEERS") == "" {
		return s, errors.New("without OP_BUS_PORT and OP_BUS_PEERS, the bus needs NET_BROADCAST")
	}
	if !slices.Contains([]string{"", "error", "info", "debug"}, os.Getenv("OP_LOG_LEVEL")) {
		return s, errors.New("OP_LOG_LEVEL is not error, info or debug")
	}
	var err error
	var file struct{ Version string }
	if s.credentials, err = os.ReadFile(os.Getenv("OP_SESSION")); err != nil {
		return s, fmt.Errorf("OP_SESSION: %w", err)
	} else if json.Unmarshal(s.credentials, &file) != nil || file.Version != "2" {
		return s, errors.New("OP_SESSION is not a credentials file in plain JSON")
	}

	var info syscall.Stat_t
	if err := errors.Join(os.MkdirAll(s.dataDir, 0o700), syscall.Stat(s.dataDir, &info)); err != nil {
		return s, err
	} else if int(info.Uid) != os.Getuid() {
		return s, fmt.Errorf("%s belongs to uid %d, not to %d", s.dataDir, info.Uid, os.Getuid())
	}
	return s, nil
}

// copyOf is the file in which the sync container keeps what a token sees, for the API container to serve.
func (s settings) copyOf(authorization string) string {
	return filepath.Join(s.dataDir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(authorization))))
}

// post sends a request that carries a token, and returns the reply's status and body. The status is 0 without one.
func post(ctx context.Context, url, authorization string, body []byte) (int, []byte) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil
	}
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(response.Body); err != nil {
		return 0, nil
	}
	return response.StatusCode, body
}

// serve returns when one of the servers fails, as it does if its port is taken.
func serve(servers ...*http.Server) error {
	failed := make(chan error, len(servers))
	for _, server := range servers {
		server.ReadHeaderTimeout = time.Minute
		go func() {
			if server.TLSConfig != nil {
				failed <- server.ListenAndServeTLS("", "")
			} else {
				failed <- server.ListenAndServe()
			}
		}()
	}
	return <-failed
}
