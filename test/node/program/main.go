// Command program is the one program in all the images that the node's tests make. Its first argument is its role.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/secretscluster/operator/internal/testing/connectpod"
)

func main() {
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(role string, args []string) error {
	switch role {
	case "connect-api":
		return connectpod.RunAPI()
	case "connect-sync":
		return connectpod.RunSync()
	case "pause":
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		<-ctx.Done()
		return nil
	case "app":
		if os.Getenv("password") == "wrong" {
			return errors.New("the database refuses the password")
		}
		routes := sessions()
		routes.HandleFunc("/{variable}", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, os.Getenv(r.PathValue("variable"))) //nolint:gosec // Only tests ask.
		})
		return (&http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute, Handler: routes}).ListenAndServe()
	case "get":
		response, err := (&http.Client{Timeout: 3 * time.Second}).Get(args[0]) //nolint:gosec // The test names a Service of its own.
		if err != nil {
			return err
		}
		fmt.Println(response.Status)
		return response.Body.Close()
	}
	return fmt.Errorf("there is no role %q", role)
}
