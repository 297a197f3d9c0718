package preview

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// Source is a render.Source for a command. It has the operator's watcher, and waits for what that lacks.
type Source struct {
	*connection
	access *onepassword.Access
	// DefaultVault is that of the SecretsCluster.
	DefaultVault onepassword.DefaultVault
}

// VaultOf returns the default vault of an item that reads from the source.
func (s *Source) VaultOf(item *opv1.OnePasswordItem) onepassword.DefaultVault {
	return source.DefaultVault(cmp.Or(item.Spec.DefaultVault, string(s.DefaultVault)), nil, item.Namespace)
}

// With returns the source as a namespace with some access has it.
func (s *Source) With(access *onepassword.Access) *Source {
	return &Source{connection: s.connection, access: access}
}

// connection is what all views of a source share.
type connection struct {
	hub     *watcher.Hub
	watcher *watcher.Watcher
	woken   woken
	// Each reading is a user of its own, so that the watcher keeps all that it has read.
	readings int
	// warnings are those since the last Build.
	warnings []string
}

// woken is a watcher.Listener.
type woken chan struct{}

func (w woken) Wake(watcher.User, watcher.Priority) {
	select {
	case w <- struct{}{}:
	default:
	}
}
func (woken) HealthChanged(watcher.Key)                       {}
func (woken) ConnectionChanged(watcher.Key, watcher.Priority) {}

// StartGateway starts a gateway that runs for as long as the command does, and returns its URL.
type StartGateway func(*settings.ServiceAccount) (string, error)

// FromEnv returns the source at OP_CONNECT_HOST and OP_CONNECT_TOKEN, or else that of OP_SERVICE_ACCOUNT_TOKEN. It is
// nil if there is no such token. A service account serves the Environments that the input names.
func FromEnv(env settings.Env, input []*manifests.File, start StartGateway) (*Source, error) {
	config, connectErr := settings.SharedConnect(env)
	account, err := settings.ServiceAccountFrom(env)
	if account != nil && connectErr == nil {
		var url string
		account.Environments = environmentsIn(input)
		url, err = start(account)
		config = new(connect.LocalGateway(url, account.Token))
	}
	if err = cmp.Or(connectErr, err); err != nil || config == nil {
		return nil, err
	}
	from, err := NewSource(*config, nil, connect.Hooks{})
	if err == nil {
		from.DefaultVault = defaultVaultIn(input)
	}
	return from, err
}

// defaultVaultIn returns that of the input's SecretsClusters, unless they have several.
func defaultVaultIn(input []*manifests.File) onepassword.DefaultVault {
	// The command reports what cannot be read.
	objects, _ := manifests.Objects(input, "")
	vaults := sets.New[onepassword.DefaultVault]()
	for _, object := range objects {
		var cluster opv1.SecretsCluster
		if object.Kind == opv1.KindSecretsCluster && json.Unmarshal(object.JSON, &cluster) == nil {
			vaults.Insert(onepassword.DefaultVault(cluster.Spec.DefaultVault))
		}
	}
	if vaults.Delete("").Len() != 1 {
		return ""
	}
	return vaults.UnsortedList()[0]
}

func environmentsIn(input []*manifests.File) (ids []string) {
	// The command reports what cannot be read.
	objects, _ := manifests.Objects(input, "")
	for _, object := range objects {
		var item opv1.OnePasswordItem
		if object.Kind == opv1.KindOnePasswordItem && json.Unmarshal(object.JSON, &item) == nil {
			for _, from := range item.Spec.From {
				if from.Environment != "" {
					ids = append(ids, string(from.Environment))
				}
			}
		}
	}
	return ids
}

