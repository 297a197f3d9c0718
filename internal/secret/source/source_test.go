package source_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secret/source"
)

func TestSelect(t *testing.T) {
	for _, c := range []struct {
		// The sources that exist, where "shared" is the shared Connect and "denied" one that may not serve here.
		// A name with "+" before it is a shared SecretsCluster.
		exist, ref, recorded string
		// The choice, with "?" after it if it must give the same data, or the reason and a part of the message.
		want string
	}{
		{"", "", "", "SourceNotFound: .*create one"},
		{"denied", "", "", "SourceNotFound: .*--shared-connect-namespaces"},
		{"shared", "", "", "^shared$"},
		{"shared", "", "shared", "^shared$"},
		{"shared a", "", "", "/a$"},
		{"a default", "", "", "/default$"},
		{"b a", "", "SecretsCluster/a", `SourceAmbiguous: .*"a", "b"`},
		{"a default", "a", "", "/a$"},
		{"shared a", "b", "", `SourceNotFound: .*"b"`},

		// While the recorded source exists, a better one takes over.
		{"shared a", "", "shared", "/a$"},
		{"a default", "", "SecretsCluster/a", "/default$"},

		// Once it is gone, only a named one does so freely.
		{"staging", "", "SecretsCluster/default", `/staging\?$`},
		{"staging", "staging", "SecretsCluster/default", "/staging$"},
		{"denied a", "", "shared", `/a\?$`},
		{"shared", "", "SecretsCluster/a", "SourceNotFound: .*never drops.*kubectl -n team patch opi db"},
		{"", "", "SecretsCluster/a", "SourceNotFound: .*is gone; create it again, or create another"},

		// A shared SecretsCluster comes after the namespace's own, and before the shared Connect.
		{"shared +a", "", "", "^shared/SecretsCluster/a$"},
		{"shared +a", "", "shared", "^shared/SecretsCluster/a$"},
		{"+default b", "", "shared/SecretsCluster/default", "^SecretsCluster/b$"},
		{"+a +default", "", "", "^shared/SecretsCluster/default$"},
		{"shared +b +a", "", "", `SourceAmbiguous: .*"a", "b".*shared: true`},
		{"a +a", "+a", "SecretsCluster/gone", "^shared/SecretsCluster/a$"},
		{"a", "+a", "", "SourceNotFound: .*is shared with this namespace"},
		{"+a", "a", "", "SourceNotFound: .*add shared: true"},
		{"+a", "", "SecretsCluster/a", `SourceNotFound: .*never drops.*\{name: a, shared: true\}`},
		{"+b", "", "shared/SecretsCluster/a", `^shared/SecretsCluster/b\?$`},
		{"shared", "", "shared/SecretsCluster/a", "SourceNotFound: .*never drops.*patch opi db"},
		{"", "", "shared/SecretsCluster/a", "SourceNotFound: .*no longer serves"},

		{"shared", "", "SecretsCluster/not a name", "^shared$"},
	} {
		item := &opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "db"}}
		if c.ref != "" {
			item.Spec.SecretsClusterRef = &opv1.SecretsClusterRef{Name: strings.TrimPrefix(c.ref, "+"), Shared: c.ref[0] == '+'}
		}
		var available source.Available
		for name := range strings.FieldsSeq(c.exist) {
			if name == "shared" || name == "denied" {
				available.SharedExists, available.SharedAllowed = true, name == "shared"
			} else if name[0] == '+' {
				available.SharedClusters = append(available.SharedClusters, name[1:])
			} else {
				available.Clusters = append(available.Clusters, name)
			}
		}
		choice, err := source.Select(item, available, source.Parse(c.recorded))
		got := choice.String()
		if f := failure.From(err); f != nil {
			got = f.Reason + ": " + f.Message
		} else if choice.Replaces != nil {
			got += "?"
		}
		NewWithT(t).Expect(got).To(MatchRegexp(c.want), "%+v", c)
	}
}
