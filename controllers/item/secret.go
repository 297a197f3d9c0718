package item

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete

// store makes the requests for one item's Secret, during one reconcile.
type store struct {
	cached, pushes cache.Cache
	live           client.Client
	events         *events.Recorder
	// quiet is how long a repair must hold to count as the last.
	quiet time.Duration
	item  *opv1.OnePasswordItem
	state *secretState
	// digest sums up data with the token of the item's source, and key identifies that token. Both are set once it is known.
	digest func(map[string][]byte) string
	key    int32
	// newKey means that the status has digests of another token.
	newKey bool

	// wrote means that this reconcile has sent a write, so that observed is outdated.
	wrote bool
	// observed is the Secret as this reconcile has read it, if wasRead.
	observed *corev1.Secret
	wasRead  bool
	// previous is the previous data that this reconcile has read, and displaced that which it has overwritten.
	previous, displaced *corev1.Secret
	// verifiedRecord is set once the cache has shown that the Secret needs no write. The desired data may then be missing.
	verifiedRecord *secretplan.Record
}

// secretState is what is kept about an item's Secret between two runs.
type secretState struct {
	verified verifiedSecret
	// unrecorded names the Secrets that may have been written, and that the status does not name yet.
	unrecorded []string
	// source is the one that the Secret records, for as long as the status has another.
	source      source.Source
	contention  *contention
	replacement *failedReplacement
	// noRoomForCopy has the next change of type go without a copy.
	noRoomForCopy bool
	// createdAt is the Unix time at which the item has created the Secret, for as long as the status does not name that.
	createdAt int64
	// previous is about the last change, and held is the data to keep while a change is pending or undone.
	previous *previousData
	held     *heldData
}

// verifiedSecret describes the Secret as it was last found or made correct. While none of this changes, the
// Secret need not be read.
type verifiedSecret struct {
	name string
	// uid is set only where all of the Secret was the item's.
	uid             types.UID
	resourceVersion string
	desiredHash     [sha256.Size]byte
	revision        secretplan.Revision
	adopted         bool
	expiry          *render.Expiry
}

func (s *store) desiredHash(d secretplan.Desired) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t %q %q %q %q %q %v %v %t %t", s.item.SecretName(), s.item.Spec.DeletionPolicy,
		s.item.WritePolicy(), s.item.Spec.Adopt, d.Source.String(), s.item.Type, d.Digest, d.Metadata.Labels, d.Metadata.Annotations, d.Inputs.Versions(), d.Untagged, d.Inputs.Primary != nil, d.Kept != nil))
}

// unknownDigest is what data sums up to without a token. It equals no recorded digest.
const unknownDigest = "unknown"

// useKeyOf has digests made with a watcher's token.
func (s *store) useKeyOf(w *watcher.Watcher) {
	s.digest = func(data map[string][]byte) string { return secretplan.Digest(w.MAC(), s.item.UID, data) }
	s.key = secretplan.KeyOf(s.digest)
	s.newKey = s.item.Status.DigestKey != 0 && s.item.Status.DigestKey != s.key
}

// input returns what a decision needs to know of a Secret, which may be nil.
func (s *store) input(current *corev1.Secret) secretplan.Input {
	in := secretplan.Input{Item: s.item, Current: current, Last: secretplan.LastRecord(s.item, current), Digest: s.digest, NewKey: s.newKey, Now: time.Now()}
	if in.Digest == nil {
		in.Digest, in.NewKey = func(map[string][]byte) string { return unknownDigest }, true
	}
	return in
}

