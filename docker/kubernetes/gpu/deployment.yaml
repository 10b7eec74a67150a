apiVersion: apps/v1
kind: Deployment
metadata:
  name: grideguard
spec:
  # The first rollout includes the fit.
  progressDeadlineSeconds: 10800
  # Replace in place, since a spare GPU for a surge pod may not exist.
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      # No probe runs against an init container, so the fit takes as long as it needs.
      # It uses its pod's GPU: a Job would need another, and could wait for ever behind the replicas.
      initContainers:
        - name: fit-probe
          image: grideguard:0.1.0
          command: [fit-probe]
          envFrom:
            - configMapRef:
                name: grideguard
          env:
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: grideguard, key: hf-token}
          # The weights pass through main memory on their way to the GPU.
          resources:
            requests: {cpu: "4", memory: 24Gi}
            limits: {cpu: "4", memory: 48Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: cache, mountPath: /cache, subPath: cache}
            - {name: cache, mountPath: /data, subPath: data}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: grideguard
          env:
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: grideguard, key: hf-token}
          # Half an hour to read 16 GB of weights from a network volume, or to download them again.
          startupProbe:
            failureThreshold: 360
          resources:
            requests: {cpu: "4", memory: 24Gi}
            limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: 1}
          volumeMounts:
            - {name: cache, mountPath: /cache, subPath: cache}
            - {name: cache, mountPath: /data, subPath: data, readOnly: true}
      volumes:
        - name: cache
          emptyDir: null
          persistentVolumeClaim:
            claimName: grideguard
