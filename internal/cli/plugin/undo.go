package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// undoing is what an undo does to one item.
type undoing struct {
	Namespace string `json:"namespace"`
	Item      string `json:"item"`
	Secret    string `json:"secret"`
	// Result is planned, undone, skipped or failed.
	Result string `json:"result"`
	// Keys get their previous values, and Restarts are the workloads that restart. Without Keys, any may change.
	Keys     []string `json:"keys,omitempty"`
	Restarts []string `json:"restarts,omitempty"`
	Message  string   `json:"message"`

	item *opv1.OnePasswordItem
	// ofPending means that the change has not been written.
	ofPending bool
}

const planned, undone, skipped, failed = "planned", "undone", "skipped", "failed"

func (p *plugin) undo() *cobra.Command {
	items := ownKinds[1:2]
	command := &cobra.Command{
		Use: "undo (opi/NAME... | op://VAULT/ITEM [-A])", Short: "Restore the previous data of Secrets, and restart the workloads that have the new data",
		Long: "Restore the previous data of an item's Secret, and restart the workloads that have the new data. The operator then\n" +
			"takes the same edit back in the namespace's other items. The keys stay as they were until the value in 1Password\n" +
			"changes again, or until a refresh. With op://, it takes back the latest edit of that 1Password item, and exits\n" +
			"with 0 only if no item keeps that edit.",
		Example: "  kubectl onepassword undo opi/db\n  kubectl onepassword undo op://Prod/Postgres -A --dry-run",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: p.complete(items),
	}
	s := p.selection(command)
	s.withCopies = true
	dryRun := command.Flags().Bool("dry-run", false, "Only show what would be done.")
	timeout := timeoutFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		cluster, objects, err := s.objects(ctx, items, args)
		if err == nil && s.usage != nil && s.usage.wanted.Item == "" {
			err = errors.New("name the item whose edit was wrong, as op://VAULT/ITEM")
		}
		all := make([]*undoing, len(objects))
		for i := 0; i < len(objects) && err == nil; i++ {
			all[i], err = planUndo(ctx, cluster, objects[i].(*opv1.OnePasswordItem), s.usage)
		}
		if err != nil {
			return err
		}
		arrived := firstArrival(all)
		if !*dryRun {
			err = carryOutUndo(ctx, cluster, all, *timeout)
		}
		if err == nil && s.usage != nil {
			err = markKeepers(ctx, cluster, all, arrived)
		}
		if err != nil {
			return err
		}
		err = printRows(p, all, "NAMESPACE NAME RESULT DETAIL", func(u *undoing) []string {
			return []string{u.Namespace, "onepassworditem/" + u.Item, u.Result, u.Message}
		})
		anyDone := slices.ContainsFunc(all, func(u *undoing) bool { return u.Result == planned || u.Result == undone })
		return cmp.Or(err, findingIf(!anyDone || slices.ContainsFunc(all, func(u *undoing) bool { return u.Result == failed })))
	}
	return command
}

// planUndo says what the operator will do. edited is set where a 1Password item was named.
func planUndo(ctx context.Context, cluster *liveCluster, item *opv1.OnePasswordItem, edited *usage) (*undoing, error) {
	status := &item.Status
	u := &undoing{Namespace: item.Namespace, Item: item.Name, Secret: item.SecretName(), Result: skipped, item: item}
	isLast := change.CanUndo(status) && (edited == nil || edited.madeLastChange(ctx, item))
	isHeld := status.PendingChange != nil && status.Staged == nil
	switch {
	case isHeld && edited != nil && edited.isPending(ctx, item),
		isHeld && edited == nil && !status.PendingChange.DueAt.IsZero():
		u.Result, u.ofPending, u.Message = planned, true, "the change is held back, and is not going to be written"
	case status.Undone != "" && !isLast:
		u.Result, u.Message = undone, "its last change is undone already"
	case isHeld && edited == nil:
		u.Message = "the latest change is held back and has not been written; to keep it from that, name its 1Password item " +
			"as op://VAULT/ITEM. To undo the change before it, run: " + failure.AnnotateCommand("opi", item, opv1.AnnotationUndo)
	case !change.CanUndo(status):
		u.Message = "no previous data is kept for it; correct the value in 1Password, whose item history has the earlier one"
	case !isLast:
		u.Message = "its last change did not come from the latest edit of that item; to undo it all the same, name it as opi/" + item.Name
	default:
		u.Result, u.Keys = planned, status.Previous.Keys
		if err := u.describe(ctx, cluster); err != nil {
			return nil, err
		}
	}
	if u.Result == planned && cluster.RestartPolicy(item.Namespace).Suspended(ctx, item) {
		u.Result, u.Message = failed, "it or its SecretsCluster is suspended; resume that first"
	}
	return u, nil
}

