package connect

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
)

// Upstream is the state of a server's link to 1Password.
type Upstream int

// The states.
const (
	// UpstreamUnknown means that no replica that has synced has answered yet.
	UpstreamUnknown Upstream = iota
	UpstreamActive
	// UpstreamLost means that the server serves its local copy, which no longer follows 1Password.
	UpstreamLost
	// UpstreamHidden means that /health is not served, or does not mention the link.
	UpstreamHidden
	// UpstreamUnreadable means that one request for /health has failed.
	UpstreamUnreadable
)

// Upstream reads /health, which needs no token.
func (c *Client) Upstream(ctx context.Context) Upstream {
	var health struct {
		Dependencies []struct{ Service, Status string }
	}
	answered := false
	err := c.do(ctx, getHealth, func(this *call) error {
		body, err := this.read("/health", http.Header{"User-Agent": {userAgent}})
		answered = this.status > 0 && this.status < http.StatusInternalServerError
		return errors.Join(err, json.Unmarshal(body, &health))
	})
	if err != nil && !answered {
		return UpstreamUnreadable
	}
	state := UpstreamHidden
	for _, d := range health.Dependencies {
		switch {
		case d.Status == "NOT_SYNCED", d.Status == "TOKEN_NEEDED":
			// A replica that has had no token yet has not tried its link.
			return UpstreamUnknown
		case d.Service != "sync" && d.Service != "1Password":
		case d.Status != "ACTIVE":
			// What Connect calls an outage is not documented.
			state = UpstreamLost
		case state != UpstreamLost:
			state = UpstreamActive
		}
	}
	return state
}

// WarmUp sends the token over a connection of its own, which a Service may hand to any replica. That sets off
// the first sync of one that is still empty. The reply is of no interest.
func (c *Client) WarmUp(ctx context.Context) {
	single := *c
	single.transport = c.transport.Clone()
	single.transport.DisableKeepAlives = true
	_ = single.do(ctx, warmUp, func(this *call) error {
		_, err := this.get("/v1/vaults", c.header()) //nolint:bodyclose // do closes it.
		return err
	})
}
