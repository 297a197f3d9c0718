package itemplan

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
)

// Memo saves the next decision for an item some work and requests. It can be dropped at any time.
type Memo struct {
	// spec is parsed from the item's generation.
	generation int64
	spec       *render.Plan
	built      built
	// desiredHash sums up what was last desired of the Secret. While the Secret has secretVersion and the status has
	// revision, it is so.
	desiredHash             [16]byte
	secretVersion, revision string
}

// built is what the data was last made from, and what it has given.
type built struct {
	items    []*onepassword.Item
	files    []snapshot.FileSum
	key      int32
	digest   string
	warnings []string
	// content is kept only within one reconcile.
	content *render.Result
}

// maxKeptTemplates bounds the text of the templates that stay parsed, which then take many times as much memory.
const maxKeptTemplates = 2 << 10

// ToKeep returns the memo for the next reconcile. stored means that the plan's status is stored.
func (p Plan) ToKeep(item *opv1.OnePasswordItem, stored bool) Memo {
	m := p.Memo
	m.built.content = nil
	size := 0
	for _, text := range ptr.Deref(item.Spec.Template, opv1.SecretTemplate{}).Data {
		size += len(text)
	}
	// A lone path costs less to parse again than to keep.
	isPlain := size == 0 && len(item.Spec.Data) == 0 && len(item.Spec.From) == 0
	if isPlain || size > maxKeptTemplates {
		m.spec = nil
	}
	if stored && p.InStep && p.Secret != nil {
		m.secretVersion, m.revision = p.Secret.ResourceVersion, p.Status.Revision
	}
	return m
}

func (m Memo) hasTriedToWrite() bool { return m.desiredHash != [16]byte{} }

func (m Memo) isBuiltFrom(inputs *render.Inputs, key secretplan.Key) bool {
	return m.built.digest != "" && m.built.key == key.ID && slices.Equal(m.built.items, inputs.Items)
}

// parseSpec returns the item's checked spec.
func (p *planner) parseSpec() (_ *render.Plan, err error) {
	if p.memo.generation != p.item.Generation {
		p.memo.generation, p.memo.spec, p.memo.built = p.item.Generation, nil, built{}
	}
	if p.memo.spec == nil {
		p.memo.spec, err = render.NewPlan(p.item, p.Settings.AllowEmptyValues)
	}
	return p.memo.spec, err
}

func (p *planner) hashOf(d secretplan.Desired) [16]byte {
	r := d.Record
	text := fmt.Appendf(nil, "%d %d %t %q %q %q %q %v %v", p.item.Generation, r.SpecHash,
		d.Kept, r.Source.String(), r.Digest, d.Metadata.Labels, d.Metadata.Annotations, r.Versions, r.Untagged)
	sum := sha256.Sum256(text)
	return [16]byte(sum[:])
}

// isUnchanged reports whether the Secret and the status are as when they were last found or made correct.
func (p *planner) isUnchanged() bool {
	cached := p.Cached[p.item.SecretName()]
	return cached != nil && cached.ResourceVersion == p.Memo.secretVersion && p.Memo.revision == p.item.Status.Revision &&
		cached.Name == p.item.Status.SecretName
}

// isInPlace reports whether the Secret is known to be as desired, so that it need not be read.
func (p *planner) isInPlace(o *offer) bool {
	lacksCopy := p.needsCurrent(o.policy, p.status) && len(p.entryNames(roleCurrent)) == 0
	undone := p.status.Undone != "" || p.Verdicts[o.Record.Source].KeptBy(p.status)
	return !o.Frozen && !lacksCopy && !undone && p.isUnchanged() && p.Memo.desiredHash == p.hashOf(o.Desired)
}
