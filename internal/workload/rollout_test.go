package workload_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/workload"
)

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		// The settings of item, workload, Namespace, SecretsCluster and operator. "-" is unset, and "?" not read.
		settings string
		// The decisions for a Deployment and a StatefulSet.
		want string
	}{
		{"- - - - f", "no no"}, {"- - - - t", "yes no"}, {"- - - t f", "yes yes"}, {"- - - f t", "no no"},
		{"- - t f f", "yes no"}, {"- - t t f", "yes yes"}, {"- - f t t", "no no"},
		{"- TRUE ? f f", "yes yes"}, {"- 0 ? t t", "no no"}, {"t f ? - f", "yes no"}, {"t t ? - f", "yes yes"}, {"f t ? t t", "no no"},
		{"always t ? t t", "warn warn"}, {"- - ? t t", "read read"}, {"t - ? - f", "yes read"},
	} {
		values := strings.Split(strings.ReplaceAll(c.settings, "-", ""), " ")
		annotated := func(value string) map[string]string { return map[string]string{opv1.AnnotationAutoRestart: value} }
		settings := workload.Settings{Item: &opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Annotations: annotated(values[0])}}, Default: values[4] == "t"}
		if values[2] != "?" {
			settings.Namespace = &values[2]
		}
		if values[3] != "" {
			settings.Cluster = new(values[3] == "t")
		}
		var got []string
		for _, kind := range []string{"Deployment", "StatefulSet", "CronJob"} {
			w := workload.KindNamed(kind).New()
			w.SetAnnotations(annotated(values[1]))
			switch decision := workload.Decide(w, settings); {
			case decision.Roll:
				got = append(got, "yes")
			case decision.NeedsNamespace:
				got = append(got, "read")
			case decision.Warning != "":
				got = append(got, "warn")
			default:
				got = append(got, "no")
			}
		}
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(c.want+" no"), c.settings)
	}
}
