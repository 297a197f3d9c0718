package standin

import (
	"fmt"
	"net/http"

	"k8s.io/utils/ptr"
)

// Link is the state of a server's link to 1Password, as /health shows it.
type Link string

// The states. What a real server calls a link that is lost is not known.
const (
	// LinkUnused is that of a server which has had no request with a token yet.
	LinkUnused Link = "TOKEN_NEEDED"
	LinkActive Link = "ACTIVE"
	LinkLost   Link = "INACTIVE"
	// LinkHidden answers /health with 404, as a proxy in front of the server might.
	LinkHidden Link = "hidden"
	// LinkUnreadable answers /health with 502.
	LinkUnreadable Link = "unreadable"
)

// SetLink sets what /health says. It starts as LinkActive.
func (s *Server) SetLink(link Link) { s.link.Store(&link) }

// HealthChecks counts the requests for /health.
func (s *Server) HealthChecks() int { return int(s.healthChecks.Load()) }

// serveHealth answers 200 whether or not reads work, as a real server does.
func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	s.healthChecks.Add(1)
	link, data := ptr.Deref(s.link.Load(), LinkActive), "AVAILABLE"
	switch link {
	case LinkHidden:
		writeError(w, http.StatusNotFound, "no such path")
		return
	case LinkUnreadable:
		writeError(w, http.StatusBadGateway, "no answer")
		return
	case LinkUnused:
		data = "NOT_SYNCED"
	}
	_, _ = fmt.Fprintf(w, `{"name":"1Password Connect API","dependencies":[{"service":"sqlite","status":"ACTIVE"},`+
		`{"service":"account_data","status":%q},{"service":"sync","status":%q},{"service":"1Password","status":%[2]q}]}`, data, link)
}
