package fakeapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
)

type key struct{ Resource, Namespace, Name string }

// version is an object at one resourceVersion. It never changes.
type version struct {
	client.Object
	key   key
	whole []byte
}

type change struct {
	how watch.EventType
	*version
}

func (v *version) copy() client.Object { return v.DeepCopyObject().(client.Object) }

func (r Request) metadataOnly() bool {
	return strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata")
}

func (v *version) encodeFor(r Request) []byte {
	if !r.metadataOnly() {
		return v.whole
	}
	partial := meta.AsPartialObjectMetadata(v)
	partial.APIVersion, partial.Kind = "meta.k8s.io/v1", "PartialObjectMetadata"
	return encode(partial)
}

func field(object client.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

func (s *Server) create(r Request, next client.Object) (*version, error) {
	if r.Namespace != "" && s.objects[key{Resource: "namespaces", Name: r.Namespace}] == nil {
		return nil, apierrors.NewNotFound(r.groupResource(), r.Namespace)
	}
	if next.GetResourceVersion() != "" {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	next.SetUID(uuid.NewUUID())
	next.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	if status := field(next, "Status"); status.IsValid() {
		next.SetGeneration(1)
		if status.SetZero(); r.kind.Group == opv1.GroupVersion.Group {
			status.FieldByName("ObservedGeneration").SetInt(-1)
		}
	}
	if err := s.admitSecret(r, nil, next); err != nil {
		return nil, err
	}
	if s.objects[r.key] != nil {
		return nil, apierrors.NewAlreadyExists(r.groupResource(), r.Name)
	}
	return s.commit(r, watch.Added, next), nil
}

func (s *Server) update(r Request, before *version, next client.Object) (*version, error) {
	if cmp.Or(next.GetResourceVersion(), before.GetResourceVersion()) != before.GetResourceVersion() || cmp.Or(next.GetUID(), before.GetUID()) != before.GetUID() {
		return nil, apierrors.NewConflict(r.groupResource(), r.Name, errors.New("the object has been modified"))
	}
	if sent := field(next, "Status"); r.Subresource == "status" {
		next = before.copy()
		field(next, "Status").Set(sent)
	} else if sent.IsValid() {
		sent.Set(field(before.Object, "Status"))
	}
	next.SetUID(before.GetUID())
	next.SetResourceVersion(before.GetResourceVersion())
	next.SetCreationTimestamp(before.GetCreationTimestamp())
	next.SetDeletionTimestamp(before.GetDeletionTimestamp())
	if next.SetGeneration(before.GetGeneration()); next.GetGeneration() > 0 && changesGeneration(before.Object, next) {
		next.SetGeneration(before.GetGeneration() + 1)
	}
	switch err := s.admitSecret(r, before.Object, next); {
	case err != nil:
		return nil, err
	case equality.Semantic.DeepEqual(before.Object, next):
		return before, nil
	case next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0:
		return s.commit(r, watch.Deleted, next), nil
	}
	return s.commit(r, watch.Modified, next), nil
}

func changesGeneration(before, next client.Object) bool {
	if next.GetObjectKind().GroupVersionKind().Kind == "Deployment" && !equality.Semantic.DeepEqual(before.GetAnnotations(), next.GetAnnotations()) {
		return true
	}
	// An item has its type beside its spec.
	return slices.ContainsFunc([]string{"Spec", "Type"}, func(name string) bool {
		return field(next, name).IsValid() && !equality.Semantic.DeepEqual(field(before, name).Interface(), field(next, name).Interface())
	})
}

func (s *Server) deleteAsAsked(r Request, v *version, body []byte) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{}, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if err := json.Unmarshal(body, &options); err != nil {
		return err
	}
	switch uid, resourceVersion := options.Preconditions.UID, options.Preconditions.ResourceVersion; {
	case (uid != nil && *uid != v.GetUID()) || (resourceVersion != nil && *resourceVersion != v.GetResourceVersion()):
		return apierrors.NewConflict(r.groupResource(), r.Name, errors.New("a precondition has failed"))
	case *options.PropagationPolicy == metav1.DeletePropagationForeground || r.Resource == "namespaces":
		return apierrors.NewBadRequest("only envtest deletes a namespace, or in the foreground")
	case *options.PropagationPolicy == metav1.DeletePropagationOrphan:
		s.orphan(v)
	}
	s.delete(v)
	s.collect()
	return nil
}

func (s *Server) orphan(owner *version) {
	for _, v := range s.objects {
		next := v.copy()
		next.SetOwnerReferences(slices.DeleteFunc(next.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == owner.GetUID() }))
		if len(next.GetOwnerReferences()) < len(v.GetOwnerReferences()) {
			s.store(v.key, watch.Modified, next)
		}
	}
}

func (s *Server) delete(v *version) {
	if next := v.copy(); len(next.GetFinalizers()) == 0 {
		s.store(v.key, watch.Deleted, next)
	} else if next.GetDeletionTimestamp() == nil {
		next.SetDeletionTimestamp(new(metav1.Now().Rfc3339Copy()))
		s.store(v.key, watch.Modified, next)
	}
}

func (s *Server) commit(r Request, how watch.EventType, next client.Object) *version {
	if r.URL.Query().Has("dryRun") {
		return &version{next, r.key, encode(next)}
	}
	if how == watch.Deleted || len(next.GetOwnerReferences()) > 0 {
		defer s.collect()
	}
	return s.store(r.key, how, next)
}

func (s *Server) store(k key, how watch.EventType, next client.Object) *version {
	next.SetResourceVersion(strconv.Itoa(len(s.history) + 1))
	v := &version{next, k, encode(next)}
	if s.objects[k] = v; how == watch.Deleted {
		delete(s.objects, k)
	}
	s.history = append(s.history, change{how, v})
	close(s.changed)
	s.changed = make(chan struct{})
	return v
}

// collect removes the references to owners that are gone, and deletes what has no other. An owner of an unknown kind stays.
func (s *Server) collect() {
	for done := -1; done != len(s.history); {
		done = len(s.history)
		exists := map[types.UID]bool{}
		for _, v := range s.objects {
			exists[v.GetUID()] = true
		}
		for _, v := range s.objects {
			owners := slices.DeleteFunc(slices.Clone(v.GetOwnerReferences()), func(owner metav1.OwnerReference) bool {
				return !exists[owner.UID] && slices.Contains(kinds[owner.APIVersion], owner.Kind)
			})
			switch {
			case len(owners) == len(v.GetOwnerReferences()):
			case len(owners) == 0:
				s.delete(v)
			default:
				next := v.copy()
				next.SetOwnerReferences(owners)
				s.store(v.key, watch.Modified, next)
			}
		}
	}
}
