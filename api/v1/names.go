package v1

// AnnotationPrefix starts every annotation that the operator reads or writes. It is the official
// operator's prefix, so that manifests carry over.
const AnnotationPrefix = "operator.1password.io/"

// Annotations that users set.
const (
	// AnnotationRefresh on a OnePasswordItem forces a full read whenever its value is new. On a OnePasswordPush it
	// also writes what differs.
	AnnotationRefresh = AnnotationPrefix + "refresh"
	// AnnotationRotate on a OnePasswordPush rotates its generated values whenever its value is new.
	AnnotationRotate = AnnotationPrefix + "rotate"
	// AnnotationUndo on a OnePasswordItem restores the previous data whenever its value is new.
	AnnotationUndo = AnnotationPrefix + "undo"
	// AnnotationCanary on a workload is "true" to have it restart first in a staged change.
	AnnotationCanary = AnnotationPrefix + "canary"
	// AnnotationAutoRestart on an item, a workload or a Namespace turns rollouts on or off.
	AnnotationAutoRestart = AnnotationPrefix + "auto-restart"
	// AnnotationItemName on a workload names the Secret that it asks for, or uses.
	AnnotationItemName = AnnotationPrefix + "item-name"
	// AnnotationItemPath on a workload names the 1Password item that it asks for. On a Secret the
	// operator sets it to the item's path by IDs.
	AnnotationItemPath = AnnotationPrefix + "item-path"
	// AnnotationAllowMerge on a Secret lists the OnePasswordItems that may merge keys into it, with commas between them.
	AnnotationAllowMerge = AnnotationPrefix + "allow-merge"
)

// Annotations that the operator sets.
const (
	// AnnotationItemVersion on a Secret is the version of the item at AnnotationItemPath.
	AnnotationItemVersion = AnnotationPrefix + "item-version"
	// AnnotationReferencedVersions on a Secret lists the other items in use, as VAULT/ITEM=VERSION.
	AnnotationReferencedVersions = AnnotationPrefix + "referenced-versions"
	// AnnotationHandedOver on a Secret names the item for which a hand-over was carried out, so that it counts only once.
	AnnotationHandedOver = AnnotationPrefix + "handed-over"
	// AnnotationUntaggedVersions on a Secret lists the items that have lost the tags which they were selected by, in the
	// same format. No older version of them is selected again.
	AnnotationUntaggedVersions = AnnotationPrefix + "untagged-versions"
	// AnnotationOwner on a Secret names the OnePasswordItem that all of its data belongs to. A user may set it to
	// hand a Secret over.
	AnnotationOwner = AnnotationPrefix + "owner"
	// AnnotationCreatedBy on a Secret that has no owner names the OnePasswordItem that it came from.
	AnnotationCreatedBy = AnnotationPrefix + "created-by"
	// AnnotationAdopted on a Secret is "true" if it had no owner when an item took it over. It then outlives the item,
	// unless that has deletionPolicy: Delete.
	AnnotationAdopted = AnnotationPrefix + "adopted"
	// AnnotationMerged on a Secret holds, as JSON, the keys and the annotations of each item that merges into it.
	AnnotationMerged = AnnotationPrefix + "merged"
	// AnnotationRevision on a Secret counts and dates the changes of its data, as COUNT@TIME.
	AnnotationRevision = AnnotationPrefix + "revision"
	// AnnotationSource on a Secret names the source that it was last synced through: SecretsCluster/NAME,
	// shared/SecretsCluster/NAME for one in the operator's namespace, or "shared" for the operator's shared Connect.
	AnnotationSource = AnnotationPrefix + "source"
	// AnnotationDataDigest on a Secret is a digest of the data that was last written, keyed with the token.
	AnnotationDataDigest = AnnotationPrefix + "data-digest"
	// AnnotationChangedKeys on a Secret holds, as JSON, the keys that its last change has added, changed and removed.
	AnnotationChangedKeys = AnnotationPrefix + "changed-keys"
	// AnnotationSpecHash on a Secret sums up the part of the item's spec that its data was made with.
	AnnotationSpecHash = AnnotationPrefix + "spec-hash"
	// AnnotationUndone on a Secret is the digest of the data that an undo has taken back.
	AnnotationUndone = AnnotationPrefix + "undone"
	// AnnotationUndoneEdits on a Secret has the edits that it does not follow, as JSON.
	AnnotationUndoneEdits = AnnotationPrefix + "undone-edits"
	// AnnotationPrecedes on previous data without KeySavedHeader is the count of the last revision that it comes before.
	AnnotationPrecedes = AnnotationPrefix + "precedes"
	// AnnotationExpiry on that Secret is the expiry that a 1Password item had for that data, as JSON.
	AnnotationExpiry = AnnotationPrefix + "expiry"
	// AnnotationManagedLabels on a Secret lists the labels that the operator set, and on Connect's Deployment
	// those of its pods.
	AnnotationManagedLabels = AnnotationPrefix + "managed-labels"
	// AnnotationManagedAnnotations does the same for the annotations that the operator set on request.
	AnnotationManagedAnnotations = AnnotationPrefix + "managed-annotations"
	// AnnotationRollout on a pod template, or on an Argo Rollout, lists the revisions it last rolled for, as SECRET=REVISION.
	AnnotationRollout = AnnotationPrefix + "rollout"
	// AnnotationGeneratedFrom marks a OnePasswordItem made for annotated workloads, and holds their path.
	AnnotationGeneratedFrom = AnnotationPrefix + "generated-from"
	// AnnotationCopyOf marks a OnePasswordItem that copyTo has made, and names the original as NAMESPACE/NAME.
	AnnotationCopyOf = AnnotationPrefix + "copy-of"
	// AnnotationInputsDigest on Connect's pod template is a keyed digest of its credentials and certificate.
	AnnotationInputsDigest = AnnotationPrefix + "inputs-digest"
)

