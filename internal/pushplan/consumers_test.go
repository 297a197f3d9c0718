package pushplan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// site is a cluster with the push, one reader and its workloads.
type site struct {
	*rotating
	reader opv1.OnePasswordItem
	// secret and previous are the key that the Secret has and has had.
	secret, previous string
	apps             []*application
}

// application is a StatefulSet with two pods.
type application struct {
	workload.Workload
	// reads is env, subPath, file or other, which is another key.
	reads   string
	optedIn bool
	// pods has the key that each has started with, and updated counts those of the present template.
	pods       [2]string
	updated    int
	templateAt time.Time
}

func newApplication(name, reads string, optedIn bool, s *site) *application {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(s.now)}}
	pod, secret := &set.Spec.Template.Spec, corev1.LocalObjectReference{Name: "session"}
	pod.Containers = []corev1.Container{{}}
	switch container := &pod.Containers[0]; reads {
	case "env":
		container.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: secret}}}
	case "other":
		key := &corev1.SecretKeySelector{LocalObjectReference: secret, Key: "other"}
		container.Env = []corev1.EnvVar{{ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}}}
	default:
		pod.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret.Name}}}}
		container.VolumeMounts = []corev1.VolumeMount{{Name: "v", SubPath: map[string]string{"subPath": "key"}[reads]}}
	}
	w, _ := workload.Of(set)
	return &application{Workload: w, reads: reads, optedIn: optedIn, pods: [2]string{s.secret, s.secret}, updated: 2, templateAt: s.now}
}

func (a *application) keepsKey() bool { return a.reads == "env" || a.reads == "subPath" }

func (s *site) Readers() []*opv1.OnePasswordItem { return []*opv1.OnePasswordItem{&s.reader} }

func (s *site) Data(*opv1.OnePasswordItem) map[string][]byte {
	return map[string][]byte{"key": []byte(s.secret), "other": []byte("unrelated")}
}

func (s *site) Workloads(*opv1.OnePasswordItem) (all []workload.Workload, complete bool) {
	for _, a := range s.apps {
		a.Object.(*appsv1.StatefulSet).Status = appsv1.StatefulSetStatus{Replicas: 2, UpdatedReplicas: int32(a.updated)}
		cached, _ := workload.Of(a.Trimmed())
		all = append(all, cached)
	}
	return all, true
}

func (s *site) find(w workload.Workload) *application {
	return s.apps[slices.IndexFunc(s.apps, func(a *application) bool { return a.GetUID() == w.GetUID() })]
}

func (s *site) PodsSince(w workload.Workload) time.Time {
	owner := w.OwnerReference()
	owner.Controller = new(true)
	meta := metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(s.find(w).templateAt), OwnerReferences: []metav1.OwnerReference{owner}}
	return w.PodsSinceRevisions([]appsv1.ControllerRevision{{ObjectMeta: meta, Revision: 1}})
}

// change gives the Secret a new revision, as the item reconciler does.
func (s *site) change(key string) {
	status, rotates := &s.reader.Status, key != s.secret
	s.previous, s.secret = s.secret, key
	status.Revision = secretplan.ParseRevision(status.Revision).Next(s.now).String()
	for _, a := range s.apps {
		takes := a.reads != "other" || !rotates
		if a.optedIn && takes && !a.Awaits(status) {
			status.PendingRollouts = append(status.PendingRollouts, a.Ref())
		}
	}
}

func (s *site) sync() {
	if value := s.value("g"); s.reader.Status.Undone != value {
		s.reader.Status.Undone = ""
		if value != s.secret {
			s.change(value)
		}
	}
	s.reader.Status.Items = []opv1.ItemVersion{{VaultID: "v", ItemID: "i", Version: s.item.Version}}
}

func (s *site) restartPending() {
	for _, a := range s.apps {
		if a.Awaits(&s.reader.Status) {
			a.MarkRolled([]*opv1.OnePasswordItemStatus{&s.reader.Status}, s.now)
			a.updated, a.templateAt = 0, s.now
		}
	}
	s.reader.Status.PendingRollouts = nil
}

func (s *site) replacePod(a *application) {
	if a.updated < len(a.pods) {
		a.pods[a.updated] = s.secret
		a.updated++
	}
}

// mayHave reports whether the Secret, or a pod that keeps what it has read, has a key.
func (s *site) mayHave(key string) bool {
	return s.secret == key || slices.ContainsFunc(s.apps, func(a *application) bool { return a.keepsKey() && slices.Contains(a.pods[:], key) })
}

