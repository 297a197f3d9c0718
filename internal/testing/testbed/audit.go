package testbed

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: Metadata, userGroups: ["system:serviceaccounts"]}
- {level: None}
`

func (c *ControlPlane) auditLog() string { return filepath.Join(c.Dir, "audit.log") }

// Request is a ServiceAccount's request, as the API server logged it.
type Request struct {
	Verb      string
	UserAgent string
	Answered  time.Time                                                         `json:"stageTimestamp"`
	Object    struct{ APIGroup, Resource, Subresource, Namespace, Name string } `json:"objectRef"`
	Response  struct{ Code int }                                                `json:"responseStatus"`
}

// Resource returns the resource as RBAC names it.
func (r Request) Resource() string {
	return strings.TrimSuffix(r.Object.Resource+"/"+r.Object.Subresource, "/")
}

// Writes reports whether the request changes something.
func (r Request) Writes() bool { return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) }

// Routine reports whether it is a watch or for a lease, which even an idle operator makes.
func (r Request) Routine() bool { return r.Verb == "watch" || r.Object.Resource == "leases" }

// auditLog is the audit log of a control plane in memory.
type auditLog struct {
	mu       sync.Mutex
	requests []Request
}

func (l *auditLog) add(r Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(l.requests, r)
}

func (l *auditLog) from(offset int64) []Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requests[offset:]
}

// Audit follows the audit log from some point on.
type Audit struct {
	// log takes the place of the file at path for a control plane in memory.
	log      *auditLog
	path     string
	offset   int64
	requests []Request
}

// Audit starts to follow the audit log from now.
func (c *ControlPlane) Audit() *Audit {
	if m := c.inMemory; m != nil {
		return &Audit{log: &m.log, offset: int64(len(m.log.from(0)))}
	}
	a := &Audit{path: c.auditLog()}
	if info, err := os.Stat(a.path); err == nil {
		a.offset = info.Size()
	}
	return a
}

// Requests returns the requests so far for which keep is true.
func (a *Audit) Requests(keep func(Request) bool) ([]Request, error) {
	if a.log != nil {
		a.requests = a.log.from(a.offset)
	} else if err := a.read(); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(a.requests), func(r Request) bool { return !keep(r) }), nil
}

func (a *Audit) read() error {
	file, err := os.Open(a.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			// What is left is a line that is still being written.
			return nil
		}
		var request Request
		if err := errors.Join(err, json.Unmarshal(line, &request)); err != nil {
			return err
		}
		a.offset, a.requests = a.offset+int64(len(line)), append(a.requests, request)
	}
}
