package settings

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// This file runs the gateway as a process of its own, so that the operator does not link the SDK.

const (
	// sharedMemory is writable in any pod, and outlives the restart of a container.
	sharedMemory = "/dev/shm"
	restartDelay = 5 * time.Second
)

// StartGateway runs the program "gateway" that is beside this one, until the context ends, and returns its URL. It starts
// the program again whenever that exits. Requests wait meanwhile, since the socket is this process's.
func StartGateway(ctx context.Context, account *ServiceAccount, log io.Writer) (string, error) {
	program, err := Beside("gateway")
	if err != nil {
		return "", fmt.Errorf("OP_SERVICE_ACCOUNT_TOKEN: %w", err)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	socket, err := listener.File()
	if err = errors.Join(err, listener.Close()); err != nil {
		return "", err
	}
	stateDir := sharedMemory
	if _, err := os.Stat(stateDir); err != nil {
		stateDir = os.TempDir()
	}

	go func() {
		defer func() { _ = socket.Close() }()
		for ctx.Err() == nil {
			cmd := exec.Command(program, "--child", "--state-dir="+stateDir, //nolint:gosec // It is part of this release.
				fmt.Sprint("--poll-interval=", account.PollInterval), fmt.Sprint("--daily-requests=", account.DailyRequests))
			for _, id := range account.Environments {
				cmd.Args = append(cmd.Args, "--environment="+id)
			}
			cmd.Env = append(os.Environ(), "OP_SERVICE_ACCOUNT_TOKEN="+account.Token.Reveal(), fmt.Sprint("GOMEMLIMIT=", GatewayMemory))
			cmd.Stderr, cmd.ExtraFiles = log, []*os.File{socket}
			if err := runGateway(ctx, cmd); ctx.Err() == nil {
				_, _ = fmt.Fprintf(log, "The gateway has ended, and restarts in %s: %v\n", restartDelay, err)
				time.Sleep(restartDelay)
			}
		}
	}()
	return "http://" + listener.Addr().String(), nil
}

// runGateway ends the program by closing its standard input, which the death of this process does too.
func runGateway(ctx context.Context, cmd *exec.Cmd) error {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = stdin.Close() })()
	return cmd.Run()
}

// Beside returns the path of another of the image's programs.
func Beside(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := exec.LookPath(filepath.Join(filepath.Dir(self), name))
	if err != nil {
		return "", fmt.Errorf("this needs the program %s beside this one; build both with `make build`: %w", name, err)
	}
	return program, nil
}
