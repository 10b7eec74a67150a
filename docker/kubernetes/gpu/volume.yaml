# One probe and one copy of the weights for all replicas. The storage class must support file locks, as NFSv4 does.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: grideguard
  labels:
    app.kubernetes.io/name: grideguard
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
