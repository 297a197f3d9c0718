// Package fakeapi is a Kubernetes API server in memory, which can run on the fake clock of testing/synctest. It has
// versions, watches, the status subresource, finalizers, garbage collection and the rules for Secrets. It has no
// authorization, no admission, no other validation and no defaults for workloads.
package fakeapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kinds are the kinds that are served, by group and version.
var kinds = map[string][]string{
	"v1":                     {"Namespace", "Secret", "Service", "ServiceAccount", "ConfigMap", "Event"},
	"apps/v1":                {"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ControllerRevision"},
	"batch/v1":               {"CronJob"},
	"policy/v1":              {"PodDisruptionBudget"},
	"networking.k8s.io/v1":   {"NetworkPolicy"},
	"coordination.k8s.io/v1": {"Lease"},
	"onepassword.com/v1":     {"SecretsCluster", "OnePasswordItem", "OnePasswordPush"},
}

func resourceOf(kind string) string {
	if strings.HasSuffix(kind, "sh") {
		return strings.ToLower(kind) + "es"
	}
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return plural.Resource
}

// writeTime is how long a write takes. On a fake clock, two writers that undo each other would otherwise stop the time.
const writeTime = 2 * time.Millisecond

// Server is an http.Handler. Its clients must send JSON.
type Server struct {
	scheme *runtime.Scheme
	// answered is told of each request for a resource, with its status.
	answered func(Request, int)

	mu      sync.Mutex
	objects map[key]*version
	// history holds every change. The resourceVersion of each is its position, from 1.
	history []change
	// changed is closed and replaced at each change.
	changed chan struct{}
}

// Request is a request for a resource.
type Request struct {
	*http.Request
	key
	Verb, Subresource string
	kind              schema.GroupVersionKind
}

// New returns a server with no objects.
func New(scheme *runtime.Scheme, answered func(r Request, status int)) *Server {
	return &Server{scheme: scheme, answered: answered, objects: map[key]*version{}, changed: make(chan struct{})}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	path := strings.Split(strings.Trim(raw.URL.Path, "/"), "/")
	length := map[string]int{"api": 2, "apis": 3}[path[0]]
	groupVersion := strings.Join(path[1:max(min(length, len(path)), 1)], "/")
	if len(path) <= length {
		discover(w, path[0], groupVersion)
		return
	}
	r, known := parse(raw, groupVersion, path[length:])
	reply, err := []byte(nil), error(apierrors.NewNotFound(schema.GroupResource{}, raw.URL.Path))
	if known && r.Verb == "watch" {
		s.answered(r, http.StatusOK)
		s.watch(w, r)
		return
	} else if known {
		reply, err = s.handle(&r)
	}
	status := apierrors.NewInternalError(cmp.Or(err, io.EOF)).ErrStatus
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = refusal.ErrStatus
	}
	if err == nil {
		status.Code = http.StatusOK
	} else {
		status.APIVersion, status.Kind = "v1", "Status"
		reply = encode(status)
	}
	s.answered(r, int(status.Code))
	w.WriteHeader(int(status.Code))
	_, _ = w.Write(reply) //nolint:gosec // It is JSON, in memory.
}

func encode[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func discover(w http.ResponseWriter, root, groupVersion string) {
	groups, resources := metav1.APIGroupList{}, metav1.APIResourceList{GroupVersion: groupVersion}
	for name := range kinds {
		if group, version, named := strings.Cut(name, "/"); named {
			only := metav1.GroupVersionForDiscovery{GroupVersion: name, Version: version}
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only})
		}
	}
	for _, kind := range kinds[groupVersion] {
		resources.APIResources = append(resources.APIResources, metav1.APIResource{Name: resourceOf(kind), Kind: kind, Namespaced: kind != "Namespace"})
	}
	switch {
	case groupVersion == "" && root == "api":
		_, _ = w.Write(encode(metav1.APIVersions{Versions: []string{"v1"}}))
	case groupVersion == "":
		_, _ = w.Write(encode(groups))
	case resources.APIResources == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		_, _ = w.Write(encode(resources))
	}
}

func parse(raw *http.Request, groupVersion string, path []string) (r Request, known bool) {
	if r.Request = raw; len(path) > 2 && path[0] == "namespaces" {
		r.Namespace, path = path[1], path[2:]
	}
	path = append(path, "", "")
	r.Resource, r.Name, r.Subresource = path[0], path[1], path[2]
	r.Verb = map[string]string{http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}[raw.Method]
	if raw.URL.Query().Has("watch") {
		r.Verb = "watch"
	} else if r.Verb == "get" && r.Name == "" {
		r.Verb = "list"
	}
	at := slices.IndexFunc(kinds[groupVersion], func(kind string) bool { return resourceOf(kind) == r.Resource })
	if at >= 0 {
		r.kind = schema.FromAPIVersionAndKind(groupVersion, kinds[groupVersion][at])
	}
	return r, at >= 0
}

func (s *Server) handle(r *Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	if r.Method != http.MethodGet {
		time.Sleep(writeTime)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Verb == "list" {
		return s.list(*r), nil
	}
	result := s.objects[r.key]
	switch {
	case r.Verb != "create" && result == nil:
		err = apierrors.NewNotFound(r.groupResource(), r.Name)
	case r.Verb == "delete":
		err = s.deleteAsAsked(*r, result, body)
	case r.Verb != "get":
		result, err = s.write(r, result, body)
	}
	if err != nil {
		return nil, err
	}
	return result.encodeFor(*r), nil
}

func (r Request) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.kind.Group, Resource: r.Resource}
}

// write creates an object where there is none before, and otherwise updates or patches that.
func (s *Server) write(r *Request, before *version, body []byte) (_ *version, err error) {
	if r.Verb == "patch" {
		// Only Events are patched strategically, and for them that is the same.
		if kind := types.PatchType(r.Header.Get("Content-Type")); kind != types.MergePatchType && r.Resource != "events" {
			return nil, apierrors.NewBadRequest("only envtest takes a patch of type " + string(kind))
		}
		if body, err = jsonpatch.MergePatch(before.whole, body); err != nil {
			return nil, err
		}
	}
	empty, err := s.scheme.New(r.kind)
	if err := cmp.Or(err, json.Unmarshal(body, empty)); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	next := empty.(client.Object)
	next.GetObjectKind().SetGroupVersionKind(r.kind)
	next.SetNamespace(r.Namespace)
	if r.Verb == "create" {
		// An Event's name ends with its time, which on a fake clock another one may have too.
		for r.Name = next.GetName(); r.Resource == "events" && s.objects[r.key] != nil; r.Name = next.GetName() {
			next.SetName("again." + r.Name)
		}
		return s.create(*r, next)
	}
	return s.update(*r, before, next)
}
