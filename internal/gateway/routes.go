package gateway

import (
	"crypto/subtle"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"crypto/sha256"

	"github.com/secretscluster/operator/internal/gateway/wire"
)

const maxRequestSize = 4 << 20

// endpoint returns a reply's body. One without a body or a problem is a 202.
type endpoint func(*http.Request) ([]byte, *problem)

func (g *Gateway) routes() http.Handler {
	const items = "/v1/vaults/{vault}/items"
	mux := http.NewServeMux()
	for pattern, serve := range map[string]endpoint{
		"GET /v1/vaults": g.serveVaults, "GET " + items: g.serveList, "GET " + items + "/{item}": g.serveItem,
		"GET " + items + "/{item}/files/{file}/content": g.serveFile,
		"POST " + items: g.serveCreate, "PUT " + items + "/{item}": g.serveUpdate, "PATCH " + items + "/{item}": g.serveUpdate,
		"POST " + wire.PathTrial: g.serveTrial,
	} {
		mux.Handle(pattern, g.authenticated(serve))
	}
	mux.HandleFunc("GET /heartbeat", func(w http.ResponseWriter, _ *http.Request) {
		if g.account.isDead() {
			http.Error(w, "the SDK's core has failed", http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(w, ".")
	})
	// The pod is ready even without 1Password, since only a client that reaches it can learn what is wrong.
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		status := map[bool]string{true: "ACTIVE", false: "NOT_SYNCED"}[g.account.failure() == nil]
		_, _ = io.WriteString(w, `{"dependencies":[{"service":"1Password","status":"`+status+`"}]}`)
	})
	return mux
}

func (g *Gateway) authenticated(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+g.options.ClientToken.Reveal())) == 0 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestSize)
		if earlier := r.Header.Values(wire.HeaderHours); len(earlier) > 0 {
			g.account.inherit(wire.Hours(earlier[0]))
		}
		body, failed := serve(r)
		// Connect's SDK reads files only from a server with this header.
		w.Header().Set("1Password-Connect-Version", "1.8.2")
		w.Header().Set(wire.HeaderBudget, g.account.budget().String())
		w.Header().Set(wire.HeaderHours, string(g.account.hours()))
		w.Header().Set("Content-Type", "application/json")
		switch {
		case failed != nil:
			w.Header().Set(wire.HeaderProblem, string(failed.Kind))
			if !failed.Until.IsZero() {
				w.Header().Set("Retry-After", failed.Until.UTC().Format(http.TimeFormat))
			}
			w.WriteHeader(map[bool]int{false: statuses[failed.Kind], true: http.StatusBadGateway}[failed.uncertain])
		case body == nil:
			w.WriteHeader(http.StatusAccepted)
		default:
			_, _ = w.Write(body)
		}
	}
}

// notBefore returns the time of the oldest read that the client accepts.
func notBefore(r *http.Request) time.Time {
	if age, err := time.ParseDuration(r.Header.Get(wire.HeaderMaxAge)); err == nil {
		return time.Now().Add(-max(age, 0))
	}
	return time.Time{}
}

func encode[T []vaultJSON | []itemJSON | itemJSON](value T) ([]byte, *problem) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, &problem{Kind: wire.Failed}
	}
	return body, nil
}

func (g *Gateway) serveVaults(r *http.Request) ([]byte, *problem) {
	if failed := g.ensureVaults(r.Context(), notBefore(r)); failed != nil {
		return nil, failed
	}
	vaults := []vaultJSON{}
	g.locked(func() {
		for _, id := range slices.Sorted(maps.Keys(g.vaults)) {
			v := g.vaults[id]
			vaults = append(vaults, vaultJSON{ID: id, Name: v.overview.Title, ContentVersion: v.contentVersion, CreatedAt: v.overview.CreatedAt})
		}
	})
	return encode(vaults)
}

func (g *Gateway) serveList(r *http.Request) ([]byte, *problem) {
	v, failed := g.ensureList(r.Context(), r.PathValue("vault"), notBefore(r))
	if failed != nil {
		return nil, failed
	}
	items := []itemJSON{}
	g.locked(func() {
		for id, o := range v.items {
			item := itemJSON{ID: id, Title: o.Title, Tags: o.Tags, CreatedAt: o.CreatedAt, UpdatedAt: o.UpdatedAt}
			if e := v.entries[id]; e != nil && e.item != nil {
				item.Version = e.item.Version
			}
			items = append(items, item)
		}
	})
	return encode(items)
}

func (g *Gateway) serveItem(r *http.Request) ([]byte, *problem) {
	e, failed := g.item(r.Context(), r.PathValue("vault"), r.PathValue("item"), notBefore(r), r.Header.Get(wire.HeaderPrefer) != wire.RespondAsync)
	if e == nil || failed != nil {
		return nil, failed
	}
	return encode(asConnect(e.item))
}

func (g *Gateway) serveFile(r *http.Request) ([]byte, *problem) {
	content, failed := g.file(r.Context(), r.PathValue("vault"), r.PathValue("item"), r.PathValue("file"))
	return append([]byte{}, content...), failed
}

func (g *Gateway) serveCreate(r *http.Request) ([]byte, *problem) {
	var item itemJSON
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &item) != nil || item.Title == "" {
		return nil, &problem{Kind: wire.InvalidInput}
	}
	return confirm(g.create(r.Context(), writeRequest{r.PathValue("vault"), item.Title, sha256.Sum256(body)}, item))
}

func (g *Gateway) serveUpdate(r *http.Request) ([]byte, *problem) {
	var whole itemJSON
	var operations []replacement
	body, readErr := io.ReadAll(r.Body)
	version := r.Header.Get(wire.HeaderBaseVersion)
	base, err := strconv.ParseUint(version, 10, 32)
	edit := func(item *itemJSON) bool { *item = whole; return true }
	if err == nil && r.Method == http.MethodPatch {
		edit, err = func(item *itemJSON) bool { return patch(item, operations) }, json.Unmarshal(body, &operations)
	} else if err == nil {
		err = json.Unmarshal(body, &whole)
	}
	if readErr != nil || err != nil {
		return nil, &problem{Kind: wire.InvalidInput}
	}
	request := writeRequest{r.PathValue("vault"), r.PathValue("item"), sha256.Sum256(append(body, version...))}
	return confirm(g.update(r.Context(), request, uint32(base), edit))
}

func confirm(written sdk.Item, failed *problem) ([]byte, *problem) {
	if failed != nil {
		return nil, failed
	}
	return encode(itemJSON{ID: written.ID, Title: written.Title, Version: written.Version})
}
