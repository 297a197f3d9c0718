package plugin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/cli/preview"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/secretplan"
)

// comparison is how a live Secret compares with what an item would give.
type comparison struct {
	Namespace string `json:"namespace"`
	Secret    string `json:"secret"`
	Item      string `json:"item"`
	// Result is same, differs, missing, conflict, or kept for one that differs and that the operator leaves as it is.
	Result string `json:"result"`
	// Message is a difference of type, or the SecretConflict that the item would get.
	Message string      `json:"message,omitempty"`
	Keys    []keyChange `json:"keys"`
}

// keyChange is one key's part of a comparison. It has the values only with --reveal.
type keyChange struct {
	Key string `json:"key"`
	// Change is same, changed, added or removed.
	Change string  `json:"change"`
	Live   *string `json:"live,omitempty"`
	Wanted *string `json:"wanted,omitempty"`
}

const same, kept = "same", "kept"

func (p *plugin) diff() *cobra.Command {
	command := &cobra.Command{
		Use: "diff -f PATH...", Short: "Compare what manifests would give with the live Secrets, key by key",
		Long: "Compare what each OnePasswordItem would give with its live Secret, and say whether the item may write that Secret.\n" +
			"It exits with 0 only if applying the items would change no Secret's data.",
		Example: "  kubectl onepassword convert -f apps/shop | kubectl onepassword diff -n shop -f -",
	}
	read, b := p.inputs(command), p.newBuilder(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		input, err := read(args)
		if err != nil {
			return err
		}
		cluster, err := p.cluster()
		if err != nil {
			return err
		}
		all, findings := manifests.Load(input, false)
		var results []comparison
		preview.Announce(all, p.sources(command.Context()))
		for _, m := range slices.DeleteFunc(all, func(m manifests.Manifest) bool { return m.Item == nil }) {
			m.Item.Namespace = cmp.Or(m.Item.Namespace, p.namespace())
			if result, err := b.compare(command.Context(), cluster, m.Item); err != nil {
				findings = append(findings, m.Error(err))
			} else {
				results = append(results, result)
			}
		}
		if len(results)+len(findings) == 0 {
			return errors.New("the input holds no OnePasswordItem, so nothing was compared; pass External Secrets' manifests through convert first")
		}
		differs := slices.ContainsFunc(results, func(c comparison) bool { return c.Result != same && c.Result != kept })
		return cmp.Or(p.printComparisons(results), p.report(findings), findingIf(differs))
	}
	return command
}

func (b *builder) compare(ctx context.Context, cluster *liveCluster, item *opv1.OnePasswordItem) (comparison, error) {
	c := comparison{Namespace: item.Namespace, Secret: item.SecretName(), Item: item.Name, Result: same}
	from, err := b.sourceOf(ctx, item)
	if err != nil {
		return c, err
	}
	applied := &opv1.OnePasswordItem{}
	if err := cluster.Get(ctx, client.ObjectKeyFromObject(item), applied); client.IgnoreNotFound(err) != nil {
		return c, err
	}
	item.UID, item.Status, item.Generation = applied.UID, applied.Status, applied.Generation+1
	if !ptr.Equal(item.Spec.SecretsClusterRef, applied.Spec.SecretsClusterRef) {
		item.Status.Paths = nil
	}
	secret, readErr := cluster.Secret(ctx, item.Namespace, c.Secret)
	shaping := b.shapingIn(cluster, item)
	built, err := preview.Build(item, shaping, from, secret.Data)
	if err != nil {
		return c, err
	}
	wanted := built.Secret.Data
	if readErr != nil {
		c.Result, c.Keys = "missing", b.changes(nil, wanted)
		return c, client.IgnoreNotFound(readErr)
	}
	present := secret.Data
	if item.WritePolicy() == opv1.WritePolicyMerge {
		present = secretplan.ViewOf(item.Name, secret, wanted).Data
	}
	c.Keys = b.changes(present, wanted)
	plan := cluster.Decide(ctx, item, shaping, from)
	return c.of(plan, secret, !secretplan.SameData(present, wanted))
}

// of completes a comparison with the operator's plan for a Secret. differs means that 1Password gives other data.
func (c comparison) of(plan itemplan.Plan, secret *corev1.Secret, differs bool) (comparison, error) {
	switch err, next := plan.Failure, cmp.Or(plan.Secret, secret); {
	case err != nil && !failure.Has(err, opv1.ReasonSecretConflict):
		return c, err
	case err != nil && differs:
		c.Result, c.Message = "differs", err.Error()
	case err != nil:
		c.Result, c.Message = "conflict", err.Error()
	case next.Type != secret.Type:
		c.Result, c.Message = "differs", fmt.Sprintf("its type is %s, and would be %s", secret.Type, next.Type)
	case !secretplan.SameData(secret.Data, next.Data):
		c.Result = "differs"
		c.Keys = slices.DeleteFunc(c.Keys, func(k keyChange) bool {
			_, stays := next.Data[k.Key]
			return k.Change == "removed" && stays
		})
	case differs && plan.Status.PendingChange != nil:
		c.Result, c.Message = "differs", "the change is held back by spec.changes"
	case differs:
		c.Result = kept
	}
	return c, nil
}

func (b *builder) changes(present, wanted map[string][]byte) []keyChange {
	changes := []keyChange{}
	for _, key := range sets.List(sets.KeySet(present).Union(sets.KeySet(wanted))) {
		before, exists := present[key]
		after, stays := wanted[key]
		change := keyChange{Key: key, Change: same}
		switch {
		case !exists:
			change.Change = "added"
		case !stays:
			change.Change = "removed"
		case !bytes.Equal(before, after):
			change.Change = "changed"
		}
		if b.reveal && change.Change != same {
			change.Live, change.Wanted = map[bool]*string{true: new(string(before))}[exists], map[bool]*string{true: new(string(after))}[stays]
		}
		changes = append(changes, change)
	}
	return changes
}

func (p *plugin) printComparisons(results []comparison) error {
	if p.output != "" {
		return printValue(p, append([]comparison{}, results...))
	}
	var text strings.Builder
	for _, c := range results {
		fmt.Fprintf(&text, "%s: %s", manifests.Printable(c.Namespace+"/"+c.Secret), c.Result)
		changed := slices.DeleteFunc(slices.Clone(c.Keys), func(k keyChange) bool { return k.Change == same })
		if c.Result == same {
			fmt.Fprintf(&text, " (%d keys)", len(c.Keys))
		} else if c.Message != "" && len(changed) == 0 {
			text.WriteString(": " + manifests.Printable(c.Message))
		}
		for _, key := range changed {
			fmt.Fprintf(&text, "\n  %-7s  %s", key.Change, key.Key)
			if key.Live != nil || key.Wanted != nil {
				fmt.Fprintf(&text, "  %q -> %q", ptr.Deref(key.Live, ""), ptr.Deref(key.Wanted, ""))
			}
		}
		if c.Message != "" && len(changed) > 0 {
			text.WriteString("\n  " + manifests.Printable(c.Message))
		}
		text.WriteString("\n")
	}
	_, err := io.WriteString(p.Out, text.String())
	return err
}
