package v1

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// SecretsClusterSpec describes one tenant's connection to 1Password. Every field is optional.
// +kubebuilder:validation:XValidation:rule="!(has(self.connect) && has(self.external))",message="set either connect, for a managed server, or external, for one that runs elsewhere"
// +kubebuilder:validation:XValidation:rule="!has(self.serviceAccount) || !(has(self.connect) || has(self.external))",message="serviceAccount needs no Connect server; remove connect and external"
type SecretsClusterSpec struct {
	// tokenSecretRef names the Secret with the token of Connect or of the service account. The default is the key
	// `token` of `onepassword-token`.
	// +optional
	TokenSecretRef *SecretKeyRef `json:"tokenSecretRef,omitempty"`

	// refreshInterval is how often Connect is asked for changes, from 1s to 24h. The default is the operator's
	// `POLLING_INTERVAL`, or 5s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="write a duration from 1s to 24h, such as 30s or 5m; a day is 24h"
	// +optional
	RefreshInterval *metav1.Duration `json:"refreshInterval,omitempty"`

	// defaultVault is the name or ID that `$(VAULT)` stands for, here and in items and pushes. It may hold `$(NAMESPACE)`,
	// which is the SecretsCluster's own in `vaults` and `writableVaults`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	// +optional
	DefaultVault string `json:"defaultVault,omitempty"`

	// vaults lists the vaults that may be used, by name, ID or glob pattern. The default is every vault that the token
	// sees. Once it is set, write `["*"]` for that.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +listType=atomic
	// +optional
	Vaults []string `json:"vaults,omitempty"`

	// writableVaults lists the vaults that pushes may write to, in the same form, by default none. If `vaults` is set, it must list them
	// too.
	// +kubebuilder:validation:items:MinLength=1
	// +listType=atomic
	// +optional
	WritableVaults []string `json:"writableVaults,omitempty"`

	// shareWith lets other namespaces use this SecretsCluster. It works only in the operator's namespace.
	// +optional
	ShareWith *ShareWith `json:"shareWith,omitempty"`

	// autoRestart restarts workloads when a Secret changes, unless an `operator.1password.io/auto-restart` annotation
	// decides. The default is the operator's `AUTO_RESTART`.
	// +optional
	AutoRestart *bool `json:"autoRestart,omitempty"`

	// changes is the default for the `changes` of the items that read through this SecretsCluster.
	// +optional
	Changes *Changes `json:"changes,omitempty"`

	// suspend stops polling and repairs. The server and all Secrets are kept.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// connect configures the managed Connect server, which is the default. Set at most one of `connect`, `external` and
	// `serviceAccount`.
	// +optional
	Connect *ConnectSpec `json:"connect,omitempty"`

	// external uses a Connect server that runs elsewhere.
	// +optional
	External *ExternalSpec `json:"external,omitempty"`

	// serviceAccount uses a 1Password service account, through a gateway that is deployed instead of Connect.
	// +optional
	ServiceAccount *ServiceAccountSpec `json:"serviceAccount,omitempty"`
}

