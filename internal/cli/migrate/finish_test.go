package migrate_test

import (
	"fmt"
	"maps"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/cli/migrate"
)

func TestItIsDoneOnlyOnceNothingDependsOnExternalSecrets(t *testing.T) {
	const release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: %s}\nspec:\n%s"
	const app = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: app}
spec:
  dependsOn:
    - name: eso # first
      namespace: system

    - name: stores
  healthCheckExprs:
    - apiVersion: external-secrets.io/v1
      kind: ClusterSecretStore
  path: ./app
`
	r := newRepository(t, files{
		"flux.yaml": join(flux("eso", "path: ./eso"), flux("stores", "path: ./stores"), app), "stores/op.yaml": successor,
		"eso/release.yaml": fmt.Sprintf(release, "eso", "  chart: {spec: {chart: external-secrets}}\n"),
		"app/release.yaml": fmt.Sprintf(release, "app", "  dependsOn: [{name: eso}]\n  values:\n    secretStoreRef: {name: op}\n"),
	})
	r.Expect(r.plan(".", r.cluster(successor))).To(And(HaveField("Finished", false), HaveField("Changes", BeEmpty()),
		HaveField("Objects", ConsistOf(And(HaveField("File", HaveSuffix("app/release.yaml")), HaveField("Step", migrate.Stays))))))

	r.write(files{"app/release.yaml": fmt.Sprintf(release, "app", "  dependsOn: [{name: eso}]\n  interval: 1h\n")})
	plan := r.plan(".", r.cluster(successor))
	r.Expect(plan.Finished).To(BeFalse())
	r.carryOut(plan)
	r.Expect(r.read()["flux.yaml"]).To(HaveSuffix("spec:\n  dependsOn:\n\n    - name: stores\n  path: ./app\n"))
	r.Expect(r.read()["app/release.yaml"]).To(HaveSuffix("spec:\n  interval: 1h\n"))
	r.Expect(r.plan(".", r.cluster(successor, externalSecret("a", "b", "")))).To(And(HaveField("Finished", true), HaveField("Left", ConsistOf(
		ContainSubstring("ExternalSecret a/b"), MatchRegexp("Uninstall.*eso/release.yaml"), ContainSubstring("store the token")))))
}

func TestWhatCountsAsDependingOnExternalSecrets(t *testing.T) {
	const release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: eso}\nspec: {chartRef: {name: external-secrets}}\n"
	const connect = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: connect}\n"
	patching := func(path, value string) string {
		return fmt.Sprintf("patches: [{target: {kind: Kustomization}, patch: '[{op: add, path: %s, value: %s}]'}]", path, value)
	}
	waiting := flux("app", "path: ./app, dependsOn: [{name: infra}]")
	for _, c := range []struct {
		step    migrate.Step
		content files
	}{
		{migrate.Prepared, files{"app.yaml": waiting}},
		{"", files{"app.yaml": waiting, "infra/connect.yaml": connect}},
		{"", files{"app.yaml": waiting, "infra/kustomization.yaml": "resources: [release.yaml, https://example.com/cert-manager.yaml]"}},
		{migrate.Prepared, files{"app.yaml": join(flux("app", "path: a, dependsOn: [{name: crds}]"), flux("crds", "path: b, sourceRef: {name: external-secrets}"))}},
		{migrate.Stays, files{"root.yaml": flux("root", "path: a, "+patching("/spec/dependsOn", "[{name: infra}]"))}},
		{"", files{"root.yaml": flux("root", "path: a, "+patching("/spec/dependsOn", "[{name: infra-dns}]"))}},
		{migrate.Stays, files{"root.yaml": flux("root", "path: a, "+patching("/spec/values", "{secretStoreRef: op}"))}},
		{migrate.Stays, files{"a/kustomization.yaml": patching("/spec/dependsOn", "[{name: eso}]")}},
		{migrate.Stays, files{"a/patch.yaml": "- {op: add, path: /spec/dependsOn/-, value: {name: infra}}"}},
		{migrate.Stays, files{"a/app.yaml": waiting, "a/kustomization.yaml": "resources: [app.yaml]\n" + patching("/spec/dependsOn/-", "{name: dns}")}},
		{migrate.Stays, files{"values.yaml": "secretStore: op"}},
		{"", files{"values.yaml": "secretStore: other # migrate: ignore"}},
		{"", files{"values.yaml": "crds: {createClusterSecretStore: true}"}},
		{"", files{"dapr.yaml": "apiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: x}\nauth: {secretStore: kubernetes}"}},
	} {
		content := files{"infra/release.yaml": release, "infra.yaml": flux("infra", "path: ./infra"), "op.yaml": successor}
		maps.Copy(content, c.content)
		r := newRepository(t, content)
		want := And(HaveField("Finished", false), HaveField("Objects", ConsistOf(HaveField("Step", c.step))))
		if c.step == "" {
			want = HaveField("Finished", true)
		}
		r.Expect(r.plan(".", r.cluster(successor))).To(want, "%v", c.content)
	}
}
