# Karpenter keeps provisioning through all of these but the last, so only that one pages.
groups:
  - name: spotwright
    rules:
      - alert: SpotwrightHasNoLeader
        expr: absent(spotwright_controller_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica holds the Lease, so Karpenter chooses every node alone.
      - alert: SpotwrightProvisioningBlocked
        expr: max by (policy, reason) (spotwright_provisioning_blocked) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: SpotPolicy {{ $labels.policy }} only observes ({{ $labels.reason }}). Its conditions give the cure.
      - alert: SpotwrightKeepsFailing
        expr: sum by (step) (increase(spotwright_controller_errors_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The step {{ $labels.step }} keeps failing. The leader's log has the error.
      - alert: SpotwrightLaunchesFailing
        expr: sum by (policy) (increase(spotwright_launch_failures_total[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Over 10 claims of SpotPolicy {{ $labels.policy }} failed to launch in 30 minutes.
      - alert: SpotwrightLosesTheRace
        expr: |
          sum(increase(spotwright_karpenter_node_claims_total[1h])) > 10
          and sum(increase(spotwright_karpenter_node_claims_total[1h]))
            > (sum(increase(spotwright_node_claims_created_total[1h])) or vector(0))
          and min(min_over_time(spotwright_provisioning[1h])) == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Karpenter chose most of the last hour's nodes. Check the policy's condition Holding.
      - alert: SpotwrightRuleBreached
        expr: max by (policy, rule) (spotwright_breaches) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The rule {{ $labels.rule }} is not met under SpotPolicy {{ $labels.policy }}. Events say where.
      - alert: SpotwrightPricesAreStale
        expr: max by (region) (spotwright_market_source_age_seconds{source="spot-prices"}) > 3 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Spot prices for {{ $labels.region }} are over three hours old.
      - alert: SpotwrightAnnotationMistyped
        expr: max(spotwright_invalid_annotations) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: A workload has a spotwright.io annotation that cannot be read. An Event names it.

      # From kube-state-metrics. It has no series unless the second scheduler is installed.
      - alert: SpotwrightSchedulerDown
        expr: max(kube_deployment_status_replicas_available{deployment="spotwright-scheduler"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of spotwright-scheduler is available, so new pods that name it get no node.
