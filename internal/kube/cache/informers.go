package cache

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// informers is one namespace's cache, by the struct type of each kind. It is a client.Reader whose lists can select by
// one of the Indexes, and by nothing else.
type informers map[reflect.Type]*informer

func typeOf(object client.Object) reflect.Type { return reflect.TypeOf(object).Elem() }

func (all informers) of(kind reflect.Type) (*informer, error) {
	if all[kind] == nil {
		return nil, fmt.Errorf("%s is not cached", kind)
	}
	return all[kind], nil
}

func (all informers) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	i, err := all.of(typeOf(object))
	if err != nil {
		return err
	}
	held := i.held(key.String())
	if held == nil {
		return apierrors.NewNotFound(schema.GroupResource{Group: i.gvk.Group, Resource: i.gvk.Kind}, key.Name)
	}
	reflect.ValueOf(object).Elem().Set(reflect.ValueOf(i.copyOf(held)).Elem())
	return nil
}

func (i *informer) copyOf(held client.Object) runtime.Object {
	object := held.DeepCopyObject()
	object.GetObjectKind().SetGroupVersionKind(i.gvk)
	return object
}

func (all informers) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	items, _ := reflect.TypeOf(list).Elem().FieldByName("Items")
	i, err := all.of(items.Type.Elem())
	if err != nil {
		return err
	}
	var held []any
	options := (&client.ListOptions{}).ApplyOptions(opts)
	var terms fields.Requirements
	if options.FieldSelector != nil {
		terms = options.FieldSelector.Requirements()
	}
	switch {
	case options.LabelSelector != nil || (options.FieldSelector != nil && len(terms) != 1):
		err = errors.New("the cache selects only by one field")
	case len(terms) == 1:
		held, err = i.byField(terms[0].Field, options.Namespace, terms[0].Value)
	case options.Namespace != "":
		held, err = i.ByIndex(toolscache.NamespaceIndex, options.Namespace)
	default:
		held = i.List()
	}
	objects := make([]runtime.Object, len(held))
	for n := range held {
		objects[n] = held[n].(client.Object)
		if !ptr.Deref(options.UnsafeDisableDeepCopy, false) {
			objects[n] = i.copyOf(held[n].(client.Object))
		}
	}
	return errors.Join(err, meta.SetList(list, objects))
}
