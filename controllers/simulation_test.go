package controllers_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

var (
	seeds     = flag.Uint64("seeds", 200, "How many seeds of the simulation of staged changes to run.")
	firstSeed = flag.Uint64("first-seed", 0, "The first of them.")
)

// simulation is two namespaces whose applications log in to a database, with the 1Password items "db" and "api".
type simulation struct {
	random *rand.Rand
	story  []string
	// turn is held while the simulation or a request of the operator reads or changes it. A mutex would stop the clock.
	turn    chan struct{}
	tenants []*tenant
	apps    []*simulatedApp
	// firstIn has changes tried in the first namespace. If the second is hostile, its pods fail with all but the first values.
	firstIn, hostile bool

	// versions has the values of each version of each item, by its ID. accepted has those that the database takes.
	versions map[string][]login
	accepted map[string]bool
	ids      map[string]string
	// reached has the healthy workloads that the operator has restarted with each wrong value, in each namespace or under
	// firstIn. One that is scaled to zero does not count, since another then goes first.
	reached map[string]map[*simulatedApp]bool
	// needsEdit means that a rollback may have halted a change, which then waits for a person.
	needsEdit  bool
	violations []string
}

func (s *simulation) locked(do func()) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	do()
}

func (s *simulation) present(title string) login {
	return s.versions[s.ids[title]][len(s.versions[s.ids[title]])-1]
}

func (s *simulation) isRight(l login) bool {
	return (l.password == "" || s.accepted[l.user+":"+l.password]) && (l.key == "" || s.accepted[l.key])
}

func (s *simulation) isHostile(namespace string) bool {
	return s.hostile && namespace == s.tenants[1].ns
}

// save stores the next version of an item. A right edit is first made known to the database.
func (s *simulation) save(title string, right bool) {
	next, value := s.present(title), fmt.Sprint(marker, "-", len(s.story), map[bool]string{false: "-wrong"}[right])
	if title == "api" {
		next.key = value
	} else {
		next.password = value
		if s.random.IntN(3) == 0 {
			next.user = fmt.Sprint("user", len(s.story))
		}
	}
	s.accepted[value], s.accepted[next.user+":"+value] = right, right
	s.store(title, next, "")
}

func (s *simulation) store(title string, l login, note string) {
	s.versions[s.ids[title]] = append(s.versions[s.ids[title]], l)
	t.Edit("Sim", title, func(i *standin.Item) {
		for label, value := range map[string]string{"username": l.user, "password": l.password, "key": l.key, "note-" + title: note} {
			if value != "" {
				i.Set(label, value)
			}
		}
	})
}

// addApp creates a workload with items of its own, in one of the ways in which people read a password.
func (s *simulation) addApp(n *tenant) {
	a := &simulatedApp{
		n: n, name: fmt.Sprint("app", len(s.apps)), replicas: 1 + s.random.IntN(3),
		kind: []string{"Deployment", "Deployment", "StatefulSet", "DaemonSet", "Rollout"}[s.random.IntN(5)],
	}
	specs := [][]string{
		{"itemPath: op://Sim/db"},
		{"data: {username: op://Sim/db/username}", "data: {password: op://Sim/db/password}"},
		{`template: {data: {url: "{{ op://Sim/db/username }}:{{ op://Sim/db/password }}"}}`},
		{"itemPath: op://Sim/db", "itemPath: op://Sim/api"},
	}[s.random.IntN(4)]
	for i, spec := range specs {
		a.secrets = append(a.secrets, fmt.Sprint(a.name, "-", i))
		n.item(a.secrets[i], spec)
	}
	a.create()
	s.apps = append(s.apps, a)
}

