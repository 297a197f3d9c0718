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
  - series: 'secretscluster_namespace_watched{watched_namespace="a"}'
    values: 1 0x10
  - series: 'secretscluster_namespace_watched{watched_namespace="b"}'
    values: 0x3 1x10
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterNamespaceNotWatched", alertstate="firing"}
    eval_time: 5m
  - expr: ALERTS{alertname="SecretsClusterNamespaceNotWatched", alertstate="firing"}
    eval_time: 7m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterNamespaceNotWatched", alertstate="firing", watched_namespace="a", severity="critical"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_connection_up{connection="a/main"}'
    values: 1 0x10
  - series: 'secretscluster_connection_up{connection="b/main"}'
    values: 0x3 1x10
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterConnectionDown", alertstate="firing"}
    eval_time: 5m
  - expr: ALERTS{alertname="SecretsClusterConnectionDown", alertstate="firing"}
    eval_time: 7m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterConnectionDown", alertstate="firing", connection="a/main", severity="warning"}'
      value: 1
# One of the first server's two replicas has lost its link, and the second server had a short outage.
- interval: 1m
  input_series:
  - series: 'secretscluster_connection_upstream_up{connection="a/main"}'
    values: 1 0 1 0 0 1 1 0 1 0 1 1 0 0 1 0 1 0 1
  - series: 'secretscluster_connection_upstream_up{connection="b/main"}'
    values: 1 0x3 1x20
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterUpstreamUnreachable", alertstate="firing"}
    eval_time: 15m
  - expr: ALERTS{alertname="SecretsClusterUpstreamUnreachable", alertstate="firing"}
    eval_time: 17m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterUpstreamUnreachable", alertstate="firing", connection="a/main", severity="warning"}'
      value: 1
# Neither was polled since the start, but the second is due only once an hour.
- interval: 1m
  input_series:
  - series: 'secretscluster_connection_last_poll_timestamp_seconds{connection="a/main"}'
    values: 0x30
  - series: 'secretscluster_connection_last_poll_timestamp_seconds{connection="b/main"}'
    values: 0x30
  - series: 'secretscluster_connection_refresh_interval_seconds{connection="a/main"}'
    values: 5x30
  - series: 'secretscluster_connection_refresh_interval_seconds{connection="b/main"}'
    values: 3600x30
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterPollsStalled", alertstate="firing"}
    eval_time: 20m
  - expr: ALERTS{alertname="SecretsClusterPollsStalled", alertstate="firing"}
    eval_time: 22m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterPollsStalled", alertstate="firing", connection="a/main", severity="critical"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_items{namespace="one", ready="false", reason="WriteFailed"}'
    values: 2x20
  - series: 'secretscluster_items{namespace="one", ready="true", reason="Synced"}'
    values: 9x20
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterItemsNotReady", alertstate="firing"}
    eval_time: 14m
  - expr: ALERTS{alertname="SecretsClusterItemsNotReady", alertstate="firing"}
    eval_time: 16m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterItemsNotReady", alertstate="firing", namespace="one", reason="WriteFailed", severity="warning"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_pushes{namespace="one", ready="false", reason="Unauthorized"}'
    values: 1x20
  - series: 'secretscluster_pushes{namespace="one", ready="false", reason="Writing"}'
    values: 1 1 0x20
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterPushesNotReady", alertstate="firing"}
    eval_time: 14m
  - expr: ALERTS{alertname="SecretsClusterPushesNotReady", alertstate="firing"}
    eval_time: 16m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterPushesNotReady", alertstate="firing", namespace="one", reason="Unauthorized", severity="warning"}'
      value: 1
# They expire in 13 and 15 days.
- interval: 1m
  input_series:
  - series: 'secretscluster_token_expiry_timestamp_seconds{connection="a/main"}'
    values: 1123200x70
  - series: 'secretscluster_token_expiry_timestamp_seconds{connection="b/main"}'
    values: 1296000x70
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterTokenExpiring", alertstate="firing"}
    eval_time: 59m
  - expr: ALERTS{alertname="SecretsClusterTokenExpiring", alertstate="firing"}
    eval_time: 61m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterTokenExpiring", alertstate="firing", connection="a/main", severity="warning"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_rollouts_total{kind="Deployment", result="failure"}'
    values: 0+3x20
  - series: 'secretscluster_rollouts_total{kind="DaemonSet", result="failure"}'
    values: 0 1x20
  - series: 'secretscluster_rollouts_total{kind="Deployment", result="success"}'
    values: 0+3x20
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterRolloutsFailing", alertstate="firing"}
    eval_time: 10m
  - expr: ALERTS{alertname="SecretsClusterRolloutsFailing", alertstate="firing"}
    eval_time: 12m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterRolloutsFailing", alertstate="firing", kind="Deployment", result="failure", severity="warning"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_service_account_requests_used{connection="a/main"}'
    values: 400x5 401x25
  - series: 'secretscluster_service_account_daily_requests{connection="a/main"}'
    values: 500x30
  - series: 'secretscluster_service_account_requests_used{connection="b/main"}'
    values: 900x30
  - series: 'secretscluster_service_account_daily_requests{connection="b/main"}'
    values: 5000x30
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterBudgetLow", alertstate="firing"}
    eval_time: 20m
  - expr: ALERTS{alertname="SecretsClusterBudgetLow", alertstate="firing"}
    eval_time: 22m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterBudgetLow", alertstate="firing", connection="a/main", severity="warning"}'
      value: 1
- interval: 1m
  input_series:
  - series: 'secretscluster_changes{namespace="one", state="undone"}'
    values: 0x2 1x10
  - series: 'secretscluster_changes{namespace="one", state="halted"}'
    values: 0x12
  - series: 'secretscluster_changes{namespace="one", state="pending"}'
    values: 3x12
  promql_expr_test:
  - expr: ALERTS{alertname="SecretsClusterChangeFailed", alertstate="firing"}
    eval_time: 3m
  - expr: ALERTS{alertname="SecretsClusterChangeFailed", alertstate="firing"}
    eval_time: 5m
    exp_samples:
    - labels: 'ALERTS{alertname="SecretsClusterChangeFailed", alertstate="firing", namespace="one", severity="critical", state="undone"}'
      value: 1
