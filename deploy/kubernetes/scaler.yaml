apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: shoal
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: shoal}
  minReplicaCount: 1  # the workers report the lag, and close time windows
  maxReplicaCount: 4  # the pipeline's `partitions`
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:  # each change moves state, so change slowly
        scaleUp: {stabilizationWindowSeconds: 120}
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    - type: prometheus
      name: source-lag
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        # More workers do nothing for a paused source.
        query: sum(shoal_source_lag_offsets{job="shoal"} unless on (job, source) shoal_source_paused == 1)
        threshold: "1000000"  # messages for each worker
    - type: prometheus
      name: shuffle-lag
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: sum(shoal_shuffle_lag_offsets{job="shoal"})
        threshold: "200"  # batches for each worker
