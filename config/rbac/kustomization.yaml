# Every cluster-scoped object is named NAMESPACE-secretscluster-WHAT; config/rename relies on that.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: secretscluster-system
labels:
- pairs:
    app.kubernetes.io/name: secretscluster
resources:
- service_account.yaml
- role.yaml
- role_binding.yaml
- leader_election.yaml
- metrics.yaml
- user_roles.yaml
