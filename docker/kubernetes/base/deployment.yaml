apiVersion: apps/v1
kind: Deployment
metadata:
  name: grideguard
spec:
  # No `replicas`: the autoscaler owns it, and applying this file again must not reset it.
  minReadySeconds: 5
  progressDeadlineSeconds: 900
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
        prometheus.io/path: /metrics
    spec:
      # Otherwise Kubernetes adds GRIDEGUARD_* variables of its own, named after the Service.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # A limit, not a wait: the drain period, plus the longest that an accepted request may take.
      terminationGracePeriodSeconds: 360
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: grideguard
      containers:
        - name: grideguard
          image: grideguard:0.1.0
          ports:
            - name: http
              containerPort: 8000
          envFrom:
            - configMapRef:
                name: grideguard
          env:
            # You create this Secret. Without it no pod starts, so there is no default key to forget.
            - name: GRIDEGUARD_API_KEY
              valueFrom:
                secretKeyRef:
                  name: grideguard
                  key: api-key
          # Ten minutes to download and load the model.
          startupProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # The server takes its thread count from the CPU limit.
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: cache
          emptyDir: {}
        - name: tmp
          emptyDir: {}
