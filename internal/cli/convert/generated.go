package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/glob"
	"github.com/secretscluster/operator/internal/onepassword"
)

// This file converts generated passwords. They exist only in the Secret, so a push saves them in 1Password, where the item
// reads them. Once the ExternalSecret is gone, a migration turns that push into one that generates.

// The kinds that can generate a password.
const (
	KindPassword         = "Password"
	KindClusterGenerator = "ClusterGenerator"
)

// AnnotationGenerate on such a push has the JSON of its later spec.generate.
const AnnotationGenerate = "migrate.onepassword.com/generate"

func (s *source) itemAndPush() ([]metav1.Object, error) {
	b, err := s.buildItem()
	if err != nil {
		return nil, err
	}
	if b.push == nil {
		return []metav1.Object{&b.out}, nil
	}
	return []metav1.Object{&b.out, b.push}, nil
}

func (b *itemBuilder) generates() bool {
	return slices.ContainsFunc(b.in.DataFrom, func(entry dataFrom) bool { return entry.SourceRef.GeneratorRef != nil })
}

// addGenerator notes the values of one entry of dataFrom.
func (b *itemBuilder) addGenerator(entry dataFrom) error {
	spec, err := b.findPassword(*entry.SourceRef.GeneratorRef)
	if err != nil {
		return err
	}
	recipe, err := spec.recipe()
	if err != nil {
		return err
	}
	rules, err := rulesOf(entry.Rewrite)
	if err != nil {
		return err
	}
	names := spec.SecretKeys
	if len(names) == 0 {
		names = []string{"password"}
	}
	for _, name := range names {
		for _, rule := range rules {
			match, err := regexp.Compile(rule.Match)
			if err != nil {
				return err
			}
			name = match.ReplaceAllString(name, rule.To)
		}
		b.generated[name] = recipe
	}
	return nil
}

// findPassword takes the live generator, since the input may have one of its name for each namespace.
func (b *itemBuilder) findPassword(ref generatorRef) (passwordSpec, error) {
	switch {
	case ref.Kind != KindPassword && ref.Kind != KindClusterGenerator:
		return passwordSpec{}, fmt.Errorf("a generatorRef to a %s has no equivalent; keep External Secrets for it", ref.Kind)
	case b.Migration == nil:
		return passwordSpec{}, errors.New("its generated values exist only in the cluster; " +
			"use migrate with --vault, which saves them")
	}
	texts, err := b.FindLive(b.Object, ref.Kind, b.variables.Show(ref.Name))
	if err != nil {
		return passwordSpec{}, fmt.Errorf("%s %q cannot be read: %w", ref.Kind, ref.Name, err)
	}
	var generator struct{ Spec json.RawMessage }
	var wrapper struct {
		Kind      string
		Generator struct{ PasswordSpec json.RawMessage }
	}
	// Without a spec, the decoding fails.
	_ = json.Unmarshal(texts[0], &generator)
	if ref.Kind == KindPassword {
		return decodeSpec[passwordSpec](generator.Spec)
	}
	if json.Unmarshal(generator.Spec, &wrapper) != nil || wrapper.Kind != KindPassword {
		return passwordSpec{}, fmt.Errorf("ClusterGenerator %q makes no password; keep External Secrets for it", ref.Name)
	}
	return decodeSpec[passwordSpec](wrapper.Generator.PasswordSpec)
}

var generatorEncodings = map[string]opv1.Encoding{
	"hex": opv1.EncodingHex, "base64": opv1.EncodingBase64, "base64url": opv1.EncodingBase64URL,
}

