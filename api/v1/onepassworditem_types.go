package v1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// A rule that an object of the official operator may break lets an unchanged value pass. Kubernetes 1.30 would otherwise
// refuse every write of that object's status.

// OnePasswordItemSpec says what to read from 1Password and how to shape the Secret.
// +kubebuilder:validation:XValidation:rule="has(self.itemPath) || has(self.from) || (has(self.data) && size(self.data) > 0) || (has(self.template) && has(self.template.data) && size(self.template.data) > 0) || (oldSelf.hasValue() && [oldSelf.value()].all(o, !has(o.itemPath) && !has(o.from) && !has(o.data) && !has(o.template)))",optionalOldSelf=true,message="set itemPath (vaults/VAULT/items/ITEM), or from, or data or template.data with op:// references"
// +kubebuilder:validation:XValidation:rule="has(self.itemPath) || !has(self.data) || self.data.all(k, self.data[k].matches('^\\\\s*[\"\\']?op://'))",message="without itemPath, write every value of data as op://VAULT/ITEM/[SECTION/]FIELD"
// +kubebuilder:validation:XValidation:rule="has(self.itemPath) || has(self.from) || !has(self.includeAllFields) || !self.includeAllFields",message="includeAllFields copies the fields of itemPath and from, so set itemPath too, or from"
// +kubebuilder:validation:XValidation:rule="!has(self.includeAllFields) || self.includeAllFields || (has(self.data) && size(self.data) > 0) || (has(self.template) && has(self.template.data) && size(self.template.data) > 0)",message="includeAllFields: false leaves the Secret empty; add data or template.data, or remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.data) || !has(self.template) || !has(self.template.data) || self.data.all(k, !(k in self.template.data))",message="a key is in both data and template.data; keep it in one of them"
// +kubebuilder:validation:XValidation:rule="!has(self.immutable) || !self.immutable || (has(self.writePolicy) && self.writePolicy == 'CreateOnce')",message="an immutable Secret cannot follow 1Password; add writePolicy: CreateOnce, or remove immutable"
type OnePasswordItemSpec struct {
	// itemPath is the 1Password item, as `vaults/VAULT/items/ITEM` or `op://VAULT/ITEM`, by titles or IDs. It is
	// optional with `from`, or if all keys use `op://` references.
	// +kubebuilder:validation:XValidation:rule="self.matches('^(?s)vaults/.+/items/.+$') || self.matches('^\\\\s*(op://[^/?]+/[^/?]+|\"op://[^/?]+/[^/?]+\"|\\'op://[^/?]+/[^/?]+\\')\\\\s*$') || (oldSelf.hasValue() && oldSelf.value() == self)",optionalOldSelf=true,message="write vaults/VAULT/items/ITEM or op://VAULT/ITEM; a single field goes under data"
	// +optional
	ItemPath string `json:"itemPath,omitempty"`

	// from combines up to 100 entries into one flat set of values. A later entry overrides an earlier one, even with an
	// empty value.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="add an entry such as {itemPath: op://VAULT/ITEM}, or remove from"
	// +listType=atomic
	// +optional
	From []ItemSource `json:"from,omitempty"`

	// defaultVault is the name or ID that `$(VAULT)` stands for. It overrides the SecretsCluster's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	// +optional
	DefaultVault string `json:"defaultVault,omitempty"`

	// secretsClusterRef names the SecretsCluster to read through. The default is the namespace's only one or the one
	// named `default`, then a shared one, then the operator's shared Connect. An item that has synced stays with its
	// source.
	// +optional
	SecretsClusterRef *SecretsClusterRef `json:"secretsClusterRef,omitempty"`

	// secretName is the Secret's name. The default is this object's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="use lower-case letters, digits, '-' and '.', starting and ending with a letter or digit"
	// +optional
	SecretName string `json:"secretName,omitempty"`

	// data maps up to 500 keys of the Secret to a field, URL or file of `itemPath` (`LABEL`, `SECTION/LABEL` or IDs),
	// or to `op://VAULT/ITEM/[SECTION/]FIELD`. Add `?ssh-format=openssh` to convert a private key.
	// +kubebuilder:validation:MaxProperties=500
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="give each key a value, or remove data; a key without a value is dropped, and then the whole item would be copied"
	// +kubebuilder:validation:XValidation:rule="self.all(k, size(k) <= 253 && k.matches('^[-._a-zA-Z0-9]+$') && k != '.' && !k.startsWith('..'))",message="a Secret key has up to 253 letters, digits, '-', '_' and '.', and does not start with '..'"
	// +optional
	Data map[string]FieldSelector `json:"data,omitempty"`

	// template sets the Secret's labels and annotations, and renders keys from Go templates.
	// +optional
	Template *SecretTemplate `json:"template,omitempty"`

	// includeAllFields copies every field, URL and file of `itemPath`, and then the values of `from`. Keys of `data`
	// and `template.data` override them. The default is true only if neither of those is set.
	// +optional
	IncludeAllFields *bool `json:"includeAllFields,omitempty"`

	// includeEmptyKeys gives an empty key for each empty value, but never empties a key that has a value: that is an
	// error. Without it, an empty field of the whole item or of `from` is left out, and an empty key of `data` or
	// `template.data` is an error, unless its template reads nothing from 1Password.
	// +optional
	IncludeEmptyKeys bool `json:"includeEmptyKeys,omitempty"`

	// allowEmptyValues is like `includeEmptyKeys`, but also lets keys lose their values. The default is the operator's
	// `--allow-empty-values`, or false with `includeEmptyKeys`.
	// +optional
	AllowEmptyValues *bool `json:"allowEmptyValues,omitempty"`

	// propagate copies labels and annotations of this object to the Secret. By default only those that the operator's flags name are copied.
	// +optional
	Propagate *Propagation `json:"propagate,omitempty"`

	// deletionPolicy says what happens to the Secret when this object is deleted or `secretName` changes: `Delete` or
	// `Retain`. The default is `Delete`, or `Retain` for a Secret that had no owner when it was taken over. With
	// `Merge` and `CreateOnce`, the Secret is always kept.
	// +kubebuilder:validation:Enum=Delete;Retain
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// writePolicy is `Sync` (the default) to write all of the Secret's data, `Merge` to write only this item's keys, or
	// `CreateOnce` to write the Secret only when it does not exist.
	// +kubebuilder:validation:Enum=Sync;Merge;CreateOnce
	// +optional
	WritePolicy WritePolicy `json:"writePolicy,omitempty"`

	// immutable creates an immutable Secret. It needs `writePolicy: CreateOnce`.
	// +optional
	Immutable bool `json:"immutable,omitempty"`

	// adopt takes over a Secret that belongs to no other item, if it already has the type and data that this item would
	// write. With `Merge` and `CreateOnce`, it works only for a Secret that External Secrets writes.
	// +optional
	Adopt bool `json:"adopt,omitempty"`

	// copyTo creates an item of the same name and spec in other namespaces. It works only in the operator's namespace.
	// +kubebuilder:validation:XValidation:rule="has(self.except) || !has(oldSelf.except) || size(oldSelf.except) == 0",message="copyTo has lost its except, which would copy to more namespaces; list them, or for none write except: []"
	// +optional
	CopyTo *NamespaceSelection `json:"copyTo,omitempty"`

	// changes controls when a change is written, how workloads restart for it, and how it is undone. Each field overrides
	// that of the SecretsCluster.
	// +kubebuilder:validation:XValidation:rule="!has(self.firstIn)",message="set firstIn on a shared SecretsCluster, and not on an item"
	// +optional
	Changes *Changes `json:"changes,omitempty"`

	// suspend stops syncing, repairing and restarting workloads. The `Ready` condition keeps its last value.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// FieldSelector picks a field, file or URL: LABEL, SECTION/LABEL or op://VAULT/ITEM/[SECTION/]FIELD.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:XValidation:rule="!self.matches('^\\\\s*[{][{]\\\\s*op://')",message="a template goes under template.data; here, write the reference without braces"
// +kubebuilder:validation:XValidation:rule="!self.matches('^\\\\s*[\"\\']?op://') || self.matches('^\\\\s*(op://[^/?]+(/[^/?]+){2,3}([?].*)?|\"op://[^/?]+(/[^/?]+){2,3}([?].*)?\"|\\'op://[^/?]+(/[^/?]+){2,3}([?].*)?\\')\\\\s*$')",message="write a reference as op://VAULT/ITEM/[SECTION/]FIELD, with both its quotes or none"
// +kubebuilder:validation:XValidation:rule="self.matches('^\\\\s*[\"\\']?op://') ? self.matches('^[^?]*([?]ssh-format=openssh[\"\\']?\\\\s*)?$') : (!self.matches('[?][^? ]*=[^? ]*$') || self.endsWith('?ssh-format=openssh'))",messageExpression="'the option ' + self.find('[?].*') + ' is not supported; the only one is ?ssh-format=openssh'"
type FieldSelector string

// DeletionPolicy says whether a Secret goes with its OnePasswordItem.
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyDelete DeletionPolicy = "Delete"
	DeletionPolicyRetain DeletionPolicy = "Retain"
)

