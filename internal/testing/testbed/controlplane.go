// Package testbed runs a Kubernetes control plane and the built operator on loopback, for the tests, the
// demo and the benchmark. It never reads the user's kubeconfig, and is not linked into the operator.
package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// The default install.
const (
	OperatorNamespace = "secretscluster-system"
	OperatorName      = "secretscluster-controller-manager"
)

// Root returns the repository's root, from any directory within it.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "PROJECT")); err == nil {
			return dir
		}
	}
	panic("run this within the repository")
})

// Path returns a path within the repository.
func Path(elements ...string) string { return filepath.Join(append([]string{Root()}, elements...)...) }

// ControlPlane is etcd and an API server, and on request a controller manager.
type ControlPlane struct {
	// Config, Client and Kubeconfig are an administrator's.
	Config     *rest.Config
	Client     client.Client
	Kubeconfig string
	// Dir holds the control plane's files, and goes with it.
	Dir string

	environment *envtest.Environment
	processes   []*Process
	inMemory    *inMemory
}

var scheme = sync.OnceValue(func() *runtime.Scheme {
	all := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(all), apiextensionsv1.AddToScheme(all), opv1.AddToScheme(all)))
	return all
})

// Start starts an empty control plane. Its audit log records the requests of ServiceAccounts.
func Start() (*ControlPlane, error) { return StartWith(func(*envtest.APIServer) error { return nil }) }

