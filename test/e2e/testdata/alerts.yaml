# For `promtool test rules`. Each test has a healthy series beside the faulty one, and checks that the alert is
# silent at one time and fires for the faulty series alone at another. A sample is one minute.
rule_files: [one.json, two.json]
tests:
# One install's leader does not hide that the other has only a replica that waits, or no pod at all.
- interval: 1m
  input_series:
  - series: 'leader_election_master_status{name="secretscluster.onepassword.com", namespace="one", pod="a"}'
    values: 1x30
  - series: 'leader_election_master_status{name="secretscluster.onepassword.com", namespace="one", pod="b"}'
    values: 0x30
  - series: 'leader_election_master_status{name="secretscluster.onepassword.com", namespace="two", pod="a"}'
    values: 1x5 0x25
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterNoLeader", alertstate="firing"}
    eval_time: 15m
  - expr: ALERTS{alertname="SecretsClusterNoLeader", alertstate="firing"}
    eval_time: 17m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterNoLeader", alertstate="firing", namespace="two", severity="critical"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'leader_election_master_status{name="secretscluster.onepassword.com", namespace="two", pod="a"}'
    values: 1x30
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterNoLeader", alertstate="firing"}
    eval_time: 9m
  - expr: ALERTS{alertname="SecretsClusterNoLeader", alertstate="firing"}
    eval_time: 11m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterNoLeader", alertstate="firing", namespace="one", severity="critical"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_namespace_watched{namespace="one", watched_namespace="a"}'
    values: 1 0x10
  - series: 'secretscluster_namespace_watched{namespace="one", watched_namespace="b"}'
    values: 0x3 1x10
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterNamespaceNotWatched", alertstate="firing"}
    eval_time: 5m
  - expr: ALERTS{alertname="SecretsClusterNamespaceNotWatched", alertstate="firing"}
    eval_time: 7m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterNamespaceNotWatched", alertstate="firing", namespace="a", object_namespace="a", watched_namespace="a", severity="critical"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_connection_up{namespace="one", connection="a/main"}'
    values: 1 0x10
  - series: 'secretscluster_connection_up{namespace="one", connection="b/main"}'
    values: 0x3 1x10
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterConnectionDown", alertstate="firing"}
    eval_time: 5m
  - expr: ALERTS{alertname="SecretsClusterConnectionDown", alertstate="firing"}
    eval_time: 7m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterConnectionDown", alertstate="firing", namespace="a", object_namespace="a", connection="a/main", severity="warning"}'
      value: 1
# One of the first server's two replicas has lost its link, and the second server had a short outage.
- interval: 1m
  input_series:
  - series: 'secretscluster_connection_upstream_up{namespace="one", connection="a/main"}'
    values: 1 0 1 0 0 1 1 0 1 0 1 1 0 0 1 0 1 0 1
  - series: 'secretscluster_connection_upstream_up{namespace="one", connection="b/main"}'
    values: 1 0x3 1x20
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterUpstreamUnreachable", alertstate="firing"}
    eval_time: 15m
  - expr: ALERTS{alertname="SecretsClusterUpstreamUnreachable", alertstate="firing"}
    eval_time: 17m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterUpstreamUnreachable", alertstate="firing", namespace="a", object_namespace="a", connection="a/main", severity="warning"}'
      value: 1
# Neither was polled since the start, but the second is due only once an hour.
- interval: 1m
  input_series:
  - series: 'secretscluster_connection_last_poll_timestamp_seconds{namespace="one", connection="a/main"}'
    values: 0x30
  - series: 'secretscluster_connection_last_poll_timestamp_seconds{namespace="one", connection="b/main"}'
    values: 0x30
  - series: 'secretscluster_connection_refresh_interval_seconds{namespace="one", connection="a/main"}'
    values: 5x30
  - series: 'secretscluster_connection_refresh_interval_seconds{namespace="one", connection="b/main"}'
    values: 3600x30
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterPollsStalled", alertstate="firing"}
    eval_time: 20m
  - expr: ALERTS{alertname="SecretsClusterPollsStalled", alertstate="firing"}
    eval_time: 22m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterPollsStalled", alertstate="firing", namespace="a", object_namespace="a", connection="a/main", severity="critical"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="OnePasswordItem", object_namespace="a", name="db", reason="WriteFailed"}'
    values: 1x17
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="OnePasswordItem", object_namespace="b", name="db", reason="Suspended"}'
    values: 1x20
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterItemsNotReady", alertstate="firing"}
    eval_time: 14m
  - expr: ALERTS{alertname="SecretsClusterItemsNotReady", alertstate="firing"}
    eval_time: 16m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterItemsNotReady", alertstate="firing", namespace="a", object_namespace="a", reason="WriteFailed", severity="warning"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="OnePasswordPush", object_namespace="a", name="db", reason="Unauthorized"}'
    values: 1x17
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="OnePasswordPush", object_namespace="b", name="db", reason="Writing"}'
    values: 1 1 stale
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterPushesNotReady", alertstate="firing"}
    eval_time: 14m
  - expr: ALERTS{alertname="SecretsClusterPushesNotReady", alertstate="firing"}
    eval_time: 16m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterPushesNotReady", alertstate="firing", namespace="a", object_namespace="a", reason="Unauthorized", severity="warning"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="OnePasswordItem", object_namespace="a", name="db", reason="Suspended"}'
    values: 1x362
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="OnePasswordItem", object_namespace="b", name="db", reason="Suspended"}'
    values: 1x120 stale
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterLeftSuspended", alertstate="firing"}
    eval_time: 359m
  - expr: ALERTS{alertname="SecretsClusterLeftSuspended", alertstate="firing"}
    eval_time: 361m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterLeftSuspended", alertstate="firing", namespace="a", object_namespace="a", kind="OnePasswordItem", name="db", severity="warning"}'
      value: 1
