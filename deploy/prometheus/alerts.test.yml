# promtool test rules deploy/prometheus/alerts.test.yml
# Each case has a series that must raise the alert, and one close to it that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a pipeline whose workers have vanished or are not ready
    interval: 1m
    input_series:
      - {series: 'shoal_ready{job="gone",instance="a"}', values: 1x5 stale}
      - {series: 'shoal_ready{job="half",instance="b"}', values: 1x20}
      - {series: 'shoal_ready{job="half",instance="c"}', values: 0x20}
      - {series: 'shoal_ready{job="restarted",instance="d"}', values: 1x10 0x2 1x7}
    alert_rule_test:
      - {alertname: ShoalDown, eval_time: 8m}
      - alertname: ShoalDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, job: gone}
            exp_annotations: {summary: No worker of gone is ready.}
      - alertname: ShoalWorkerNotReady
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, job: half, instance: c}
            exp_annotations: {summary: c is not ready. Its log says what it waits for.}

  - name: no worker was ever scraped
    interval: 1m
    alert_rule_test:
      - alertname: ShoalDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No worker of Shoal is ready.}

  - name: lasting trouble with Kafka, but not a broker's restart
    interval: 1m
    input_series:
      - {series: 'shoal_kafka_errors_total{instance="a"}', values: 0+30x30}
      - {series: 'shoal_kafka_errors_total{instance="b"}', values: 0x28 40 80}
      - {series: 'shoal_commit_failures_total{job="a"}', values: 0+1x30}
      - {series: 'shoal_commit_failures_total{job="b"}', values: 0x28 1 2}
      - {series: 'shoal_rebalances_total{job="a"}', values: 0+2x30}
      - {series: 'shoal_rebalances_total{job="b"}', values: 1x26 5 9 13 17}
      - {series: 'shoal_commit_seconds_bucket{job="a",le="5"}', values: 0+90x30}
      - {series: 'shoal_commit_seconds_bucket{job="a",le="10"}', values: 0+100x30}
      - {series: 'shoal_commit_seconds_bucket{job="a",le="+Inf"}', values: 0+100x30}
      - {series: 'shoal_commit_seconds_bucket{job="b",le="5"}', values: 0+999x30}
      - {series: 'shoal_commit_seconds_bucket{job="b",le="10"}', values: 0+1000x30}
      - {series: 'shoal_commit_seconds_bucket{job="b",le="+Inf"}', values: 0+1000x30}
    alert_rule_test:
      - alertname: ShoalKafkaErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a keeps failing to reach Kafka.}
      - alertname: ShoalCommitsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations: {summary: "Commits of a keep failing, and their work is redone."}
      - alertname: ShoalRebalancingOften
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations: {summary: Workers of a keep joining and leaving.}
      - alertname: ShoalCommitsSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations: {summary: Commits of a come close to the transaction timeout.}

  - name: a backlog that grows, but not one that is being worked off
    interval: 1m
    input_series:
      - {series: 'shoal_source_lag_offsets{source="growing"}', values: 20000+1000x30}
      - {series: 'shoal_source_lag_offsets{source="shrinking"}', values: 900000-1000x30}
      - {series: 'shoal_source_lag_offsets{source="small"}', values: 500x30}
      - {series: 'shoal_shuffle_lag_offsets{job="a"}', values: 200+10x30}
      - {series: 'shoal_shuffle_lag_offsets{job="b"}', values: 900-10x30}
    alert_rule_test:
      - alertname: ShoalSourceFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, source: growing}
            exp_annotations: {summary: The backlog of source growing is not shrinking.}
      - alertname: ShoalModelsFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations: {summary: The models of a are slower than their sources.}

  - name: input that is held or refused
    interval: 1m
    input_series:
      - {series: 'shoal_source_paused{source="a",cause="failing"}', values: 1x30}
      - {series: 'shoal_source_paused{source="b",cause="unavailable"}', values: 0x28 1 1}
      - {series: 'shoal_source_messages_total{source="a"}', values: 0+1000x30}
      - {series: 'shoal_dead_letters_total{source="a",reason="decode"}', values: 0+8x30}
      - {series: 'shoal_dead_letters_total{source="a",reason="field"}', values: 0+8x30}
      - {series: 'shoal_source_messages_total{source="b"}', values: 0+1000x30}
      - {series: 'shoal_dead_letters_total{source="b",reason="decode"}', values: 0+8x30}
      - {series: 'shoal_points_total{model="a"}', values: 0+1000x30}
      - {series: 'shoal_late_points_total{model="a"}', values: 0+20x30}
      - {series: 'shoal_points_total{model="b"}', values: 0+1000x30}
      - {series: 'shoal_late_points_total{model="b"}', values: 0+5x30}
    alert_rule_test:
      - alertname: ShoalSourcePaused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, source: a, cause: failing}
            exp_annotations: {summary: "Source a is paused: failing."}
      - alertname: ShoalDeadLetters
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, source: a}
            exp_annotations: {summary: Over 1% of source a becomes dead letters.}
      - alertname: ShoalLatePoints
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, model: a}
            exp_annotations: {summary: Over 1% of the points of a are late. Raise its grace.}

  - name: models whose results suffer
    interval: 1m
    input_series:
      - {series: 'shoal_cluster_memory_bytes{model="a"}', values: 95x40}
      - {series: 'shoal_cluster_memory_budget_bytes{model="a"}', values: 100x40}
      - {series: 'shoal_cluster_memory_bytes{model="b"}', values: 80x40}
      - {series: 'shoal_cluster_memory_budget_bytes{model="b"}', values: 100x40}
      - {series: 'shoal_largest_entity_records{model="chained"}', values: 900x40}
      - {series: 'shoal_records{model="chained"}', values: 10000x40}
      - {series: 'shoal_largest_entity_records{model="large"}', values: 900x40}
      - {series: 'shoal_records{model="large"}', values: 1000000x40}
      - {series: 'shoal_largest_entity_records{model="new"}', values: 3x40}
      - {series: 'shoal_records{model="new"}', values: 10x40}
    alert_rule_test:
      - alertname: ShoalClusterMemoryFull
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info, model: a}
            exp_annotations: {summary: "a is at its memory budget, which makes its cells coarser."}
      - alertname: ShoalGiantEntity
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, model: chained}
            exp_annotations: {summary: One entity holds over 5% of the records of chained.}
