package convert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/onepassword"
)

// itemBuilder converts one ExternalSecret.
type itemBuilder struct {
	*source
	in    externalSecretSpec
	out   opv1.OnePasswordItem
	store *Store
	// named holds the entries of data by their key.
	named map[string]namedValue
	// plain is the item of the only entry of dataFrom, where that takes the item as it is.
	plain *onepassword.ItemRef
	// wholeItems means that the Secret gets all the fields of some item.
	wholeItems bool
	// generated has the recipe of each value from a generator, and push saves those values.
	generated map[string]opv1.Recipe
	push      *opv1.OnePasswordPush
}

func (s *source) item() (*opv1.OnePasswordItem, error) {
	b, err := s.buildItem()
	if err == nil && len(b.generated) > 0 {
		err = errors.New("each namespace has generated values of its own; write a push with generate and an item for each")
	}
	if err != nil {
		return nil, err
	}
	return &b.out, nil
}

func (s *source) buildItem() (*itemBuilder, error) {
	in, err := decodeSpec[externalSecretSpec](s.spec)
	if err != nil {
		return nil, err
	}
	b := &itemBuilder{source: s, in: in, named: map[string]namedValue{}, generated: map[string]opv1.Recipe{}}
	b.out = opv1.OnePasswordItem{TypeMeta: typeOf(opv1.KindOnePasswordItem), ObjectMeta: s.newMeta(), Spec: opv1.OnePasswordItemSpec{Adopt: true}}
	if in.Target.Name != s.meta.Name || s.isBuilt(func(built builds.Instance) bool { return built.Name != s.Name }) {
		b.out.Spec.SecretName = in.Target.Name
	}
	steps := []func() error{b.convertPolicies, b.convertMetadata, b.convertDataFrom, b.convertData, b.saveGenerated, b.placeValues}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if b.store == nil {
		return nil, errors.New("it reads nothing from 1Password; write a plain Secret")
	}
	b.out.Spec.SecretsClusterRef = b.store.ref()
	b.fitToSecret()
	return b, nil
}

// fitToSecret adds what depends on the Secret's values, and on its other writers.
func (b *itemBuilder) fitToSecret() {
	spec, observed := &b.out.Spec, b.Observe(b.Object, &b.out)
	// External Secrets keeps empty values, and nearly every whole item has one: its notes.
	spec.IncludeEmptyKeys = observed.EmptyKey || b.wholeItems
	if spec.WritePolicy == "" && (observed.MergedInto || b.mergedInto[secretKey(b.Object, b.out.SecretName())]) {
		spec.WritePolicy, spec.DeletionPolicy = opv1.WritePolicyMerge, ""
		b.note("another object merges into its Secret, so this item merges too; the Secret now outlives it")
	}
}

// useStore returns the store of one entry. An item has only one.
func (b *itemBuilder) useStore(ref sourceRef) (*Store, error) {
	if ref.GeneratorRef != nil {
		return nil, errors.New("a generatorRef under data has no equivalent; move it to dataFrom")
	}
	store, err := b.findStore(ptr.Deref(ref.StoreRef, b.in.SecretStoreRef))
	if err == nil && b.store != nil && b.store != store {
		err = errors.New("it reads from several stores; write an item with writePolicy: Merge for each")
	}
	b.store = store
	return store, err
}

