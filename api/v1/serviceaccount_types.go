package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ServiceAccountSpec tunes the gateway, which reads from 1Password with a service account.
type ServiceAccountSpec struct {
	// pollInterval is how often the gateway asks 1Password for changes, from 10s to 24h. The default is 5m. It is
	// stretched if dailyRequests would not last.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('10s') && duration(self) <= duration('24h')",message="write a duration from 10s to 24h, such as 5m"
	// +optional
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`

	// dailyRequests is the most HTTP requests that the gateway makes to 1Password in any 24 hours. The default is 500,
	// which is half of what the smallest plans allow a whole account.
	// +kubebuilder:validation:Minimum=50
	// +optional
	DailyRequests *int32 `json:"dailyRequests,omitempty"`

	// image is a full image reference. The default is the operator's own image.
	// +optional
	Image string `json:"image,omitempty"`

	// resources replaces the default, which requests 10m of CPU and 128Mi of memory and limits memory to 384Mi.
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`

	// env adds environment variables to the gateway, such as proxy settings.
	// +kubebuilder:validation:MaxItems=100
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`

	// tls makes the gateway speak HTTPS on port 8443 instead of HTTP on 8080.
	// +optional
	TLS *TLSSpec `json:"tls,omitempty"`

	// networkPolicy limits who may reach the gateway.
	// +optional
	NetworkPolicy NetworkPolicySpec `json:"networkPolicy,omitzero"`

	// pod sets metadata, placement and identity of the gateway's pod.
	// +optional
	Pod PodSpec `json:"pod,omitzero"`
}

// BudgetStatus is what the gateway last said of its requests to 1Password.
type BudgetStatus struct {
	// used counts the requests of the last 24 hours.
	// +required
	Used int32 `json:"used"`

	// dailyRequests is the limit for used.
	// +required
	DailyRequests int32 `json:"dailyRequests"`

	// pollInterval is the present time between polls. It is longer than the spec's where the budget would not last.
	// +required
	PollInterval metav1.Duration `json:"pollInterval"`
}
