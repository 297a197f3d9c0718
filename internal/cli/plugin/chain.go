package plugin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
)

// This file explains the chain from a source to the pods that use a Secret, and finds where it breaks.

// Verdict is how one link of the chain is.
type Verdict string

// The verdicts.
const (
	verdictOK Verdict = "ok"
	// verdictNote is something that is so on purpose, or that could not be checked.
	verdictNote   Verdict = "note"
	verdictBroken Verdict = "broken"
)

// Link is one step of the chain.
type Link struct {
	Verdict Verdict `json:"verdict"`
	// Object is KIND/NAME, with the namespace where that is another.
	Object string `json:"object"`
	// Detail says what is so, and for a broken link what to do.
	Detail string `json:"detail"`
}

// Chain collects the links in one namespace, in the order in which data flows.
type Chain struct {
	Cluster   *liveCluster
	Namespace string
	Links     []Link
}

func (c *Chain) add(verdict Verdict, object, format string, args ...any) {
	if link := (Link{verdict, object, fmt.Sprintf(format, args...)}); !slices.Contains(c.Links, link) {
		c.Links = append(c.Links, link)
	}
}

func (c *Chain) name(kind string, object metav1.Object) string {
	if object.GetNamespace() != c.Namespace {
		return fmt.Sprintf("%s/%s in %s", kind, object.GetName(), object.GetNamespace())
	}
	return kind + "/" + object.GetName()
}

// unchecked reports whether a read has failed, and if so says that a part of the chain is missing.
func (c *Chain) unchecked(what string, err error) bool {
	if err != nil {
		c.add(verdictNote, what, "not checked: %v", err)
	}
	return err != nil
}

func (c *Chain) addState(object client.Object, detail string) {
	state, verdict := stateOf(object), verdictBroken
	switch {
	case (state.Reason == opv1.ReasonSuspended || state.Changing) && state.Healthy:
		verdict = verdictNote
	case state.Healthy:
		verdict = verdictOK
	}
	c.add(verdict, c.name(state.Kind, object), "%s: %s%s", state.Reason, state.Message, detail)
}

// Explain adds the chain of an object, which has been read.
func (c *Chain) Explain(ctx context.Context, object client.Object) {
	switch operator := c.Cluster.operatorLink(ctx, c.Namespace); operator.Verdict {
	case verdictBroken:
		c.Links = append(c.Links, operator)
	case verdictNote:
		defer func() { c.Links = append(c.Links, operator) }()
	}
	switch o := object.(type) {
	case *opv1.SecretsCluster:
		c.addCluster(ctx, o)
	case *opv1.OnePasswordItem:
		c.addItem(ctx, o)
		c.addSecret(ctx, o.SecretName(), true, verdictBroken)
		c.addUsers(ctx, o.SecretName(), []opv1.OnePasswordItem{*o})
	case *opv1.OnePasswordPush:
		if o.Spec.SecretName != "" {
			c.addSecretWithWriters(ctx, o.Spec.SecretName, verdictBroken)
		}
		c.addPush(ctx, o)
	case *corev1.Secret:
		c.addUsers(ctx, o.Name, c.addSecretWithWriters(ctx, o.Name, verdictBroken))
		c.addPushesOf(ctx, o.Name)
	case *corev1.Pod:
		c.addPod(ctx, o)
	default:
		c.addWorkload(ctx, object)
	}
}

// addSource adds the source that a selection has led to, unless the selection has failed, which the status explains.
func (c *Chain) addSource(ctx context.Context, recorded source.Source, choose func(source.Available) (source.Source, error)) {
	available, err := c.Cluster.Sources(ctx, c.Namespace)
	if c.unchecked(opv1.KindSecretsCluster, err) {
		return
	}
	switch chosen, err := choose(available.Available); {
	case recorded.Shared && (available.SharingOff || (recorded == source.SharedConnect && err != nil && c.Cluster.OperatorFor(c.Namespace).Deployment == nil)):
		c.add(verdictNote, "source", "it last used %s, which you cannot see", recorded.Title())
	case err != nil:
	case chosen == source.SharedConnect:
		c.add(verdictNote, "source", "the operator's OP_CONNECT_TOKEN or OP_SERVICE_ACCOUNT_TOKEN, which has no status of its own")
	default:
		c.addCluster(ctx, available.Objects[chosen])
	}
}

