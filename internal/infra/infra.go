// Package infra describes the objects that make up a managed server, which is Connect or a gateway. It has no
// client: each Service only says how its object must look.
package infra

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

// Service is one object of a managed server.
type Service interface {
	// Kind is the object's kind.
	Kind() string
	// Empty returns an empty object of that kind.
	Empty() client.Object
	// Wanted reports whether the spec asks for the object.
	Wanted() bool
	// Shape sets all that the operator decides in an object, new or live. It spells out the API server's
	// defaults, so that a live object which is in order comes out unchanged and needs no write.
	Shape(object client.Object)
}

// Platform is what the operator knows of where it runs.
type Platform struct {
	OpenShift bool
	// OperatorNamespace is empty where the operator runs outside the cluster.
	OperatorNamespace string
	// These replace the built-in images.
	APIImage, SyncImage, GatewayImage string
}

// Server is all that the objects are built from.
type Server struct {
	Cluster  *opv1.SecretsCluster
	Platform Platform
	// Credentials is Connect's credentials file as JSON, or a gateway's service account token.
	Credentials []byte
	// Certificate is the certificate and key, if the server has them.
	Certificate []byte
	// DigestKey keys the digest of both, by which the pods roll, and gives the token of a gateway's clients. It is
	// random, and kept beside the credentials.
	DigestKey []byte
}

// Services lists the objects in the order in which to create them. The Deployment, which needs the rest,
// is last.
func (s Server) Services() []Service {
	managed := s.Cluster.Spec.External == nil
	return []Service{
		describe[corev1.Secret](s, "Secret", managed, s.shapeSecret),
		describe[corev1.ServiceAccount](s, "ServiceAccount", managed, s.shapeServiceAccount),
		describe[corev1.Service](s, "Service", managed, s.shapeService),
		describe[networkingv1.NetworkPolicy](s, "NetworkPolicy", managed && ptr.Deref(s.spec().NetworkPolicy.Enabled, true), s.shapeNetworkPolicy),
		describe[policyv1.PodDisruptionBudget](s, "PodDisruptionBudget", managed && s.replicas() > 1, s.shapeDisruptionBudget),
		describe[appsv1.Deployment](s, "Deployment", managed, s.shapeDeployment),
	}
}

type service struct {
	server Server
	kind   string
	wanted bool
	empty  func() client.Object
	shape  func(client.Object)
}

func describe[T any, P interface {
	*T
	client.Object
}](server Server, kind string, wanted bool, shape func(P)) Service {
	return service{
		server: server, kind: kind, wanted: wanted,
		empty: func() client.Object { return P(new(T)) },
		shape: func(object client.Object) { shape(object.(P)) },
	}
}

func (s service) Kind() string         { return s.kind }
func (s service) Empty() client.Object { return s.empty() }
func (s service) Wanted() bool         { return s.wanted }

func (s service) Shape(object client.Object) {
	object.SetName(Name(s.server.Cluster))
	object.SetNamespace(s.server.Cluster.Namespace)
	object.SetLabels(labels.Merge(object.GetLabels(), s.server.labels()))
	s.shape(object)
}

const nameSuffix = "-connect"

// Name is the name of each of a SecretsCluster's objects.
func Name(cluster *opv1.SecretsCluster) string { return cluster.Name + nameSuffix }

// ClusterName is the inverse of Name.
func ClusterName(objectName string) (string, bool) { return strings.CutSuffix(objectName, nameSuffix) }

// IsManaged reports whether an object is part of some SecretsCluster's server.
func IsManaged(object metav1.Object) bool {
	_, named := ClusterName(object.GetName())
	controller := metav1.GetControllerOfNoCopy(object)
	return named && controller != nil && secretplan.IsOwnerOfKind(*controller, opv1.KindSecretsCluster)
}

// Kinds returns an empty object of each kind of a managed server, except its Secret.
func Kinds() []client.Object {
	return []client.Object{
		&appsv1.Deployment{}, &corev1.Service{}, &corev1.ServiceAccount{}, &networkingv1.NetworkPolicy{}, &policyv1.PodDisruptionBudget{},
	}
}

// Host is the DNS name of the managed server.
func Host(cluster *opv1.SecretsCluster) string {
	return Name(cluster) + "." + cluster.Namespace + ".svc"
}

// Endpoint is the URL of a SecretsCluster's server, managed or not.
func Endpoint(cluster *opv1.SecretsCluster) string {
	if cluster.Spec.External != nil {
		return cluster.Spec.External.URL
	}
	s := Server{Cluster: cluster}
	return fmt.Sprintf("%s://%s:%d", s.scheme(), Host(cluster), s.port())
}

// spec gives a gateway's settings in the form of Connect's, as far as they have any in common.
func (s Server) spec() opv1.ConnectSpec {
	if gateway := s.Cluster.Spec.ServiceAccount; gateway != nil {
		return opv1.ConnectSpec{Env: gateway.Env, TLS: gateway.TLS, NetworkPolicy: gateway.NetworkPolicy, Pod: gateway.Pod}
	}
	return ptr.Deref(s.Cluster.Spec.Connect, opv1.ConnectSpec{})
}

// SpecField names the field that tunes a managed server, for a message.
func SpecField(cluster *opv1.SecretsCluster) string {
	if cluster.Spec.ServiceAccount != nil {
		return "spec.serviceAccount"
	}
	return "spec.connect"
}

// RunsConnect reports whether a SecretsCluster deploys Connect, and so needs its credentials.
func RunsConnect(cluster *opv1.SecretsCluster) bool {
	return cluster.Spec.External == nil && cluster.Spec.ServiceAccount == nil
}

func (s Server) replicas() int32 { return ptr.Deref(s.spec().Replicas, 1) }

func (s Server) scheme() string {
	if s.spec().TLS != nil {
		return "https"
	}
	return "http"
}

func (s Server) port() int32 {
	if s.spec().TLS != nil {
		return httpsPort
	}
	return httpPort
}

// PodLabels returns the labels that select a managed server's pods. It leaves out app.kubernetes.io/instance, by which
// Argo CD would take the objects for an app's.
func PodLabels(cluster *opv1.SecretsCluster) map[string]string {
	return map[string]string{"app.kubernetes.io/name": "onepassword-connect", "onepassword.com/secretscluster": cluster.Name}
}

func (s Server) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: PodLabels(s.Cluster)}
}

func (s Server) labels() map[string]string {
	return labels.Merge(PodLabels(s.Cluster), map[string]string{"app.kubernetes.io/managed-by": "secretscluster"})
}
