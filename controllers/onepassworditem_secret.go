package controllers

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/apierror"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/secret/metadata"
	"github.com/secretscluster/operator/internal/secret/render"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete

// wantedSecret is what an item's Secret should hold.
type wantedSecret struct {
	inputs     *render.Inputs
	metadata   metadata.Metadata
	secretType corev1.SecretType
	data       map[string][]byte
	// digest is that of data, keyed with the token.
	digest string
}

func (w *wantedSecret) setData(data map[string][]byte, mac hash.Hash, item types.UID) {
	// With the item's UID in it, equal data in two items does not show as equal digests.
	mac.Write([]byte(item))
	for _, key := range slices.Sorted(maps.Keys(data)) {
		_, _ = fmt.Fprintf(mac, "/%s/%d/", key, len(data[key]))
		mac.Write(data[key])
	}
	w.data, w.digest = data, base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:16])
}

// syncedSecret describes a Secret that was found or made to be as it should.
type syncedSecret struct {
	name            string
	uid             types.UID
	resourceVersion string
	// wish sums up what was wanted of it. While that and resourceVersion stay, it need not be read.
	wish     [sha256.Size]byte
	revision metadata.Revision
	// inherited means that the revision was not made in this run.
	inherited bool
	digest    string
	versions  []opv1.ItemVersion
}

func (r *itemRun) wish(w wantedSecret) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q %v %t", r.item.SecretName(), r.item.Spec.DeletionPolicy,
		w.secretType, w.digest, w.metadata.Labels, w.metadata.Annotations, w.inputs.Versions(), w.inputs.Primary != nil))
}

// seenSecret returns what the cache holds of a Secret, or nil.
func (r *itemRun) seenSecret(ctx context.Context, name string) *metav1.PartialObjectMetadata {
	seen := cached.SecretMetadata()
	if r.cached.Get(ctx, client.ObjectKey{Namespace: r.item.Namespace, Name: name}, seen) != nil {
		return nil
	}
	return seen
}

// readSecret returns the Secret, or nil. That a new one does not exist is taken from the cache: if that is
// wrong, creating it fails.
func (r *itemRun) readSecret(ctx context.Context, name string) (*corev1.Secret, error) {
	if r.seenSecret(ctx, name) == nil && name != r.remembered.secret.name {
		return nil, nil
	}
	secret := &corev1.Secret{}
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: r.item.Namespace, Name: name}, secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return secret, nil
}

// write makes the Secret what is wanted, in one request, or in none if it is so already.
func (r *itemRun) write(ctx context.Context, wanted wantedSecret) (*syncedSecret, error) {
	name, wish, last := r.item.SecretName(), r.wish(wanted), r.remembered.secret
	if seen := r.seenSecret(ctx, name); seen != nil && last.wish == wish && last.resourceVersion == seen.ResourceVersion {
		return &last, r.releaseFormerSecrets(ctx, last.name)
	}
	current, err := r.readSecret(ctx, name)
	if err != nil {
		return nil, err
	}
	next, err := r.dress(ctx, current, wanted)
	if err != nil {
		return nil, err
	}
	known := r.history(current)
	if err := r.refuseOlder(known, wanted.inputs.Items); err != nil {
		return nil, err
	}
	synced := syncedSecret{name: name, wish: wish, digest: wanted.digest, versions: wanted.inputs.Versions()}
	synced.revision = known.revisionFor(current, wanted)
	next.Type, next.Data = wanted.secretType, wanted.data
	metadata.RecordVersions(&next.ObjectMeta, synced.versions, wanted.inputs.Primary != nil)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, opv1.AnnotationRevision, synced.revision.String())

	synced.inherited = synced.revision == known.revision
	if err := r.store(ctx, current, next, !synced.inherited); err != nil {
		r.remembered.replyLost = r.remembered.replyLost || (failure.From(err) == nil && !apierror.IsOutdated(err))
		return nil, err
	}
	return r.remember(ctx, synced, next)
}

// keepFrozen looks after the metadata of an existing Secret and leaves its data. It returns nil if there
// is no Secret to freeze.
func (r *itemRun) keepFrozen(ctx context.Context, wanted wantedSecret) (*syncedSecret, error) {
	current, err := r.readSecret(ctx, r.item.SecretName())
	if current == nil {
		return nil, err
	}
	next, err := r.dress(ctx, current, wanted)
	if err != nil {
		return nil, err
	}
	known := r.history(current)
	if err := r.store(ctx, current, next, false); err != nil {
		return nil, err
	}
	return r.remember(ctx, syncedSecret{name: next.Name, revision: known.revision, inherited: true, digest: known.digest, versions: known.versions}, next)
}

func (r *itemRun) remember(ctx context.Context, synced syncedSecret, stored *corev1.Secret) (*syncedSecret, error) {
	former := r.remembered.secret.name
	synced.uid, synced.resourceVersion = stored.UID, stored.ResourceVersion
	r.remembered.secret, r.remembered.replyLost = synced, false
	r.remembered.secret.inherited = true
	return &synced, r.releaseFormerSecrets(ctx, former)
}

// dress returns a copy of the Secret, or a new one, with the item's owner and metadata. It fails if the
// Secret is not the item's to write.
func (r *itemRun) dress(ctx context.Context, current *corev1.Secret, wanted wantedSecret) (*corev1.Secret, error) {
	next := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: r.item.SecretName(), Namespace: r.item.Namespace}}
	if current != nil {
		if err := r.claim(ctx, current, wanted.inputs.Primary); err != nil {
			return nil, err
		}
		next = current.DeepCopy()
		if current.Annotations[opv1.AnnotationOwner] == "" {
			metadata.DropCopiedTracking(&next.ObjectMeta, &r.item.ObjectMeta)
		}
	}
	wanted.metadata.Apply(&next.ObjectMeta)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, opv1.AnnotationOwner, r.item.Name)
	next.OwnerReferences = r.ownersFor(next.OwnerReferences)
	return next, nil
}

// store writes next over current, and tells of it. changed means that it has a new revision.
func (r *itemRun) store(ctx context.Context, current, next *corev1.Secret, changed bool) error {
	var err error
	switch {
	case current == nil:
		err = r.live.Create(ctx, next)
	case current.Type != next.Type:
		return r.replace(ctx, current, next)
	case equality.Semantic.DeepEqual(current, next):
		return nil
	default:
		err = r.live.Update(ctx, next)
	}
	if err != nil {
		return apierror.OfSecret(opv1.ReasonInvalidSecret, next.Name, err)
	}

	switch name := next.Name; {
	case current == nil && r.item.Status.SecretName != name:
		r.events.FirstSync(ctx, r.item, "Created", fmt.Sprintf("Created Secret %q", name))
	case current == nil:
		r.events.Normal(ctx, r.item, "Restored", "Put back Secret %q, which was deleted", name)
	case current.Annotations[opv1.AnnotationOwner] != r.item.Name:
		r.events.FirstSync(ctx, r.item, "Adopted", fmt.Sprintf("Took over Secret %q", name))
	case changed:
		r.events.Normal(ctx, r.item, "Updated", "Updated the data of Secret %q", name)
	case !sameData(current.Data, next.Data):
		r.events.Normal(ctx, r.item, "Restored", "Put back the data of Secret %q, which was edited", name)
	default:
		r.events.Normal(ctx, r.item, "Updated", "Updated the metadata of Secret %q", name)
	}
	return nil
}

func sameData(a, b map[string][]byte) bool { return maps.EqualFunc(a, b, bytes.Equal) }
