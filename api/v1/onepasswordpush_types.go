package v1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// OnePasswordPushSpec says what to write to one 1Password item.
// +kubebuilder:validation:XValidation:rule="has(self.secretName) || has(self.generate)",message="set secretName to copy a Secret, or generate, as in generate: {password: {}}"
// +kubebuilder:validation:XValidation:rule="has(self.secretName) || !has(self.data)",message="data picks keys of a Secret, so set secretName too"
// +kubebuilder:validation:XValidation:rule="!has(self.data) || !has(self.generate) || self.data.all(k, !(self.data[k] in self.generate))",message="a field is in both data and generate; keep it in one of them"
type OnePasswordPushSpec struct {
	// itemPath is the 1Password item, as `vaults/VAULT/items/ITEM` or `op://VAULT/ITEM`. The vault must be in the
	// SecretsCluster's `writableVaults`.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^(?s)vaults/.+/items/.+$') || self.matches('^\\\\s*(op://[^/?]+/[^/?]+|\"op://[^/?]+/[^/?]+\"|\\'op://[^/?]+/[^/?]+\\')\\\\s*$')",message="write vaults/VAULT/items/ITEM or op://VAULT/ITEM; a single field goes under data"
	// +required
	ItemPath string `json:"itemPath"`

	// defaultVault is the name or ID that `$(VAULT)` stands for. It overrides the SecretsCluster's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	// +optional
	DefaultVault string `json:"defaultVault,omitempty"`

	// secretsClusterRef names the SecretsCluster to write through. The default is the one that the push last used, or
	// else the namespace's only one, or the one named `default`. A shared one must be named.
	// +optional
	SecretsClusterRef *SecretsClusterRef `json:"secretsClusterRef,omitempty"`

	// secretName is the Secret to copy. Set this, `generate` or both.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="use lower-case letters, digits, '-' and '.', starting and ending with a letter or digit"
	// +optional
	SecretName string `json:"secretName,omitempty"`

	// data maps keys of the Secret to field labels. The default is every key under its own name.
	// +kubebuilder:validation:MaxProperties=100
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="give each key a field label, or remove data; a key without one is dropped, and then the whole Secret would be copied"
	// +kubebuilder:validation:XValidation:rule="self.all(k, size(k) <= 253 && k.matches('^[-._a-zA-Z0-9]+$') && k != '.' && !k.startsWith('..'))",message="a Secret key has up to 253 letters, digits, '-', '_' and '.', and does not start with '..'"
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.all(b, a == b || self[a] != self[b]))",message="two keys go to one field; give each a label of its own"
	// +optional
	Data map[string]FieldLabel `json:"data,omitempty"`

	// encode is how values are stored: `None` (the default), which accepts only UTF-8 text, or `Base64`.
	// +kubebuilder:validation:Enum=None;Base64
	// +optional
	Encode Encoding `json:"encode,omitempty"`

	// generate maps field labels to recipes for random values. A field is generated while it has no value, and when it rotates.
	// +kubebuilder:validation:MaxProperties=100
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="give each field a recipe, which may be empty: generate: {password: {}}"
	// +optional
	Generate map[string]Recipe `json:"generate,omitempty"`

	// tags are added to the item.
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.all(tag, tag.trim() != '')",message="remove the empty tag"
	// +kubebuilder:validation:XValidation:rule="self.all(tag, !tag.trim().lowerAscii().startsWith('kubernetes/'))",message="tags that start with kubernetes/ say which push an item belongs to, and the operator sets them; use another"
	// +listType=atomic
	// +optional
	Tags []string `json:"tags,omitempty"`

	// updatePolicy is `Replace` (the default), or `IfMissing` to write only fields that have no value.
	// +kubebuilder:validation:Enum=Replace;IfMissing
	// +optional
	UpdatePolicy UpdatePolicy `json:"updatePolicy,omitempty"`

	// adopt allows writing to an item that lacks this push's tag. The write that adds the tag may overwrite values.
	// +optional
	Adopt bool `json:"adopt,omitempty"`

	// suspend stops writing.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// FieldLabel is the label of a field.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule="size(self.trim()) > 0 && !self.contains('op://')",message="write the field's label, such as certificate; the item goes under itemPath"
type FieldLabel string

// UpdatePolicy says whether a push replaces values.
type UpdatePolicy string

// The update policies.
const (
	UpdatePolicyReplace   UpdatePolicy = "Replace"
	UpdatePolicyIfMissing UpdatePolicy = "IfMissing"
)

// PendingWrite is a write that may have been sent, and that Connect does not show yet.
type PendingWrite struct {
	// itemVersion is the version that the write changes. It is absent where the write creates the item.
	// +optional
	ItemVersion int64 `json:"itemVersion,omitempty"`

	// fields are the labels of the fields that it sets.
	// +listType=atomic
	// +optional
	Fields []string `json:"fields,omitempty"`

	// rotated are those of them that it rotates.
	// +listType=atomic
	// +optional
	Rotated []string `json:"rotated,omitempty"`

	// digest recognises their values once they show. It is keyed with the Connect token.
	Digest string `json:"digest"`

	// accepted means that Connect has confirmed the write.
	// +optional
	Accepted bool `json:"accepted,omitempty"`

	// overdue means that the Ready condition reports the write as accepted and still not shown. Only then does a
	// refresh make it again.
	// +optional
	Overdue bool `json:"overdue,omitempty"`
}

