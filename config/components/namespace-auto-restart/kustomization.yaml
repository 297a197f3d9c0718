# Lets the operator read the annotation operator.1password.io/auto-restart on Namespaces.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