// WritePolicy says how much of a Secret is its item's.
type WritePolicy string

// The write policies.
const (
	WritePolicySync       WritePolicy = "Sync"
	WritePolicyMerge      WritePolicy = "Merge"
	WritePolicyCreateOnce WritePolicy = "CreateOnce"
)

// SecretsClusterRef names a SecretsCluster in the same namespace, or one that the operator's namespace shares.
type SecretsClusterRef struct {
	// name is the SecretsCluster's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// shared refers to a SecretsCluster that the operator's namespace shares with this one.
	// +optional
	Shared bool `json:"shared,omitempty"`
}

// SecretTemplate holds the Secret's metadata and templated keys.
type SecretTemplate struct {
	// labels are set on the Secret.
	// +kubebuilder:validation:MaxProperties=100
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))",message="write a label's key as [DOMAIN/]NAME, with a NAME of up to 63 letters, digits, '-', '_' and '.'"
	// +optional
	Labels map[string]LabelValue `json:"labels,omitempty"`

	// annotations are set on the Secret. They are not rendered as templates.
	// +kubebuilder:validation:MaxProperties=100
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))",message="write an annotation's key as [DOMAIN/]NAME, with a NAME of up to 63 letters, digits, '-', '_' and '.'"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('operator.1password.io/'))",message="the operator sets the Secret's operator.1password.io/ annotations; auto-restart goes under metadata.annotations"
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`

	// data maps up to 500 keys of the Secret to Go templates, which can read `.Fields`, `.Sections`, `.Files`, `.URLs`,
	// the values of `from`, and `op://` references.
	// +kubebuilder:validation:MaxProperties=500
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="give each key a value, or remove data; a key without a value is dropped, and then the whole item would be copied"
	// +kubebuilder:validation:XValidation:rule="self.all(k, size(k) <= 253 && k.matches('^[-._a-zA-Z0-9]+$') && k != '.' && !k.startsWith('..'))",message="a Secret key has up to 253 letters, digits, '-', '_' and '.', and does not start with '..'"
	// +optional
	Data map[string]string `json:"data,omitempty"`
}

