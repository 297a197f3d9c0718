package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"

	"github.com/secretscluster/operator/internal/secretplan"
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
	// Why says briefly why the workload does not roll, or else is its Caveat.
	Why string
}

// Decide lets the first setting that is set decide. An opt-in that the workload only inherits is skipped, unless
// its kind has InheritsOptIn or its template is a Deployment's.
func Decide(w Workload, s Settings) Decision {
	if w.Kind.Restart == NoRestart {
		return Decision{Why: "its next job reads the new data"}
	}
	if w.TemplateFor != "" && w.isScaledDown() {
		return Decision{Why: "it only holds the template of Rollout/" + w.TemplateFor}
	}
	ofCluster := ""
	if s.Cluster != nil {
		ofCluster = strconv.FormatBool(*s.Cluster)
	}
	const optIn = "annotate it with " + opv1.AnnotationAutoRestart + "=true"
	why := "it has not opted in; " + optIn
	for _, setting := range []struct {
		kind, name string
		value      *string
		inherited  bool
	}{
		{opv1.KindOnePasswordItem, s.Item.Name, new(s.Item.Annotations[opv1.AnnotationAutoRestart]), true},
		{w.Kind.Name, w.GetName(), new(w.AutoRestart()), false},
		{"Namespace", s.Item.Namespace, s.Namespace, true},
		// Its opt-in is older than the support for Argo Rollouts, and must not start to restart them.
		{kind: opv1.KindSecretsCluster, value: &ofCluster, inherited: w.Kind == ArgoRollout},
		{value: new(strconv.FormatBool(s.Default)), inherited: true},
	} {
		if setting.value == nil {
			return Decision{NeedsNamespace: true}
		}
		yes, warning := ParseAutoRestart(fmt.Sprintf("%s %q", setting.kind, setting.name), *setting.value)
		switch {
		case yes && (!setting.inherited || w.Kind.InheritsOptIn || w.TemplateOf != nil):
			return Decision{Roll: true, Why: w.Caveat()}
		case yes:
			why = "its kind does not inherit that opt-in; " + optIn
		case *setting.value != "" && setting.kind != "":
			return Decision{Warning: warning, Why: "auto-restart is off on the " + setting.kind}
		}
	}
	return Decision{Why: why}
}

func (w Workload) isScaledDown() bool {
	deployment, ok := w.Object.(*appsv1.Deployment)
	return ok && ptr.Deref(deployment.Spec.Replicas, 1) == 0
}

// DependsOnArgo reports whether nothing can be decided for the workload without the list of Argo Rollouts. A Deployment
// without replicas may hold the template of one, and a change of that would start a canary.
func (w Workload) DependsOnArgo() bool { return w.Kind == ArgoRollout || w.isScaledDown() }

// Caveat says how the workload's restart differs from a rolling update, or returns "".
func (w Workload) Caveat() string {
	var onDelete bool
	switch o := w.Object.(type) {
	case *Rollout:
		if ptr.Deref(o.Spec.Replicas, 1) == 1 {
			return "with downtime, since Argo evicts its only pod before it starts another"
		}
	case *appsv1.Deployment:
		if o.Spec.Paused {
			return "once it is resumed"
		}
	case *appsv1.StatefulSet:
		onDelete = o.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	case *appsv1.DaemonSet:
		onDelete = o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	}
	if onDelete {
		return "as you delete its pods, since its strategy is OnDelete"
	}
	return ""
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

// Mark is how a pod template records that it has rolled for a revision of a Secret.
func Mark(status *opv1.OnePasswordItemStatus) string {
	return status.SecretName + "=" + status.Revision
}

// marked returns the metadata that holds the workload's marks.
func (w Workload) marked() *metav1.ObjectMeta {
	if w.Kind.Restart == SetRestartAt {
		return &w.Object.(*Rollout).ObjectMeta
	}
	return &w.Template.ObjectMeta
}

// HasRolledFor reports whether the workload names the revision in an item's status.
func (w Workload) HasRolledFor(status *opv1.OnePasswordItemStatus) bool {
	return slices.Contains(strings.Split(w.marked().Annotations[opv1.AnnotationRollout], ","), Mark(status))
}

// RolledSince reports whether the workload has rolled for any Secret's change at or after some time.
func (w Workload) RolledSince(at time.Time) bool {
	return slices.ContainsFunc(strings.Split(w.marked().Annotations[opv1.AnnotationRollout], ","), func(mark string) bool {
		_, revision, _ := strings.Cut(mark, "=")
		return !secretplan.ParseRevision(revision).Time.Before(at)
	})
}

// MarkRolled names the revisions in the items' statuses on the workload, in a way that replaces its pods.
func (w Workload) MarkRolled(statuses []*opv1.OnePasswordItemStatus, now time.Time) {
	marks := make([]string, len(statuses))
	for i, status := range statuses {
		marks[i] = Mark(status)
	}
	slices.Sort(marks)
	metav1.SetMetaDataAnnotation(w.marked(), opv1.AnnotationRollout, strings.Join(marks, ","))
	if w.Kind.Restart == SetRestartAt {
		// Pods are dated in whole seconds, and one from earlier in this second must count as older.
		w.Object.(*Rollout).Spec.RestartAt = now.Add(time.Second).UTC().Format(time.RFC3339)
	}
}
