package convert

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/workload"
)

// pushBuilder converts one PushSecret, into a push for each item that it writes.
type pushBuilder struct {
	*source
	in    pushSecretSpec
	store *Store
	out   []opv1.OnePasswordPush
	// refs holds the item of each of out.
	refs []onepassword.ItemRef
}

func (s *source) pushes() (objects []metav1.Object, _ error) {
	in, err := decodeSpec[pushSecretSpec](s.spec)
	if err = cmp.Or(err, in.check()); err != nil {
		return nil, err
	}
	if in.Template != nil {
		if err := s.prepare(in.Template); err != nil {
			return nil, err
		}
	}
	b := &pushBuilder{source: s, in: in}
	if b.store, err = s.findStore(in.SecretStoreRefs[0]); err != nil {
		return nil, err
	}
	for _, entry := range in.Data {
		if err := b.add(entry); err != nil {
			return nil, err
		}
	}
	for i, ref := range b.refs {
		if i > 0 {
			b.out[i].Name += "-" + workload.SecretName(ref.Item)
		}
		objects = append(objects, &b.out[i])
		// A migration does that itself, also for a SecretsCluster that exists.
		if s.Migration == nil {
			b.allowWrites(ref.Vault)
		}
	}
	if in.DeletionPolicy == "Delete" {
		s.note("deletionPolicy: Delete is dropped, since a push never deletes fields or items")
		s.todo("under deletionPolicy: Delete, deleting the PushSecret deletes its fields in 1Password; set None in the cluster first")
	}
	return objects, nil
}

func (in pushSecretSpec) check() error {
	if err := errors.Join(
		unset("generatorRef", in.Selector.GeneratorRef, "for a password, write a OnePasswordPush with generate and adopt, which keeps the present value"),
		unset("selector.secret.selector", in.Selector.Secret.Selector, "write a push for each Secret"),
		oneOf("updatePolicy", in.UpdatePolicy, "Replace", "IfNotExists"),
	); err != nil {
		return err
	}
	switch {
	case len(in.SecretStoreRefs) != 1:
		return errors.New("it does not name exactly one store; write a push for each")
	case len(in.DataTo) > 0 || len(in.Data) == 0:
		return errors.New("dataTo has no equivalent; list the keys under data, and convert it again")
	}
	return nil
}

func (b *pushBuilder) allowWrites(vault string) {
	if b.store.source == nil || b.store.hasSuccessor() || b.Refuse(b.store.Object()) != nil {
		b.note("SecretsCluster %q needs %q among its writableVaults", b.store.ref().Name, vault)
	}
	// The input may hold the same store for several clusters.
	for _, store := range b.Stores {
		if *store.ref() == *b.store.ref() && !slices.Contains(store.writable, vault) && (store.Namespace == "" || store.Namespace == b.store.Namespace) {
			store.writable = append(store.writable, vault)
		}
	}
}

func (b *pushBuilder) add(entry pushData) error {
	match, meta := entry.Match, entry.Metadata.Spec
	ref, item, err := b.locate(b.store, match.RemoteRef.RemoteKey)
	if _, missing := errors.AsType[notInAnyVault](err); missing {
		err = nil
	}
	if item == nil && !b.store.sdk {
		ref.Vault = cmp.Or(meta.Vault, ref.Vault)
	}
	key, encode, keyErr := b.sourceKey(match.SecretKey)
	if err := cmp.Or(err, keyErr, oneOf("conversionStrategy", entry.ConversionStrategy, "None"), oneOf("fieldType", strings.ToLower(meta.FieldType), "concealed")); err != nil {
		return err
	}

	at := slices.Index(b.refs, ref)
	if at < 0 {
		at, b.refs, b.out = len(b.out), append(b.refs, ref), append(b.out, b.newPush(ref, encode))
	}
	spec := &b.out[at].Spec
	switch _, taken := spec.Data[key]; {
	case spec.Encode != encode:
		return fmt.Errorf("only some values for %q are encoded; write two pushes with adopt", ref.Item)
	case taken, key == "" && len(b.in.Data) > 1:
		return fmt.Errorf("a key goes to several fields of %q; write a push with adopt for each", ref.Item)
	case key != "":
		spec.Data[key] = opv1.FieldLabel(cmp.Or(match.RemoteRef.Property, "password"))
	}
	spec.Tags = slices.Compact(slices.Sorted(slices.Values(slices.Concat(spec.Tags, meta.Tags))))
	return nil
}

func (b *pushBuilder) newPush(ref onepassword.ItemRef, encode opv1.Encoding) opv1.OnePasswordPush {
	return opv1.OnePasswordPush{TypeMeta: typeOf(opv1.KindOnePasswordPush), ObjectMeta: b.newMeta(), Spec: opv1.OnePasswordPushSpec{
		ItemPath: pathOf(ref), SecretsClusterRef: b.store.ref(), SecretName: b.in.Selector.Secret.Name, Data: map[string]opv1.FieldLabel{},
		Encode: encode, UpdatePolicy: map[string]opv1.UpdatePolicy{"IfNotExists": opv1.UpdatePolicyIfMissing}[b.in.UpdatePolicy], Adopt: true,
	}}
}

// sourceKey returns the Secret's key behind a secretKey, which the template may have renamed or encoded. An empty
// one stands for every key.
func (b *pushBuilder) sourceKey(secretKey string) (string, opv1.Encoding, error) {
	texts := b.in.Template.texts()
	text, rendered := texts[secretKey]
	switch {
	case secretKey == "" && (!b.store.sdk || len(texts) > 0):
		return "", "", errors.New("an entry has no secretKey; name each key, and convert it again")
	case !rendered && !b.in.Template.keepsValues():
		return "", "", fmt.Errorf("its template does not give the key %q", secretKey)
	case !rendered:
		return secretKey, "", nil
	}
	switch t, err := parseTemplate(text); {
	case err != nil:
		return "", "", err
	case t.renames != "":
		return t.renames, "", nil
	case t.encodes != "":
		return t.encodes, opv1.EncodingBase64, nil
	}
	return "", "", fmt.Errorf("template.data[%s] does more than rename a key or pass it through b64enc, and a push has no templates", secretKey)
}
