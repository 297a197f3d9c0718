package v1

// TitleVariable in a prefix stands for each item's own title.
const TitleVariable = "$(TITLE)"

// ItemSource is an entry of from: one item, the items of a vault that have some tags, or a 1Password Environment. An item
// gives its fields by label, a Document its files by name, and an Environment its variables.
// +kubebuilder:validation:XValidation:rule="has(self.vault) == has(self.tags) && [has(self.itemPath), has(self.vault), has(self.environment)].exists_one(set, set)",message="write either {itemPath: op://VAULT/ITEM}, {vault: VAULT, tags: [TAG]} or {environment: ID}"
type ItemSource struct {
	// itemPath is one 1Password item. Set either this, or `vault` and `tags`, or `environment`.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^(?s)vaults/.+/items/.+$') || self.matches('^\\\\s*(op://[^/?]+/[^/?]+|\"op://[^/?]+/[^/?]+\"|\\'op://[^/?]+/[^/?]+\\')\\\\s*$')",message="write vaults/VAULT/items/ITEM or op://VAULT/ITEM; a single field goes under data"
	// +optional
	ItemPath string `json:"itemPath,omitempty"`

	// vault is the name or ID of the vault in which `tags` selects items.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Vault string `json:"vault,omitempty"`

	// tags selects the items that have all of these tags, ignoring case. Up to 20 tags may select up to 100 items.
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="size(self) > 0 && self.all(tag, tag.trim() != '')",message="list at least one tag, and no empty one, as in tags: [web, prod]"
	// +listType=atomic
	// +optional
	Tags []string `json:"tags,omitempty"`

	// environment is the ID of a 1Password Environment, which must be among the SecretsCluster's
	// `serviceAccount.environments`.
	// +optional
	Environment EnvironmentID `json:"environment,omitempty"`

	// rename rewrites each label with up to 20 rules, in order. A field that gets the empty name is left out.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Rename []RenameRule `json:"rename,omitempty"`

	// prefix is put before each name, after `rename`. `$(TITLE)` in it stands for each item's title. Each character that
	// is invalid in a key then becomes `_`.
	// +kubebuilder:validation:MaxLength=252
	// +optional
	Prefix string `json:"prefix,omitempty"`

	// decode is the encoding of the values in 1Password: `None` (the default), `Base64` or `Base64URL`.
	// +kubebuilder:validation:Enum=None;Base64;Base64URL
	// +optional
	Decode Encoding `json:"decode,omitempty"`
}

// EnvironmentID is the ID of a 1Password Environment.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]{26}$')",message="write the Environment's ID, which has 26 lower-case letters and digits; 1Password cannot find one by its name"
type EnvironmentID string

// RenameRule replaces every match of a regular expression in a name.
type RenameRule struct {
	// match is a regular expression in RE2 syntax, such as `^S3_(.*)`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="''.find(self) == ''",message="write a regular expression in RE2 syntax, such as ^S3_(.*)"
	// +required
	Match string `json:"match"`

	// to replaces each match. `$1` is the first group. Before a letter, digit or `_`, put its number in
	// braces.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="!self.matches('[$][0-9]+[A-Za-z_]')",message="$1_x would be the group named 1_x; put the number in braces, as in {1} after the $"
	// +required
	To string `json:"to"`
}

// Encoding is how a value is stored in 1Password.
type Encoding string

// The encodings.
const (
	EncodingNone      Encoding = "None"
	EncodingBase64    Encoding = "Base64"
	EncodingBase64URL Encoding = "Base64URL"
	EncodingHex       Encoding = "Hex"
)
