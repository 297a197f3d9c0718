image:
  repository: ghcr.io/secretscluster/operator
  # By default the chart's appVersion. A digest overrides the tag.
  tag: ""
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# The namespaces to watch. The operator gets rights only there and in its own. Empty means all.
# One that does not exist yet is bound by the next `helm upgrade`.
watchNamespaces: []

# Render each CRD where it is absent or this release's own. They survive `helm uninstall`.
crds:
  install: true

# Seconds between polls, for SecretsClusters without refreshInterval. Unset means 5.
# With sharedConnect.serviceAccount, it is also the time between polls of 1Password, which is otherwise 300.
pollingInterval: null
# Roll Deployments when a Secret that they use changes, unless an annotation or a SecretsCluster says no.
autoRestart: false
# Honour the auto-restart annotation on Namespaces, which takes the right to get them.
namespaceAutoRestart: false
# The most workloads to restart in one namespace in a minute. 0 means no limit.
maxRolloutsPerMinute: 0
# The most memory that the items of one namespace may take. Empty means 128Mi, and "0" no limit.
namespaceMemoryQuota: ""
allowEmptyValues: false
# Globs of the labels and annotations to copy from every item to its Secret.
propagateLabels: []
propagateAnnotations: []
# Globs of the hosts that a SecretsCluster's external.url may name.
allowedConnectHosts: []

# A SecretsCluster in the release's namespace that serves other namespaces.
sharedCluster:
  create: false
  name: default
  # Its spec, which needs shareWith, as in {shareWith: {namespaces: ["team-*"]}}. Whoever can create an item or a
  # workload in those can read all that its token sees. The host of an external.url is allowed automatically.
  spec: {}

# One Connect server and token in the operator's variables, for the namespaces that no SecretsCluster serves.
sharedConnect:
  host: ""
  # A Secret in the release's namespace.
  tokenSecret:
    name: onepassword-token
    key: token
  # Globs. Whoever can create an item or a workload in these can read all that the token sees.
  namespaces: ["*"]
  # A service account in place of host and tokenSecret, as in the official operator. This also raises the memory limit.
  serviceAccount:
    enabled: false
    tokenSecret:
      name: onepassword-service-account-token
      key: token
    # The most requests to 1Password in any 24 hours. Unset means 500.
    dailyRequests: null

# The images of managed Connect servers, for a mirror. Empty means 1Password's.
connectImages:
  api: ""
  sync: ""

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ServiceMonitor that scrapes with a token from a Secret, which the chart creates. OpenShift needs this.
  tokenFromSecret: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # Added to the ServiceMonitor, the alerts and the dashboard, for Prometheus' selectors.
  labels: {}

# A second replica waits to take over from the leader.
replicas: 1
# Merged over the operator's own requests and memory limit.
resources: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
extraArgs: []
extraEnv: []
