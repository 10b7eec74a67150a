apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: grideguard
labels:
  - pairs:
      app.kubernetes.io/name: grideguard
    includeSelectors: true
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
# The name carries a hash of the content, so a changed setting rolls the pods.
configMapGenerator:
  - name: grideguard
    literals:
      - GRIDEGUARD_PROBE=default
      # Long enough for every node to stop routing here, and for one last scrape.
      - GRIDEGUARD_DRAIN_SECONDS=20
