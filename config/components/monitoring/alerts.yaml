apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: secretscluster
  namespace: secretscluster-system
  labels:
    app.kubernetes.io/name: secretscluster
spec:
  groups:
  - name: secretscluster
    rules:
    - alert: SecretsClusterNoLeader
      # Each install has this rule for its own namespace, so that another's leader does not hide that it has none.
      # config/rename sets the first quoted text to that namespace.
      expr: absent(leader_election_master_status{namespace="secretscluster-system",name="secretscluster.onepassword.com"} == 1)
      for: 10m
      labels:
        severity: critical
        namespace: secretscluster-system
      annotations:
        summary: The SecretsCluster operator has no leader, or it is not being scraped.
        description: Secrets keep their values but follow no change. Look at the operator's pods.
    - alert: SecretsClusterNamespaceNotWatched
      expr: secretscluster_namespace_watched == 0
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: The operator cannot watch namespace {{ $labels.watched_namespace }}.
        description: >-
          Secrets there follow no change, whatever their items' status says. Check that the namespace exists and
          that the operator's role is bound in it.
    - alert: SecretsClusterConnectionDown
      expr: secretscluster_connection_up == 0
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: The connection {{ $labels.connection }} to 1Password Connect is down.
        description: Its Secrets keep their values but follow no change. `kubectl get opsc -A -o wide` gives the cause.
    - alert: SecretsClusterUpstreamUnreachable
      # Each check asks one replica, so the gauge comes and goes while only some have lost their link.
      expr: avg_over_time(secretscluster_connection_upstream_up[10m]) < 0.85
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The Connect server of {{ $labels.connection }} has lost its link to 1Password.
        description: It serves its local copy, so later changes do not reach its Secrets. Check its logs and its route to 1Password.
    - alert: SecretsClusterPollsStalled
      expr: time() - secretscluster_connection_last_poll_timestamp_seconds > 3 * secretscluster_connection_refresh_interval_seconds + 900
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: The connection {{ $labels.connection }} has had no good poll for a long time.
        description: Its Secrets may hold values that have been rotated since.
    - alert: SecretsClusterItemsNotReady
      expr: sum by (namespace, reason) (secretscluster_items{ready="false"}) > 0
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: '{{ $value }} OnePasswordItems are not ready, for the reason {{ $labels.reason }}.'
        description: '`kubectl get opi -A -o wide` says what to do about each.'
    - alert: SecretsClusterChangeFailed
      expr: sum by (namespace, state) (secretscluster_changes{state=~"halted|undone"}) > 0
      for: 1m
      labels:
        severity: critical
      annotations:
        summary: The last change of {{ $value }} OnePasswordItems is {{ $labels.state }}.
        description: A value in 1Password is probably wrong. `kubectl onepassword status -A` names the items, and says what to do.
    - alert: SecretsClusterPushesNotReady
      expr: sum by (namespace, reason) (secretscluster_pushes{ready="false"}) > 0
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: '{{ $value }} OnePasswordPushes are not ready, for the reason {{ $labels.reason }}.'
        description: Their items in 1Password may be out of date. `kubectl get oppush -A -o wide` says what to do about each.
    - alert: SecretsClusterTokenExpiring
      expr: secretscluster_token_expiry_timestamp_seconds - time() < 14 * 86400
      for: 1h
      labels:
        severity: warning
      annotations:
        summary: The token of {{ $labels.connection }} expires within 14 days.
        description: Issue a new access token and store it in place of this one.
    - alert: SecretsClusterBudgetLow
      expr: secretscluster_service_account_requests_used / secretscluster_service_account_daily_requests > 0.8
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The service account of {{ $labels.connection }} has used more than 80% of its daily requests.
        description: Polls are slowed down, so changes arrive later. Raise dailyRequests if your plan allows it, or raise pollInterval.
    - alert: SecretsClusterRolloutsFailing
      expr: increase(secretscluster_rollouts_total{result="failure"}[5m]) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: A {{ $labels.kind }} cannot be rolled, so its pods hold an old Secret.
        description: '`kubectl get events -A --field-selector reason=RolloutFailed` gives the cause.'
