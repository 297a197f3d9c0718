package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const guide = `
The demo stays up until Ctrl-C. In another terminal:

  export KUBECONFIG=%[1]s PATH=%[2]s/k8s:%[2]s:$PATH
  kubectl get opsc,opi -A
  kubectl onepassword why opi/db -n team-a
  kubectl -n team-a get secret db -o jsonpath='{.data.password}' | base64 -d

Edit a field in team-a's 1Password (TENANT/VAULT/ITEM/FIELD), which also creates what is missing:

  curl -X PUT %[3]s/team-a/Prod/Postgres/password -d 'my new password'
  curl -X PUT %[3]s/team-a/Prod/Stripe/key -d 'sk_123'
  curl -X DELETE %[3]s/team-a/Prod/Stripe

Sync an item of your own:

  kubectl -n team-a apply -f - <<'END'
apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata: {name: stripe}
spec: {itemPath: op://Prod/Stripe}
END

Preview a manifest. No pods run here, so name the server, and do not use init:

  OP_CONNECT_HOST=%[4]s OP_CONNECT_TOKEN=$(kubectl -n team-a get secret onepassword-token -o jsonpath='{.data.token}' | base64 -d) \
    bin/manager render -f config/samples
`

// stayUp lets a person edit the stand-in's items, and plays the kubelet for the servers that they create.
func (d *demo) stayUp(ctx context.Context) error {
	if _, err := os.Stat(testbed.Path("bin", "k8s", "kube-controller-manager")); err != nil {
		fmt.Println("\nThere is no kube-controller-manager, so deleting an object leaves what it owns.")
	} else if err := d.StartControllerManager("garbagecollector", "namespace"); err != nil {
		return err
	}
	for _, account := range d.accounts {
		account.BindTo("")
	}
	routes := http.NewServeMux()
	routes.HandleFunc("PUT /{tenant}/{vault}/{item}/{field}", d.edit)
	routes.HandleFunc("DELETE /{tenant}/{vault}/{item}", d.edit)
	editor := httptest.NewServer(routes)
	defer editor.Close()
	fmt.Printf(guide, d.Kubeconfig, testbed.Path("bin"), editor.URL, d.connect.URL)

	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		var servers appsv1.DeploymentList
		// What fails here is tried again in a second.
		_ = d.Client.List(ctx, &servers, client.MatchingLabels{"app.kubernetes.io/name": "onepassword-connect"})
		for _, server := range servers.Items {
			if want := *server.Spec.Replicas; server.Status.AvailableReplicas != want {
				_ = d.SetAvailable(ctx, server.Namespace, server.Name, int(want))
			}
		}
	}
}

func (d *demo) edit(w http.ResponseWriter, r *http.Request) {
	account, vault, title := d.accounts[r.PathValue("tenant")], r.PathValue("vault"), r.PathValue("item")
	value, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 2<<20))
	switch {
	case err != nil:
		http.Error(w, "The value is too large; send at most 2 MiB.", http.StatusBadRequest)
		return
	case account == nil:
		http.Error(w, "No such tenant; use "+first+" or "+second+".", http.StatusNotFound)
		return
	case r.Method == http.MethodDelete && !account.Has(vault, title):
		http.Error(w, "No such item.", http.StatusNotFound)
		return
	case r.Method == http.MethodDelete:
		account.Delete(vault, title)
	case account.Has(vault, title):
		account.Set(vault, title, r.PathValue("field"), string(value))
	default:
		account.Add(vault, standin.NewItem(title, r.PathValue("field"), string(value)))
	}
	_, _ = io.WriteString(w, "Saved. The operator sees it within 5 s.\n")
}
