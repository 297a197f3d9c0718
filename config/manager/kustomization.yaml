apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: secretscluster-system
resources:
- manager.yaml
- metrics_service.yaml
configurations:
- images.yaml