// ShareWith says which namespaces a SecretsCluster serves, and with what.
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) || has(self.rules)",message="set namespaces, or rules"
// +kubebuilder:validation:XValidation:rule="has(self.rules) || !has(oldSelf.rules) || ![oldSelf, self].all(s, has(s.namespaces) && s.namespaces.exists(n, n.contains('*') || n.contains('?')))",message="without rules, the glob pattern in namespaces would get everything; remove that pattern, or keep rules"
type ShareWith struct {
	// namespaces get everything that the token and `vaults` allow. They are names, or glob patterns with `*` and `?`.
	// Beside `rules`, a pattern grants nothing.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.all(n, n.matches('^[-a-z0-9*?]+$'))",message="write each namespace as an entry of its own, by name or as a glob: [shop, 'team-*']"
	// +listType=atomic
	// +optional
	Namespaces []string `json:"namespaces,omitzero"`

	// rules give namespaces only some vaults and items. A namespace gets all that the rules which match it allow.
	// +kubebuilder:validation:MaxItems=200
	// +kubebuilder:validation:XValidation:rule="size(self.filter(r, !has(r.items))) <= size(oldSelf.filter(o, !(has(o.items)))) || [self.filter(r, !has(r.items) && !(r in oldSelf))].all(added, oldSelf.filter(o, has(o.items) && !(o in self)).all(o, !has(o.vaults) || !added.exists(r, has(r.vaults) && o.vaults[0] in r.vaults)))",message="a rule has lost its items, which would open whole vaults; list the titles, remove the rule, or for all items write items: ['*']"
	// +kubebuilder:validation:XValidation:rule="[size(self.filter(r, has(r.items))) < size(oldSelf.filter(o, has(o.items)))].all(fewer, [self.filter(r, !has(r.items) && !(r in oldSelf))].all(added, oldSelf.filter(o, has(o.items) && !(o in self)).all(o, !added.exists(r, r.namespaces == o.namespaces && (fewer || (has(o.vaults) && has(r.vaults) && r.vaults == o.vaults))))))",message="a rule has lost its items, which would open whole vaults; list the titles, remove the rule, or for all items write items: ['*']"
	// +kubebuilder:validation:XValidation:rule="size(self.filter(r, !has(r.except))) <= size(oldSelf.filter(o, !(has(o.except) && size(o.except) > 0))) || [self.filter(r, !has(r.except) && !(r in oldSelf))].all(added, oldSelf.filter(o, has(o.except) && size(o.except) > 0 && !(o in self)).all(o, !has(o.vaults) || !added.exists(r, has(r.vaults) && o.vaults[0] in r.vaults)))",message="a rule has lost its except, which would let more namespaces in; list them, or for none write except: []"
	// +kubebuilder:validation:XValidation:rule="[size(self.filter(r, has(r.except))) < size(oldSelf.filter(o, has(o.except) && size(o.except) > 0))].all(fewer, [self.filter(r, !has(r.except) && !(r in oldSelf))].all(added, oldSelf.filter(o, has(o.except) && size(o.except) > 0 && !(o in self)).all(o, !added.exists(r, r.namespaces == o.namespaces && (fewer || (has(o.vaults) && has(r.vaults) && r.vaults == o.vaults))))))",message="a rule has lost its except, which would let more namespaces in; list them, or for none write except: []"
	// +listType=atomic
	// +optional
	Rules []AccessRule `json:"rules,omitzero"`
}

// NamespaceSelection picks namespaces by their names.
type NamespaceSelection struct {
	// namespaces are names, or glob patterns with `*` and `?`.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[-a-z0-9*?]+$`
	// +listType=atomic
	// +required
	Namespaces []string `json:"namespaces"`

	// except are names or glob patterns of namespaces to leave out. Once it is set, write `[]` for none.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[-a-z0-9*?]+$`
	// +listType=atomic
	// +optional
	Except []string `json:"except,omitzero"`
}

// NamespaceVariable in a rule's vaults and items stands for the name of each namespace.
const NamespaceVariable = "$(NAMESPACE)"

// VaultVariable in the name of a vault stands for defaultVault.
const VaultVariable = "$(VAULT)"

// AccessRule lets some namespaces use some of what a SecretsCluster allows.
// +kubebuilder:validation:XValidation:rule="has(self.vaults) || has(self.writableVaults) || has(self.environments)",message="set vaults or environments; for all of them, write ['*']"
type AccessRule struct {
	NamespaceSelection `json:",inline"`

	// vaults are those that the namespaces may read, by name, ID or glob pattern. `$(NAMESPACE)` stands for each
	// namespace's name.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=200
	// +listType=atomic
	// +optional
	Vaults []string `json:"vaults,omitempty"`

	// writableVaults are those that their pushes may write to, in the same form. They must be allowed to read them too.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=200
	// +listType=atomic
	// +optional
	WritableVaults []string `json:"writableVaults,omitempty"`

	// items limits the rule to some titles or glob patterns of titles, which may hold `$(NAMESPACE)`. The default is
	// all items. Once it is set, write `["*"]` for that.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=200
	// +listType=atomic
	// +optional
	Items []string `json:"items,omitempty"`

	// environments are the IDs of those of `serviceAccount.environments` that the namespaces may read, or `*` for all.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:Pattern=`^([a-z0-9]{26}|\*)$`
	// +listType=atomic
	// +optional
	Environments []string `json:"environments,omitempty"`
}