// PushedState identifies the spec and the Secret that were last written or found in place.
type PushedState struct {
	// generation is that of the spec.
	Generation int64 `json:"generation"`

	// secretVersion is the Secret's resourceVersion.
	// +optional
	SecretVersion string `json:"secretVersion,omitempty"`

	// dataDigest sums up the values. It is keyed with the Connect token.
	DataDigest string `json:"dataDigest"`

	// secretUID tells the Secret from one that was restored in its place.
	// +optional
	SecretUID types.UID `json:"secretUID,omitempty"`

	// keyDigest identifies the token that the digests are keyed with.
	// +optional
	KeyDigest string `json:"keyDigest,omitempty"`

	// itemVersion is the version of the item that values was compared with.
	// +optional
	ItemVersion int64 `json:"itemVersion,omitempty"`

	// values has an entry for each field that this push has written or found equal, by its label.
	// +optional
	Values map[string]PushedValue `json:"values,omitempty"`
}

// PushedValue is what a push knows of one field. Its digests are keyed with the Connect token.
type PushedValue struct {
	// field is a digest of the value that the push may replace. It is absent once someone else has changed the field.
	// +optional
	Field string `json:"field,omitempty"`

	// secret is a digest of the Secret's value that was last pushed or passed over.
	// +optional
	Secret string `json:"secret,omitempty"`
}

// OnePasswordPushStatus is what the operator last wrote, and what keeps it from writing.
type OnePasswordPushStatus struct {
	// conditions holds the `Ready` condition.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// secretsCluster is the SecretsCluster that the item was last reached through.
	// +optional
	SecretsCluster string `json:"secretsCluster,omitempty"`

	// shared is true if that SecretsCluster is a shared one.
	// +optional
	Shared bool `json:"shared,omitempty"`

	// itemPath is the path for which the IDs were recorded.
	// +optional
	ItemPath string `json:"itemPath,omitempty"`

	// vaultID is the ID of the item's vault.
	// +optional
	VaultID string `json:"vaultID,omitempty"`

	// itemID is the ID of the item that was created or found.
	// +optional
	ItemID string `json:"itemID,omitempty"`

	// itemVersion is the item's newest known version.
	// +optional
	ItemVersion int64 `json:"itemVersion,omitempty"`

	// fields are the labels of the fields that this push writes.
	// +listType=atomic
	// +optional
	Fields []string `json:"fields,omitempty"`

	// generated are the fields of `generate` that have had a value. Only a refresh generates them again.
	// +listType=atomic
	// +optional
	Generated []string `json:"generated,omitempty"`

	// rotations has the `lastTime` and the `nextTime` of each `field` that rotates, the next one first.
	// +listType=atomic
	// +optional
	Rotations []Rotation `json:"rotations,omitempty"`

	// rotateRequests has digests of the latest values of the rotate annotation that were handled.
	// +listType=atomic
	// +optional
	RotateRequests []string `json:"rotateRequests,omitempty"`

	// pushed is the record of what this push has written, as digests keyed with the token.
	// +optional
	Pushed *PushedState `json:"pushed,omitempty"`

	// pendingWrite is a write that may have been sent and is not visible yet.
	// +optional
	PendingWrite *PendingWrite `json:"pendingWrite,omitempty"`

	// lastPushTime is when a write last arrived.
	// +optional
	LastPushTime *metav1.Time `json:"lastPushTime,omitempty"`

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

// OnePasswordPush copies a Secret to a 1Password item, and generates values that the item lacks. It never deletes.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=onepasswordpushes,shortName=oppush,categories=onepassword
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Secret",type=string,JSONPath=`.spec.secretName`
// +kubebuilder:printcolumn:name="Item",type=string,JSONPath=`.spec.itemPath`
// +kubebuilder:printcolumn:name="Suspended",type=boolean,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name="Pushed",type=date,JSONPath=`.status.lastPushTime`
// +kubebuilder:printcolumn:name="Rotates",type=string,JSONPath=`.status.rotations[0].nextTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.status.secretsCluster`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type OnePasswordPush struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec says what to write to one 1Password item.
	// +required
	Spec OnePasswordPushSpec `json:"spec"`

	// status is what the operator last wrote, and what keeps it from writing.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status OnePasswordPushStatus `json:"status,omitzero"`
}

// Ready returns the Ready condition, or the zero value where there is none yet.
func (s *OnePasswordPushStatus) Ready() metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(s.Conditions, ConditionReady), metav1.Condition{})
}

// OnePasswordPushList is a list of OnePasswordPushes.
// +kubebuilder:object:root=true
type OnePasswordPushList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []OnePasswordPush `json:"items"`
}

func init() {
	SchemeBuilder.Register(func(s *runtime.Scheme) error {
		s.AddKnownTypes(SchemeGroupVersion, &OnePasswordPush{}, &OnePasswordPushList{})
		return nil
	})
}