// seen returns what the cache holds of a Secret, or nil.
func (s *store) seen(ctx context.Context, name string) *metav1.PartialObjectMetadata {
	seen := cache.SecretMetadata()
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
func (s *store) knownRecord(ctx context.Context, exact bool) (secretplan.Record, error) {
	if s.item.Status.SecretName != "" && !exact {
		return secretplan.LastRecord(s.item, nil), nil
	}
	current, err := s.current(ctx)
	if current != nil && !secretplan.HasRecordOf(s.item, current) {
		// Its record counts only once it has turned out to be this item's to write.
		current = nil
	}
	return secretplan.LastRecord(s.item, current), err
}

// carryOut makes the write of a decision, if it has one. hash is that of what is desired, and items are those that its data was just made from.
func (s *store) carryOut(ctx context.Context, decision secretplan.Decision, hash [sha256.Size]byte, items []*onepassword.Item) outcome {
	// Where nothing that is desired has changed, a write only undoes someone else's.
	isRepair := decision.Action != secretplan.NoWrite && !decision.Changed && s.state.verified.desiredHash == hash
	if !s.mayWrite(decision, isRepair) {
		return s.withContention(outcome{record: &decision.Record, secretSeen: true})
	}
	if err := s.apply(ctx, decision); err != nil {
		return outcome{err: err}
	}
	s.noteWrite(decision, isRepair)
	s.noteCreation(decision)
	secret, record := decision.Secret, decision.Record
	s.state.replacement, s.state.noRoomForCopy, s.state.source = nil, false, source.Source{}
	s.state.verified = verifiedSecret{s.item.SecretName(), secret.UID, secret.ResourceVersion, hash, record.Revision, record.Adopted, s.expiryOf(secretplan.OwnData(s.item, secret), items)}
	if s.item.WritePolicy() != opv1.WritePolicySync {
		s.state.verified.uid = ""
	}
	record.SecretUID = s.state.verified.uid
	return s.finish(ctx, outcome{record: &record, changed: decision.Changed, secretType: secret.Type, previous: s.previousOf(ctx, record, secret)})
}

// finish completes the outcome for a Secret that is as it should be.
func (s *store) finish(ctx context.Context, result outcome) outcome {
	// Until the former Secret is released, the status must go on describing it.
	if err := s.releaseFormer(ctx); err != nil {
		return outcome{err: err}
	}
	result.secretSeen = true
	return s.withContention(result)
}

// noteCreation notes a Secret that appears for the first time. After a crash, it is known by a first revision of its own age.
func (s *store) noteCreation(d secretplan.Decision) {
	created, revision := d.Secret.CreationTimestamp, d.Record.Revision
	recovered := !d.Changed && revision.Count == 1 && created.Sub(revision.Time).Abs() < 5*time.Second && !created.Before(&s.item.CreationTimestamp)
	if s.item.Status.SecretName != d.Secret.Name && (d.Action == secretplan.Create || (recovered && s.item.Status.Revision == "")) {
		s.state.createdAt = created.Unix()
	}
}

// isAsVerified reports whether the cache shows the Secret as it was last found or made correct, with the status's revision.
func (s *store) isAsVerified(ctx context.Context) bool {
	verified, seen := s.state.verified, s.seen(ctx, s.item.SecretName())
	return seen != nil && verified.resourceVersion == seen.ResourceVersion && verified.revision.String() == s.item.Status.Revision
}

// verify reports whether the Secret needs no write. If so, write makes none, whatever the cache shows by then.
func (s *store) verify(ctx context.Context, desired secretplan.Desired) bool {
	s.verifiedRecord = s.stillVerified(ctx, desired, s.desiredHash(desired))
	return s.verifiedRecord != nil
}

// stillVerified returns the Secret's record if the cache shows that it needs no write, and otherwise nil.
func (s *store) stillVerified(ctx context.Context, desired secretplan.Desired, hash [sha256.Size]byte) *secretplan.Record {
	verified := s.state.verified
	if desired.Frozen || verified.desiredHash != hash || !s.isAsVerified(ctx) {
		return nil
	}
	return &secretplan.Record{
		Source: desired.Source.Source, Versions: desired.Inputs.Versions(), Paths: desired.Paths, Revision: verified.revision, Digest: desired.Digest,
		Untagged: desired.Untagged, SecretUID: verified.uid, Adopted: verified.adopted, Keys: s.item.Status.ChangedKeys,
	}
}

// decide returns the write to make. If the Secret's own record rules out the source, it returns only that record.
func (s *store) decide(ctx context.Context, desired secretplan.Desired, available source.Available, acceptOlder bool) (secretplan.Decision, error) {
	current, err := s.current(ctx)
	var others []opv1.OnePasswordItem
	if err == nil {
		others, err = s.otherWriters(ctx)
	}
	in := s.input(current)
	if err == nil && current != nil {
		in.Adopts, err = s.claim(ctx, current, desired, in.Digest)
	} else if err == nil {
		err = secretplan.CheckCreate(s.item, others)
	}
	if err != nil {
		return secretplan.Decision{}, err
	}
	if desired.Kept == nil {
		// The Secret may be ahead of the status that the source was chosen by.
		if desired.Source, err = desired.Source.Recheck(s.item, available, in.Last.Source); err != nil {
			if errors.Is(err, failure.ErrOutdated) {
				s.state.source = in.Last.Source
			}
			return secretplan.Decision{Record: in.Last}, err
		}
	}
	in.Desired, in.Deleted, in.Peers, in.Pushed, in.AcceptOlder = desired, s.deleted(), secretplan.Peers(others), s.pushedVersions(ctx), acceptOlder
	return secretplan.Decide(in)
}

// pushedVersions returns the versions that the pushes of a CreateOnce item's Secret have written or seen. A backup
// whose newest version does not show yet is not restored.
func (s *store) pushedVersions(ctx context.Context) (versions []opv1.ItemVersion) {
	var pushes opv1.OnePasswordPushList
	if s.item.WritePolicy() != opv1.WritePolicyCreateOnce ||
		s.pushes.List(ctx, &pushes, client.InNamespace(s.item.Namespace), client.MatchingFields{cache.BySecret: s.item.SecretName()}) != nil {
		return nil
	}
	for _, push := range pushes.Items {
		version := push.Status.ItemVersion
		if pending := push.Status.PendingWrite; pending != nil && pending.Accepted {
			version = max(version, pending.ItemVersion+1)
		}
		versions = append(versions, opv1.ItemVersion{VaultID: push.Status.VaultID, ItemID: push.Status.ItemID, Version: version})
	}
	return versions
}

// apply carries out a decision, and reports it in an Event.
func (s *store) apply(ctx context.Context, d secretplan.Decision) error {
	var err error
	s.noteUnrecorded()
	s.wrote = d.Action != secretplan.NoWrite
	switch d.Action {
	case secretplan.NoWrite:
		return nil
	case secretplan.Replace:
		return s.replace(ctx, s.observed, d.Secret)
	case secretplan.Create:
		err = s.live.Create(ctx, d.Secret)
	case secretplan.Update:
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
	case s.item.WritePolicy() == opv1.WritePolicyMerge && !secretplan.HasRecordOf(s.item, before):
		s.events.Routine(ctx, s.item, "Merged", fmt.Sprintf("Merged its keys into Secret %q", name))
	case s.item.WritePolicy() == opv1.WritePolicySync && before.Annotations[opv1.AnnotationOwner] != s.item.Name:
		s.events.Routine(ctx, s.item, "Adopted", fmt.Sprintf("Took over Secret %q", name))
	case d.Changed:
		if d.Record.Revision.Count == 1 {
			// Any later revision gets the record of a change.
			s.events.Normal(ctx, s.item, "Updated", "Updated the data of Secret %q", name)
		}
	case !secretplan.SameData(before.Data, d.Secret.Data):
		s.events.Normal(ctx, s.item, "Restored", "Put back the data of Secret %q, which was edited", name)
	default:
		// An upgrade can do this to every Secret at once.
		s.events.Routine(ctx, s.item, "Updated", fmt.Sprintf("Updated the metadata of Secret %q", name))
	}
	return nil
}

func explain(name string, err error) error {
	return kube.SecretFailure(opv1.ReasonInvalidSecret, name, err)
}