# Both expire in an hour, but only one is in the last quarter of its life.
- interval: 1m
  input_series:
  - series: 'secretscluster_item_expiry_timestamp_seconds{namespace="one", object_namespace="a", name="tls", key="tls.crt"}'
    values: 3600x10
  - series: 'secretscluster_item_expiring_from_timestamp_seconds{namespace="one", object_namespace="a", name="tls", key="tls.crt"}'
    values: 0x10
  - series: 'secretscluster_item_expiry_timestamp_seconds{namespace="one", object_namespace="b", name="tls", key="tls.crt"}'
    values: 3600x10
  - series: 'secretscluster_item_expiring_from_timestamp_seconds{namespace="one", object_namespace="b", name="tls", key="tls.crt"}'
    values: 2700x10
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterValueExpiring", alertstate="firing"}
    eval_time: 6m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterValueExpiring", alertstate="firing", namespace="a", object_namespace="a", name="tls", key="tls.crt", severity="warning"}'
      value: 1
# They expire in 13 and 15 days.
- interval: 1m
  input_series:
  - series: 'secretscluster_token_expiry_timestamp_seconds{namespace="one", connection="a/main"}'
    values: 1123200x70
  - series: 'secretscluster_token_expiry_timestamp_seconds{namespace="one", connection="b/main"}'
    values: 1296000x70
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterTokenExpiring", alertstate="firing"}
    eval_time: 59m
  - expr: ALERTS{alertname="SecretsClusterTokenExpiring", alertstate="firing"}
    eval_time: 61m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterTokenExpiring", alertstate="firing", namespace="a", object_namespace="a", connection="a/main", severity="warning"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="Deployment", object_namespace="a", name="web", reason="RolloutFailed"}'
    values: 1x12
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="DaemonSet", object_namespace="b", name="web", reason="RolloutFailed"}'
    values: 1 stale
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterRolloutsFailing", alertstate="firing"}
    eval_time: 9m
  - expr: ALERTS{alertname="SecretsClusterRolloutsFailing", alertstate="firing"}
    eval_time: 11m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterRolloutsFailing", alertstate="firing", namespace="a", object_namespace="a", kind="Deployment", severity="warning"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_service_account_requests_used{namespace="one", connection="a/main"}'
    values: 400x5 401x25
  - series: 'secretscluster_service_account_daily_requests{namespace="one", connection="a/main"}'
    values: 500x30
  - series: 'secretscluster_service_account_requests_used{namespace="one", connection="b/main"}'
    values: 900x30
  - series: 'secretscluster_service_account_daily_requests{namespace="one", connection="b/main"}'
    values: 5000x30
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterBudgetLow", alertstate="firing"}
    eval_time: 20m
  - expr: ALERTS{alertname="SecretsClusterBudgetLow", alertstate="firing"}
    eval_time: 22m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterBudgetLow", alertstate="firing", namespace="a", object_namespace="a", connection="a/main", severity="warning"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="OnePasswordItem", object_namespace="a", name="db", reason="Undone"}'
    values: 1x3
  - series: 'secretscluster_object_unhealthy{namespace="one", kind="OnePasswordItem", object_namespace="b", name="db", reason="ItemNotFound"}'
    values: 1x5
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterChangeFailed", alertstate="firing"}
    eval_time: 0m
  - expr: ALERTS{alertname="SecretsClusterChangeFailed", alertstate="firing"}
    eval_time: 2m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterChangeFailed", alertstate="firing", namespace="a", object_namespace="a", name="db", reason="Undone", severity="critical"}'
      value: 1
