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

	// firstIn lists the namespaces in which a staged change is tried, by name or glob pattern. All others that the
	// SecretsCluster serves wait for that trial, and share its result. It works only on a shared SecretsCluster.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[-a-z0-9*?]+$`
	// +listType=atomic
	// +optional
	FirstIn []string `json:"firstIn,omitempty"`

	// soak is how long the first workload must stay healthy before the others restart. The default is 30s.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self == 0 : self.matches('^(0|([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4})$')",message="write 0, or a duration in h, m or s, such as 30s or 1h30m; a day is 24h"
	// +optional
	Soak *Duration `json:"soak,omitempty"`

	// timeout is how long the first workload may go without progress before it has failed. The default is 5m.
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

	// keepPrevious is how long the previous data is kept after a change. The default is 24h.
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

	// dueAt is when its delay and windows let it through, so that it only waits for a trial.
	// +optional
	DueAt metav1.MicroTime `json:"dueAt,omitzero"`

	// refreshed is true if a refresh has let it skip its delay and windows.
	// +optional
	Refreshed bool `json:"refreshed,omitempty"`

	// fields are those that it changes.
	// +listType=atomic
	// +optional
	Fields []ChangedField `json:"fields,omitempty"`

	// waitsFor describes the trial that it waits for.
	// +optional
	WaitsFor string `json:"waitsFor,omitempty"`
}

// ChangedField is a field of a 1Password item that changes a key of the Secret.
type ChangedField struct {
	// key is the Secret's. Without one, any may have changed.
	// +optional
	Key string `json:"key,omitempty"`

	// itemID is that of the 1Password item. Without one, the change comes from the spec.
	// +optional
	ItemID string `json:"itemID,omitempty"`

	// field is the ID of the field, if that is known.
	// +optional
	Field string `json:"field,omitempty"`
}

// UndoneEdit is an edit of a 1Password item that an undo has taken back.
type UndoneEdit struct {
	// itemID is that of the 1Password item. Without one, it was a change of the spec.
	// +optional
	ItemID string `json:"itemID,omitempty"`

	// from is the item's version before the edit.
	// +optional
	From int64 `json:"from,omitempty"`

	// to is its version after the edit.
	// +optional
	To int64 `json:"to,omitempty"`

	// fields are the IDs of the fields that it has changed. Without any, they are not known.
	// +listType=atomic
	// +optional
	Fields []string `json:"fields,omitempty"`

	// keys are those of the Secret that stay as they were. Without any, all do.
	// +listType=atomic
	// +optional
	Keys []string `json:"keys,omitempty"`

	// at is when it was undone, or when that has ended.
	At metav1.MicroTime `json:"at"`

	// automatic is true if a workload has failed with it. It is then undone only in items with the strategy `Staged`.
	// +optional
	Automatic bool `json:"automatic,omitempty"`
}

// StagedWorkload is a workload as it was before it restarted for a staged change.
type StagedWorkload struct {
	WorkloadRef `json:",inline"`

	// generation is the one that the workload had.
	Generation int64 `json:"generation"`

	// available is how many available pods it had.
	// +optional
	Available int32 `json:"available,omitempty"`
}

// StagedChange is a change that not all workloads may restart for yet.
type StagedChange struct {
	// first is the workload that tries this Secret's data at present.
	// +optional
	First StagedWorkload `json:"first,omitzero"`

	// waitsFor describes the trial that the change waits for while it has no first workload.
	// +optional
	WaitsFor string `json:"waitsFor,omitempty"`

	// fields are the changed fields that no workload has proven yet.
	// +listType=atomic
	// +optional
	Fields []ChangedField `json:"fields,omitempty"`

	// waiting are the workloads that wait for it.
	// +listType=atomic
	// +optional
	Waiting []StagedWorkload `json:"waiting,omitempty"`

	// keys are read in place of `fields` where an earlier release has stored the change.
	// +listType=atomic
	// +optional
	Keys []string `json:"keys,omitempty"`

	// revision is the Secret's revision that the first workload restarts for.
	// +optional
	Revision string `json:"revision,omitempty"`

	// templateHash sums up its pod template as that was, or is -1 if another rollout was under way.
	// +optional
	TemplateHash int32 `json:"templateHash,omitempty"`

	// othersMissing is how many pods the workloads with the old data lacked then.
	// +optional
	OthersMissing int32 `json:"othersMissing,omitempty"`

	// replaced is the most replaced pods that the first workload has had available.
	// +optional
	Replaced int32 `json:"replaced,omitempty"`

	// progressAt is when it last made progress.
	// +optional
	ProgressAt metav1.MicroTime `json:"progressAt,omitzero"`

	// cause says what was seen when it failed.
	// +optional
	Cause string `json:"cause,omitempty"`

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

	// earlierEditWorked is true if some of its pods have worked with an unproven edit that this one has replaced.
	// +optional
	EarlierEditWorked bool `json:"earlierEditWorked,omitempty"`

	// failed is true while it counts as failed.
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

	// from are the versions that those items had before.
	// +listType=atomic
	// +optional
	From []ItemVersion `json:"from,omitempty"`

	// fields are those that the edits have changed.
	// +listType=atomic
	// +optional
	Fields []ChangedField `json:"fields,omitempty"`

	// behind are the workloads that had yet to restart for it.
	// +listType=atomic
	// +optional
	Behind []WorkloadRef `json:"behind,omitempty"`

	// undoneFor is the workload, as KIND/NAME, whose failure has caused an undo.
	// +optional
	UndoneFor string `json:"undoneFor,omitempty"`

	// cause says what was seen of that workload.
	// +optional
	Cause string `json:"cause,omitempty"`

	// notRecovered is true while that workload fails with the previous data too.
	// +optional
	NotRecovered bool `json:"notRecovered,omitempty"`
}
