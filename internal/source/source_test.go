package source_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/source"
)

func TestSelect(t *testing.T) {
	for _, c := range []struct {
		// The sources that exist, where "shared" is the shared Connect and "denied" one that may not serve here.
		// A name with "+" before it is a shared SecretsCluster.
		exist, ref, recorded string
		// The choice, with "?" after it if it must give the same data and ">" before a preferred one, or the reason
		// and a part of the message.
		want string
	}{
		{"", "", "", "SourceNotFound: .*create one"},
		{"denied", "", "", "SourceNotFound: .*--shared-connect-namespaces"},
		{"shared", "", "", "^shared$"},
		{"shared", "", "shared", "^shared$"},
		{"shared a", "", "", "/a$"},
		{"a default", "", "", "/default$"},
		{"b a", "", "", `SourceAmbiguous: .*"a", "b"`},
		{"a default", "a", "", "/a$"},
		{"shared a", "b", "", `SourceNotFound: .*"b"`},

		// While the recorded source exists, the item stays, and only compares it with a better one.
		{"a default", "", "SecretsCluster/a", "^SecretsCluster/a > SecretsCluster/default$"},
		{"+a +default", "", "shared/SecretsCluster/a", "^shared/SecretsCluster/a > shared/SecretsCluster/default$"},
		{"shared +a", "", "shared", "^shared > shared/SecretsCluster/a$"},
		{"a +default", "", "SecretsCluster/a", "^SecretsCluster/a$"},
		{"b a", "", "SecretsCluster/a", "^SecretsCluster/a$"},
		{"+b +a", "", "shared/SecretsCluster/a", "^shared/SecretsCluster/a$"},
		{"a default", "default", "SecretsCluster/a", "^SecretsCluster/default$"},
		// The exception is the namespace's first SecretsCluster.
		{"shared a", "", "shared", "^SecretsCluster/a$"},

		// Once it is gone, only a named one does so freely.
		{"staging", "", "SecretsCluster/default", `/staging\?$`},
		{"staging", "staging", "SecretsCluster/default", "/staging$"},
		{"denied a", "", "shared", `/a\?$`},
		{"shared", "", "SecretsCluster/a", "SourceNotFound: .*never drops.*kubectl -n team patch opi db"},
		{"", "", "SecretsCluster/a", "SourceNotFound: .*is gone; create it again, or create another"},

		// A shared SecretsCluster comes after the namespace's own, and before the shared Connect.
		{"shared +a", "", "", "^shared/SecretsCluster/a$"},
		{"+default b", "", "shared/SecretsCluster/default", "^SecretsCluster/b$"},
		{"+a +default", "", "", "^shared/SecretsCluster/default$"},
		{"shared +b +a", "", "", `SourceAmbiguous: .*"a", "b".*shared: true`},
		{"a +a", "+a", "SecretsCluster/gone", "^shared/SecretsCluster/a$"},
		{"a", "+a", "", "SourceNotFound: .*is shared with this namespace"},
		{"+a", "a", "", "SourceNotFound: .*add shared: true"},
		{"+a", "", "SecretsCluster/a", `SourceNotFound: .*never drops.*patch opi db .*"name":"a","shared":true`},
		{"+b", "", "shared/SecretsCluster/a", `^shared/SecretsCluster/b\?$`},
		{"shared", "", "shared/SecretsCluster/a", "SourceNotFound: .*never drops.*patch opi db"},
		{"", "", "shared/SecretsCluster/a", "SourceNotFound: .*no longer serves"},

		{"shared", "", "SecretsCluster/not a name", "^shared$"},
	} {
		item := &opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "db"}}
		item.Spec.SecretsClusterRef = refTo(c.ref)
		choice, err := source.Select(item, availableAs(c.exist), source.Parse(c.recorded))
		got := describe(choice.Source, err)
		if choice.Replaces != nil {
			got += "?"
		} else if choice.Preferred != (source.Source{}) {
			got += " > " + choice.Preferred.String()
		}
		NewWithT(t).Expect(got).To(MatchRegexp(c.want), "%+v", c)
	}
}

