package pushplan

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// This file finds a consumer in this cluster that may still have the value which a rotation would push out. That is one
// which may not have the present value.

// Consumers reads the cluster. The later methods may cost a request, and are called only where they decide.
type Consumers interface {
	// Readers returns the OnePasswordItems of the push's namespace, and their copies.
	Readers() []*opv1.OnePasswordItem
	// Workloads returns those that use a reader's Secret. complete is false if Argo Rollouts may be missing.
	Workloads(reader *opv1.OnePasswordItem) (all []workload.Workload, complete bool)
	// PodsSince returns a time before which no pod has started, going by the history of a workload's templates.
	PodsSince(w workload.Workload) time.Time
	// Data returns that of a reader's Secret.
	Data(reader *opv1.OnePasswordItem) map[string][]byte
}

// lag describes such a consumer and how to go on, or returns "".
func (p *planner) lag(g generated, current bool) string {
	if g.PreviousField != "" && (g.previous.Value == "" || g.previous.Value == g.field.Value) {
		// The first rotation pushes nothing out.
		return ""
	}
	version, since := p.Item.Version, p.Now
	if current {
		version, since = min(version, g.last.version), g.last.at
	}
	var readers []*opv1.OnePasswordItem
	for _, reader := range p.Consumers.Readers() {
		written := secretplan.Record{Versions: reader.Status.Items}
		if !written.Holds(p.Item) {
			continue
		}
		behind := written.VersionOf(p.Item) > 0 && written.VersionOf(p.Item) < version
		if why := p.lagOfSecret(g, reader, behind); why != "" {
			return fmt.Sprintf("OnePasswordItem %q%s %s", reader.Name, p.elsewhere(reader), why)
		}
		readers = append(readers, reader)
	}
	if g.PreviousField == "" && g.last.previous == g.last.sum {
		// No other value is known to have existed.
		return ""
	}
	for _, reader := range readers {
		if why := p.lagOfWorkloads(g, reader, since); why != "" {
			return why
		}
	}
	return ""
}

func (p *planner) elsewhere(reader *opv1.OnePasswordItem) string {
	if reader.Namespace == p.push.Namespace {
		return ""
	}
	return fmt.Sprintf(" in namespace %q", reader.Namespace)
}

func (p *planner) lagOfSecret(g generated, reader *opv1.OnePasswordItem, behind bool) string {
	ask := fmt.Sprintf("; see what it needs with: kubectl onepassword why -n %s opi/%s", reader.Namespace, reader.Name)
	if reader.Namespace != p.push.Namespace {
		ask += ". To go on without that namespace, add it to copyTo.except"
	}
	retained := ptr.Deref(reader.Status.Copies, opv1.CopiesStatus{}).Retained
	switch state := change.StateOf(&reader.Status); {
	case reader.Status.Copies != nil && reader.Status.ObservedGeneration != reader.Generation:
		return "has an edit that its copies have yet to follow"
	case len(retained) > 0:
		return fmt.Sprintf("no longer keeps its Secrets in the namespaces %s up to date; correct spec.copyTo, "+
			"add them to copyTo.except, or delete those Secrets", failure.Names(retained))
	case reader.WritePolicy() == opv1.WritePolicyCreateOnce:
		if behind && len(p.keysWith(g, reader, g.previous.Value)) > 0 {
			return "has writePolicy CreateOnce; delete its Secret to have that created again, or use another policy"
		}
	case state.Failed(), state == change.Pending && behind:
		return "has a change that is " + string(state) + ask
	case behind:
		return "has not synced the present value" + ask
	case reader.Status.Staged != nil:
		return "has a change that is staged, and may yet be undone" + ask
	}
	return ""
}

