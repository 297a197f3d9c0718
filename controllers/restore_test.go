package controllers_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// restoreFromBackup recreates a tenant's Secrets and items as Velero does: with new UIDs, no status and no owner references.
func (n *tenant) restoreFromBackup() {
	GinkgoHelper()
	w.stop()
	var secrets corev1.SecretList
	var items opv1.OnePasswordItemList
	Expect(k8s.List(ctx, &secrets, client.InNamespace(n.ns))).To(Succeed())
	Expect(k8s.List(ctx, &items, client.InNamespace(n.ns))).To(Succeed())
	var all []client.Object
	for i := range secrets.Items {
		all = append(all, &secrets.Items[i])
	}
	for i := range items.Items {
		items.Items[i].Status = opv1.OnePasswordItemStatus{}
		all = append(all, &items.Items[i])
	}
	remove(all...)
	time.Sleep(6 * time.Second)
	for _, object := range all {
		object.SetUID("")
		object.SetResourceVersion("")
		object.SetOwnerReferences(nil)
		object.SetManagedFields(nil)
		create(object)
	}
	w.start()
}

var _ = Describe("An item that is restored from a backup (kamaji#427)", func() {
	It("stays undone, and owns its Secret and its previous data again", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
		t.syncDB()
		t.refreshDB("from Git")
		t.rotate(wrong)
		t.settle()
		undoDB("1")
		t.expectRollouts(map[app]int64{web: 2})
		t.restoreFromBackup()
		t.expectReason("db", opv1.ReasonUndone)
		t.expectRollouts(map[app]int64{web: 2})
		Expect(metav1.IsControlledBy(get[corev1.Secret](t, "db"), get[opv1.OnePasswordItem](t, "db"))).To(BeTrue())
		remove(get[corev1.Secret](t, "db"))
		t.expectPassword(one)
		t.Set("Prod", "db", "password", one)
		Eventually(previousSecrets).Should(BeEmpty())
	})

	It("goes on waiting for its window", func() {
		w.startShared()
		t.syncDBWith(fmt.Sprintf(`windows: [{schedule: "0 %d * * *", duration: 1m}]`, time.Now().UTC().Add(12*time.Hour).Hour()))
		t.Set("Prod", "db", "password", two)
		t.expectReason("db", opv1.ReasonChangePending)
		t.restoreFromBackup()
		t.expectReason("db", opv1.ReasonChangePending)
		Expect(t.data("db")).To(HaveKeyWithValue("password", one))
	})

	It("syncs after a field was deleted", func() {
		w.startShared()
		t.syncDB()
		w.stop()
		t.Edit("Prod", "db", func(i *standin.Item) { i.Fields = i.Fields[1:] })
		t.restoreFromBackup()
		Eventually(t.data).WithArguments("db").Should(Equal(data{"password": one}))
	})
})

var _ = It("An item that is deleted with its Secret and created again restarts its workloads only for an edit (argo-cd#3837)", func() {
	w.startShared()
	t.syncDB()
	web := t.app("Deployment", "web", optIn, usesDB)
	web.setHealth(true)
	recreate := func(meanwhile func()) {
		w.stop()
		remove(get[corev1.Secret](t, "db"), get[opv1.OnePasswordItem](t, "db"))
		awaitNextSecond()
		meanwhile()
		w.start()
		t.syncDB()
	}
	recreate(func() {})
	t.expectRollouts(map[app]int64{web: 0})
	recreate(func() { t.Set("Prod", "db", "password", two) })
	t.expectRollouts(map[app]int64{web: 1})
	web.setHealth(true)
	recreate(func() {})
	t.expectRollouts(map[app]int64{web: 1})
})

// model is what should become of the item "db", whatever the operator remembers.
type model struct {
	// stored is the password in 1Password, and written and previous are those of the Secret.
	stored, written, previous string
	holds, undone             bool
	rollouts                  int64
	// refreshes and undos are the values that the annotations have had.
	refreshes, undos []string
}

func (m *model) write() {
	if m.written != m.stored {
		m.previous, m.written = m.written, m.stored
		m.rollouts++
	}
	m.undone = false
}

func (m *model) reason() string {
	switch {
	case m.undone:
		return opv1.ReasonUndone
	case m.written != m.stored:
		return opv1.ReasonChangePending
	}
	return opv1.ReasonSynced
}

// hold gives the item a delay, a window that is closed, or neither.
func (m *model) hold(kind int) {
	hours := &opv1.Duration{Duration: metav1.Duration{Duration: 6 * time.Hour}}
	closed := opv1.Window{Schedule: fmt.Sprintf("0 %d * * *", time.Now().UTC().Add(12*time.Hour).Hour()), Duration: hours.Duration}
	editDB(func(i *opv1.OnePasswordItem) {
		i.Spec.Changes = []*opv1.Changes{nil, {Delay: hours}, {Windows: []opv1.Window{closed}}}[kind]
	})
	m.holds = kind > 0
}

func (m *model) take(random *rand.Rand, value string) string {
	annotateDB := func(key, value string) { editDB(func(i *opv1.OnePasswordItem) { annotate(i, key, value) }) }
	name := strings.Fields("edit edit edit tag hold undo refresh git token restore delete tamper restart")[random.IntN(13)]
	switch name {
	case "edit":
		m.stored, m.undone = value, false
		t.Set("Prod", "db", "password", value)
	case "tag":
		t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = []string{fmt.Sprint(random.Uint32())} })
	case "hold":
		m.hold(random.IntN(3))
	case "undo":
		if m.previous != "" && m.written == m.stored {
			m.written, m.undone, m.undos = m.previous, true, append(m.undos, fmt.Sprint(random.Uint32()))
			m.rollouts++
			undoDB(m.undos[len(m.undos)-1])
		}
	case "refresh":
		m.write()
		m.refreshes = append(m.refreshes, fmt.Sprint(random.Uint32()))
		t.refreshDB(m.refreshes[len(m.refreshes)-1])
	case "git":
		annotateDB(opv1.AnnotationRefresh, append(m.refreshes, "")[0])
		annotateDB(opv1.AnnotationUndo, append(m.undos, "")[0])
	case "token":
		newToken()
	case "restore":
		t.restoreFromBackup()
		// A backup has only the present values of the annotations.
		m.refreshes, m.undos = nil, nil
	case "delete":
		remove(get[corev1.Secret](t, "db"))
	case "tamper":
		t.store("db", "password", tampered)
	case "restart":
		w.start()
	}
	if !m.holds && !m.undone {
		m.write()
	}
	return name
}

var _ = DescribeTable("Random delays, windows, undos, new tokens and restores give the same outcome, whatever is dropped from memory", fakeClockOnly, func(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	web := t.app("Deployment", "web", optIn, usesDB)
	w.dropsMemos = true
	w.startShared()
	create(testbed.NewItem(t.ns, "db", dbPath))
	t.expectPassword(one)
	m, story := &model{stored: one, written: one}, []string{}
	for step := range 60 {
		story = append(story, m.take(random, fmt.Sprint(marker, "-step-", step)))
		time.Sleep(3 * time.Second)
		Expect(t.data("db")).To(HaveKeyWithValue("password", m.written), "%q", story)
		Expect(dbStatus().Ready().Reason).To(Equal(m.reason()), "%q", story)
		Expect(web.rollouts()).To(Equal(m.rollouts), "%q", story)
	}
}, Entry(nil, uint64(1)), Entry(nil, uint64(2)), Entry(nil, uint64(3)), Entry(nil, uint64(4)), Entry(nil, uint64(5)), Entry(nil, uint64(6)))