func (b *itemBuilder) convertPolicies() error {
	target, spec := &b.in.Target, &b.out.Spec
	if err := errors.Join(
		oneOf("creationPolicy", target.CreationPolicy, "Owner", "Orphan", "Merge", "CreateOrMerge"),
		oneOf("refreshPolicy", b.in.RefreshPolicy, "Periodic", "OnChange", "CreatedOnce"),
		unset("syncWindows", b.in.SyncWindows, "an item follows 1Password at all times"),
		unset("target.manifest", target.Manifest, "an item writes only Secrets"),
	); err != nil {
		return err
	}
	interval, err := time.ParseDuration(ptr.Deref(b.in.RefreshInterval, ""))
	never := err == nil && interval == 0 && cmp.Or(b.in.RefreshPolicy, "Periodic") == "Periodic"
	once, merges := never || target.Immutable || b.in.RefreshPolicy == "CreatedOnce", strings.HasSuffix(target.CreationPolicy, "Merge")
	switch {
	case once && merges:
		return errors.New("it merges only once, which has no equivalent; write an item with writePolicy: Merge if it may follow 1Password")
	case once:
		spec.WritePolicy, spec.Immutable = opv1.WritePolicyCreateOnce, target.Immutable
		spec.Adopt = target.CreationPolicy != "Orphan"
		if spec.Adopt {
			b.note("External Secrets deleted this Secret with the ExternalSecret; under writePolicy: CreateOnce, it outlives the item")
		}
		if !target.Immutable {
			b.note("External Secrets still repairs a Secret that it creates only once; the item leaves an edited one as it is")
		}
	case merges:
		spec.WritePolicy = opv1.WritePolicyMerge
		if target.CreationPolicy == "Merge" {
			b.note("under creationPolicy: Merge, External Secrets never creates the Secret; the item does, if it is missing")
		}
	case target.CreationPolicy == "Orphan":
		spec.DeletionPolicy = opv1.DeletionPolicyRetain
	}
	if b.in.RefreshPolicy == "OnChange" && !once && !b.generates() {
		b.note("refreshPolicy: OnChange is dropped, so the Secret now follows 1Password; set suspend: true to hold it")
	}
	if loss := map[string]string{"Delete": "deletes the Secret", "Merge": "removes its keys"}[target.DeletionPolicy]; loss != "" {
		b.note("under deletionPolicy: %s, External Secrets %s when it finds no values; the item keeps the data, and reports that", target.DeletionPolicy, loss)
		b.todo("set deletionPolicy: Retain in the cluster before you delete the ExternalSecret, or External Secrets may delete data with it")
	}
	return nil
}

func (b *itemBuilder) convertMetadata() error {
	template := b.in.Target.Template
	if template == nil {
		// Without a template, External Secrets copies the object's own metadata, also what kustomize or Flux adds to it.
		b.out.Spec.Propagate = &opv1.Propagation{Labels: everything}
		if len(b.out.Annotations) > 0 || b.isBuilt(func(built builds.Instance) bool { return built.Annotated }) {
			b.out.Spec.Propagate.Annotations = everything
		}
		return nil
	}
	meta := template.Metadata
	if text, _ := json.Marshal(meta); bytes.Contains(text, []byte("{{")) || len(meta.Finalizers) > 0 {
		return errors.New("template.metadata has a template or finalizers; an item sets only fixed labels and annotations")
	}
	if template.Type != string(corev1.SecretTypeOpaque) {
		b.out.Type = template.Type
	}
	if len(meta.Labels)+len(meta.Annotations) > 0 {
		b.out.Spec.Template = &opv1.SecretTemplate{Labels: meta.Labels, Annotations: meta.Annotations}
	}
	return b.prepare(template)
}

// prepare checks a template, and leaves all its texts under data.
func (s *source) prepare(t *secretTemplate) error {
	return cmp.Or(oneOf("engineVersion", t.EngineVersion, "v2"), oneOf("mergePolicy", t.MergePolicy, "Replace", "Merge"), s.inlineTemplates(t))
}

// texts returns the templates by key. It may be called on nil.
func (t *secretTemplate) texts() map[string]string {
	texts := map[string]string{}
	for key, text := range ptr.Deref(t, secretTemplate{}).Data {
		if text != nil {
			texts[key] = *text
		}
	}
	return texts
}

func (t *secretTemplate) parse() (_ map[string]*template, err error) {
	texts, templates := t.texts(), map[string]*template{}
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		if templates[key], err = parseTemplate(texts[key]); err != nil {
			return nil, fmt.Errorf("template.data[%s]: %w", key, err)
		}
	}
	return templates, nil
}

// keepsValues reports whether the fetched values go into the Secret beside the rendered keys.
func (t *secretTemplate) keepsValues() bool { return len(t.texts()) == 0 || t.mergesValues() }

func (t *secretTemplate) mergesValues() bool { return t != nil && t.MergePolicy == "Merge" }
