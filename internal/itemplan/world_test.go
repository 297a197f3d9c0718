package itemplan_test

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"hash"
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
)

// world is one item, the Secrets of its namespace and its sources, with no API server.
type world struct {
	*testing.T
	now     time.Time
	item    *opv1.OnePasswordItem
	others  map[string]*opv1.OnePasswordItem
	secrets map[string]*corev1.Secret
	// managers has the field manager of each key of each Secret's data and annotations.
	managers  map[string]map[string]string
	available source.Available
	// accounts has the items of each source's one vault, V. They are replaced, and never changed.
	accounts map[source.Source][]*onepassword.Item
	token    string
	outage   bool
	memo     itemplan.Memo
	serial   int
}

var mainSource = source.Source{Cluster: "main"}

func newWorld(t *testing.T) *world {
	w := &world{
		T: t, now: time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC), token: "token",
		others: map[string]*opv1.OnePasswordItem{}, secrets: map[string]*corev1.Secret{}, managers: map[string]map[string]string{},
		available: source.Available{Clusters: []string{"main"}}, accounts: map[source.Source][]*onepassword.Item{},
	}
	w.create("db", opv1.OnePasswordItemSpec{ItemPath: "op://V/db"})
	return w
}

// newID is unique, and has the form of a 1Password ID and of the start of a UID.
func (w *world) newID() string {
	w.serial++
	return fmt.Sprintf("%08x%018d", w.serial, 0)
}

// create replaces the OnePasswordItem, and collects the Secrets that the former one owns.
func (w *world) create(name string, spec opv1.OnePasswordItemSpec) {
	if former := w.item; former != nil {
		maps.DeleteFunc(w.secrets, func(_ string, s *corev1.Secret) bool { return secretplan.HasOwner(s, former.UID) })
	}
	spec.SecretName = "db"
	w.item, w.memo = &opv1.OnePasswordItem{Spec: spec}, itemplan.Memo{}
	w.item.ObjectMeta = metav1.ObjectMeta{
		Name: name, UID: types.UID(w.newID()), Generation: 1, CreationTimestamp: metav1.NewTime(w.now),
	}
}

// store writes a Secret as the API server would.
func (w *world) store(manager string, secret *corev1.Secret) {
	before := cmp.Or(w.secrets[secret.Name], &corev1.Secret{})
	secret.UID = cmp.Or(before.UID, secret.UID, types.UID(w.newID()))
	secret.CreationTimestamp = cmp.Or(before.CreationTimestamp, metav1.NewTime(w.now))
	secret.ResourceVersion, secret.ManagedFields = w.newID(), nil
	managers := map[string]string{}
	note := func(key string, unchanged bool) {
		managers[key] = manager
		if unchanged {
			managers[key] = w.managers[secret.Name][key]
		}
		secret.ManagedFields = append(secret.ManagedFields, metav1.ManagedFieldsEntry{
			Manager: managers[key], FieldsV1: metav1.NewFieldsV1(`{"f:` + key + `":{}}`),
		})
	}
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		old, existed := before.Data[key]
		note(key, existed && bytes.Equal(old, secret.Data[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(secret.Annotations)) {
		old, existed := before.Annotations[key]
		note(key, existed && old == secret.Annotations[key])
	}
	w.secrets[secret.Name], w.managers[secret.Name] = secret.DeepCopy(), managers
}

// edit changes a Secret as a person would.
func (w *world) edit(name string, change func(*corev1.Secret)) {
	secret := w.secrets[name].DeepCopy()
	change(secret)
	w.store("kubectl", secret)
}

// snapshotOf returns one that holds some items, and is sure that there are no others.
func snapshotOf(vaultID string, items []*onepassword.Item, absent []snapshot.Key) *snapshot.Snapshot {
	const read = 1 << 60
	draft := snapshot.NewDraft()
	var summaries []onepassword.Summary
	for _, item := range items {
		summaries = append(summaries, onepassword.Summary{ID: item.ID, Title: item.Title, Version: item.Version, CreatedAt: item.CreatedAt})
		draft.Put(&snapshot.Entry{Key: snapshot.Key{Kind: snapshot.KindItem, Vault: vaultID, ID: item.ID}, Read: read, Item: item})
	}
	for _, key := range absent {
		draft.Put(&snapshot.Entry{Key: key, Read: read, Final: true})
	}
	list := &snapshot.List{Index: onepassword.NewIndex(summaries)}
	draft.Put(&snapshot.Entry{Key: snapshot.Key{Kind: snapshot.KindList, Vault: vaultID}, Read: read, List: list})
	draft.Put(&snapshot.Entry{Read: read, Vaults: onepassword.NewVaults([]onepassword.Vault{{ID: vaultID, Name: "V"}}, nil)})
	return draft.Publish()
}

func vaultOf(in source.Source) string {
	return fmt.Sprintf("%.13x", sha256.Sum256([]byte(in.String())))
}

func (w *world) connect(to source.Source, absent []snapshot.Key) *itemplan.Connection {
	mac := func() hash.Hash { return hmac.New(sha256.New, []byte(to.String()+w.token)) }
	if w.outage {
		return &itemplan.Connection{Err: failure.New(opv1.ReasonSourceNotReady, "it is down")}
	}
	return &itemplan.Connection{Snapshot: snapshotOf(vaultOf(to), w.accounts[to], absent), MAC: mac}
}

// decide returns the plan, and the requests that it has needed.
func (w *world) decide() (plan itemplan.Plan, reads []string) {
	seen := &itemplan.Observed{
		Item: w.item.DeepCopy(), Now: w.now, Available: w.available, Memo: w.memo,
		Refresh: w.item.Annotations[opv1.AnnotationRefresh], ReadAfter: snapshot.Moment{Time: w.now},
		Cached: map[string]*metav1.PartialObjectMetadata{},
	}
	for name, secret := range w.secrets {
		seen.Cached[name] = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Name: name, ResourceVersion: secret.ResourceVersion, OwnerReferences: secret.OwnerReferences,
		}}
	}
	seen.PutItem(w.item.Name, w.item, nil)
	var absent []snapshot.Key
	for {
		plan = itemplan.Decide(seen)
		switch need := plan.Need; {
		case need == nil:
			if more := absences(seen, plan, absent); len(more) > len(absent) {
				absent, seen.Connections = more, nil
				continue
			}
			NewWithT(w).Expect(seen.Item).To(Equal(w.item), "Decide has changed its input")
			return plan, reads
		case need.Secret != "":
			reads = append(reads, need.Secret)
			seen.PutSecret(need.Secret, w.secrets[need.Secret].DeepCopy(), nil)
		case need.Item != "":
			seen.PutItem(need.Item, w.others[need.Item], nil)
		default:
			seen.PutConnection(need.Source, w.connect(need.Source, absent))
		}
		seen.Memo = plan.Memo
	}
}

