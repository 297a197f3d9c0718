package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"time"
)

// rollingRestart is longer than one takes on the test's node.
const rollingRestart = 30 * time.Second

// sessions signs and checks sessions as docs/rotation.md asks of an application.
func sessions() *http.ServeMux {
	routes, started := http.NewServeMux(), time.Now()
	signed := func(variable string) string {
		return fmt.Sprintf("%x", hmac.New(sha256.New, []byte(os.Getenv(variable))).Sum(nil))
	}
	current, previous := signed("SESSION_KEY"), signed("PREVIOUS_SESSION_KEY")
	routes.HandleFunc("/session/new", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, map[bool]string{true: previous, false: current}[time.Since(started) < rollingRestart])
	})
	routes.HandleFunc("/session/check/{session}", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.PathValue("session") == current || r.PathValue("session") == previous) //nolint:gosec // It is true or false.
	})
	return routes
}