# Objects of one name in two namespaces fail alike.
- interval: 1m
  input_series:
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="a", kind="OnePasswordItem", name="db", reason="Undone"}'
    values: 1x370
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="a", kind="OnePasswordItem", name="x", reason="ItemNotFound"}'
    values: 1x370
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="a", kind="OnePasswordPush", name="x", reason="ItemEdited"}'
    values: 1x370
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="a", kind="SecretsCluster", name="main", reason="Suspended"}'
    values: 1x370
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="a", kind="Deployment", name="web", reason="RolloutFailed"}'
    values: 1x370
  - series: 'secretscluster_item_expiry_timestamp_seconds{namespace="one", object_namespace="a", name="tls", key="k"}'
    values: 0x370
  - series: 'secretscluster_item_expiring_from_timestamp_seconds{namespace="one", object_namespace="a", name="tls", key="k"}'
    values: 0x370
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="b", kind="OnePasswordItem", name="db", reason="Undone"}'
    values: 1x370
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="b", kind="OnePasswordItem", name="x", reason="ItemNotFound"}'
    values: 1x370
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="b", kind="OnePasswordPush", name="x", reason="ItemEdited"}'
    values: 1x370
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="b", kind="SecretsCluster", name="main", reason="Suspended"}'
    values: 1x370
  - series: 'secretscluster_object_unhealthy{namespace="one", object_namespace="b", kind="Deployment", name="web", reason="RolloutFailed"}'
    values: 1x370
  - series: 'secretscluster_item_expiry_timestamp_seconds{namespace="one", object_namespace="b", name="tls", key="k"}'
    values: 0x370
  - series: 'secretscluster_item_expiring_from_timestamp_seconds{namespace="one", object_namespace="b", name="tls", key="k"}'
    values: 0x370
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterChangeFailed", alertstate="firing"}
    eval_time: 365m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterChangeFailed", alertstate="firing", namespace="a", object_namespace="a", name="db", reason="Undone", severity="critical"}'
      value: 1
    - labels: 'ALERTS{alertname="SecretsClusterChangeFailed", alertstate="firing", namespace="b", object_namespace="b", name="db", reason="Undone", severity="critical"}'
      value: 1
  - expr: ALERTS{alertname="SecretsClusterItemsNotReady", alertstate="firing"}
    eval_time: 365m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterItemsNotReady", alertstate="firing", namespace="a", object_namespace="a", reason="ItemNotFound", severity="warning"}'
      value: 1
    - labels: 'ALERTS{alertname="SecretsClusterItemsNotReady", alertstate="firing", namespace="b", object_namespace="b", reason="ItemNotFound", severity="warning"}'
      value: 1
  - expr: ALERTS{alertname="SecretsClusterPushesNotReady", alertstate="firing"}
    eval_time: 365m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterPushesNotReady", alertstate="firing", namespace="a", object_namespace="a", reason="ItemEdited", severity="warning"}'
      value: 1
    - labels: 'ALERTS{alertname="SecretsClusterPushesNotReady", alertstate="firing", namespace="b", object_namespace="b", reason="ItemEdited", severity="warning"}'
      value: 1
  - expr: ALERTS{alertname="SecretsClusterLeftSuspended", alertstate="firing"}
    eval_time: 365m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterLeftSuspended", alertstate="firing", namespace="a", object_namespace="a", kind="SecretsCluster", name="main", severity="warning"}'
      value: 1
    - labels: 'ALERTS{alertname="SecretsClusterLeftSuspended", alertstate="firing", namespace="b", object_namespace="b", kind="SecretsCluster", name="main", severity="warning"}'
      value: 1
  - expr: ALERTS{alertname="SecretsClusterRolloutsFailing", alertstate="firing"}
    eval_time: 365m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterRolloutsFailing", alertstate="firing", namespace="a", object_namespace="a", kind="Deployment", severity="warning"}'
      value: 1
    - labels: 'ALERTS{alertname="SecretsClusterRolloutsFailing", alertstate="firing", namespace="b", object_namespace="b", kind="Deployment", severity="warning"}'
      value: 1
  - expr: ALERTS{alertname="SecretsClusterValueExpiring", alertstate="firing"}
    eval_time: 365m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterValueExpiring", alertstate="firing", namespace="a", object_namespace="a", name="tls", key="k", severity="warning"}'
      value: 1
    - labels: 'ALERTS{alertname="SecretsClusterValueExpiring", alertstate="firing", namespace="b", object_namespace="b", name="tls", key="k", severity="warning"}'
      value: 1
