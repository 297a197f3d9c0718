package settings

import (
	"fmt"
	"time"

	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/gateway/wire"
)

// ServiceAccount is the settings of a gateway for OP_SERVICE_ACCOUNT_TOKEN.
type ServiceAccount struct {
	Token         credentials.Token
	PollInterval  time.Duration
	DailyRequests int
	// Environments is set only by commands, to those of their input.
	Environments []string
}

// ServiceAccountFrom reads OP_SERVICE_ACCOUNT_TOKEN. It returns nil without that, and where OP_CONNECT_TOKEN overrides it.
func ServiceAccountFrom(env Env) (*ServiceAccount, error) {
	stored := env.get("OP_SERVICE_ACCOUNT_TOKEN")
	if stored == "" || env.get("OP_CONNECT_TOKEN") != "" {
		return nil, nil
	}
	token, err := credentials.ParseServiceAccount([]byte(stored))
	if err != nil {
		return nil, fmt.Errorf("OP_SERVICE_ACCOUNT_TOKEN %w; set it to a service account token, or use OP_CONNECT_HOST and OP_CONNECT_TOKEN", err)
	}
	return &ServiceAccount{Token: token, PollInterval: wire.DefaultPollInterval, DailyRequests: wire.DefaultDailyRequests}, nil
}

func (s *Settings) readServiceAccount(env Env) (err error) {
	if s.Shared != nil && env.get("OP_SERVICE_ACCOUNT_TOKEN") != "" {
		s.Notices = append(s.Notices, "OP_SERVICE_ACCOUNT_TOKEN is ignored, since OP_CONNECT_TOKEN is set too")
	}
	if s.ServiceAccount, err = ServiceAccountFrom(env); s.ServiceAccount == nil {
		return err
	}
	s.ServiceAccount.DailyRequests = s.DailyRequests
	if s.DailyRequests < wire.MinDailyRequests {
		return fmt.Errorf("--daily-requests is %d; write at least %d", s.DailyRequests, wire.MinDailyRequests)
	}
	if env.get("POLLING_INTERVAL") != "" {
		s.ServiceAccount.PollInterval = max(s.Interval, wire.MinPollInterval)
	}
	return nil
}

// GatewayInterval is how often a gateway is polled. That costs no request to 1Password, so POLLING_INTERVAL does not
// lengthen it.
func (s *Settings) GatewayInterval() time.Duration { return min(s.Interval, DefaultInterval) }
