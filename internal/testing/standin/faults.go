package standin

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
)

// Operation is a kind of request.
type Operation int

// The operations.
const (
	ListVaults Operation = iota
	ListItems
	GetItem
	GetFile
	CreateItem
	// UpdateItem is PUT or PATCH.
	UpdateItem
	operations
)

// Misbehaviour is a way to answer wrongly.
type Misbehaviour string

// The misbehaviours.
const (
	// Status answers with Fault.Status, in a body that echoes the token as a careless proxy might.
	Status Misbehaviour = "an error status"
	// Hang accepts the request, and holds it until the fault is over.
	Hang Misbehaviour = "no answer"
	// Drop closes the connection.
	Drop Misbehaviour = "a dropped connection"
	// FirstSync answers 408 and 500 in turn.
	FirstSync Misbehaviour = "a first sync"
	// HTML is a proxy's page with status 200.
	HTML Misbehaviour = "HTML"
	// CutOff is the first half of the reply.
	CutOff Misbehaviour = "cut-off JSON"
	// Nulls has null in place of each entry of a list, or of each field.
	Nulls Misbehaviour = "null entries"
	// Empty is an empty list, or an item with nothing in it.
	Empty Misbehaviour = "an empty list"
	// Redirect points to /redirected, which Server.Strays counts.
	Redirect Misbehaviour = "a redirect"
	// Endless is a body that goes on until the client gives up.
	Endless Misbehaviour = "an endless body"
	// Body answers with Fault.Body.
	Body Misbehaviour = "a given body"
	// LoseReply carries out a write, and then closes the connection.
	LoseReply Misbehaviour = "a lost reply"
	// Lag serves the state that FreezeReplica kept.
	Lag Misbehaviour = "a replica that lags"
)

// Fault says which requests to answer wrongly, and how. The zero value is none.
type Fault struct {
	How    Misbehaviour
	Status int
	Body   string
	// Only limits it to these operations.
	Only []Operation
	// Except spares the item with this ID.
	Except string
	// Times ends it after so many wrong answers.
	Times int
	// Every limits it to each n-th request.
	Every int
}

// Break replaces the account's fault.
func (a *Account) Break(fault Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.healed)
	a.fault, a.matched, a.healed = fault, 0, make(chan struct{})
}

// Heal ends the account's fault.
func (a *Account) Heal() { a.Break(Fault{}) }

// Broken reports whether a fault has wrong answers left to give.
func (a *Account) Broken() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.fault.How != ""
}

// draw returns the fault for one request, with the lock held.
func (a *Account) draw(op Operation, item string) Fault {
	fault := a.fault
	if fault.How == "" || (len(fault.Only) > 0 && !slices.Contains(fault.Only, op)) || (item != "" && item == fault.Except) {
		return Fault{}
	}
	if a.matched++; a.matched%cmp.Or(fault.Every, 1) != 0 {
		return Fault{}
	}
	if fault.How == FirstSync {
		fault.How, fault.Status = Status, []int{http.StatusInternalServerError, http.StatusRequestTimeout}[a.matched%2]
	}
	if a.fault.Times--; a.fault.Times == 0 {
		a.fault = Fault{}
	}
	return fault
}

// misbehave answers in place of the right reply, and reports whether it did.
func (f Fault) misbehave(w http.ResponseWriter, r *http.Request, op Operation, right []byte, healed <-chan struct{}) bool {
	switch f.How {
	case Status:
		writeError(w, f.Status, "refused "+r.Header.Get("Authorization"))
	case Hang:
		select {
		case <-r.Context().Done():
		case <-healed:
		}
		panic(http.ErrAbortHandler)
	case Drop, LoseReply:
		panic(http.ErrAbortHandler)
	case HTML:
		w.Header().Del(versionHeader)
		w.Header().Set("Content-Type", "text/html")
		_, _ = fmt.Fprintf(w, "<html><body>Sign in, %s</body></html>", r.Header.Get("Authorization"))
	case CutOff:
		_, _ = w.Write(right[:len(right)/2])
	case Nulls:
		_, _ = w.Write([]byte(map[Operation]string{
			ListVaults: "[null]", ListItems: "[null,null]", GetItem: `{"id":"` + r.PathValue("item") + `","version":999,"fields":[null]}`,
		}[op]))
	case Empty:
		_, _ = w.Write([]byte(map[Operation]string{ListVaults: "[]", ListItems: "[]", GetItem: "{}"}[op]))
	case Body:
		_, _ = io.WriteString(w, f.Body)
	case Redirect:
		http.Redirect(w, r, "/redirected", http.StatusTemporaryRedirect)
	case Endless:
		// Bounded after all, should a client never give up.
		chunk := bytes.Repeat([]byte(" "), 64<<10)
		for range 1 << 12 {
			if _, err := w.Write(chunk); err != nil {
				break
			}
		}
	default:
		return false
	}
	return true
}
