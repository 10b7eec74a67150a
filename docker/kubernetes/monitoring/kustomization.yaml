# For a cluster with the Prometheus Operator: scraping, the rules and the dashboard.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: grideguard
labels:
  - pairs:
      app.kubernetes.io/name: grideguard
      # kube-prometheus-stack selects monitors and rules by the name of its Helm release.
      release: kube-prometheus-stack
resources:
  - pod-monitor.yaml
  - rules.yaml
  - ../../grafana
