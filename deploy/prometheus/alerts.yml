# These rules take each Prometheus job for one pipeline.
groups:
  - name: shoal-workers
    rules:
      - alert: ShoalDown
        expr: |
          group by (job) (last_over_time(shoal_ready[1d])) unless on (job) shoal_ready == 1
          or absent_over_time(shoal_ready[1d])
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No worker of {{ or $labels.job \"Shoal\" }} is ready."}

      - alert: ShoalWorkerNotReady
        expr: shoal_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is not ready. Its log says what it waits for."}

      - alert: ShoalKafkaErrors
        expr: rate(shoal_kafka_errors_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} keeps failing to reach Kafka."}

      - alert: ShoalCommitsFailing
        expr: sum by (job) (increase(shoal_commit_failures_total[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: "Commits of {{ $labels.job }} keep failing, and their work is redone."}

      - alert: ShoalCommitsSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(shoal_commit_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Commits of {{ $labels.job }} come close to the transaction timeout."}

      - alert: ShoalRebalancingOften
        expr: max by (job) (increase(shoal_rebalances_total[15m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Workers of {{ $labels.job }} keep joining and leaving."}

  - name: shoal-sources
    rules:
      - alert: ShoalSourcePaused
        expr: max by (job, source, cause) (shoal_source_paused) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Source {{ $labels.source }} is paused: {{ $labels.cause }}."}

      - alert: ShoalSourceFallingBehind
        expr: |
          sum by (job, source) (shoal_source_lag_offsets) > 10000
          and sum by (job, source) (shoal_source_lag_offsets)
            >= sum by (job, source) (shoal_source_lag_offsets offset 10m)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The backlog of source {{ $labels.source }} is not shrinking."}

      - alert: ShoalDeadLetters
        expr: |
          sum by (job, source) (rate(shoal_dead_letters_total[10m]))
            > 0.01 * sum by (job, source) (rate(shoal_source_messages_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of source {{ $labels.source }} becomes dead letters."}

  - name: shoal-models
    rules:
      - alert: ShoalModelsFallingBehind
        expr: |
          sum by (job) (shoal_shuffle_lag_offsets) > 100
          and sum by (job) (shoal_shuffle_lag_offsets)
            >= sum by (job) (shoal_shuffle_lag_offsets offset 10m)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The models of {{ $labels.job }} are slower than their sources."}

      - alert: ShoalLatePoints
        expr: |
          sum by (job, model) (rate(shoal_late_points_total[10m]))
            > 0.01 * sum by (job, model) (rate(shoal_points_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of the points of {{ $labels.model }} are late. Raise its grace."}

      - alert: ShoalClusterMemoryFull
        expr: max by (job, model) (shoal_cluster_memory_bytes / shoal_cluster_memory_budget_bytes) > 0.9
        for: 30m
        labels: {severity: info}
        annotations: {summary: "{{ $labels.model }} is at its memory budget, which makes its cells coarser."}

      - alert: ShoalGiantEntity
        expr: |
          max by (job, model) (shoal_largest_entity_records) > 100
            > 0.05 * max by (job, model) (shoal_records)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "One entity holds over 5% of the records of {{ $labels.model }}."}
