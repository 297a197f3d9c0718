package standin

import (
	"context"
	"net"
	"sync"
)

// Pipe is a net.Listener without a socket.
type Pipe struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewPipe returns an open Pipe.
func NewPipe() *Pipe { return &Pipe{conns: make(chan net.Conn), closed: make(chan struct{})} }

// Dial connects to the Pipe, whatever the address.
func (p *Pipe) Dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p.handOver(far)
	return near, nil
}

func (p *Pipe) handOver(conn net.Conn) {
	select {
	case p.conns <- conn:
	case <-p.closed:
		_ = conn.Close()
	}
}

func (p *Pipe) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *Pipe) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (*Pipe) Addr() net.Addr { return &net.TCPAddr{} }
