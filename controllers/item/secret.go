package item

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube/apierror"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/secret/ownership"
	"github.com/secretscluster/operator/internal/secret/record"
	"github.com/secretscluster/operator/internal/secret/source"
	"github.com/secretscluster/operator/internal/secret/write"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete

// store makes the requests for one item's Secret, during one reconcile.
type store struct {
	cached cached.Reader
	live   client.Client
	events *events.Recorder
	// quiet is how long a repair must hold to count as the last.
	quiet time.Duration
	item  *opv1.OnePasswordItem
	state *secretState
	// digest sums up data with the token of the item's source. It is set once that is known.
	digest func(map[string][]byte) string

	// observed is the Secret as this reconcile has read it, if wasRead.
	observed *corev1.Secret
	wasRead  bool
	// verifiedRecord is set once the cache has shown that the Secret needs no write. The desired data may then be missing.
	verifiedRecord *record.Record
}

// secretState is what is kept about an item's Secret between two runs.
type secretState struct {
	verified verifiedSecret
	// unrecorded names the Secrets that may have been written, and that the status does not name yet.
	unrecorded  []string
	contention  *contention
	replacement *failedReplacement
}

// verifiedSecret describes the Secret as it was last found or made correct. While none of this changes, the
// Secret need not be read.
type verifiedSecret struct {
	name string
	// uid is set only where all of the Secret was the item's.
	uid             types.UID
	resourceVersion string
	desiredHash     [sha256.Size]byte
	revision        record.Revision
}

func (s *store) desiredHash(d write.Desired) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t %q %q %q %q %q %v %t", s.item.SecretName(), s.item.Spec.DeletionPolicy,
		s.item.WritePolicy(), s.item.Spec.Adopt, d.Source.String(), s.item.Type, d.Digest, d.Metadata.Labels, d.Metadata.Annotations, d.Inputs.Versions(), d.Inputs.Primary != nil))
}

// seen returns what the cache holds of a Secret, or nil.
func (s *store) seen(ctx context.Context, name string) *metav1.PartialObjectMetadata {
	seen := cached.SecretMetadata()
	if s.cached.Get(ctx, client.ObjectKey{Namespace: s.item.Namespace, Name: name}, seen) != nil {
		return nil
	}
	return seen
}

// read returns a Secret, or nil. For a Secret that the item never wrote, it trusts the cache to say that there is
// none. If the cache is wrong, creating the Secret fails.
func (s *store) read(ctx context.Context, name string) (*corev1.Secret, error) {
	if s.seen(ctx, name) == nil && name != s.item.Status.SecretName && !slices.Contains(s.state.unrecorded, name) {
		return nil, nil
	}
	secret := &corev1.Secret{}
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: s.item.Namespace, Name: name}, secret); err != nil {
		return nil, explain(name, client.IgnoreNotFound(err))
	}
	return secret, nil
}

// current returns the item's Secret, or nil. It is read at most once.
func (s *store) current(ctx context.Context) (_ *corev1.Secret, err error) {
	if !s.wasRead {
		s.observed, err = s.read(ctx, s.item.SecretName())
		s.wasRead = err == nil
	}
	return s.observed, err
}

// knownRecord returns the record of the last write. Unless it must be exact, it reads the Secret only if the
// status has none.
func (s *store) knownRecord(ctx context.Context, exact bool) (record.Record, error) {
	if s.item.Status.SecretName != "" && !exact {
		return record.Last(s.item, nil), nil
	}
	current, err := s.current(ctx)
	if current != nil && !ownership.HasRecordOf(s.item, current) {
		// Its record counts only once it has turned out to be this item's to write.
		current = nil
	}
	return write.Last(s.item, current), err
}

// write makes the Secret what is desired, in one request, or in none if it is so already.
func (s *store) write(ctx context.Context, desired write.Desired, available source.Available, acceptOlder bool) outcome {
	name, hash := s.item.SecretName(), s.desiredHash(desired)
	if s.verifiedRecord == nil {
		s.verifiedRecord = s.stillVerified(ctx, desired, hash)
	}
	result := outcome{record: s.verifiedRecord}
	if result.record == nil {
		decision, err := s.decide(ctx, desired, available, acceptOlder)
		if err != nil {
			return withoutSource(s.item, decision.Record, err)
		}
		// Where nothing that is desired has changed, a write only undoes someone else's.
		isRepair := decision.Action != write.None && !decision.Changed && s.state.verified.desiredHash == hash
		if !s.mayWrite(decision, isRepair) {
			return s.withContention(outcome{record: &decision.Record})
		}
		s.noteUnrecorded()
		if err := s.apply(ctx, decision); err != nil {
			return outcome{err: err}
		}
		s.noteWrite(decision, isRepair)
		s.state.replacement = nil
		s.state.verified = verifiedSecret{name, decision.Secret.UID, decision.Secret.ResourceVersion, hash, decision.Record.Revision}
		if s.item.WritePolicy() != opv1.WritePolicySync {
			s.state.verified.uid = ""
		}
		result = outcome{record: &decision.Record, changed: decision.Changed, secretType: decision.Secret.Type}
	}
	// Until the former Secret is released, the status must go on describing it.
	if err := s.releaseFormer(ctx); err != nil {
		return outcome{err: err}
	}
	return s.withContention(result)
}

