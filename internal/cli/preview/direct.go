package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/settings"
)

// This file reads from Connect for a command. Unlike a watcher it waits for each reply, and reads each thing once.

// Source is a render.Source.
type Source struct {
	client   *connect.Client
	token    credentials.Token
	allowed  onepassword.AllowList
	gateway  bool
	warnings []string

	vaults  memo[[]onepassword.Vault]
	indexes memo[*onepassword.Index]
	items   memo[*onepassword.Item]
	files   memo[[]byte]
}

// StartGateway starts a gateway that runs for as long as the command does, and returns its URL.
type StartGateway func(*settings.ServiceAccount) (string, error)

// FromEnv returns the source at OP_CONNECT_HOST and OP_CONNECT_TOKEN, or else that of OP_SERVICE_ACCOUNT_TOKEN. It is
// nil if there is no such token.
func FromEnv(env settings.Env, start StartGateway) (*Source, error) {
	config, connectErr := settings.SharedConnect(env)
	account, err := settings.ServiceAccountFrom(env)
	if account != nil && connectErr == nil {
		var url string
		url, err = start(account)
		config = new(connect.LocalGateway(url, account.Token))
	}
	if err = cmp.Or(connectErr, err); err != nil || config == nil {
		return nil, err
	}
	return NewSource(*config, nil, connect.Hooks{})
}

// NewSource returns a source that reads only the allowed vaults.
func NewSource(config connect.Config, allowed onepassword.AllowList, hooks connect.Hooks) (*Source, error) {
	if expired := connect.Expired(config.Token); expired != nil {
		return nil, expired
	}
	client, err := connect.New(config, hooks)
	return &Source{client: client, token: config.Token, allowed: allowed, gateway: config.Gateway}, err
}

// Close closes the source's connections.
func (s *Source) Close() { s.client.Close() }

// MAC returns a digest that is keyed with the token.
func (s *Source) MAC() hash.Hash { return s.token.MAC() }

// TakeWarnings returns the warnings since the last call.
func (s *Source) TakeWarnings() []string {
	warnings := s.warnings
	s.warnings = nil
	return warnings
}

// Vault returns the vault with a name or ID.
func (s *Source) Vault(name string) (onepassword.Vault, error) {
	vault, _, err := s.list(name)
	return vault, err
}

type outcome[T any] struct {
	value T
	err   error
}

// memo keeps failures too, so a server that is down is waited for once and not once an item.
type memo[T any] map[string]outcome[T]

func (m *memo[T]) get(key string, read func(context.Context) (T, error)) (T, error) {
	o, known := (*m)[key]
	if !known {
		// One transient 403, 408 or 500 should not fail a build.
		transient := func(err error) bool {
			return connect.StatusOf(err) > http.StatusUnauthorized && !errors.Is(err, connect.ErrArchived)
		}
		o.err = retry.OnError(wait.Backoff{Steps: 3, Duration: 200 * time.Millisecond, Factor: 3}, transient, func() (err error) {
			o.value, err = read(context.Background())
			return err
		})
		if *m == nil {
			*m = memo[T]{}
		}
		(*m)[key] = o
	}
	return o.value, o.err
}

// list returns a vault and its item list.
func (s *Source) list(name string) (onepassword.Vault, *onepassword.Index, error) {
	vaults, err := s.vaults.get("", s.client.Vaults)
	if err != nil {
		return onepassword.Vault{}, nil, connect.ExplainVaults(err)
	}
	vault, warning, f := onepassword.NewVaults(vaults, s.allowed).Find(name)
	if f != nil {
		return vault, nil, f
	}
	s.warn(warning)
	index, err := s.indexes.get(vault.ID, func(ctx context.Context) (*onepassword.Index, error) {
		summaries, err := s.client.Summaries(ctx, vault.ID)
		return onepassword.NewIndex(summaries), err
	})
	if err != nil {
		return vault, nil, connect.ExplainSummaries(vault, err)
	}
	return vault, index, nil
}

func (s *Source) warn(warning string) {
	if warning != "" && !slices.Contains(s.warnings, warning) {
		s.warnings = append(s.warnings, warning)
	}
}

func (s *Source) read(vault onepassword.Vault, summary onepassword.Summary) (*onepassword.Item, error) {
	return s.items.get(vault.ID+summary.ID, func(ctx context.Context) (*onepassword.Item, error) {
		return s.client.Item(ctx, vault, summary)
	})
}

// Announce tells a gateway of the items that a plan is about to read, so that it can read them in batches. Any
// failure shows when they are read.
func (s *Source) Announce(plan *render.Plan) {
	announce := func(vaultName string, choose func(*onepassword.Index) []onepassword.Summary) {
		vault, index, err := s.list(vaultName)
		if err != nil {
			return
		}
		for _, summary := range choose(index) {
			_, _ = s.client.Item(connect.WithHints(context.Background(), connect.Hints{NoWait: true}), vault, summary)
		}
	}
	if !s.gateway {
		return
	}
	for _, path := range plan.Paths() {
		announce(path.Vault, func(index *onepassword.Index) (found []onepassword.Summary) {
			if summary, _, listed := index.Find(path.Item); listed {
				found = append(found, summary)
			}
			return found
		})
	}
	for _, selection := range plan.Selections() {
		announce(selection.Vault, func(index *onepassword.Index) []onepassword.Summary {
			found, _ := index.Select(selection)
			return found
		})
	}
	s.warnings = nil
}

func (s *Source) Tagged(selection onepassword.Selection) ([]*onepassword.Item, error) {
	vault, index, err := s.list(selection.Vault)
	if err != nil {
		return nil, err
	}
	selected, f := index.Select(selection)
	if f != nil {
		return nil, f
	}
	var items []*onepassword.Item
	for _, summary := range selected {
		switch item, err := s.read(vault, summary); {
		case err == nil:
			items = append(items, item)
		case !errors.Is(err, connect.ErrArchived):
			return nil, connect.ExplainItem(onepassword.ItemRef{Vault: selection.Vault, Item: summary.Title}, err)
		}
	}
	return items, nil
}

func (s *Source) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	vault, index, err := s.list(ref.Vault)
	if err != nil {
		return nil, err
	}
	for {
		summary, itemWarning, found := index.Find(ref.Item)
		if !found {
			return nil, index.NotFound(ref)
		}
		item, err := s.read(vault, summary)
		if errors.Is(err, connect.ErrArchived) {
			index = index.Without(summary.ID)
			continue
		} else if err != nil {
			return nil, connect.ExplainItem(ref, err)
		}
		s.warn(itemWarning)
		return item, nil
	}
}

func (s *Source) File(item *onepassword.Item, file onepassword.File) ([]byte, error) {
	content, err := s.files.get(fmt.Sprint(item.VaultID, item.ID, file.ID), func(ctx context.Context) ([]byte, error) {
		return s.client.File(ctx, item, file)
	})
	if err != nil {
		return nil, connect.ExplainFile(item, file, err)
	}
	return content, nil
}
