package infra

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/credentials"
)

// The keys of the owned Secret.
const (
	CredentialsKey = "1password-credentials.json"
	DigestKeyKey   = "digest-key"
)

// OperatorPodLabels are the labels of the operator's pods on every install route.
var OperatorPodLabels = map[string]string{"app.kubernetes.io/name": "secretscluster", "control-plane": "controller-manager"}

func (s Server) shapeSecret(secret *corev1.Secret) {
	secret.Type = corev1.SecretTypeOpaque
	secret.Data = map[string][]byte{CredentialsKey: s.Credentials, DigestKeyKey: s.DigestKey}
	if s.Cluster.Spec.ServiceAccount != nil {
		secret.Data = map[string][]byte{
			ServiceAccountKey: s.Credentials, ClientTokenKey: []byte(credentials.ClientToken(s.DigestKey).Reveal()), DigestKeyKey: s.DigestKey,
		}
	}
}

func (Server) shapeServiceAccount(account *corev1.ServiceAccount) {
	account.AutomountServiceAccountToken = new(false)
}

func (s Server) shapeService(service *corev1.Service) {
	live := service.Spec
	service.Spec = corev1.ServiceSpec{
		Type:     corev1.ServiceTypeClusterIP,
		Selector: PodLabels(s.Cluster),
		Ports: []corev1.ServicePort{{
			Name: s.scheme(), Protocol: corev1.ProtocolTCP, Port: s.port(), TargetPort: intstr.FromInt32(s.port()),
		}},
		SessionAffinity:       corev1.ServiceAffinityNone,
		InternalTrafficPolicy: new(corev1.ServiceInternalTrafficPolicyCluster),
		// The API server assigns these.
		ClusterIP: live.ClusterIP, ClusterIPs: live.ClusterIPs, IPFamilies: live.IPFamilies, IPFamilyPolicy: live.IPFamilyPolicy,
	}
}

func (s Server) shapeNetworkPolicy(policy *networkingv1.NetworkPolicy) {
	peers := []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}}
	if namespace := s.Platform.OperatorNamespace; namespace != "" {
		peers = append(peers, networkingv1.NetworkPolicyPeer{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: maps.Clone(OperatorPodLabels)},
		})
	}
	policy.Spec = networkingv1.NetworkPolicySpec{
		PodSelector: *s.selector(),
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{{
			From:  slices.Concat(peers, s.spec().NetworkPolicy.From),
			Ports: []networkingv1.NetworkPolicyPort{{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(s.port()))}},
		}},
	}
}

func (s Server) shapeDisruptionBudget(budget *policyv1.PodDisruptionBudget) {
	budget.Spec = policyv1.PodDisruptionBudgetSpec{
		Selector:       s.selector(),
		MaxUnavailable: new(intstr.FromInt32(1)),
		// A server that cannot start should not block a node's drain.
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}
}

// LeadsToServer reports whether a Service sends requests to no other pods than a SecretsCluster's own.
func LeadsToServer(service *corev1.Service, cluster *opv1.SecretsCluster) bool {
	return service.Spec.Type != corev1.ServiceTypeExternalName &&
		labels.SelectorFromSet(PodLabels(cluster)).Matches(labels.Set(service.Spec.Selector))
}