var siteEvents = map[string]func(*site, *application){
	"sync":    func(s *site, _ *application) { s.sync() },
	"restart": func(s *site, _ *application) { s.restartPending() },
	"replace pods": func(s *site, _ *application) {
		for _, a := range s.apps {
			s.replacePod(a)
		}
	},
	"evict":              func(s *site, a *application) { a.pods[1] = s.secret },
	"release":            func(s *site, a *application) { a.updated, a.templateAt = 0, s.now },
	"opt in":             func(_ *site, a *application) { a.optedIn = true },
	"change another key": func(s *site, _ *application) { s.change(s.secret) },
	"undo": func(s *site, _ *application) {
		if s.reader.Status.Undone == "" && s.previous != s.secret {
			s.reader.Status.Undone = s.secret
			s.change(s.previous)
		}
	},
	"refresh": func(s *site, _ *application) {
		s.reader.Status.Undone = ""
		s.sync()
	},
}

// world is one or two clusters with one 1Password item and one clock.
type world struct {
	sites     []*site
	story     []string
	rotations int
}

func newWorld(g *WithT, random *rand.Rand) *world {
	w, first := &world{}, newRotating(g, daily)
	for i := range 1 + random.IntN(2) {
		own := *first
		own.push = first.push.DeepCopy()
		if i > 0 {
			own.moveTo("second")
		}
		s := &site{rotating: &own, secret: first.value("g"), previous: first.value("g")}
		s.reader.Name, s.reader.Status.SecretName, s.consumers = "session", "session", s
		s.reader.Status.Revision = secretplan.Revision{}.Next(s.now).String()
		s.sync()
		for j := range 1 + random.IntN(3) {
			reads := []string{"env", "subPath", "file", "other"}[random.IntN(4)]
			s.apps = append(s.apps, newApplication(fmt.Sprint(reads, j), reads, random.IntN(3) > 0, s))
		}
		w.sites = append(w.sites, s)
	}
	return w
}

// pass lets time go by in steps, and runs the pushes before each. So a hold reaches the other cluster in time.
func (w *world) pass(steps int, each time.Duration) {
	for range steps {
		for _, s := range w.sites {
			w.run(s)
		}
		for _, s := range w.sites {
			s.now = s.now.Add(each)
		}
	}
}

func (w *world) run(s *site) {
	d := s.decide()
	s.push.Status.Rotations = d.Rotations
	s.deferred += time.Minute
	if !d.Defers {
		s.deferred = 0
	}
	s.patient = s.deferred > 3*time.Minute
	if d.Edit.IsEmpty() {
		return
	}
	lost := s.value("old")
	s.apply(d.Edit)
	for _, other := range w.sites {
		other.item = s.item
		if lost != s.value("old") {
			s.g.Expect(other.mayHave(lost)).To(BeFalse(), "a key that is in use was pushed out after %q", w.story)
		}
	}
	w.rotations += len(d.Rotated)
}

func TestARotationPushesOutNoValueThatIsInUse(t *testing.T) {
	names, rotations := slices.Sorted(maps.Keys(siteEvents)), 0
	for seed := range uint64(300) {
		g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 0))
		w := newWorld(g, random)
		w.story = []string{fmt.Sprint("seed ", seed)}
		for range 120 {
			at, name := random.IntN(len(w.sites)), names[random.IntN(len(names))]
			if s := w.sites[at]; name != "undo" || random.IntN(4) == 0 {
				w.story = append(w.story, fmt.Sprint(name, " in ", at))
				siteEvents[name](s, s.apps[random.IntN(len(s.apps))])
			}
			// The event comes a while before the next rotation, which is then due on the hour.
			w.pass(2, time.Minute)
			w.pass(1, 4*time.Hour-time.Minute)
			w.pass(1, time.Minute)
		}
		rotations += w.rotations

		// A workload that reads a file or another key needs no restart for the rotations to go on.
		w.story = append(w.story, "all catch up")
		before := w.rotations
		for range 4 {
			for _, s := range w.sites {
				siteEvents["refresh"](s, nil)
				s.restartPending()
				for _, a := range s.apps {
					if a.keepsKey() {
						siteEvents["release"](s, a)
					}
					for a.keepsKey() && a.updated < len(a.pods) {
						s.replacePod(a)
					}
				}
			}
			w.pass(6, time.Minute)
			w.pass(2, 6*time.Hour)
		}
		g.Expect(w.rotations).To(BeNumerically(">", before), "%q", w.story)
	}
	NewWithT(t).Expect(rotations).To(BeNumerically(">", 1000))
}
