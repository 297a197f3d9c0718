package controllers_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// Every value in this test says whose it is, and of which item and version: MARKER/TENANT/TITLE/VERSION.
func stamp(n *tenant, title string, version int) string {
	return fmt.Sprintf("%s/%s/%s/%d", marker, n.ns, title, version)
}

func stampAll(n *tenant, item *standin.Item) {
	value := stamp(n, item.Title, item.Version)
	item.Set("a", value)
	item.Set("b", value)
	// A changed file is a new file.
	item.Files = []standin.File{{Name: "c", Content: []byte(value)}}
}

const tampered = "tampered"

// checkStates reads every state that a tenant's Secrets went through, and returns how many there were.
func checkStates(n *tenant, states <-chan watch.Event) int {
	newest, count := map[string]int{}, 0
	for event := range states {
		secret, ok := event.Object.(*corev1.Secret)
		if ok && secret.Name == mergedSecret {
			checkMerged(n, secret, newest)
		}
		if !ok || event.Type == watch.Deleted || secret.Type == opv1.SecretTypePreviousData ||
			!strings.HasPrefix(secret.Name, "item-") || string(secret.Data["a"]) == tampered {
			continue
		}
		count++
		delete(secret.Data, rivalKey)
		value := string(secret.Data["a"])
		parts := strings.Split(value, "/")
		Expect(parts).To(HaveLen(4))
		Expect(parts[1]).To(Equal(n.ns), "another tenant's value")
		Expect(secret.Data).To(And(HaveLen(3), HaveEach([]byte(value))), "a part of an item, or a mix of two versions")
		version, err := strconv.Atoi(parts[3])
		Expect(err).NotTo(HaveOccurred())
		Expect(version).To(BeNumerically(">=", newest[secret.Name+parts[2]]), "an older version after a newer one")
		newest[secret.Name+parts[2]] = version
	}
	return count
}

// Two items merge into this Secret, under the prefixes "x." and "y.", beside a key of someone else's.
const mergedSecret = "merged"

func checkMerged(n *tenant, secret *corev1.Secret, newest map[string]int) {
	Expect(secret.Data).To(HaveKeyWithValue(rivalKey, []byte("x")), "another writer's key is lost")
	for _, title := range []string{"x", "y"} {
		value, name := string(secret.Data[title+".a"]), mergedSecret+title
		if value == tampered || (value == "" && newest[name] == 0) {
			continue
		}
		Expect(secret.Data).To(HaveKeyWithValue(title+".b", []byte(value)), "a part of an item, or a mix of two versions")
		version, err := strconv.Atoi(strings.TrimPrefix(value, strings.TrimSuffix(stamp(n, title, 0), "0")))
		Expect(err).NotTo(HaveOccurred(), "another tenant's or item's value")
		Expect(version).To(BeNumerically(">=", newest[name]), "an older version after a newer one")
		newest[name] = version
	}
}

// connectTenant gives a tenant its account as "main", in its own namespace or shared from the operator's, and the
// items that read through that.
func connectTenant(n, home *tenant, shared bool, titles []string) {
	GinkgoHelper()
	ref := "secretsClusterRef: {name: main}, "
	if shared {
		home.external(n.ns, n.Account, sharedWith(n.ns))
		ref = ""
	} else {
		// Outside the operator's namespace, this must not reach the others.
		n.external("main", n.Account, sharedWith("*"))
	}
	secret := testbed.NewSecret(n.ns, mergedSecret, rivalKey, "x")
	annotate(secret, opv1.AnnotationAllowMerge, "merge-x,merge-y")
	create(secret)
	for _, title := range titles {
		n.item("item-"+title, ref+"itemPath: op://Same/"+title)
	}
	for _, title := range titles[:2] {
		n.item("merge-"+title, fmt.Sprintf("%ssecretName: %s, writePolicy: Merge, from: [{itemPath: op://Same/%s, prefix: %[3]s.}]", ref, mergedSecret, title))
	}
}

// replicaSet runs replicas as a Deployment would: one that exits is replaced.
type replicaSet struct {
	leader *replica
	paused []*replica
	pauses int
}

func (s *replicaSet) restart() {
	s.leader.stop()
	s.leader = w.launchCandidate()
}

// pauseLeader returns once another replica has taken over.
func (s *replicaSet) pauseLeader() {
	s.leader.pause()
	s.paused, s.leader = append(s.paused, s.leader), w.launchCandidate()
	s.pauses++
	Eventually(s.leader.elected).Should(BeClosed())
}

// resume lets the former leaders go on with all that they held.
func (s *replicaSet) resume() {
	for _, r := range s.paused {
		r.resume()
	}
	s.paused = nil
}

// rotate changes an account's password, and waits for it in the first tenant's Secret "db".
func (s *replicaSet) rotate(account *standin.Account, password string) {
	GinkgoHelper()
	account.Set("Prod", "db", "password", password)
	Eventually(func() data {
		select {
		case <-s.leader.exited:
			// On a busy machine, a leader can lose so short a lease.
			s.restart()
		default:
		}
		return t.data("db")
	}).Should(HaveKeyWithValue("password", password))
}

