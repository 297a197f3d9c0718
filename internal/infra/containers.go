package infra

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// DefaultVersion is the version of Connect that this release deploys.
const DefaultVersion = "1.8.2"

const (
	httpPort    = 8080
	httpsPort   = 8443
	syncPort    = 8081
	apiBusPort  = 11220
	syncBusPort = 11221

	dataVolume        = "data"
	credentialsVolume = "credentials"
	tlsVolume         = "tls"

	// Connect exits unless its uid owns $XDG_DATA_HOME/.op. With nothing mounted below this directory it
	// creates .op itself, whatever the uid.
	dataPath        = "/config"
	credentialsPath = "/etc/connect/credentials" //nolint:gosec // A path.
	tlsPath         = "/etc/connect/tls"
)

// SyncTimeout is how long a new server holds a request while it syncs for the first time.
func SyncTimeout(cluster *opv1.SecretsCluster) time.Duration {
	if timeout := (Server{Cluster: cluster}).spec().SyncTimeout; timeout != nil {
		return timeout.Duration
	}
	return 10 * time.Second
}

func (s Server) apiContainer() corev1.Container {
	c := s.connectContainer("connect-api", s.spec().API, s.Platform.APIImage, s.scheme(), s.port())
	c.Env = append(c.Env, portVariables(httpPort, apiBusPort, syncBusPort)...)
	c.Env = append(c.Env, corev1.EnvVar{Name: "OP_SYNC_TIMEOUT", Value: SyncTimeout(s.Cluster).String()})
	if s.spec().TLS != nil {
		c.Env = append(c.Env,
			corev1.EnvVar{Name: "OP_HTTPS_PORT", Value: strconv.Itoa(httpsPort)},
			corev1.EnvVar{Name: "OP_TLS_CERT_FILE", Value: tlsPath + "/" + corev1.TLSCertKey},
			corev1.EnvVar{Name: "OP_TLS_KEY_FILE", Value: tlsPath + "/" + corev1.TLSPrivateKeyKey})
	}
	return s.serving(c)
}

// serving gives the container that answers requests its port and its certificate.
func (s Server) serving(c corev1.Container) corev1.Container {
	if s.spec().TLS != nil {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: tlsVolume, MountPath: tlsPath, ReadOnly: true})
	}
	c.Ports = []corev1.ContainerPort{{Name: s.scheme(), ContainerPort: s.port(), Protocol: corev1.ProtocolTCP}}
	return c
}

func (s Server) syncContainer() corev1.Container {
	c := s.connectContainer("connect-sync", s.spec().Sync, s.Platform.SyncImage, "http", syncPort)
	c.Env = append(c.Env, portVariables(syncPort, syncBusPort, apiBusPort)...)
	return c
}

// portVariables name the peer on the bus. Without them the containers would need NET_BROADCAST.
func portVariables(http, bus, peer int) []corev1.EnvVar {
	return []corev1.EnvVar{
		{Name: "OP_HTTP_PORT", Value: strconv.Itoa(http)},
		{Name: "OP_BUS_PORT", Value: strconv.Itoa(bus)},
		{Name: "OP_BUS_PEERS", Value: fmt.Sprintf("localhost:%d", peer)},
	}
}

func (s Server) connectContainer(name string, spec opv1.ContainerSpec, relatedImage, scheme string, port int32) corev1.Container {
	c := s.container(name, resources(spec.Resources, "64Mi", "256Mi"), scheme, port)
	c.Image, c.Env = cmp.Or(spec.Image, s.image(name, relatedImage)), append([]corev1.EnvVar{
		{Name: "OP_SESSION", Value: credentialsPath + "/" + CredentialsKey},
		{Name: "XDG_DATA_HOME", Value: dataPath},
		{Name: "OP_LOG_LEVEL", Value: cmp.Or(s.spec().LogLevel, "info")},
	}, c.Env...)
	return c
}

// container returns what Connect's containers and the gateway's have in common.
func (s Server) container(name string, needs corev1.ResourceRequirements, scheme string, port int32) corev1.Container {
	var env []corev1.EnvVar
	for _, variable := range s.spec().Env {
		variable = *variable.DeepCopy()
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
			from.FieldRef.APIVersion = cmp.Or(from.FieldRef.APIVersion, "v1")
		}
		env = append(env, variable)
	}
	return corev1.Container{
		Name:            name,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Env:             env,
		Resources:       needs,
		VolumeMounts: []corev1.VolumeMount{
			{Name: dataVolume, MountPath: dataPath},
			{Name: credentialsVolume, MountPath: credentialsPath, ReadOnly: true},
		},
		// /health answers before the first sync, which only a request with a token sets off.
		ReadinessProbe: probe("/health", scheme, port, 5),
		LivenessProbe:  probe("/heartbeat", scheme, port, 30),
		// Both containers work on until every node has stopped sending the pod new connections.
		Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		TerminationMessagePath:   corev1.TerminationMessagePathDefault,
		TerminationMessagePolicy: corev1.TerminationMessageReadFile,
	}
}

// image always names a registry, as CRI-O refuses a short name. A version keeps the operator's repository, which
// may be a mirror.
func (s Server) image(name, relatedImage string) string {
	image := cmp.Or(relatedImage, "docker.io/1password/"+name+":"+DefaultVersion)
	if s.spec().Version == "" {
		return image
	}
	repository, _, _ := strings.Cut(image, "@")
	// A colon before the last slash belongs to the registry's port.
	if colon := strings.LastIndex(repository, ":"); colon > strings.LastIndex(repository, "/") {
		repository = repository[:colon]
	}
	return repository + ":" + s.spec().Version
}

func resources(chosen corev1.ResourceRequirements, memory, memoryLimit string) corev1.ResourceRequirements {
	if len(chosen.Requests) > 0 || len(chosen.Limits) > 0 {
		return chosen
	}
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse(memory)},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memoryLimit)},
	}
}

func probe(path, scheme string, port, period int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{
			Path: path, Port: intstr.FromInt32(port), Scheme: corev1.URIScheme(strings.ToUpper(scheme)),
		}},
		PeriodSeconds: period, TimeoutSeconds: 3, SuccessThreshold: 1, FailureThreshold: 3,
	}
}
