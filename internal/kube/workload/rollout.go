package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// Settings are the settings outside a workload that decide whether it rolls for one item's Secret.
type Settings struct {
	Item *opv1.OnePasswordItem
	// Namespace is the Namespace's auto-restart annotation, or nil if that has not been read.
	Namespace *string
	// Cluster is the SecretsCluster's autoRestart, and Default the operator's AUTO_RESTART.
	Cluster *bool
	Default bool
}

// Decision says whether a workload rolls.
type Decision struct {
	Roll bool
	// NeedsNamespace means that nothing is decided until Settings.Namespace is set. Reading it costs a request.
	NeedsNamespace bool
	// Warning describes a setting that could not be read, and so counts as false.
	Warning string
}

// Decide lets the first setting that is set decide. An opt-in that the workload only inherits is skipped,
// unless its kind has InheritsOptIn.
func Decide(w Workload, s Settings) Decision {
	if w.Kind.Restart == NoRestart {
		return Decision{}
	}
	ofCluster := ""
	if s.Cluster != nil {
		ofCluster = strconv.FormatBool(*s.Cluster)
	}
	for _, setting := range []struct {
		kind, name string
		value      *string
		inherited  bool
	}{
		{opv1.KindOnePasswordItem, s.Item.Name, new(s.Item.Annotations[opv1.AnnotationAutoRestart]), true},
		{w.Kind.Name, w.GetName(), new(w.AutoRestart()), false},
		{"Namespace", s.Item.Namespace, s.Namespace, true},
		{value: &ofCluster},
		{value: new(strconv.FormatBool(s.Default)), inherited: true},
	} {
		if setting.value == nil {
			return Decision{NeedsNamespace: true}
		}
		yes, warning := ParseAutoRestart(fmt.Sprintf("%s %q", setting.kind, setting.name), *setting.value)
		if *setting.value != "" && (!yes || !setting.inherited || w.Kind.InheritsOptIn) {
			return Decision{Roll: yes, Warning: warning}
		}
	}
	return Decision{}
}

// Awaits reports whether an item's status lists a rollout of this very workload, which still uses the Secret.
func (w Workload) Awaits(status *opv1.OnePasswordItemStatus) bool {
	return slices.Contains(status.PendingRollouts, w.Ref()) && w.GetDeletionTimestamp() == nil && slices.Contains(w.Secrets(), status.SecretName)
}

// ParseAutoRestart reads a Go boolean in any letter case. Other text, unless empty, gets a warning.
func ParseAutoRestart(place, text string) (yes bool, warning string) {
	yes, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil && text != "" {
		return false, fmt.Sprintf("the annotation %s of %s is %.40q, which counts as false; write true or false",
			opv1.AnnotationAutoRestart, place, text)
	}
	return yes, ""
}

// mark is how a pod template records that it has rolled for a revision of a Secret.
func mark(status *opv1.OnePasswordItemStatus) string {
	return status.SecretName + "=" + status.Revision
}

// HasRolledFor reports whether the pod template names the revision in an item's status.
func (w Workload) HasRolledFor(status *opv1.OnePasswordItemStatus) bool {
	return slices.Contains(strings.Split(w.Template.Annotations[opv1.AnnotationRollout], ","), mark(status))
}

// MarkRolled names the revisions in the items' statuses on the pod template, which rolls the pods.
func (w Workload) MarkRolled(statuses []*opv1.OnePasswordItemStatus) {
	marks := make([]string, len(statuses))
	for i, status := range statuses {
		marks[i] = mark(status)
	}
	slices.Sort(marks)
	metav1.SetMetaDataAnnotation(&w.Template.ObjectMeta, opv1.AnnotationRollout, strings.Join(marks, ","))
}