// LabelValue is the value of a label.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule="self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')",message="a label's value has letters, digits, '-', '_' and '.', and starts and ends with a letter or digit; it is not a template"
type LabelValue string

// Propagation picks metadata to copy, by globs in which * also matches '/'. A glob with a wildcard never
// copies the keys by which Argo CD, Flux, Helm and kubectl track objects; naming such a key does.
type Propagation struct {
	// labels are glob patterns for the labels to copy.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=317
	// +listType=atomic
	// +optional
	Labels []string `json:"labels,omitempty"`

	// annotations are glob patterns for the annotations to copy.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=317
	// +listType=atomic
	// +optional
	Annotations []string `json:"annotations,omitempty"`
}

// ItemCondition is a metav1.Condition whose reason, message and time may be absent, as they are in
// objects that the official operator stored.
type ItemCondition struct {
	// type is Ready or Stalled.
	// +required
	Type string `json:"type"`

	// status is True, False or Unknown.
	// +required
	Status metav1.ConditionStatus `json:"status"`

	// observedGeneration is the generation that this condition describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// lastTransitionTime is when status last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`

	// reason is Synced, or names the kind of failure.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message says what is wrong and what to do next.
	// +optional
	Message string `json:"message,omitempty"`
}

// ItemVersion identifies one version of a 1Password item.
type ItemVersion struct {
	// vaultID is the ID of the item's vault.
	VaultID string `json:"vaultID"`

	// itemID is the item's ID.
	ItemID string `json:"itemID"`

	// version is the item's version.
	Version int64 `json:"version"`

	// empty means that this version has no value and no file.
	// +optional
	Empty bool `json:"empty,omitempty"`
}

