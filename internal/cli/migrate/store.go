package migrate

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/kube"
)

// TokenCopy is the one write that a migration may make to a cluster: a ClusterSecretStore's token is needed in the operator's namespace.
type TokenCopy struct {
	From string `json:"from"`
	To   string `json:"to"`

	client client.Client
	secret *corev1.Secret
}

// Make creates the copy. It never overwrites a Secret.
func (c TokenCopy) Make(ctx context.Context) error {
	if err := c.client.Create(ctx, c.secret); err != nil {
		return fmt.Errorf("the token cannot be copied to %s (%s)", c.To, kube.CauseOf(err))
	}
	return nil
}

// tokenOf returns where a live store has its token, and whether its SecretsCluster needs a copy of that.
func tokenOf(store *oldObject) (convert.TokenRef, bool) {
	token := convert.TokenOf(store.spec.raw)
	return token, store.kind == convert.KindClusterStore && token.Name != "" && token.Namespace != "" && token.Namespace != store.cluster.OperatorNamespace
}

func keyOf(token convert.TokenRef) client.ObjectKey {
	return client.ObjectKey{Namespace: token.Namespace, Name: token.Name}
}

// tokenSecret returns the name of the Secret in which a SecretsCluster finds its token.
func tokenSecret(successor manifests.Object) string {
	return infra.TokenInput(decode[opv1.SecretsCluster](successor)).Secret
}

// copyKey returns where a live store's successor needs its token.
func (t *task) copyKey(store *oldObject) client.ObjectKey {
	token, _ := tokenOf(store)
	name := token.Name
	if len(t.successors) > 0 && !mayBe(tokenSecret(t.successors[0]), name) {
		name = tokenSecret(t.successors[0])
		if mayBe(name, token.Qualified()) {
			name = token.Qualified()
		}
	}
	return client.ObjectKey{Namespace: store.cluster.OperatorNamespace, Name: name}
}

// prepareFor notes what a cluster lacks for a store's SecretsCluster.
func (p *planner) prepareFor(t *task, store *oldObject) {
	c := store.cluster
	if successor := decode[opv1.SecretsCluster](t.successors[0]); successor.Spec.External != nil && c.AllowsHost != nil {
		if address, err := connect.ParseURL(successor.Spec.External.URL); err == nil && !c.AllowsHost(address) {
			operator := c.describe("the operator in", client.ObjectKey{Name: c.OperatorNamespace})
			p.First.add("add %s to the --allowed-connect-hosts of %s", address.Hostname(), operator)
		}
	}
	token, needed := tokenOf(store)
	from, to := keyOf(token), t.copyKey(store)
	original, key := c.secrets[from], token.Key
	if !needed || c.secrets[to] != nil {
		return
	} else if original == nil {
		p.First.add("store the token in %s, since %s does not exist", c.describe("Secret", to), c.describe("Secret", from))
		return
	}
	copied := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: to.Namespace, Name: to.Name}, Data: map[string][]byte{key: original.Data[key]}}
	if hasFollower := len(t.successors) > 1; hasFollower {
		// That adopts the copy only if it has all the keys.
		copied.Type, copied.Data = original.Type, original.Data
	}
	c.secrets[to], p.Copies = copied, append(p.Copies, TokenCopy{c.describe("Secret", from), c.describe("Secret", to), c.Client, copied})
}

// successorTrouble has a cause for each live store whose SecretsCluster is not Ready.
func (p *planner) successorTrouble(t *task) (waits causes) {
	for _, live := range t.instances {
		namespace := cmp.Or(live.Namespace, live.cluster.OperatorNamespace)
		key := client.ObjectKey{Namespace: namespace, Name: convert.ClusterName(live.Name)}
		waits.note(p.troubleOf(t, live, opv1.KindSecretsCluster, key))
	}
	return waits
}

// useInFiles finds what still needs a store after this run. A chart's values or a file that cannot be parsed may name it too.
func (p *planner) useInFiles(store *task) string {
	for _, t := range p.all {
		if t.step != Removed && !t.elsewhere && t.spec.mayUse(store.Kind, store.Name) && store.mayShare(t.places) {
			return fmt.Sprintf("%s %s in %s still uses it", t.Kind, t.Name, t.file())
		}
	}
	named := regexp.MustCompile(`(?i)(name|store\w*)"?:\s*["']?` + regexp.QuoteMeta(store.Name) + `["']?\s*(?:[,}#\r\n]|$)`)
	for _, d := range p.mentions() {
		if named.MatchString(d.Text) {
			return fmt.Sprintf("%s:%d may still use it; if that does not, remove the store by hand", d.File.Name, d.FirstLine())
		}
	}
	for _, file := range p.Files {
		if file.Err != nil {
			return fmt.Sprintf("%s cannot be read, and may still use it", file.Name)
		}
	}
	return ""
}

// mentioningStores returns the documents of other kinds that have to do with stores.
func (r *Repository) mentioningStores() []*manifests.Document {
	groups := []string{convert.Group, opv1.GroupVersion.Group, builds.FluxGroup, "apiextensions.k8s.io"}
	return slices.DeleteFunc(manifests.Documents(r.Files), func(d *manifests.Document) bool {
		known := slices.ContainsFunc(d.Objects, func(o manifests.Object) bool { return slices.Contains(groups, o.Group()) })
		return known || !strings.Contains(strings.ToLower(d.Text), "secretstore")
	})
}

func (t *task) useInClusters() (waits causes) {
	if !convert.IsStore(t.Kind) {
		return nil
	}
	for _, store := range t.instances {
		for _, live := range store.cluster.old {
			switch {
			case !live.spec.mayUse(store.kind, store.Name), !t.clusterScoped() && !mayMeet(live.Namespace, store.Namespace):
			case live.inFiles || live.parent != "":
				// The others have lines of their own.
				return causes{live.String() + " still uses it in the cluster"}
			default:
				waits.add("%s still uses it in the cluster, and is in none of the files; "+
					"if it was removed from them, prune or delete it", live)
			}
		}
	}
	return waits
}
