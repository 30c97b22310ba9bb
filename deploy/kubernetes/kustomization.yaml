apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - workers.yaml
  - scaler.yaml  # needs KEDA
  - monitor.yaml  # needs the Prometheus Operator
images:
  - {name: shoal, newName: registry.example.com/shoal, newTag: 0.1.0}
configMapGenerator:  # its name holds a hash, so a changed pipeline restarts the workers
  - {name: shoal-pipeline, files: [pipeline.yaml]}
