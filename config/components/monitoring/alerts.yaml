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
    # The labels "object_namespace" and "namespace" are that of the object which an alert is about, so that it can be
    # routed to a team. Prometheus' enforcedNamespaceLabel overwrites the second, so nothing may depend on that one.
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
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusternoleader
        summary: The SecretsCluster operator has no leader, or it is not being scraped.
        description: Secrets keep their values but follow no change. Look at the operator's pods.
    - alert: SecretsClusterNamespaceNotWatched
      expr: label_replace(label_replace(secretscluster_namespace_watched == 0, "object_namespace", "$1", "watched_namespace", "([^*]+)"), "namespace", "$1", "object_namespace", "(.+)")
      for: 5m
      labels:
        severity: critical
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusternamespacenotwatched
        summary: The operator cannot watch namespace {{ $labels.watched_namespace }}.
        description: >-
          Secrets there follow no change, whatever their items' status says. Check that the namespace exists and
          that the operator's role is bound in it.
    - alert: SecretsClusterConnectionDown
      expr: label_replace(label_replace(secretscluster_connection_up == 0, "object_namespace", "$1", "connection", "(.+)/.+"), "namespace", "$1", "object_namespace", "(.+)")
      for: 5m
      labels:
        severity: warning
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusterconnectiondown
        summary: The connection {{ $labels.connection }} to 1Password Connect is down.
        description: Its Secrets keep their values but follow no change. `kubectl get opsc -A -o wide` gives the cause.
    - alert: SecretsClusterUpstreamUnreachable
      # Each check asks one replica, so the gauge comes and goes while only some have lost their link.
      expr: label_replace(label_replace(avg_over_time(secretscluster_connection_upstream_up[10m]) < 0.85, "object_namespace", "$1", "connection", "(.+)/.+"), "namespace", "$1", "object_namespace", "(.+)")
      for: 15m
      labels:
        severity: warning
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusterupstreamunreachable
        summary: The Connect server of {{ $labels.connection }} has lost its link to 1Password.
        description: It serves its local copy, so later changes do not reach its Secrets. Check its logs and its route to 1Password.
    - alert: SecretsClusterPollsStalled
      expr: label_replace(label_replace(time() - secretscluster_connection_last_poll_timestamp_seconds > 3 * secretscluster_connection_refresh_interval_seconds + 900, "object_namespace", "$1", "connection", "(.+)/.+"), "namespace", "$1", "object_namespace", "(.+)")
      for: 5m
      labels:
        severity: critical
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusterpollsstalled
        summary: The connection {{ $labels.connection }} has had no good poll for a long time.
        description: Its Secrets may hold values that have been rotated since.
    - alert: SecretsClusterItemsNotReady
      expr: label_replace(sum by (object_namespace, reason) (secretscluster_object_unhealthy{kind="OnePasswordItem", reason!~"Suspended|RolloutHalted|Undone"}), "namespace", "$1", "object_namespace", "(.+)")
      for: 15m
      labels:
        severity: warning
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusteritemsnotready
        summary: '{{ $value }} OnePasswordItems in {{ $labels.object_namespace }} are not ready, for the reason {{ $labels.reason }}.'
        description: '`kubectl get opi -n {{ $labels.object_namespace }} -o wide` says what to do about each.'
    - alert: SecretsClusterChangeFailed
      expr: label_replace(sum by (object_namespace, name, reason) (secretscluster_object_unhealthy{reason=~"RolloutHalted|Undone"}), "namespace", "$1", "object_namespace", "(.+)")
      for: 1m
      labels:
        severity: critical
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusterchangefailed
        summary: The last change of OnePasswordItem {{ $labels.object_namespace }}/{{ $labels.name }} is halted or undone.
        description: A value in 1Password is probably wrong. `kubectl onepassword status -n {{ $labels.object_namespace }}` says what to do.
    - alert: SecretsClusterLeftSuspended
      expr: label_replace(sum by (object_namespace, kind, name) (secretscluster_object_unhealthy{reason="Suspended"}), "namespace", "$1", "object_namespace", "(.+)")
      for: 6h
      labels:
        severity: warning
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusterleftsuspended
        summary: '{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} has been suspended for six hours.'
        description: It follows no change. Resume it, or silence this alert if that is meant.
    - alert: SecretsClusterPushesNotReady
      expr: label_replace(sum by (object_namespace, reason) (secretscluster_object_unhealthy{kind="OnePasswordPush", reason!="Suspended"}), "namespace", "$1", "object_namespace", "(.+)")
      for: 15m
      labels:
        severity: warning
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusterpushesnotready
        summary: '{{ $value }} OnePasswordPushes in {{ $labels.object_namespace }} are not ready, for the reason {{ $labels.reason }}.'
        description: Their items in 1Password may be out of date. `kubectl get oppush -n {{ $labels.object_namespace }} -o wide` says what to do about each.
    - alert: SecretsClusterTokenExpiring
      expr: label_replace(label_replace(secretscluster_token_expiry_timestamp_seconds - time() < 14 * 86400, "object_namespace", "$1", "connection", "(.+)/.+"), "namespace", "$1", "object_namespace", "(.+)")
      for: 1h
      labels:
        severity: warning
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclustertokenexpiring
        summary: The token of {{ $labels.connection }} expires within 14 days.
        description: Issue a new access token and store it in place of this one.
    - alert: SecretsClusterValueExpiring
      expr: label_replace(max by (object_namespace, name, key) (secretscluster_item_expiry_timestamp_seconds and secretscluster_item_expiring_from_timestamp_seconds <= time()), "namespace", "$1", "object_namespace", "(.+)")
      for: 5m
      labels:
        severity: warning
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclustervalueexpiring
        summary: '{{ $labels.key }} of OnePasswordItem {{ $labels.object_namespace }}/{{ $labels.name }} is valid only until {{ $value | humanizeTimestamp }}.'
        description: Renew it in 1Password. `kubectl onepassword expiring -n {{ $labels.object_namespace }}` shows what uses it.
    - alert: SecretsClusterBudgetLow
      expr: label_replace(label_replace(secretscluster_service_account_requests_used / secretscluster_service_account_daily_requests > 0.8, "object_namespace", "$1", "connection", "(.+)/.+"), "namespace", "$1", "object_namespace", "(.+)")
      for: 15m
      labels:
        severity: warning
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusterbudgetlow
        summary: The service account of {{ $labels.connection }} has used more than 80% of its daily requests.
        description: Polls are slowed down, so changes arrive later. Raise dailyRequests if your plan allows it, or raise pollInterval.
    - alert: SecretsClusterRolloutsFailing
      expr: label_replace(sum by (object_namespace, kind) (secretscluster_object_unhealthy{reason="RolloutFailed"}), "namespace", "$1", "object_namespace", "(.+)")
      for: 10m
      labels:
        severity: warning
      annotations:
        runbook_url: https://github.com/secretscluster/operator/blob/main/docs/monitoring.md#secretsclusterrolloutsfailing
        summary: A {{ $labels.kind }} in {{ $labels.object_namespace }} cannot be rolled, so its pods hold an old Secret.
        description: '`kubectl get events -n {{ $labels.object_namespace }} --field-selector reason=RolloutFailed` gives the cause.'
