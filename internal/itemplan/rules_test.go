package itemplan_test

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
)

var pathEvents = map[string]func(*simulation){
	"add items": func(s *simulation) {
		for _, in := range sources {
			s.add(in, pick(s, "db", "DB"), s.now.Add(-time.Duration(s.random.IntN(2)*s.random.IntN(100))*time.Minute))
		}
	},
	"retitle items": func(s *simulation) {
		for _, in := range sources {
			item := *pick(s, s.accounts[in]...)
			item.Title = pick(s, "db", "DB", "former")
			s.save(in, item)
		}
	},
	"archive items": func(s *simulation) {
		for _, in := range sources {
			if items := s.accounts[in]; len(items) > 1 {
				at := s.random.IntN(len(items))
				s.accounts[in] = slices.Delete(slices.Clone(items), at, at+1)
			}
		}
	},
	"name a source": func(s *simulation) {
		in := pick(s, sources[:4]...)
		s.item.Spec.SecretsClusterRef = pick(s, nil, nil, &opv1.SecretsClusterRef{Name: in.Cluster, Shared: in.Shared})
		s.item.Generation++
	},
	"refresh":  func(s *simulation) { s.item.Annotations = map[string]string{opv1.AnnotationRefresh: s.unique()} },
	"recreate": func(s *simulation) { s.create(pick(s, "db", "renamed"), s.item.Spec) },
}

func TestAPathKeepsItsMeaning(t *testing.T) {
	moves := map[string]int{}
	simulate(t, pathEvents, func(s *simulation) {
		s.item.Spec.DeletionPolicy = pick(s, "", opv1.DeletionPolicyRetain)
		s.check = func(current, next *corev1.Secret) {
			if current == nil {
				return
			}
			was, is := s.origins[string(current.Data["a"])], s.origins[string(next.Data["a"])]
			from, to := source.Parse(current.Annotations[opv1.AnnotationSource]), secretplan.RecordOf(next).Source
			switch {
			case was.ID == is.ID:
				accepted := s.item.Status.OlderVersion && secretplan.IsRefreshing(s.item)
				s.require(is.Version >= was.Version || accepted, "it goes back to version %d", is.Version)
			case from != to && s.item.Spec.SecretsClusterRef != nil:
				moves["to a named source"]++
			case from != to:
				s.require(from.Shared && !to.Shared, "it takes the data of %s in place of %s", to, from)
				moves["to the namespace's own source"]++
			case s.item.Annotations[opv1.AnnotationRefresh] != s.item.Status.LastRefresh:
				moves["on a refresh"]++
			default:
				s.require(!is.CreatedAt.Before(was.CreatedAt) && onepassword.Looseness(is.Title, "db") <= onepassword.Looseness(was.Title, "db"),
					"it moves from %+v to %+v", was, is)
				moves["to a newer item"]++
			}
		}
	})
	NewWithT(t).Expect(moves).To(And(HaveLen(4), HaveEach(BeNumerically(">", 20))), "each kind of move occurs")
}

// theirs starts each value of another writer.
const theirs = "theirs-"

var ownershipEvents = map[string]func(*simulation){
	"another writer sets a key": func(s *simulation) {
		if s.secrets["db"] != nil {
			s.edit("db", func(secret *corev1.Secret) { secret.Data[pick(s, "b", "c", "x")] = []byte(theirs + s.unique()) })
		}
	},
	"another writer replaces the Secret": func(s *simulation) {
		secret := &corev1.Secret{Type: corev1.SecretTypeOpaque, Data: map[string][]byte{}, ObjectMeta: metav1.ObjectMeta{
			Name: "db", UID: theirs, Annotations: map[string]string{opv1.AnnotationAllowMerge: pick(s, "", "db,renamed")},
		}}
		items := s.accounts[pick(s, sources...)]
		for _, field := range items[slices.IndexFunc(items, func(i *onepassword.Item) bool { return i.Title == "db" })].Fields {
			secret.Data[field.Label] = []byte(field.Value)
		}
		delete(s.secrets, "db")
		s.store("kubectl", secret)
		// An item that has written a Secret of this name would take it for its own, edited.
		s.create(s.item.Name, s.item.Spec)
	},
	"delete the Secret": func(s *simulation) { delete(s.secrets, "db") },
	"change the deletion policy": func(s *simulation) {
		s.item.Spec.DeletionPolicy = pick(s, "", "", opv1.DeletionPolicyRetain, opv1.DeletionPolicyDelete)
		s.item.Generation++
	},
	"change the write policy": func(s *simulation) {
		s.item.Spec.WritePolicy = pick(s, opv1.WritePolicySync, opv1.WritePolicyMerge, opv1.WritePolicyCreateOnce)
		s.item.Generation++
	},
	"recreate": func(s *simulation) {
		spec := s.item.Spec
		spec.ItemPath, spec.Adopt = pick(s, "op://V/db", "op://V/db", "op://V/other"), pick(s, true, true, false)
		s.create(pick(s, "db", "renamed"), spec)
	},
}

func TestTheOperatorRemovesOnlyWhatItPutThere(t *testing.T) {
	seen := map[string]int{}
	simulate(t, ownershipEvents, func(s *simulation) {
		// writer is the item that has last written the Secret.
		var writer *opv1.OnePasswordItem
		s.check = func(current, next *corev1.Secret) {
			item, last := s.item, writer
			if item.WritePolicy() != opv1.WritePolicyCreateOnce || current == nil {
				writer = item
			}
			if current == nil {
				return
			}
			if current.UID == theirs && item.WritePolicy() == opv1.WritePolicySync {
				s.require(!secretplan.HasOwner(next, item.UID) || item.Spec.DeletionPolicy == opv1.DeletionPolicyDelete, "an adopted Secret would go with its item")
				seen["adopted"]++
			}
			// Under Sync, all of the data is the item's, so an edit is repaired.
			repairs := item.WritePolicy() == opv1.WritePolicySync && current.Annotations[opv1.AnnotationOwner] == item.Name
			mayReplace, mayRemove := rightsOver(current, item, last)
			for _, key := range slices.Sorted(maps.Keys(current.Data)) {
				value, isTheirs := current.Data[key], strings.HasPrefix(string(current.Data[key]), theirs)
				switch written, stays := next.Data[key]; {
				case bytes.Equal(written, value) && isTheirs:
					seen["their key stays"]++
				case bytes.Equal(written, value):
				case stays:
					s.require(mayReplace, "the value of %s is replaced", key)
				default:
					s.require(mayRemove && (!isTheirs || repairs), "the key %s is removed", key)
					seen["its own key goes"]++
				}
			}
		}
	})
	NewWithT(t).Expect(seen).To(And(HaveLen(3), HaveEach(BeNumerically(">", 20))), "each situation occurs")
}

// rightsOver says what an item may do with the values that the last writer has left in a Secret.
func rightsOver(secret *corev1.Secret, item, last *opv1.OnePasswordItem) (mayReplace, mayRemove bool) {
	// Data is the item's own if it wrote that, or goes on with the same name and path where another has ended.
	namesake := last != nil && last.Name == item.Name
	own := namesake && last.Spec.ItemPath == item.Spec.ItemPath
	listed := item.WritePolicy() == opv1.WritePolicyMerge && secret.Annotations[opv1.AnnotationAllowMerge] != ""
	return own || listed, own || (listed && namesake)
}
