package standin

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"
)

// network is the ways in which a Server is reached. The Server's lock guards it.
type network struct {
	servers []*http.Server
	// direct takes the connections that no socket brings.
	direct       *Pipe
	certificates map[string]*tls.Certificate
}

// Listen serves on a loopback port: a free one, or after Close the same one again.
func (s *Server) Listen() error {
	listener, err := net.Listen("tcp", cmp.Or(strings.TrimPrefix(s.URL, "http://"), "127.0.0.1:0"))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.URL = "http://" + listener.Addr().String()
	s.start(listener)
	return nil
}

// ListenTLS also serves HTTPS on a loopback port. It returns the URL, and the certificate to trust.
func (s *Server) ListenTLS() (url string, ca []byte, err error) {
	cert, key := NewCertificate("127.0.0.1")
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return "", nil, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
	if err != nil {
		return "", nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.start(listener)
	return "https://" + listener.Addr().String(), cert, nil
}

func (s *Server) start(listener net.Listener) {
	server := &http.Server{ //nolint:gosec // On loopback, and a deadline would get in the way of Hang.
		Handler: s, ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			s.open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1, http.StateHijacked: -1}[state])
		},
	}
	s.servers = append(s.servers, server)
	go func() { _ = server.Serve(listener) }()
}

// Close drops all connections, and refuses new ones.
func (s *Server) Close() {
	s.mu.Lock()
	servers := s.servers
	s.servers, s.direct = nil, nil
	s.mu.Unlock()
	for _, server := range servers {
		_ = server.Close()
	}
}

// Connections counts the connections that are open.
func (s *Server) Connections() int { return int(s.open.Load()) }

// Dial connects without a socket, as a test under testing/synctest must.
func (s *Server) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return s.pipe().Dial(ctx, network, address)
}

func (s *Server) pipe() *Pipe {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.direct == nil {
		s.direct = NewPipe()
		s.start(s.direct)
	}
	return s.direct
}

// ServeTLS sets the certificate with which the proxy answers for a host.
func (s *Server) ServeTLS(host string, cert, key []byte) error {
	pair, err := tls.X509KeyPair(cert, key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.certificates == nil {
		s.certificates = map[string]*tls.Certificate{}
	}
	s.certificates[host] = &pair
	return err
}

// tunnel answers a proxy's CONNECT, and is itself the far end.
func (s *Server) tunnel(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	certificate := s.certificates[r.URL.Hostname()]
	s.mu.Unlock()
	if certificate == nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	s.pipe().handOver(tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12}))
}

// NewCertificate returns a self-signed certificate for a host or address, and its key, in PEM.
func NewCertificate(host string) (cert, key []byte) {
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), DNSNames: []string{host},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	template.Subject.CommonName = "stand-in"
	private, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	key, marshalErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, certErr, marshalErr); err != nil {
		panic(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}
