package testbed

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/testing/fakeapi"
	"github.com/secretscluster/operator/internal/testing/standin"
)

// inMemory is a fakeapi.Server with its audit log.
type inMemory struct {
	server *http.Server
	log    auditLog
}

// StartInMemory starts a control plane that has no process, socket or file, so that it can run on a fake clock. It has
// the CRDs already, and its Kubectl knows only a few commands.
func StartInMemory() (_ *ControlPlane, err error) {
	m, pipe := &inMemory{}, standin.NewPipe()
	c := &ControlPlane{inMemory: m, Config: &rest.Config{
		Host: "http://127.0.0.1:0", Dial: pipe.Dial, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"},
	}}
	m.server = &http.Server{Handler: fakeapi.New(scheme(), m.record), ErrorLog: log.New(io.Discard, "", 0)} //nolint:gosec // It has no socket.
	go func() { _ = m.server.Serve(pipe) }()
	if c.Client, err = client.New(c.Config, client.Options{Scheme: scheme()}); err != nil {
		return nil, err
	}
	return c, c.Create(context.Background(), NewNamespace(OperatorNamespace))
}

func (m *inMemory) record(r fakeapi.Request, status int) {
	// Only ServiceAccounts have a token.
	if r.Header.Get("Authorization") != "" {
		request := Request{Verb: r.Verb, UserAgent: r.UserAgent(), Answered: time.Now()}
		request.Object.Resource, request.Object.Subresource, request.Object.Namespace, request.Object.Name = r.Resource, r.Subresource, r.Namespace, r.Name
		request.Response.Code = status
		m.log.add(request)
	}
}

var kubectlKinds = map[string]schema.GroupVersionKind{
	"opi": opv1.GroupVersion.WithKind(opv1.KindOnePasswordItem), "oppush": opv1.GroupVersion.WithKind(opv1.KindOnePasswordPush),
	"secret": {Version: "v1", Kind: "Secret"}, "namespace": {Version: "v1", Kind: "Namespace"}, "deployment": {Group: "apps", Version: "v1", Kind: "Deployment"},
}

// kubectlInMemory has `get KIND -o name`, `annotate` and `patch --type=merge`.
func (c *ControlPlane) kubectlInMemory(args []string) (string, error) {
	flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	namespace, output := flags.StringP("namespace", "n", "", ""), flags.StringP("output", "o", "", "")
	patch, patchType, subresource := flags.StringP("patch", "p", "", ""), flags.String("type", "", ""), flags.String("subresource", "", "")
	flags.Bool("overwrite", false, "")
	unknown := fmt.Errorf("only envtest runs kubectl %s", strings.Join(args, " "))
	if flags.Parse(args) != nil || flags.NArg() < 2 {
		return "", unknown
	}
	words := append(strings.Split(flags.Arg(1), "/"), flags.Args()[2:]...)
	kind, known := kubectlKinds[strings.TrimSuffix(words[0], "s")]
	switch verb := flags.Arg(0); {
	case !known:
		return "", unknown
	case verb == "get" && *output == "name" && len(words) == 1:
		return c.names(kind, *namespace)
	case verb == "annotate" && len(words) > 2:
		*patch = annotating(words[2:])
	case verb != "patch" || *patchType != "merge" || len(words) != 2:
		return "", unknown
	}
	body, err := yaml.YAMLToJSON([]byte(*patch))
	if err != nil {
		return "", err
	}
	object, merge := &unstructured.Unstructured{}, client.RawPatch(types.MergePatchType, body)
	object.SetGroupVersionKind(kind)
	object.SetNamespace(*namespace)
	if object.SetName(words[1]); *subresource != "" {
		return "", c.Client.SubResource(*subresource).Patch(context.Background(), object, merge)
	}
	return "", c.Client.Patch(context.Background(), object, merge)
}

// annotating returns the patch for arguments of the form KEY=VALUE or KEY-.
func annotating(changes []string) string {
	entries := make([]string, len(changes))
	for i, change := range changes {
		entries[i] = fmt.Sprintf("%q: null", strings.TrimSuffix(change, "-"))
		if key, value, sets := strings.Cut(change, "="); sets {
			entries[i] = fmt.Sprintf("%q: %q", key, value)
		}
	}
	return "metadata: {annotations: {" + strings.Join(entries, ", ") + "}}"
}

func (c *ControlPlane) names(kind schema.GroupVersionKind, namespace string) (string, error) {
	var names strings.Builder
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	err := c.Client.List(context.Background(), list, client.InNamespace(namespace))
	for _, object := range list.Items {
		names.WriteString(strings.ToLower(kind.GroupKind().String()) + "/" + object.GetName() + "\n")
	}
	return names.String(), err
}