// lagOfWorkloads is for a reader whose Secret has the present value, which 1Password has had since some time.
func (p *planner) lagOfWorkloads(g generated, reader *opv1.OnePasswordItem, since time.Time) string {
	revision := secretplan.ParseRevision(reader.Status.Revision)
	if revision.Count == 1 && (revision.Time.Before(since) || g.PreviousField == "") {
		// The Secret has never changed, so it has no part in the last rotation.
		return ""
	}
	all, complete := p.Consumers.Workloads(reader)
	if !complete {
		return fmt.Sprintf("the Argo Rollouts of namespace %q cannot be listed; check the operator's role", reader.Namespace)
	}
	for _, w := range all {
		use, atStart := w.UseAtStart(reader.SecretName())
		if !atStart || w.HasNoPods() || p.hasRestarted(reader, w, since) {
			continue
		}
		takes := func(key string) bool { return len(use.Keys) == 0 || slices.Contains(use.Keys, key) }
		if slices.ContainsFunc(p.keysWith(g, reader, g.field.Value, g.previous.Value), takes) {
			return p.explainPods(reader, w)
		}
	}
	return ""
}

// hasRestarted reports whether all of a workload's pods have started after the Secret got the present value.
func (p *planner) hasRestarted(reader *opv1.OnePasswordItem, w workload.Workload, since time.Time) bool {
	revision := secretplan.ParseRevision(reader.Status.Revision)
	after := func(podsSince time.Time) bool {
		switch {
		case !podsSince.Before(revision.Time):
			return true
		case podsSince.Before(since):
			return false
		case revision.Count == 1:
			// Its pods have waited for the Secret.
			return true
		}
		// The last change may be of other keys.
		return !w.HasOlderPods() && w.RolledForSecretSince(reader.SecretName(), since)
	}
	if w.Awaits(&reader.Status) {
		return false
	}
	// Kubernetes dates objects in whole seconds, and a tool such as Reloader acts within the second of the change.
	return after(w.PodsSince()) || after(p.Consumers.PodsSince(w).Add(time.Second-time.Nanosecond))
}

func (p *planner) explainPods(reader *opv1.OnePasswordItem, w workload.Workload) string {
	name := w.Key() + p.elsewhere(reader)
	if w.Awaits(&reader.Status) || w.HasOlderPods() {
		when := "as its rollout goes on"
		if w.Kind != workload.ArgoRollout && w.Caveat() != "" {
			when = w.Caveat()
		}
		return fmt.Sprintf("of %s, which still has older pods; the rotation follows when they are replaced, %s", name, when)
	}
	restart := fmt.Sprintf("kubectl -n %s rollout restart %s", reader.Namespace, strings.ToLower(w.Key()))
	if w.Kind == workload.ArgoRollout {
		restart = fmt.Sprintf("kubectl argo rollouts restart -n %s %s", reader.Namespace, w.GetName())
	}
	return fmt.Sprintf("%s has not restarted since Secret %q changed. To have it restart by itself in future, annotate it "+
		"with %s=true. Restart it now with: %s", name, reader.SecretName(), opv1.AnnotationAutoRestart, restart)
}

// readsManyFields matches the templates that can use a field without naming it.
var readsManyFields = regexp.MustCompile(`\b(range|values|(mustT|t)o\w*(Json|Yaml))\b`)

// keysWith returns the keys of a reader's Secret that have one of some values, or that may have been made from the field.
func (p *planner) keysWith(g generated, reader *opv1.OnePasswordItem, values ...string) (keys []string) {
	templates := ptr.Deref(reader.Spec.Template, opv1.SecretTemplate{}).Data
	transforms := slices.ContainsFunc(reader.Spec.From, func(from opv1.ItemSource) bool {
		return from.Decode != "" || (len(from.Rename) > 0 && len(templates) > 0)
	})
	for key, data := range p.Consumers.Data(reader) {
		has := func(value string) bool { return value != "" && bytes.Contains(data, []byte(value)) }
		text := templates[key]
		namesField := strings.Contains(strings.ToLower(text), strings.ToLower(g.label))
		if transforms || namesField || readsManyFields.MatchString(text) || slices.ContainsFunc(values, has) {
			keys = append(keys, key)
		}
	}
	return keys
}
