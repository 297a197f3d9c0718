package migrate

import (
	"encoding/json"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/onepassword"
)

// allowWrites gives each SecretsCluster the vaults of the pushes that take the place of External Secrets' objects.
func (p *planner) allowWrites() {
	clusters := slices.Clone(p.objects)
	for _, t := range p.tasks {
		if t.step == Added && convert.IsStore(t.Kind) {
			clusters = append(clusters, t.successors[0])
		}
	}
	clusters = slices.DeleteFunc(clusters, func(o manifests.Object) bool { return o.Kind != opv1.KindSecretsCluster })
	needed := map[*manifests.Document][]string{}
	for _, t := range p.all {
		for _, successor := range t.successors {
			if successor.Kind == opv1.KindOnePasswordPush {
				p.noteVault(t, decode[opv1.OnePasswordPush](successor), clusters, needed)
			}
		}
	}
	for _, cluster := range clusters {
		p.addWritable(cluster, needed[cluster.Document])
	}
}

// noteVault adds a push's vault to what each of the SecretsClusters needs that serves it. Those of one name may be for
// different environments, so one that does not read the vault yet gets it only if no other can be meant.
func (p *planner) noteVault(t *task, push *opv1.OnePasswordPush, clusters []manifests.Object,
	needed map[*manifests.Document][]string,
) {
	path, err := onepassword.ParseItem(push.Spec.ItemPath)
	ref := push.Spec.SecretsClusterRef
	if err != nil || ref == nil || t.elsewhere {
		return
	}
	var serving, inScope []manifests.Object
	for _, cluster := range clusters {
		switch {
		case !p.mayServe(cluster, *ref, t):
		case reads(cluster, path.Vault):
			serving = append(serving, cluster)
		case p.InScope(cluster.Document.File.Name):
			inScope = append(inScope, cluster)
		}
	}
	if len(serving) == 0 && len(inScope) == 1 && p.InScope(t.file()) {
		serving = inScope
		p.First.add("check that all who may use the SecretsCluster in %s may now read and write vault %q",
			serving[0].Document.File.Name, path.Vault)
	}
	for _, cluster := range serving {
		needed[cluster.Document] = append(needed[cluster.Document], path.Vault)
	}
	switch {
	case t.step != Added:
	case len(serving) == 0:
		p.First.add("add %q to the vaults and the writableVaults of this cluster's SecretsCluster %q", path.Vault, ref.Name)
	case t.Kind == convert.KindExternalSecret:
		p.First.add("check that the token may write to vault %q, and that all who can read it may see the generated passwords",
			path.Vault)
	}
}

func reads(cluster manifests.Object, vault string) bool {
	spec := decode[opv1.SecretsCluster](cluster).Spec
	fill := onepassword.DefaultVault(spec.DefaultVault)
	listed := fill.InAll(slices.Concat(spec.Vaults, spec.WritableVaults))
	return onepassword.AllowList(listed).Mentions(fill.In(vault))
}

func (p *planner) mayServe(cluster manifests.Object, ref opv1.SecretsClusterRef, user *task) bool {
	if cluster.Name != ref.Name {
		return false
	}
	places := p.layout.InstancesOf(cluster)
	if store := slices.IndexFunc(p.all, func(t *task) bool {
		return len(t.successors) > 0 && t.successors[0].Document == cluster.Document
	}); store >= 0 {
		places = p.all[store].places
	}
	if p.isElsewhere(places) {
		return false
	}
	if ref.Shared {
		return decode[opv1.SecretsCluster](cluster).Spec.ShareWith != nil
	}
	return user.mayShare(places)
}

// addWritable changes a rule only if it is the one that a conversion has written, with the vaults of the whole SecretsCluster.
func (p *planner) addWritable(object manifests.Object, vaults []string) {
	spec := decode[opv1.SecretsCluster](object).Spec
	fill := onepassword.DefaultVault(spec.DefaultVault)
	extend := func(list []string, path ...string) {
		before := len(list)
		for _, vault := range vaults {
			if !onepassword.AllowList(fill.InAll(list)).Mentions(fill.In(vault)) {
				list = append(list, fill.In(vault))
			}
		}
		if len(list) == before {
			return
		}
		if !p.canEdit(object) {
			p.First.add("add %q to the writableVaults in %s", list[before], object.Document.File.Name)
			return
		}
		// Text always encodes.
		text, _ := json.Marshal(list)
		p.edits.edit(object.Document, func(e *editor) { e.put(append([]string{"spec"}, path...), text) })
	}
	extend(spec.WritableVaults, "writableVaults")
	if len(spec.Vaults) > 0 {
		extend(spec.Vaults, "vaults")
	}
	if spec.ShareWith == nil || len(spec.ShareWith.Rules) != 1 {
		return
	}
	if rule := spec.ShareWith.Rules[0]; slices.Equal(rule.Vaults, spec.Vaults) && len(rule.Items) == 0 {
		extend(rule.Vaults, "shareWith", "rules", "0", "vaults")
		extend(rule.WritableVaults, "shareWith", "rules", "0", "writableVaults")
	}
}