var _ = DescribeTable("Random edits, tampering, rival writers, sharing, merging, faults, restarts and paused leaders never mix data, and all converges", func(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	tenants, titles := []*tenant{t, w.newTenant(), w.newTenant()}, []string{"x", "y", "z"}
	home := w.newHome()
	w.dropsMemos = true
	vaultID, ids := standin.NewID(), []string{standin.NewID(), standin.NewID(), standin.NewID()}
	clientset, err := kubernetes.NewForConfig(plane.Config)
	Expect(err).NotTo(HaveOccurred())
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	versions, counts := map[string]int{}, make(chan int, len(tenants))

	for _, n := range tenants {
		n.AddVault(standin.Vault{ID: vaultID, Name: "Same"})
		for i, title := range titles {
			item := standin.Item{ID: ids[i], Title: title, Version: 1}
			stampAll(n, &item)
			n.Add("Same", item)
			versions[n.ns+title] = 1
		}
		n.FreezeReplica()
		connectTenant(n, home, n != t, titles)
		states, err := clientset.CoreV1().Secrets(n.ns).Watch(watching, metav1.ListOptions{ResourceVersion: "0"})
		Expect(err).NotTo(HaveOccurred())
		go func() {
			defer GinkgoRecover()
			counts <- checkStates(n, states.ResultChan())
		}()
	}
	replicas := &replicaSet{leader: w.launchCandidate()}
	// Each change of a witness, which nothing disturbs, must arrive. That also lets the operator keep up with the steps.
	witness := w.connect.NewAccount()
	witness.Add("Prod", standin.NewItem("db"))
	t.external("witness", witness, "")
	t.item("db", "secretsClusterRef: {name: witness}, itemPath: "+dbPath)
	stopRival, lagged := func() {}, map[*tenant]bool{}

	faults := []standin.Misbehaviour{
		standin.Hang, standin.Drop, standin.FirstSync, standin.HTML, standin.CutOff, standin.Nulls, standin.Empty, standin.Redirect, standin.Lag,
	}
	for step := range 150 {
		n, at := tenants[random.IntN(len(tenants))], random.IntN(len(titles))
		title, name := titles[at], "item-"+titles[at]
		switch roll := random.IntN(100); {
		case roll < 4:
			// Withdrawn or shared again, while the other shared SecretsCluster goes on serving its own tenant.
			home.shareWith(tenants[1].ns, []string{tenants[1].ns}[:step%2]...)
		case roll < 35:
			versions[n.ns+title]++
			n.Edit("Same", title, func(i *standin.Item) { stampAll(n, i) })
		case roll < 45:
			patch := client.RawPatch(types.MergePatchType, []byte(`{"stringData":{"a":"`+tampered+`","extra":"x"}}`))
			Expect(client.IgnoreNotFound(k8s.Patch(ctx, testbed.NewSecret(n.ns, name), patch))).To(Succeed())
			patch = client.RawPatch(types.MergePatchType, []byte(`{"stringData":{"`+titles[at%2]+`.a":"`+tampered+`"}}`))
			Expect(k8s.Patch(ctx, testbed.NewSecret(n.ns, mergedSecret), patch)).To(Succeed())
		case roll < 52:
			Expect(client.IgnoreNotFound(k8s.Delete(ctx, testbed.NewSecret(n.ns, name)))).To(Succeed())
		case roll < 67:
			// The same item by other means: its ID, or references by title and by ID at once.
			picked := random.IntN(2) == 0
			edit(n, name, func(i *opv1.OnePasswordItem) {
				i.Spec.ItemPath, i.Spec.Data = "vaults/"+vaultID+"/items/"+ids[at], nil
				// After a replica has lagged for long, a refresh would accept its older version.
				if !lagged[n] {
					annotate(i, opv1.AnnotationRefresh, fmt.Sprint(step))
				}
				if picked {
					i.Spec.Data = map[string]opv1.FieldSelector{"a": "a", "b": opv1.FieldSelector("op://Same/" + title + "/b"), "c": "c"}
				}
			})
		case roll < 80:
			how := faults[random.IntN(len(faults))]
			lagged[n] = lagged[n] || how == standin.Lag
			n.Break(standin.Fault{How: how, Every: 1 + random.IntN(3), Times: random.IntN(6)})
		case roll < 88:
			n.Heal()
		case roll < 92:
			n.FreezeReplica()
		case roll < 95:
			stopRival()
			stopRival = n.rivalForSecret(name)
		case roll < 98:
			replicas.restart()
		default:
			replicas.pauseLeader()
		}
		if step%2 == 0 {
			replicas.rotate(witness, fmt.Sprint(marker, step))
		}
		if step%10 == 9 {
			replicas.resume()
		}
	}
	Expect(replicas.pauses).To(BeNumerically(">", 0), "choose a seed that pauses a leader")

	stopRival()
	home.shareWith(tenants[1].ns, tenants[1].ns)
	// A new process repairs at once, where the old one might still be backing off from the rival.
	replicas.restart()
	for _, n := range tenants {
		n.Heal()
	}
	for _, n := range tenants {
		for _, title := range titles {
			value := stamp(n, title, versions[n.ns+title])
			Eventually(n.data).WithArguments("item-" + title).Should(Equal(data{"a": value, "b": value, "c": value}))
			n.expectReason("item-"+title, opv1.ReasonSynced)
		}
		x, y := stamp(n, "x", versions[n.ns+"x"]), stamp(n, "y", versions[n.ns+"y"])
		Eventually(n.data).WithArguments(mergedSecret).Should(Equal(data{rivalKey: "x", "x.a": x, "x.b": x, "y.a": y, "y.b": y}))
	}
	stopWatching()
	for range tenants {
		Eventually(counts).Should(Receive(BeNumerically(">=", len(titles))))
	}
}, Entry("seed 1", uint64(1)), Entry("seed 2", uint64(2)))