// absences adds what a watcher would find out to be absent for a plan.
func absences(seen *itemplan.Observed, plan itemplan.Plan, known []snapshot.Key) []snapshot.Key {
	for _, use := range plan.Uses {
		if use.Reading == nil {
			continue
		}
		for _, asked := range use.Reading.Asked {
			seen.Connections[use.Source].Snapshot.Find(asked.Ref, &use.Reading.Terms, func(need snapshot.Need) {
				if need.Kind >= snapshot.KindAbsence && !slices.Contains(known, need.Key) {
					known = append(known, need.Key)
				}
			})
		}
	}
	return known
}

func (w *world) write(writes []itemplan.Write) (made []string) {
	for _, write := range writes {
		name := write.Secret.Name
		if write.IfRefused {
			continue
		}
		if write.Verb == itemplan.Delete || write.Verb == itemplan.Replace {
			delete(w.secrets, name)
		}
		if write.Verb != itemplan.Delete {
			NewWithT(w).Expect(w.secrets[name] != nil).To(Equal(write.Verb == itemplan.Update), "%s exists", name)
			w.store(secretplan.FieldManager, write.Secret)
		}
		made = append(made, name)
	}
	return made
}

// apply makes a plan's writes, and returns the names of their Secrets.
func (w *world) apply(plan itemplan.Plan) []string {
	if plan.InStep {
		return w.write(plan.Writes)
	}
	return w.write(slices.Concat(plan.Writes, plan.Fallback))
}

// report stores the status of a plan that has been applied, for an item without workloads.
func (w *world) report(plan itemplan.Plan) []string {
	plan = plan.After(itemplan.Result{})
	if plan.IsChange(w.item) {
		c := change.Change{Before: &w.item.Status, Keys: plan.Status.ChangedKeys.All(), Restores: plan.Change.Restores, Fields: plan.Change.Fields}
		plan.Status.Previous = c.Previous(plan.Status, plan.Change.KeptIn)
		plan.Status.Restored = c.Restores
	}
	f := failure.From(plan.Failure)
	if f == nil && plan.Failure != nil {
		f = failure.ErrPending
	}
	itemplan.Report{Item: w.item, Plan: plan, Failure: f, Now: w.now}.SetConditions()
	w.item.Status, w.memo = *plan.Status, plan.ToKeep(w.item, true)
	return w.write(plan.Cleanup(w.item))
}

// reconcile runs until the item is done, and returns the Secrets that were written with the notes of all plans.
func (w *world) reconcile() (written []string, refused string) {
	for {
		plan, _ := w.decide()
		written = slices.Concat(written, w.apply(plan), w.report(plan))
		refused = cmp.Or(refused, plan.Notes.UndoRefused)
		// A fallback that is written brings an event.
		if !plan.Unfinished && (plan.InStep || len(plan.Fallback) == 0) {
			return written, refused
		}
	}
}