// StartWith is Start with changes to the API server's settings.
func StartWith(configure func(*envtest.APIServer) error) (*ControlPlane, error) {
	if _, err := os.Stat(Path("bin", "k8s", "kube-apiserver")); err != nil {
		return nil, fmt.Errorf("the control plane is missing; run `hack/tools.sh controller-manager`, as make does: %w", err)
	}
	dir, err := os.MkdirTemp("", "secretscluster-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{Dir: dir, environment: &envtest.Environment{
		UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: time.Minute,
	}}
	if err := c.start(configure); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *ControlPlane) start(configure func(*envtest.APIServer) error) error {
	if err := os.WriteFile(filepath.Join(c.Dir, "audit.yaml"), []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	plane := &c.environment.ControlPlane
	plane.Etcd, plane.KubectlPath = &envtest.Etcd{Path: Path("bin", "k8s", "etcd")}, Path("bin", "k8s", "kubectl")
	plane.Etcd.DataDir = filepath.Join(c.Dir, "etcd")
	server := plane.GetAPIServer()
	server.Path, server.CertDir = Path("bin", "k8s", "kube-apiserver"), c.Dir
	server.Configure().
		// OpenShift's stricter rule on owner references.
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		Set("service-cluster-ip-range", "10.0.0.0/16").
		Set("shutdown-watch-termination-grace-period", "1s").
		Set("audit-policy-file", filepath.Join(c.Dir, "audit.yaml")).
		Set("audit-log-maxsize", "10000").
		Set("audit-log-path", c.auditLog())

	err := configure(server)
	if err != nil {
		return err
	}
	if c.Config, err = c.environment.Start(); err != nil {
		return err
	}
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	if c.Client, err = client.New(c.Config, client.Options{Scheme: scheme()}); err != nil {
		return err
	}
	c.Kubeconfig, err = c.WriteKubeconfig("admin", c.Config)
	return errors.Join(err, os.WriteFile(c.rootCA(), c.Config.CAData, 0o600))
}

// Stop ends every process and removes every file.
func (c *ControlPlane) Stop() error {
	if c.inMemory != nil {
		return c.inMemory.server.Close()
	}
	for _, p := range c.processes {
		p.Kill()
	}
	var err error
	if c.Config != nil {
		err = c.environment.Stop()
	}
	return errors.Join(err, os.RemoveAll(c.Dir))
}

// Install installs the CRDs and the shipped RBAC.
func (c *ControlPlane) Install() error { return c.InstallFrom(Root()) }

// InstallFrom is Install from another checkout.
func (c *ControlPlane) InstallFrom(root string) error {
	config := filepath.Join(root, "config")
	for _, args := range [][]string{
		{"apply", "-f", config + "/default/namespace.yaml"}, {"apply", "-k", config + "/crd"}, {"apply", "-k", config + "/rbac"},
		{"wait", "--for=condition=Established", "crd", "--all"},
	} {
		if _, err := c.Kubectl("", args...); err != nil {
			return err
		}
	}
	return nil
}

// StartControllerManager runs these of Kubernetes' controllers. Its garbage collector is slow to learn of
// new kinds, so install the CRDs first.
func (c *ControlPlane) StartControllerManager(controllers ...string) error {
	_, err := c.StartProcess(c.Command(Path("bin", "k8s", "kube-controller-manager"), "--kubeconfig="+c.Kubeconfig,
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400",
		"--root-ca-file="+c.rootCA(), "--service-account-private-key-file="+filepath.Join(c.Dir, "sa-signer.key"),
		// It would create its default directory, which is outside the control plane's.
		"--flex-volume-plugin-dir="+filepath.Join(c.Dir, "flex"), "--controllers="+strings.Join(controllers, ",")))
	return err
}

func (c *ControlPlane) rootCA() string { return filepath.Join(c.Dir, "root-ca.crt") }

// RestartAPIServer stops the API server, calls meanwhile, and starts it again at the same address.
func (c *ControlPlane) RestartAPIServer(meanwhile func()) error {
	server := c.environment.ControlPlane.GetAPIServer()
	if err := server.Stop(); err != nil {
		return err
	}
	meanwhile()
	return server.Start()
}

// BackUp copies etcd's data, and returns the function that restores the copy. Both restart etcd and the API server.
func (c *ControlPlane) BackUp() (restore func() error, _ error) {
	etcd, backup := c.environment.ControlPlane.Etcd, filepath.Join(c.Dir, "etcd-backup")
	replace := func(target, source string) (err error) {
		restartErr := c.RestartAPIServer(func() {
			err = errors.Join(etcd.Stop(), os.RemoveAll(target), os.CopyFS(target, os.DirFS(source)), etcd.Start())
		})
		return errors.Join(err, restartErr)
	}
	return func() error { return replace(etcd.DataDir, backup) }, replace(backup, etcd.DataDir)
}

// As returns the config of a ServiceAccount.
func (c *ControlPlane) As(namespace, name string) (*rest.Config, error) {
	if c.inMemory != nil {
		config := rest.CopyConfig(c.Config)
		config.BearerToken = name
		return config, nil
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	if err := c.Client.SubResource("token").Create(context.Background(), account, request); err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = request.Status.Token
	return config, nil
}

// WriteKubeconfig returns the path of a new kubeconfig.
func (c *ControlPlane) WriteKubeconfig(name string, config *rest.Config) (string, error) {
	path := filepath.Join(c.Dir, name+".kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			name: {Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData},
		},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// inherited are the only variables that a command gets from this process. Any other, such as KUBECONFIG,
// HELM_KUBEAPISERVER or OP_CONNECT_HOST, could point it at something real.
var inherited = []string{"HOME", "TMPDIR", "XDG_CACHE_HOME", "TOOLS_CACHE", "GOFLAGS", "GOPATH", "GOCACHE", "GOMODCACHE", "GOPROXY"}

// Command returns a command that runs in the repository's root, as this control plane's administrator.
func (c *ControlPlane) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...) //nolint:gosec // The caller is a test.
	cmd.Dir = Root()
	cmd.Env = []string{
		"KUBECONFIG=" + c.Kubeconfig, "KUBECACHEDIR=" + filepath.Join(c.Dir, "kubectl"),
		"PATH=" + Path("bin", "k8s") + string(os.PathListSeparator) + os.Getenv("PATH"),
	}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// Run runs a command to its end, and returns its standard output. An error holds its standard error.
func Run(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, stderr.String())
	}
	return string(out), err
}

// Kubectl runs kubectl with this standard input.
func (c *ControlPlane) Kubectl(stdin string, args ...string) (string, error) {
	if c.inMemory != nil {
		return c.kubectlInMemory(args)
	}
	cmd := c.Command(Path("bin", "k8s", "kubectl"), args...)
	if strings.HasPrefix(stdin, "{") {
		// An old kubectl takes YAML in flow style for JSON.
		stdin = "---\n" + stdin
	}
	cmd.Stdin = strings.NewReader(stdin)
	return Run(cmd)
}
