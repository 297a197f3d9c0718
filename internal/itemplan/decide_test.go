package itemplan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
)

// save makes the next version of the 1Password item. An empty value is kept, and "-" removes the field.
func (w *world) save(label, value string) {
	item := onepassword.Item{ID: strings.Repeat("i", 26), Title: "db", VaultID: vaultOf(mainSource), VaultName: "V"}
	if stored := w.accounts[mainSource]; len(stored) > 0 {
		item = *stored[0]
	}
	item.Version++
	item.Fields = slices.DeleteFunc(slices.Clone(item.Fields), func(f onepassword.Field) bool { return f.Label == label })
	if value != "-" {
		item.Fields = append(item.Fields, onepassword.Field{Label: label, Value: value})
	}
	w.accounts[mainSource] = []*onepassword.Item{&item}
}

func (w *world) annotate(annotation, value string) {
	metav1.SetMetaDataAnnotation(&w.item.ObjectMeta, annotation, value)
}

func (w *world) respec(change func(*opv1.OnePasswordItemSpec)) {
	change(&w.item.Spec)
	w.item.Generation++
}

// restore does what Velero does: all objects get new UIDs, and lose their status and owner references.
func (w *world) restore() {
	backup, annotations := w.secrets, w.item.Annotations
	w.secrets = map[string]*corev1.Secret{}
	for _, name := range slices.Sorted(maps.Keys(backup)) {
		backup[name].UID, backup[name].OwnerReferences = "", nil
		w.store("velero", backup[name])
	}
	w.create(w.item.Name, w.item.Spec)
	w.item.Annotations = annotations
}

// steps lead to a situation. The text after an equals sign is their argument.
var steps = map[string]func(w *world, argument string){
	"sync": func(w *world, _ string) { w.reconcile() },
	"crash": func(w *world, _ string) {
		plan, _ := w.decide()
		w.apply(plan)
		w.memo = itemplan.Memo{}
	},
	"password": func(w *world, value string) { w.save("password", value) },
	"user":     func(w *world, value string) { w.save("user", value) },
	"retag":    func(w *world, _ string) { w.save("unused", "-") },
	"token":    func(w *world, _ string) { w.token += "new" },
	"outage":   func(w *world, _ string) { w.outage = true },
	"up":       func(w *world, _ string) { w.outage = false },
	"delete-copy": func(w *world, _ string) {
		maps.DeleteFunc(w.secrets, func(name string, _ *corev1.Secret) bool { return strings.Contains(name, "-current-") })
	},
	"wait": func(w *world, text string) {
		period, _ := time.ParseDuration(text)
		w.now = w.now.Add(period)
	},
	"refresh": func(w *world, value string) { w.annotate(opv1.AnnotationRefresh, value) },
	"undo":    func(w *world, value string) { w.annotate(opv1.AnnotationUndo, value) },
	"restore": func(w *world, _ string) { w.restore() },
	"delete":  func(w *world, _ string) { delete(w.secrets, "db") },
	"tamper": func(w *world, _ string) {
		w.edit("db", func(s *corev1.Secret) { s.Data["password"] = []byte("by hand") })
	},
	"tamper-previous": func(w *world, how string) {
		w.edit(w.item.Status.Previous.SecretName, func(s *corev1.Secret) {
			s.Data["password"] = []byte("by hand")
			map[string]func(){"edit": func() {}, "remove": func() { delete(s.Data, "password") }, "empty": func() { s.Data = nil }}[how]()
		})
	},
	"delay": func(w *world, _ string) {
		w.respec(func(s *opv1.OnePasswordItemSpec) {
			s.Changes = &opv1.Changes{Delay: &opv1.Duration{Duration: metav1.Duration{Duration: time.Hour}}}
		})
	},
	"window": func(w *world, _ string) {
		w.respec(func(s *opv1.OnePasswordItemSpec) {
			s.Changes = &opv1.Changes{Windows: []opv1.Window{{Schedule: "0 2 * * *", Duration: metav1.Duration{Duration: time.Hour}}}}
		})
	},
	"policy": func(w *world, policy string) {
		w.respec(func(s *opv1.OnePasswordItemSpec) { s.WritePolicy = opv1.WritePolicy(policy) })
	},
	"pick": func(w *world, _ string) {
		w.respec(func(s *opv1.OnePasswordItemSpec) { s.Data = map[string]opv1.FieldSelector{"password": "password"} })
	},
	"empty-keys": func(w *world, _ string) { w.respec(func(s *opv1.OnePasswordItemSpec) { s.IncludeEmptyKeys = true }) },
	"retype": func(w *world, _ string) {
		w.item.Type = "example.com/other"
		w.item.Generation++
	},
	"kill-in-replacement": func(w *world, _ string) {
		plan, _ := w.decide()
		w.store(secretplan.FieldManager, plan.Writes[0].Copy)
		delete(w.secrets, "db")
	},

	// These turn what is stored into what an earlier release would have stored.
	"3d079cc": func(w *world, _ string) { w.downgrade() },
	"0324b66": func(w *world, _ string) {
		w.downgrade()
		w.item.Status.SpecHash, w.item.Status.DigestKey = 0, 0
	},
	"2be3780": func(w *world, _ string) {
		w.downgrade()
		status := &w.item.Status
		status.SpecHash, status.DigestKey, status.Paths, status.SecretUID = 0, 0, nil, ""
	},
	"official": func(w *world, _ string) {
		w.item.Status = opv1.OnePasswordItemStatus{Conditions: []opv1.ItemCondition{{Type: opv1.ConditionReady, Status: metav1.ConditionTrue}}}
		w.edit("db", func(s *corev1.Secret) {
			maps.DeleteFunc(s.Annotations, func(key, _ string) bool { return !strings.Contains(key, "/item-") })
		})
	},
}

