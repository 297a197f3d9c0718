package cache

import (
	"context"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// schemeOnly is all that an informer needs of a client until it runs.
type schemeOnly struct{ client.WithWatch }

func (schemeOnly) GroupVersionKindFor(runtime.Object) (schema.GroupVersionKind, error) {
	return opv1.GroupVersion.WithKind(opv1.KindOnePasswordItem), nil
}

func TestAnIndexFindsValuesThatAreTheObjectsOwnName(t *testing.T) {
	g := NewWithT(t)
	i, err := New(schemeOnly{}, logr.Discard(), nil, "home", 0).newInformer(&opv1.OnePasswordItem{}, "")
	g.Expect(err).NotTo(HaveOccurred())
	i.changed = func(_, _ client.Object) {}
	for _, item := range [][3]string{{"a", "db", ""}, {"a", "copy", "db"}, {"a", "web", "other"}, {"b", "db", ""}} {
		g.Expect(i.Add(&opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Namespace: item[0], Name: item[1]}, Spec: opv1.OnePasswordItemSpec{SecretName: item[2]}})).To(Succeed())
	}
	for secret, want := range map[string][]string{"db": {"db", "copy"}, "other": {"web"}, "web": {}, "copy": {}} {
		var items opv1.OnePasswordItemList
		g.Expect(informers{typeOf(i.kind): i}.List(context.Background(), &items, client.InNamespace("a"), client.MatchingFields{BySecret: secret})).To(Succeed())
		names := []string{}
		for _, item := range items.Items {
			names = append(names, item.Name)
		}
		g.Expect(names).To(ConsistOf(want), secret)
	}
}