var simulatedEvents = map[string]func(*simulation, *simulatedApp){
	"right password": func(s *simulation, _ *simulatedApp) { s.save("db", true) },
	"wrong password": func(s *simulation, _ *simulatedApp) { s.save("db", false) },
	"edit the key":   func(s *simulation, _ *simulatedApp) { s.save("api", s.random.IntN(2) == 0) },
	"edit a note":    func(s *simulation, _ *simulatedApp) { s.store("db", s.present("db"), fmt.Sprint("note", len(s.story))) },
	"revoke": func(s *simulation, _ *simulatedApp) {
		if present := s.present("db"); s.isRight(present) {
			maps.DeleteFunc(s.accepted, func(pair string, _ bool) bool {
				return strings.Contains(pair, ":") && pair != present.user+":"+present.password
			})
		}
	},
	"evict": func(s *simulation, a *simulatedApp) {
		if len(a.pods) > 0 {
			a.pods[s.random.IntN(len(a.pods))].starting = true
			a.report(len(slices.DeleteFunc(slices.Clone(a.pods), func(p simulatedPod) bool { return p.template != a.template() })), 0)
		}
	},
	"scale": func(s *simulation, a *simulatedApp) {
		a.scale(s.random.IntN(4))
		for _, apps := range s.reached {
			if a.replicas == 0 {
				delete(apps, a)
			}
		}
	},
	"release": func(s *simulation, a *simulatedApp) {
		a.patch(fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{"release":"%d"}}}}}`, len(s.story)))
	},
	"roll back": func(s *simulation, a *simulatedApp) {
		a.rollBack()
		s.needsEdit = true
	},
	"new item":   func(s *simulation, a *simulatedApp) { s.addApp(a.n) },
	"outage":     func(*simulation, *simulatedApp) { t.Break(standin.Fault{How: standin.Drop}) },
	"end outage": func(*simulation, *simulatedApp) { t.Heal() },
	"kill":       func(*simulation, *simulatedApp) {},
}

func (s *simulation) violate(format string, args ...any) {
	s.violations = append(s.violations, fmt.Sprintf(format, args...)+fmt.Sprintf(", after %q", s.story))
}

// intercept checks what the operator is about to do.
func (s *simulation) intercept(r *http.Request, next http.RoundTripper) (response *http.Response, err error) {
	isArgo, isStatus := strings.Contains(r.URL.Path, "argoproj.io"), r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/status")
	if !isArgo && !isStatus && (r.Method != http.MethodPatch || strings.Contains(r.URL.Path, "/events")) {
		return next.RoundTrip(r)
	}
	s.locked(func() {
		if isArgo {
			response = serveRollouts(r, s.apps) //nolint:bodyclose // The operator closes it.
		} else {
			response, err = next.RoundTrip(r) //nolint:bodyclose // The operator closes it.
		}
		if err != nil || response.StatusCode != http.StatusOK {
			return
		}
		if isStatus {
			s.checkStatus(r)
		}
		for _, a := range s.apps {
			if r.Method == http.MethodPatch && a.isNamedBy(r) {
				a.stale = !isArgo
				s.checkRestart(a)
			}
		}
	})
	return response, err
}

func (s *simulation) checkRestart(a *simulatedApp) {
	l, found := a.login()
	if !found || a.replicas == 0 || s.isHostile(a.n.ns) {
		return
	}
	domain := map[bool]string{false: a.n.ns}[s.firstIn]
	for _, value := range []string{l.password, l.key} {
		// A workload that has only just recovered may still look unhealthy to the operator.
		if !strings.HasSuffix(value, "-wrong") || time.Since(a.healthySince) < 2*time.Second {
			continue
		}
		if s.reached[domain+value] == nil {
			s.reached[domain+value] = map[*simulatedApp]bool{}
		}
		s.reached[domain+value][a] = true
		if apps := slices.Collect(maps.Keys(s.reached[domain+value])); len(apps) > 1 {
			s.violate("1: the wrong value %s has reached the healthy workloads %v", value, apps)
		}
	}
	existed := slices.ContainsFunc(s.versions[s.ids["db"]], func(v login) bool { return v.user == l.user && v.password == l.password })
	if !existed && !slices.ContainsFunc(a.secrets, func(name string) bool { return get[opv1.OnePasswordItem](a.n, name).Status.Undone != "" }) {
		s.violate("3: %s restarts with the mix %v", a, l)
	}
}

func (s *simulation) checkStatus(r *http.Request) {
	body, _ := r.GetBody()
	var item opv1.OnePasswordItem
	if json.NewDecoder(body).Decode(&item) != nil || item.Kind != opv1.KindOnePasswordItem || s.isHostile(item.Namespace) {
		return
	}
	for _, edit := range item.Status.UndoneEdits {
		if edit.To <= edit.From {
			s.violate("2: %s/%s has undone no edit", item.Namespace, item.Name)
		} else if value := s.versions[edit.ItemID][edit.To-1]; s.isRight(value) {
			rule := map[bool]int{false: 2, true: 4}[s.hostile]
			s.violate("%d: %s/%s has undone the right value %v: %s", rule, item.Namespace, item.Name, value, item.Status.Ready().Message)
		}
	}
	other := s.tenants[1].ns
	if item.Namespace == other && !s.firstIn {
		other = s.tenants[0].ns
	}
	if strings.Contains(item.Status.Ready().Message, fmt.Sprintf("namespace %q", other)) {
		s.violate("4: %s/%s waits for %s", item.Namespace, item.Name, other)
	}
}

const simulatedTick = 500 * time.Millisecond

func (s *simulation) run(ticks int) {
	for range ticks {
		time.Sleep(simulatedTick)
		s.locked(func() {
			for _, a := range s.apps {
				a.tick(func(l login) bool {
					isFirst := l.password == s.versions[s.ids["db"]][0].password
					return s.isRight(l) && (isFirst || !s.isHostile(a.n.ns))
				})
			}
		})
	}
	s.locked(func() { Expect(s.violations).To(BeEmpty()) })
}

// behind describes a reader or a workload that lacks the present values, or returns "".
func (s *simulation) behind() (found string) {
	for _, n := range s.tenants {
		var items opv1.OnePasswordItemList
		Expect(k8s.List(ctx, &items, client.InNamespace(n.ns))).To(Succeed())
		for _, item := range items.Items {
			status := item.Status
			if !s.isHostile(n.ns) && (status.Ready().Reason != opv1.ReasonSynced || status.Staged != nil || len(status.PendingRollouts) > 0) {
				found += fmt.Sprintf("%s/%s: %s %v\n", n.ns, item.Name, status.Ready().Message, status.PendingRollouts)
			}
		}
	}
	for _, a := range s.apps {
		for _, p := range a.pods {
			current := p.login.password == s.present("db").password && (p.login.key == "" || p.login.key == s.present("api").key)
			if !s.isHostile(a.n.ns) && !current {
				found += fmt.Sprintf("%s has %v\n", a, p.login)
			}
		}
	}
	return found
}

func newSimulation(seed uint64) *simulation {
	first := []login{{user: "app", password: one}, {key: two}}
	s := &simulation{
		random: rand.New(rand.NewPCG(seed, 0)), turn: make(chan struct{}, 1), tenants: []*tenant{t, w.newTenant()},
		firstIn: seed%2 == 1, hostile: seed%8 >= 6, accepted: map[string]bool{"app:" + one: true, two: true},
		reached: map[string]map[*simulatedApp]bool{},
	}
	db, api := t.Add("Sim", standin.NewItem("db", "username", "app", "password", one)), t.Add("Sim", standin.NewItem("api", "key", two))
	s.ids, s.versions = map[string]string{"db": db.ID, "api": api.ID}, map[string][]login{db.ID: first[:1:1], api.ID: first[1:]}
	changes := "strategy: Staged, soak: 3s, timeout: 6s"
	if s.firstIn {
		changes += ", firstIn: [" + t.ns + "]"
	}
	w.newHome().external("main", t.Account, "refreshInterval: 2s, shareWith: {namespaces: ['tenant-*']}, changes: {"+changes+"}")
	for i := range 5 {
		s.addApp(s.tenants[i%2])
	}
	w.timing.FirstRetry, w.timing.MaxRetry = 500*time.Millisecond, time.Second
	return s
}

var _ = Describe("A simulation of staged changes", fakeClockOnly, Label("simulation"), func() {
	names := slices.Sorted(maps.Keys(simulatedEvents))
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		It(fmt.Sprintf("keeps its four rules with seed %d.", seed), func() {
			s := newSimulation(seed)
			w.startWith(s.intercept)
			s.run(12)
			for range 10 {
				name := append(names, "right password", "wrong password")[s.random.IntN(len(names)+2)]
				s.locked(func() {
					a := s.apps[s.random.IntN(len(s.apps))]
					s.story = append(s.story, fmt.Sprint(time.Now().Format("04:05.0"), " ", name, " ", a))
					simulatedEvents[name](s, a)
				})
				if name == "kill" {
					w.intercept(cutOff)
					w.startWith(s.intercept)
				}
				s.run([]int{1, 3, 6, 12, 24}[s.random.IntN(5)])
			}

			t.Heal()
			for _, title := range []string{"db", "api"} {
				if s.needsEdit || !s.isRight(s.present(title)) {
					s.locked(func() {
						s.story = append(s.story, "correct "+title)
						s.save(title, true)
					})
				}
			}
			for round := 0; round < 25 && s.behind() != ""; round++ {
				s.run(8)
			}
			Expect(s.behind()).To(BeEmpty(), "%d: a right edit has not reached every reader, after %q", map[bool]int{false: 2, true: 4}[s.hostile], s.story)
		})
	}
})