// ResolvedPath records the 1Password item that a path has led to.
type ResolvedPath struct {
	// path is the vault and the item as the spec names them.
	Path string `json:"path"`

	// source is what it was read through, as in the annotation operator.1password.io/source.
	Source string `json:"source"`

	// itemID is the ID of one of status.items.
	ItemID string `json:"itemID"`

	// createdAt is when that item was created.
	// +optional
	CreatedAt metav1.MicroTime `json:"createdAt,omitzero"`

	// looseness is 0 for an exact match of the title, and higher the more differences were ignored.
	// +optional
	Looseness int32 `json:"looseness,omitempty"`
}

// WorkloadRef identifies a workload in the same namespace.
type WorkloadRef struct {
	// kind is Deployment, StatefulSet, DaemonSet or Rollout.
	Kind string `json:"kind"`

	// name is the workload's name.
	Name string `json:"name"`

	// uid tells the workload from a later one of the same name.
	UID types.UID `json:"uid"`
}

// CopiesStatus sums up an item's copies.
type CopiesStatus struct {
	// desired counts the namespaces that should have a copy.
	Desired int32 `json:"desired"`

	// ready counts the copies that are Ready.
	Ready int32 `json:"ready"`

	// overridden counts the namespaces that have their own item of this name.
	// +optional
	Overridden int32 `json:"overridden,omitempty"`

	// failing has the namespace and the reason of up to 20 copies that fail.
	// +listType=atomic
	// +optional
	Failing []FailingCopy `json:"failing,omitempty"`

	// retained names up to 20 namespaces that `copyTo` no longer matches, and whose Secrets stay as they were. One that
	// `copyTo.except` names is left out.
	// +listType=atomic
	// +optional
	Retained []string `json:"retained,omitempty"`

	// refresh is the last value of the refresh annotation that the copies are given too.
	// +optional
	Refresh string `json:"refresh,omitempty"`
}

// FailingCopy is a copy that is not Ready, or that cannot be written.
type FailingCopy struct {
	// namespace is the copy's.
	Namespace string `json:"namespace"`

	// reason is that of its Ready condition, or CopyRefused.
	Reason string `json:"reason"`
}

