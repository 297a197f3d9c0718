// Package node runs a one-node cluster in which pods really run: a control plane, containerd, a kubelet,
// kube-proxy, CoreDNS and a NetworkPolicy controller. It works only inside hack/node.sh, which gives it a
// network and file systems of its own.
package node

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/secretscluster/operator/internal/testing/testbed"
)

// Address is the node's, and that of its DNS server. hack/node.sh sets it up.
const Address = "10.244.0.1"

const (
	// apiService is the first address of the control plane's range for Services.
	apiService = "10.0.0.1"
	// configDir is on a file system that ends with the node.
	configDir = "/run/node"
)

//go:embed config
var config embed.FS

// Isolated reports whether this process runs inside hack/node.sh.
func Isolated() bool { return os.Getenv("NODE_ISOLATED") != "" }

// Node is a running cluster. Stopping the control plane ends its processes, and leaving hack/node.sh its pods.
type Node struct {
	*testbed.ControlPlane
}

// Start returns once the node is Ready. Pods can start as soon as the image named in config/containerd.toml
// for their sandboxes has been loaded.
func Start(ctx context.Context) (*Node, error) {
	if !Isolated() {
		return nil, errors.New("a node would change this machine, so it must run inside hack/node.sh; use make test-node")
	}
	files, err := fs.Sub(config, "config")
	if err := errors.Join(err, os.CopyFS(configDir, files)); err != nil {
		return nil, err
	}
	plane, err := testbed.StartWith(servePods)
	if err != nil {
		return nil, err
	}
	n := &Node{plane}
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, n.Logs(2000)), n.Stop())
	}
	return n, nil
}

// servePods makes the API server reachable from pods, with a certificate for its Service's address.
func servePods(server *envtest.APIServer) error {
	server.Address, server.Port = Address, "6443"
	server.Configure().Disable("disable-admission-plugins").
		Set("advertise-address", Address).Set("kubelet-preferred-address-types", "InternalIP")

	// envtest makes no certificate or key of its own if it finds these.
	certificate, key, certErr := cert.GenerateSelfSignedCertKey(Address, []net.IP{net.ParseIP(apiService)}, nil)
	signerCertificate, signerKey, signerErr := cert.GenerateSelfSignedCertKey("signer", nil, nil)
	server.CA = certificate
	errs := []error{certErr, signerErr}
	for name, content := range map[string][]byte{
		"apiserver.crt": certificate, "apiserver.key": key, "sa-signer.crt": signerCertificate, "sa-signer.key": signerKey,
	} {
		errs = append(errs, os.WriteFile(filepath.Join(server.CertDir, name), content, 0o600))
	}
	return errors.Join(errs...)
}

func (n *Node) start(ctx context.Context) error {
	// The garbage collector is slow to learn of kinds that are installed later, which no test here depends on.
	if err := errors.Join(os.Symlink(n.Kubeconfig, configDir+"/kubeconfig"), n.StartControllerManager("*")); err != nil {
		return err
	}
	k8s := func(name string) string { return testbed.Path("bin", "node", name) }
	kubeconfig := "--kubeconfig=" + n.Kubeconfig
	for _, command := range [][]string{
		{"containerd", "--config", configDir + "/containerd.toml"},
		{k8s("kube-scheduler"), kubeconfig, "--leader-elect=false", "--secure-port=0"},
		{k8s("kubelet"), kubeconfig, "--config=" + configDir + "/kubelet.yaml", "--node-ip=" + Address},
		// Without CAP_SYS_RESOURCE, and without changing the machine's connection tracking.
		{k8s("kube-proxy"), kubeconfig, "--cluster-cidr=" + Address + "/24", "--oom-score-adj=0",
			"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"},
		{k8s("coredns"), "-conf", configDir + "/Corefile"},
	} {
		if _, err := n.StartProcess(n.Command(command[0], command[1:]...)); err != nil {
			return err
		}
	}
	if _, err := n.Kubectl("", "wait", "--for=create", "--timeout=2m", "node/node"); err != nil {
		return err
	}
	// It exits if the node is not registered yet.
	if _, err := n.StartProcess(n.Command(k8s("kube-router"), kubeconfig, "--hostname-override=node", "--service-cluster-ip-range="+apiService+"/16",
		"--run-firewall", "--run-router=false", "--run-service-proxy=false", "--enable-cni=false")); err != nil {
		return err
	}
	return testbed.Await(ctx, 2*time.Minute, "the node to be Ready", func() (bool, error) {
		node := &corev1.Node{}
		err := n.Client.Get(ctx, client.ObjectKey{Name: "node"}, node)
		return len(node.Spec.Taints) == 0 && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}), err
	})
}
