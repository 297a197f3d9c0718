package item

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
)

// While a Secret is replaced, another one holds a copy of it, so that it is put back even if the operator is killed. The
// copy has the same keys, and one more with its own name. That holds the Secret's type and metadata, since other
// controllers would act on its labels and annotations.

func (s *store) copyName() string { return "onepassword-replacing-" + string(s.item.UID) }

func (s *store) newCopy() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.item.Namespace, Name: s.copyName()}}
}

// saveCopy goes on without a copy where a quota, a policy or the size limit refuses it.
func (s *store) saveCopy(ctx context.Context, old *corev1.Secret) error {
	withoutData := *old
	withoutData.Data = nil
	encoded, err := withoutData.Marshal()
	if err != nil {
		return err
	}
	saved := s.newCopy()
	saved.Data = map[string][]byte{saved.Name: encoded}
	maps.Copy(saved.Data, old.Data)
	// It may become the only copy, so it outlives the item where the Secret would.
	if secretplan.ReleaseOf(s.item, old) == secretplan.ReleaseDelete {
		saved.OwnerReferences = []metav1.OwnerReference{secretplan.ControllerRef(s.item, opv1.KindOnePasswordItem)}
	}
	if err := s.live.Create(ctx, saved); !kube.IsRefused(err) {
		return explain(saved.Name, err)
	}
	return nil
}

// dropCopy deletes the copy, unless the Secret has yet to be put back. If that fails, the next run finds the copy.
func (s *store) dropCopy(ctx context.Context) {
	if s.deleted() == nil {
		_ = step(ctx, func(ctx context.Context) error { return s.live.Delete(ctx, s.newCopy()) })
	}
}

// loadCopy takes in a copy that an interrupted replacement has left.
func (s *store) loadCopy(ctx context.Context) error {
	if s.deleted() != nil || s.seen(ctx, s.copyName()) == nil {
		return nil
	}
	saved := s.newCopy()
	if err := s.live.Get(ctx, client.ObjectKeyFromObject(saved), saved); err != nil {
		return explain(saved.Name, client.IgnoreNotFound(err))
	}
	old := &corev1.Secret{}
	if old.Unmarshal(saved.Data[saved.Name]) != nil || old.Namespace != s.item.Namespace {
		s.dropCopy(ctx)
		return nil
	}
	delete(saved.Data, saved.Name)
	old.Data = saved.Data
	if s.state.replacement == nil {
		s.state.replacement = &failedReplacement{}
	}
	s.state.replacement.deleted = old
	return nil
}
