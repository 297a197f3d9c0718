apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- onepassword_v1_secretscluster.yaml
- onepassword_v1_onepassworditem.yaml
- onepassword_v1_onepasswordpush.yaml
