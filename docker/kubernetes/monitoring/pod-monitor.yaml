# The job is named <namespace>/grideguard, so each installation is judged apart.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: grideguard
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: grideguard
  podMetricsEndpoints:
    - port: http
      interval: 15s