// KeySavedHeader in a Secret with saved data describes that data, and has its checksum.
const KeySavedHeader = "operator.1password.io_header"

// SecretTypePreviousData is the type of the Secrets that hold an item's saved data.
const SecretTypePreviousData = "onepassword.com/previous-data"

// TagIgnoreSecret on a 1Password item freezes the data of the Secrets that already hold it.
const TagIgnoreSecret = "operator.1password.io:ignore-secret"

// TagPushPrefix starts the tag kubernetes/NAMESPACE/NAME, which marks a 1Password item as a OnePasswordPush's.
const TagPushPrefix = "kubernetes/"

// FieldRotationPrefix starts the label of the field in which a 1Password item records the last rotation of another. No Secret
// gets that field.
const FieldRotationPrefix = "operator.1password.io:rotation:"

// LegacyFinalizer is the official operator's finalizer, which this operator only ever removes.
const LegacyFinalizer = "onepassword.com/finalizer.secret"

// The kinds of this API group.
const (
	KindOnePasswordItem = "OnePasswordItem"
	KindOnePasswordPush = "OnePasswordPush"
	KindSecretsCluster  = "SecretsCluster"
)

// Condition types.
const (
	// ConditionReady sums up an object of any kind.
	ConditionReady = "Ready"
	// ConditionConnectAvailable says that a SecretsCluster's server runs and answers.
	ConditionConnectAvailable = "ConnectAvailable"
	// ConditionAuthenticated says that a read with a SecretsCluster's token has succeeded.
	ConditionAuthenticated = "Authenticated"
	// ConditionUpstreamAvailable says that a SecretsCluster's server has its link to 1Password. Without it the server
	// goes on serving its local copy, so this does not affect Ready.
	ConditionUpstreamAvailable = "UpstreamAvailable"
	// ConditionStalled is present while a managed server has had no pod for longer than its progress deadline, and
	// while an item's change is halted or undone.
	ConditionStalled = "Stalled"
	// ConditionShared says whether a SecretsCluster's shareWith is honoured, and who gets everything. It is absent
	// without that field.
	ConditionShared = "Shared"
	// ConditionRulesMatch says whether each vault in a SecretsCluster's rules exists. It is absent without rules.
	ConditionRulesMatch = "RulesMatch"
	// ConditionAccessValid is present, and false, while a leftover or emptied field of a SecretsCluster grants nothing.
	ConditionAccessValid = "AccessValid"
	// ConditionChangesValid is present, and false, while a SecretsCluster's changes cannot be used.
	ConditionChangesValid = "ChangesValid"
)

// Reasons of a OnePasswordItem's Ready condition. A SecretsCluster has ConnectUnavailable, Unauthorized,
// RateLimited and WriteFailed too.
const (
	ReasonSynced             = "Synced"
	ReasonSourceNotFound     = "SourceNotFound"
	ReasonSourceAmbiguous    = "SourceAmbiguous"
	ReasonSourceNotReady     = "SourceNotReady"
	ReasonConnectUnavailable = "ConnectUnavailable"
	ReasonUnauthorized       = "Unauthorized"
	ReasonVaultNotFound      = "VaultNotFound"
	ReasonVaultNotAllowed    = "VaultNotAllowed"
	ReasonItemNotFound       = "ItemNotFound"
	ReasonFieldNotFound      = "FieldNotFound"
	ReasonFieldAmbiguous     = "FieldAmbiguous"
	ReasonTemplateError      = "TemplateError"
	ReasonInvalidSecret      = "InvalidSecret"
	ReasonSecretConflict     = "SecretConflict"
	ReasonSecretContested    = "SecretContested"
	ReasonWriteFailed        = "WriteFailed"
	ReasonQuotaExceeded      = "QuotaExceeded"
	ReasonRateLimited        = "RateLimited"
	ReasonChangePending      = "ChangePending"
	ReasonTrialPending       = "TrialPending"
	ReasonRolloutHalted      = "RolloutHalted"
	ReasonUndone             = "Undone"
	ReasonInvalidChanges     = "InvalidChanges"
)

// Reasons that only a OnePasswordPush has. It also has most of an item's, and SecretNotFound.
const (
	ReasonWriting       = "Writing"
	ReasonItemConflict  = "ItemConflict"
	ReasonItemEdited    = "ItemEdited"
	ReasonInvalidRecipe = "InvalidRecipe"
	ReasonRotationHeld  = "RotationHeld"
)

// Reasons of a SecretsCluster's conditions.
const (
	ReasonConnected          = "Connected"
	ReasonConnecting         = "Connecting"
	ReasonPodsUnavailable    = "PodsUnavailable"
	ReasonSecretNotFound     = "SecretNotFound"
	ReasonInvalidToken       = "InvalidToken"
	ReasonInvalidCredentials = "InvalidCredentials"
	ReasonInvalidCertificate = "InvalidCertificate"
	ReasonHostNotAllowed     = "HostNotAllowed"
	ReasonResourceConflict   = "ResourceConflict"
	ReasonResourceRefused    = "ResourceRefused"
	ReasonSuspended          = "Suspended"

	ReasonUpstreamUnreachable      = "UpstreamUnreachable"
	ReasonHealthUnknown            = "HealthUnknown"
	ReasonProgressDeadlineExceeded = "ProgressDeadlineExceeded"
	ReasonShared                   = "Shared"
	ReasonInvalidAccess            = "InvalidAccess"
	ReasonNotOperatorNamespace     = "NotOperatorNamespace"
)
