package controllers_test

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/plugin"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// command is one run of the plugin in a tenant's namespace.
type command struct {
	stdin string
	env   data
}

// run returns both streams. It checks that no value shows unless that was asked for.
func (c command) run(line string) (stdout, stderr string, err error) {
	GinkgoHelper()
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(c.stdin)
	args := strings.Fields(line)
	args = append([]string{args[0], "--kubeconfig=" + plane.Kubeconfig, "-n=" + t.ns, "--operator-namespace=" + w.settings.Namespace}, args[1:]...)
	err = plugin.Run(ctx, args, streams, func(name string) (string, bool) { value, set := c.env[name]; return value, set })
	if !strings.Contains(line, "--reveal") {
		Expect(fmt.Sprint(out, errOut, err)).NotTo(Or(ContainSubstring(marker), ContainSubstring(t.Token)))
	}
	return out.String(), errOut.String(), err
}

// passes returns the standard output of a command that must exit with 0.
func (c command) passes(line string) string {
	GinkgoHelper()
	stdout, stderr, err := c.run(line)
	Expect(err).NotTo(HaveOccurred(), stdout+stderr)
	return stdout
}

// finds returns all the output of a command that must have a finding.
func (c command) finds(line string) string {
	GinkgoHelper()
	stdout, stderr, err := c.run(line)
	Expect(err).To(MatchError(plugin.ErrFinding), stdout+stderr)
	return stdout + stderr
}

func (c command) fails(line string) error {
	GinkgoHelper()
	_, _, err := c.run(line)
	Expect(err).To(And(HaveOccurred(), Not(MatchError(plugin.ErrFinding))))
	return err
}