func (w *world) downgrade() {
	w.memo, w.item.Status.UndoneEdits = itemplan.Memo{}, nil
	for name, stored := range w.secrets {
		secret := stored.DeepCopy()
		delete(secret.Annotations, opv1.AnnotationSpecHash)
		delete(secret.Annotations, opv1.AnnotationUndoneEdits)
		delete(secret.Data, opv1.KeySavedHeader)
		if strings.Contains(name, "-previous-") {
			secret.Annotations = map[string]string{
				opv1.AnnotationRevision: "1@2027-01-01T12:00:00.000Z", opv1.AnnotationDataDigest: "x", opv1.AnnotationPrecedes: "2",
			}
		}
		w.store(secretplan.FieldManager, secret)
		if strings.Contains(name, "-current-") {
			delete(w.secrets, name)
		}
	}
}

// tell starts with an item whose Secret has the password "one", and takes some steps a minute apart.
func tell(t *testing.T, story string, keepsMemo bool) *world {
	w := newWorld(t)
	w.save("user", "app")
	w.save("password", "one")
	w.reconcile()
	for step := range strings.FieldsSeq(story) {
		w.now = w.now.Add(time.Minute)
		name, argument, _ := strings.Cut(step, "=")
		steps[name](w, argument)
		if !keepsMemo {
			w.memo = itemplan.Memo{}
		}
	}
	return w
}

const (
	changed = "password=two sync "
	undone  = "password=wrong sync undo=a sync "
)

