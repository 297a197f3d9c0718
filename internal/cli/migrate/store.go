package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/connect"
)

// TokenCopy is the one write that a migration may make to a cluster: a ClusterSecretStore's token is needed in the operator's namespace.
type TokenCopy struct {
	From string `json:"from"`
	To   string `json:"to"`

	client client.Client
	secret *corev1.Secret
}

// Make creates the copy. It never overwrites a Secret.
func (c TokenCopy) Make(ctx context.Context) error { return c.client.Create(ctx, c.secret) }

// tokenOf returns where a live store has its token, and where its SecretsCluster needs that, if the two differ.
func tokenOf(store *oldObject) (from, to client.ObjectKey, needed bool) {
	if store.kind != convert.KindClusterStore {
		return from, to, false
	}
	token := convert.TokenOf(store.spec.raw)
	from, to = client.ObjectKey{Namespace: token.Namespace, Name: token.Name}, client.ObjectKey{Namespace: store.cluster.OperatorNamespace, Name: token.Name}
	return from, to, token.Name != "" && token.Namespace != "" && from != to
}

// prepareFor notes what a cluster lacks for a store's SecretsCluster.
func (p *planner) prepareFor(t *task, store *oldObject) {
	c := store.cluster
	var successor opv1.SecretsCluster
	if json.Unmarshal(t.successors[0].JSON, &successor) == nil && successor.Spec.External != nil && c.AllowsHost != nil {
		if address, err := connect.ParseURL(successor.Spec.External.URL); err == nil && !c.AllowsHost(address) {
			p.first("add %s to the --allowed-connect-hosts of %s", address.Hostname(), c.describe("the operator in", client.ObjectKey{Name: c.OperatorNamespace}))
		}
	}
	from, to, needed := tokenOf(store)
	original, key := c.secrets[from], convert.TokenOf(store.spec.raw).Key
	if !needed || c.secrets[to] != nil {
		return
	} else if original == nil {
		p.first("store the token in %s, since %s does not exist", c.describe("Secret", to), c.describe("Secret", from))
		return
	}
	copied := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: to.Namespace, Name: to.Name}, Data: map[string][]byte{key: original.Data[key]}}
	if hasFollower := len(t.successors) > 1; hasFollower {
		// That adopts the copy only if it has all the keys.
		copied.Type, copied.Data = original.Type, original.Data
	}
	c.secrets[to], p.Copies = copied, append(p.Copies, TokenCopy{c.describe("Secret", from), c.describe("Secret", to), c.Client, copied})
}

func (p *planner) first(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.First, text) {
		p.First = append(p.First, text)
	}
}

func (p *planner) advanceStore(t *task) {
	for _, store := range t.instances {
		p.prepareFor(t, store)
	}
	if t.step != "" {
		return
	}
	v := cmp.Or(p.successorReadiness(t), p.useInFiles(t))
	if !v.waits && p.moveHealthChecks(t) {
		return
	}
	if v = cmp.Or(v, p.useInClusters(t)); v.waits {
		t.step, t.message = Waiting, v.why
		return
	}
	t.step = Removed
	p.edits.remove(t.Document)
}

func (p *planner) successorReadiness(t *task) verdict {
	successor, found := t.successors[0], 0
	for _, c := range p.clusters {
		for key, cluster := range c.clusters {
			if !t.mayBeNamed(key.Name) || !t.mayBeIn(key.Namespace) || (t.clusterScoped() && key.Namespace != c.OperatorNamespace) {
				continue
			}
			ready := ptr.Deref(meta.FindStatusCondition(cluster.Status.Conditions, opv1.ConditionReady), metav1.Condition{})
			if v := readiness(c, successor.Kind, cluster, cluster.Spec.Suspend, cluster.Status.ObservedGeneration, ready); v.waits {
				return v
			}
			found++
		}
	}
	if dir := p.layout.unseenBootstrap(t.places, map[*applier]bool{}); dir != "" {
		return waitsAs("the cluster of %s applies it too; name all such clusters with --contexts", dir)
	}
	return verdict{waits: found < max(len(t.instances), 1) || t.elsewhere}
}

