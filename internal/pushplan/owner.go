package pushplan

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// CheckOwner fails unless an item, which may be nil, is one that the push may write to.
func (w Wanted) CheckOwner(item *onepassword.Item) error {
	switch {
	case item == nil:
	case item.HasSSHKey || item.IsDocument:
		return conflict("item %q is a Document or holds an SSH key, which a write through Connect could damage; set another spec.itemPath", item.Title)
	case !w.push.Spec.Adopt && !w.hasTag(item):
		return conflict("item %q exists without the tag %s, so it is not this push's and is left alone; set another spec.itemPath, "+
			`or set spec.adopt, which overwrites the fields once, with: kubectl -n %s patch oppush %s --type=merge -p '{"spec":{"adopt":true}}'`,
			item.Title, Tag(w.push), w.push.Namespace, w.push.Name)
	}
	return nil
}

// checkOthers keeps a field to one push. The item's tags say which others have written to it.
func (p *planner) checkOthers() error {
	if p.Item == nil {
		return nil
	}
	for _, tag := range p.Item.Tags {
		rest, isPushTag := strings.CutPrefix(strings.ToLower(tag), opv1.TagPushPrefix)
		namespace, name, _ := strings.Cut(rest, "/")
		key := types.NamespacedName{Namespace: namespace, Name: name}
		if !isPushTag || name == "" || (namespace == p.push.Namespace && name == p.push.Name) {
			continue
		}
		var theirs []string
		if other := p.Find(key); other != nil && other.Status.VaultID == p.Item.VaultID && cmp.Or(other.Status.ItemID, p.Item.ID) == p.Item.ID {
			theirs = other.Status.Fields
		}
		if len(theirs) == 0 && namespace != p.push.Namespace && !p.hasTag(p.Item) {
			return conflict("item %q has the tag %.300s of a push in another namespace, whose fields are not known here, so it is not adopted; "+
				"set another spec.itemPath, or if that push is gone for good, remove its tag from the item in 1Password", p.Item.Title, tag)
		}
		for _, label := range theirs {
			if field, _ := FieldOf(p.Item, label); p.targets[field] != "" {
				return conflict("the field %q of item %q is written by OnePasswordPush %s; use another label or spec.itemPath, or delete that push",
					p.targets[field], p.Item.Title, key)
			}
		}
	}
	return nil
}

func conflict(format string, args ...any) *failure.Error {
	return failure.New(opv1.ReasonItemConflict, format, args...)
}
