# Gives the operator one service account in place of the shared Connect, as in the official operator. Use it with
# CONFIG=config/migrate; see docs/migration.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- path: manager.yaml