// useInFiles finds what still needs a store after this run. A chart's values or a file that cannot be parsed may name it too.
func (p *planner) useInFiles(store *task) verdict {
	for _, t := range p.all {
		if t.step != Removed && !t.elsewhere && t.spec.mayUse(store.Kind, store.Name) &&
			slices.ContainsFunc(t.places, func(at place) bool { return store.mayBeIn(at.namespace) }) {
			return waitsAs("%s %s in %s still uses it", t.Kind, t.Name, t.file())
		}
	}
	named := regexp.MustCompile(`(?i)(name|store\w*)"?:\s*["']?` + regexp.QuoteMeta(store.Name) + `["']?\s*(?:[,}#\r\n]|$)`)
	for _, d := range p.mentioningStores() {
		if named.MatchString(d.Text) {
			return waitsAs("%s:%d may still use it; if that does not, remove the store by hand", d.File.Name, d.FirstLine())
		}
	}
	for _, file := range p.Files {
		if file.Err != nil {
			return waitsAs("%s cannot be read, and may still use it", file.Name)
		}
	}
	return verdict{}
}

// mentioningStores returns the documents of other kinds that have to do with stores.
func (p *planner) mentioningStores() []*manifests.Document {
	if p.mentions == nil {
		p.mentions = []*manifests.Document{}
		for _, file := range p.Files {
			for _, d := range file.Documents {
				known := slices.ContainsFunc(d.Objects, func(o manifests.Object) bool {
					return slices.Contains([]string{convert.Group, opv1.GroupVersion.Group, fluxGroup, "apiextensions.k8s.io"}, o.Group())
				})
				if !known && strings.Contains(strings.ToLower(d.Text), "secretstore") {
					p.mentions = append(p.mentions, d)
				}
			}
		}
	}
	return p.mentions
}

func (a *applier) checks(store *task) bool {
	return slices.ContainsFunc(a.healthChecks, store.isNamedBy)
}

func (t *task) isNamedBy(ref reference) bool {
	return ref.Kind == t.Kind && t.mayBeNamed(ref.Name) && t.mayBeIn(ref.Namespace)
}

// moveHealthChecks has Flux check the SecretsCluster in place of a store, whose removal would otherwise stop all that depends on it.
// It reports whether any file checks the store.
func (p *planner) moveHealthChecks(t *task) (found bool) {
	successor := t.successors[0]
	for _, a := range p.layout.all {
		if a.document == nil || !a.checks(t) {
			continue
		}
		if found = true; a.document.IsList || !p.writable(a.document.File.Name) {
			t.step, t.message = Waiting, a.document.File.Name+" has a health check of it, and cannot be changed"
			return true
		}
		t.step, t.message = Prepared, "Flux now checks the health of its SecretsCluster"
		for i, check := range a.healthChecks {
			if t.isNamedBy(check) {
				p.edits.edit(a.document, func(e *editor) {
					path := func(key string) []string { return []string{"spec", "healthChecks", fmt.Sprint(i), key} }
					e.set(path("apiVersion"), successor.APIVersion)
					e.set(path("kind"), successor.Kind)
					if t.clusterScoped() {
						e.set(path("namespace"), successor.Namespace)
					}
				})
			}
		}
	}
	return found
}

func (p *planner) useInClusters(t *task) verdict {
	for _, store := range t.instances {
		for _, live := range store.cluster.old {
			if live.spec.mayUse(store.kind, store.Name) && (t.clusterScoped() || live.Namespace == store.Namespace || live.Namespace == "") {
				return waitsAs("%s still uses it in the cluster", live)
			}
		}
		for _, a := range store.cluster.appliers {
			if a.checks(t) {
				return waitsAs("Flux's Kustomization %q still checks its health", a.name)
			}
		}
	}
	return verdict{}
}
