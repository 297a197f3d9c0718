package kube_test

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secretscluster/operator/internal/kube"
)

func TestAWriteThatTheCacheNeverShowsIsNotAwaitedForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		at := func(version string) *corev1.Secret {
			return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}
		}
		var s kube.Superseded
		s.Note(at("1"), at("1"))
		g.Expect(s.Is(at("1"))).To(BeFalse(), "the write has changed nothing")
		s.Note(at("1"), at("2"))
		g.Expect(s.Is(at("2"))).To(BeFalse())
		time.Sleep(kube.CacheDelay - time.Millisecond)
		g.Expect(s.Is(at("1"))).To(BeTrue())
		time.Sleep(time.Millisecond)
		g.Expect(s.Is(at("1"))).To(BeFalse())
	})
}
