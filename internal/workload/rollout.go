package workload

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// Staged makes Reloader's annotations an opt-in. Matches means that the Secret has AnnotationReloaderMatch.
	Staged, Matches bool
}

// Decision says whether a workload rolls.
type Decision struct {
	Roll bool
	// NeedsNamespace means that nothing is decided until Settings.Namespace is set. Reading it costs a request.
	NeedsNamespace bool
	// Warning describes a setting that could not be read, and so counts as false.
	Warning string
	// ByReloader means that Reloader's annotations ask for a restart. Unless the operator rolls, Reloader does that.
	ByReloader bool
	// Why says briefly why the workload does not roll, or else is its Caveat.
	Why string
}

// Decide lets the first setting that is set decide. An opt-in that the workload only inherits is skipped, unless
// its kind has InheritsOptIn or its template is a Deployment's.
func Decide(w Workload, s Settings) Decision {
	byReloader, own := w.AsksReloader(s.Item.SecretName(), s.Matches), w.AutoRestart()
	if byReloader && s.Staged && own == "" {
		own = "true"
	} else if !slices.Contains(w.Secrets(), s.Item.SecretName()) && !slices.Contains(w.Secrets(), s.Item.Status.SecretName) && w.ReloadsByName() {
		return Decision{ByReloader: byReloader, Why: "it does not use the Secret"}
	}
	d := decide(w, own, s)
	d.ByReloader = byReloader
	return d
}

// decide takes own for the workload's annotation.
func decide(w Workload, own string, s Settings) Decision {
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
		{w.Kind.Name, w.GetName(), &own, false},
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

func (w Workload) isScaledDown() bool { return w.Kind.Name == "Deployment" && w.Replicas() == 0 }

// DependsOnArgo reports whether nothing can be decided for the workload without the list of Argo Rollouts. A Deployment
// without replicas may hold the template of one, and a change of that would start a canary.
func (w Workload) DependsOnArgo() bool { return w.Kind == ArgoRollout || w.isScaledDown() }

// Caveat says how the workload's restart differs from a rolling update, or returns "".
func (w Workload) Caveat() string {
	var onDelete bool
	switch o := w.Object.(type) {
	case *Rollout:
		if w.Replicas() == 1 {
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
	return slices.Contains(status.PendingRollouts, w.Ref()) && w.GetDeletionTimestamp() == nil && w.DependsOn(status.SecretName)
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
	if rollout, isArgo := w.Object.(*Rollout); isArgo {
		return &rollout.ObjectMeta
	}
	return &w.Template.ObjectMeta
}

// Marks returns the revisions that the workload has last rolled for, by the names of their Secrets.
func (w Workload) Marks() map[string]string {
	marks := map[string]string{}
	for mark := range strings.SplitSeq(w.marked().Annotations[opv1.AnnotationRollout], ",") {
		if secret, revision, found := strings.Cut(mark, "="); found {
			marks[secret] = revision
		}
	}
	return marks
}

// HasRolledFor reports whether the workload names the revision in an item's status.
func (w Workload) HasRolledFor(status *opv1.OnePasswordItemStatus) bool {
	revision, marked := w.Marks()[status.SecretName]
	return marked && revision == status.Revision
}

// RolledSince reports whether the workload has rolled for any Secret's change at or after some time.
func (w Workload) RolledSince(at time.Time) bool {
	for secret := range w.Marks() {
		if w.RolledForSecretSince(secret, at) {
			return true
		}
	}
	return false
}

// RolledForSecretSince does the same for one Secret.
func (w Workload) RolledForSecretSince(secret string, at time.Time) bool {
	revision, marked := w.Marks()[secret]
	return marked && !secretplan.ParseRevision(revision).Time.Before(at)
}

// MarkRolled names the revisions in the items' statuses on the workload, in a way that replaces its pods. The marks of its
// other Secrets stay, since a trial looks for them.
func (w Workload) MarkRolled(statuses []*opv1.OnePasswordItemStatus, now time.Time) {
	revisions := w.Marks()
	maps.DeleteFunc(revisions, func(secret, _ string) bool { return !w.DependsOn(secret) })
	for _, status := range statuses {
		revisions[status.SecretName] = status.Revision
	}
	var marks []string
	for secret, revision := range revisions {
		marks = append(marks, secret+"="+revision)
	}
	slices.Sort(marks)
	metav1.SetMetaDataAnnotation(w.marked(), opv1.AnnotationRollout, strings.Join(marks, ","))
	if rollout, isArgo := w.Object.(*Rollout); isArgo {
		// Pods are dated in whole seconds, and one from earlier in this second must count as older.
		rollout.Spec.RestartAt = now.Add(time.Second).UTC().Format(time.RFC3339)
	}
}

// LastEditor returns the field manager that has last changed the workload's spec, other than the operator.
func (w Workload) LastEditor() string {
	name, latest := "another tool", time.Time{}
	for _, entry := range w.GetManagedFields() {
		ofSpec := entry.Subresource == "" && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:spec"`)
		if ofSpec && entry.Manager != secretplan.FieldManager && entry.Time != nil && !entry.Time.Time.Before(latest) {
			name, latest = fmt.Sprintf("field manager %q", entry.Manager), entry.Time.Time
		}
	}
	return name
}