func withItem(name, spec string) command {
	return command{stdin: fmt.Sprintf("apiVersion: onepassword.com/v1\nkind: OnePasswordItem\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)}
}

var _ = Describe("The plugin", onEnvtest, func() {
	var cli command
	BeforeEach(func() {
		t.writable("")
		w.start()
		t.expectCluster(opv1.ReasonConnected)
	})

	It("renders through the cluster's source or the variables, and shows values only on request", func() {
		db := withItem("db", "itemPath: "+dbPath)
		Expect(db.passes("render -f -")).To(ContainSubstring("password: '********'"))
		Expect(db.passes("render -f - --reveal -o json")).To(ContainSubstring(`"password": "` + one + `"`))

		other := w.connect.NewAccount()
		other.Add("Prod", standin.NewItem("db", "password", two))
		db.env = data{"OP_CONNECT_HOST": w.connect.URL, "OP_CONNECT_TOKEN": other.Token}
		Expect(db.passes("render -f - --reveal")).To(ContainSubstring(two))
	})

	It("sends a token to no host that the operator refuses", func() {
		edit(t, "main", func(c *opv1.SecretsCluster) {
			c.Spec.External.URL = strings.Replace(w.connect.URL, "127.0.0.1", "localhost", 1)
		})
		t.expectCluster(opv1.ReasonHostNotAllowed)
		Expect(withItem("db", "itemPath: "+dbPath).finds("diff -f -")).To(ContainSubstring("has not accepted its host"))
	})

	It("compares with the live Secret key by key", func() {
		db := withItem("db", "adopt: true, itemPath: "+dbPath)
		Expect(db.finds("diff -f -")).To(ContainSubstring("db: missing"))
		create(testbed.NewSecret(t.ns, "db", "password", two, "host", "h"))
		Expect(db.finds("diff -f -")).To(MatchRegexp(`db: differs\n +removed +host\n +changed +password\n +added +username\n`))
		Expect(db.finds("diff -f - --reveal")).To(ContainSubstring(fmt.Sprintf("%q -> %q", two, one)))
		Expect(withItem("db", "writePolicy: CreateOnce, itemPath: "+dbPath).passes("diff -f -")).To(ContainSubstring("db: kept"))

		Expect(k8s.Update(ctx, testbed.NewSecret(t.ns, "db", "password", one, "username", "app"))).To(Succeed())
		Expect(db.passes("diff -f -")).To(ContainSubstring("db: same (2 keys)"))
		Expect(withItem("db", "itemPath: "+dbPath).finds("diff -f - -o yaml")).To(And(ContainSubstring("result: conflict"), ContainSubstring("spec.adopt")))
		t.Edit("Prod", "db", func(i *standin.Item) { i.Set("password", three); i.Tags = []string{opv1.TagIgnoreSecret} })
		edit(t, "db", func(s *corev1.Secret) { annotate(s, opv1.AnnotationOwner, "db") })
		Expect(db.passes("diff -f -")).To(ContainSubstring("db: kept"), "the operator leaves a frozen Secret as it is")
		Expect(command{stdin: "{apiVersion: v1, kind: ConfigMap}"}.fails("diff -f -")).To(MatchError(ContainSubstring("nothing was compared")))
	})

	DescribeTable("checks a manifest as the API server does", func(spec string, valid bool) {
		item := withItem("db", spec)
		_, serverErr := plane.Kubectl(item.stdin, "create", "--dry-run=server", "-n", t.ns, "-f", "-")
		_, _, err := item.run("check -f -")
		Expect([]bool{serverErr == nil, err == nil}).To(HaveEach(valid))
	},
		Entry("a whole item", "itemPath: "+dbPath, true),
		Entry("an unknown field", "itempath: "+dbPath, false),
		Entry("a value outside an enum", "writePolicy: merge, itemPath: "+dbPath, false),
		Entry("a CEL rule", "immutable: true, itemPath: "+dbPath, false),
		Entry("a wrong type", "suspend: 'true', itemPath: "+dbPath, false),
		Entry("no source of values", "", false))

	It("finds a repeated key, and accepts Flux's variables", func() {
		Expect(withItem("db", "itemPath: op://a/b, itemPath: op://a/c").finds("check -f -")).To(ContainSubstring(`"itemPath" already defined`))
		withItem("'${APP}'", "itemPath: 'op://Prod/${APP}', secretName: '${APP}-secret'").passes("check -f -")
	})

	It("shows failures first", func() {
		t.syncDB()
		Expect(cli.passes("status")).To(MatchRegexp(`secretscluster/main +Connected *\n.*onepassworditem/db +Synced`))
		t.item("typo", "itemPath: op://Prod/bd")
		t.expectReason("typo", opv1.ReasonItemNotFound)
		Expect(cli.finds("status")).To(MatchRegexp(`(?s)^NAMESPACE[^\n]*\n[^\n]*onepassworditem/typo +ItemNotFound +\S.*1 of 3 need attention`))
		stdout, _, _ := cli.run("status -A -o json")
		var states []struct{ Namespace, Name string }
		Expect(json.Unmarshal([]byte(stdout), &states)).To(Succeed())
		Expect(states).To(ContainElement(And(HaveField("Namespace", t.ns), HaveField("Name", "typo"))))
	})

	It("says where a chain breaks, and why a workload did not roll", func() {
		rolls, stays := t.app("Deployment", "rolls", optIn, usesDB), t.app("StatefulSet", "stays", "", usesDB)
		Expect(cli.finds("why deployment/rolls")).To(MatchRegexp(`broken +Secret/db +it does not exist, and no OnePasswordItem writes it`))
		t.syncDB()
		Expect(cli.passes("why opi/db")).To(MatchRegexp(`(?s)ok +SecretsCluster/main.*ok +OnePasswordItem/db.*ok +Secret/db.*Deployment/rolls.*rolls on the next change`))

		t.rotate(two)
		t.expectRollouts(map[app]int64{rolls: 1, stays: 0})
		Expect(cli.passes("why deploy rolls")).To(ContainSubstring("it has the present data"))
		Expect(cli.finds("why sts/stays")).To(MatchRegexp(`broken +StatefulSet/stays .*Restart it once; it does not roll, as .*auto-restart`))

		t.push("copy", "copy", "secretName: db")
		t.expectPush("copy", opv1.ReasonSynced)
		Expect(cli.passes("why oppush/copy")).To(MatchRegexp(`(?s)OnePasswordItem/db.*Secret/db.*ok +OnePasswordPush/copy`))
		w.connect.Revoke(t.Token)
		t.expectCluster(opv1.ReasonUnauthorized)
		Expect(cli.finds("why secret/db")).To(MatchRegexp(`^broken +SecretsCluster/main +Unauthorized`))
		Expect(cli.fails("why service/x")).To(MatchError(ContainSubstring("write KIND/NAME")))
	})

	It("says why Connect's pods do not start", func() {
		t.inputs()
		cluster := t.manifest(opv1.KindSecretsCluster, "managed", "spec: {}")
		create(cluster)
		pod := &corev1.Pod{Spec: get[appsv1.Deployment](t, "managed-connect").Spec.Template.Spec}
		pod.Namespace, pod.Name, pod.Labels = t.ns, "connect", infra.PodLabels(get[opv1.SecretsCluster](t, "managed"))
		create(pod)
		Expect(k8s.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType,
			[]byte(`{"status":{"containerStatuses":[{"name":"connect-api","image":"mirror/api","state":{"waiting":{"reason":"ImagePullBackOff"}}}]}}`)))).To(Succeed())
		Expect(cli.finds("why opsc/managed")).To(MatchRegexp(`^broken +Pod/connect +the image mirror/api cannot be pulled.*imagePullSecrets`))
	})

	It("finds what uses an item, by name, ID, reference or tag", func() {
		t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = []string{"web"} })
		t.Add("Prod", standin.NewItem("other", "password", two))
		t.app("Deployment", "web", "", usesDB)
		for name, spec := range map[string]string{
			"db": "itemPath: op://Prod/" + t.db.ID, "by-reference": "data: {p: op://prod/db/password}",
			"by-tag": "from: [{vault: Prod, tags: [web]}]", "unrelated": "itemPath: op://Prod/other",
		} {
			t.item(name, spec)
			t.expectReason(name, opv1.ReasonSynced)
		}
		Expect(cli.passes("uses op://Prod/db")).To(And(
			MatchRegexp(`onepassworditem/db +db +deployment/web`), ContainSubstring("by-reference"), ContainSubstring("by-tag"), Not(ContainSubstring("unrelated"))))
		Expect(cli.passes("uses op://Prod")).To(ContainSubstring("unrelated"))
		Expect(cli.passes("uses op://Backups -o json")).To(MatchJSON("[]"))
	})

	It("suspends, resumes, and waits for a refresh", func() {
		t.syncDB()
		Expect(cli.fails("suspend opi/db opi/missing")).To(MatchError(ContainSubstring("not found")))
		Expect(get[opv1.OnePasswordItem](t, "db").Spec.Suspend).To(BeFalse())
		Expect(cli.passes("suspend opi --all")).To(ContainSubstring("onepassworditem/db   suspended"))
		Expect(get[opv1.OnePasswordItem](t, "db").Spec.Suspend).To(BeTrue())
		cli.finds("refresh opi/db")
		cli.passes("resume opi/db")
		t.expectReason("db", opv1.ReasonSynced)

		// Only a refresh finds this change.
		t.SetQuirks(standin.Quirks{FrozenContentVersion: true, FrozenVersion: true})
		t.Set("Prod", "db", "password", two)
		Expect(cli.passes("refresh opi/db")).To(ContainSubstring("Synced"))
		Expect(t.data("db")).To(HaveKeyWithValue("password", two))
		w.stop()
		Expect(cli.finds("refresh opi/db --timeout=300ms")).To(ContainSubstring("Timeout"))
	})

	It("completes kinds and names", func() {
		t.syncDB()
		Expect(cli.passes("__complete why opi/")).To(HavePrefix("opi/db\n"))
	})
})