func TestDecide(t *testing.T) {
	// The result is the Secret's password, the count of its revision, and the reason of the Ready condition.
	for story, want := range map[string]string{
		"": "one 1 Synced", changed: "two 2 Synced", "tamper": "one 1 Synced", "delete": "one 1 Synced", "retag": "one 1 Synced",
		"password=two crash": "two 2 Synced", "password=two crash password=three": "three 3 Synced",
		"outage": "one 1 SourceNotReady", "retype": "one 1 Synced", "retype kill-in-replacement": "one 1 Synced",
		"retype kill-in-replacement outage": "one 1 SourceNotReady",

		// A new token changes no outcome.
		"token": "one 1 Synced", "token retag": "one 1 Synced", "token delete": "one 1 Synced", "token tamper": "one 1 Synced",
		"token password=two": "two 2 Synced", "password=two crash token retag": "two 2 Synced",
		"policy=CreateOnce sync token password=two policy=Sync": "two 2 Synced",
		"policy=CreateOnce sync tamper token policy=Sync":       "by hand 1 SecretConflict",

		// A key never loses its value.
		"empty-keys sync password=": "one 1 FieldNotFound", "empty-keys sync password= delete": " 1 FieldNotFound",
		"empty-keys user= delete password=two": "two 2 Synced",

		// A change is held back.
		"delay sync password=two": "one 1 ChangePending", "delay sync password=two sync wait=1h": "two 2 Synced",
		"delay sync tamper password=two": "one 1 ChangePending", "delay sync delete password=two": "one 1 ChangePending",
		"delay sync password=two sync wait=40m password=three sync wait=40m":  "one 1 ChangePending",
		"delay pick sync password=two sync wait=40m user=other sync wait=40m": "two 3 Synced",
		"delay sync password=two sync wait=40m token sync wait=40m":           "two 2 Synced",
		"delay sync password=two sync password=one":                           "one 1 Synced",
		"delay sync password=two refresh=a":                                   "two 2 Synced", "delay sync password=two pick": "two 2 Synced",
		"window sync password=two sync wait=14h": "two 2 Synced",

		"delay sync password=wrong refresh=a sync undo=a sync password=one sync tamper password=two": "one 3 ChangePending",
		"delay sync delete-copy sync delete password=two":                                            "one 1 ChangePending",
		"delay sync password=two sync delete-copy sync delete":                                       "one 1 ChangePending",

		// An undo lasts.
		undone: "one 3 Undone", undone + "retag": "one 3 Undone", undone + "token": "one 3 Undone", undone + "token retag": "one 3 Undone",
		undone + "delete outage": "one 3 SourceNotReady", undone + "tamper token": "one 3 Undone", undone + "undo=b": "one 3 Undone",
		"password=wrong sync outage undo=a": "one 3 SourceNotReady", "password=wrong sync undo=a crash": "one 3 Undone",
		undone + "password=two": "two 4 Synced", undone + "refresh=a": "wrong 4 Synced", undone + "pick": "one 4 Undone",

		// Other keys go on following 1Password.
		undone + "user=other": "one 4 Undone", undone + "user=other token sync delete": "one 4 Undone",
		undone + "user=other sync undo=b": "one 5 Undone", undone + "user=other sync password=two": "two 5 Synced",
		undone + "user=other sync undo=b sync password=two":          "two 6 Undone",
		"delay sync password=wrong sync undo=pending-a sync wait=2h": "one 1 Undone", changed + "undo=pending-a": "two 2 Synced",

		// A value of an annotation acts once.
		"refresh=a sync refresh=b sync " + undone + "refresh=a":             "one 3 Undone",
		"undo=a sync password=wrong sync undo=b sync " + changed + "undo=a": "two 4 Synced",

		// A restore goes on as it was.
		undone + "restore": "one 3 Undone", undone + "restore token retag": "one 3 Undone", undone + "restore sync delete": "one 3 Undone",
		"refresh=a sync " + undone + "restore": "one 3 Undone", undone + "restore sync password=two": "two 4 Synced",
		changed + "restore sync undo=a": "one 3 Undone", "window sync password=two sync restore": "one 1 ChangePending",
		"window sync password=two sync restore token sync delete": "one 1 ChangePending",
		"restore user=-": "one 2 Synced", "restore pick": "one 0 SecretConflict",

		undone + "restore outage sync delete up": "one 3 Undone", "empty-keys sync password= sync restore sync delete": " 0 FieldNotFound",

		// So does what earlier releases have stored.
		"official": "one 1 Synced", "official password=two": "two 2 Synced",
		changed + "3d079cc undo=a": "one 3 Undone", undone + "3d079cc delete": "one 3 Undone", undone + "3d079cc restore": "one 3 Undone",
		changed + "3d079cc tamper-previous=edit undo=a": "two 2 Synced", "3d079cc restore user=-": "one 2 Synced",
		"window sync password=two sync 3d079cc restore": "one 1 ChangePending",
		"delay sync 0324b66 password=two":               "one 1 ChangePending", "2be3780 delete": "one 1 Synced",
	} {
		for _, keepsMemo := range []bool{true, false} {
			g, w := NewWithT(t), tell(t, story, keepsMemo)
			w.reconcile()
			var password []byte
			if secret := w.secrets["db"]; secret != nil {
				password = secret.Data["password"]
			}
			status := w.item.Status
			got := fmt.Sprintf("%s %d %s", password, secretplan.ParseRevision(status.Revision).Count, status.Ready().Reason)
			g.Expect(got).To(Equal(want), "%q: %s", story, status.Ready().Message)

			w.memo = itemplan.Memo{}
			g.Expect(w.reconcile()).To(BeEmpty(), "a second write after %q", story)
			g.Expect(w.item.Status).To(Equal(status), "a second status after %q", story)
		}
	}
}

func TestAnUpgradeWritesNoSecret(t *testing.T) {
	for _, release := range []string{"2be3780", "0324b66", "3d079cc"} {
		stories := []string{"", changed, "policy=CreateOnce sync"}
		if release == "3d079cc" {
			stories = append(stories, undone, "delay sync password=two sync")
		}
		for _, story := range stories {
			NewWithT(t).Expect(tell(t, story+" "+release, false).reconcile()).To(BeEmpty(), "%q in %s", story, release)
		}
	}
}

func TestAnUndoIsRefusedIfThePreviousDataWasEdited(t *testing.T) {
	for _, how := range []string{"edit", "remove", "empty"} {
		g, w := NewWithT(t), tell(t, changed+"token tamper-previous="+how+" undo=a", true)
		_, refused := w.reconcile()
		g.Expect(refused).To(ContainSubstring("was edited"), how)
		g.Expect(w.secrets["db"].Data).To(HaveKeyWithValue("password", []byte("two")))
	}
}

func TestARestoredItemOwnsItsSecretsAgain(t *testing.T) {
	g, w := NewWithT(t), tell(t, "window sync password=wrong refresh=a sync undo=a sync restore sync", true)
	g.Expect(w.secrets).To(HaveLen(3))
	w.create("other", opv1.OnePasswordItemSpec{})
	g.Expect(w.secrets).To(BeEmpty())
}

func TestSavedDataOfNoUseIsDeleted(t *testing.T) {
	for _, story := range []string{"delay sync policy=CreateOnce sync", undone + "restore sync password=one sync sync"} {
		NewWithT(t).Expect(tell(t, story, true).secrets).To(HaveLen(1), story)
	}
}

func TestAnItemThatIsInStepNeedsNoRequest(t *testing.T) {
	g, w := NewWithT(t), tell(t, changed, true)
	plan, reads := w.decide()
	g.Expect(reads).To(BeEmpty())
	g.Expect(plan.Writes).To(BeEmpty())
	w.memo = itemplan.Memo{}
	_, reads = w.decide()
	g.Expect(reads).To(Equal([]string{"db"}))
}