// NewSource returns a source that reads only the allowed vaults.
func NewSource(config connect.Config, allowed onepassword.AllowList, hooks connect.Hooks) (*Source, error) {
	if expired := connect.Expired(config.Token); expired != nil {
		return nil, expired
	}
	// A failure counts after three quick attempts, or after one that has run into the timeout.
	timing := watcher.DefaultTiming
	timing.FirstRetry, timing.Grace, timing.Outage = 200*time.Millisecond, 0, 2*cmp.Or(config.Timeout, connect.DefaultTimeout)
	s := &Source{connection: &connection{woken: make(woken, 1)}}
	s.hub = watcher.NewHub(timing, hooks, s.woken)
	var err error
	s.watcher, err = s.hub.Open(watcher.Shared, watcher.Origin{}, watcher.Config{Connect: config, Vaults: allowed, Interval: time.Hour, Once: true})
	return s, err
}

// Close closes the source's connections.
func (s *Source) Close() { s.hub.Remove(watcher.Shared) }

func (s *Source) newUser() watcher.User {
	s.readings++
	return watcher.User{Name: strconv.Itoa(s.readings)}
}

// await repeats a reading until its result is final.
func await[T any](s *Source, read func(*snapshot.Reading) (T, error)) (T, error) {
	for user := s.newUser(); ; <-s.woken {
		reading := s.watcher.Snapshot().Read(snapshot.Terms{Access: s.access})
		value, err := read(reading)
		// A command has no quota.
		_ = s.watcher.Want(user, reading)
		if f := failure.From(err); errors.Is(err, failure.ErrPending) || (f != nil && f.Tentative) {
			continue
		}
		for _, warning := range reading.Warnings {
			if !slices.Contains(s.warnings, warning) {
				s.warnings = append(s.warnings, warning)
			}
		}
		return value, err
	}
}

// Plan repeats a decision until it is no longer waiting for a read.
func (s *Source) Plan(decide func(*itemplan.Connection) itemplan.Plan) itemplan.Plan {
	for user := s.newUser(); ; <-s.woken {
		plan := decide(&itemplan.Connection{Snapshot: s.watcher.Snapshot(), Access: s.access, MAC: s.watcher.MAC})
		at := slices.IndexFunc(plan.Uses, func(use itemplan.Use) bool { return use.Reading != nil })
		if at < 0 || !plan.Uses[at].Reading.Pending() {
			return plan
		}
		// A command has no quota.
		_ = s.watcher.Want(user, plan.Uses[at].Reading)
	}
}

// Announce has the items of a plan read in the background, so that a gateway can read them in batches.
func (s *Source) Announce(plan *render.Plan) {
	reading := s.watcher.Snapshot().Read(snapshot.Terms{Access: s.access})
	// Any failure shows when they are read.
	_, _ = plan.Read(reading)
	_ = s.watcher.Want(s.newUser(), reading)
}

// Vault returns the vault with a name or ID.
func (s *Source) Vault(name string) (onepassword.Vault, error) {
	place, err := await(s, func(r *snapshot.Reading) (snapshot.Location, error) {
		return r.Locate(onepassword.ItemRef{Vault: name})
	})
	return place.Vault, err
}

// Vaults returns the vaults that may be read, by name.
func (s *Source) Vaults() ([]onepassword.Vault, error) {
	// Looking for any vault reads the list.
	if _, err := s.Vault(onepassword.Environments); err != nil && !failure.Has(err, opv1.ReasonVaultNotFound) {
		return nil, err
	}
	list := s.watcher.Snapshot().Vaults()
	vaults := slices.DeleteFunc(slices.Clone(list.All()), func(v onepassword.Vault) bool {
		return v.ID == onepassword.Environments || !s.access.Allowed(onepassword.Read, list, v).Any()
	})
	slices.SortFunc(vaults, func(a, b onepassword.Vault) int { return cmp.Compare(a.Name, b.Name) })
	return vaults, nil
}

func (s *Source) Tagged(selection onepassword.Selection) ([]*onepassword.Item, error) {
	return await(s, func(r *snapshot.Reading) ([]*onepassword.Item, error) { return r.Tagged(selection) })
}

func (s *Source) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	return await(s, func(r *snapshot.Reading) (*onepassword.Item, error) { return r.Item(ref) })
}

func (s *Source) File(item *onepassword.Item, file onepassword.File) ([]byte, error) {
	return await(s, func(r *snapshot.Reading) ([]byte, error) { return r.File(item, file) })
}
