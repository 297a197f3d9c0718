package controllers_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/workload"
)

// This file plays the controllers and the pods of the simulation's workloads.

// login is what a pod gets from its Secrets. key is empty for one that uses none.
type login struct{ user, password, key string }

// simulatedPod starts with the Secrets' data, and starts again with the present data for as long as it fails.
type simulatedPod struct {
	template string
	login    login
	// starting means that it has yet to read the Secrets.
	starting bool
}

// simulatedApp is one workload of any of the four kinds.
type simulatedApp struct {
	n          *tenant
	kind, name string
	secrets    []string
	replicas   int
	pods       []simulatedPod
	// object is the workload as it was last read. A Rollout lives only here, since the server in memory has none.
	object workload.Workload
	// stale means that the operator has patched it since.
	stale bool
	// status is the one that it was last given.
	status       string
	healthySince time.Time
}

func (a *simulatedApp) String() string { return a.n.ns + "/" + a.name }

func (a *simulatedApp) create() {
	var uses []string
	for _, secret := range a.secrets {
		uses = append(uses, "{secretRef: {name: "+secret+"}}")
	}
	pod := "containers: [{name: app, image: app, envFrom: [" + strings.Join(uses, ", ") + "]}]"
	manifest := a.n.newApp(a.kind, a.name, optIn, pod)
	a.object = workload.KindNamed(a.kind).New()
	encoded, err := json.Marshal(manifest.Object)
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(encoded, a.object.Object)).To(Succeed())
	if rollout, isArgo := a.object.Object.(*workload.Rollout); isArgo {
		rollout.APIVersion, rollout.UID, rollout.CreationTimestamp = workload.ArgoGroupVersion.String(), types.UID(a.String()), metav1.Now()
	} else {
		create(a.object.Object)
	}
	a.scale(a.replicas)
}

// patch applies a merge patch to the workload's spec.
func (a *simulatedApp) patch(text string) {
	rollout, isArgo := a.object.Object.(*workload.Rollout)
	if !isArgo {
		a.object = a.object.Kind.New()
		a.object.SetNamespace(a.n.ns)
		a.object.SetName(a.name)
		Expect(k8s.Patch(ctx, a.object.Object, client.RawPatch(types.MergePatchType, []byte(text)))).To(Succeed())
		return
	}
	before, err := json.Marshal(rollout)
	Expect(err).NotTo(HaveOccurred())
	after, err := jsonpatch.MergePatch(before, []byte(text))
	Expect(err).NotTo(HaveOccurred())
	next := &workload.Rollout{}
	Expect(json.Unmarshal(after, next)).To(Succeed())
	next.Generation++
	next.ResourceVersion = fmt.Sprint(next.Generation)
	a.object, _ = workload.Of(next)
}

