apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shoal
spec:
  # No `replicas`: the scaler sets it, and each apply would undo that.
  serviceName: shoal
  podManagementPolicy: Parallel
  # A volume is a cache. One that no worker opens would also never erase deleted records.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector:
    matchLabels: {app.kubernetes.io/name: shoal}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shoal}
    spec:
      terminationGracePeriodSeconds: 30  # a worker commits and leaves within 10
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: shoal
          ports:
            - {name: http, containerPort: 6066}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          envFrom:
            - secretRef: {name: shoal}  # SHOAL_TOKEN, and any other secret that the pipeline names
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: pipeline, mountPath: /shoal/pipeline.yaml, subPath: pipeline.yaml}
            - {name: state, mountPath: /shoal/shoal-data}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: pipeline, configMap: {name: shoal-pipeline}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: shoal
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: shoal}
  ports:
    - {name: http, port: 6066, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shoal
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: shoal}