// OnePasswordItemStatus is what the operator last wrote, and what keeps it from writing.
type OnePasswordItemStatus struct {
	// conditions holds the `Ready` condition, and `Stalled` while a change is halted or undone.
	// +listType=atomic
	// +optional
	Conditions []ItemCondition `json:"conditions,omitempty"`

	// secretName is the Secret that was last written.
	// +optional
	SecretName string `json:"secretName,omitempty"`

	// secretUID identifies that Secret under Sync, even if an edit strips its metadata.
	// +optional
	SecretUID types.UID `json:"secretUID,omitempty"`

	// secretType is the type with which a merged Secret is created again if it is deleted.
	// +optional
	SecretType string `json:"secretType,omitempty"`

	// secretsCluster is the SecretsCluster that the Secret was last synced through.
	// +optional
	SecretsCluster string `json:"secretsCluster,omitempty"`

	// shared is true if that SecretsCluster is a shared one.
	// +optional
	Shared bool `json:"shared,omitempty"`

	// items are the versions of the 1Password items that the Secret holds, or whose change was undone.
	// +listType=atomic
	// +optional
	Items []ItemVersion `json:"items,omitempty"`

	// untagged is a copy of the Secret's annotation untagged-versions.
	// +listType=atomic
	// +optional
	Untagged []ItemVersion `json:"untagged,omitempty"`

	// paths are the 1Password items that the spec's paths have led to.
	// +listType=atomic
	// +optional
	Paths []ResolvedPath `json:"paths,omitempty"`

	// adopted is a copy of the Secret's `adopted` annotation.
	// +optional
	Adopted bool `json:"adopted,omitempty"`

	// lastChangeTime is when the Secret's data last changed.
	// +optional
	LastChangeTime *metav1.Time `json:"lastChangeTime,omitempty"`

	// expiresAt is the earliest expiry among the Secret's certificates and JWTs, and the `expires` dates of its 1Password items.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	// expiresKey names the key or the field that expires then.
	// +optional
	ExpiresKey string `json:"expiresKey,omitempty"`

	// expiringFrom is when the warnings about that begin.
	// +optional
	ExpiringFrom *metav1.Time `json:"expiringFrom,omitempty"`

	// revision is a copy of the Secret's `revision` annotation.
	// +optional
	Revision string `json:"revision,omitempty"`

	// dataDigest is a digest, keyed with the token, that distinguishes a repair from a change of data.
	// +optional
	DataDigest string `json:"dataDigest,omitempty"`

	// digestKey identifies the key of that digest, so that a new token is not taken for an edit of the Secret.
	// +optional
	DigestKey int32 `json:"digestKey,omitempty"`

	// specHash sums up the part of the spec that shapes the data, as it was at the last sync.
	// +optional
	SpecHash int32 `json:"specHash,omitempty"`

	// filledKeys are those that had a value at the last write. It is set only with `includeEmptyKeys`.
	// +listType=atomic
	// +optional
	FilledKeys []string `json:"filledKeys,omitempty"`

	// changedKeys names the keys that the last change has added, changed and removed, if they are known.
	// +optional
	ChangedKeys *KeyChanges `json:"changedKeys,omitempty"`

	// restored is true if the last change has given the Secret its previous data again.
	// +optional
	Restored bool `json:"restored,omitempty"`

	// pendingChange is a change from 1Password that a delay, a window or a trial holds back.
	// +optional
	PendingChange *PendingChange `json:"pendingChange,omitempty"`

	// staged names the workload that tries a change first, and those that wait for it.
	// +optional
	Staged *StagedChange `json:"staged,omitempty"`

	// previous names the Secret that holds the previous data, for as long as that is kept.
	// +optional
	Previous *PreviousData `json:"previous,omitempty"`

	// undone is a copy of the Secret's `undone` annotation.
	// +optional
	Undone string `json:"undone,omitempty"`

	// undoneEdits are the edits that the Secret does not follow.
	// +listType=atomic
	// +optional
	UndoneEdits []UndoneEdit `json:"undoneEdits,omitempty"`

	// liftedEdits are the last few whose undo this item has ended, for all readers.
	// +listType=atomic
	// +optional
	LiftedEdits []UndoneEdit `json:"liftedEdits,omitempty"`

	// proven are the fields of the Secret's data with which a first workload has stayed healthy.
	// +listType=atomic
	// +optional
	Proven []ChangedField `json:"proven,omitempty"`

	// lastUndo is the last value of the undo annotation that was handled.
	// +optional
	LastUndo string `json:"lastUndo,omitempty"`

	// earlierUndos are digests of the 32 values before that, which do not act again.
	// +listType=atomic
	// +optional
	EarlierUndos []string `json:"earlierUndos,omitempty"`

	// pendingRollouts are the workloads that still have to be restarted.
	// +listType=atomic
	// +optional
	PendingRollouts []WorkloadRef `json:"pendingRollouts,omitempty"`

	// argoRolloutsUnlisted is true if `pendingRollouts` may be incomplete because listing Argo Rollouts failed.
	// +optional
	ArgoRolloutsUnlisted bool `json:"argoRolloutsUnlisted,omitempty"`

	// copies sums up the items that `copyTo` has made.
	// +optional
	Copies *CopiesStatus `json:"copies,omitempty"`

	// olderVersion is true while Connect serves an older version than before, which a refresh accepts.
	// +optional
	OlderVersion bool `json:"olderVersion,omitempty"`

	// lastRefresh is the last value of the refresh annotation that was handled.
	// +optional
	LastRefresh string `json:"lastRefresh,omitempty"`

	// earlierRefreshes are digests of the 32 values before that, which do not act again.
	// +listType=atomic
	// +optional
	EarlierRefreshes []string `json:"earlierRefreshes,omitempty"`

	// observedGeneration is the generation that this status describes, or -1 at first.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// OnePasswordItem keeps a Secret in step with 1Password.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=opi,categories=onepassword
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Secret",type=string,JSONPath=`.status.secretName`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.status.secretsCluster`
// +kubebuilder:printcolumn:name="Suspended",type=boolean,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name="Changed",type=date,JSONPath=`.status.lastChangeTime`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Item",type=string,JSONPath=`.spec.itemPath`,priority=1
// +kubebuilder:printcolumn:name="Shared",type=boolean,JSONPath=`.status.shared`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="has(self.spec) || (oldSelf.hasValue() && !has(oldSelf.value().spec))",optionalOldSelf=true,message="add spec.itemPath (vaults/VAULT/items/ITEM)"
type OnePasswordItem struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// type is the Secret's type, by default `Opaque`. Changing it replaces the Secret.
	// +kubebuilder:validation:XValidation:rule="!(self in ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token']) || (oldSelf.hasValue() && oldSelf.value() == self)",optionalOldSelf=true,message="a Secret of this type grants access to the cluster, so it is not synced; use Opaque"
	// +optional
	Type string `json:"type,omitempty"`

	// spec says what to read from 1Password and how to shape the Secret.
	// +optional
	Spec OnePasswordItemSpec `json:"spec,omitzero"`

	// status is what the operator last wrote, and what keeps it from writing.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status OnePasswordItemStatus `json:"status,omitzero"`
}

// SecretName returns the name of the Secret that the item asks for.
func (i *OnePasswordItem) SecretName() string {
	if i.Spec.SecretName != "" {
		return i.Spec.SecretName
	}
	return i.Name
}

// WritePolicy returns the item's write policy, with the default applied.
func (i *OnePasswordItem) WritePolicy() WritePolicy {
	return cmp.Or(i.Spec.WritePolicy, WritePolicySync)
}

// Ready returns the Ready condition, or the zero value where there is none yet.
func (s *OnePasswordItemStatus) Ready() ItemCondition {
	for _, c := range s.Conditions {
		if c.Type == ConditionReady {
			return c
		}
	}
	return ItemCondition{}
}

// OnePasswordItemList is a list of OnePasswordItems.
// +kubebuilder:object:root=true
type OnePasswordItemList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []OnePasswordItem `json:"items"`
}

func init() {
	SchemeBuilder.Register(func(s *runtime.Scheme) error {
		s.AddKnownTypes(SchemeGroupVersion, &OnePasswordItem{}, &OnePasswordItemList{})
		return nil
	})
}