// SecretKeyRef points to one key of a Secret in the same namespace.
type SecretKeyRef struct {
	// name is the Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	Name string `json:"name,omitempty"`

	// key is the key in the Secret.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	// +optional
	Key string `json:"key,omitempty"`
}

// ConnectSpec tunes the managed Connect server.
type ConnectSpec struct {
	// credentialsSecretRef names the Secret with the server's credentials file, as JSON or base64-encoded JSON. The
	// default is the key `1password-credentials.json`, or else `op-session`, of `op-credentials`.
	// +optional
	CredentialsSecretRef *SecretKeyRef `json:"credentialsSecretRef,omitempty"`

	// version replaces the tag or digest of Connect's two images. The default comes with the operator, so an upgrade
	// can change it.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`
	// +optional
	Version string `json:"version,omitempty"`

	// replicas is the number of pods, by default 1. More than one adds a PodDisruptionBudget and spreads the pods over
	// nodes and zones.
	// +kubebuilder:validation:Minimum=1
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// api configures the container that answers requests.
	// +optional
	API ContainerSpec `json:"api,omitzero"`

	// sync configures the container that syncs with 1Password.
	// +optional
	Sync ContainerSpec `json:"sync,omitzero"`

	// logLevel is `error`, `info` (the default) or `debug`.
	// +kubebuilder:validation:Enum=error;info;debug
	// +optional
	LogLevel string `json:"logLevel,omitempty"`

	// syncTimeout is how long a request to a new pod waits for its first sync, from 1s to 10m.
	// The default is 10s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('10m')",message="write a duration from 1s to 10m, such as 30s"
	// +optional
	SyncTimeout *metav1.Duration `json:"syncTimeout,omitempty"`

	// env adds environment variables to both containers, such as proxy settings.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="self.all(e, !(e.name in ['OP_SESSION','OP_HTTP_PORT','OP_HTTPS_PORT','OP_BUS_PORT','OP_BUS_PEERS','OP_TLS_CERT_FILE','OP_TLS_KEY_FILE','OP_LOG_LEVEL','OP_SYNC_TIMEOUT','XDG_DATA_HOME']))",message="the operator sets OP_SESSION, XDG_DATA_HOME, OP_LOG_LEVEL, OP_SYNC_TIMEOUT and the port, bus and TLS variables; use credentialsSecretRef, logLevel, syncTimeout or tls"
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`

	// tls serves HTTPS on port 8443 instead of HTTP on 8080.
	// +optional
	TLS *TLSSpec `json:"tls,omitempty"`

	// networkPolicy limits who may reach the server.
	// +optional
	NetworkPolicy NetworkPolicySpec `json:"networkPolicy,omitzero"`

	// pod configures the server's pods.
	// +optional
	Pod PodSpec `json:"pod,omitzero"`
}

// ContainerSpec tunes one of Connect's two containers.
type ContainerSpec struct {
	// image is a full image reference. It overrides `version`.
	// +optional
	Image string `json:"image,omitempty"`

	// resources replaces the default requests (10m of CPU, 64Mi of memory) and limit (256Mi).
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
}

// TLSSpec gives the managed server a certificate.
type TLSSpec struct {
	// secretName names a Secret with `tls.key` and a `tls.crt` for `NAME-connect.NAMESPACE.svc`. The operator trusts
	// its `ca.crt`, or else the certificate itself and the system's CAs.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +required
	SecretName string `json:"secretName"`
}

// NetworkPolicySpec limits who may reach the managed server.
type NetworkPolicySpec struct {
	// enabled allows ingress only from the operator's pods, this namespace and `from`. The default is true.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// from lists more peers to allow.
	// +listType=atomic
	// +optional
	From []networkingv1.NetworkPolicyPeer `json:"from,omitempty"`
}

// PodSpec holds the settings of Connect's pods that a tenant may choose.
type PodSpec struct {
	// labels are added to the pods. The operator's own labels override them.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// annotations are added to the pods.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`

	// nodeSelector limits the pods to nodes with these labels.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// tolerations let the pods run on tainted nodes.
	// +listType=atomic
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// affinity holds the pods' scheduling rules.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`

	// topologySpreadConstraints replaces the default spread over nodes and zones.
	// +listType=atomic
	// +optional
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`

	// priorityClassName is the pods' priority class.
	// +optional
	PriorityClassName string `json:"priorityClassName,omitempty"`

	// imagePullSecrets names the Secrets for pulling the images.
	// +listType=atomic
	// +optional
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// securityContext overrides the defaults field by field. They are `runAsNonRoot`, the `RuntimeDefault` seccomp
	// profile and, except on OpenShift, user, group and `fsGroup` 999.
	// +optional
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`
}