func refTo(name string) *opv1.SecretsClusterRef {
	if name == "" {
		return nil
	}
	return &opv1.SecretsClusterRef{Name: strings.TrimPrefix(name, "+"), Shared: name[0] == '+'}
}

func availableAs(names string) (available source.Available) {
	for name := range strings.FieldsSeq(names) {
		if name == "shared" || name == "denied" {
			available.SharedExists, available.SharedAllowed = true, name == "shared"
		} else if name[0] == '+' {
			available.SharedClusters = append(available.SharedClusters, name[1:])
		} else {
			available.Clusters = append(available.Clusters, name)
		}
	}
	return available
}

func describe(chosen source.Source, err error) string {
	if f := failure.From(err); f != nil {
		return f.Reason + ": " + f.Message
	}
	return chosen.String()
}

func TestSelectForPush(t *testing.T) {
	// The columns are as in TestSelect.
	for _, c := range []struct{ exist, ref, recorded, want string }{
		{"a +default", "", "", "^SecretsCluster/a$"},
		{"+default", "", "", `SourceNotFound: .*only if it names it.*kubectl -n team patch oppush db .*"name":"default","shared":true`},
		{"+default", "+default", "", "^shared/SecretsCluster/default$"},
		{"+default a", "", "shared/SecretsCluster/default", "^shared/SecretsCluster/default$"},
		{"a default", "", "SecretsCluster/a", "^SecretsCluster/a$"},
		{"a b", "", "SecretsCluster/a", "^SecretsCluster/a$"},
		{"a b", "", "", "SourceAmbiguous"},
		{"b", "", "SecretsCluster/a", "SourceNotFound: .*is gone"},
		{"b", "b", "SecretsCluster/a", "^SecretsCluster/b$"},
		{"shared", "", "", "SourceNotFound: .*OP_CONNECT_TOKEN"},
	} {
		push, recorded := &opv1.OnePasswordPush{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "db"}}, source.Parse(c.recorded)
		push.Spec.SecretsClusterRef, push.Status.SecretsCluster, push.Status.Shared = refTo(c.ref), recorded.Cluster, recorded.Shared
		NewWithT(t).Expect(describe(source.SelectForPush(push, availableAs(c.exist)))).To(MatchRegexp(c.want), "%+v", c)
	}
}

func TestOnlyANewCreateOnceItemWaitsForASharedSourceThatItDoesNotName(t *testing.T) {
	const once = opv1.WritePolicyCreateOnce
	for _, c := range []struct {
		policy               opv1.WritePolicy
		exist, ref, recorded string
		age, want            time.Duration
	}{
		{once, "+a", "", "", time.Second, 10 * time.Second}, {once, "shared", "", "", 5 * time.Second, 6 * time.Second},
		{once, "+a", "", "", 11 * time.Second, 0}, {once, "+a", "+a", "", 0, 0}, {once, "+a b", "", "", 0, 0},
		{once, "+a", "", "shared/SecretsCluster/a", 0, 0}, {opv1.WritePolicySync, "+a", "", "", 0, 0},
	} {
		g, item := NewWithT(t), &opv1.OnePasswordItem{Spec: opv1.OnePasswordItemSpec{WritePolicy: c.policy, SecretsClusterRef: refTo(c.ref)}}
		choice, err := source.Select(item, availableAs(c.exist), source.Parse(c.recorded))
		g.Expect(err).NotTo(HaveOccurred())
		left, err := choice.Wait(item, source.Parse(c.recorded), 10*time.Second, item.CreationTimestamp.Add(c.age))
		g.Expect(left).To(Equal(c.want), "%+v", c)
		g.Expect(err != nil).To(Equal(c.want > 0), "%+v", c)
	}
}
