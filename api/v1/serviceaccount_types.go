package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ServiceAccountSpec tunes the gateway, which reads from 1Password with a service account.
type ServiceAccountSpec struct {
	// pollInterval is how often the gateway asks 1Password for changes, from 10s to 24h. The default is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('10s') && duration(self) <= duration('24h')",message="write a duration from 10s to 24h, such as 5m; a day is 24h"
	// +optional
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`

	// dailyRequests is the most requests to 1Password in any 24 hours, at least 50. The default is 500, half of what
	// the smallest plans allow an account.
	// +kubebuilder:validation:Minimum=50
	// +optional
	DailyRequests *int32 `json:"dailyRequests,omitempty"`

	// environments are the IDs of up to 50 1Password Environments that items may read. Each one that is in use costs a
	// request in every poll.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	Environments []EnvironmentID `json:"environments,omitempty"`

	// image is the gateway's image. The default is the operator's own.
	// +optional
	Image string `json:"image,omitempty"`

	// resources replaces the default requests (10m of CPU, 128Mi of memory) and limit (384Mi).
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`

	// env adds environment variables, such as `HTTPS_PROXY`.
	// +kubebuilder:validation:MaxItems=100
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`

	// tls serves HTTPS instead of HTTP.
	// +optional
	TLS *TLSSpec `json:"tls,omitempty"`

	// networkPolicy limits who may reach the gateway.
	// +optional
	NetworkPolicy NetworkPolicySpec `json:"networkPolicy,omitzero"`

	// pod configures the gateway's pod.
	// +optional
	Pod PodSpec `json:"pod,omitzero"`
}

// BudgetStatus is what the gateway last said of its requests to 1Password.
type BudgetStatus struct {
	// used is the number of requests in the last 24 hours.
	// +required
	Used int32 `json:"used"`

	// dailyRequests is the limit for `used`.
	// +required
	DailyRequests int32 `json:"dailyRequests"`

	// pollInterval is the current time between polls.
	// +required
	PollInterval metav1.Duration `json:"pollInterval"`

	// hours splits `used` into `HOUR=REQUESTS`, with hours counted from 1970. A new pod continues from it.
	// +optional
	Hours string `json:"hours,omitempty"`
}
