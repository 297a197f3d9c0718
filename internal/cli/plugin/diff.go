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
	"github.com/secretscluster/operator/internal/cli/direct"
	"github.com/secretscluster/operator/internal/cli/live"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/cli/preview"
	"github.com/secretscluster/operator/internal/secret/merged"
	"github.com/secretscluster/operator/internal/secret/ownership"
	"github.com/secretscluster/operator/internal/secret/record"
	"github.com/secretscluster/operator/internal/secret/write"
)

// comparison is how a live Secret compares with what an item would give.
type comparison struct {
	Namespace string `json:"namespace"`
	Secret    string `json:"secret"`
	Item      string `json:"item"`
	// Result is same, differs, missing, conflict, or kept for a Secret that CreateOnce leaves as it is.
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

func (b *builder) compare(ctx context.Context, cluster *live.Cluster, item *opv1.OnePasswordItem) (comparison, error) {
	c := comparison{Namespace: item.Namespace, Secret: item.SecretName(), Item: item.Name, Result: same}
	from, err := b.sourceOf(ctx, item)
	if err != nil {
		return c, err
	}
	built, err := b.build(item, from, cluster)
	if err != nil {
		return c, err
	}
	secret := &corev1.Secret{}
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: item.Namespace, Name: c.Secret}, secret); err != nil {
		c.Result, c.Keys = "missing", b.changes(nil, built.Secret.Data)
		return c, client.IgnoreNotFound(err)
	}

	own, merges := secret, item.WritePolicy() == opv1.WritePolicyMerge
	if merges {
		own = merged.View(item.Name, secret, built.Secret.Data)
	}
	c.Keys = b.changes(own.Data, built.Secret.Data)
	if !merges && secret.Type != built.Secret.Type {
		c.Message = fmt.Sprintf("its type is %s, and would be %s", secret.Type, built.Secret.Type)
	}
	differs := c.Message != "" || !write.SameData(own.Data, built.Secret.Data)
	switch conflict := claim(ctx, cluster, item, secret, built, from); {
	case differs && item.WritePolicy() == opv1.WritePolicyCreateOnce:
		c.Result = kept
	case differs:
		c.Result = "differs"
	case conflict != nil && item.WritePolicy() != opv1.WritePolicyCreateOnce:
		c.Result, c.Message = "conflict", conflict.Error()
	}
	return c, nil
}

// claim makes the operator's check whether a Secret is the item's to write.
func claim(ctx context.Context, cluster *live.Cluster, item *opv1.OnePasswordItem, secret *corev1.Secret, built preview.Result, from *direct.Source) error {
	find := func(name string) *opv1.OnePasswordItem {
		if found := (&opv1.OnePasswordItem{}); cluster.Get(ctx, client.ObjectKey{Namespace: item.Namespace, Name: name}, found) == nil {
			return found
		}
		return nil
	}
	if applied := find(item.Name); applied != nil {
		item.UID = applied.UID
	}
	return ownership.Claim{
		Item: item, Secret: secret, Primary: built.Inputs.Primary, Type: built.Secret.Type, Data: built.Secret.Data, Find: find,
		Digest: func(data map[string][]byte) string { return record.Digest(from.MAC(), item.UID, data) },
	}.Check()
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
		fmt.Fprintf(&text, "%s/%s: %s", c.Namespace, c.Secret, c.Result)
		if c.Result == same {
			fmt.Fprintf(&text, " (%d keys)", len(c.Keys))
		} else if c.Message != "" {
			text.WriteString(": " + c.Message)
		}
		for _, key := range slices.DeleteFunc(c.Keys, func(k keyChange) bool { return k.Change == same }) {
			fmt.Fprintf(&text, "\n  %-7s  %s", key.Change, key.Key)
			if key.Live != nil || key.Wanted != nil {
				fmt.Fprintf(&text, "  %q -> %q", ptr.Deref(key.Live, ""), ptr.Deref(key.Wanted, ""))
			}
		}
		text.WriteString("\n")
	}
	_, err := io.WriteString(p.Out, text.String())
	return err
}
