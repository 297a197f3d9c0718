// Package connect reads from a 1Password Connect server through connect-sdk-go, and adds what that lacks:
// cancellation, deadlines, a CA per connection, a size cap, no redirects, and errors that quote no reply.
// It writes without the SDK, whose types drop what they do not know.
package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/1Password/connect-sdk-go/connect"
	sdkmodel "github.com/1Password/connect-sdk-go/onepassword"

	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

const (
	// DefaultTimeout lies above the 10 s for which a new server holds a request during its first sync.
	DefaultTimeout = 15 * time.Second
	// inClusterDialTimeout is short, since a connection to a pod that has just gone is not refused but hangs. It
	// leaves time for one DNS query to be lost, which takes 5 s.
	inClusterDialTimeout = 6 * time.Second
	// Concurrency is how many reads at once a client is made for.
	Concurrency = 8
)

// operation is a kind of request, with the size at which its reply is cut off.
type operation struct {
	name  string
	limit int64
}

var (
	listVaults = operation{"list_vaults", 1 << 20}
	listItems  = operation{"list_items", 256 << 20}
	getItem    = operation{"get_item", 4 << 20}
	createItem = operation{"create_item", getItem.limit}
	updateItem = operation{"update_item", getItem.limit}
	getHealth  = operation{"get_health", 64 << 10}
	warmUp     = operation{"warm_up", listVaults.limit}
	getFile    = operation{"get_file", onepassword.MaxFileSize}
)

// Config describes a connection. Configs can be compared with ==.
type Config struct {
	// URL is the server's address.
	URL   string
	Token credentials.Token
	// CA holds the PEM certificates to trust instead of the system's.
	CA string
	// AlsoSystemCAs trusts the system's certificates beside CA.
	AlsoSystemCAs bool
	// InCluster marks a Service's address. It is reached directly or through ClusterProxy, never HTTP_PROXY.
	InCluster    bool
	ClusterProxy string
	// Gateway marks a server that is the gateway to a service account.
	Gateway bool
	// Timeout bounds a request with its reply. Zero means DefaultTimeout.
	Timeout time.Duration
}

// Hooks let a caller watch requests and supply the network.
type Hooks struct {
	// Observe is called for each request with its operation, its status or "error", and how long it took.
	Observe func(operation, status string, took time.Duration)
	// Dial replaces the default dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client talks to one server with one token.
type Client struct {
	base      *url.URL
	token     credentials.Token
	timeout   time.Duration
	transport *http.Transport
	observe   func(operation, status string, took time.Duration)
	gateway   bool
	budget    *atomic.Pointer[wire.Budget]
	// passesCountOn is false for the plugin, which knows no earlier count.
	passesCountOn bool
}

// ParseURL checks a server's address. Its error does not repeat the address, which may hold a password.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(address), "/"))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" ||
		u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("is not of the form http(s)://HOST[:PORT][/PATH], with no user, password or query")
	}
	return u, nil
}

// New returns a client with connections of its own.
func New(cfg Config, hooks Hooks) (*Client, error) {
	base, err := ParseURL(cfg.URL)
	if err != nil {
		return nil, fmt.Errorf("the address of Connect %w", err)
	}
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            hooks.Dial,
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots(cfg)},
		TLSHandshakeTimeout:    DefaultTimeout,
		MaxIdleConnsPerHost:    Concurrency,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	dialer := &net.Dialer{Timeout: DefaultTimeout}
	if hooks.Dial == nil {
		transport.DialContext = dialer.DialContext
	}
	if cfg.InCluster {
		dialer.Timeout = inClusterDialTimeout
		transport.Proxy = nil
		if cfg.ClusterProxy != "" {
			transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(cfg.ClusterProxy) }
		}
	}
	return &Client{
		base: base, token: cfg.Token, timeout: cmp.Or(cfg.Timeout, DefaultTimeout),
		transport: transport, observe: hooks.Observe, gateway: cfg.Gateway, budget: &atomic.Pointer[wire.Budget]{},
	}, nil
}

func roots(cfg Config) *x509.CertPool {
	if cfg.CA == "" {
		return nil
	}
	pool := x509.NewCertPool()
	if cfg.AlsoSystemCAs {
		if system, err := x509.SystemCertPool(); err == nil {
			pool = system
		}
	}
	pool.AppendCertsFromPEM([]byte(cfg.CA))
	return pool
}

// Close closes the client's idle connections. Cancel its requests first, unless it is to go on with new ones.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func (c *Client) header() http.Header {
	return http.Header{"Authorization": {"Bearer " + c.token.Reveal()}, "User-Agent": {userAgent}}
}

// Vaults lists the vaults that the token sees.
func (c *Client) Vaults(ctx context.Context) ([]onepassword.Vault, error) {
	listed, err := viaSDK(ctx, c, listVaults, sdk.Client.GetVaults)
	if err != nil {
		return nil, err
	}
	vaults := make([]onepassword.Vault, 0, len(listed))
	for _, v := range listed {
		if onepassword.IsID(v.ID) {
			vaults = append(vaults, onepassword.Vault{ID: v.ID, Name: v.Name, ContentVersion: v.ContentVersion, CreatedAt: v.CreatedAt})
		}
	}
	return vaults, checkList(listed == nil, len(listed), len(vaults))
}

// checkList keeps null, or a list of nothing but nulls, from being taken for an empty list.
func checkList(null bool, entries, usable int) error {
	if null || (entries > 0 && usable == 0) {
		return errMalformed
	}
	return nil
}

// Item reads an item in full.
func (c *Client) Item(ctx context.Context, vault onepassword.Vault, summary onepassword.Summary) (*onepassword.Item, error) {
	read, _, err := c.readItem(ctx, vault.ID, summary.ID)
	if err != nil {
		return nil, err
	}
	item, whole := itemFromSDK(vault, summary, read)
	if !whole {
		return nil, errMalformed
	}
	return item, nil
}

// readItem also returns the reply as it is. It uses only the SDK's types, since its method compiles two regular
// expressions for each call.
func (c *Client) readItem(ctx context.Context, vaultID, itemID string) (item *sdkmodel.Item, body []byte, _ error) {
	item = &sdkmodel.Item{}
	err := c.do(ctx, getItem, func(this *call) (err error) {
		if !onepassword.IsID(vaultID) || !onepassword.IsID(itemID) {
			return errMalformed
		}
		body, err = this.read("/v1/vaults/"+vaultID+"/items/"+itemID, c.header())
		if err != nil {
			return err
		}
		if refused := checkItem(body); refused != nil {
			return this.fail(refused)
		}
		return json.Unmarshal(body, item)
	})
	return item, body, err
}

// File downloads a file of an item.
func (c *Client) File(ctx context.Context, item *onepassword.Item, file onepassword.File) ([]byte, error) {
	// The SDK would follow the server's content_path wherever it points, so the path is built from IDs.
	if strings.Trim(file.ID, ".") == "" {
		return nil, errMalformed
	}
	path := fmt.Sprintf("/v1/vaults/%s/items/%s/files/%s/content", item.VaultID, item.ID, url.PathEscape(file.ID))
	content, err := viaSDK(ctx, c, getFile, func(s sdk.Client) ([]byte, error) {
		return s.GetFileContent(&sdkmodel.File{ContentPath: path})
	})
	if err == nil && len(content) < file.Size {
		return nil, &Error{Cause: "the content is shorter than the file"}
	}
	return content, err
}
