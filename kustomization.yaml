# Lets `kubectl apply -k` take the repository's URL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- config/default