func (c *Chain) addItem(ctx context.Context, item *opv1.OnePasswordItem) {
	recorded := secretplan.LastRecord(item, nil).Source
	c.addSource(ctx, recorded, func(available source.Available) (source.Source, error) {
		choice, err := source.Select(item, available, recorded)
		return choice.Source, err
	})
	var reads []string
	if plan, err := c.Cluster.planOf(ctx, item); err == nil {
		for _, path := range plan.Paths() {
			reads = append(reads, path.Reference())
		}
		for _, selection := range plan.Selections() {
			reads = append(reads, fmt.Sprintf("%s%s with the tags %s", onepassword.Scheme, selection.Vault, strings.Join(selection.Tags, " and ")))
		}
	}
	c.addState(item, fmt.Sprintf(" (it reads %s)", failure.Names(reads)))
	c.addChange(ctx, item)
	for _, failing := range ptr.Deref(item.Status.Copies, opv1.CopiesStatus{}).Failing {
		c.add(verdictBroken, "copies", "the copy in namespace %q is %s; ask why there, or for CopyRefused look at this item's Events", failing.Namespace, failing.Reason)
	}
}

func (c *Chain) addPush(ctx context.Context, push *opv1.OnePasswordPush) {
	c.addSource(ctx, source.Source{Cluster: push.Status.SecretsCluster, Shared: push.Status.Shared},
		func(available source.Available) (source.Source, error) { return source.SelectForPush(push, available) })
	c.addState(push, fmt.Sprintf(" (it writes %q)", push.Spec.ItemPath))
}

func (c *Chain) addPushesOf(ctx context.Context, secret string) {
	pushes, err := c.Cluster.Pushes(ctx, client.InNamespace(c.Namespace))
	c.unchecked(opv1.KindOnePasswordPush, err)
	for i := range pushes {
		if pushes[i].Spec.SecretName == secret {
			c.addPush(ctx, &pushes[i])
		}
	}
}

// addSecretWithWriters returns the items that write the Secret. ifMissing is the verdict if neither exists.
func (c *Chain) addSecretWithWriters(ctx context.Context, name string, ifMissing Verdict) []opv1.OnePasswordItem {
	var items opv1.OnePasswordItemList
	err := c.Cluster.List(ctx, &items, client.InNamespace(c.Namespace))
	writers := slices.DeleteFunc(items.Items, func(item opv1.OnePasswordItem) bool { return item.SecretName() != name })
	for i := range writers {
		c.addItem(ctx, &writers[i])
	}
	c.addSecret(ctx, name, c.unchecked(opv1.KindOnePasswordItem, err) || len(writers) > 0, ifMissing)
	return writers
}

func (c *Chain) addSecret(ctx context.Context, name string, hasWriter bool, ifMissing Verdict) {
	object := "Secret/" + name
	secret, err := c.Cluster.Secret(ctx, c.Namespace, name)
	keys := failure.Names(slices.Sorted(maps.Keys(secret.Data)))
	switch controller := metav1.GetControllerOf(secret); {
	case apierrors.IsNotFound(err) && hasWriter:
		c.add(verdictBroken, object, "it does not exist; its item creates it once that is Ready and not suspended")
	case apierrors.IsNotFound(err):
		c.add(ifMissing, object, "it does not exist, and no OnePasswordItem writes it; create one, or correct the name")
	case c.unchecked(object, err):
	case hasWriter:
		c.add(verdictOK, object, "it has the keys %s", keys)
	case controller != nil:
		c.add(verdictNote, object, "it belongs to %s/%s, and no OnePasswordItem writes it", controller.Kind, controller.Name)
	default:
		c.add(verdictNote, object, "no OnePasswordItem writes it")
	}
}
