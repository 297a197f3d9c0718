package cluster

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

const upstreamLost = "Connect has lost its link to 1Password and serves its local copy, so later changes do not reach the Secrets; " +
	"check its route to 1Password, its logs, and that the server is not revoked"

const budgetLow = "less than a fifth of dailyRequests is left, so polls are slowed down and changes arrive later; see status.budget"

func serverName(cluster *opv1.SecretsCluster) string {
	if cluster.Spec.ServiceAccount != nil {
		return "the gateway"
	}
	return "Connect"
}

// conditionsFor returns all the conditions that a SecretsCluster should have.
func conditionsFor(cluster *opv1.SecretsCluster, operatorNamespace string, found findings, health watcher.Health, vaults *onepassword.Vaults) []metav1.Condition {
	token, server := cmp.Or(found.token, connect.Expired(found.config.Token)), found.server
	failed := health.Failure
	if failed != nil && failed.Tentative && health.Answered {
		failed = nil
	}
	working := health.Answered && failed == nil
	answers := working
	if failed != nil && failed.Reason == opv1.ReasonUnauthorized {
		answers, token = token == nil, cmp.Or(token, withCredentialsNote(cluster, failed))
	} else {
		server = cmp.Or(server, withCredentialsNote(cluster, failed))
	}

	// These do not affect Ready, which only mentions them.
	others, notes := []metav1.Condition{upstreamCondition(cluster, health.Upstream, working)}, []string{found.stuck}
	if cluster.Spec.ShareWith != nil {
		others = append(others, sharedCondition(cluster, operatorNamespace))
	}
	if hasRules(cluster) && vaults != nil {
		others = append(others, rulesCondition(cluster, vaults))
	}
	if slips := source.Slips(cluster); len(slips) > 0 {
		message := fmt.Sprintf("%.4000s", strings.Join(slips, ". Also, "))
		others = append(others, unmet(opv1.ConditionAccessValid, opv1.ReasonInvalidAccess, message))
	}
	for _, c := range others {
		if c.Status == metav1.ConditionFalse {
			notes = append(notes, c.Message)
		}
	}
	if health.Budget.Low() {
		notes = append(notes, budgetLow)
	}
	conditions := []metav1.Condition{
		condition(opv1.ConditionReady, cmp.Or(token, server), working, failure.WithNotes(serverName(cluster)+" answers and accepts the token", notes...)),
		condition(opv1.ConditionConnectAvailable, server, answers, serverName(cluster)+" answers"),
		condition(opv1.ConditionAuthenticated, token, working, "a read with the token has succeeded"),
	}
	conditions = append(conditions, others...)
	if err := cmp.Or(change.Check(cluster.Spec.Changes), change.CheckFirstIn(cluster, operatorNamespace)); err != nil {
		// Ready stays as it is, so that the items go on repairing their Secrets.
		conditions = append(conditions, unmet(opv1.ConditionChangesValid, opv1.ReasonInvalidChanges, err.Error()))
	}
	if !found.stallsAt.IsZero() && !time.Now().Before(found.stallsAt) {
		conditions = append(conditions, metav1.Condition{
			Type: opv1.ConditionStalled, Status: metav1.ConditionTrue, Reason: opv1.ReasonProgressDeadlineExceeded,
			Message: fmt.Sprintf("Deployment %q has no available pod and is past its progress deadline; look at its pods' events and logs", infra.Name(cluster)),
			// The condition is set again in each run, and must not look changed.
			LastTransitionTime: metav1.NewTime(found.stallsAt).Rfc3339Copy(),
		})
	}
	return conditions
}

// withCredentialsNote names a cause that a managed server's pods give no sign of.
func withCredentialsNote(cluster *opv1.SecretsCluster, f *failure.Error) *failure.Error {
	if f == nil || !infra.RunsConnect(cluster) {
		return f
	}
	noted := *f
	noted.Message = failure.WithNotes(f.Message, fmt.Sprintf("Connect's pods become ready even with wrong credentials, "+
		"so also check that Secret %q holds those of the server that the token was issued for", infra.CredentialsInput(cluster).Secret))
	return &noted
}

func sharedCondition(cluster *opv1.SecretsCluster, operatorNamespace string) metav1.Condition {
	switch operatorNamespace {
	case cluster.Namespace:
		message := "no other namespace gets everything"
		if who := source.WhoGetsEverything(cluster); len(who) > 0 {
			message = fmt.Sprintf("these namespaces get everything: %.4000s", strings.Join(who, "; "))
		}
		return met(opv1.ConditionShared, opv1.ReasonShared, message)
	case "":
		return unmet(opv1.ConditionShared, opv1.ReasonNotOperatorNamespace,
			"spec.shareWith does nothing, as the operator does not know its own namespace; set its POD_NAMESPACE")
	}
	return unmet(opv1.ConditionShared, opv1.ReasonNotOperatorNamespace, fmt.Sprintf(
		"spec.shareWith does nothing outside the operator's namespace; remove it, or create the SecretsCluster in %q", operatorNamespace))
}

func hasRules(cluster *opv1.SecretsCluster) bool {
	return cluster.Spec.ShareWith != nil && len(cluster.Spec.ShareWith.Rules) > 0
}

func rulesCondition(cluster *opv1.SecretsCluster, vaults *onepassword.Vaults) metav1.Condition {
	const most = 10
	idle := source.IdleEntries(cluster, vaults)
	if len(idle) == 0 {
		return met(opv1.ConditionRulesMatch, opv1.ReasonShared, "each vault in the rules exists")
	}
	return unmet(opv1.ConditionRulesMatch, opv1.ReasonVaultNotFound, fmt.Sprintf(
		"%.4000s; correct the rule, or give the token access to the vault", strings.Join(idle[:min(len(idle), most)], "; ")))
}

func upstreamCondition(cluster *opv1.SecretsCluster, state connect.Upstream, working bool) metav1.Condition {
	c := condition(opv1.ConditionUpstreamAvailable, nil, working && state == connect.UpstreamActive, serverName(cluster)+" has its link to 1Password")
	switch before := meta.FindStatusCondition(cluster.Status.Conditions, c.Type); {
	case !working:
	case state == connect.UpstreamLost:
		return unmet(c.Type, opv1.ReasonUpstreamUnreachable, upstreamLost)
	case state == connect.UpstreamHidden:
		c.Reason, c.Message = opv1.ReasonHealthUnknown, "Connect's /health cannot be read or does not mention its link to 1Password; if there is a proxy, let it pass that path"
	case state == connect.UpstreamUnknown && before != nil:
		// A new connection has yet to ask.
		return *before
	}
	return c
}

func condition(conditionType string, f *failure.Error, proven bool, success string) metav1.Condition {
	switch {
	case f != nil:
		return unmet(conditionType, f.Reason, f.Message)
	case proven:
		return met(conditionType, opv1.ReasonConnected, success)
	}
	return metav1.Condition{
		Type: conditionType, Status: metav1.ConditionUnknown, Reason: opv1.ReasonConnecting, Message: "waiting for an answer from Connect",
	}
}

func met(conditionType, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

func unmet(conditionType, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message}
}
