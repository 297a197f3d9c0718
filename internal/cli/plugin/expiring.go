package plugin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/render"
)

// expiry is a value or a token that expires.
type expiry struct {
	ExpiresAt time.Time `json:"expiresAt"`
	// Expiring means that the operator warns of it.
	Expiring  bool   `json:"expiring"`
	Namespace string `json:"namespace"`
	// Object is the item, the SecretsCluster or the operator's Deployment, as KIND/NAME.
	Object    string   `json:"object"`
	Secret    string   `json:"secret"`
	Key       string   `json:"key"`
	Workloads []string `json:"workloads,omitempty"`
}

func (p *plugin) expiring() *cobra.Command {
	command := &cobra.Command{
		Use: "expiring", Short: "List the certificates, tokens and other values that expire, soonest first", Args: cobra.NoArgs,
		Example: "  kubectl onepassword expiring -A --within 720h",
	}
	scope := p.scope(command)
	within := durationFlag(command, "within", 0, "List only what expires within this time, such as 720h for 30 days. By default all is listed.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *within < 0 {
			return errors.New("--within takes a time from now, such as 720h; what has expired is always listed")
		}
		found, err := p.expiries(command.Context(), scope())
		if err != nil {
			return err
		}
		limited := command.Flags().Changed("within")
		if found = slices.DeleteFunc(found, func(e expiry) bool { return limited && time.Until(e.ExpiresAt) > *within }); len(found) == 0 {
			p.say("Nothing in %s is known to expire%s.", cmp.Or(scope(), "any namespace"), map[bool]string{true: " within that time"}[limited])
		}
		slices.SortStableFunc(found, func(a, b expiry) int { return a.ExpiresAt.Compare(b.ExpiresAt) })
		return cmp.Or(printRows(p, found, "EXPIRES LEFT NAMESPACE OBJECT SECRET KEY WORKLOADS", func(e expiry) []string {
			left := "expired"
			if time.Until(e.ExpiresAt) > 0 {
				left = duration.HumanDuration(time.Until(e.ExpiresAt))
			}
			return []string{e.ExpiresAt.Format(time.RFC3339), left, e.Namespace, e.Object, e.Secret, e.Key, strings.Join(e.Workloads, ",")}
		}), findingIf(slices.ContainsFunc(found, func(e expiry) bool { return e.Expiring })))
	}
	return command
}

func (p *plugin) expiries(ctx context.Context, namespace string) (found []expiry, _ error) {
	cluster, err := p.cluster()
	if err != nil {
		return nil, err
	}
	var items opv1.OnePasswordItemList
	var own opv1.SecretsClusterList
	if err := cmp.Or(cluster.List(ctx, &items, client.InNamespace(namespace)), cluster.List(ctx, &own, client.InNamespace(namespace))); err != nil {
		return nil, err
	}
	used, err := cluster.Consumers(ctx, namespace, p.leftOut)
	if err != nil {
		p.leftOut("the workloads", err)
	}
	for _, item := range items.Items {
		if status := item.Status; status.ExpiresAt != nil {
			found = append(found, expiry{
				ExpiresAt: status.ExpiresAt.UTC(), Expiring: status.ExpiringFrom.Before(new(metav1.Now())), Namespace: item.Namespace, Object: "onepassworditem/" + item.Name,
				Secret: item.SecretName(), Key: status.ExpiresKey, Workloads: used[client.ObjectKey{Namespace: item.Namespace, Name: item.SecretName()}],
			})
		}
	}
	for _, server := range append(own.Items, cluster.SharedWith(ctx, namespace)...) {
		if at := server.Status.TokenExpiresAt; at != nil {
			found = append(found, tokenExpiry(at.Time, server.Namespace, "secretscluster/"+server.Name, infra.TokenInput(&server).Secret))
		}
	}
	return append(found, p.operatorExpiries(ctx, cluster, namespace)...), nil
}

// operatorExpiries reads each OP_CONNECT_TOKEN itself, since no status has it.
func (p *plugin) operatorExpiries(ctx context.Context, cluster *liveCluster, namespace string) (found []expiry) {
	for _, operator := range cluster.operators() {
		if operator.sharedToken.Name == "" || (namespace != metav1.NamespaceAll && !operator.Watches(namespace)) {
			continue
		}
		text, err := cluster.sharedToken(ctx, operator)
		if err != nil {
			p.say("warning: the operator's own token is left out: %v", err)
		}
		// The operator reports a token that is none.
		token, _ := credentials.ParseToken([]byte(text))
		if at, expires := token.Expiry(); expires {
			from := ptr.Deref(ptr.Deref(operator.sharedToken.ValueFrom, corev1.EnvVarSource{}).SecretKeyRef, corev1.SecretKeySelector{})
			found = append(found, tokenExpiry(at, operator.Namespace, "deployment/"+operator.Deployment.Name, from.Name))
		}
	}
	return found
}

func tokenExpiry(at time.Time, namespace, object, secret string) expiry {
	return expiry{ExpiresAt: at.UTC(), Expiring: time.Until(at) < render.ExpiryNotice, Namespace: namespace, Object: object, Secret: secret, Key: "(Connect token)"}
}