// ExternalSpec points to a Connect server that the operator does not manage.
type ExternalSpec struct {
	// url is the server's address. Its host must match the operator's `--allowed-connect-hosts`.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@ ]+(/[^?# ]*)?$') && isURL(self)",message="write http(s)://HOST[:PORT][/PATH], with no user, password or query"
	// +required
	URL string `json:"url"`

	// caSecretRef names the Secret with the PEM certificates to trust instead of the system's. The default key is
	// `ca.crt`.
	// +kubebuilder:validation:XValidation:rule="has(self.name)",message="name the Secret that holds the CA certificate"
	// +optional
	CASecretRef *SecretKeyRef `json:"caSecretRef,omitempty"`
}

// SecretsClusterStatus is what the operator last saw of a connection.
type SecretsClusterStatus struct {
	// conditions are `Ready`, `ConnectAvailable`, `Authenticated`, `UpstreamAvailable`, and sometimes `Shared`,
	// `RulesMatch`, `AccessValid`, `ChangesValid` and `Stalled`.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// endpoint is the URL at which the operator reaches Connect.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// vaults is the number of vaults that the token sees and `spec.vaults` allows.
	// +optional
	Vaults *int32 `json:"vaults,omitempty"`

	// budget is the service account's use of its daily requests.
	// +optional
	Budget *BudgetStatus `json:"budget,omitempty"`

	// tokenExpiresAt is when the token expires, if it does.
	// +optional
	TokenExpiresAt *metav1.Time `json:"tokenExpiresAt,omitempty"`

	// observedGeneration is the generation that this status describes, or -1 at first.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// SecretsCluster gives its namespace a connection to 1Password: a Connect server deployed there, an external
// one or a service account, and the token to use with it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=opsc,categories=onepassword
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Vaults",type=integer,JSONPath=`.status.vaults`
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.status.endpoint`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Token expires",type=string,JSONPath=`.status.tokenExpiresAt`,priority=1
// +kubebuilder:printcolumn:name="Requests used",type=integer,JSONPath=`.status.budget.used`,priority=1
// +kubebuilder:printcolumn:name="Shared with",type=string,JSONPath=`.status.conditions[?(@.type=="Shared")].message`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 55",message="use a name of at most 55 characters, since the Service NAME-connect may have 63"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z][-a-z0-9]*$')",message="use a name that starts with a letter and has no dots, since the Service is named NAME-connect"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.spec) || !has(oldSelf.spec.vaults) || (has(self.spec) && has(self.spec.vaults))",message="spec has lost its vaults, which would open every vault of the token; list them, or for all write vaults: ['*']"
type SecretsCluster struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec describes the connection. Empty, it deploys Connect from the Secrets op-credentials and
	// onepassword-token.
	// +optional
	Spec SecretsClusterSpec `json:"spec"`

	// status is what the operator last saw of the connection.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status SecretsClusterStatus `json:"status,omitzero"`
}

// SecretsClusterList is a list of SecretsClusters.
// +kubebuilder:object:root=true
type SecretsClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []SecretsCluster `json:"items"`
}

func init() {
	SchemeBuilder.Register(func(s *runtime.Scheme) error {
		s.AddKnownTypes(SchemeGroupVersion, &SecretsCluster{}, &SecretsClusterList{})
		return nil
	})
}
