package gateway

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/version"
)

// command is the settings of the program.
type command struct {
	Options
	address, tokenFile, clientTokenFile, certFile, keyFile string
	child, printVersion                                    bool
}

// Run is the program. It returns when the context ends.
func Run(ctx context.Context, args []string) error {
	c := &command{Options: Options{Log: slog.New(slog.NewJSONHandler(os.Stderr, nil))}}
	flags := flag.NewFlagSet("gateway", flag.ContinueOnError)
	flags.StringVar(&c.address, "listen", "127.0.0.1:8080", "The address to serve on.")
	flags.StringVar(&c.tokenFile, "token-file", "", "The file with the service account's token.")
	flags.StringVar(&c.clientTokenFile, "client-token-file", "", "The file with the token that clients must send.")
	flags.StringVar(&c.certFile, "tls-cert-file", "", "The certificate for HTTPS.")
	flags.StringVar(&c.keyFile, "tls-key-file", "", "The certificate's key.")
	flags.StringVar(&c.StateDir, "state-dir", "", "The directory that keeps the count of requests across restarts.")
	flags.DurationVar(&c.PollInterval, "poll-interval", wire.DefaultPollInterval, "How often to ask 1Password for changes.")
	flags.IntVar(&c.DailyRequests, "daily-requests", wire.DefaultDailyRequests, "The most HTTP requests to 1Password in any 24 hours.")
	flags.Func("environment", "The `ID` of a 1Password Environment to serve. May be repeated.", func(id string) error {
		c.Environments = append(c.Environments, id)
		return nil
	})
	flags.BoolVar(&c.child, "child", false, "Run as the operator's child process: serve on descriptor 3, with OP_SERVICE_ACCOUNT_TOKEN, until standard input ends.")
	flags.BoolVar(&c.printVersion, "version", false, "Print the version and commit, and exit.")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case c.printVersion:
		_, err := fmt.Println(version.String())
		return err
	case c.PollInterval < wire.MinPollInterval || c.DailyRequests < wire.MinDailyRequests:
		return fmt.Errorf("--poll-interval is at least %s, and --daily-requests at least %d", wire.MinPollInterval, wire.MinDailyRequests)
	}
	if err := c.readTokens(); err != nil {
		return err
	}
	return c.serve(ctx)
}

func (c *command) readTokens() (err error) {
	if c.child {
		c.ServiceAccount, err = credentials.ParseServiceAccount([]byte(os.Getenv("OP_SERVICE_ACCOUNT_TOKEN")))
		c.ClientToken = credentials.ClientToken([]byte(c.ServiceAccount.Reveal()))
		return err
	}
	var clientErr error
	c.ServiceAccount, err = readToken("token-file", c.tokenFile, credentials.ParseServiceAccount)
	c.ClientToken, clientErr = readToken("client-token-file", c.clientTokenFile, credentials.ParseToken)
	return errors.Join(err, clientErr)
}

func readToken(flag, path string, parse func([]byte) (credentials.Token, error)) (credentials.Token, error) {
	content, readErr := os.ReadFile(path) //nolint:gosec // The user names it.
	token, parseErr := parse(content)
	if err := cmp.Or(readErr, parseErr); err != nil {
		return token, fmt.Errorf("--%s: %w", flag, err)
	}
	return token, nil
}

func (c *command) listen() (net.Listener, error) {
	if c.child {
		return net.FileListener(os.NewFile(3, "listener"))
	}
	return net.Listen("tcp", c.address)
}

func (c *command) serve(ctx context.Context) error {
	g, err := New(c.Options)
	if err != nil {
		return err
	}
	listener, err := c.listen()
	if err != nil {
		return err
	}
	server, ended := &http.Server{Handler: g, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}, make(chan error, 3)
	go func() {
		if c.certFile != "" {
			ended <- server.ServeTLS(listener, c.certFile, c.keyFile)
		} else {
			ended <- server.Serve(listener)
		}
	}()
	if c.child {
		// A child has no liveness probe, and must not outlive an operator that is killed.
		go func() { <-g.account.dead; ended <- errors.New("the SDK's core has failed") }()
		go func() { _, err := io.Copy(io.Discard, os.Stdin); ended <- err }()
	}
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	// A write that is under way may finish.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	return cmp.Or(err, server.Shutdown(grace))
}

// Serve runs a gateway on loopback until the context ends, and returns its URL.
func Serve(ctx context.Context, options Options) (string, error) {
	g, err := New(options)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: g, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), nil
}