// recipe gives values of the same length, with no character that the generator could not give.
func (p passwordSpec) recipe() (opv1.Recipe, error) {
	length := cmp.Or(p.Length, 24)
	if encoding := generatorEncodings[p.Encoding]; encoding != "" {
		return opv1.Recipe{Bytes: length, Encoding: encoding}, nil
	}
	recipe := opv1.Recipe{Length: length}
	digits, symbols := ptr.Deref(p.Digits, length/4), ptr.Deref(p.Symbols, length/4)
	if digits+symbols < length {
		recipe.Characters = append(recipe.Characters, opv1.CharacterSetLetters)
	}
	if digits > 0 {
		recipe.Characters = append(recipe.Characters, opv1.CharacterSetDigits)
	}
	const ours = "!@.-_*"
	allowed := cmp.Or(ptr.Deref(p.SymbolCharacters, ""), ours)
	if symbols > 0 && strings.ContainsAny(allowed, ours) {
		recipe.Characters = append(recipe.Characters, opv1.CharacterSetSymbols)
		recipe.Exclude = string(slices.DeleteFunc([]rune(ours), func(r rune) bool { return strings.ContainsRune(allowed, r) }))
	}
	if p.NoUpper {
		recipe.Exclude += "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	}
	return recipe, oneOf("encoding", p.Encoding, "raw")
}

// saveGenerated makes the push, and has the item read its fields.
func (b *itemBuilder) saveGenerated() error {
	if len(b.generated) == 0 {
		return nil
	}
	data, err := b.generatedKeys()
	if err = cmp.Or(b.checkGeneratedStay(), err); err != nil || len(data) == 0 {
		return err
	}
	if b.Vault == "" {
		return errors.New("its generated values exist only in the cluster; name a vault to save them in with --vault")
	}
	if err := b.findAnyStore(); err != nil {
		return err
	}
	secret, title, err := b.Migration.Saving(b.Object, b.out.SecretName(), slices.Collect(maps.Keys(data)))
	if err != nil {
		return err
	}
	item := onepassword.ItemRef{Vault: b.Vault, Item: title}
	if b.Vault == string(b.store.defaultVault()) {
		item.Vault = opv1.VaultVariable
	}
	if b.out.Spec.WritePolicy == "" && len(b.out.Spec.From)+len(b.named) > 0 {
		// External Secrets would answer a change of the other values with new passwords.
		b.out.Spec.WritePolicy, b.out.Spec.DeletionPolicy = opv1.WritePolicyCreateOnce, ""
		b.note("its item has writePolicy: CreateOnce; remove that after the migration if the Secret is to follow 1Password")
	}
	for name := range b.generated {
		b.named[name] = namedValue{field: onepassword.FieldRef{Item: item, Name: name}}
	}
	// Recipes always encode.
	recipes, _ := json.Marshal(b.generated)
	b.push = &opv1.OnePasswordPush{
		TypeMeta:   typeOf(opv1.KindOnePasswordPush),
		ObjectMeta: metav1.ObjectMeta{Name: b.meta.Name, Namespace: b.meta.Namespace},
		Spec: opv1.OnePasswordPushSpec{
			ItemPath: pathOf(item), SecretsClusterRef: b.store.ref(), SecretName: secret, Data: data,
		},
	}
	b.push.Annotations = map[string]string{AnnotationGenerate: string(recipes)}
	return nil
}

// checkGeneratedStay fails if External Secrets would make new values during the migration.
func (b *itemBuilder) checkGeneratedStay() error {
	onChange := b.in.RefreshPolicy == "OnChange"
	switch policy := b.out.Spec.WritePolicy; {
	case policy == opv1.WritePolicyMerge:
		return errors.New("it merges generated values, which has no equivalent; write a push with generate, and an item")
	case policy != opv1.WritePolicyCreateOnce && !onChange:
		return errors.New("it generates new values at each refresh; write a push with generate and rotateEvery, and an item")
	case onChange && cmp.Or(b.in.Target.DeletionPolicy, "Retain") != "Retain":
		return errors.New("its deletionPolicy would have to become Retain, and that edit would generate new values; " +
			"set both that and refreshPolicy: CreatedOnce in one commit")
	}
	return nil
}

// generatedKeys returns a key of the Secret for each generated value, which it has as it is. It forgets those not in use.
func (b *itemBuilder) generatedKeys() (map[string]opv1.FieldLabel, error) {
	templates, err := b.in.Target.Template.parse()
	if err != nil {
		return nil, err
	}
	data, read := map[string]opv1.FieldLabel{}, map[string]bool{}
	keyOf, wholeDot := map[string]string{}, false
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		t := templates[key]
		keyOf[t.renames], wholeDot = cmp.Or(keyOf[t.renames], key), wholeDot || t.wholeDot
		for _, u := range t.uses {
			read[u.key] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.generated)) {
		if templates[name] == nil && b.in.Target.Template.keepsValues() {
			keyOf[name] = name
		}
		switch {
		case keyOf[name] != "":
			data[keyOf[name]] = opv1.FieldLabel(name)
		case read[name] || wholeDot:
			return nil, fmt.Errorf("the Secret has the generated value %q only as a template has changed it, so it cannot be "+
				"recovered; save the value in 1Password yourself, and read it from there", name)
		default:
			delete(b.generated, name)
		}
	}
	return data, nil
}

// findAnyStore is for an object that only generates, and so need not name a store of 1Password. It prefers one with the vault.
func (b *itemBuilder) findAnyStore() error {
	if b.store != nil {
		return nil
	}
	refs := []storeRef{b.in.SecretStoreRef}
	for _, store := range b.Stores {
		if store.err == nil && b.mayMeet(store) {
			refs = append(refs, storeRef{Kind: store.source.Kind, Name: store.Name})
		}
	}
	var usable []*Store
	for _, ref := range refs {
		store, err := b.findStore(ref)
		if err != nil || store.environment != "" {
			continue
		}
		if selection, err := sharedWith(store.spec); err == nil && b.isWithin(selection) {
			usable = append(usable, store)
		}
	}
	for _, cluster := range b.oldClusters {
		spec := cluster.value.Spec
		shared := spec.ShareWith != nil
		if shared && slices.ContainsFunc(selectionsOf(spec.ShareWith), b.isWithin) || !shared && cluster.Dir() == b.Dir() {
			usable = append(usable, &Store{Name: cluster.value.Name, Shared: shared, vaults: spec.Vaults, varies: -1})
		}
	}
	if len(usable) == 0 {
		return errors.New("no store or SecretsCluster of these files serves its namespace, to save its generated values; add one")
	}
	at := slices.IndexFunc(usable, func(store *Store) bool { return slices.Contains(store.vaults, b.Vault) })
	b.store = usable[max(at, 0)]
	return nil
}

func selectionsOf(share *opv1.ShareWith) []opv1.NamespaceSelection {
	selections := []opv1.NamespaceSelection{{Namespaces: share.Namespaces}}
	for _, rule := range share.Rules {
		selections = append(selections, rule.NamespaceSelection)
	}
	return selections
}

// isWithin reports whether a selection has each namespace of the object.
func (b *itemBuilder) isWithin(selection opv1.NamespaceSelection) bool {
	return !slices.ContainsFunc(b.Migration.NamespacesOf(b.Object), func(namespace string) bool {
		return !glob.List(selection.Namespaces).Match(namespace) || glob.List(selection.Except).Match(namespace)
	})
}
