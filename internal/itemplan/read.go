package itemplan

import (
	"cmp"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
)

// This file reads from a source what the Secret should hold.

// offer is what a source gives now.
type offer struct {
	secretplan.Desired
	key     secretplan.Key
	reading *snapshot.Reading
	cluster *opv1.SecretsCluster
	policy  change.Policy
	// chosenBy is the record that has led to the source.
	chosenBy secretplan.Record
	// inPlace means that the Secret is known to be so. The data may then be missing.
	inPlace bool
	withheld
}

// syncThrough reads all that the item needs through the chosen source, and only then plans a write.
func (p *planner) syncThrough(last secretplan.Record, desired secretplan.Desired) Plan {
	choice := desired.Choice
	p.useVaultOf(p.Clusters[choice.Source])
	connection := p.connection(choice.Source, len(last.Versions) == 0)
	if connection.Err != nil {
		return Plan{Uses: []Use{{Source: choice.Source}}, Failure: choice.Explain(connection.Err), Again: connection.Again}
	}
	o := &offer{Desired: desired, key: p.keyOf(connection), cluster: p.Clusters[choice.Source], chosenBy: last}
	o.policy = change.PolicyOf(p.item, o.cluster)
	o.reading = connection.Snapshot.Read(p.terms(connection, last))
	uses := []Use{{choice.Source, o.reading}}
	warnings, err := p.read(o)
	if err := cmp.Or(connection.Refused, err); err != nil {
		return Plan{Uses: uses, Failure: choice.Explain(err)}
	}

	plan := p.write(o)
	plan.Uses, plan.Change.Items = uses, o.Inputs.Items
	plan.Notes = Notes{
		Warnings: slices.Concat(warnings, o.Content.Warnings, o.Metadata.Warnings),
		LinkLost: connection.LinkLost, Invalid: o.policy.Invalid,
	}
	if o.Frozen {
		plan.Notes.FrozenBy = o.Inputs.FrozenBy().Title
	}
	if plan.Failure == nil && o.reading.Stale != nil {
		plan.Failure = o.reading.Stale
	}
	if plan.Failure == nil && o.keeps {
		plan.Failure = p.errKeepsUndoneEdit()
	}
	return plan
}

// useVaultOf gives the item's spec the default vault that is in effect, so that another one counts as a change of the spec.
func (p *planner) useVaultOf(cluster *opv1.SecretsCluster) {
	var vault string
	if p.memo.spec.UsesDefaultVault() {
		vault = string(source.DefaultVault(p.Item.Spec.DefaultVault, cluster, p.item.Namespace))
	}
	if vault != p.item.Spec.DefaultVault {
		item := *p.item
		item.Spec.DefaultVault = vault
		p.item = &item
	}
}

// terms returns those on which the item reads a snapshot.
func (p *planner) terms(connection *Connection, last secretplan.Record) snapshot.Terms {
	terms := snapshot.Terms{
		Namespace: p.item.Namespace, Access: connection.Access, After: p.ReadAfter, Written: last.Versions,
		Refreshing: secretplan.IsRefreshing(p.item),
	}
	terms.AcceptOlder = terms.Refreshing && p.item.Status.OlderVersion
	if !terms.AcceptOlder {
		terms.Untagged = last.Untagged
	}
	if hasResult(p.item) {
		terms.WrittenAt = last.Revision.Time
	}
	return terms
}

// read completes an offer with the 1Password items and their data. It returns the warnings about their names.
func (p *planner) read(o *offer) (warnings []string, err error) {
	last, from := o.chosenBy, o.Choice.Source
	paths := last.PathsThrough(o.reading, from, p.item, hasResult(p.item))
	o.Inputs, err = p.memo.spec.In(onepassword.DefaultVault(p.item.Spec.DefaultVault)).Read(paths)
	if err != nil {
		return nil, err
	}
	lacking := slices.Clone(o.reading.Lacking)
	for _, item := range o.Inputs.Untagged {
		lacking = append(lacking, opv1.ItemVersion{VaultID: item.VaultID, ItemID: item.ID, Version: item.Version})
	}
	versions := o.Inputs.Versions()
	last.Untagged = o.reading.Terms.Untagged
	o.Record = secretplan.Record{
		Source: from, Versions: versions, Untagged: last.UntaggedAfter(versions, lacking), Paths: paths.Resolved,
		SpecHash: secretplan.SpecHash(p.item), DigestKey: o.key.ID,
	}

	// A source that replaces another must show the same data, whatever its tags.
	if o.Inputs.FrozenBy() != nil && o.Choice.Replaces == nil {
		current, err := p.current()
		if err != nil {
			return nil, err
		}
		o.Frozen = secretplan.IsFrozen(p.item, current, o.Inputs)
	}
	if !o.Frozen && !p.recall(o) {
		err = p.build(o)
	}
	if len(paths.Warnings) > 0 {
		// Those of the reading would say that the oldest match is used.
		return paths.Warnings, err
	}
	return o.reading.Warnings, err
}

// recall takes the data from the memo, and reports whether that is enough. It spares the templates and the files.
func (p *planner) recall(o *offer) bool {
	last := p.memo.built
	if !p.memo.isBuiltFrom(o.Inputs, o.key) || (last.content == nil && o.reading.Terms.Refreshing) {
		return false
	}
	o.Record.Digest, o.Content.Warnings = last.digest, last.warnings
	if last.content != nil {
		o.Content = *last.content
	}
	o.inPlace = p.isInPlace(o)
	return (o.inPlace || last.content != nil) && o.reading.Follow(last.files)
}

func (p *planner) build(o *offer) (err error) {
	p.memo.built = built{}
	if p.memo.spec.HashesPasswords() {
		current, err := p.current()
		if err != nil {
			return err
		}
		if current != nil {
			o.Inputs.Held = current.Data
		}
	}
	o.Content, err = o.Inputs.Build()
	if err != nil {
		return err
	}
	o.Record.Digest = o.key.Digest(o.Content.Data)
	o.inPlace = p.isInPlace(o)
	p.memo.built = built{o.Inputs.Items, o.reading.Files(), o.key.ID, o.Record.Digest, o.Content.Warnings, new(o.Content)}
	return nil
}
