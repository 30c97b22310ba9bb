apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: shoal
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: shoal}
  podMetricsEndpoints:
    - {port: http}
