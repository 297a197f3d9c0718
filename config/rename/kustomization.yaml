# An overlay that sets another namespace lists this under transformers. The names of cluster-scoped objects
# then start with that namespace, so installs in two namespaces do not collide. Its alert for a missing leader
# gets that namespace too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- transformer.yaml
