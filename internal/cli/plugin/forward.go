package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/connect"
)

// service is a port of a Service.
type service struct {
	client.ObjectKey
	port int32
}

var serviceHost = regexp.MustCompile(`^([a-z][-a-z0-9]*)(?:\.([-a-z0-9]+)\.svc(?:\.[-a-z0-9.]+)?)?$`)

// serviceOf reports whether a URL's host is NAME or NAME.NAMESPACE.svc, with any cluster domain.
func serviceOf(address, namespace string) (service, bool) {
	u, err := connect.ParseURL(address)
	if err != nil {
		return service{}, false
	}
	host := serviceHost.FindStringSubmatch(strings.ToLower(u.Hostname()))
	port, err := strconv.ParseInt(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), 10, 32)
	if host == nil || host[0] == "localhost" || err != nil {
		return service{}, false
	}
	return service{client.ObjectKey{Namespace: cmp.Or(host[2], namespace), Name: host[1]}, int32(port)}, true
}

// forward returns a local address that leads to a ready pod of a Service, until the context ends.
func (c *liveCluster) forward(ctx context.Context, to service) (string, error) {
	pod, port, err := c.podOf(ctx, to)
	if err != nil {
		return "", err
	}
	core, err := typedcorev1.NewForConfig(c.config)
	if err != nil {
		return "", err
	}
	address := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	transport, upgrader, spdyErr := spdy.RoundTripperFor(c.config)
	websocket, websocketErr := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.config)
	if err := errors.Join(spdyErr, websocketErr); err != nil {
		return "", err
	}
	dialer := portforward.NewFallbackDialerForStreaming(websocket, spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address),
		func(err error) bool { return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) })

	ready, ended := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(ctx, dialer, []string{"127.0.0.1"}, []string{fmt.Sprint("0:", port)}, ready, io.Discard, io.Discard)
	if err != nil {
		return "", err
	}
	go func() { ended <- forwarder.ForwardPorts() }()
	select {
	case err := <-ended:
		return "", fmt.Errorf("the port-forward to pod %s failed: %w", client.ObjectKeyFromObject(pod), cmp.Or(err, ctx.Err()))
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return "", err
	}
	return fmt.Sprint("127.0.0.1:", ports[0].Local), nil
}

func (c *liveCluster) podOf(ctx context.Context, to service) (*corev1.Pod, int32, error) {
	found := &corev1.Service{}
	if err := c.Get(ctx, to.ObjectKey, found); err != nil {
		return nil, 0, err
	}
	at := slices.IndexFunc(found.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == to.port })
	if at < 0 || len(found.Spec.Selector) == 0 {
		return nil, 0, fmt.Errorf("the Service %s leads to no pods on port %d", to.ObjectKey, to.port)
	}
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(to.Namespace), client.MatchingLabels(found.Spec.Selector)); err != nil {
		return nil, 0, err
	}
	for i := range pods.Items {
		if port := containerPort(&pods.Items[i], found.Spec.Ports[at].TargetPort); port != 0 && isReady(&pods.Items[i]) {
			return &pods.Items[i], port, nil
		}
	}
	return nil, 0, fmt.Errorf("the Service %s has no ready pod", to.ObjectKey)
}

func containerPort(pod *corev1.Pod, target intstr.IntOrString) int32 {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if target.Type == intstr.String && port.Name == target.StrVal {
				return port.ContainerPort
			}
		}
	}
	return target.IntVal
}

// isReady reports whether a pod is ready and not being deleted.
func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}
