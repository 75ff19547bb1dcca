# For `promtool test rules`. Each case lists every alert that fires at that time.
rule_files: [../../../deploy/helm/spotwright/files/alerts.yaml]
tests:
  - name: a healthy cluster, with a standby and a passing error
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'spotwright_controller_leader{pod="b"}', values: 0x120}
      - {series: 'spotwright_provisioning{policy="p"}', values: 1x120}
      - {series: 'spotwright_node_claims_created_total{policy="p"}', values: 0+2x120}
      - {series: 'spotwright_karpenter_node_claims_total', values: 0+1x120}
      - {series: 'spotwright_launch_failures_total{policy="p"}', values: 0x70 3x50}
      - {series: 'spotwright_controller_errors_total{step="watch"}', values: 0x80 1x40}
      - {series: 'spotwright_breaches{policy="p",rule="budget"}', values: 0x120}
      - {series: 'spotwright_invalid_annotations', values: 0x120}
      - {series: 'spotwright_market_source_age_seconds{region="r",source="spot-prices"}', values: 600x120}
      - {series: 'spotwright_market_source_age_seconds{region="r",source="cpu-scores"}', values: 9000000x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 89m
        exp_samples: []

  - name: a policy that observes leaves every node to Karpenter
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'spotwright_provisioning{policy="p"}', values: 0x120}
      - {series: 'spotwright_karpenter_node_claims_total', values: 0+1x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: []

  - name: only standbys
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="b"}', values: 0x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="SpotwrightHasNoLeader"}', value: 1}]

  - name: no replica is scraped
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="SpotwrightHasNoLeader"}', value: 1}]

  - name: a blocked policy
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'spotwright_provisioning_blocked{policy="p",reason="StalePrices"}', values: 1x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="SpotwrightProvisioningBlocked"}', value: 1}]

  - name: a lasting error
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'spotwright_controller_errors_total{step="watch"}', values: 0+1x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="SpotwrightKeepsFailing"}', value: 1}]

  - name: launches fail
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'spotwright_launch_failures_total{policy="p"}', values: 0+1x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="SpotwrightLaunchesFailing"}', value: 1}]

  - name: Karpenter claims every node
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'spotwright_provisioning{policy="p"}', values: 1x120}
      - {series: 'spotwright_karpenter_node_claims_total', values: 0+1x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="SpotwrightLosesTheRace"}', value: 1}]

  - name: a breach
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'spotwright_breaches{policy="p",rule="budget"}', values: 1x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="SpotwrightRuleBreached"}', value: 1}]

  - name: old prices
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'spotwright_market_source_age_seconds{region="r",source="spot-prices"}', values: 10800+60x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="SpotwrightPricesAreStale"}', value: 1}]

  - name: a mistyped annotation
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'spotwright_invalid_annotations', values: 1x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{alertname="SpotwrightAnnotationMistyped"}', value: 1}]

  - name: the second scheduler is down
    interval: 1m
    input_series:
      - {series: 'spotwright_controller_leader{pod="a"}', values: 1x120}
      - {series: 'kube_deployment_status_replicas_available{deployment="spotwright-scheduler"}', values: 2x9 0x110}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples: [{labels: '{alertname="SpotwrightSchedulerDown"}', value: 1}]