func (a *simulatedApp) scale(replicas int) {
	a.replicas = replicas
	if a.kind != "DaemonSet" {
		a.patch(fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
	}
}

// template names what the workload's pods should be made from.
func (a *simulatedApp) template() string {
	if rollout, isArgo := a.object.Object.(*workload.Rollout); isArgo {
		return fmt.Sprint(rollout.Spec.RestartAt, a.object.Template.Annotations)
	}
	return fmt.Sprint(a.object.Template.Annotations)
}

// login returns what a pod would get now, and false while a Secret is missing.
func (a *simulatedApp) login() (login, bool) {
	all := data{}
	for _, secret := range a.secrets {
		found := a.n.data(secret)
		if found == nil {
			return login{}, false
		}
		maps.Copy(all, found)
	}
	if url := all["url"]; url != "" {
		all["username"], all["password"], _ = strings.Cut(url, ":")
	}
	return login{all["username"], all["password"], all["key"]}, true
}

// tick takes one step of the workload's controller.
func (a *simulatedApp) tick(accepts func(login) bool) {
	if a.stale {
		a.object, a.stale = app{a.n.newApp(a.kind, a.name, "", plain).Unstructured}.live(), false
	}
	works := func(p simulatedPod) bool { return !p.starting && accepts(p.login) }
	if slices.ContainsFunc(a.pods, func(p simulatedPod) bool { return !works(p) }) {
		present, found := a.login()
		for i, p := range a.pods {
			if !works(p) && found {
				a.pods[i].login, a.pods[i].starting = present, false
			}
		}
	}
	a.replacePods(works)

	available, updated := 0, 0
	for _, p := range a.pods {
		available += map[bool]int{true: 1}[works(p)]
		updated += map[bool]int{true: 1}[p.template == a.template()]
	}
	if available < max(a.replicas, 1) || available < len(a.pods) {
		a.healthySince = time.Now()
	}
	a.report(updated, available)
}

// replacePods adds or removes at most one pod. A Deployment adds a new one first, and the other kinds remove an old one first.
func (a *simulatedApp) replacePods(works func(simulatedPod) bool) {
	isOld := func(p simulatedPod) bool { return p.template != a.template() }
	fresh := simulatedPod{template: a.template(), starting: true}
	old := slices.IndexFunc(a.pods, func(p simulatedPod) bool { return isOld(p) && !works(p) })
	if old < 0 {
		old = slices.IndexFunc(a.pods, isOld)
	}
	newOnesWork := !slices.ContainsFunc(a.pods, func(p simulatedPod) bool { return !isOld(p) && !works(p) })
	surge := map[bool]int{true: 1}[a.kind == "Deployment" && old >= 0 && a.replicas > 0]
	switch {
	case len(a.pods) > a.replicas+surge:
		a.pods = slices.Delete(a.pods, max(old, 0), max(old, 0)+1)
	case len(a.pods) < a.replicas+surge:
		a.pods = append(a.pods, fresh)
	case old >= 0 && (newOnesWork || !works(a.pods[old])):
		a.pods = slices.Delete(a.pods, old, old+1)
		if len(a.pods) < a.replicas {
			a.pods = append(a.pods, fresh)
		}
	}
}

func (a *simulatedApp) report(updated, available int) {
	if rollout, isArgo := a.object.Object.(*workload.Rollout); isArgo {
		status := &rollout.Status
		status.Replicas, status.UpdatedReplicas, status.AvailableReplicas = int32(len(a.pods)), int32(len(a.pods)), int32(available)
		if updated == len(a.pods) {
			status.RestartedAt = rollout.Spec.RestartAt
		}
		return
	}
	format := `{"status":{"observedGeneration":%d,"replicas":%d,"updatedReplicas":%d,"availableReplicas":%d}}`
	if a.kind == "DaemonSet" {
		format = `{"status":{"observedGeneration":%d,"currentNumberScheduled":%d,"updatedNumberScheduled":%d,"numberAvailable":%d,` +
			fmt.Sprintf(`"desiredNumberScheduled":%d}}`, a.replicas)
	}
	status := fmt.Sprintf(format, a.object.GetGeneration(), len(a.pods), updated, available)
	if status != a.status {
		a.status = status
		target := a.object.DeepCopyObject().(client.Object)
		Expect(k8s.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, []byte(status)))).To(Succeed())
	}
}

// rollBack removes the operator's mark, as kubectl rollout undo would.
func (a *simulatedApp) rollBack() {
	a.patch(fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{%q:null}}}}}`, opv1.AnnotationRollout))
}

// serveRollouts answers a request of the operator for Argo Rollouts.
func serveRollouts(r *http.Request, apps []*simulatedApp) *http.Response {
	list := workload.RolloutList{TypeMeta: metav1.TypeMeta{APIVersion: workload.ArgoGroupVersion.String(), Kind: "RolloutList"}}
	var one []byte
	for _, a := range apps {
		if a.kind != "Rollout" || !strings.Contains(r.URL.Path, "/"+a.n.ns+"/") {
			continue
		}
		if a.isNamedBy(r) && r.Method == http.MethodPatch {
			patch, _ := io.ReadAll(r.Body)
			a.patch(string(patch))
		}
		list.Items = append(list.Items, *a.object.Object.(*workload.Rollout))
		if a.isNamedBy(r) {
			one, _ = json.Marshal(a.object.Object)
		}
	}
	if one == nil {
		one, _ = json.Marshal(list)
	}
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(one)), Request: r}
}

func (a *simulatedApp) isNamedBy(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/"+a.n.ns+"/"+strings.ToLower(a.kind)+"s/"+a.name)
}