// verify reports whether the Secret needs no write. If so, write makes none, whatever the cache shows by then.
func (s *store) verify(ctx context.Context, desired write.Desired) bool {
	s.verifiedRecord = s.stillVerified(ctx, desired, s.desiredHash(desired))
	return s.verifiedRecord != nil
}

// stillVerified returns the Secret's record if the cache shows that it needs no write, and otherwise nil.
func (s *store) stillVerified(ctx context.Context, desired write.Desired, hash [sha256.Size]byte) *record.Record {
	verified, seen := s.state.verified, s.seen(ctx, s.item.SecretName())
	if desired.Frozen || seen == nil || verified.resourceVersion != seen.ResourceVersion || verified.desiredHash != hash ||
		verified.revision.String() != s.item.Status.Revision {
		return nil
	}
	return &record.Record{Source: desired.Source.Source, Versions: desired.Inputs.Versions(), Revision: verified.revision, Digest: desired.Digest}
}

// decide returns the write to make. If the Secret's own record rules out the source, it returns only that record.
func (s *store) decide(ctx context.Context, desired write.Desired, available source.Available, acceptOlder bool) (write.Decision, error) {
	current, err := s.current(ctx)
	var others []opv1.OnePasswordItem
	if err == nil {
		others, err = s.otherWriters(ctx)
	}
	if err == nil && current != nil {
		err = s.claim(ctx, current, desired)
	} else if err == nil {
		err = ownership.CheckCreate(s.item, others)
	}
	if err != nil {
		return write.Decision{}, err
	}
	// The Secret may be ahead of the status that the source was chosen by.
	last := write.Last(s.item, current)
	if desired.Source, err = source.Select(s.item, available, last.Source); err != nil {
		return write.Decision{Record: last}, err
	}
	return write.Decide(write.Input{
		Item: s.item, Desired: desired, Current: current, Deleted: s.deleted(), Last: last, Peers: ownership.Peers(others), AcceptOlder: acceptOlder, Now: time.Now(),
	})
}

// apply carries out a decision, and reports it in an Event.
func (s *store) apply(ctx context.Context, d write.Decision) error {
	var err error
	switch d.Action {
	case write.None:
		return nil
	case write.Replace:
		return s.replace(ctx, s.observed, d.Secret)
	case write.Create:
		err = s.live.Create(ctx, d.Secret)
	case write.Update:
		err = s.live.Update(ctx, d.Secret)
	}
	if err != nil {
		return explain(d.Secret.Name, err)
	}

	switch name, before := d.Secret.Name, s.observed; {
	case before == nil && s.item.Status.SecretName != name:
		s.events.Routine(ctx, s.item, "Created", fmt.Sprintf("Created Secret %q", name))
	case !d.Changed && s.repairedOften():
	case before == nil:
		s.events.Normal(ctx, s.item, "Restored", "Put back Secret %q, which was deleted", name)
	case s.item.WritePolicy() == opv1.WritePolicyMerge && !ownership.HasRecordOf(s.item, before):
		s.events.Routine(ctx, s.item, "Merged", fmt.Sprintf("Merged its keys into Secret %q", name))
	case s.item.WritePolicy() == opv1.WritePolicySync && before.Annotations[opv1.AnnotationOwner] != s.item.Name:
		s.events.Routine(ctx, s.item, "Adopted", fmt.Sprintf("Took over Secret %q", name))
	case d.Changed:
		s.events.Normal(ctx, s.item, "Updated", "Updated the data of Secret %q", name)
	case !write.SameData(before.Data, d.Secret.Data):
		s.events.Normal(ctx, s.item, "Restored", "Put back the data of Secret %q, which was edited", name)
	default:
		// An upgrade or a new token does this to every Secret at once.
		s.events.Routine(ctx, s.item, "Updated", fmt.Sprintf("Updated the metadata of Secret %q", name))
	}
	return nil
}

func explain(name string, err error) error {
	return apierror.OfSecret(opv1.ReasonInvalidSecret, name, err)
}
