# Needs the custom metrics API: see ../prometheus-adapter.yaml. Without it, the Deployment keeps minReplicas.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: grideguard
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: grideguard
  minReplicas: 2
  maxReplicas: 10
  metrics:
    # Queued tokens over a replica's tokens a second is the wait. Set this to about one second's work.
    - type: Pods
      pods:
        metric:
          name: grideguard_queue_tokens
        target:
          type: AverageValue
          averageValue: "400"
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 30
      policies:
        - {type: Pods, value: 2, periodSeconds: 60}
    # A queue is empty whenever there are just enough replicas, so give them back slowly.
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
