apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/onepassword.com_onepassworditems.yaml
- bases/onepassword.com_onepasswordpushes.yaml
- bases/onepassword.com_secretsclusters.yaml
