apiVersion: v2
name: secretscluster
description: Keeps Kubernetes Secrets in step with 1Password, through a Connect server per tenant. Not affiliated with 1Password.
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.30.0-0"
home: https://github.com/secretscluster/operator
keywords: [1password, secrets, operator]