// firstArrival returns when the edit first reached one of the items that take it back.
func firstArrival(all []*undoing) time.Time {
	var arrived time.Time
	for _, u := range all {
		if previous := u.item.Status.Previous; u.Result != skipped && !u.ofPending && previous != nil {
			arrived = change.Earliest(arrived, previous.ReplacedAt.Time)
		} else if u.ofPending {
			arrived = change.Earliest(arrived, u.item.Status.PendingChange.Since.Time)
		}
	}
	return arrived
}

// markKeepers fails each skipped item that reports the edit, or whose Secret was written since the edit arrived.
// It reads those items again, since the edit may have reached one after the plan was made.
func markKeepers(ctx context.Context, cluster *liveCluster, all []*undoing, arrived time.Time) error {
	for _, u := range all {
		if u.Result != skipped {
			continue
		}
		current := &opv1.OnePasswordItem{}
		if err := cluster.Get(ctx, client.ObjectKeyFromObject(u.item), current); client.IgnoreNotFound(err) != nil {
			return err
		}
		status := &current.Status
		written := secretplan.ParseRevision(status.Revision)
		// The readers of an edit write it within moments of each other. One with previous data would name it.
		since := arrived.Add(-time.Second)
		if status.Previous != nil {
			since = arrived
		}
		isEarlierFirstSync := written.Count == 1 && written.Time.Before(arrived)
		mayKeep := !arrived.IsZero() && written.Time.After(since) && !isEarlierFirstSync
		reportsIt := status.Revision != "" && status.Ready().Reason == opv1.ReasonUndone
		if mayKeep || reportsIt {
			u.Result, u.Message = failed, "it may keep the edit: "+u.Message
		}
	}
	return nil
}

func (u *undoing) describe(ctx context.Context, cluster *liveCluster) error {
	status := &u.item.Status
	workloads, err := cluster.Workloads(ctx, u.Namespace)
	if err != nil {
		return err
	}
	undo := change.Change{Secret: u.Secret, Before: status, Keys: u.Keys, Restores: true, Rolled: func(w workload.Workload) bool { return w.HasRolledFor(status) }}
	decide := cluster.RestartPolicy(u.Namespace).For(ctx, u.item, status)
	for _, w := range workloads {
		if !w.DependsOn(u.Secret) || !undo.Affects(w) {
			continue
		}
		// A setting that cannot be read counts as no.
		if decision, _ := decide(w); decision.Roll {
			u.Restarts = append(u.Restarts, w.Key())
		}
	}
	keys := "all keys"
	if len(u.Keys) > 0 {
		keys = failure.Names(u.Keys)
	}
	u.Message = fmt.Sprintf("Secret %q gets back what it had under %s until %s, and keeps any earlier edit; restarts: %s", u.Secret, keys,
		status.Previous.ReplacedAt.UTC().Format(time.RFC3339), cmp.Or(strings.Join(u.Restarts, ", "), "none"))
	return nil
}

func carryOutUndo(ctx context.Context, cluster *liveCluster, all []*undoing, timeout time.Duration) error {
	value := newRequest()
	var asked []*undoing
	var objects []client.Object
	for _, u := range all {
		if u.Result != planned {
			continue
		}
		if err := u.request(ctx, cluster, value); err != nil {
			u.Result, u.Message = failed, err.Error()
		} else {
			asked, objects = append(asked, u), append(objects, u.item)
		}
	}
	handled := func(object client.Object) bool {
		undos := secretplan.Undos(&object.(*opv1.OnePasswordItem).Status)
		return !undos.IsOpen(value) || !undos.IsOpen(change.UndoOfPending+value)
	}
	if err := await(ctx, cluster, objects, timeout, handled); err != nil {
		return err
	}
	for i, u := range asked {
		switch u.Result = failed; {
		case objects[i].(*opv1.OnePasswordItem).Status.Undone != "":
			u.Result = undone
		case handled(objects[i]):
			u.Message = "the operator has not undone it; look at the item's UndoRefused Event"
		default:
			u.Message = "the undo was not carried out in time, and stays requested; check that the operator runs"
		}
	}
	return nil
}

// request sets the annotation, unless the Secret has changed again since the plan was made.
func (u *undoing) request(ctx context.Context, cluster *liveCluster, value string) error {
	if u.ofPending {
		value = change.UndoOfPending + value
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		item := &opv1.OnePasswordItem{}
		if err := cluster.Get(ctx, client.ObjectKeyFromObject(u.item), item); err != nil {
			return err
		}
		if item.Status.Revision != u.item.Status.Revision && item.Status.Undone == "" {
			return errors.New("its Secret has just changed again; run the command once more if that is wrong too")
		}
		patch := kube.LockedMerge(item.DeepCopy())
		metav1.SetMetaDataAnnotation(&item.ObjectMeta, opv1.AnnotationUndo, value)
		return cluster.Patch(ctx, item, patch)
	})
}
