package itemplan

import (
	"errors"
	"hash"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
)

// Settings are those of the operator that the decision depends on.
type Settings struct {
	AllowEmptyValues bool
	Propagate        secretplan.MetadataDefaults
	// SourceWait is how long a new CreateOnce item waits before it uses a shared source that it does not name.
	SourceWait time.Duration
}

// Observed is all that the decision for one item depends on.
type Observed struct {
	Item     *opv1.OnePasswordItem
	Now      time.Time
	Settings Settings

	// Available are the namespace's sources, unless SourcesErr says why they are not known.
	Available  source.Available
	Clusters   map[source.Source]*opv1.SecretsCluster
	SourcesErr error
	// Cached has what the cache shows of the item's Secret, and of the others that it owns or has saved data in.
	Cached map[string]*metav1.PartialObjectMetadata
	// Others are the other items that name the Secret. They do not matter under Sync.
	Others []opv1.OnePasswordItem
	// Pushed has the versions that the pushes of the Secret have written. They matter only under CreateOnce.
	Pushed []opv1.ItemVersion

	// Order is the item's part in the plan for all readers, or nil. Verdicts are their undos, for each source.
	Order    *change.Order
	Verdicts map[source.Source]change.Verdicts
	// IgnoresReloader means that the operator does Reloader's job for one of the Secret's workloads.
	IgnoresReloader bool
	// Suspended means that the item or the SecretsCluster in its status is. It matters only for an undo.
	Suspended bool
	// Refresh is the value of the refresh annotation that ReadAfter is for. No earlier read from 1Password counts.
	Refresh   string
	ReadAfter snapshot.Moment
	// Deleted is a Secret that a change of type has deleted, and of which there is no other copy.
	Deleted *corev1.Secret
	Memo    Memo

	// The rest costs a request. It is added only when a Plan has a Need for it.
	Secrets     map[string]Read[corev1.Secret]
	Items       map[string]Read[opv1.OnePasswordItem]
	Connections map[source.Source]*Connection
	Trial       *TokenTrial
}

// Read is the API server's answer for one object, which is nil if it does not exist.
type Read[T any] struct {
	Object *T
	Err    error
}

// Connection is what a source holds at present.
type Connection struct {
	Snapshot *snapshot.Snapshot
	// Access is what the item's namespace may read.
	Access *onepassword.Access
	// MAC is keyed with the token, or is nil.
	MAC func() hash.Hash
	// LinkLost means that Connect serves its local copy, which no longer follows 1Password.
	LinkLost bool
	// Err is why it cannot be read. Unless Again is 0, no event will announce the end of that.
	Err   error
	Again time.Duration
	// Refused is set once the quota has turned down the item's reading.
	Refused error
}

// TokenTrial is the result of listing the vaults with a token. Err is failure.ErrPending until there is one.
type TokenTrial struct {
	Vaults []onepassword.Vault
	Err    error
}

// Need is something that the decision cannot be made without. One of its groups of fields is set.
type Need struct {
	// Secret and Item name an object of the item's namespace, to be read from the API server.
	Secret, Item string
	// Source asks for a Connection. FirstSync means that the item has read nothing before.
	Source    source.Source
	FirstSync bool
	// Token is to be tried through Source.
	Token *credentials.Token
}

// errNeed ends a decision that has a Need.
var errNeed = errors.New("more must be observed")

// ask notes the first Need. Whatever is decided after that is dropped.
func (p *planner) ask(need Need) error {
	if p.need == nil {
		p.need = &need
	}
	return errNeed
}

// secret returns a Secret from the API server, or nil. Unless the item may have written it, the cache is trusted to say
// that there is none. If the cache is wrong, creating the Secret fails.
func (p *planner) secret(name string, mayBeWritten bool) (*corev1.Secret, error) {
	if read, known := p.Secrets[name]; known {
		return read.Object, read.Err
	}
	if p.Cached[name] == nil && !mayBeWritten {
		return nil, nil
	}
	return nil, p.ask(Need{Secret: name})
}

// current returns the item's Secret, or nil.
func (p *planner) current() (*corev1.Secret, error) {
	name := p.item.SecretName()
	return p.secret(name, name == p.item.Status.SecretName || p.Memo.hasTriedToWrite())
}

// liveItem returns an item from the API server, or nil. The cache might not have seen one that is new.
func (p *planner) liveItem(name string) (*opv1.OnePasswordItem, error) {
	if read, known := p.Items[name]; known {
		return read.Object, read.Err
	}
	return nil, p.ask(Need{Item: name})
}

func (p *planner) connection(to source.Source, firstSync bool) *Connection {
	if known := p.Connections[to]; known != nil {
		return known
	}
	return &Connection{Err: p.ask(Need{Source: to, FirstSync: firstSync})}
}

func (p *planner) keyOf(connection *Connection) secretplan.Key {
	if connection.MAC == nil {
		return secretplan.Key{}
	}
	return secretplan.NewKey(connection.MAC, p.item.UID)
}

// PutSecret adds the answer to a Need for a Secret.
func (o *Observed) PutSecret(name string, secret *corev1.Secret, err error) {
	o.Secrets = put(o.Secrets, name, Read[corev1.Secret]{secret, err})
}

// PutItem adds the answer to a Need for an item.
func (o *Observed) PutItem(name string, item *opv1.OnePasswordItem, err error) {
	o.Items = put(o.Items, name, Read[opv1.OnePasswordItem]{item, err})
}

// PutConnection adds the answer to a Need for a source.
func (o *Observed) PutConnection(to source.Source, connection *Connection) {
	o.Connections = put(o.Connections, to, connection)
}

func put[K comparable, V any](to map[K]V, key K, value V) map[K]V {
	if to == nil {
		to = map[K]V{}
	}
	to[key] = value
	return to
}
