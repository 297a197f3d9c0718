package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Changes controls when a change of data is written, how workloads restart for it, and how it is undone.
type Changes struct {
	// delay holds a change back until its 1Password items have been unchanged for this long. The default is 0.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self == 0 : self.matches('^(0|([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4})$')",message="write 0, or a duration in h, m or s, such as 30s or 1h30m; a day is 24h"
	// +optional
	Delay *Duration `json:"delay,omitempty"`

	// windows lists the times at which changes from 1Password are written. The default, and an empty list, allow any time.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Windows []Window `json:"windows,omitzero"`

	// strategy is `AllAtOnce` (the default), or `Staged` to restart one workload first.
	// +kubebuilder:validation:Enum=AllAtOnce;Staged
	// +optional
	Strategy ChangeStrategy `json:"strategy,omitempty"`

	// soak is how long the first workload must stay healthy before the others restart. The default is 30s.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self == 0 : self.matches('^(0|([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4})$')",message="write 0, or a duration in h, m or s, such as 30s or 1h30m; a day is 24h"
	// +optional
	Soak *Duration `json:"soak,omitempty"`

	// timeout is how long the first workload may take to become healthy. The default is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s')",message="write a duration of at least 1s in h, m or s, such as 90s or 5m; a day is 24h"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// onFailure says what happens if the first workload fails. `Halt` restarts no other, and `Undo` (the default) also
	// restores the previous data.
	// +kubebuilder:validation:Enum=Undo;Halt
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`

	// keepPrevious is how long the previous data is kept after a change. The default is 24h if the change restarts a
	// workload, and otherwise 0.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self == 0 : self.matches('^(0|([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4})$')",message="write 0, or a duration in h, m or s, such as 24h for a day or 168h for a week"
	// +optional
	KeepPrevious *Duration `json:"keepPrevious,omitempty"`
}

// Duration is a metav1.Duration that may also be written as the number 0.
type Duration struct {
	metav1.Duration `json:",inline"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(text []byte) error {
	if string(text) == "0" {
		*d = Duration{}
		return nil
	}
	return d.Duration.UnmarshalJSON(text)
}

// Window is a recurring period in which changes are written.
type Window struct {
	// schedule says when the window opens, in cron syntax as for a CronJob.
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:XValidation:rule="self.matches('^\\\\s*(@[A-Za-z]+|[^\\\\s=]+(\\\\s+\\\\S+){4})\\\\s*$')",message="write five fields, for minute, hour, day of month, month and day of week, such as \"0 2 * * 1-5\"; a zone goes under timeZone"
	// +required
	Schedule string `json:"schedule"`

	// duration is how long the window stays open, at least 1m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1m')",message="write a duration of at least 1m in h, m or s, such as 30m or 2h; a day is 24h"
	// +required
	Duration metav1.Duration `json:"duration"`

	// timeZone is the schedule's IANA time zone, such as `Europe/Berlin`. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// ChangeStrategy says in which order workloads restart.
type ChangeStrategy string

// The strategies.
const (
	StrategyAllAtOnce ChangeStrategy = "AllAtOnce"
	StrategyStaged    ChangeStrategy = "Staged"
)

// FailurePolicy says what happens when the first workload of a staged change fails.
type FailurePolicy string

// The failure policies.
const (
	OnFailureUndo FailurePolicy = "Undo"
	OnFailureHalt FailurePolicy = "Halt"
)

// KeyChanges names the keys in which a Secret's data differs from what it was.
type KeyChanges struct {
	// added are the new keys.
	// +listType=atomic
	// +optional
	Added []string `json:"added,omitempty"`

	// changed are the keys with a new value.
	// +listType=atomic
	// +optional
	Changed []string `json:"changed,omitempty"`

	// removed are the keys that are gone.
	// +listType=atomic
	// +optional
	Removed []string `json:"removed,omitempty"`
}

// All returns the keys in order, or none for nil.
func (k *KeyChanges) All() []string {
	if k == nil {
		return nil
	}
	return slices.Sorted(slices.Values(slices.Concat(k.Added, k.Changed, k.Removed)))
}

// PendingChange is a change from 1Password that is held back.
type PendingChange struct {
	// items are the versions of the 1Password items that it comes from.
	// +listType=atomic
	// +optional
	Items []ItemVersion `json:"items,omitempty"`

	// dataDigest is the digest of its data.
	DataDigest string `json:"dataDigest"`

	// since is when the operator first saw those versions.
	Since metav1.MicroTime `json:"since"`
}

// StagedWorkload is a workload as it was before it restarted for a staged change.
type StagedWorkload struct {
	WorkloadRef `json:",inline"`

	// generation is the one that the workload had.
	Generation int64 `json:"generation"`
}

// StagedChange is a change that not all workloads may restart for yet.
type StagedChange struct {
	// first is the workload that tries the change.
	First StagedWorkload `json:"first"`

	// waiting are the workloads that wait for it.
	// +listType=atomic
	// +optional
	Waiting []StagedWorkload `json:"waiting,omitempty"`

	// keys are the changed keys that no workload has proven yet. Without any, they are not known, and "*" stands for
	// those that no workload names.
	// +listType=atomic
	// +optional
	Keys []string `json:"keys,omitempty"`

	// chosenAt is when the first workload became due for its restart.
	// +optional
	ChosenAt metav1.MicroTime `json:"chosenAt,omitzero"`

	// overdue is true while that restart has not happened within the timeout.
	// +optional
	Overdue bool `json:"overdue,omitempty"`

	// startedAt is when the first workload was restarted.
	// +optional
	StartedAt metav1.MicroTime `json:"startedAt,omitzero"`

	// healthySince is when it became healthy.
	// +optional
	HealthySince metav1.MicroTime `json:"healthySince,omitzero"`

	// healthyGeneration is the generation in which it was last seen healthy.
	// +optional
	HealthyGeneration int64 `json:"healthyGeneration,omitempty"`

	// failed is true once it has missed its timeout, or has not stayed healthy.
	// +optional
	Failed bool `json:"failed,omitempty"`
}

// IsHalted reports whether a staged change, which may be nil, does not go on.
func (s *StagedChange) IsHalted() bool { return s != nil && (s.Failed || s.Overdue) }

// PreviousData describes the data that an undo restores.
type PreviousData struct {
	// secretName is the Secret that holds it.
	SecretName string `json:"secretName"`

	// replacedAt is when it was replaced.
	ReplacedAt metav1.MicroTime `json:"replacedAt"`

	// keys are those that have changed since. Without any, they are not known.
	// +listType=atomic
	// +optional
	Keys []string `json:"keys,omitempty"`

	// edits are the versions of 1Password items that have replaced it.
	// +listType=atomic
	// +optional
	Edits []ItemVersion `json:"edits,omitempty"`

	// behind are the workloads that had yet to restart for it.
	// +listType=atomic
	// +optional
	Behind []WorkloadRef `json:"behind,omitempty"`

	// undoneFor is the workload, as KIND/NAME, whose failure has caused an undo.
	// +optional
	UndoneFor string `json:"undoneFor,omitempty"`
}
