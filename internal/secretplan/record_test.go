package secretplan_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
)

var (
	main   = source.Source{Cluster: "main"}
	shared = source.Source{Shared: true}
)

func written(from source.Source, revision int, version int64, digest string) secretplan.Record {
	r := secretplan.Record{Source: from, Versions: []opv1.ItemVersion{{VaultID: "v", ItemID: "i", Version: version}}, Digest: digest}
	if revision > 0 {
		r.Revision = secretplan.Revision{Count: revision, Time: time.Unix(int64(revision), 0).UTC()}
	}
	return r
}

func TestLast(t *testing.T) {
	second, third := written(main, 2, 5, "b"), written(main, 3, 6, "c")
	emptied := func(_ *opv1.OnePasswordItem, s *corev1.Secret) { s.Data = nil }
	for name, c := range map[string]struct {
		status, secret *secretplan.Record
		change         func(*opv1.OnePasswordItem, *corev1.Secret)
		want           secretplan.Record
	}{
		"nothing written":                {want: secretplan.Record{}},
		"in step":                        {status: &second, secret: &second, want: second},
		"the Secret is deleted":          {status: &second, want: second},
		"a restore without status":       {secret: &second, want: second},
		"the Secret is ahead":            {status: &second, secret: &third, want: third},
		"the Secret is an old backup":    {status: &third, secret: &second, want: third},
		"its annotations were removed":   {status: &second, secret: &secretplan.Record{}, want: second},
		"ahead in its version only":      {status: &second, secret: new(written(main, 2, 9, "b")), want: written(main, 2, 9, "b")},
		"ahead by an earlier release":    {status: &second, secret: new(written(source.Source{}, 3, 6, "")), want: written(main, 3, 6, "")},
		"the official operator's":        {secret: new(written(source.Source{}, 0, 7, "")), want: written(source.Source{}, 0, 7, "")},
		"emptied, with made-up numbers":  {status: &second, secret: new(written(main, 9, 99, "b")), change: emptied, want: second},
		"emptied by another replica":     {status: &second, secret: &third, change: emptied, want: third},
		"the source was cleared by hand": {status: new(written(shared, 2, 5, "b")), secret: &second, want: written(shared, 2, 5, "b")},
		"retained by another item": {secret: &second, want: second,
			change: func(_ *opv1.OnePasswordItem, s *corev1.Secret) { s.Annotations[opv1.AnnotationOwner] = "other" }},
		"the status is of a former Secret": {status: &third, secret: &second, want: written(main, 3, 6, "b"),
			change: func(i *opv1.OnePasswordItem, _ *corev1.Secret) { i.Status.SecretName = "former" }},
		"named by an earlier release, but never synced": {want: secretplan.Record{},
			change: func(i *opv1.OnePasswordItem, _ *corev1.Secret) { i.Status.SecretsCluster = "main" }},
	} {
		item := &opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Name: "db"}}
		if c.status != nil {
			c.status.CopyTo(&item.Status)
			item.Status.SecretName = "db"
		}
		var secret *corev1.Secret
		if c.secret != nil {
			secret = &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Name: "db", Annotations: map[string]string{opv1.AnnotationOwner: "db"}}, Data: map[string][]byte{"k": {1}},
			}
			c.secret.Annotate(&secret.ObjectMeta, len(c.secret.Versions) > 0)
		}
		if c.change != nil {
			c.change(item, secret)
		}
		last := secretplan.LastRecord(item, secret)
		last.DigestKey = 0
		NewWithT(t).Expect(last).To(Equal(c.want), name)
	}
}

func TestTheDigestDependsOnKeyItemAndData(t *testing.T) {
	digest := func(key string, item types.UID, data map[string][]byte) string {
		return secretplan.Digest(hmac.New(sha256.New, []byte(key)), item, data)
	}
	data := map[string][]byte{"a": []byte("bc")}
	digests := []string{digest("k", "1", data), digest("l", "1", data), digest("k", "2", data), digest("k", "1", map[string][]byte{"ab": []byte("c")})}
	NewWithT(t).Expect(sets.New(digests...)).To(HaveLen(len(digests)))
}
