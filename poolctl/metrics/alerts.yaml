# Prometheus alert rules for `poolctl metrics`. They expect one scrape job for each cluster.
# Each runbook_url is a path in the kapsule-pools repository.
groups:
  - name: kapsule-pools
    rules:
      - alert: KapsulePoolStuck
        expr: max by (job, pool) (kapsule_pool_stuck) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pool {{ $labels.pool }} is stuck, and can stall the autoscaler for other pools.
          description: Run `poolctl doctor` for the cause, and `poolctl doctor --fix` to clear it.
          runbook_url: docs/monitoring.md#kapsulepoolstuck

      - alert: KapsulePodWillNotStart
        # Not by reason, which can change while the pod waits.
        expr: sum by (job, namespace) (kapsule_pods_waiting{level="stuck"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A pod in {{ $labels.namespace }} will not start until something changes.
          description: Run `poolctl why -n {{ $labels.namespace }}` for the reason and the fix.
          runbook_url: docs/monitoring.md#kapsulepodwillnotstart

      - alert: KapsuleGpuNodeIdle
        expr: |
          max by (job, pool, node) (kapsule_idle_node_age_seconds{gpu="true"})
          and on (job, pool) kapsule_pool_spare_nodes > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: GPU node {{ $labels.node }} has run no work for 45 minutes, and is still paid for.
          description: Run `poolctl why {{ $labels.pool }}` to see what keeps it up.
          runbook_url: docs/monitoring.md#kapsulegpunodeidle

      - alert: KapsuleGpuNodeForgotten
        expr: |
          max by (job, pool, node) (kapsule_idle_node_age_seconds{gpu="true"})
          and on (job, pool) kapsule_pool_spare_nodes == 0
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} keeps a GPU node that has run no work for a day.
          description: Lower the pool's minSize, or its size if it does not autoscale.
          runbook_url: docs/monitoring.md#kapsulegpunodeforgotten

      - alert: KapsuleSpendOverBudget
        # Twelve steps make an hour, 168 hours a week, and 730 a month. Time with no data counts as
        # free, so that a new exporter does not take one job for the pace of a month.
        expr: |
          sum_over_time(sum by (job) (kapsule_pool_cost_euros_per_hour)[7d:5m]) / 12 / 168 * 730
          > max by (job) (kapsule_pools_budget_euros_per_month)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: At the pace of the last 7 days, a month costs {{ printf "%.0f" $value }} EUR, which is over budget.
          description: Compare kapsule_namespace_cost_euros_per_hour with kapsule_pool_unused_cost_euros_per_hour.
          runbook_url: docs/monitoring.md#kapsulespendoverbudget

      - alert: KapsuleExporterBlind
        expr: |
          min by (job) (kapsule_pools_up) == 0
          or min by (job) (kapsule_pools_kubernetes_up) == 0
          or absent(kapsule_pools_up)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The exporter is down or cannot read an API, so other alerts cannot fire.
          description: Run `kubectl logs -n kapsule-pools-metrics deploy/exporter` for the cause.
          runbook_url: docs/monitoring.md#kapsuleexporterblind
