package testbed

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Log collects output, and may be read meanwhile.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Process is a command that runs in the background until it, or the control plane, is stopped.
type Process struct {
	Log  Log
	PID  int
	name string
	done chan struct{}
	err  error
}

// StartProcess starts a command in a process group of its own, so that Ctrl-C leaves the order of the
// clean-up to the caller.
func (c *ControlPlane) StartProcess(cmd *exec.Cmd) (*Process, error) {
	p := &Process{name: filepath.Base(cmd.Path), done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &p.Log, &p.Log, &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.PID, c.processes = cmd.Process.Pid, append(c.processes, p)
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// Logs returns the end of each background process's output, for when a test has failed.
func (c *ControlPlane) Logs(bytes int) string {
	var all strings.Builder
	for _, p := range c.processes {
		text := p.Log.String()
		fmt.Fprintf(&all, "--- %s, running: %t\n%s\n", p.name, p.Running(), text[max(0, len(text)-bytes):])
	}
	return all.String()
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Stop asks the process to end, and returns how it did.
func (p *Process) Stop() error { return p.signal(syscall.SIGTERM) }

// Kill ends the process with no chance to clean up.
func (p *Process) Kill() { _ = p.signal(syscall.SIGKILL) }

func (p *Process) signal(signal syscall.Signal) error {
	if p.Running() {
		_ = syscall.Kill(-p.PID, signal)
	}
	<-p.done
	return p.err
}

// Operator says how to run bin/manager.
type Operator struct {
	// Namespace is that of its ServiceAccount. Empty means OperatorNamespace.
	Namespace string
	// Binary is the program to run. Empty means bin/manager.
	Binary    string
	Args, Env []string
}

// StartOperator runs the built binary with the rights of the operator's ServiceAccount, and no others.
func (c *ControlPlane) StartOperator(o Operator) (*Process, error) {
	if o.Namespace == "" {
		o.Namespace = OperatorNamespace
	}
	kubeconfig, err := c.OperatorKubeconfig(o.Namespace)
	if err != nil {
		return nil, err
	}
	cmd := c.Command(cmp.Or(o.Binary, Path("bin", "manager")), append([]string{"--health-probe-bind-address=0"}, o.Args...)...)
	cmd.Env = slices.Concat([]string{"POD_NAMESPACE=" + o.Namespace}, o.Env, []string{"KUBECONFIG=" + kubeconfig})
	return c.StartProcess(cmd)
}

// OperatorKubeconfig returns the path of a kubeconfig for the operator's ServiceAccount in a namespace.
func (c *ControlPlane) OperatorKubeconfig(namespace string) (string, error) {
	config, err := c.As(namespace, OperatorName)
	if err != nil {
		return "", err
	}
	return c.WriteKubeconfig(fmt.Sprintf("operator-%d", len(c.processes)), config)
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Fetch returns the body of a GET that is answered with 200.
func Fetch(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	// Compressing the metrics would cost the process that is being measured more than gathering them.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", url, response.Status)
	}
	return string(body), err
}
