package infra

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

// connectUser is the user of Connect's images, which runAsNonRoot needs as a number.
const connectUser = int64(999)

func (s Server) shapeDeployment(deployment *appsv1.Deployment) {
	// Labels and annotations that others set on the pods stay, such as that of `kubectl rollout restart`. The list of
	// ours is on the Deployment, where changing it rolls nothing.
	pod := deployment.Spec.Template.ObjectMeta
	secretplan.Metadata{Labels: s.spec().Pod.Labels, Annotations: s.spec().Pod.Annotations}.ApplyListed(&pod, &deployment.ObjectMeta)
	pod.Labels = labels.Merge(pod.Labels, s.labels())
	pod.Annotations[opv1.AnnotationInputsDigest] = s.inputsDigest()
	deployment.Spec = appsv1.DeploymentSpec{
		Replicas: new(s.replicas()),
		Selector: s.selector(),
		Strategy: appsv1.DeploymentStrategy{
			Type: appsv1.RollingUpdateDeploymentStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDeployment{
				MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromInt32(1)),
			},
		},
		RevisionHistoryLimit:    new(int32(3)),
		ProgressDeadlineSeconds: new(int32(600)),
		Template: corev1.PodTemplateSpec{
			ObjectMeta: pod,
			Spec:       s.podSpec(),
		},
	}
}

// inputsDigest rolls the pods, since a server reloads neither its credentials nor its certificate.
func (s Server) inputsDigest() string {
	mac := hmac.New(sha256.New, s.DigestKey)
	mac.Write(s.Credentials)
	mac.Write(s.Certificate)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func (s Server) podSpec() corev1.PodSpec {
	pod, containers := s.spec().Pod, []corev1.Container{s.apiContainer(), s.syncContainer()}
	if s.Cluster.Spec.ServiceAccount != nil {
		containers = []corev1.Container{s.gatewayContainer()}
	}
	return corev1.PodSpec{
		Containers:                    containers,
		Volumes:                       s.volumes(),
		ServiceAccountName:            Name(s.Cluster),
		DeprecatedServiceAccount:      Name(s.Cluster),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		SecurityContext:               s.podSecurityContext(),
		NodeSelector:                  pod.NodeSelector,
		Tolerations:                   pod.Tolerations,
		Affinity:                      pod.Affinity,
		TopologySpreadConstraints:     s.spread(),
		PriorityClassName:             pod.PriorityClassName,
		ImagePullSecrets:              pod.ImagePullSecrets,
		RestartPolicy:                 corev1.RestartPolicyAlways,
		DNSPolicy:                     corev1.DNSClusterFirst,
		SchedulerName:                 corev1.DefaultSchedulerName,
		TerminationGracePeriodSeconds: new(int64(corev1.DefaultTerminationGracePeriodSeconds)),
	}
}

func (s Server) volumes() []corev1.Volume {
	secret := func(volume, name string, keys ...string) corev1.Volume {
		// Readable by any uid, as OpenShift picks one.
		source := &corev1.SecretVolumeSource{SecretName: name, DefaultMode: new(int32(0o444))}
		for _, key := range keys {
			source.Items = append(source.Items, corev1.KeyToPath{Key: key, Path: key})
		}
		return corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Secret: source}}
	}
	keys := []string{CredentialsKey}
	if s.Cluster.Spec.ServiceAccount != nil {
		keys = []string{ServiceAccountKey, ClientTokenKey}
	}
	volumes := []corev1.Volume{
		{Name: dataVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		secret(credentialsVolume, Name(s.Cluster), keys...),
	}
	if tls := s.spec().TLS; tls != nil {
		volumes = append(volumes, secret(tlsVolume, tls.SecretName, corev1.TLSCertKey, corev1.TLSPrivateKeyKey))
	}
	return volumes
}

func (s Server) podSecurityContext() *corev1.PodSecurityContext {
	c := ptr.Deref(s.spec().Pod.SecurityContext, corev1.PodSecurityContext{})
	c.RunAsNonRoot = cmp.Or(c.RunAsNonRoot, new(true))
	c.SeccompProfile = cmp.Or(c.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	if !s.Platform.OpenShift {
		c.RunAsUser = cmp.Or(c.RunAsUser, new(connectUser))
		c.RunAsGroup = cmp.Or(c.RunAsGroup, new(connectUser))
		c.FSGroup = cmp.Or(c.FSGroup, new(connectUser))
	}
	return &c
}

func (s Server) spread() []corev1.TopologySpreadConstraint {
	constraints := s.spec().Pod.TopologySpreadConstraints
	if len(constraints) > 0 || s.replicas() == 1 {
		return constraints
	}
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		constraints = append(constraints, corev1.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: s.selector(),
		})
	}
	return constraints
}
