# Behaves as the official operator does: one Connect and token for all, labels copied to Secrets, and the
# auto-restart annotation on Namespaces. Deploy it to the official operator's namespace; see docs/migration.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../default
components:
- ../components/namespace-auto-restart
patches:
- path: shared_connect.yaml
